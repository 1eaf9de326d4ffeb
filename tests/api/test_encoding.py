"""What becomes of users' columns."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import errorfloor as ef

Y = np.sqrt(np.arange(30.0))
X = np.cos(np.arange(30.0))
LABELS = ["b", "a", "c"] * 10
DAYS = pd.date_range("2020-01-01", periods=30)


def spoiled(values, bad):
    return [*values[:4], bad, *values[5:]]


@pytest.mark.parametrize(
    "values",
    [
        LABELS,
        pd.Series(LABELS, dtype=object),
        pd.Categorical(LABELS, ["a", "unused", "b", "c"]),
        pd.Categorical([20, 10, 500] * 10),
    ],
)
def test_a_factor_is_one_column_of_codes(values):
    model = ef.ErrorFloor(Y, pd.DataFrame({"x": X, "g": values}))
    assert model.terms == {"x": [0], "g": [1]}
    assert model.sample.is_factor.tolist() == [False, True]
    assert model.exog[:3, 1].tolist() == [1, 0, 2]


def test_numbers_in_any_container_stay_numbers():
    whole = np.arange(30)
    for values in [pd.array(whole, "Int64"), [Decimal(int(v)) for v in whole], whole.astype("f2")]:
        model = ef.ErrorFloor(Y, pd.DataFrame({"x": values}))
        assert not model.sample.is_factor.any()
        assert_array_equal(model.exog[:, 0], whole)


def test_a_binary_response_may_be_boolean_or_text():
    assert_array_equal(ef.ErrorFloor(X > 0, Y).endog, X > 0)
    model = ef.ErrorFloor(np.where(X > 0, "yes", "no"), Y)
    assert_array_equal(model.endog, X > 0)
    assert model.data.notes == ["'y' was coded 0 for 'no' and 1 for 'yes'."]


@pytest.mark.parametrize(
    ("y", "x", "message"),
    [
        (spoiled(Y, np.nan), X, r"1 of 30 rows have missing values.*1 in 'y'.*missing='drop'"),
        (np.ma.masked_equal(np.arange(30), 3), X, "missing values"),
        (spoiled(Y, np.inf), X, "'y' has infinite values.*row 4"),
        (Y, spoiled(X, -np.inf), "'x1' has infinite values"),
        (np.full(30, np.nan), X, "No row is left"),
        (Y, X[1:], "30 rows, but exog has 29"),
        (np.c_[Y, Y], X, "single column"),
        (Y, np.zeros((30, 2, 2)), "vector or a table"),
        (Y[:9], X[:9], "Too few rows: 9, and at least 10"),
        (Y[:0], X[:0], "Too few rows: 0"),
        (Y * 1e200, X, "Rescale"),
        ([f"id{k}x" for k in range(len(Y))], X, "different labels"),
        (DAYS, X, "holds times"),
        (pd.Series(Y), pd.Series(X)[::-1], "index of exog differs"),
        (Y, pd.DataFrame(np.c_[X, Y], columns=["a", "a"]), "both named 'a'"),
        (Y, spoiled(X.tolist(), "broken"), "numbers as text.*'broken' is not a number"),
        (Y, [f"{v:.2f}".replace(".", ",") for v in Y], "numbers as text"),
        (Y, DAYS.astype(str), "dates as text"),
        (Y, DAYS, "holds dates.*as time.*as groups.*independent=True"),
        (Y, DAYS.to_period(), "holds dates"),
        (Y, [date(2020, 1, 1) + timedelta(day) for day in range(30)], "holds dates"),
        (Y, np.zeros((30, 201)), "limit is 200"),
    ],
)
def test_bad_data_name_the_cause(y, x, message):
    with pytest.raises(ValueError, match=message):
        ef.ErrorFloor(y, x)


@pytest.mark.parametrize("x", [None, X + 1j, csr_array(X[:, None]), pd.Series([[1]] * 30)])
def test_unusable_types_raise(x):
    with pytest.raises(TypeError, match=r"exog|x1"):
        ef.ErrorFloor(Y, x)


def test_limits_on_rows_and_levels():
    with pytest.raises(ValueError, match="100,001 levels, and the limit is 100,000"):
        ef.ErrorFloor(np.arange(200_002.0), pd.Categorical(np.arange(200_002) % 100_001))
    rows = 100_000_001
    with pytest.raises(ValueError, match="random sample"):
        ef.ErrorFloor(np.broadcast_to(1.0, rows), np.broadcast_to(1.0, (rows, 1)))


def test_incomplete_rows_go_from_every_column_together(wages):
    wages["firm"] = np.arange(150.0) // 5
    holed = wages.copy()
    for row, name in enumerate(["wage", "age", "region", "firm"]):
        holed.loc[holed.index[row], name] = np.nan
    model, clean = (
        ef.LocalLinear(d["wage"], d[["age", "region"]], groups=d["firm"], missing="drop")
        for d in (holed, wages[4:])
    )
    assert_array_equal(model.exog, clean.exog)
    assert_array_equal(model.sample.dependence.cluster, clean.sample.dependence.cluster)
    results = model.fit()
    assert results.resid.index.equals(wages.index[4:])
    assert "146 used, 4 dropped for missing values" in results.summary().as_text()


def test_a_formula_warns_when_it_drops_rows_unasked(wages):
    wages.loc[wages.index[:3], "wage"] = np.nan
    with pytest.warns(ef.DataWarning, match="3 of 150 rows") as caught:
        assert ef.ErrorFloor.from_formula("wage ~ age", wages).nobs == 147
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match="3 in 'wage'"):
        ef.ErrorFloor.from_formula("wage ~ age", wages, missing="raise")


def test_formula_terms_map_to_columns(wages):
    def halve(values):
        return values / 2

    formula = "wage ~ halve(age) + C(region, Sum) + bs(luck, df=4) + age:luck + region:I(luck > 0)"
    model = ef.ErrorFloor.from_formula(formula, wages)
    columns = {term: model.exog[:, at] for term, at in model.terms.items()}
    assert_allclose(columns["halve(age)"][:, 0], wages["age"] / 2)
    assert_allclose(columns["age:luck"][:, 0], wages["age"] * wages["luck"])
    assert columns["bs(luck, df=4)"].shape[1] == 4
    assert set(columns["C(region, Sum)"].ravel()) == {0, 1, 2}
    assert set(columns["region:I(luck > 0)"].ravel()) == set(range(6))
    assert model.data.find_terms("age") == ["halve(age)", "age:luck"]
    assert model.data.find_terms("bs(luck,df=4)") == ["bs(luck, df=4)"]


def test_a_formula_subset_applies_to_the_groups_too(wages):
    wages["firm"] = np.arange(150) // 5
    old = wages["age"] > 30
    expected = ef.ErrorFloor.from_formula("wage ~ age", wages[old], groups="firm").sample
    for groups in ["firm", wages["firm"], wages["firm"].to_numpy()]:
        sample = ef.ErrorFloor.from_formula("wage ~ age", wages, old, groups=groups).sample
        assert_array_equal(sample.y, expected.y)
        assert_array_equal(sample.dependence.cluster, expected.dependence.cluster)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("wage ~ agee", "Did you mean 'age'"),
        ("wage ~ .", "cannot be"),
        ("age + luck", "one response"),
        ("wage + age ~ luck", "one response"),
        ("wage ~ C(region, levels=['north'])", "not among the given levels"),
    ],
)
def test_bad_formulas_name_the_cause(wages, formula, message):
    with pytest.raises(ValueError, match=message):
        ef.ErrorFloor.from_formula(formula, wages)


def test_an_integer_is_a_label_only_among_integer_labels():
    values = np.c_[X, X**2]
    assert ef.ErrorFloor(Y, values).data.find_terms([1]) == ["x2"]
    labels = ef.ErrorFloor(Y, pd.DataFrame(values, columns=[1, 5])).data
    assert labels.find_terms([1]) == [1]
    with pytest.raises(ValueError, match="no feature 0"):
        labels.find_terms([0])
    with pytest.raises(TypeError, match="name or position"):
        labels.find_terms([True, False])


def test_dates_and_numbers_give_the_same_time_blocks():
    expected = np.arange(30) // 3
    for time, gap in [
        (np.arange(30) * 10, 30),
        (DAYS, "3 days"),
        (DAYS.tz_localize("Europe/Paris"), pd.Timedelta(hours=72)),
        (DAYS - DAYS[0], np.timedelta64(3, "D")),
    ]:
        model = ef.ErrorFloor(Y, DAYS, time=time, gap=gap)
        assert_array_equal(model.sample.dependence.cluster, expected)


def test_the_default_gap_is_shown(rng):
    time = pd.Series(pd.date_range("2020", periods=100), name="day")
    results = ef.LocalLinear(rng.normal(size=100), rng.random(100), time=time).fit()
    assert "day, with a gap of 9.9 days" in results.summary().as_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap": 3}, "Give time as well"),
        ({"groups": LABELS}, "3 groups, and at least 5"),
        ({"groups": LABELS[1:]}, "groups has 29"),
        ({"time": LABELS}, "numbers or dates"),
        ({"time": np.ones(30)}, "is constant"),
        ({"time": DAYS, "gap": "10 days"}, "3 stretches, and at least 8"),
        ({"time": DAYS, "gap": 3}, "positive duration"),
        ({"time": DAYS, "gap": "3"}, "positive duration"),
        ({"time": DAYS, "gap": "soon"}, "positive duration"),
        ({"time": Y, "gap": "3 days"}, "holds numbers"),
        ({"time": Y, "gap": -1}, "positive number"),
    ],
)
def test_bad_dependence_names_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        ef.ErrorFloor(Y, X, **options)
