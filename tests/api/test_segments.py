"""`by` and `rows_needed`."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import errorfloor as ef
from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.inference.bins import Bins
from errorfloor.inference.moments import Origin, RowTable
from errorfloor.inference.planning import SEARCH_COST
from errorfloor.inference.segments import hot_spot, segment_moments, segment_parameters

N, SPREAD = 450, {"east": 0.5, "north": 1.0, "west": 2.0}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"region": rng.choice(list(SPREAD), N), "size": 4000 * rng.random(N)})
    data["mean"] = data["size"] / 1000 + 3 * (data["region"] == "east")
    data["y"] = data["mean"] + data["region"].map(SPREAD) * rng.standard_normal(N)
    return data.set_axis(np.arange(N) * 2)


@pytest.fixture(scope="module")
def fit(data):
    return ef.ErrorFloor.from_formula("y ~ region + size", data).fit(n_jobs=1)


def test_each_level_gets_its_floor_and_the_models_room(data, fit):
    wrong = data["mean"] + 2 * (data["region"] == "north")
    table = fit.by("region", predictions=wrong)
    assert list(table) == ["nobs", "floor", "ci_lower", "ci_upper", "mse", "room"]
    assert table["nobs"].to_dict() == data["region"].value_counts().to_dict()
    truth = pd.Series(SPREAD) ** 2
    assert (table["ci_lower"] < truth).all() and (truth < table["ci_upper"]).all()
    assert table["ci_upper"]["east"] < table["ci_lower"]["west"]
    mse = ((data["y"] - wrong) ** 2).groupby(data["region"]).mean()
    np.testing.assert_allclose(table["mse"], mse)
    assert table["room"].tolist() == pytest.approx([0, 4, 0], abs=0.7)
    assert (table["room"] >= 0).all()
    assert np.average(table["floor"], weights=table["nobs"]) == pytest.approx(fit.floor)


def test_one_segment_of_all_rows_is_the_fit(fit):
    (row,) = fit.by(np.zeros(N), alpha=0.1).to_numpy()
    assert row == pytest.approx([N, fit.floor, *fit.conf_int(0.1).loc["floor"]])


def test_a_number_is_cut_at_round_edges_and_no_row_is_lost(data, fit):
    size = data["size"].mask(np.arange(N) < 30)
    table = fit.by(size[::-1])
    *ranges, last = table.index
    assert (last, table.index.name, len(ranges)) == ("(missing)", "size", 4)
    assert all(each.right % 100 == 0 for each in ranges[:-1])
    assert table["nobs"].tolist() == [*(size.map(r.__contains__).sum() for r in ranges), 30]
    assert table["nobs"].iloc[:4].between(70, 140).all()


def test_dates_and_own_ranges_keep_their_labels(data, fit):
    days = pd.date_range("2020-01-01", periods=N)
    table = fit.by(days)
    assert table["nobs"].tolist() == [sum(day in each for day in days) for each in table.index]
    dated = ef.ErrorFloor(data["y"][:60], days[:60].rename("day"), time=days[:60]).fit()
    assert dated.by("day").index[0].left == days[0]
    own = pd.cut(data["size"], [0, 500, 4000])
    assert fit.by(own)["nobs"].to_dict() == own.value_counts().to_dict()


def test_a_value_that_most_rows_share_gets_its_own_range():
    x = np.append(np.zeros(900), np.arange(1.0, 101))
    assert np.bincount(Bins.of(x, False).codes(x)).tolist() == [900, 100]
    assert np.bincount(Bins.of(-x, False).codes(-x)).tolist() == [100, 900]


def test_only_rows_with_a_prediction_count(data, fit):
    some = data[data["region"] != "west"][:100]
    table = fit.by("region", predictions=some["mean"])
    assert table["nobs"].to_dict() == some["region"].value_counts().to_dict()
    squares = (fit.resid[some.index] ** 2).groupby(some["region"]).mean()
    np.testing.assert_allclose(table["floor"], squares)


def test_a_fitted_model_is_charged_for_its_parameters(data, fit):
    ols = smf.ols("y ~ size + region", data).fit()
    table = fit.by("size", ols)
    assert np.average(table["mse"], weights=table["nobs"]) == pytest.approx(ols.scale)


def test_weights_and_classes_reach_the_segments(data):
    data = data[:200]
    weights, label = 1 + 9 * (data["size"] > 2000), pd.qcut(data["y"], 3, list("abc"))
    fit = ef.ErrorFloor(label, data[["region", "size"]], weights=weights).fit(n_jobs=1)
    table, totals = fit.by("region"), weights.groupby(data["region"]).sum()
    np.testing.assert_allclose(
        table["floor"], (weights * fit.resid**2).groupby(data["region"]).sum() / totals
    )
    (row,) = fit.by(np.zeros(200)).to_numpy()
    assert row == pytest.approx([200, fit.floor, *fit.conf_int().loc["floor"]])
    assert (
        fit.rows_needed(effect=0.02)
        > 1.3 * SEARCH_COST * ef.bounds.detection_sample_size(0.02).value
    )


def test_what_cannot_be_split_is_refused(data, fit):
    for feature, options, message in [
        ("mean", {}, "no feature 'mean'.*pass its values"),
        (np.zeros(5), {}, "has 5 entries"),
        (np.exp(data["y"]), {}, "'y' itself"),
        ("size", {"predictions": data["y"]}, "far below the floor"),
        ("size", {"alpha": 0.95}, "alpha"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.by(feature, **options)


def rows_of(squares, **columns):
    floor = squares.mean()
    sample = Sample.numeric(np.sqrt(squares), squares[:, None])
    return RowTable(sample, floor, squares - floor, 0.0, **columns)


def limits(table, codes):
    moments = segment_moments(table, codes, Origin.of(table.sample, table.floor)).values()
    found = [segment_parameters(each, table.parameters()) for each in moments]
    return np.array([each.conf_int(0, 0.05, "two-sided", "honest") for each in found])


def test_batches_of_rows_add_up_to_the_same_segments():
    squares, codes = np.random.default_rng(0).chisquare(1, 90), np.arange(90) % 3
    origin = Origin(1.0, 2.0, 1.0)
    whole, first, second = (
        segment_moments(rows_of(squares[rows]), codes[rows], origin)[1]
        for rows in [slice(None), slice(40), slice(40, None)]
    )
    added, whole = (first + second).parameters(), whole.parameters()
    np.testing.assert_allclose(added.covariance, whole.covariance, atol=1e-12)
    assert added.floor == pytest.approx(whole.floor)


def test_small_segments_cover_and_are_not_needlessly_wide():
    squares = np.random.default_rng(0).standard_t(8, 8000) ** 2 * 0.75
    low, high = limits(rows_of(squares), np.arange(8000) // 20).T
    assert 0.94 < np.mean((low < 1) & (high > 1)) < 0.998


def test_a_segment_allows_for_bias_that_gathers_in_it():
    noise, fifth = np.random.default_rng(0).chisquare(1, 20_000), np.arange(20_000) // 4000
    # An even error of 0.1 of the predictor, on a fifth of the rows with a floor of 0.05.
    squares = noise * np.where(fifth == 0, 0.15, 1.1)
    assert limits(rows_of(squares, loss=1.12 * squares), fifth)[0, 0] < 0.06
    # All the structure that was missed, in one fifth with the same floor of 1 as the rest.
    squares = noise * np.where(fifth == 0, 1.5, 1.0)
    assert 0.85 < limits(rows_of(squares, allowance=0.1), fifth)[0, 0] < 1


def test_room_is_placed_only_where_it_gathers():
    rng = np.random.default_rng(0)
    cuts = [(bins := Bins.of(x, False), bins.codes(x)) for x in rng.random((3, 1000))]

    def find(room):
        return hot_spot(room, np.ones(1000), Dependence(), cuts, 0.05)

    assert sum(find(1 + rng.standard_normal(1000)) is not None for _ in range(60)) <= 7
    spot = find(rng.standard_normal(1000) + 2 * (cuts[1][1] >= 3))
    assert spot[:3] == (1, 3, 4) and spot[3:] == pytest.approx((0.4, 1), abs=0.1)


def test_the_pilots_own_width_needs_its_own_rows(fit):
    width = np.ptp(fit.conf_int(0.1).loc["floor"]) / fit.floor
    assert fit.rows_needed(width=width, alpha=0.1) == N
    assert 3.3 * N < fit.rows_needed(width=width / 2, alpha=0.1) < 4.8 * N
    assert pickle.loads(pickle.dumps(fit)).rows_needed(width=width, alpha=0.1) == N
    assert fit.rows_needed(width=1e9) == 10


def test_an_effect_needs_more_rows_than_the_bound_and_more_in_clusters(fit):
    rows = fit.rows_needed(effect=0.02, power=0.9)
    assert 3.5 < 0.02 / ef.bounds.detectable_effect(rows, power=0.9).value < 6
    rng, groups = np.random.default_rng(0), np.arange(200) // 4
    y = rng.standard_normal(50)[groups] + 0.1 * rng.standard_normal(200)
    clustered = ef.ErrorFloor(y, rng.random(200), groups=groups).fit()
    assert clustered.rows_needed(effect=0.02, power=0.9) / rows == pytest.approx(4, rel=0.15)
    width = np.ptp(clustered.conf_int().loc["floor"]) / clustered.floor
    assert 5_000 < clustered.rows_needed(width=width / 10) < 30_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either"),
        ({"width": 0.1, "effect": 0.1}, "not both"),
        ({"width": 0.1, "power": 0.8}, "power goes with effect"),
        ({"width": 0}, "width"),
        ({"width": 1e-12}, "more than"),
        ({"effect": -1}, "effect"),
        ({"effect": 0.1, "power": 80}, "power"),
    ],
)
def test_a_plan_that_cannot_be_made_is_refused(fit, options, message):
    with pytest.raises(ValueError, match=message):
        fit.rows_needed(**options)


def test_a_pilot_without_a_lower_limit_plans_no_width(fit):
    blind = pickle.loads(pickle.dumps(fit))
    parameters = replace(blind._held.parameters, allowance=fit.floor * 1.01)
    blind._held = replace(blind._held, parameters=parameters)
    with pytest.raises(ValueError, match="pilot with more rows"):
        blind.rows_needed(width=0.1)
