"""Columns on a common scale, and bases for functions of one of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from errorfloor.core.arrays import Array

TAIL = 4.0  # scaled values beyond this are compressed
GRID = np.linspace(0.02, 0.98, 25)
CELLS = 1024  # of the table in which ranks are looked up


class Source(NamedTuple):
    """A column with its gaps filled by `median` or, as a flag, the indicator of those gaps."""

    column: int
    median: float = 0.0
    is_flag: bool = False

    def __call__(self, x: Array) -> Array:
        gaps = np.isnan(values := x[:, self.column])
        return gaps.astype(float) if self.is_flag else np.where(gaps, self.median, values)


@dataclass(frozen=True)
class Warp:
    """A monotone map of a numeric column to mean 0 and spread 1, which evens out skew."""

    origin: float
    knee: float  # linear within a knee of the origin, logarithmic beyond; inf for no warp
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, values: Array) -> "Warp":
        # Distinct values only: a sentinel or a heap at zero then counts once.
        distinct = np.unique(values)
        if len(distinct) < 8:
            return cls(0.0, np.inf, values.mean(), np.ptp(values) / 3)
        bulk = np.quantile(distinct, GRID, method="nearest")
        quartiles = bulk[18] - bulk[6]
        shapes = [cls(bulk[12], np.inf, 0.0, quartiles)] + [
            cls(origin, quartiles * knee)
            for origin in bulk[[0, 12, -1]]
            for knee in (1.0, 0.3, 0.1, 0.03)
        ]
        normality = np.corrcoef([ndtri(GRID)] + [shape(bulk, np.inf) for shape in shapes])[0, 1:]
        normality[0] += 0.02  # a warp must earn its place: it bends linear structure
        best = shapes[int(np.argmax(normality))]
        warped = best(bulk, np.inf)
        spread = min(warped.std(), 1.3 * (warped[18] - warped[6]))
        return cls(best.origin, best.knee, warped[12] * best.spread, spread * best.spread)

    def __call__(self, values: Array, tail: float = TAIL) -> Array:
        shifted = values - self.origin
        bent = shifted if np.isinf(self.knee) else np.arcsinh(shifted / self.knee)
        scaled = (bent - self.centre) / self.spread
        if (far := np.abs(scaled) > tail).any():
            scaled[far] = np.sign(scaled[far]) * (tail + np.log1p(np.abs(scaled[far]) - tail) / 2)
        return scaled


class Ranks:
    """The distribution function of some values, with ties at their mid-rank."""

    def __init__(self, values: Array) -> None:
        distinct, counts = np.unique(values, return_counts=True)
        every = np.unique(np.linspace(0, len(distinct) - 1, 200).astype(int))
        ranks = (np.cumsum(counts) - counts / 2) / len(values)
        # An even grid needs no search.
        self.low, self.step = float(distinct[0]), float(np.ptp(distinct)) / CELLS or 1.0
        grid = self.low + self.step * np.arange(CELLS + 2)
        self.table = single(np.interp(grid, distinct[every], ranks[every]))
        self.slopes = np.diff(self.table)

    def __call__(self, values: Array) -> Array:
        place = single(((values - self.low) / self.step).clip(0, CELLS))
        whole = np.floor(place)
        cell = whole.astype(np.intp)
        return self.table.take(cell) + (place - whole) * self.slopes.take(cell)


class Number:
    """The coordinate of a numeric column, or of a factor with two levels."""

    def __init__(self, values: Array) -> None:
        self.warp, self.waves = Warp.of(values), len(np.unique(values)) - 2
        warped = self.warp(values)
        self.ranks = Ranks(warped)
        self.low, self.high = np.tanh(np.array([warped.min(), warped.max()]) / 3).tolist()

    def __call__(self, values: Array) -> Array:
        return single(self.warp(values))[:, None]


class Levels:
    """Indicators of at most `most` levels of a factor, the commonest first."""

    def __init__(self, values: Array, most: int) -> None:
        codes, levels = pd.factorize(values)
        self.levels = single(levels[np.argsort(-np.bincount(codes), kind="stable")[:most]])

    def __call__(self, values: Array) -> Array:
        return single((self.levels[:, None] == single(values)).T)


Coordinate = Number | Levels


class Column:
    """The `values` of a coordinate at some rows, and functions of them."""

    def __init__(self, coordinate: Coordinate, raw: Array) -> None:
        self.coordinate, self.values = coordinate, coordinate(raw)
        self.is_number = isinstance(coordinate, Number)

    @cached_property
    def rank(self) -> Array:
        assert isinstance(self.coordinate, Number)
        return self.coordinate.ranks(self.values[:, 0])

    def curve(self, size: int) -> list[Array]:
        """A line, a parabola and waves, scaled so that a ridge prefers the smooth ones."""
        number, own = self.coordinate, self.values
        if not isinstance(number, Number) or number.waves == 0:
            return [own]
        # Thin tails are squeezed, so that the waves go where the rows are.
        unit = ((np.tanh(own[:, 0] / 3) - number.low) / (number.high - number.low)).clip(0, 1)
        waves = cosines(unit, min(number.waves, size - 2))
        waves *= 2 / np.arange(2, waves.shape[1] + 2, dtype=np.float32) ** 2
        return [own, (own**2 - 1) / 3, waves]

    def harmonics(self, size: int) -> Array:
        """Up to `size` nearly uncorrelated functions, the smoothest first."""
        if not isinstance(self.coordinate, Number):
            return self.values[:, :size]
        return cosines(self.rank, min(size, self.coordinate.waves + 1))


Columns = dict[Source, Column]


def single(values: Any) -> Array:
    """In single precision: a probe need not be exact, and there are hundreds."""
    compact: Any = np.asarray(values, np.float32)
    return compact  # type: ignore[no-any-return]


def side_by_side(parts: list[Array], rows: int) -> Array:
    """Like `hstack` in single precision. Each column is contiguous, as the work goes by columns."""
    columns = [np.empty((0, rows)), *(part.T for part in parts)]
    return single(np.concatenate(columns, dtype=np.float32).T)


def row_products(first: Array, second: Array) -> Array:
    """Every column of `first` times every column of `second`."""
    return (first.T[:, None] * second.T).reshape(-1, len(first)).T


def cosines(unit: Array, count: int) -> Array:
    """cos(k pi unit) for k = 1..count, one a column."""
    angles = single(np.pi * np.arange(1, count + 1))[:, None] * single(unit)
    return np.cos(angles, out=angles).T
