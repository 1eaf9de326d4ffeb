"""Accidental copies stop the analysis, and honest ties do not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import errorfloor as ef

NOBS = 600
SEEDS = range(20)


def replicated(rng, times):
    return np.repeat(rng.random((NOBS // times, 2)), times, axis=0)


def cells(rng, levels, columns):
    return rng.integers(0, levels, (NOBS, columns))


def noise(rng):
    return rng.normal(size=NOBS)


HONEST = {
    "replicates": lambda r: (x := replicated(r, 3), x[:, 0] + noise(r)),
    "rounded replicates": lambda r: (x := replicated(r, 5), np.round(1e4 * x[:, 0] + noise(r))),
    "coarsely rounded": lambda r: (x := replicated(r, 2), np.round(50 * x[:, 0] + noise(r) / 2)),
    "uneven scale": lambda r: (
        x := replicated(r, 20),
        np.exp(np.round(200 * x[:, 0] + 10 * noise(r)) / 50),
    ),
    "zero-inflated": lambda r: (x := replicated(r, 2), (x[:, 0] > 0.6) * np.exp(noise(r))),
    "top-coded": lambda r: (x := replicated(r, 2), np.minimum(100 * x[:, 0] + noise(r), 93)),
    "binary replicates": lambda r: (x := replicated(r, 2), r.random(NOBS) < x[:, 0]),
    "counts": lambda r: (x := cells(r, 6, 3), r.poisson(np.exp(x[:, 0] / 2))),
    "ratings": lambda r: (x := cells(r, 5, 4), np.clip(np.round(x[:, 0] + noise(r) / 3), 0, 4)),
    "noise-free cells": lambda r: (x := cells(r, 2, 3), x @ [1, 2, 4.5]),
    "parity": lambda r: (x := cells(r, 2, 9), x.sum(axis=1) % 2),
}
COPIED = {
    "continuous": (lambda r: (r.random((NOBS, 2)), noise(r)), 0.03),
    "rounded y": (lambda r: (r.random((NOBS, 2)), np.round(5 * noise(r))), 0.1),
    "binary y": (lambda r: (r.random((NOBS, 2)), noise(r) > 0), 0.1),
    "discrete x": (lambda r: (cells(r, 3, 1), noise(r)), 0.1),
    "replicates": (HONEST["replicates"], 0.1),
    "zero-inflated": (HONEST["zero-inflated"], 0.2),
    "whole table, five times": (lambda r: (r.random((NOBS, 2)), noise(r)), 4),
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_ties_pass_and_are_counted(name):
    for seed in SEEDS:
        x, y = HONEST[name](np.random.default_rng(seed))
        model = ef.ErrorFloor(y, x)
        assert model.nobs == NOBS
        assert model.data.kept_copies == pd.DataFrame(np.c_[x, y]).duplicated().sum()


@pytest.mark.parametrize("name", COPIED)
def test_accidental_copies_stop(name):
    draw, share = COPIED[name]
    rows = np.arange(int(NOBS * (1 + share))) % NOBS
    for seed in SEEDS:
        x, y = draw(np.random.default_rng(seed))
        with pytest.raises(ValueError, match=r"exact copies.*duplicates='drop'"):
            ef.ErrorFloor(y[rows], x[rows])


def test_the_user_decides(wages):
    wages["id"] = [f"p{row}" for row in range(150)]
    doubled = pd.concat([wages, wages[:50]])
    kept = ef.LocalLinear.from_formula("wage ~ age", doubled, duplicates="keep")
    assert "200 used, 0 dropped for missing values, 50 exact copies kept" in str(
        kept.fit().summary()
    )
    with pytest.warns(ef.DataWarning, match="identifier"):
        dropped = ef.LocalLinear.from_formula("wage ~ age + id", doubled, duplicates="drop")
    assert_array_equal(dropped.endog, wages["wage"])
    assert "50 dropped as exact copies" in str(dropped.fit().summary())


def test_rows_of_different_groups_are_not_copies(rng):
    y, x = np.tile(noise(rng), 2), np.tile(noise(rng), 2)
    model = ef.ErrorFloor(y, x, groups=np.arange(2 * NOBS) // 10, duplicates="drop")
    assert model.nobs == 2 * NOBS


def test_copies_far_apart_in_a_long_table_are_found(rng):
    y, x = rng.normal(size=(2, 50_000))
    x[0] = 0.0
    y[-1], x[-1] = y[0], -0.0
    assert ef.ErrorFloor(y, x).data.kept_copies == 1
