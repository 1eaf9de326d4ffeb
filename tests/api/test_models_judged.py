"""Lack of fit for classes, weights and scikit-learn estimators, and what it says of a model."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import errorfloor as ef
from errorfloor.data.alignment import OPPOSITE


@pytest.fixture(scope="module")
def classes():
    """Three classes, with a bend in `b`, and their fit. The codes do not follow the spelling."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
    chances = softmax(np.c_[x["a"], 1.5 * x["b"] ** 2 - 1, np.zeros(400)], axis=1)
    codes = (rng.random((400, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    y = pd.Series(pd.Categorical.from_codes(codes, ["red", "blue", "green"]), name="y")
    return y, x, pd.DataFrame(chances, columns=y.cat.categories), ef.ErrorFloor(y, x).fit(n_jobs=1)


def test_the_features_along_which_a_model_errs_are_named(rng):
    x = pd.DataFrame(rng.normal(size=(400, 5)), columns=list("abcde"))
    y = x.eval("a + 0.6 * b**2 + 0.6 * c * d") + rng.normal(size=400)
    line = sm.OLS(y, sm.add_constant(x)).fit()
    test = ef.ErrorFloor(y, x).fit(n_jobs=1).lack_of_fit(line)
    assert sorted(test.features) == ["b", "c", "d"]
    assert "errs along" in " ".join(str(test).split())
    assert test.mse == pytest.approx(line.scale)


def test_a_fitted_model_with_other_information_is_refused(fitted, wages):
    wages["tip"] = wages["wage"] + 0.01 * wages["luck"] ** 2
    with pytest.raises(ValueError, match="uses information that this fit lacks"):
        fitted.lack_of_fit(smf.ols("wage ~ tip", wages).fit())


def test_results_that_cannot_be_judged_say_why(fitted, wages):
    line = smf.ols("wage ~ age", wages).fit()
    line.remove_data()
    with pytest.raises(ValueError, match="remove_data"):
        fitted.lack_of_fit(line)
    y, age = wages["wage"].to_numpy(), wages["age"].to_numpy()
    for model in (sm.tsa.ARIMA(y, order=(1, 0, 0)), sm.RecursiveLS(y, age)):
        with pytest.raises(TypeError, match="held-out predictions"):
            fitted.lack_of_fit(model.fit())


def test_thirteen_runs_get_the_pure_error_f_test(rng):
    angles = np.pi / 4 * np.arange(8)
    x = np.vstack([np.c_[np.cos(angles), np.sin(angles)], np.zeros((5, 2))])
    y = 9 * x[:, 0] * x[:, 1] ** 2 + rng.normal(size=13)
    surface = sm.OLS(y, np.c_[np.ones(13), x, x**2, x.prod(axis=1)]).fit()
    means = sm.OLS(y, np.eye(9)[np.arange(13).clip(max=8)]).fit()
    test = ef.ErrorFloor(y, x).fit(n_jobs=1).lack_of_fit(surface)
    assert test.pvalue == pytest.approx(means.compare_f_test(surface)[1], rel=0.05)


def test_a_multinomial_logit_is_judged_by_its_brier_score(classes):
    y, x, _, results = classes
    wrong, right = (
        sm.MNLogit(y.astype(str), sm.add_constant(design)).fit(disp=0)
        for design in (x, x.assign(c=x["b"] ** 2))
    )
    test = results.lack_of_fit(wrong)
    brier = np.sum((pd.get_dummies(y.astype(str)).to_numpy() - wrong.predict()) ** 2)
    assert test.mse == pytest.approx(brier / (400 - 4))
    assert (test.pvalue < 1e-6, test.features[0]) == (True, "b")
    assert results.lack_of_fit(right).pvalue > 0.001


def test_probabilities_are_matched_to_classes_by_name_or_in_sorted_order(classes):
    _, _, chances, results = classes
    test = results.lack_of_fit(predictions=chances)
    assert test.pvalue > 0.001
    for same in (chances.iloc[::-1, ::-1], chances.sort_index(axis=1).to_numpy()):
        assert results.lack_of_fit(predictions=same).to_dict() == test.to_dict()
    with pytest.raises(ValueError, match="each of the 3 classes"):
        results.lack_of_fit(predictions=chances["red"])
    with pytest.raises(ValueError, match="add up to 1"):
        results.lack_of_fit(predictions=chances / 2)


def test_a_model_of_the_other_class_is_recognised(classes):
    y, x, chances, _ = classes
    results, design = ef.ErrorFloor(y == "red", x).fit(n_jobs=1), sm.add_constant(x)
    for same, opposite in [
        [
            {"results": sm.Logit(1.0 * each, design).fit(disp=0)}
            for each in (y == "red", y != "red")
        ],
        [{"predictions": each} for each in (chances["red"], 1 - chances["red"])],
    ]:
        first, second = results.lack_of_fit(**same), results.lack_of_fit(**opposite)
        assert (first.notes, second.notes) == ((), (OPPOSITE,))
        assert_allclose([second.mse, second.statistic], [first.mse, first.statistic], rtol=1e-3)


def test_a_pipeline_is_cross_validated_on_the_original_columns(fitted, wages):
    columns = make_column_transformer((OneHotEncoder(), ["region"]), ("passthrough", ["age"]))
    pipeline, folds = make_pipeline(columns, LinearRegression()), KFold(3)
    crossed = cross_val_predict(pipeline, wages, wages["wage"], cv=folds)
    expected = fitted.lack_of_fit(predictions=crossed, folds=np.arange(150) // 50)
    for given in (folds, np.arange(150) // 50):
        test = fitted.lack_of_fit(pipeline, folds=given)
        assert_allclose([test.mse, test.statistic], [expected.mse, expected.statistic], rtol=1e-5)
    assert fitted.lack_of_fit(pipeline, folds=TimeSeriesSplit(2)).features[0] == "age"
    with pytest.raises(TypeError, match="not its splits"):
        fitted.lack_of_fit(pipeline, folds=list(folds.split(wages)))
    with pytest.raises(ValueError, match="at most once"):
        fitted.lack_of_fit(pipeline, folds=ShuffleSplit(random_state=0))


def test_a_classifier_is_scored_by_its_probabilities(classes):
    y, x, _, results = classes
    crossed = cross_val_predict(LogisticRegression(), x, y, cv=KFold(4), method="predict_proba")
    test = results.lack_of_fit(LogisticRegression(), folds=KFold(4))
    assert test.mse == pytest.approx(results.lack_of_fit(predictions=crossed).mse, rel=1e-3)
    for estimator, message in [(LinearSVC(), "Calibrated"), (LinearRegression(), "classifier")]:
        with pytest.raises(TypeError, match=message):
            results.lack_of_fit(estimator)


class KeepsApart(RegressorMixin, BaseEstimator):
    """Predicts 0, and fails if a row's first column is within `gap` of a training row's."""

    def __init__(self, gap=0.5):
        self.gap = gap

    def fit(self, x, y):
        self.seen_ = x[:, 0]
        return self

    def predict(self, x):
        assert np.abs(x[:, :1] - self.seen_).min() > self.gap
        return np.zeros(len(x))


def test_folds_share_no_group_and_no_stretch_of_time(rng):
    y, time = rng.normal(size=120), rng.permutation(120).astype(float)
    grouped = ef.ErrorFloor(y, (time // 4)[:, None], groups=time // 4).fit(n_jobs=1)
    series = ef.ErrorFloor(y, time[:, None], time=time, gap=3).fit(n_jobs=1)
    for folds in (None, GroupKFold(3)):
        assert grouped.lack_of_fit(KeepsApart(), folds=folds).mse == pytest.approx(np.mean(y**2))
    for folds in (4, TimeSeriesSplit(3)):
        series.lack_of_fit(KeepsApart(3), folds=folds)
    with pytest.raises(ValueError, match="GroupKFold"):
        grouped.lack_of_fit(KeepsApart(), folds=KFold(3, shuffle=True, random_state=0))


def test_weights_make_both_tests_about_the_population(rng):
    x, noise = rng.normal(size=(2, 2000))
    weights = np.where(x * noise > 0, 1.0, 5.0)  # rows where they agree are drawn more often
    drawn = rng.random(2000) < 1 / weights
    x, y, weights = x[drawn][:600], noise[drawn][:600], weights[drawn][:600]
    plain, weighted = (ef.ErrorFloor(y, x, weights=w).fit(n_jobs=1) for w in (None, weights))
    for test in (lambda r: r.subset_test(keep=[]), lambda r: r.lack_of_fit(predictions=0 * y)):
        assert test(plain).pvalue < 1e-4 < 1e-3 < test(weighted).pvalue
    assert test(weighted).mse == pytest.approx(np.average(y**2, weights=weights))
