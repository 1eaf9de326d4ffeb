"""Theorem 1 of Györfi and Walk: the limit law of the splitting estimate, and of its two halves."""

from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from scipy import stats

from errorfloor.arrays import Array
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
def simulate(case: Case, samples: int) -> dict[str, Array]:
    """Draws of sqrt(n) times the error of S_n and, in the plain case, of related statistics."""
    rng, records = np.random.default_rng([1, case.dim]), []
    # With m linear, evaluating on noise-free midpoints gives E[S_n | training half] exactly.
    midpoints = (np.arange(NOBS)[:, None] + 0.5) / NOBS
    for _ in range(samples):
        train, evaluation = (draw_half(rng, NOBS, case.dim, case.skewed) for _ in range(2))
        fit = split_estimate(train, evaluation, 1 / case.cells)
        record = {"S_n": fit.second_moment}
        if case == PLAIN:
            conditional = split_estimate(train, (midpoints, midpoints[:, 0]), 1 / case.cells)
            record["V_n"] = conditional.second_moment
            for other in ("plugin", "resubstitution"):
                record[other] = split_estimate(
                    train, evaluation, 1 / case.cells, other
                ).second_moment
        errors = {name: np.sqrt(NOBS) * (s - case.exact_mean) for name, s in record.items()}
        records.append({**errors, "estimated variance": fit.theorem1_variance})
    return {name: np.array([record[name] for record in records]) for name in records[0]}


def draws(case: Case) -> dict[str, Array]:
    return simulate(case, effort(500, 4000))


def assert_normal(errors: Array, variance: float) -> str:
    measured, error = variance_with_error(errors)
    assert abs(measured - variance) <= Z_LIMIT * error
    assert stats.kstest(errors / np.sqrt(variance), "norm").pvalue > FALSE_ALARM
    return f"variance {measured:.4f} ± {error:.4f} against {variance:.4f}"


@check("Theorem 1", Kind.STUDY, wrong("half the variance", variance=(FIRST + SECOND) / 2))
def splitting_estimate_is_normal(variance: float = FIRST + SECOND) -> str:
    """sqrt(n)(S_n - E S_n) passes for N(0, sigma^2), in one dimension with Gaussian noise and in
    two with skewed noise."""
    return "; ".join(assert_normal(draws(case)["S_n"], variance) for case in (PLAIN, SKEWED))


@check("Limits (8), (11)", Kind.STUDY, wrong("sigma_2 for sigma_1", variance=SECOND))
def evaluation_half_is_normal(variance: float = FIRST) -> str:
    """U_n passes for N(0, sigma_1^2) and is uncorrelated with V_n."""
    training = draws(PLAIN)["V_n"]
    evaluation = draws(PLAIN)["S_n"] - training
    assert stats.pearsonr(evaluation, training).pvalue > FALSE_ALARM
    return assert_normal(evaluation, variance)


@check("Proposition 2, limit (12)", Kind.STUDY, wrong("sigma_1 for sigma_2", variance=FIRST))
def training_half_is_normal(variance: float = SECOND) -> str:
    """The conclusion only, in one case: V_n, which is M_n up to exp(-100) here, passes for
    N(0, sigma_2^2)."""
    return assert_normal(draws(PLAIN)["V_n"], variance)


@check("Other estimates", Kind.STUDY, wrong("the variance of S_n", variance=FIRST + SECOND))
def other_estimates_vary_more(variance: float = OTHERS) -> str:
    """Plug-in and resubstitution have the larger variance Var(m^2) + 4 E[v m^2]."""
    errors = (draws(PLAIN)[other] for other in ("plugin", "resubstitution"))
    return "; ".join(assert_normal(each - each.mean(), variance) for each in errors)


def section() -> Section:
    plain, skewed = draws(PLAIN), draws(SKEWED)
    statistics = [
        (f"S_n: {PLAIN.name}", plain["S_n"], FIRST + SECOND),
        (f"S_n: {SKEWED.name}", skewed["S_n"], FIRST + SECOND),
        ("U_n, evaluation half", plain["S_n"] - plain["V_n"], FIRST),
        ("V_n, training half", plain["V_n"], SECOND),
    ]
    figure, axes = panels(1, 4, height=3.1, sharey=True)
    rows = []
    for axis, (name, errors, limit) in zip(axes, statistics, strict=True):
        scores = errors / np.sqrt(limit)
        normal_quantile_plot(axis, scores, name.replace(": ", "\n").replace("_n", "$_n$"))
        inside = np.mean(np.abs(scores) < stats.norm.isf(0.025))
        rows.append((name, limit, *variance_with_error(errors), stats.skew(errors), inside))
    axes[0].set_ylabel("error / limiting standard deviation")
    estimated = " and ".join(f"{each['estimated variance'].mean():.3f}" for each in (plain, skewed))
    return Section(
        "The normal limit of Theorem 1",
        f"X is uniform on the unit cube, m(x) = x₁ and the noise variance is {NOISE}. Each half "
        f"has {NOBS} rows, and there are {len(plain['S_n'])} samples. Errors are scaled by √n and "
        "centred at the exact E S_n, not at S\\*. The library's own estimate of the limiting "
        f"variance averages {estimated} in the two cases.",
        markdown_table(
            ["Statistic", "Limit", "Variance", "Its error", "Skewness", "Within 1.96 sd"], rows
        ),
        "normal_limit",
        figure,
    )
