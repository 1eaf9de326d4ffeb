"""A missing feature value is information."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import errorfloor as ef
from errorfloor.core.sample import Sample

NAN = np.nan
MODELS = [ef.ErrorFloor, ef.LocalLinear, ef.Partition]


def holed(rng, nobs=300):
    """y depends on a, and on whether b is missing. The floor is 0.25, and 1.21 without the gaps."""
    data = pd.DataFrame(rng.random((nobs, 2)), columns=["a", "b"])
    gap = rng.random(nobs) < 0.4
    return data.assign(b=data["b"].mask(gap), y=data["a"] + 2 * gap + rng.normal(0, 0.5, nobs))


def test_gaps_are_filled_with_medians_and_each_pattern_is_flagged_once():
    x = np.array([[1, NAN, NAN, 0], [2, 5, 1, NAN], [3, 7, 2, 4], [4, 15, 9, 6]])
    completed, owner = Sample.numeric(np.zeros(4), x).completed()
    assert_array_equal(completed.x[:2], [[1, 7, 2, 0, 1, 0], [2, 5, 1, 4, 0, 1]])
    assert owner.tolist() == [0, 1, 2, 3, 1, 3]
    assert completed.is_factor.tolist() == [False] * 4 + [True] * 2


@pytest.mark.parametrize("model", MODELS)
def test_every_model_uses_the_gaps(model, rng):
    results = model.from_formula("y ~ a + b", data := holed(rng)).fit()
    assert results.nobs == 300
    summary = " ".join(str(results.summary()).split())
    assert f"{data['b'].isna().sum()} kept with missing features" in summary
    assert abs(results.floor - 0.25) < 3.5 * results.bse["floor"] < 0.25
    assert results.subset_test(drop="b").pvalue < 1e-6


def test_gaps_that_a_kept_column_shares_are_not_credited_to_a_dropped_one(rng):
    data = holed(rng)
    data.insert(0, "c", data["b"] * 0 + rng.random(300))
    results = ef.ErrorFloor(data["y"], data[["c", "a", "b"]]).fit()
    assert results.subset_test(drop="c").pvalue > 0.01
    assert results.subset_test(drop=["b", "c"]).pvalue < 1e-6


def test_a_model_that_ignores_the_gaps_lacks_fit(rng):
    data = holed(rng)
    results = ef.ErrorFloor.from_formula("y ~ a + b", data).fit()
    assert results.lack_of_fit(predictions=data["a"] + 0.8).pvalue < 1e-6
    assert results.lack_of_fit(predictions=data["a"] + 2 * data["b"].isna()).pvalue > 0.01


@pytest.mark.parametrize("dtype", [object, "str", "category", "boolean"])
def test_a_missing_label_is_a_level_of_its_own(dtype, rng):
    labels = pd.Series([True, None, False] * 10, dtype=object)
    labels = labels.astype(dtype).mask(labels.isna())
    y = np.r_[NAN, rng.normal(size=29)]
    with pytest.warns(ef.DataWarning, match="1 in 'y'"):
        model = ef.ErrorFloor(y, labels, missing=None)
    assert_array_equal(model.exog[:3, 0], [2, 0, 1])
    assert pd.isna(model.data.levels["x1"]).tolist() == [False, False, True]
    assert (model.data.dropped_missing, model.data.kept_missing) == (1, 10)


def test_screening_takes_nan_as_equal_to_nan(rng):
    data = holed(rng)
    x = data[["b"]].assign(twin=data["b"], empty=NAN, flag=data["b"] * 0, unsaid=None)
    model = ef.ErrorFloor(data["y"], x)
    assert model.terms == {"b": [0], "twin": [0], "empty": [], "flag": [1], "unsaid": []}
    assert "'empty' is empty, so it was left out." in model.data.notes


def test_copies_are_found_whatever_the_bits_of_their_nan(rng):
    data = holed(rng)
    copies = data[data["b"].isna()][:50].assign(b=-NAN)
    both = pd.concat([data, copies])
    with pytest.raises(ValueError, match="50 of 350 rows are exact copies"):
        ef.ErrorFloor(both["y"], both[["b", "a"]])


@pytest.mark.parametrize("term", ["center(b)", "standardize(b)", "bs(b, df=4)"])
def test_a_gap_stays_in_its_row_under_a_stateful_transform(term, rng):
    data = holed(rng)
    model = ef.ErrorFloor.from_formula(f"y ~ {term}", data)
    assert_array_equal(np.isnan(model.exog[:, 0]), data["b"].isna())


def test_a_gap_in_one_factor_does_not_hide_the_other_in_an_interaction(rng):
    data = pd.DataFrame({"f": ["p", None] * 20, "g": list("uuvv") * 10, "y": rng.normal(size=40)})
    assert len(np.unique(ef.ErrorFloor.from_formula("y ~ f:g", data).exog)) == 4
    assert ef.ErrorFloor.from_formula("y ~ f:g", data, missing="drop").nobs == 20


def test_the_other_policies_apply_to_features_too(rng):
    data = holed(rng)
    assert ef.ErrorFloor(data["y"], data["b"], missing="drop").nobs == data["b"].count()
    with pytest.raises(ValueError, match="in 'b'"):
        ef.ErrorFloor(data["y"], data["b"], missing="raise")
    with pytest.raises(ValueError, match=r"No row is complete.*missing='keep'"):
        ef.ErrorFloor(data["y"], data["b"] * NAN, missing="drop")


def test_the_noise_plot_shows_the_rows_without_a_value(rng):
    data = holed(rng)
    data["y"] += 2 * rng.normal(size=300) * data["b"].isna()
    data["f"] = np.where(data["b"].isna(), None, "known")
    results = ef.ErrorFloor.from_formula("y ~ a + b + f", data).fit()
    bins = results.noise_by_feature("b")
    assert bins["nobs"].sum() == 300 and bins["low"].iloc[-1] > 1.5 and np.isnan(bins.index[-1])
    assert results.noise_by_feature("f").index.tolist() == ["known", "(missing)"]
    axes = results.plot_noise("b", ax=Figure().subplots()).axes[0]
    assert "Where missing" in axes.get_legend_handles_labels()[1]
