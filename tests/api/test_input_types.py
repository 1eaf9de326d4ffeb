"""Columns and durations in the types that other libraries hand over."""

from datetime import time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import errorfloor as ef

Y = np.random.default_rng(0).normal(size=48)
X = np.arange(48.0) % 7


def test_long_polars_identifiers_with_a_gap_stay_distinct():
    ids = [None, *(10**18 + row // 2 for row in range(1, 48))]
    data = pl.DataFrame({"y": Y, "x": X, "id": ids})
    for groups in ("id", data["id"]):
        model = ef.ErrorFloor.from_formula("y ~ x", data, groups=groups, missing="drop")
        assert model.data.grouping.count == 24


@pytest.mark.parametrize("kind", [object, pd.ArrowDtype(pa.decimal128(6, 2))])
def test_decimals_are_numbers(kind):
    column = pd.Series([None, *(Decimal(row) / 4 for row in range(1, 48))], dtype=kind)
    np.testing.assert_array_equal(
        ef.ErrorFloor(Y, column).exog[:, 0], [np.nan, *np.arange(1, 48) / 4]
    )


@pytest.mark.parametrize("kind", [object, pd.ArrowDtype(pa.time64("us"))])
def test_times_of_day_are_durations(kind):
    column = pd.Series([None, *(time(row // 2, row % 2 * 30) for row in range(1, 48))], dtype=kind)
    np.testing.assert_allclose(
        ef.ErrorFloor(Y, column).exog[:, 0], [np.nan, *np.arange(1, 48) / 48]
    )


def with_gap(gap):
    dates = pd.date_range("2000-01-01", periods=48, freq="100D")
    return ef.ErrorFloor(Y, X, time=dates, gap=gap).data.grouping.gap


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("gap", "days"),
    [
        ("1 week", 7),
        ("7d", 7),
        ("2W", 14),
        ("1.5 days", 1.5),
        ("1d 12H", 1.5),
        ("P7D", 7),
        ("90 min", 1 / 16),
        ("12 months", 365.25),
    ],
)
def test_gaps_in_words(gap, days):
    assert with_gap(gap) == pytest.approx(days)


def test_m_is_neither_minutes_nor_months():
    with pytest.raises(ValueError, match="minutes or months"):
        with_gap("1m")
