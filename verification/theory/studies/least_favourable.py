"""Simulated risk under the two least-favourable priors, between the lower and upper bounds."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from errorfloor import bounds
from errorfloor.bounds.minimax import forced_risk
from verification.theory.check import Z_LIMIT, Kind, check, effort, tightened
from verification.theory.designs import local_linear
from verification.theory.studies.presentation import Section, markdown_table, panels

# Points an axis and dimensions. The curvature lets bumps hide a fifth of the variance on each.
GRIDS = [(200, 1), (20, 2), (8, 3), (5, 4), (3, 6), (3, 7), (3, 8), (3, 9)]
HIDDEN = 0.2


class Risk(NamedTuple):
    mean: float
    error: float


class Outcome(NamedTuple):
    side: int
    dim: int
    curvature: float
    recentred: Risk
    spokoiny: Risk
    bowl: Risk

    @property
    def parametric(self) -> float:
        return bounds.minimax_lower_bound(self.side**self.dim, self.dim).value

    @property
    def lower(self) -> float:
        nobs = self.side**self.dim
        return bounds.minimax_lower_bound(nobs, self.dim, "grid", curvature=self.curvature).value

    @property
    def upper(self) -> float:
        return bounds.risk_upper_bound(
            self.side**self.dim, self.dim, curvature=self.curvature
        ).value


def larger_risk(errors: list[np.ndarray]) -> Risk:
    return max(Risk(float(np.abs(e).mean()), float(stats.sem(np.abs(e)))) for e in errors)


@cache
def simulate(side: int, dim: int, samples: int) -> Outcome:
    nobs, curvature = side**dim, 8 * side**2 * np.sqrt(HIDDEN)
    pair = bounds.least_favourable_pair(nobs, dim, curvature=curvature)
    fit, rng = local_linear(pair.x), np.random.default_rng([5, dim])
    errors = []
    for bumps in (False, True):
        draws = [pair.draw(bumps=bumps, rng=rng) for _ in range(samples)]
        errors.append(fit.floors(np.column_stack([draw.y for draw in draws])) - draws[0].variance)
    bowl = curvature * np.sum(pair.x**2, axis=1, keepdims=True)
    return Outcome(
        side,
        dim,
        curvature,
        larger_risk([each - pair.gap / 2 for each in errors]),
        larger_risk(errors),
        larger_risk([fit.floors(bowl + rng.standard_normal((nobs, samples))) - 1]),
    )


def outcomes() -> list[Outcome]:
    return [simulate(*grid, effort(200, 400)) for grid in effort(GRIDS[:5], GRIDS)]


@check(
    "Theorem 3.4",
    Kind.STUDY,
    tightened("grid bound", 1.65, forced_risk, "overlap * (share / 2) ** setting.power", "*"),
)
def risk_lies_between_the_bounds() -> str:
    """The larger risk under the two priors lies between `minimax_lower_bound` and
    `risk_upper_bound`, and recentring the estimator does not beat the lower bound."""
    for each in outcomes():
        for risk in (each.spokoiny, each.recentred):
            assert risk.mean + Z_LIMIT * risk.error >= each.lower
        for risk in (each.spokoiny, each.bowl):
            assert risk.mean - Z_LIMIT * risk.error <= each.upper
    ratios = [each.recentred.mean / each.lower for each in outcomes()]
    return f"the recentred risk is {min(ratios):.2f} to {max(ratios):.2f} times the lower bound"


def section() -> Section:
    series = {
        "Upper bound": ("v", [each.upper for each in outcomes()]),
        "On a bowl": ("D", [each.bowl.mean for each in outcomes()]),
        "Spokoiny's estimator": ("o", [each.spokoiny.mean for each in outcomes()]),
        "Recentred": ("s", [each.recentred.mean for each in outcomes()]),
        "Lower bound": ("^", [each.lower for each in outcomes()]),
        "Parametric bound": ("x", [each.parametric for each in outcomes()]),
    }
    figure, (axis,) = panels(1, 1, height=4.2)
    for name, (marker, values) in series.items():
        axis.semilogy([f"${o.side}^{o.dim}$" for o in outcomes()], values, marker, label=name)
    axis.set(xlabel="grid", ylabel="worst-case mean absolute error")
    figure.legend(loc="outside right center")
    grids = [f"{each.side}^{each.dim}" for each in outcomes()]
    error = max(r.error / r.mean for each in outcomes() for r in (each.spokoiny, each.recentred))
    return Section(
        "Risk under the least-favourable priors",
        f"The noise variance is at most 1, and L lets bumps hide up to {HIDDEN} of it. "
        "Simulated entries are the larger mean absolute error under the two priors, with a Monte "
        f"Carlo error of at most {error:.1%}. The recentred estimator subtracts half the gap "
        "between the two variances, and so shows how sharp the lower bound is for these priors. "
        "The upper bound covers the whole class, so the estimator's error on its member "
        "m(x) = L|x|², a bowl, is shown too.",
        markdown_table(
            ["Grid", *series], zip(grids, *(values for _, values in series.values()), strict=True)
        ),
        "least_favourable",
        figure,
    )
