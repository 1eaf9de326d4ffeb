"""The coverage of `variance_interval`, from exact laws.

Both limits rise with the estimate. So the lower limit misses with the probability that the
estimate passes x when the variance is the lower limit for x, and the upper limit likewise.
"""

from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
from scipy import stats

from errorfloor import bounds
from errorfloor.bounds import interval, law
from errorfloor.bounds.inequalities import Inequality
from errorfloor.core.arrays import Array
from verification.theory.check import Kind, check, planted, tightened
from verification.theory.designs import local_linear, results_of
from verification.theory.exact_law import GaussianFormLaw
from verification.theory.properties.search import search
from verification.theory.properties.strategies import (
    Noise,
    Regression,
    magnitudes,
    noises,
    parabola,
    regressions,
)

LOW = "max(_lowest_variance(estimate - form.bias, margin) for margin in upwards)"


def limits(case: Regression, estimate: float, **options: float) -> bounds.VarianceInterval:
    results = results_of(replace(case.fit, floor=estimate), case.x)
    return bounds.variance_interval(results, case.curvature, **options)


def hardest_means(case: Regression) -> list[Array]:
    """The vectors b = A m: of the case's mean, and the longest allowed along B's top direction."""
    a = case.fit.contrasts.toarray()
    return [a @ case.mean, np.sqrt(case.form.bias) * np.linalg.svd(a)[0][:, 0]]


@check(
    "Variance interval",
    Kind.EXACT_LAW,
    tightened("Gaussian margins", 1.01, law.GaussianForm.margin, "solve(level)"),
    tightened(
        "margin for the mean", 1.05, bounds.variance_interval, "special.ndtri(miss * LINEAR_SHARES)"
    ),
    planted("the estimate as lower limit", bounds.variance_interval, LOW, "estimate"),
    planted("alpha on each side", bounds.variance_interval, "name, alpha / 2", "name, alpha"),
    planted("no allowance for bias", bounds.variance_interval, "estimate - form.bias", "estimate"),
)
def gaussian_interval_covers() -> str:
    """Over designs, means and levels, each limit misses with a probability of at most alpha / 2."""

    def ratio(case, excess, alpha):
        estimate, a = case.form.bias + excess, case.fit.contrasts.toarray()
        low, high = limits(case, estimate, alpha=alpha)
        misses = [GaussianFormLaw.of(np.sqrt(high) * a, 0 * a[:, 0]).below(estimate)]
        for b in hardest_means(case):
            misses.append(GaussianFormLaw.of(np.sqrt(low) * a, b).above(estimate))
            misses.append(GaussianFormLaw.of(np.sqrt(high) * a, b).below(estimate))
        assert max(misses) <= alpha / 2 * (1 + 1e-6)
        return max(misses) / (alpha / 2)

    tight = [{"case": parabola(40, bias), "excess": 1, "alpha": 0.05} for bias in (0, 1e3)]
    inputs = {"case": regressions(), "excess": magnitudes(0.1, 10), "alpha": magnitudes(1e-3, 0.49)}
    return search(ratio, 25, "alpha / 2", tight, **inputs)


@check(
    "Variance interval",
    Kind.ENUMERATED,
    tightened(
        "Cantelli's margins", 1.08, Inequality.margin, "first_below(self.probability, probability)"
    ),
    planted("the margin's sign", interval._lowest_variance, "(1 + margin.square)", "1"),
)
def kurtosis_interval_covers() -> str:
    """With `kurtosis=`, on up to 8 rows and discrete noise, the same holds."""

    def ratio(case, noise, excess, alpha):
        estimate = case.form.bias + excess
        low, high = limits(case, estimate, alpha=alpha, kurtosis=noise.kurtosis)
        samples, chances = noise.outcomes(len(case.x))

        def estimates(variance: float) -> Array:
            return case.fit.floors(case.mean[:, None] + np.sqrt(variance) * samples)

        too_low = chances[estimates(high) < estimate].sum() if high < np.inf else 0
        miss = max(chances[estimates(low) > estimate].sum(), too_low)
        assert miss <= alpha / 2 * (1 + 1e-9)
        return miss / (alpha / 2)

    tight = [{"case": parabola(3, 0), "noise": Noise.coin(0.5), "excess": 1, "alpha": 0.49}]
    inputs = {"excess": magnitudes(0.1, 10), "alpha": magnitudes(1e-2, 0.49), "noise": noises}
    return search(ratio, 30, "alpha / 2", tight, case=regressions(4, 8), **inputs)


@cache
def exact_quantiles(dim: int) -> tuple[tuple, Array, Array]:
    """The spectrum of a fit on 250 rows, some with copies, and points of its survival function."""
    x = np.random.default_rng(dim).random((230, dim))
    fit = local_linear(np.r_[x, x[:20]])
    exact = GaussianFormLaw.of(fit.contrasts.toarray(), np.zeros(len(fit.kept)))
    points = 1 + np.sqrt(2 * fit.trace_b2) * np.linspace(-2.9, 3.1, 13)
    return fit.spectrum, points, np.array([exact.above(point) for point in points])


@check(
    "Variance interval",
    Kind.NUMERIC,
    tightened(
        "error of the matched chi-square", 1.45, law.GaussianForm.of.__func__, "float(error)"
    ),
)
def matched_chi_square_is_within_its_error() -> str:
    """The chi-square law that stands in for large samples is as close to the exact law as it
    claims, on 250 rows in 1, 3 and 8 dimensions."""
    claims = []
    for dim in (1, 3, 8):
        spectrum, points, tails = exact_quantiles(dim)
        with mock.patch.object(law, "MOST_DENSE_ROWS", 0):
            matched = law.GaussianForm.of(*spectrum)
        approximate = stats.chi2.sf(matched.df + (points - 1) / matched.values, matched.df)
        assert np.abs(approximate - tails).max() <= matched.error
        claims.append(matched.error)
    return f"it claims at most {max(claims):.4f}"
