import numpy as np
import pandas as pd
import pytest
from scipy import stats

import errorfloor as ef
from errorfloor import bounds


def bowl(nobs=400, seed=0):
    """A mean of curvature 3 and noise of variance 1/4."""
    rng = np.random.default_rng(seed)
    x = rng.random((nobs, 2))
    return 3 * np.sum(x**2, axis=1) + rng.normal(0, 0.5, nobs), x


@pytest.fixture(scope="module")
def results():
    return ef.LocalLinear(*bowl()).fit()


@pytest.mark.parametrize("kurtosis", [None, 4])
def test_each_limit_leaves_half_of_alpha(results, kurtosis):
    low, high = bounds.variance_interval(results, 3, alpha=0.1, kurtosis=kurtosis)
    options = {} if kurtosis is None else {"method": "cantelli", "kurtosis": kurtosis}

    def tail(variance, side, curvature):
        form = bounds.QuadraticForm.from_fit(results, curvature)
        radius = abs(results.floor - variance)
        return bounds.tail_probability(form, radius, variance=variance, side=side, **options).value

    assert 0 < low < results.floor < high < np.inf
    assert tail(low, "upper", 3) == pytest.approx(0.05)
    assert tail(high, "lower", 0 if kurtosis is None else 3) == pytest.approx(0.05)


def test_interval_covers_where_ignoring_curvature_does_not():
    samples, covered = 40, {0: 0, 3000: 0}
    for seed in range(samples):
        rng = np.random.default_rng(seed)
        x = (np.arange(300) + rng.random(300) / 5) / 50
        fit = ef.LocalLinear(3000 * x**2 + rng.standard_normal(300), x).fit()
        for curvature in covered:
            low, high = bounds.variance_interval(fit, curvature)
            covered[curvature] += low <= 1 <= high
    assert covered[0] < stats.binom.ppf(1e-4, samples, 0.95) <= covered[3000]


@pytest.mark.parametrize("standardize", [False, True])
def test_bias_bound_is_attained_by_a_parabola_in_the_units_of_the_data(standardize):
    x = 1000.0 * np.arange(50)
    fit = ef.LocalLinear(2 * x**2, x).fit(standardize=standardize)
    # Second differences are 4e6. At each end, expanding about the end point costs a factor of 3.
    exact = 4e6**2 / 6
    assert fit.floor == pytest.approx(exact)
    assert bounds.variance_interval(fit, 2).bias == pytest.approx(exact * (48 + 2 * 9) / 50)
    in_standard_units = bounds.variance_interval(fit, 2 * x.var(), units="standardized")
    assert in_standard_units.bias == pytest.approx(bounds.variance_interval(fit, 2).bias)


def test_standardized_curvature_ignores_the_units_of_each_column(results):
    y, x = bowl()
    rescaled = ef.LocalLinear(10 * y, x * [1e3, 1e-2] + 5).fit()
    expected = np.array(list(bounds.variance_interval(results, 0.25, units="standardized")))
    interval = bounds.variance_interval(rescaled, 2.5, units="standardized")
    assert list(interval) == pytest.approx(100 * expected)
    assert "scaled to unit variance" in str(interval)


def test_bias_bound_holds_with_replicated_rows():
    rng = np.random.default_rng(0)
    x = np.repeat(np.arange(20.0), 10)
    fit = ef.LocalLinear(np.sin(x) + rng.standard_normal(200), x).fit()
    assert (
        fit.estimate.floors(np.sin(x)[:, None])[0]
        <= bounds.variance_interval(fit, 0.5).bias + 1e-20
    )


def test_small_samples_and_large_curvature_give_open_ends():
    assert tuple(bounds.variance_interval(ef.LocalLinear(*bowl(30)).fit(), 1e4)) == (0, np.inf)


@pytest.mark.parametrize(
    "dependence", [{"groups": np.arange(400) // 2}, {"time": np.arange(400), "gap": 2}]
)
def test_dependent_rows_are_refused(dependence):
    with pytest.raises(ValueError, match="independent rows"):
        bounds.variance_interval(ef.LocalLinear(*bowl(), **dependence).fit(), 3)


def test_factors_are_refused():
    y, x = bowl()
    frame = pd.DataFrame({"x": x[:, 0], "g": pd.Categorical(np.arange(400) % 3)})
    with pytest.raises(ValueError, match="levels of a factor"):
        bounds.variance_interval(ef.LocalLinear(y, frame).fit(), 3)


def test_other_estimators_and_confidence_levels_are_refused(results):
    with pytest.raises(TypeError, match="LocalLinear"):
        bounds.variance_interval(ef.Partition(*bowl()).fit(), 3)
    with pytest.raises(ValueError, match=r"0\.05 for a 95% interval"):
        bounds.variance_interval(results, 3, alpha=0.95)
