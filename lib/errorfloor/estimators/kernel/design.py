"""The features as the covariance sees them: places between knots, and codes of levels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import Array, IntArray, centred
from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.cycles import find_periods
from errorfloor.estimators.kernel.loops import interpolate

KNOTS = 257
WAVES = 6
RESOLUTIONS = (4, 16, 64, 256)  # bins of the ranks, in which a warp can be steeper or flatter
SCREENING_ROWS = 30_000
# A level has a noise variance of its own if it is among the commonest and has enough rows.
NOISE_LEVELS = 32
LEVEL_ROWS = 40
DITHER = 0.01, 0.35  # the least worth adding, and the most, over the variance of y


class Source(NamedTuple):
    """A column of the sample, or the flag of its gaps, or its phase in a cycle."""

    column: int
    is_flag: bool = False
    period: float | None = None


@dataclass(frozen=True)
class Factor:
    """A factor whose levels are numbered by falling count, and then by their first row."""

    source: Source
    numbers: IntArray
    shares: Array  # of the rows, for each level with a noise of its own and then for the rest

    @classmethod
    def of(cls, source: Source, values: Array) -> "Factor":
        codes = values.astype(np.intp)
        counts = np.bincount(codes)
        first = np.zeros(len(counts), np.intp)
        first[codes[::-1]] = np.arange(len(codes))[::-1]
        order = np.lexsort([first, -counts])
        common = min(np.count_nonzero(counts >= LEVEL_ROWS), NOISE_LEVELS - 1)
        shares = np.append(counts[order[:common]], counts[order[common:]].sum()) / len(codes)
        return cls(source, np.argsort(order), shares)

    def __call__(self, x: Array) -> Array:
        """The number of each row's level. One that is new to the factor keeps its code."""
        codes = x[:, self.source.column].astype(np.intp)
        numbers = np.append(self.numbers, np.arange(len(self.numbers), codes.max() + 1))
        return numbers[codes].astype(float)


@dataclass(frozen=True)
class Number:
    """A numeric column, with knots at its quantiles. A factor of two levels counts as one."""

    source: Source
    unit: float
    fill: float
    knots: Array
    ranks: Array
    labels: Factor | None = None

    @classmethod
    def of(cls, source: Source, x: Array, labels: Factor | None = None) -> "Number":
        values = _read(source, x, labels)
        seen = values[~np.isnan(values)]
        unit = float(np.abs(seen).max(initial=0)) or 1.0
        fill = float(np.median(seen / unit)) if len(seen) else 0.0
        ordered = np.sort(np.nan_to_num(values / unit, nan=fill))
        knots = np.unique(ordered)
        if len(knots) > KNOTS:
            knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, KNOTS).astype(np.intp)])
        ends = np.searchsorted(ordered, knots), np.searchsorted(ordered, knots, "right")
        return cls(source, unit, fill, knots, np.add(*ends) / (2 * len(ordered)), labels)

    def __call__(self, x: Array) -> Array:
        """The place of each row: the number of the knot below it, plus the way to the next."""
        values = np.nan_to_num(_read(self.source, x, self.labels) / self.unit, nan=self.fill)
        return np.interp(values, self.knots, np.arange(len(self.knots)))

    def basis(self) -> Array:
        """At each knot: the value, its gaps to the evened-out value and to the rank, and waves."""
        weights = np.diff(np.r_[0, (self.ranks[1:] + self.ranks[:-1]) / 2, 1])

        def standardised(values: Array) -> Array:
            values = values - weights @ values
            return values / np.sqrt(weights @ values**2)

        low, middle, high = np.interp([0.01, 0.5, 0.99], self.ranks, self.knots)
        inner = np.clip(self.knots, low, high) - middle
        scaled = (self.knots - middle) / (np.sqrt(weights @ inner**2) or np.ptp(self.knots))
        # Far outliers are pulled in by a logarithm, so that they do not set the scale.
        near = np.clip(scaled, -8, 8)
        value = standardised(near + np.arcsinh(scaled - near))
        evened = standardised(np.arcsinh(scaled / 1.5))
        waves = 2**0.5 * np.cos(np.pi * np.outer(np.arange(1, WAVES + 1), self.ranks))
        rows = np.vstack([value, evened - value, standardised(self.ranks) - evened, waves])
        return _padded(rows)


def _padded(values: Array) -> Array:
    """Values at the knots, with the last repeated up to one more than the most knots."""
    return values[..., np.minimum(np.arange(KNOTS + 1), values.shape[-1] - 1)]


def _read(source: Source, x: Array, labels: Factor | None) -> Array:
    values = x[:, source.column] if labels is None else labels(x)
    if source.is_flag:
        return np.isnan(values).astype(float)
    # The offset keeps a lattice away from the point where the phase wraps.
    return values if source.period is None else np.round((values / source.period + 1e-4) % 1, 7)


@dataclass(frozen=True)
class Encoding:
    """How each feature is read. Constant ones are left out."""

    numbers: list[Number]
    factors: list[Factor]

    @classmethod
    def of(cls, sample: Sample, columns: IntArray, cycles: bool = True) -> "Encoding":
        """The encoding of `columns`, in that order, with flags for gaps and phases for cycles."""
        x, numbers, factors, patterns = sample.x, [], [], set()
        for j in columns.tolist():
            labels = Factor.of(Source(j), x[:, j]) if sample.is_factor[j] else None
            if labels and labels(x).max() > 1:
                factors.append(labels)
                continue
            numbers.append(Number.of(Source(j), x, labels))
            if (gaps := np.isnan(x[:, j])).any() and gaps.tobytes() not in patterns:
                patterns.add(gaps.tobytes())
                numbers.append(Number.of(Source(j, is_flag=True), x))
        plain = cls([number for number in numbers if len(number.knots) > 1], factors)
        phases = [Number.of(source, x) for source in plain._cycles(sample)] if cycles else []
        return replace(plain, numbers=plain.numbers + phases)

    def _cycles(self, sample: Sample) -> list[Source]:
        """The cycles in what slow curves of all the numbers leave of y."""
        rows = np.arange(min(len(sample), SCREENING_ROWS))
        if not self.numbers:
            return []
        design = self(sample.rows(rows))
        curves = design.basis(rows)[:, [0, 3, 4, 5]].reshape(-1, len(rows))
        gram = curves @ curves.T + np.eye(len(curves))
        y = design.y[:, design.y.var(axis=0).argmax()]
        residuals = y - np.linalg.solve(gram, curves @ y) @ curves
        found = []
        for number in self.numbers:
            values = _read(number.source, sample.x[: len(rows)], number.labels) / number.unit
            periods = find_periods(values[~np.isnan(values)], residuals[~np.isnan(values)])
            found += [number.source._replace(period=period * number.unit) for period in periods]
        return found

    def __call__(self, sample: Sample) -> "Design":
        values = np.empty((len(self.sources), len(sample)))
        columns: list[Number | Factor] = [*self.numbers, *self.factors]
        for row, column in zip(values, columns, strict=True):
            row[:] = column(sample.x)
        places, codes = np.split(values, [len(self.numbers)])
        y, w = centred(sample.responses), sample.weights
        unit = float(np.sqrt(np.vdot(y, y) / len(y)))
        # Weighted rows are as precise, in all, as their effective number of unweighted ones.
        weights = None if w is None else w * w.sum() / (w @ w)
        return Design(self, y / (unit or 1.0), unit, places, codes, sample.dependence, weights)

    @property
    def sources(self) -> list[Source]:
        """Where each encoded column comes from: the numbers, and then the factors."""
        return [number.source for number in self.numbers] + [f.source for f in self.factors]

    @cached_property
    def basis(self) -> Array:
        """`Number.basis`, of shape (numbers, functions, knots)."""
        return np.array([n.basis() for n in self.numbers]).reshape(-1, 3 + WAVES, KNOTS + 1)

    @cached_property
    def ranks(self) -> Array:
        """The mid-rank of each knot, of shape (numbers, knots)."""
        return np.array([_padded(n.ranks) for n in self.numbers]).reshape(-1, KNOTS + 1)

    @cached_property
    def widths(self) -> Array:
        """The rise in rank from each knot to the next."""
        return np.diff(self.ranks)

    @cached_property
    def bins(self) -> IntArray:
        """For each number, step between knots and resolution, its place among the warp's bins."""
        middles, sizes = self.ranks[:, :-1] + self.widths / 2, np.array(RESOLUTIONS)
        return sizes.cumsum() - sizes + (middles[..., None] * sizes).astype(np.intp)

    @cached_property
    def shares(self) -> Array:
        """`Factor.shares`, of shape (factors, `NOISE_LEVELS`)."""
        padded = [np.pad(f.shares, (0, NOISE_LEVELS - len(f.shares))) for f in self.factors]
        return np.array(padded).reshape(-1, NOISE_LEVELS)


@dataclass(frozen=True)
class Design:
    """An encoded sample. `places` and `codes` have a row for each column.

    `y` has a column for each response. It is centred, and its total variance is 1 in its `unit`.
    """

    encoding: Encoding
    y: Array
    unit: float
    places: Array
    codes: Array
    dependence: Dependence
    weights: Array | None

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def dither(self) -> float:
        """The variance of the noise that would spread a discrete y evenly between its values.

        Without it, a Gaussian likelihood would rather pass through ties than find their mean.
        """
        steps = np.diff(np.sort(self.y[:SCREENING_ROWS], axis=0), axis=0)
        step = steps[steps > 0].min(initial=np.inf)
        variance = self.y.shape[1] * step**2 / 12
        return float(min(variance, DITHER[1])) if DITHER[0] < variance < np.inf else 0.0

    def basis(self, rows: IntArray) -> Array:
        """`Number.basis` at some rows, of shape (numbers, functions, rows)."""
        return interpolate(self.encoding.basis, self.places.take(rows, axis=1))

    @cached_property
    def noise_levels(self) -> IntArray:
        """For each factor and row, the place of its level in the flattened `Encoding.shares`."""
        rest = np.array([len(factor.shares) - 1 for factor in self.encoding.factors])[:, None]
        starts = NOISE_LEVELS * np.arange(len(rest))[:, None]
        return starts + np.minimum(self.codes, rest).astype(np.intp)
