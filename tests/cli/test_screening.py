"""What the command does about rows and columns that are not data."""

import numpy as np
import pandas as pd
import pytest


def save(data):
    data.to_csv("houses.csv", index=False)


def test_subtotals_stop_the_run_until_they_are_dropped_or_kept(houses, command, read, assert_holds):
    houses = houses.sort_values("district")
    parts = []
    for name, rows in houses.groupby("district"):
        parts += [rows, rows[["area", "price"]].agg(["sum"]).assign(district=f"All of {name}")]
    save(pd.concat(parts))
    assert "All of North" in command.refusal()
    table, notes = read(*command.corrected())
    assert_holds(table, houses)
    assert "Skipped 3 rows of sums" in notes
    assert len(read("--totals", "keep")[0].target) == len(read("--skip-footer=0")[0].target) == 63


def test_a_row_number_that_tells_nothing_is_left_out(houses, read, assert_holds):
    save(houses.assign(no=np.arange(1, 61)))
    assert_holds(read()[0], houses)
    assert "no" in read("--include", "no")[0].features


@pytest.mark.parametrize("first", [1, 5001])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_row_number_that_ranks_the_target_stops_the_run(houses, command, first, shuffled):
    data = houses.sort_values("price", ascending=False).assign(no=first + np.arange(60))
    save(data.sort_index() if shuffled else data)
    assert command.corrected()[-2:] == ["--exclude", "no"]


def test_a_count_with_a_trend_is_not_left_out_unasked(houses, command, read):
    data = houses.assign(price=houses["price"] + 40 * houses.index)
    save(data.assign(step=houses.index))
    assert "give it as --time" in command.refusal()
    assert list(read("--exclude", "area", "district", "slope")[0].features) == ["step"]
    save(data.assign(year=1950 + houses.index))
    assert "year" in read()[0].features


def test_a_column_computed_from_the_target_stops_the_run(houses, command, read):
    save(houses.assign(rate=(houses["price"] / houses["area"]).round(2)).iloc[:, ::-1])
    assert "from 'rate' and 'area'" in command.refusal()
    assert command.corrected()[-2:] == ["--exclude", "rate"]
    assert "rate" in read("--include", "rate")[0].features
