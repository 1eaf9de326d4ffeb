"""`FloorSelector` in scikit-learn's own terms."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from errorfloor import ErrorFloor
from errorfloor.sklearn import FloorSelector


@pytest.mark.filterwarnings("ignore")
def test_every_check_of_scikit_learn_passes(monkeypatch):
    fit, known = ErrorFloor.fit, {}

    def fit_once(model, **options):  # many checks use the same rows
        key = model.endog.tobytes(), model.exog.tobytes(), tuple(model.terms)
        return known.get(key) or known.setdefault(key, fit(model, **options))

    monkeypatch.setattr(ErrorFloor, "fit", fit_once)
    check_estimator(FloorSelector())


def test_a_pipeline_keeps_names_factors_and_gaps():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((150, 2)), np.arange(150)[::-1], ["idle", "dose"])
    x["town"] = pd.Categorical(rng.choice(list("abc"), 150))
    y = np.cos(6.3 * x["dose"]) + (x["town"] == "b") + rng.normal(0, 0.2, 150)
    x.loc[:140, "dose"] = np.nan
    model = HistGradientBoostingRegressor(max_iter=20, learning_rate=0.3, min_samples_leaf=5)
    pipeline = make_pipeline(FloorSelector(), model).set_output(transform="pandas")
    assert pipeline.fit(x, y.to_numpy()).score(x, y) > 0.7
    assert pipeline[0].get_feature_names_out().tolist() == ["dose", "town"]
    pd.testing.assert_frame_equal(pipeline[0].transform(x), x[["dose", "town"]])


def test_groups_reach_the_fit():
    rng, groups = np.random.default_rng(0), np.arange(120) // 6
    x, y = rng.random((20, 1))[groups], rng.standard_normal(20)[groups] + rng.normal(0, 0.1, 120)
    assert FloorSelector().fit(x, y).get_support().all()
    assert not FloorSelector().fit(x, y, groups=groups).get_support().any()


def test_integer_codes_are_classes_unless_declared_numbers():
    rng = np.random.default_rng(0)
    x = rng.random((120, 1))
    y = np.where(x[:, 0] < 0.5, 1, rng.choice([0, 2], 120))  # the mean code is 1 everywhere
    assert FloorSelector().fit(x, y).get_support().all()
    assert FloorSelector().fit(x, np.array(list("abc"))[y]).get_support().all()
    assert not FloorSelector(target="numbers").fit(x, y).get_support().any()
