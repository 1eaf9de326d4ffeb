"""Put columns on a common scale, and build the explicit features of the mean."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import comb
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.special import ndtri

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.sample import Sample

MAX_PAIRED = 15  # with more columns than this, products of all pairs are too many
TAIL = 4.0  # scaled values beyond this are compressed
_GRID = np.linspace(0.02, 0.98, 25)


@dataclass(frozen=True)
class Warp:
    """A monotone map of a numeric column to mean 0 and spread 1, which evens out skew."""

    origin: float
    knee: float  # linear within a knee of the origin, logarithmic beyond; inf for no warp
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def learn(cls, values: Array) -> "Warp":
        # Distinct values only: a sentinel or a heap at zero then counts once.
        distinct = np.unique(values)
        if len(distinct) < 8:
            return cls(0.0, np.inf, values.mean(), np.ptp(values) / 3 or 1.0)
        bulk = np.quantile(distinct, _GRID, method="nearest")
        quartiles = bulk[18] - bulk[6]
        shapes = [cls(bulk[12], np.inf)] + [
            cls(origin, quartiles * knee)
            for origin in bulk[[0, 12, -1]]
            for knee in (1.0, 0.3, 0.1, 0.03)
        ]
        normality = np.corrcoef([ndtri(_GRID)] + [shape(bulk, np.inf) for shape in shapes])[0, 1:]
        normality[0] += 0.02  # a warp must earn its place: it bends linear structure
        best = shapes[int(np.argmax(normality))]
        warped = best(bulk, np.inf)
        spread = min(warped.std(), 1.3 * (warped[18] - warped[6]))
        return cls(best.origin, best.knee, warped[12], spread)

    def __call__(self, values: Array, tail: float = TAIL) -> Array:
        shifted = values - self.origin
        bent = shifted if np.isinf(self.knee) else np.arcsinh(shifted / self.knee)
        scaled = (bent - self.centre) / self.spread
        far = np.abs(scaled) > tail
        scaled[far] = np.sign(scaled[far]) * (tail + np.log1p(np.abs(scaled[far]) - tail) / 2)
        return scaled


@dataclass(frozen=True)
class Columns:
    """How the columns of a design become coordinates and features.

    Columns are numbered as in the sample. Constant columns and repeats of an earlier column
    get no coordinate.
    """

    warps: dict[int, Warp]
    levels: dict[int, int]  # of each factor
    waves: dict[int, int]  # cosines that a numeric column has values enough for
    low: Array  # range of the numeric coordinates
    high: Array
    mean: Array  # of the raw columns
    deviation: Array

    @classmethod
    def learn(cls, sample: Sample, rows: IntArray) -> "Columns":
        """Learn the scales from `rows`; a column too sparse to vary there is read in full."""
        warps, levels, waves, ranges, moments = {}, {}, {}, [], []
        seen: dict[bytes, int] = {}
        for j, whole in enumerate(sample.x.T):
            values = whole[rows] if np.ptp(whole[rows]) > 0 else whole
            twin = seen.setdefault(values.tobytes(), j)
            if np.ptp(values) == 0 or (twin != j and np.array_equal(whole, sample.x[:, twin])):
                continue
            if sample.is_factor[j] and whole.max() > 1:
                levels[j] = int(whole.max()) + 1
                continue
            warps[j] = Warp.learn(values)
            waves[j] = len(np.unique(values)) - 2
            ranges.append(warps[j](np.array([values.min(), values.max()])))
            moments.append((values.mean(), values.std()))
        low, high = np.reshape(ranges, (-1, 2)).T
        mean, deviation = np.reshape(moments, (-1, 2)).T
        return cls(warps, levels, waves, low, high, mean, deviation)

    def straightened(self, x: Array) -> "Columns":
        """Without the warps that even out skew, and with the ranges of `x`.

        The unit is two standard deviations, so that a long tail is not compressed.
        """
        warps = {
            j: warp if np.isinf(warp.knee) else Warp(mean, np.inf, 0.0, 2 * deviation)
            for (j, warp), mean, deviation in zip(
                self.warps.items(), self.mean, self.deviation, strict=True
            )
        }
        scaled = np.column_stack([warp(x[:, j]) for j, warp in warps.items()])
        low, high = np.minimum(scaled.min(axis=0), -0.1), np.maximum(scaled.max(axis=0), 0.1)
        return replace(self, warps=warps, low=low, high=high)

    @cached_property
    def warped(self) -> BoolArray:
        return np.isfinite([warp.knee for warp in self.warps.values()])

    @cached_property
    def owner(self) -> IntArray:
        """The column behind each coordinate: numeric ones first, then the levels of factors."""
        indicators = [j for j, count in self.levels.items() for _ in range(count)]
        return np.array([*self.warps, *indicators], dtype=np.intp)

    @property
    def numeric(self) -> int:
        return len(self.warps)

    def coordinates(self, x: Array) -> Array:
        parts = [warp(x[:, j]) for j, warp in self.warps.items()]
        indicators = [x[:, j, None] == np.arange(count) for j, count in self.levels.items()]
        return side_by_side([*parts, *indicators], len(x)).astype(float, copy=False)

    def lines(self, x: Array, coordinates: Array) -> Array:
        """Linear features: the numeric coordinates, and raw columns where these differ."""
        bent = self._bent
        raw = (x[:, self.owner[: self.numeric][bent]] - self.mean[bent]) / self.deviation[bent]
        return np.hstack([coordinates[:, : self.numeric], raw])

    @cached_property
    def _bent(self) -> BoolArray:
        return self.warped | (self.low < -TAIL) | (self.high > TAIL)

    @property
    def pairs(self) -> int:
        """The number of `products`."""
        return comb(self.numeric, 2) if self.numeric <= MAX_PAIRED else 0

    def products(self, coordinates: Array) -> Array:
        """Products of pairs of numeric coordinates."""
        first, second = np.triu_indices(self.numeric if self.pairs else 0, 1)
        return (coordinates.T[first] * coordinates.T[second]).T

    def curve(self, coordinates: Array, column: int, size: int) -> Array:
        """A basis for any function of one column: a line, a parabola and waves; or its levels."""
        own = coordinates[:, self.owner == column]
        if column in self.levels or self.waves[column] == 0:
            return own
        waves = self.basis(coordinates, column, min(self.waves[column], size - 2) + 1)[:, 1:]
        return side_by_side([own, (own**2 - 1) / 3, waves], len(own))

    def basis(self, coordinates: Array, column: int, size: int) -> Array:
        """A constant and the slowest cosines over the range of a column, or a factor's levels."""
        own = coordinates[:, self.owner == column]
        if column in self.levels:
            return own[:, :size]
        position = int(np.argmax(self.owner == column))
        # Thin tails are squeezed, so that the waves go where the rows are.
        value, low, high = (
            np.tanh(u / 3) for u in (own[:, 0], self.low[position], self.high[position])
        )
        unit = (value - low) / (high - low)
        return chebvander(np.cos(np.pi * np.clip(unit, 0, 1)), size - 1)


def side_by_side(parts: list[Array], rows: int) -> Array:
    """Like `column_stack`, but each column is contiguous, as the work goes by columns."""
    nothing: Any = np.empty((0, rows), np.float32)  # leaves the precision to the parts
    columns: Array = np.vstack([nothing, *(part.T for part in parts)])
    return columns.T


def row_products(first: Array, second: Array) -> Array:
    """Every column of `first` times every column of `second`."""
    return (first.T[:, None] * second.T).reshape(-1, len(first)).T


def cosines(unit: Array, count: int) -> Array:
    """cos(k pi unit) for k = 1..count, along a new last axis."""
    return np.asarray(chebvander(np.cos(np.pi * unit), count), float)[..., 1:]
