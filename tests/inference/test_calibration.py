"""Levels, power, standard errors and coverage over many samples, with a linear mean.

Each rate is held within the central 99.9% of its binomial law, unless a test says otherwise.
"""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import errorfloor as ef

pytestmark = pytest.mark.usefixtures("least_squares")
PUBLISHED = [ef.LocalLinear, ef.Partition]


def draw(rng, rows="independent", nobs=300, slope=0.0):
    """y, x and the options. The floor is 1; x2 is as dependent as the noise, and worth slope^2."""
    fresh, options = rng.normal(size=(2, nobs + 50)), {}
    noise, second = fresh[:, 50:]
    if rows == "groups":
        group = np.arange(nobs) // 6
        noise, second = 0.8 * noise[group] + 0.6 * rng.normal(size=nobs), second[group]
        options = {"groups": group}
    elif rows == "time":
        noise, second = lfilter([0.6], [1, -0.8], fresh)[:, 50:]
        options = {"time": np.arange(nobs), "gap": 8}
    first = rng.normal(size=nobs)
    return 1 + first + slope * second + noise, np.column_stack([first, second]), options


def fit(rng, *shape, model=ef.ErrorFloor, **named):
    y, x, options = draw(rng, *shape, **named)
    return model(y, x, **options).fit(n_jobs=1)


def assert_rate(events, low, high=None):
    """The events are compatible with some rate from `low` to `high`."""
    least, most = stats.binom.ppf([0.0005, 0.9995], len(events), [low, high or low])
    assert least <= np.sum(events) <= most


def assert_level(pvalues):
    """The tests may be conservative, but by no more than half."""
    for alpha in (0.05, 0.3):
        assert_rate(np.array(pvalues) < alpha, alpha / 2, alpha)


@pytest.mark.parametrize("rows", ["independent", "groups", "time"])
def test_the_subset_test_holds_its_level(rows, rng):
    assert_level([fit(rng, rows, 600).subset_test(1).pvalue for _ in range(60)])


@pytest.mark.parametrize("model", PUBLISHED)
def test_the_published_subset_tests_hold_their_level_in_groups(model, rng):
    def pvalue():
        group = np.arange(400) // 10
        x, y = rng.random((40, 2))[group], rng.normal(size=40)[group] + 0.3 * rng.normal(size=400)
        return model(y, x, groups=group).fit(n_jobs=1).subset_test(1).pvalue

    assert_rate([pvalue() < 0.1 for _ in range(40)], 0, 0.1)


@pytest.mark.parametrize(("model", "slope"), [(ef.ErrorFloor, 0.3), *((m, 1.2) for m in PUBLISHED)])
def test_every_subset_test_has_power(model, slope, rng):
    pvalues = [fit(rng, model=model, slope=slope).subset_test(1).pvalue for _ in range(12)]
    assert_rate(np.array(pvalues) < 0.05, 0.9, 1)


def test_the_interval_of_an_effect_covers_from_both_sides(rng):
    tests = [fit(rng, slope=0.7).subset_test(1, margin=0.49) for _ in range(80)]
    low, high = np.transpose([test.conf_int(0.2, "two-sided") for test in tests])
    assert_rate(low > 0.49, 0, 0.1)
    assert_rate(high < 0.49, 0, 0.1)
    assert_rate([test.pvalue < 0.1 for test in tests], 0, 0.1)
    # The limits add a share of the floor's own error to the paired one, so they may be wider.
    spread = np.std([test.effect for test in tests])
    assert np.mean(high - low) < 1.5 * 2 * stats.norm.isf(0.1) * spread


@pytest.mark.parametrize("rows", ["independent", "groups"])
def test_lack_of_fit_holds_its_level_for_a_fitted_model(rows, rng):
    def pvalue():
        results = fit(rng, rows)
        line = sm.OLS(results.model.endog, sm.add_constant(results.model.exog)).fit()
        return results.lack_of_fit(line).pvalue

    assert_level([pvalue() for _ in range(60)])


def test_a_rich_model_does_not_make_lack_of_fit_conservative(rng):
    def pvalue():
        x, y = rng.uniform(-1, 1, 200), rng.normal(size=200)
        curve = sm.OLS(y, np.polynomial.chebyshev.chebvander(x, 8)).fit()
        return ef.ErrorFloor(y, x).fit(n_jobs=1).lack_of_fit(curve).pvalue

    assert_rate([pvalue() < 0.5 for _ in range(80)], 0.4, 0.5)


def test_lack_of_fit_allows_for_the_error_of_a_model_trained_on_other_rows(rng):
    def pvalue():
        x, (y, training) = rng.uniform(-1, 1, 200), rng.normal(size=(2, 200))
        curve = np.polynomial.Chebyshev.fit(x, training, 8)
        return ef.ErrorFloor(y, x).fit(n_jobs=1).lack_of_fit(predictions=curve(x)).pvalue

    assert_rate([pvalue() < 0.05 for _ in range(80)], 0, 0.05)


@pytest.mark.parametrize("rows", ["independent", "groups", "time"])
def test_standard_errors_match_the_spread_and_both_limits_cover(rows, rng):
    fits = [fit(rng, rows, 900) for _ in range(400)]
    errors = np.sqrt(np.mean([results.bse**2 for results in fits], axis=0))
    # Three Monte Carlo errors, and 7% for the memory beyond the gap in time.
    tolerance = 3 / np.sqrt(2 * len(fits)) + 0.07 * (rows == "time")
    assert_allclose(
        errors / np.std([results.params for results in fits], axis=0), 1, atol=tolerance
    )
    low, high = np.transpose([results.conf_int(0.2) for results in fits], (2, 1, 0))
    for lower, upper, truth in zip(low, high, [1, 2, 0.5], strict=True):
        assert_rate(lower > truth, 0.06, 0.1)
        assert_rate(upper < truth, 0.06, 0.1 + 0.04 * (rows == "time"))


def test_few_groups_widen_the_interval_as_students_t_does(rng):
    def covers():
        group = np.arange(60) // 10
        y = rng.choice([-1, 1], 60) * np.sqrt(1 + 0.2 * rng.normal(size=6).clip(-4))[group]
        low, high = ef.ErrorFloor(y, y[:, None][:, :0], groups=group).fit().conf_int().loc["floor"]
        return low < 1 < high

    assert_rate([not covers() for _ in range(500)], 0, 0.05)


def test_bias_moves_each_limit_outwards_by_its_full_amount(least_squares, rng):
    y, x, _ = draw(rng, nobs=3000, slope=1.0)
    plain = ef.ErrorFloor(y, x).fit()
    least_squares(allowance=0.2, optimism=0.1)
    biased = ef.ErrorFloor(y, x).fit()

    def moves(limits):
        return np.subtract(limits(biased), limits(plain))

    shifts = moves(lambda results: results.conf_int().to_numpy())
    shifts[2] *= y.var()
    assert_allclose(shifts, [[-0.2, 0.1], [-0.1, 0.2], [-0.1, 0.2]], atol=0.015)
    # The effect equals the floor, so half of the bias is taken to be shared by the two fits.
    effect = moves(lambda results: results.subset_test(1).conf_int())
    assert_allclose(effect, [-0.15, 0.3], atol=0.015)
    misfit = moves(lambda results: results.lack_of_fit(predictions=x[:, 0]).conf_int())
    assert_allclose(misfit, [-0.1, 0.2])


@pytest.mark.parametrize("model", PUBLISHED)
def test_a_published_interval_contains_that_of_the_default_estimator(model, least_squares, rng):
    least_squares(allowance=0.3, optimism=0.5)
    y, x, _ = draw(rng)
    own, default = (each(y, x).fit().conf_int() for each in (model, ef.ErrorFloor))
    assert (own[0] <= default[0]).all() and (own[1] >= default[1]).all()


def test_selection_keeps_a_useless_term_in_about_alpha_of_samples(rng):
    def keeps_noise():
        x = rng.normal(size=(100, 10))
        return bool(ef.ErrorFloor(rng.normal(size=100), x).fit(n_jobs=1).select(0.25).kept)

    assert_rate([keeps_noise() for _ in range(12)], 0, 0.25)


def test_attained_is_the_error_of_predictions_not_of_contrasts(rng):
    results = fit(rng, nobs=30)
    line = sm.OLS(results.model.endog, sm.add_constant(results.model.exog)).fit()
    assert results.attained == pytest.approx(line.get_influence().ess_press / 30)


@pytest.mark.parametrize(("noise", "leaks"), [(0.005, True), (0.02, False)])
def test_only_a_vanishing_floor_has_an_interval_down_to_0(noise, leaks, rng):
    x = rng.normal(size=200)
    record = ef.ErrorFloor(x + noise * rng.normal(size=200), x).fit().to_dict()
    assert (record["conf_int"]["floor"][0] == 0) == leaks == ("leak" in "".join(record["notes"]))
