"""Columns on a common scale, and bases for functions of one of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from errorfloor.core.arrays import Array

TAIL = 4.0  # scaled values beyond this are compressed
GRID = np.linspace(0.02, 0.98, 25)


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
        far = np.abs(scaled) > tail
        scaled[far] = np.sign(scaled[far]) * (tail + np.log1p(np.abs(scaled[far]) - tail) / 2)
        return scaled


class Ranks:
    """The distribution function of some values, with ties at their mid-rank."""

    def __init__(self, values: Array) -> None:
        distinct, counts = np.unique(values, return_counts=True)
        every = np.unique(np.linspace(0, len(distinct) - 1, 200).astype(int))
        self.knots = distinct[every], ((np.cumsum(counts) - counts / 2) / len(values))[every]

    def __call__(self, values: Array) -> Array:
        return np.interp(values, *self.knots)


class Number:
    """The coordinate of a numeric column, or of a factor with two levels."""

    def __init__(self, values: Array) -> None:
        self.warp, self.waves = Warp.of(values), len(np.unique(values)) - 2
        self.ranks = Ranks(self.warp(values))
        self.low, self.high = np.tanh(self.warp(np.array([values.min(), values.max()])) / 3)

    def __call__(self, values: Array) -> Array:
        return self.warp(values)[:, None]

    def curve(self, own: Array, size: int) -> Array:
        """A line, a parabola and waves, scaled so that a ridge prefers the smooth ones."""
        if self.waves == 0:
            return own
        # Thin tails are squeezed, so that the waves go where the rows are.
        unit = np.clip((np.tanh(own[:, 0] / 3) - self.low) / (self.high - self.low), 0, 1)
        count = min(self.waves, size - 2)
        waves = cosines(unit, count) * 2 / np.arange(2, count + 2) ** 2
        return np.hstack([own, (own**2 - 1) / 3, waves])

    def harmonics(self, own: Array, size: int) -> Array:
        """Up to `size` nearly uncorrelated functions, the smoothest first."""
        return cosines(self.ranks(own[:, 0]), min(size, self.waves + 1))


class Levels:
    """Indicators of at most `most` levels of a factor, the commonest first."""

    def __init__(self, values: Array, most: int) -> None:
        counts = pd.Series(values).value_counts(sort=False)
        self.levels = counts.sort_values(ascending=False, kind="stable").index.to_numpy()[:most]

    def __call__(self, values: Array) -> Array:
        return np.asarray(values[:, None] == self.levels, dtype=float)

    def curve(self, own: Array, size: int) -> Array:
        return own

    def harmonics(self, own: Array, size: int) -> Array:
        return own[:, :size]


Coordinate = Number | Levels


def side_by_side(parts: list[Array], rows: int) -> Array:
    """Like `column_stack`, but each column is contiguous, as the work goes by columns."""
    nothing: Any = np.empty((0, rows), np.float32)  # leaves the precision to the parts
    columns: Array = np.vstack([nothing, *(part.T for part in parts)])
    return columns.T


def row_products(first: Array, second: Array) -> Array:
    """Every column of `first` times every column of `second`."""
    return (first.T[:, None] * second.T).reshape(-1, len(first)).T


def cosines(unit: Array, count: int) -> Array:
    """cos(k pi unit) for k = 1..count, one a column."""
    angles = np.outer(np.arange(1, count + 1, dtype=np.float32), (np.pi * unit).astype(np.float32))
    waves: Array = np.cos(angles).T
    return waves
