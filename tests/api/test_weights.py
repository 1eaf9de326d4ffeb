"""Sampling weights."""

import numpy as np
import pandas as pd
import pytest

import errorfloor as ef
from verification.problems.surveys import DESIGNS, draw_survey


@pytest.fixture
def data(rng):
    x = rng.random(120)
    return pd.DataFrame({"x": x, "y": x + rng.normal(size=120), "w": 1 + 9 * rng.random(120)})


def figures(results):
    return [*results.params, *results.conf_int().to_numpy().ravel()]


@pytest.mark.parametrize("design", DESIGNS)
def test_the_floor_is_that_of_the_population(design):
    scores = []
    for seed in range(4):
        drawn = draw_survey("simulated", design, False, 400, seed)
        results = ef.ErrorFloor(drawn.y, drawn.x, weights=drawn.weights).fit()
        scores.append((results.floor - drawn.oracle) / results.bse["floor"])
    assert abs(np.mean(scores)) < 1  # each is off by about half a standard error


def test_the_error_is_that_of_a_weighted_mean_by_linearisation(data):
    groups = np.arange(120) // 4
    results = ef.ErrorFloor(data.y, data[[]], weights=data.w, groups=groups).fit()
    squares = (data.y - np.average(data.y, weights=data.w)) ** 2
    floor = np.average(squares, weights=data.w)
    totals = (data.w * (squares - floor) / data.w.sum()).groupby(groups).sum()
    assert results.floor == pytest.approx(floor, rel=0.05)
    assert results.bse["floor"] == pytest.approx(np.sqrt(totals @ totals * 30 / 29), rel=0.1)


def test_the_unit_of_the_weights_does_not_matter_and_equal_ones_are_none(data):
    def fit(weights):
        return ef.ErrorFloor.from_formula("y ~ x", data, weights=weights).fit()

    assert figures(fit("w")) == pytest.approx(figures(fit(data.w * 1e7 / 3)))
    assert figures(fit(np.full(120, 0.3))) == figures(fit(None))
    assert figures(fit("w")) != pytest.approx(figures(fit(None)), rel=1e-3)
    assert "w; the rows count as" in str(fit("w").summary())


def test_rows_of_weight_0_are_left_out_with_a_note(data):
    model = ef.ErrorFloor(data.y, data.x, weights=data.w.mask(data.index < 20, 0))
    rest = data[20:]
    assert figures(model.fit()) == figures(ef.ErrorFloor(rest.y, rest.x, weights=rest.w).fit())
    assert model.data.notes == ["20 of 120 rows have a weight of 0, and were left out."]


@pytest.mark.parametrize(
    "first, others, message",
    [
        (-1, 1, "negative or infinite in 1 of 120"),
        (np.inf, 1, "negative or infinite"),
        (np.nan, 1, "missing in 1 of 120 .* missing='drop'"),
        (0, 0, "0 in every row"),
        (1e6, 1, "count as only 1.0"),
        ("a", "b", "must be numbers"),
    ],
)
def test_bad_weights_are_refused(data, first, others, message):
    with pytest.raises(ValueError, match=message):
        ef.ErrorFloor.from_formula("y ~ x", data, weights=[first] + [others] * 119)


@pytest.mark.parametrize("model", [ef.LocalLinear, ef.Partition])
def test_the_published_estimators_refuse_weights(data, model):
    with pytest.raises(ValueError, match=r"unequal weights\. Use ErrorFloor"):
        model(data.y, data.x, weights=data.w)
