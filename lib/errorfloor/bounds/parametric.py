"""The problem with a known mean: what no estimator can do, and what the mean squared noise does."""

import math

import numpy as np
from scipy import special

from errorfloor.bounds.search import best_share, first_below
from errorfloor.bounds.setting import Setting
from errorfloor.core.arrays import Array

# From here on the normal limit is good to 1e-6, and scipy's far chi-square tails are not.
NORMAL_LIMIT_FROM = 10**6
NODES, WEIGHTS = special.roots_sh_legendre(64)


def two_point_overlap(share: Array, nobs: int) -> Array:
    """The exact overlap of N(0, 1)^n and N(0, 1 - r)^n, whose densities cross once."""
    n, log_ratio = float(nobs), -np.log1p(-share)
    if nobs > NORMAL_LIMIT_FROM:
        return 2 * special.ndtr(-math.sqrt(n / 8) * log_ratio)
    crossing = n * log_ratio / share
    return special.chdtr(n, (1 - share) * crossing) + special.chdtrc(n, crossing)


def continuous_prior_risk(nobs: int, setting: Setting) -> float:
    """A lower bound on the Bayes risk of a prior on variances from exp(-width) to 1."""

    def radius(share: Array) -> Array:
        room = (1 - setting.probability / two_point_overlap(share, nobs).clip(1e-300)).clip(1e-300)
        return share / (2 - share) * np.exp(np.log1p(-share) / room)

    if setting.loss == "deviation":
        return best_share(radius)[0]
    k, sd = setting.power, math.sqrt(2 / nobs)
    width = math.sqrt(2.5 * sd)  # any width is valid, and this one is best as n grows
    reach = min(math.tanh(width / 2), 10 * sd)
    # A relative error t is forced between any two variances whose logs are 2 artanh(t) apart.
    t = reach * NODES
    tails = (width - 2 * np.arctanh(t)) * two_point_overlap(2 * t / (1 + t), nobs)
    return float(k / math.expm1(k * width) * reach * WEIGHTS @ (k * t ** (k - 1) * tails))


def oracle_risk(nobs: int, setting: Setting) -> float:
    """The risk of chi2_n / n as an estimate of 1."""
    n, sd = float(nobs), math.sqrt(2 / nobs)
    if setting.loss == "squared":
        return 2 / n
    if nobs > NORMAL_LIMIT_FROM:
        normal_radius = -float(special.ndtri(setting.probability / 2))
        return sd * (math.sqrt(2 / math.pi) if setting.loss == "absolute" else normal_radius)
    if setting.loss == "absolute":
        return 2 * math.exp(n / 2 * (math.log(n / 2) - 1) - math.lgamma(n / 2 + 1))
    return first_below(
        lambda t: special.chdtr(n, n * max(1 - t, 0)) + special.chdtrc(n, n * (1 + t)),
        setting.probability,
    )
