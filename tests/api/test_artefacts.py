"""Totals, codes for missing and computed columns are known by their values, and data are not."""

import numpy as np
import pandas as pd
import pytest

import errorfloor as ef
from errorfloor.cli.totals import summary_rows
from errorfloor.data.artefacts import missing_codes
from errorfloor.data.leaks import computed_from


def sales(nobs=120, seed=0):
    rng = np.random.default_rng(seed)
    units = rng.integers(1, 40, nobs)
    return pd.DataFrame(
        {
            "y": (12 * units * rng.lognormal(0, 0.3, nobs)).round(2),
            "units": units,
            "change": rng.normal(size=nobs).round(3),
            "shop": np.sort(rng.choice(list("abcdef"), nobs)),
        }
    )


def summary(rows, *how, label=None):
    made = rows[["y", "units", "change"]].agg(list(how))
    return made.assign(shop=label or list(how), is_summary=True)


def by_shop(data, how, label=None, order=1):
    pairs = [[rows, summary(rows, how, label=label or shop)] for shop, rows in data.groupby("shop")]
    return [part for pair in pairs for part in pair[::order]]


LAYOUTS = {
    "sum": lambda d: [d, summary(d, "sum")],
    "rounded average": lambda d: [d, summary(d, "mean").round(2)],
    "stale total": lambda d: [d[9:], summary(d, "sum")],
    "stale total without a mark": lambda d: [d[9:], summary(d, "sum", label="a")],
    "sum on top": lambda d: [summary(d, "sum"), d],
    "sum of the target alone": lambda d: [d, summary(d, "sum")[["y", "is_summary"]]],
    "block of statistics": lambda d: [d, summary(d, "count", "min", "mean", "sum", "std", "max")],
    "one subtotal": lambda d: [d[:70], summary(d[40:70], "sum"), d[70:]],
    "subtotals without a mark": lambda d: by_shop(d, "sum"),
    "subtotals above": lambda d: by_shop(d, "sum", "z", order=-1),
    "subtotals and total": lambda d: [*by_shop(d, "sum", "z"), summary(d, "sum")],
    "averages of groups": lambda d: by_shop(d, "mean", "z"),
    "a group of one": lambda d: [*by_shop(d[1:], "sum", "z"), *by_shop(d[:1], "sum", "z")],
}


def found_in(data):
    columns = [data["units"], data["change"], data["shop"].astype("category")]
    return summary_rows(data["y"], columns)


@pytest.mark.parametrize("nobs", [120, 8000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_exactly_the_summary_rows_are_found(layout, nobs):
    data = pd.concat(LAYOUTS[layout](sales(nobs)), ignore_index=True)
    np.testing.assert_array_equal(found_in(data), data["is_summary"].notna())


NOISE = {
    "normal": lambda rng, n: rng.normal(size=n).round(1),
    "counts": lambda rng, n: rng.poisson(2, n),
    "pareto": lambda rng, n: rng.pareto(0.8, n).round(),
    "claims": lambda rng, n: (rng.random(n) < 0.2) * rng.lognormal(6, 2, n).round(),
    "walk": lambda rng, n: rng.normal(size=n).cumsum().round(2),
}


@pytest.mark.parametrize("law", NOISE)
def test_data_raise_no_alarm(law):
    rng = np.random.default_rng(0)
    for nobs in [15, 40, 300] * 5:
        y, *x = (NOISE[law](rng, nobs).astype(float) for _ in range(4))
        assert not summary_rows(pd.Series(y), list(map(pd.Series, x))).any()
        assert (missing_codes(y), computed_from(y, x, [False] * 3)) == ([], [])


@pytest.mark.parametrize(
    ("values", "codes", "times"),
    [
        (np.linspace(-1.1, 2.2, 100), [-200], 1),
        (np.linspace(2, 1479, 100).round(), [-200], 9),
        (np.arange(18, 90), [-1], 5),
        (np.arange(100) % 5 + 1, [9], 4),
        (np.arange(100) % 18, [98, 99], 3),
        (np.linspace(10, 60, 100), [-999.9, 9999], 2),
    ],
)
def test_codes_for_missing_are_found(values, codes, times):
    assert sorted(missing_codes(np.r_[values, np.repeat(codes, times)].astype(float))) == codes


@pytest.mark.parametrize(
    "values",
    [
        np.r_[np.zeros(50), np.linspace(1000, 1100, 50)],
        np.minimum(np.random.default_rng(0).lognormal(3, 1.5, 300), 999),
        np.repeat([0.1, 1, 10, 100], 5),
        np.arange(-1, 30).repeat(3),
    ],
)
def test_zeros_caps_and_doses_are_no_codes(values):
    assert missing_codes(values) == []


COMPUTED = {
    "rounded ratio": (lambda d: (d["y"] / d["units"]).round(1), [0, 3]),
    "change in per cent": (lambda d: (100 * (d["y"] / d["units"] - 1)).round(), [0, 3]),
    "remainder": (lambda d: d["y"] - 3 * d["units"] - 50 * d["change"], [0, 1, 3]),
    "power": (lambda d: d["y"] / d["units"] ** 2, [0, 3]),
    "logarithm": (lambda d: np.log1p(d["y"]).round(2), [3]),
    "rank": (lambda d: d["y"].rank(), [3]),
    "flag": (lambda d: d["y"] > 200, [3]),
    "mistyped": (lambda d: (d["y"] / d["units"]).mask(d.index % 50 == 0, 1), [0, 3]),
    "with gaps": (lambda d: (d["y"] / d["units"]).mask(d.index % 4 == 0), [0, 3]),
    "good predictor": (lambda d: (d["y"] + np.random.default_rng(1).normal(size=120)).round(2), []),
}


@pytest.mark.parametrize("name", COMPUTED)
def test_columns_that_give_the_target_away(name):
    data, (compute, expected) = sales(), COMPUTED[name]
    columns = [data["units"], data["change"], np.arange(120) % 7, compute(data)]
    arrays = [np.asarray(column, float) for column in columns]
    assert computed_from(data["y"].to_numpy(), arrays, [False] * 4) == expected


def test_a_flag_of_another_feature_does_not_give_a_binary_target_away():
    rng = np.random.default_rng(0)
    y, size = rng.integers(2, size=120), np.r_[rng.uniform(0, 69, 80), rng.uniform(70.5, 99, 40)]
    assert computed_from(y, [size, size > 70], [False, False]) == []


@pytest.mark.parametrize("noise", [0.1, 0.3, 0.5, 1])
def test_a_precise_experiment_on_round_settings_is_no_identity(noise):
    rng = np.random.default_rng(0)
    a, b = rng.integers(100, size=(2, 200))
    y = (2 * a + 3 * b + rng.normal(0, noise, 200)).round(2)
    assert computed_from(y, [a, b], [False, False]) == []


@pytest.mark.parametrize("noise", [1e-2, 1e-4])
def test_precise_replicates_are_no_bands_of_the_response(noise):
    dose = np.arange(1.0, 21).repeat(15)
    y = np.log(dose) + np.random.default_rng(0).normal(0, noise, 300)
    assert computed_from(y, [dose], [False]) == []


def test_parts_that_were_rounded_apart_add_up():
    parts = np.random.default_rng(0).uniform(0, 50, (3, 100))
    assert computed_from(parts.sum(axis=0).round(1), parts.round(1), [False] * 3) == [0, 1, 2]


def test_bands_of_the_target_are_told_from_groups_that_differ():
    rng = np.random.default_rng(0)
    y, group = rng.normal(size=200), rng.integers(3, size=200)
    assert computed_from(y, [np.array([1, 0, 2])[np.digitize(y, [-0.5, 0.5])]], [True]) == [0]
    assert computed_from(y + 7 * group, [group], [True]) == []


def test_a_code_in_the_response_stops_a_model_and_one_in_a_feature_is_noted():
    data = sales()
    data.loc[::9, "y"], data.loc[::7, "units"] = -200, 999
    with pytest.raises(ValueError, match=r"-200 in 14 of 120 rows.*sentinels='keep'"):
        ef.ErrorFloor(data["y"], data[["units"]])
    model = ef.ErrorFloor.from_formula("y ~ units", data, sentinels="keep")
    assert model.nobs == 120 and "'units' holds 999" in model.data.notes[0]


def test_a_model_names_the_features_that_give_its_response_away():
    with pytest.warns(ef.DataWarning, match="from 'units', 'rate'"):
        ef.ErrorFloor.from_formula("y ~ units + change + rate", sales().eval("rate = y / units"))
