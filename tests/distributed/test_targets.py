"""Sampling weights, class labels and dates on a Dask table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import errorfloor as ef
from errorfloor.distributed.frames import compute

FORMULA = "y ~ a + site"


def build(data, formula=FORMULA, **options):
    return ef.ErrorFloor.from_formula(formula, data, **options)


def in_pieces(model, name):
    return np.concatenate([getattr(piece, name) for piece in compute(model._table.pieces)])


def test_weights_describe_the_whole_table_though_pieces_differ_in_them(rows, spread):
    noisy = rows["site"] == "west"
    noise = np.random.default_rng(1).normal(0, 2, len(rows))
    rows = rows.assign(y=rows["y"] + noisy * noise, w=np.where(noisy, 1e201, 1e200))
    rows.loc[:9, "w"] = 0
    results, expected = (
        build(data, weights="w").fit(n_jobs=1) for data in (spread(rows.sort_values("w")), rows)
    )
    assert results.floor > 4  # without the weights it is 2.6
    assert abs(results.floor - expected.floor) < expected.bse["floor"] / 2
    assert_allclose(results.bse, expected.bse, rtol=0.1)
    found, wanted = results.to_dict(), expected.to_dict()
    assert found["variance"] == pytest.approx(wanted["variance"])
    assert found["weights"] == pytest.approx(wanted["weights"])
    for key in ("nobs", "notes", "dropped_missing"):
        assert found[key] == wanted[key]


def test_weights_that_go_with_y_do_not_pass_for_an_order(rows, spread):
    rows["w"] = np.exp(1.5 * np.tanh(rows["hidden"]))
    assert build(spread(rows), weights="w").fit(n_jobs=1).nobs == len(rows)


def test_equal_weights_are_none_and_one_unequal_weight_is_kept(rows, spread):
    equal = build(spread(rows.assign(w=3)), weights="w")
    assert all(piece.weights is None for piece in compute(equal._table.pieces))
    weights = in_pieces(build(spread(rows.assign(w=1 + (rows.index == 7))), weights="w"), "w")
    assert (weights.max() / weights.min(), weights.mean()) == pytest.approx((2, 1))


@pytest.mark.parametrize(
    "fault", [np.nan, -1.0, np.inf, 1e9, "zero", "text"], ids=lambda fault: str(fault)
)
def test_bad_weights_get_the_error_of_memory(fault, rows, spread):
    bad = {"zero": 0, "text": "a"}.get(fault, np.where(rows.index % 1000 == 5, 0, 1.0))
    rows["w"] = bad if isinstance(fault, str) else np.where(bad, bad, fault)
    errors = []
    for data in (rows, spread(rows)):
        with pytest.raises(ValueError) as caught:
            build(data, weights="w")
        errors.append(str(caught.value))
    assert errors[0] == errors[1]


def test_rows_without_a_weight_can_be_dropped(rows, spread):
    rows["w"] = np.select([rows.index < 30, rows.index < 50], [np.nan, 0], rows["a"] + 1)
    model = build(spread(rows), weights="w", missing="drop")
    assert (model.nobs, model.data.dropped_missing) == (len(rows) - 50, 30)


def test_classes_agree_with_memory_though_the_sample_lacks_one(rows, spread):
    labels = pd.cut(rows["y"], [-np.inf, -1, 2, np.inf], labels=["low", "mid", "top"]).astype(str)
    rows = rows[:1800].assign(y=labels.mask(rows.index == 11, "odd")).sort_values("a")
    results, expected = (build(data).fit(n_jobs=1) for data in (spread(rows), rows))
    found = results.to_dict()
    assert (results.nobs, found["classes"]) == (1800, ["low", "mid", "odd", "top"])
    assert abs(results.floor - expected.floor) < expected.bse["floor"]
    assert found["variance"] == pytest.approx(expected.to_dict()["variance"], rel=1 / 600)
    rate = results.metrics().loc["error_rate"]
    assert rate["ci_lower"] < expected.metrics().loc["error_rate", "estimate"] < rate["ci_upper"]
    assert "random sample of 600 of the 1,800 rows" in found["notes"][-1]


def test_a_table_sorted_by_its_classes_uses_the_sample(rows, spread):
    rows["y"] = pd.qcut(rows["y"], 3, labels=[1, 2, 3])
    with pytest.warns(ef.DataWarning, match="order of the rows"):
        assert build(spread(rows.sort_values("y"))).fit(n_jobs=1).nobs == 600


@pytest.mark.parametrize(("labels", "positive"), [(list("abc"), "b"), ([3, 5, 7], "5")])
def test_positive_is_coded_1_in_every_piece(labels, positive, rows, spread):
    rows["y"] = np.repeat(labels, [1000, 300, 1100])  # most partitions hold one class
    model, expected = (build(data, positive=positive) for data in (spread(rows), rows))
    assert in_pieces(model, "y").sum() == 300
    assert model.data.classes.equals(expected.data.classes)
    assert model.data.notes == expected.data.notes
    with pytest.raises(ValueError, match="must be one of"):
        build(spread(rows), positive="z")


def test_dates_count_from_the_first_of_all_partitions(rows, spread):
    rows["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows.index, "D")
    model = build(spread(rows), "y ~ day", independent=True)
    assert_allclose(np.sort(in_pieces(model, "x")[:, 0]), rows.index)
    assert model.data.origins == {"day": pd.Timestamp("2020-01-01")}
