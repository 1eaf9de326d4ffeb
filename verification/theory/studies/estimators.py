"""The lower bounds for a given design, against the simulated risk of the library's estimators."""

from functools import cache

import numpy as np

import errorfloor as ef
from errorfloor import bounds
from errorfloor.bounds.minimax import as_bound, hardest_pair
from errorfloor.bounds.priors import design_constructions, hermite_heights
from errorfloor.bounds.setting import Setting
from errorfloor.core.arrays import Array
from verification.theory.check import Z_LIMIT, Kind, check, effort, tightened
from verification.theory.numeric.overlaps import nearest_distances
from verification.theory.studies.least_favourable import Risk, larger_risk
from verification.theory.studies.presentation import Section, markdown_table, panels

NOBS, CURVATURE = 200, 10
DIMS = (2, 10, 16)


def design(dim: int) -> Array:
    return np.random.default_rng([9, dim]).random((NOBS, dim))


@cache
def hardest_data(dim: int, samples: int) -> list[tuple[Array, float]]:
    """Responses, as columns, and the noise variance under each of the two hardest priors."""
    nearest, rng = nearest_distances(design(dim)), np.random.default_rng([10, dim])
    setting = Setting.checked(dim, "random", 1, CURVATURE, "absolute", "uniform", None)
    _, share, family = hardest_pair(design_constructions(nearest, setting), setting)
    values, chances = hermite_heights(family.levels)
    sizes = np.minimum(np.sqrt(share), 2 * CURVATURE * nearest**2 / 8 / values.max())
    means = sizes[:, None] * rng.choice(values, (NOBS, samples), p=chances)
    plain, hidden = rng.standard_normal((2, NOBS, samples))
    return [(plain, 1.0), (means + np.sqrt(1 - share) * hidden, 1 - share)]


@cache
def risk(model: str, dim: int, samples: int) -> Risk:
    x, errors = design(dim), []
    data = hardest_data(dim, samples)
    for responses, variance in data:
        if model == "Recentred mean square":
            floors = np.mean(responses**2, axis=0) - (1 - data[1][1]) / 2
        else:
            floors = np.array([getattr(ef, model)(y, x).fit().floor for y in responses.T])
        errors.append(floors - variance)
    return larger_risk(errors)


def risks(dim: int) -> dict[str, Risk]:
    samples = effort(
        {"LocalLinear": 10, "Partition": 10},
        {"ErrorFloor": 40, "LocalLinear": 200, "Partition": 200},
    )
    samples["Recentred mean square"] = 4000
    return {model: risk(model, dim, count) for model, count in samples.items()}


@check(
    "Design bound",
    Kind.STUDY,
    tightened("bound, against estimators", 1.4, as_bound, "setting.unit * risk", "*"),
)
def no_estimator_beats_the_bound() -> str:
    """On uniform designs with d = 2, 10 and 16, no estimator's risk is below `design_lower_bound`,
    which includes the parametric bound."""
    ratios = []
    for dim in DIMS:
        bound = bounds.design_lower_bound(design(dim), CURVATURE).value
        for each in risks(dim).values():
            assert each.mean + Z_LIMIT * each.error >= bound
            ratios.append(each.mean / bound)
    return f"the risks are {min(ratios):.2f} to {max(ratios):.2f} times the bound"


def section() -> Section:
    figure, (axis,) = panels(1, 1)
    limits = [bounds.design_lower_bound(design(dim), CURVATURE) for dim in DIMS]
    models = list(risks(DIMS[0]))
    for offset, model in enumerate(models):
        means, errors = np.transpose([risks(dim)[model] for dim in DIMS])
        axis.errorbar(np.add(DIMS, offset / 8), means, 2 * errors, fmt="o", label=model)
    axis.plot(DIMS, [bound.value for bound in limits], "k^--", label="Lower bound")
    axis.set(xlabel="columns", ylabel="worst-case mean absolute error", xticks=DIMS, ylim=(0, None))
    figure.legend(loc="outside right center")
    rows = [
        (dim, bound.oracle, bound.value, *(f"{m:.3f} ± {e:.3f}" for m, e in risks(dim).values()))
        for dim, bound in zip(DIMS, limits, strict=True)
    ]
    return Section(
        "The library's estimators against the bound for their design",
        f"There are {NOBS} uniform rows, L = {CURVATURE}, and the noise variance is at most 1. "
        "Entries are the larger mean absolute error under the design's two hardest priors, with "
        "its Monte Carlo error. At d = 2 the bound is the parametric one. The last estimator is "
        "the mean of y² less half the gap between the two variances, and so "
        "shows how sharp the bound is for these priors.",
        markdown_table(["d", "Oracle", "Lower bound", *models], rows),
        "estimators",
        figure,
    )
