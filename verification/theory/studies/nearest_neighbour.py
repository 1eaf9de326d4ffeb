"""Györfi and Walk's two claims about nearest neighbours: k-NN, and the conjecture for 1-NN."""

from functools import cache

import numpy as np
from scipy import stats

from errorfloor.core.arrays import Array
from verification.theory.check import FALSE_ALARM, Z_LIMIT, Kind, check, effort, wrong
from verification.theory.designs import split_estimate
from verification.theory.studies.normal_limit import FIRST, NOISE, SECOND, assert_normal, draw_half
from verification.theory.studies.presentation import (
    Section,
    markdown_table,
    normal_quantile_plot,
    panels,
    variance_with_error,
)

NOBS = 500  # in each half
DIMS = (1, 3, 8)
# With one neighbour the evaluation half adds Var(Y Y') = E M_2^2 - S*^2. A training point is
# weighted by its Voronoi cell, whose scaled length on a line has a mean square of 3/2.
ONE_NEIGHBOUR = (1 / 5 + 2 * NOISE / 3 + NOISE**2) - 1 / 9 + 3 / 2 * SECOND


@cache
def simulate(dim: int, neighbours: int, samples: int, rerun: bool) -> Array:
    """Draws of sqrt(n) (S_n - S*)."""
    rng = np.random.default_rng([2, dim, neighbours, int(rerun)])
    halves = ([draw_half(rng, NOBS, dim, skewed=False) for _ in range(2)] for _ in range(samples))
    fits = (split_estimate(*pair, estimate="knn", k=neighbours) for pair in halves)
    return np.sqrt(NOBS) * (np.array([fit.second_moment for fit in fits]) - 1 / 3)


def draws(dim: int, neighbours: int = 1, rerun: bool = False) -> Array:
    return simulate(dim, neighbours, effort(400, 4000), rerun)


def assert_normal_on_a_line(neighbours: int, variance: float) -> str:
    def centred(rerun: bool) -> Array:
        return draws(1, neighbours, rerun) - draws(1, neighbours, rerun).mean()

    return assert_normal(centred, variance)


@check("k-NN remark", Kind.STUDY, wrong("the variance of 1-NN", variance=ONE_NEIGHBOUR))
def many_neighbours_share_the_limit(variance: float = FIRST + SECOND) -> str:
    """With k = 30 on a line, the centred estimate passes for the normal law of Theorem 1."""
    return assert_normal_on_a_line(30, variance)


@check("1-NN conjecture", Kind.STUDY, wrong("Theorem 1's variance", variance=FIRST + SECOND))
def one_neighbour_is_normal(variance: float = ONE_NEIGHBOUR) -> str:
    """Evidence, not proof: the 1-NN estimate passes for normal at d = 1, 3 and 8, and on a line has
    the variance E M_2^2 - S*^2 + 1.5 E[v m^2]."""
    for dim in effort(DIMS[:2], DIMS):
        assert stats.kstest(stats.zscore(draws(dim)), "norm").pvalue > FALSE_ALARM
        # A sum of n terms is still skewed by their skewness over sqrt(n); allow terms with 4.
        assert abs(stats.skew(draws(dim))) < 4 / np.sqrt(NOBS) + Z_LIMIT * np.sqrt(
            6 / len(draws(dim))
        )
    return assert_normal_on_a_line(1, variance)


def section() -> Section:
    figure, axes = panels(1, len(DIMS), sharey=True)
    rows = []
    for axis, dim in zip(axes, DIMS, strict=True):
        errors = draws(dim)
        normal_quantile_plot(axis, stats.zscore(errors), f"1-NN, d = {dim}")
        shape = stats.skew(errors), stats.kurtosis(errors)
        rows.append((dim, *variance_with_error(errors), *shape, errors.mean() / errors.std()))
    axes[0].set_ylabel("standardised estimate")
    samples = len(draws(1))
    return Section(
        "The conjectured normal limit for one nearest neighbour",
        f"The law of Theorem 1's study, {NOBS} rows a half, {samples} samples. The "
        f"Monte Carlo errors of skewness and excess kurtosis are {np.sqrt(6 / samples):.2f} and "
        f"{np.sqrt(24 / samples):.2f}. Theorem 1's variance, {FIRST + SECOND:.3f}, does not carry "
        f"over: a first-order expansion on a line gives {ONE_NEIGHBOUR:.3f}. The last column shows "
        "that a normal limit around the mean need not be one around S\\*.",
        markdown_table(["d", "n Var", "Error", "Skewness", "Excess kurtosis", "Bias / sd"], rows),
        "nearest_neighbour",
        figure,
    )
