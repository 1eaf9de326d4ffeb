"""Theorem 1 of Györfi and Walk: the limit law of the splitting estimate, and of its two halves."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from scipy import stats

from errorfloor.core.arrays import Array
from verification.theory.check import FALSE_ALARM, Z_LIMIT, Kind, check, effort, wrong
from verification.theory.designs import split_estimate
from verification.theory.studies.presentation import (
    Section,
    markdown_table,
    normal_quantile_plot,
    panels,
    variance_with_error,
)
from verification.theory.symbolic.partition import limit_variances, x

NOBS = 2000  # in each half
NOISE = 1 / 4
FIRST, SECOND = map(float, limit_variances(x, sp.Rational(NOISE)))
# The limit for both other estimates: Var(m^2) + 4 E[v m^2].
OTHERS = FIRST + 3 * SECOND
OTHER_ESTIMATES = ("plugin", "resubstitution")


class Case(NamedTuple):
    dim: int
    cells: int  # on each axis
    skewed: bool

    @property
    def name(self) -> str:
        return f"d = {self.dim}, {'exponential' if self.skewed else 'Gaussian'} noise"

    @property
    def exact_mean(self) -> float:
        """E S_n, from equation (19)."""
        return (1 / 3 - 1 / (12 * self.cells**2)) * (1 - (1 - self.cells**-self.dim) ** NOBS)


PLAIN, SKEWED = Case(1, 20, skewed=False), Case(2, 6, skewed=True)


def draw_half(rng: np.random.Generator, nobs: int, dim: int, skewed: bool) -> tuple[Array, Array]:
    design = rng.random((nobs, dim))
    noise = rng.exponential(size=nobs) - 1 if skewed else rng.standard_normal(nobs)
    return design, design[:, 0] + np.sqrt(NOISE) * noise


@cache
def simulate(case: Case, samples: int, rerun: bool) -> dict[str, Array]:
    """Draws of sqrt(n) times the error of S_n and, in the plain case, of related statistics."""
    rng, records = np.random.default_rng([1, case.dim, int(rerun)]), []
    # With m linear, evaluating on noise-free midpoints gives E[S_n | training half] exactly.
    midpoints = (np.arange(NOBS)[:, None] + 0.5) / NOBS
    for _ in range(samples):
        train, evaluation = (draw_half(rng, NOBS, case.dim, case.skewed) for _ in range(2))
        fit = split_estimate(train, evaluation, 1 / case.cells)
        record = {"S_n": fit.second_moment}
        if case == PLAIN:
            conditional = split_estimate(train, (midpoints, midpoints[:, 0]), 1 / case.cells)
            record["V_n"] = conditional.second_moment
            for other in OTHER_ESTIMATES:
                record[other] = split_estimate(
                    train, evaluation, 1 / case.cells, other
                ).second_moment
        errors = {name: np.sqrt(NOBS) * (s - case.exact_mean) for name, s in record.items()}
        records.append({**errors, "estimated variance": fit.theorem1_variance})
    columns = {name: np.array([record[name] for record in records]) for name in records[0]}
    if case == PLAIN:
        columns["U_n"] = columns["S_n"] - columns["V_n"]
        for other in OTHER_ESTIMATES:  # their means differ from E S_n
            columns[other] -= columns[other].mean()
    return columns


def draws(case: Case, rerun: bool = False) -> dict[str, Array]:
    return simulate(case, effort(500, 4000), rerun)


def assert_normal(errors: Callable[[bool], Array], variance: float) -> str:
    """Compare `errors(False)` with N(0, variance). A flagged law gets one rerun, and says so."""

    def kolmogorov(rerun: bool) -> float:
        return stats.kstest(errors(rerun) / np.sqrt(variance), "norm").pvalue

    measured, error = variance_with_error(errors(False))
    assert abs(measured - variance) <= Z_LIMIT * error
    note = f"variance {measured:.4f} ± {error:.4f} against {variance:.4f}"
    if kolmogorov(False) > FALSE_ALARM:
        return note
    assert kolmogorov(True) > FALSE_ALARM
    return (
        f"{note}, but the Kolmogorov test flagged the first run (p = {kolmogorov(False):.1g}) and "
        f"passed only the rerun on fresh samples (p = {kolmogorov(True):.1g})"
    )


def assert_statistic_normal(case: Case, name: str, variance: float) -> str:
    return assert_normal(lambda rerun: draws(case, rerun)[name], variance)


@check("Theorem 1", Kind.STUDY, wrong("the training half's variance left out", variance=FIRST))
def splitting_estimate_is_normal(variance: float = FIRST + SECOND) -> str:
    """sqrt(n)(S_n - E S_n) passes for N(0, sigma^2), in one dimension with Gaussian noise and in
    two with skewed noise."""
    return "; ".join(assert_statistic_normal(case, "S_n", variance) for case in (PLAIN, SKEWED))


@check("Limits (8), (11)", Kind.STUDY, wrong("sigma_2 for sigma_1", variance=SECOND))
def evaluation_half_is_normal(variance: float = FIRST) -> str:
    """U_n passes for N(0, sigma_1^2) and is uncorrelated with V_n."""
    assert stats.pearsonr(draws(PLAIN)["U_n"], draws(PLAIN)["V_n"]).pvalue > FALSE_ALARM
    return assert_statistic_normal(PLAIN, "U_n", variance)


@check("Proposition 2, limit (12)", Kind.STUDY, wrong("sigma_1 for sigma_2", variance=FIRST))
def training_half_is_normal(variance: float = SECOND) -> str:
    """The conclusion only, in one case: V_n, which is M_n up to exp(-100) here, passes for
    N(0, sigma_2^2)."""
    return assert_statistic_normal(PLAIN, "V_n", variance)


@check("Other estimates", Kind.STUDY, wrong("the variance of S_n", variance=FIRST + SECOND))
def other_estimates_vary_more(variance: float = OTHERS) -> str:
    """Plug-in and resubstitution have the larger variance Var(m^2) + 4 E[v m^2]."""
    return "; ".join(assert_statistic_normal(PLAIN, other, variance) for other in OTHER_ESTIMATES)


def section() -> Section:
    plain, skewed = draws(PLAIN), draws(SKEWED)
    statistics = [
        (f"S_n: {PLAIN.name}", plain["S_n"], FIRST + SECOND),
        (f"S_n: {SKEWED.name}", skewed["S_n"], FIRST + SECOND),
        ("U_n, evaluation half", plain["U_n"], FIRST),
        ("V_n, training half", plain["V_n"], SECOND),
    ]
    figure, axes = panels(1, 4, height=3.1, sharey=True)
    rows = []
    for axis, (name, errors, limit) in zip(axes, statistics, strict=True):
        scores = errors / np.sqrt(limit)
        normal_quantile_plot(axis, scores, name.replace(": ", "\n").replace("_n", "$_n$"))
        inside = np.mean(np.abs(scores) < stats.norm.isf(0.025))
        shape = scores.mean() / stats.sem(scores), stats.skew(errors), inside
        rows.append((name, limit, *variance_with_error(errors), *shape))
    axes[0].set_ylabel("error / limiting standard deviation")
    estimated = " and ".join(f"{each['estimated variance'].mean():.3f}" for each in (plain, skewed))
    header = ["Statistic", "Limit", "Variance", "Error", "Mean (z)", "Skewness", "Within 1.96 sd"]
    return Section(
        "The normal limit of Theorem 1",
        f"X is uniform on the unit cube, m(x) = x₁ and the noise variance is {NOISE}. Each half "
        f"has {NOBS} rows, and there are {len(plain['S_n'])} samples. Errors are scaled by √n and "
        "centred at the exact E S_n, not at S\\*. The library's own estimate of the limiting "
        f"variance averages {estimated} in the two cases.",
        markdown_table(header, rows),
        "normal_limit",
        figure,
    )
