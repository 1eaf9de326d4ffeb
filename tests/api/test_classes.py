"""Class labels: their coding, the multi-class floor, and the best metrics."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import errorfloor as ef
from errorfloor.inference.metrics import misranking
from verification.problems.classes import best, draw_classes


@pytest.fixture(scope="module")
def five():
    drawn = draw_classes("five_classes", 600, 0)
    return drawn, ef.ErrorFloor(drawn.y, drawn.x).fit()


def test_the_floor_of_several_classes_is_their_brier_score(five):
    drawn, results = five
    indicators = pd.get_dummies(drawn.y).to_numpy(float)
    oracle = np.sum((indicators - drawn.chances) ** 2, axis=1).mean()
    assert abs(results.floor - oracle) < 2 * results.bse["floor"]
    variance = indicators.var(axis=0).sum()
    assert results.rsquared == pytest.approx(1 - results.floor / variance, abs=1 / 600)
    assert results.second_moment == pytest.approx(1 - results.floor)
    chances = results.fittedvalues
    assert chances.columns.tolist() == sorted(set(drawn.y))
    assert np.allclose(chances.sum(axis=1), 1) and (chances >= 0).all(axis=None)
    assert results.attained == pytest.approx(np.sum((indicators - chances.to_numpy()) ** 2) / 600)


def test_the_summary_leads_with_the_accuracy_and_survives_a_pickle(five):
    drawn, results = five
    text = " ".join(str(results.summary()).split())
    assert f"about {1 - results.metrics().loc['error_rate', 'estimate']:.1%}" in text[:300]
    assert f"commonest class gives {drawn.y.value_counts(normalize=True).max():.1%}" in text
    assert pickle.loads(pickle.dumps(results)).metrics().equals(results.metrics())


@pytest.mark.parametrize("problem", ["rare", "nearly_separable", "five_classes"])
def test_the_metrics_follow_the_oracle_and_cover(problem):
    """Without dither, the first two predictors lose 1.5 to 1.8 times what the oracle does."""
    misses, ratios = 0, []
    for seed in range(3):
        drawn = draw_classes(problem, 500, seed)
        results = ef.ErrorFloor(drawn.y, drawn.x).fit()
        table, truth = results.metrics(), pd.Series(best(problem))
        assert table.index.tolist() == truth.index.tolist()
        misses += not truth.between(table["ci_lower"], table["ci_upper"]).all()
        chances = drawn.chances if problem == "five_classes" else drawn.chances[:, 1]
        ratios.append(table.loc["brier", "attained"] / results.model.sample.losses(chances).mean())
    assert misses <= 1  # two would have a chance below 1%
    assert np.mean(ratios) < 1.4


def test_labels_that_nothing_predicts_are_no_better_than_guessing(rng):
    table = ef.ErrorFloor(rng.permutation(300) < 150, rng.random((300, 2))).fit().metrics()
    assert table.loc["error_rate", "ci_upper"] == table.loc["auc", "ci_lower"] == 0.5
    assert table.loc["error_rate", "estimate"] == pytest.approx(0.5, abs=3 * (0.25 / 300) ** 0.5)


def test_no_error_seen_does_not_prove_that_there_is_none(rng):
    y = np.arange(200) % 2 == 0
    table = ef.ErrorFloor(y, 5 * y + rng.random(200)).fit().metrics()
    assert table.loc["error_rate", "attained"] == 0
    assert table.loc["error_rate", "ci_upper"] == pytest.approx(3.7 / 200, rel=0.15)


def test_misranking_is_one_less_the_weighted_auc_with_its_jackknife_error(rng):
    codes, w = rng.integers(2, size=200), rng.random(200) + 0.2
    scores = np.round(codes + rng.standard_normal(200), 1)
    value, parts = misranking(scores, codes, w / w.sum())
    assert value == pytest.approx(1 - roc_auc_score(codes, scores, sample_weight=w))
    without = [misranking(*(np.delete(a, i) for a in (scores, codes, w)))[0] for i in range(200)]
    assert parts == pytest.approx(value - np.array(without), rel=0.03, abs=1e-6)


def test_positive_chooses_the_class_coded_1(rng):
    x, labels = rng.random(60), pd.Series(rng.choice(["bad", "good"], 60))
    assert ef.ErrorFloor(labels, x).endog.tolist() == (labels == "good").tolist()
    for given in ("bad", "BAD"):
        assert ef.ErrorFloor(labels, x, positive=given).endog.tolist() == (labels == "bad").tolist()
    codes = rng.integers(1, 4, 60)
    for given in (2, "2"):
        assert ef.ErrorFloor(codes, x, positive=given).endog.tolist() == (codes == 2).tolist()
    with pytest.raises(ValueError, match=r"positive='ugly' must be .* holds 'bad', 'good'"):
        ef.ErrorFloor(labels, x, positive="ugly")


def test_codes_stay_numbers_unless_declared(rng):
    x, codes = rng.random(60), pd.Series(rng.integers(1, 4, 60))
    results = ef.ErrorFloor(codes, x).fit()
    assert "only 3 different values" in results.to_dict()["notes"][0]
    with pytest.raises(ValueError, match="make it a category"):
        results.metrics()
    assert ef.ErrorFloor(codes.astype("category"), x).sample.classes == 3
    with pytest.raises(ValueError, match="numbers as text"):
        ef.ErrorFloor(codes.astype(str).replace("3", "n/a"), x)


def test_too_many_classes_and_published_estimators_are_refused(rng):
    x = rng.random(510)
    with pytest.raises(ValueError, match="at most 50 classes"):
        ef.ErrorFloor(pd.Categorical(np.arange(510) % 51), x)
    for model in (ef.LocalLinear, ef.Partition):
        with pytest.raises(ValueError, match=r"more than two classes\. Use ErrorFloor"):
            model(pd.Categorical(np.arange(510) % 3), x)
