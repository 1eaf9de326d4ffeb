"""Rows that share noise: what the features show of it, and what the results then say."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import errorfloor as ef
from errorfloor.core.sample import Sample
from errorfloor.data.shared_noise import suspects


def memory(rng, correlation, nobs):
    shocks = rng.normal(size=nobs + 1000)
    return lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], shocks)[1000:]


def panel(rng, features, visits=5):
    """The floor is 0.25 for the subjects seen, and 1.25 for new ones."""
    subject = np.arange(len(features)).repeat(visits)
    dose, own = rng.random(len(subject)), rng.normal(0, 0.5, len(subject))
    y = np.sin(5 * dose) + rng.normal(size=len(features))[subject] + own
    return y, np.c_[features[subject], dose]


def series(rng, clock, kept=slice(None)):
    dose = rng.random(len(clock))
    return (np.sin(5 * dose) + memory(rng, 0.9, len(clock)))[kept], np.c_[clock, dose][kept]


def calendar(hours):
    time = pd.date_range("2020-01-01", periods=hours, freq="h")
    return np.c_[time.day, time.hour, time.month]


def grid(rng):
    x = np.indices((20, 20)).reshape(2, -1).T / 19
    return np.sin(12 * x[:, 0]) * x[:, 1] + np.sin(20 * x[:, 1]) + rng.normal(0, 0.2, 400), x


def with_noise(rng, mean, x):
    return mean + rng.normal(0, 0.2, len(x)), x


SHARED = {
    "numeric ID": (lambda r: panel(r, np.arange(60)), "subjects", [0]),
    "continuous columns": (lambda r: panel(r, r.random((60, 2))), "subjects", [0, 1]),
    "two visits": (lambda r: panel(r, r.random((150, 1)), 2), "subjects", [0]),
    "counter": (lambda r: series(r, np.arange(300)), "periods", [0]),
    "uneven times": (lambda r: series(r, r.exponential(size=600).cumsum()), "periods", [0]),
    "few hours of a year": (
        lambda r: series(r, calendar(8760), r.choice(8760, 1000, replace=False)),
        "periods",
        [2, 0, 1],
    ),
}
INDEPENDENT = {
    "designed grid": grid,
    "smooth in a counter": lambda r: with_noise(r, np.sin(np.arange(400) / 16), np.arange(400.0)),
    "whole numbers": lambda r: with_noise(r, np.sin((x := r.integers(18, 80, 400)) / 9), x),
    "replicates": lambda r: with_noise(r, (x := r.random((80, 2)).repeat(4, 0))[:, 0] ** 2, x),
    "rare events": lambda r: (r.random(600) < 0.03, np.arange(600) // 3),
}


def screened(draw, seed):
    y, x = draw(np.random.default_rng(seed))
    return suspects(Sample.numeric(y * 1.0, x.reshape(len(y), -1) * 1.0))


@pytest.mark.parametrize("name", SHARED)
def test_the_screen_finds_subjects_and_periods(name):
    draw, kind, columns = SHARED[name]
    found = [[(s.kind, s.columns) for s in screened(draw, seed)] for seed in range(10)]
    assert sum((kind, columns) in each for each in found) >= 9


@pytest.mark.parametrize("name", INDEPENDENT)
def test_the_screen_passes_independent_rows(name):
    assert sum(bool(screened(INDEPENDENT[name], seed)) for seed in range(20)) <= 1


def test_rounded_columns_that_repeat_together_single_out_the_subjects(rng):
    found = screened(lambda r: panel(r, r.normal(50, 8, (100, 3)).round()), 0)
    assert found[0].dependence.count > 85  # one column alone has under 40 values


@pytest.fixture(scope="module")
def visits():
    y, x = panel(rng := np.random.default_rng(0), rng.random((50, 2)))
    return pd.DataFrame(x, columns=["weight", "height", "dose"]).assign(y=y)


@pytest.fixture(scope="module")
def both(visits):
    return ef.ErrorFloor.from_formula("y ~ weight + height + dose", visits).fit()


def test_an_undeclared_panel_gets_both_floors_and_an_interval_that_holds_them(both, visits):
    record = json.loads(json.dumps(both.to_dict(), allow_nan=False))
    new, (low, high) = record["unseen"]["subjects"], record["conf_int"]["floor"]
    assert low < 0.25 < new["conf_int"][0] < 1.25 < high == pytest.approx(new["conf_int"][1])
    assert (new["columns"], new["count"]) == (["weight", "height"], 50)
    declared = ef.ErrorFloor(visits.y, visits.iloc[:, :3], groups=np.arange(250) // 5).fit()
    assert new["floor"] == pytest.approx(declared.floor)
    assert record["conf_int"]["rsquared"][0] == pytest.approx(declared.conf_int().iloc[2, 0])
    assert both.t_test(f"floor = {high}").pvalue == pytest.approx(0.05)
    assert not declared.to_dict()["unseen"]


def test_summaries_and_stored_results_say_which_floor_is_which(both):
    assert "for new subjects" in both.summary().as_latex()
    assert "for new subjects" in str(ef.summary_col([both, both]))
    assert "subjects seen" in " ".join(str(both.subset_test(drop="dose")).split())
    assert pickle.loads(pickle.dumps(both)).to_dict() == both.to_dict()


def test_independent_settles_it(both, visits):
    formula = "y ~ weight + height + dose"
    told = ef.ErrorFloor.from_formula(formula, visits, independent=True).fit()
    assert told.floor == both.floor
    assert not told.to_dict()["unseen"]
    assert told.conf_int().loc["floor", 1] < 0.6
    with pytest.raises(ValueError, match="independent contradicts groups"):
        ef.ErrorFloor.from_formula(formula, visits, groups="weight", independent=True)


def test_a_sparse_sample_of_a_series_has_no_lower_limit(rng):
    y, x = series(rng, np.arange(1500))
    rows = rng.choice(1500, 400, replace=False)
    record = ef.ErrorFloor(y[rows], x[rows]).fit().to_dict()
    assert record["dependence"]["seen"] == "periods"
    assert record["conf_int"]["floor"][0] == 0


def test_classes_that_go_with_the_subject_get_both_floors(rng):
    y, x = panel(rng, np.arange(60), 6)
    labels = pd.qcut(y, 3, labels=["low", "middle", "high"]).astype(str)
    results = ef.ErrorFloor(labels, x, weights=rng.uniform(1, 2, 360)).fit()
    assert results.to_dict()["unseen"]["subjects"]["floor"] > 1.2 * results.floor


def test_a_factor_is_taken_at_its_word_and_new_levels_are_told_apart(rng):
    y, x = panel(rng, np.arange(60), 4)
    record = ef.ErrorFloor(y, pd.DataFrame(x).astype({0: "category"})).fit().to_dict()
    (low, high), new = record["conf_int"]["floor"], record["unseen"]["levels"]["conf_int"]
    assert low < 0.25 < high < new[0] < 1.25 < new[1]
    assert record["dependence"]["seen"] is None


NEAR_COPIES = {
    "join": lambda y, x, r: (y.repeat(3), np.c_[x.repeat(3, 0), r.random(600)]),
    "twice with an ID": lambda y, x, r: (np.r_[y, y], np.c_[np.r_[x, x], np.arange(400)]),
    "rounded": lambda y, x, r: (np.r_[y, y.round(3)], np.r_[x, x.round(3)]),
    "a part rounded": lambda y, x, r: (np.r_[y, y[:40]], np.r_[x, x[:40].round(3)]),
}


@pytest.mark.parametrize("name", NEAR_COPIES)
def test_near_copies_stop_unless_they_are_dropped_or_vouched_for(name, rng):
    x = rng.random((200, 3))
    y, x = NEAR_COPIES[name](np.sin(5 * x[:, 0]) + rng.normal(size=200), x, rng)
    with pytest.raises(ValueError, match=r"near copies.*duplicates='drop'.*independent=True"):
        ef.ErrorFloor(y, x)
    assert ef.ErrorFloor(y, x, duplicates="drop").nobs == 200
    assert ef.ErrorFloor(y, x, independent=True).nobs == len(y)


def test_replicates_in_a_long_table_are_not_near_copies(rng):
    x = np.c_[rng.integers(40, size=(100_000, 2)), rng.random(100_000) < 0.1]
    y = (0.02 * x[:, 0] + rng.normal(size=len(x))).round(6)
    assert ef.ErrorFloor(y, x).nobs == len(y)


def test_near_copies_are_found_in_a_long_table_of_discrete_features(rng):
    x = rng.integers(20, size=(3000, 3))
    y = rng.normal(size=len(x))
    with pytest.raises(ValueError, match="near copies"):
        ef.ErrorFloor(np.r_[y, y.round(3)], np.c_[np.r_[x, x], np.arange(6000) < 3000])


def test_the_default_gap_grows_only_where_the_noise_persists(rng):
    time, x = np.arange(400), rng.random(400)
    brief, lasting = (ef.ErrorFloor(memory(rng, c, 400), x, time=time) for c in (0.3, 0.98))
    assert brief.fit().model.data.grouping.gap == 399 / 20
    results = pickle.loads(pickle.dumps(lasting.fit()))
    assert results.to_dict()["dependence"]["gap"] == pytest.approx(399 / 8)
    assert results.model.sample.dependence.count == 8
    assert ef.ErrorFloor(lasting.endog, x, time=time, gap=20).fit().model.data.grouping.gap == 20


def test_a_panel_counts_the_shocks_of_subjects_and_of_periods(rng):
    subject, period = np.divmod(np.arange(400), 20)
    x = rng.random((2, 20))
    noise = rng.normal(size=20)[subject] + rng.normal(size=20)[period] + rng.normal(0, 0.3, 400)
    data = noise, np.c_[x[0, subject], x[1, period]]
    results = ef.ErrorFloor(*data, groups=subject, time=period, gap=0.5).fit()
    assert results.floor == pytest.approx(noise.var(), rel=0.25)  # one margin alone gives half
    assert results.bse["floor"] > 2 * (2 / 400) ** 0.5 * results.floor
    assert "different groups of groups and more than 0.5" in " ".join(
        str(results.summary()).split()
    )
    with pytest.raises(ValueError, match="LocalLinear cannot take groups and time together"):
        ef.LocalLinear(*data, groups=subject, time=period)
