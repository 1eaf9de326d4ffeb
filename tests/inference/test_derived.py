"""Columns computed from others are recognised, and columns that only nearly are, are not."""

import numpy as np
import pandas as pd
import pytest

import errorfloor as ef
from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.inference.derived import sources_of
from errorfloor.inference.pilot import Pilot
from errorfloor.inference.probes import Probes

EXACT = {
    "threshold": (lambda a, b, c, f, u: a > 0.7, [0]),
    "floor": (lambda a, b, c, f, u: np.floor(7 * b), [1]),
    "wave": (lambda a, b, c, f, u: np.sin(9 * c), [2]),
    "comparison": (lambda a, b, c, f, u: a > b, [0, 1]),
    "parabola": (lambda a, b, c, f, u: a > b**2, [0, 1]),
    "plane": (lambda a, b, c, f, u: a + b > 2 * c, [0, 1, 2]),
    "two conditions": (lambda a, b, c, f, u: (a > 0.4) & (f % 2 == 0), [0, 3]),
    "bands of a ratio": (lambda a, b, c, f, u: np.digitize(a / b**2, [1, 3, 9]), [0, 1]),
    "product": (lambda a, b, c, f, u: (a - 0.5) * (c - 0.5), [0, 2]),
    "ratio": (lambda a, b, c, f, u: a / (0.3 + b), [0, 1]),
    "rounded": (lambda a, b, c, f, u: np.round(30 * a / (1 + b), 1), [0, 1]),
    "distance": (lambda a, b, c, f, u: np.hypot(a, c), [0, 2]),
    "larger": (lambda a, b, c, f, u: np.maximum(a, b), [0, 1]),
    "nested": (lambda a, b, c, f, u: f * 7 % 3, [3]),
    "gaps": (lambda a, b, c, f, u: np.where(c > 0.8, np.nan, a), [0, 2]),
}
INEXACT = {
    "noise": lambda a, b, c, f, u: u,
    "rare flag": lambda a, b, c, f, u: u < 0.004,
    "blurred threshold": lambda a, b, c, f, u: a + 0.1 * u > 0.5,
    "blurred comparison": lambda a, b, c, f, u: a + 0.2 * u > b,
    "one exception, late": lambda a, b, c, f, u: np.r_[(a > b)[:-1], a[-1] < b[-1]],
    "slight noise": lambda a, b, c, f, u: a * b + 1e-4 * u,
    "noise in one level": lambda a, b, c, f, u: np.where(f == 2, u, 0),
    "gaps at random": lambda a, b, c, f, u: np.where(u > 0.8, np.nan, a),
}


def sources(x, is_factor, dependence=None):
    """Of the last column, among the others."""
    sample = Sample(np.zeros(len(x)), x, np.array(is_factor), dependence or Dependence())
    *kept, last = range(x.shape[1])
    return sources_of(sample, last, kept, Probes(Pilot(sample), [last], kept).sources.get(last, []))


def computed(rule, rng):
    (a, b, c, u), f = rng.random((4, 1000)), rng.integers(8, size=1000)
    return sources(np.column_stack([a, b, c, f, rule(a, b, c, f, u)]), [False] * 3 + [True, False])


@pytest.mark.parametrize("name", EXACT)
def test_a_computed_column_is_traced_to_its_sources(name, rng):
    assert computed(EXACT[name][0], rng) == EXACT[name][1]


@pytest.mark.parametrize("name", INEXACT)
def test_a_column_with_news_is_not_taken_for_computed(name, rng):
    assert computed(INEXACT[name], rng) == []


def test_repeats_of_a_group_or_of_a_heap_at_zero_prove_no_rule(rng):
    group, spent = np.arange(600) // 10, rng.random(600) * (rng.random(600) < 0.2)
    by_group = rng.random((60, 2))[group]
    assert sources(by_group, [False] * 2) == [0]
    assert sources(by_group, [False] * 2, Dependence(group)) == []
    assert sources(np.c_[spent, (spent > 0) * rng.random(600)], [False] * 2) == []


def test_a_table_of_many_columns_is_a_rule_whatever_the_sign_of_zero(rng):
    bits = rng.integers(2, size=(600, 5))
    x = np.where(bits, 1.0, rng.choice([0.0, -0.0], bits.shape))
    assert sources(np.c_[x, bits.sum(axis=1) % 2], [False] * 6) == [0, 1, 2, 3, 4]


def test_a_computed_column_costs_exactly_nothing_and_the_result_says_why(rng):
    x = pd.DataFrame(rng.random((200, 3)), columns=["a", "b", "luck"]).eval("flag = a > b")
    results = ef.ErrorFloor(x["flag"] + rng.normal(0, 0.3, 200), x).fit(n_jobs=1)
    test = results.subset_test("flag")
    assert (test.effect, test.pvalue, test.conf_int()) == (0, 1, (0, 0))
    assert test.notes == ("On every row, flag is a function of a and b.",)
    assert "exactly nothing" in str(test)
    assert test.notes[0] in results.wald_test_terms().notes
    both, alone = results.subset_test(["flag", "luck"]), results.subset_test("luck")
    assert both.pvalue == pytest.approx(alone.pvalue, abs=0.2)
    assert both.effect == pytest.approx(alone.effect, abs=0.002)
