"""Features that tell the time: a counter, or a date that is spread over several columns."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, IntArray, is_whole

MIN_TIMES = 24
MOST_CALENDARS = 4
GLANCE = 5000


class Unit(NamedTuple):
    """The range of a part of a date, the least that its largest value is, and its days."""

    low: int
    high: int
    reaches: int
    days: float


YEAR, QUARTER, MONTH = Unit(1600, 2200, 0, 372), Unit(1, 4, 4, 93), Unit(1, 12, 10, 31)
WEEK, YEAR_DAY = Unit(0, 53, 50, 7), Unit(1, 366, 350, 1)
DAY, HOUR = Unit(1, 31, 28, 1), Unit(0, 24, 18, 1 / 24)
CALENDARS = [
    (YEAR, MONTH, DAY, HOUR),
    (YEAR, MONTH, DAY),
    (MONTH, DAY, HOUR),
    (YEAR, YEAR_DAY, HOUR),
    (YEAR, YEAR_DAY),
    (YEAR_DAY, HOUR),
    (MONTH, DAY),
    (YEAR, MONTH),
    (YEAR, WEEK),
    (YEAR, QUARTER),
]


class Clock(NamedTuple):
    """The columns that may tell the time, and the time that they tell."""

    columns: list[int]
    time: Array


def clocks(x: Array, is_factor: BoolArray) -> Iterator[Clock]:
    """The fullest dates that whole numbers in the ranges of their parts make, then each number."""
    complete = np.flatnonzero(~is_factor & ~np.isnan(x.sum(axis=0))).tolist()
    glance = x[:: len(x) // GLANCE + 1]
    whole = {j: np.unique(glance[:, j]) for j in complete if is_whole(glance[:, j]).all()}

    def columns_of(unit: Unit) -> list[int]:
        return [
            j
            for j, values in whole.items()
            if unit.low <= values[0] and unit.reaches <= values[-1] <= unit.high
        ]

    dates = (
        Clock(list(columns), x[:, columns] @ [unit.days for unit in calendar])
        for calendar in CALENDARS
        for columns in product(*map(columns_of, calendar))
        if len(set(columns)) == len(columns)
    )
    yield from islice(dates, MOST_CALENDARS)
    yield from (Clock([j], x[:, j]) for j in complete)


def may_be_time(times: Array, counts: IntArray) -> bool:
    """Whether sorted distinct values, with these counts, are spread as times are.

    Times are whole numbers, years or all different, and fill their range about evenly.
    """
    years = YEAR.low <= times[0] and times[-1] <= YEAR.high
    if not (years or len(times) > 0.9 * counts.sum() or is_whole(times).all()):
        return False
    passed = (times / 2 - times[0] / 2) / (times[-1] / 2 - times[0] / 2)
    return bool(np.abs(counts.cumsum() / counts.sum() - passed).max() < 0.3)


def is_regular(times: Array) -> bool:
    """Whether most of the sorted distinct times follow each other at the shortest step."""
    steps = np.diff(times)
    return bool(np.mean(steps < 1.15 * steps.min()) > 0.5)  # months differ in length
