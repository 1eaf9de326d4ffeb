"""Codes and orders that depend only on what the rows hold, by every path that finds them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from errorfloor.core.arrays import distinct_values
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.canonical import MANY_ROWS, canonical_layout

Z = np.random.default_rng(0).standard_normal((4, MANY_ROWS))
COLUMNS = {
    "continuous": Z[0],
    "continuous with gaps": np.where(Z[1] > 2.5, np.nan, Z[0]),
    "rounded": Z[0].round(1),
    "rounded with gaps": np.where(Z[1] > 1, np.nan, Z[0].round(1)),
    "whole": (5 * Z[0]).round(),
    "whole at a glance": np.r_[0, 0.5, (5 * Z[0]).round()],
    "whole with an infinity": np.r_[0, np.inf, (5 * Z[0]).round()],
    "small integers": np.clip(60 * Z[0], -128, 127).astype(np.int8),
    "huge integers": 2**62 + (5 * Z[0]).astype(np.int64),
    "flags": Z[0] > 0,
    "all gaps": np.full(300, np.nan),
    "empty": Z[0, :0],
}


@pytest.mark.parametrize("values", COLUMNS.values(), ids=COLUMNS)
def test_distinct_values_are_numpys(values):
    expected = np.unique(values, return_inverse=True)
    for found, wanted in zip(distinct_values(values), expected, strict=True):
        assert_array_equal(found, wanted, strict=True)


LEVEL = np.digitize(Z[2], [-1, 0, 0.5, 2]).astype(float)
TABLES = {
    "continuous": [Z[0], Z[1], LEVEL],
    "two numbers tell the rows apart": [Z[0].round(4), Z[1].round(4), LEVEL],
    "replicates": [np.tile(Z[0, ::2], 2), np.tile(Z[1, ::2], 2), LEVEL],
    "discrete": [Z[0].round(), Z[1].round(1), LEVEL],
    "balanced": np.indices((10, 10, 4, 25)).reshape(4, -1)[:3].astype(float),
}


@pytest.mark.parametrize("columns", TABLES.values(), ids=TABLES)
def test_a_long_table_has_one_layout_however_it_is_written(columns):
    rng, x, is_factor = np.random.default_rng(1), np.column_stack(columns), np.arange(3) == 2
    rows, across = rng.permutation(len(x)), np.array([1, 2, 0])
    respelt = np.c_[3 * x[:, :2] + 1, rng.permutation(5)[x[:, 2].astype(int)]]
    order, first = canonical_layout(Sample(Z[3], x, is_factor))
    other, second = canonical_layout(
        Sample(Z[3, rows], respelt[rows][:, across], is_factor[across])
    )
    assert_array_equal(np.sort(order), np.arange(len(x)))
    assert_array_equal(rows[other], order)
    assert_array_equal(across[second], first)
    # The response may order equal rows, and no others.
    if columns is not TABLES["balanced"]:
        assert_array_equal(x[canonical_layout(Sample(-Z[0], x, is_factor))[0]], x[order])
