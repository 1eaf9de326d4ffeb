"""The bounds on risk and on sample size, against exact Bayes risks and exact estimator risks."""

from functools import cache
from itertools import product

import numpy as np
from scipy import special, stats

from errorfloor import bounds
from errorfloor.bounds import grid, minimax, parametric, sample_size
from errorfloor.bounds.least_favourable import grid_design
from errorfloor.bounds.setting import Setting
from errorfloor.core.arrays import Array
from verification.theory.check import Kind, check, planted, tightened
from verification.theory.designs import exact_squared_error, local_linear

POWERS = {"absolute": 1, "squared": 2}


def joint_law(nobs: int, variances: Array, prior: Array) -> Array:
    """The probabilities of each variance (rows) and each narrow bin of the sum of squares."""
    law = stats.chi2(nobs)
    edges = np.geomspace(variances.min() * law.ppf(1e-6), law.isf(1e-6), 400)
    return prior[:, None] * np.diff(law.cdf(edges / variances[:, None]), axis=1)


def bayes_risk(nobs: int, variances: Array, prior: Array, power: int) -> float:
    """The risk of the posterior median (power 1) or mean (power 2)."""
    joint = joint_law(nobs, variances, prior)
    total = joint.sum(axis=0)
    medians = variances[np.argmax(np.cumsum(joint, axis=0) >= total / 2, axis=0)]
    best = medians if power == 1 else variances @ joint / total.clip(1e-300)
    return float(np.sum(joint * np.abs(variances[:, None] - best) ** power))


@cache
def continuous_bayes_risk(nobs: int, power: int) -> float:
    """For the prior of the manual: a log variance with density proportional to exp(-power * it)."""
    logs = np.sqrt(2.5 * np.sqrt(2 / nobs)) * (np.arange(200) - 199.5) / 200
    return bayes_risk(nobs, np.exp(logs), special.softmax(-power * logs), power)


@cache
def two_point_bayes_risk(nobs: int, power: int) -> float:
    lesser = np.linspace(0.01, 0.7, 70)
    return max(bayes_risk(nobs, np.array([v, 1]), np.full(2, 0.5), power) for v in lesser)


@check(
    "Parametric bound",
    Kind.NUMERIC,
    tightened(
        "Le Cam's bound", 1.01, minimax.forced_risk, "overlap * (share / 2) ** setting.power", "*"
    ),
)
def two_point_bound_is_within_the_bayes_risk() -> None:
    """For 1 to 10 rows, where two variances give the bound, it is at most their Bayes risk."""
    for nobs, (loss, power) in product((1, 3, 10), POWERS.items()):
        bound = bounds.minimax_lower_bound(nobs, 1, loss=loss).value
        assert bound <= two_point_bayes_risk(nobs, power) * 1.001


@check(
    "Parametric bound",
    Kind.NUMERIC,
    tightened(
        "continuous prior", 1.03, parametric.continuous_prior_risk, "k * t ** (k - 1) * tails", "*"
    ),
    planted(
        "no loss at the prior's ends", parametric.continuous_prior_risk, " - 2 * np.arctanh(t)", ""
    ),
)
def continuous_bound_is_within_the_bayes_risk() -> str:
    """For 100 to 20,000 rows, the bound is at most the Bayes risk of its prior, and that is below
    the oracle's risk."""
    ratios = []
    for nobs, (loss, power) in product((100, 1000, 5000, 20000), POWERS.items()):
        bound = bounds.minimax_lower_bound(nobs, 1, loss=loss)
        bayes = continuous_bayes_risk(nobs, power)
        assert bound.value <= bayes <= bound.oracle
        ratios.append(bound.value / bayes)
    return f"it is {min(ratios):.2f} to {max(ratios):.2f} of the Bayes risk"


@cache
def flat_prior_law(nobs: int, width: float) -> tuple[Array, Array]:
    """Variances with a uniform logarithm, and the joint law summed up to each."""
    variances = np.exp(np.linspace(-width, 0, 500))
    return variances, np.cumsum(joint_law(nobs, variances, np.full(500, 1 / 500)), axis=0)


@check(
    "Parametric bound",
    Kind.NUMERIC,
    tightened("deviation", 1.06, parametric.continuous_prior_risk, "best_share(radius)[0]", "*"),
)
def continuous_radius_is_reached() -> None:
    """For 2,000 and 100,000 rows, even the Bayes rule for a flat prior errs by the claimed radius
    with the claimed probability."""
    for nobs, probability in product((2000, 10**5), (0.05, 0.3)):
        setting = Setting.checked(1, "random", 1, None, "deviation", "uniform", probability)
        radius, misses = parametric.continuous_prior_risk(nobs, setting), []
        for width in np.array([1, 2, 3]) * (2 / nobs) ** 0.25 / 1.5:
            variances, below = flat_prior_law(nobs, width)
            ends = np.searchsorted(variances, variances + 2 * radius).clip(max=len(below) - 1)
            misses.append(1 - np.max(below[ends] - below, axis=0).sum())
        assert max(misses) >= probability


@check(
    "Sample sizes",
    Kind.NUMERIC,
    tightened(
        "necessary size", 1.05, bounds.necessary_sample_size, "_necessary(target, setting)", "*"
    ),
)
def one_row_fewer_than_necessary_fails() -> None:
    """With one row fewer than `necessary_sample_size`, an exact Bayes risk exceeds the target."""
    for loss, target in (("absolute", 0.05), ("absolute", 0.01), ("squared", 1e-4)):
        size = bounds.necessary_sample_size(target, 3, loss=loss).value
        assert continuous_bayes_risk(int(size) - 1, POWERS[loss]) > target


@check(
    "Sample sizes",
    Kind.NUMERIC,
    planted("complete grids only", sample_size._necessary, "not meets(last, falling=True)", "True"),
    planted(
        "a row too few",
        sample_size._necessary,
        "return last + 1\n    nobs",
        "return last\n    nobs",
    ),
)
def necessary_size_inverts_the_grid_bound() -> None:
    """For d = 4 to 30, the necessary size is the first whose grid bound meets the target."""
    for target, dim, curvature in ((0.05, 30, 0.05), (0.1, 30, 30), (1e-3, 10, 10), (0.02, 4, 200)):
        size = bounds.necessary_sample_size(target, dim, "grid", curvature=curvature).value
        meets, misses = (
            bounds.minimax_lower_bound(nobs, dim, "grid", curvature=curvature).value
            for nobs in (size, size - 1)
        )
        assert meets <= target < misses


@cache
def bowl_error(nobs: int, dim: int, curvature: float) -> float:
    """The exact root mean squared error of Spokoiny's estimator for the mean L |x|^2 on a grid."""
    x = grid_design(round(nobs ** (1 / dim)), dim)
    return exact_squared_error(local_linear(x), curvature * np.sum(x**2, axis=1)) ** 0.5


RMSE = "math.hypot(bias, 2 * math.sqrt(variance * norm_b * bias), variance * spread)"
BOWLS = [(1000, 1, 0), (1000, 1, 1e7), (30**2, 2, 300), (8**3, 3, 30), (3**5, 5, 3)]


@check(
    "Theorem 3.2", Kind.NUMERIC, tightened("`risk_upper_bound`", 1.01, grid.guaranteed_risk, RMSE)
)
def upper_bound_covers_the_exact_risk() -> None:
    """On five grids, `risk_upper_bound` is at least the estimator's exact risk on a bowl."""
    for nobs, dim, curvature in BOWLS:
        bound = bounds.risk_upper_bound(nobs, dim, curvature=curvature, loss="squared").value
        assert bowl_error(nobs, dim, curvature) ** 2 <= bound


@check(
    "Sample sizes",
    Kind.NUMERIC,
    tightened(
        "sufficient size, in its target",
        1.02,
        sample_size._sufficient,
        "guaranteed_risk(n, setting).value",
    ),
)
def sufficient_size_meets_the_target() -> None:
    """On the grid of `sufficient_sample_size`, the exact error on a bowl is within the target."""
    for target, dim, curvature in ((0.05, 1, 1), (0.1, 2, 300), (0.3, 3, 30)):
        size = bounds.sufficient_sample_size(target, dim, curvature=curvature).value
        assert bowl_error(size, dim, curvature) <= target
