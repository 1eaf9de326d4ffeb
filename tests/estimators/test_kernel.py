"""The default estimator against the true noise, on the kinds of table that users bring."""

import numpy as np
import pandas as pd
import pytest

import errorfloor as ef
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel import fit_kernel
from verification.problems import draw_floor
from verification.problems.parts import friedman


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def errors(problem, n, samples):
    """Estimate less oracle, in standard errors of the oracle."""
    drawn = [draw_floor(problem, n, 500 + seed) for seed in range(samples)]
    return np.array(
        [(ef.ErrorFloor(d.y, d.x).fit().floor - d.oracle) / np.std(d.noise**2) for d in drawn]
    ) * np.sqrt(n)


def assert_near_oracle(results, noise, spread=0.5):
    """`spread` is that of the estimate around the oracle, in the oracle's standard errors."""
    error = np.std(noise**2) / len(noise) ** 0.5
    assert results.floor == pytest.approx(np.mean(noise**2), abs=3.5 * spread * error)


@pytest.mark.parametrize(
    ("problem", "n"),
    [("index_8", 600), ("steps_5", 600), ("mixed_6", 600), ("levels_5", 600), ("fan_2", 600),
     ("sparse_40", 600), ("friedman_10", 3000)],
)  # fmt: skip
def test_the_estimate_is_close_to_the_oracle(problem, n):
    assert abs(errors(problem, n, 1)[0]) < 3.5 * 0.6  # these errors have a spread of about 0.6


def test_no_signal_is_invented():
    found = errors("noise_40", 100, 12)
    assert abs(found.mean()) < 0.3 + 3 * found.std() / 12**0.5


def test_a_prediction_does_not_use_its_own_response(rng):
    x = rng.random((200, 3))
    y = np.sin(5 * x[:, 0]) + rng.normal(0, 0.3, 200)
    before = fit_kernel(Sample.numeric(y, x))
    after = fit_kernel(Sample.numeric(y + 1.0 * (np.arange(200) == 7), x))
    # Only the mean and the variance of y, which set the start of learning, see the change.
    assert after.predictions[7] == pytest.approx(before.predictions[7], abs=0.02)
    assert np.mean((y - before.predictions) ** 2) > before.floor


def test_the_layout_of_the_table_does_not_matter(rng):
    labels = rng.choice(["ab", "ba", "cz", "da", "ey"], 150)
    x = pd.DataFrame({"a": rng.random(150), "b": rng.integers(4, size=150), "c": labels})
    x = x.assign(
        flag=rng.choice(["az", "za"], 150), gaps=np.where(x.b == 1, np.nan, rng.random(150))
    )
    y = pd.Series(np.sin(5 * x.a) + (x.c == "cz") + rng.normal(0, 0.3, 150))
    respelt = x.assign(c=x.c.str[::-1], flag=x.flag.str[::-1]).iloc[::-1, ::-1]
    first, second = ef.ErrorFloor(y, x).fit(), ef.ErrorFloor(y[::-1], respelt).fit()
    assert second.floor == pytest.approx(first.floor, rel=1e-9)
    assert second.fittedvalues[::-1].to_numpy() == pytest.approx(first.fittedvalues.to_numpy())


def test_a_table_of_factors_alone(rng):
    a, b = rng.integers(5, size=(2, 300))
    noise = rng.normal(0, 0.5, 300)
    x = pd.DataFrame({"a": a, "b": b}).astype("category")
    assert_near_oracle(ef.ErrorFloor(rng.normal(size=(5, 5))[a, b] + noise, x).fit(), noise)


@pytest.mark.parametrize("kind", ["category", "int"])
def test_replicates_give_the_pure_error(rng, kind):
    item = np.repeat(np.arange(300), 3)
    y = rng.normal(0, 2, 300)[item] + rng.normal(size=900)
    results = ef.ErrorFloor(y, pd.Series(item, dtype=kind)).fit()
    pure = y.reshape(-1, 3).var(axis=1, ddof=1).mean()
    assert results.floor == pytest.approx(pure, abs=0.5 * (2 / 600) ** 0.5)
    assert results.bse["floor"] == pytest.approx(pure * (2 / 600) ** 0.5, rel=0.2)
    assert results.conf_int().loc["floor", 0] > 0.8 * pure


def test_the_levels_of_several_large_factors_are_fitted_across_blocks(rng):
    codes, noise = rng.integers(300, size=(5, 3000)), rng.standard_normal(3000)
    y = sum(rng.normal(size=300)[code] for code in codes) + noise
    results = ef.ErrorFloor(y, pd.DataFrame(codes.T).astype("category")).fit()
    low, high = results.conf_int().loc["floor"]
    assert low < 1 < high
    assert results.attained < 1 / (1 - 1500 / 2250)  # least squares on three folds of four


def test_one_wild_row_does_not_lower_the_estimate(rng):
    x, noise = rng.random((2000, 2)), rng.standard_normal(2000)
    y = 30 * x[:, 0] + noise
    x[0, 0] = 3  # a typing error: the mean is not there, but no prediction can know
    assert ef.ErrorFloor(y, x).fit().floor > np.mean(noise**2) - 3.5 * 0.5 * (2 / 2000) ** 0.5


def test_a_cycle_among_other_columns_is_found(rng):
    hour, noise = rng.choice(8760, 500, replace=False), rng.normal(0, 0.3, 500)
    x = np.column_stack([hour, rng.random((500, 2))])
    results = ef.ErrorFloor(np.sin(2 * np.pi * hour / 24) + x[:, 1] + noise, x).fit()
    assert_near_oracle(results, noise)
    assert results.to_dict()["settings"]["Periods of cycles"] == "24"


def test_a_gap_is_told_from_the_value_that_fills_it(rng):
    x, gap, noise = rng.random(400), rng.random(400) < 0.7, rng.normal(0, 0.1, 400)
    x = np.where(gap, np.nan, np.round(2 * x))
    assert_near_oracle(ef.ErrorFloor(3 * gap + noise, np.c_[x, rng.random(400)]).fit(), noise)


def test_noise_free_data_have_a_floor_near_zero(rng):
    x = rng.random((300, 5))
    assert fit_kernel(Sample.numeric(friedman(x), x)).floor < 1e-3 * friedman(x).var()


@pytest.mark.parametrize("n", [400, 2000])
def test_a_signal_far_above_the_noise_is_cancelled(rng, n):
    x, noise = rng.standard_normal((n, 3)), rng.standard_normal(n)
    assert_near_oracle(ef.ErrorFloor(1e4 * (x[:, 0] - x[:, 2]) + noise, x).fit(), noise)


@pytest.mark.parametrize("unit", [1e-310, 1e300])
def test_a_feature_may_come_in_any_unit(rng, unit):
    x = rng.random((100, 2))
    y = np.sin(5 * x[:, 0]) + rng.normal(0, 0.3, 100)
    scaled = ef.ErrorFloor(y, x * [unit, 1]).fit()
    assert scaled.floor == pytest.approx(ef.ErrorFloor(y, x).fit().floor, rel=1e-4)


def test_what_was_learnt_serves_other_rows_with_new_levels(rng):
    x = np.column_stack([rng.random(900), rng.integers(4, size=900)])
    x[800:, 1] = 4
    noise = rng.normal(0, 0.3, 900)
    sample = Sample(np.sin(5 * x[:, 0]) + x[:, 1] % 2 + noise, x, np.array([False, True]))
    learnt = fit_kernel(sample.rows(np.arange(300))).learnt
    assert_near_oracle(fit_kernel(sample.rows(np.arange(300, 900)), learnt=learnt), noise[300:])


def test_a_restricted_fit_sees_only_its_columns(rng):
    x, noise = rng.random((300, 3)), rng.standard_normal(300)
    sample = Sample.numeric(3 * np.sin(5 * x[:, 2]) + noise, x)
    full = fit_kernel(sample)
    assert full.relevance.argmax() == 2
    assert_near_oracle(full.restrict([2]), noise)
    for blind in ([0, 1], []):
        assert full.restrict(blind).floor == pytest.approx(sample.y.var(), rel=(2 / 300) ** 0.5)


def test_more_columns_than_rows_are_refused(rng):
    with pytest.raises(ValueError, match="30 rows are too few for 50 columns"):
        fit_kernel(Sample.numeric(np.arange(30.0), rng.random((30, 50))))
