"""Pairs of hypotheses that the data can hardly tell apart.

One is always a zero mean with noise variance v. The other has noise variance (1 - r) v, and may
hide the missing share r in bumps of random height, one at each design point. The *overlap* of a
pair is a lower bound on the integral of min(dP, dQ) over the two laws of the data.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import integrate, special

from errorfloor.bounds.setting import Setting, grid_side
from errorfloor.core.arrays import Array

# Hessian norm of a bump of height 1 on a grid of step 1.
BUMP_HESSIAN = 16
LARGEST_SHARE = 1 - 1e-12
# From here on the normal limit is good to 1e-6, and scipy's far chi-square tails are not.
NORMAL_LIMIT_FROM = 10**6
SERIES_TERMS = 512
# The series coefficients of k heights start at about 2^-k, and drown in rounding beyond this.
MOST_HEIGHTS = 30


@dataclass(frozen=True)
class Construction:
    """A family of pairs, one for each share r up to `largest_share`.

    `levels` is the number of values that a bump's height can take: 0 without bumps, None for
    Gaussian heights.
    """

    name: str
    overlap: Callable[[Array], Array]
    largest_share: float
    levels: int | None


def two_point_overlap(share: Array, nobs: int) -> Array:
    """The exact overlap of N(0, 1)^n and N(0, 1 - r)^n, whose densities cross once."""
    n, log_ratio = float(nobs), -np.log1p(-share)
    if nobs > NORMAL_LIMIT_FROM:
        return 2 * special.ndtr(-math.sqrt(n / 8) * log_ratio)
    crossing = n * log_ratio / share
    return special.chdtr(n, (1 - share) * crossing) + special.chdtrc(n, crossing)


@cache
def hermite_heights(levels: int) -> tuple[Array, Array]:
    """Values and probabilities of the law that shares 2 levels - 1 moments with N(0, 1)."""
    heights, weights = special.roots_hermitenorm(levels)
    return heights, weights / weights.sum()


@cache
def _mehler_series(levels: int) -> tuple[Array, Array]:
    """The orders j and coefficients (E He_j(height))^2 / j! that do not vanish."""
    heights, probabilities = hermite_heights(levels)
    orders = 2 * np.arange(levels, levels + SERIES_TERMS)
    previous, current, means = np.zeros(levels), np.ones(levels), []
    for j in range(orders[-1] + 1):
        means.append(probabilities @ current)
        previous, current = current, (heights * current - j**0.5 * previous) / (j + 1) ** 0.5
    return orders.astype(float), np.array(means)[orders] ** 2


def hermite_divergence(share: Array, levels: int) -> Array:
    """Chi-square divergence of sqrt(r) height + sqrt(1 - r) N(0, 1) from N(0, 1).

    Mehler's closed form cancels for small r, so this sums its series. No coefficient exceeds 2
    (Cramér's inequality), which bounds the terms left out: the result never errs low.
    """
    orders, coefficients = _mehler_series(levels)
    left_out = 2 * share ** (orders[-1] + 2) / (1 - share**2)
    return np.exp(np.multiply.outer(np.log(share), orders)) @ coefficients + left_out


def bounded_bump_overlap(share: Array, nobs: int, levels: int) -> Array:
    """One minus the chi-square bound on the total variation between the two laws."""
    log_moment = float(nobs) * np.log1p(hermite_divergence(share, levels))
    return 1 - np.sqrt(np.expm1(np.minimum(log_moment, math.log(5)))).clip(max=2) / 2


@cache
def mean_largest_square(count: int) -> float:
    """E max of `count` independent squared standard normals."""

    def survival(t: float) -> float:
        return -math.expm1(count * math.log1p(-special.chdtrc(1, t)))

    return integrate.quad(survival, 0, np.inf)[0]


def bumps_in_reach(nobs: int, dim: int) -> int:
    """How many bumps can meet a ball of one grid step around a design point."""
    return min(nobs, 2 * dim**2 + 1)


def gaussian_bump_overlap(share: Array, nobs: int, dim: int, tallest: float) -> Array:
    """The two laws coincide, so the overlap is the chance that the mean stays in the class."""
    reach = bumps_in_reach(nobs, dim)
    # The caps only prevent overflow: the overlap is 1 long before they bind.
    headroom = min(tallest, 1e9) / np.sqrt(share)
    margin = (headroom - math.sqrt(mean_largest_square(reach))).clip(0, 1e9)
    return -np.expm1(-nobs / (2 * reach) * margin**2)


def constructions(nobs: int, setting: Setting) -> list[Construction]:
    """Every construction that is valid in the setting."""
    two_point = Construction(
        "two Gaussian variances with a zero mean (parametric; exact total variation)",
        partial(two_point_overlap, nobs=nobs),
        LARGEST_SHARE,
        levels=0,
    )
    if setting.design == "random":
        return [two_point]

    # The height, in noise standard deviations, of a bump whose Hessian is at the class's limit.
    step = 1 / grid_side(nobs, setting.dim)
    tallest = setting.hessian * step**2 / (BUMP_HESSIAN * math.sqrt(setting.variance))

    def share_at(height: float) -> float:
        return min(min(tallest / height, 1) ** 2, LARGEST_SHARE)

    # The rate n^(-4/d) needs more than d / 8 levels.
    most_levels = min(max(8, setting.dim // 8 + 2), MOST_HEIGHTS)
    bumps = [
        Construction(
            f"random bumps with {levels} Gauss-Hermite heights (chi-square bound)",
            partial(bounded_bump_overlap, nobs=nobs, levels=levels),
            share_at(hermite_heights(levels)[0].max()),
            levels,
        )
        for levels in range(2, most_levels + 1)
    ]
    if setting.function_class == "average":
        bumps.append(
            Construction(
                "random bumps with Gaussian heights (Spokoiny 2002, Theorem 3.4)",
                partial(gaussian_bump_overlap, nobs=nobs, dim=setting.dim, tallest=tallest),
                share_at(math.sqrt(mean_largest_square(bumps_in_reach(nobs, setting.dim)))),
                levels=None,
            )
        )
    return [two_point, *bumps]
