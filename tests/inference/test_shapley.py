"""Shapley shares, against the formula and against closed forms."""

import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import errorfloor as ef
from errorfloor.inference.shapley import Regression
from verification.problems.shares import game, true_shares


def shares(regression, worth):
    worths = np.array([worth(subset) for subset in regression.subsets])
    of_all = worth(np.ones(regression.subsets.shape[1], bool))
    values = regression.map @ worths + regression.of_all * of_all
    return values, regression.sampling_variance(worths, of_all) ** 0.5


@pytest.mark.parametrize("d", [1, 2, 3, 5])
def test_all_subsets_give_the_average_gain_over_all_orders(d, rng):
    table = np.r_[0, rng.random(2**d - 1)]
    expected = np.zeros(d)
    for order in (orders := list(permutations(range(d)))):
        expected[list(order)] += np.diff(table[np.r_[0, np.cumsum(2 ** np.array(order))]])
    values, errors = shares(Regression(d), lambda subset: table[subset @ 2 ** np.arange(d)])
    assert values == pytest.approx(expected / len(orders))
    assert not errors.any()


def test_sampled_subsets_have_the_error_that_they_state(rng):
    """A worth that needs any one of a set of terms is split evenly among that set."""
    regression, scores = Regression(20), []
    for _ in range(30):
        sets, sizes = np.array([rng.permutation(20) < 4 for _ in range(8)]), rng.random(8)
        values, errors = shares(regression, lambda s, sets=sets, w=sizes: w @ (sets @ s))
        scores += list((values - sizes @ sets / 4) / errors)
    assert np.std(scores) == pytest.approx(0.95, abs=0.15)  # 5 standard errors for 600 scores


def test_the_intervals_cover_and_are_not_needlessly_wide(least_squares):
    truth, scores = true_shares("linear_5"), []
    for seed in range(40):
        y, x, _ = game("linear_5").draw(np.random.default_rng(seed), 300)
        table = ef.ErrorFloor(y, x).fit(n_jobs=1).shapley().table
        scores += list((table["share"] - truth) / (table["ci_upper"] - table["share"]) * 1.96)
    assert np.std(scores) == pytest.approx(1, abs=0.25)  # 3 standard errors for about 80 scores


def test_twins_split_a_share_that_neither_has_alone(rng):
    a, b = rng.random((2, 400))
    x = pd.DataFrame({"a": a, "twin": a + 0.01 * rng.random(400), "idle": b, "constant": 1.0})
    results = ef.ErrorFloor(np.sin(6 * a) + 0.3 * rng.standard_normal(400), x).fit()
    found = results.shapley()
    assert found.table["share"].sum() == pytest.approx(results.rsquared)
    half = results.rsquared / 2
    assert found.table["share"].tolist() == pytest.approx([half, half, 0, 0], abs=0.02)
    assert found.table.loc["idle", "ci_lower"] == 0
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    assert "all 8 subsets" in " ".join(str(found).split())
