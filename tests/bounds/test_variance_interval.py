import numpy as np
import pandas as pd
import pytest
from scipy import stats

import errorfloor as ef
from errorfloor import bounds
from errorfloor.bounds import law


def bowl(nobs=400, seed=0):
    """A mean of curvature 3 and noise of variance 1/4."""
    rng = np.random.default_rng(seed)
    x = rng.random((nobs, 2))
    return 3 * np.sum(x**2, axis=1) + rng.normal(0, 0.5, nobs), x


@pytest.fixture(scope="module")
def results():
    return ef.LocalLinear(*bowl()).fit()


def test_each_limit_leaves_half_of_alpha_to_cantelli(results):
    low, high = bounds.variance_interval(results, 3, alpha=0.1, kurtosis=4)
    form = bounds.QuadraticForm.from_fit(results, 3)
    for variance, side in ((low, "upper"), (high, "lower")):
        options = {"variance": variance, "side": side, "method": "cantelli", "kurtosis": 4}
        tail = bounds.tail_probability(form, abs(results.floor - variance), **options)
        assert tail.value == pytest.approx(0.05)


@pytest.mark.parametrize(("sites", "copies"), [(3, 2), (20, 5), (2000, 2)])
@pytest.mark.parametrize("alpha", [0.4, 0.05, 1e-4])
def test_pure_error_gets_the_chi_square_interval(sites, copies, alpha):
    x = np.repeat(np.arange(sites, dtype=float), copies)
    fit = ef.LocalLinear(np.random.default_rng(0).standard_normal(len(x)), x).fit()
    df = sites * (copies - 1)
    expected = fit.floor * df / stats.chi2.ppf([1 - alpha / 2, alpha / 2], df)
    assert list(bounds.variance_interval(fit, 9, alpha=alpha)) == pytest.approx(expected, rel=1e-3)


def test_large_samples_get_a_slightly_wider_interval_without_eigenvalues(results, monkeypatch):
    exact = bounds.variance_interval(results, 3)
    monkeypatch.setattr(law, "MOST_DENSE_ROWS", 0)
    low, high = bounds.variance_interval(results, 3)
    assert 0.997 * exact.low < low < exact.low and exact.high < high < 1.003 * exact.high


def test_a_level_beyond_the_inversion_falls_back_on_the_theorem(results):
    interval = bounds.variance_interval(results, 3, alpha=1e-9)
    assert "Theorem 3.1" in interval.construction
    assert 0 < interval.low < bounds.variance_interval(results, 3, alpha=1e-6).low


@pytest.mark.parametrize("duration", [1e-3, 1e-2, 1])
def test_nearly_collinear_columns_are_refused(duration):
    rng = np.random.default_rng(0)
    start = 1.7e9 + 3e8 * rng.random(300)
    end = start + duration * rng.random(300)
    fit = ef.LocalLinear(10 * (end - start) / duration + rng.normal(size=300), np.c_[start, end])
    with pytest.raises(ValueError, match="nearly collinear"):
        bounds.variance_interval(fit.fit(), 0)


def test_a_column_computed_from_others_is_accepted():
    y, x = bowl()
    fit = ef.LocalLinear(y, np.c_[x, 1.8 * x.sum(axis=1) + 32]).fit()
    low, high = bounds.variance_interval(fit, 3)
    assert low < 0.25 < high


def test_interval_covers_where_ignoring_curvature_does_not():
    rng = np.random.default_rng(0)
    x = (np.arange(300) + rng.random(300) / 5) / 50
    fit = ef.LocalLinear(3000 * x**2 + rng.standard_normal(300), x).fit()
    low, high = bounds.variance_interval(fit, 3000)
    assert low < 1 < bounds.variance_interval(fit, 0).low < high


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


def test_small_samples_have_an_upper_limit_under_gaussian_noise_only():
    fit = ef.LocalLinear(*bowl(30)).fit()
    low, high = bounds.variance_interval(fit, 1e4)
    assert low == 0 and fit.floor < high < 4 * fit.floor
    assert tuple(bounds.variance_interval(fit, 1e4, kurtosis=3)) == (0, np.inf)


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
