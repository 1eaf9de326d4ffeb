"""`detectable_effect` against the best tests, and how far the library's subset test is from it."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats

import errorfloor as ef
from errorfloor import bounds
from errorfloor.bounds.detection import _best_test
from errorfloor.core.arrays import Array
from verification.theory.check import Z_LIMIT, Kind, check, planted, tightened
from verification.theory.studies.presentation import Section, markdown_table, panels

NOBS, LEVELS = 400, 10


@cache
def noise_by_level(draws: int) -> Array:
    """Sums of standard normal noise over four rows at each level, a column a sample."""
    return np.random.default_rng(11).standard_normal((LEVELS, 4, draws)).sum(axis=1)


@check(
    "Detectable effect",
    Kind.STUDY,
    tightened(
        "effect",
        1.04,
        bounds.detectable_effect,
        'noncentrality / arguments.count("nobs", nobs, least=int(df or 1))',
        "*",
    ),
    planted("a two-sided level", _best_test, "ndtri(alpha)", "ndtri(alpha / 2)"),
)
def best_tests_attain_the_bound() -> str:
    """At the bound, the test that knows the effect has a power of 0.8, and with `df=9` so has the
    chi-square test of a factor with ten levels."""
    draws, shape = 40000, stats.zscore(np.arange(LEVELS))[:, None]
    known, unknown = (
        4 * np.sqrt(bounds.detectable_effect(4 * LEVELS, df=df).value) * shape
        + noise_by_level(draws)
        for df in (None, LEVELS - 1)
    )
    powers = (
        np.mean(np.sum(shape * known, axis=0) / np.sqrt(4 * LEVELS) > stats.norm.isf(0.05)),
        np.mean(LEVELS * unknown.var(axis=0) / 4 > stats.chi2.isf(0.05, LEVELS - 1)),
    )
    assert np.abs(np.subtract(powers, 0.8)).max() <= Z_LIMIT * np.sqrt(0.8 * 0.2 / draws)
    return f"the powers are {powers[0]:.3f} and {powers[1]:.3f}"


MOST = 7  # the largest multiple of the bound that is tried
SHAPES: dict[str, Callable[[pd.DataFrame], Array]] = {
    "a slope": lambda x: x.c - 0.5,
    "a wave": lambda x: np.cos(4 * np.pi * x.c),
    "an interaction": lambda x: (x.a - 0.5) * (x.c - 0.5),
}


@cache
def rejections(shape: str, samples: int) -> tuple[Array, Array]:
    """Effects as multiples of the bound, and whether `subset_test` found each at the 5% level."""
    rng, effect = np.random.default_rng([12, len(shape)]), SHAPES[shape]
    multiples, found = MOST * np.linspace(0.2, 1, samples) ** 2, []
    for share in multiples * bounds.detectable_effect(NOBS).value:
        x = pd.DataFrame(rng.random((NOBS, 3)), columns=list("abc"))
        lost = effect(x) * np.sqrt(share / np.mean(effect(x) ** 2))
        y = np.sin(3 * x.a) + 2 * x.b**2 + lost + rng.standard_normal(NOBS)
        found.append(ef.ErrorFloor(y.rename("y"), x).fit().subset_test(drop=["c"]).pvalue < 0.05)
    return multiples, np.array(found, dtype=float)


def section() -> Section:
    figure, (axis,) = panels(1, 1)
    samples, multiples, rows = 100, np.linspace(0, MOST, 141), []
    best = stats.norm.cdf(
        np.sqrt(multiples) * stats.norm.ppf([0.95, 0.8]).sum() - stats.norm.ppf(0.95)
    )
    axis.plot(multiples, best, "k--", label="the best test")
    for shape in SHAPES:
        tried, found = rejections(shape, samples)
        curve = sm.Probit(found, sm.add_constant(np.sqrt(tried))).fit(disp=False)
        intercept, slope = curve.params
        root = (stats.norm.ppf(0.8) - intercept) / slope
        gradient = 2 * root * np.array([1, root]) / slope
        rows.append((shape, root**2, float(np.sqrt(gradient @ curve.cov_params() @ gradient))))
        axis.plot(multiples, stats.norm.cdf(intercept + slope * np.sqrt(multiples)), label=shape)
    axis.set(xlabel="effect / detectable_effect", ylabel="power")
    figure.legend(loc="outside right center")
    return Section(
        "How far the subset test is from the best test",
        f"There are {NOBS} rows, three uniform columns and Gaussian noise, and the bound is "
        f"{bounds.detectable_effect(NOBS).value:.4f} of the floor. The default estimator's "
        f"`subset_test` drops one column, on {samples} samples for each shape of its effect. A "
        "probit curve in the root of the effect gives the multiple of the bound at which the "
        "power is 0.8. The bound is for a test that is told the shape and its sign: the "
        "two-sided test of a known shape already needs 1.27.",
        markdown_table(["Effect", "Multiple of the bound", "Error"], rows),
        "detection",
        figure,
    )
