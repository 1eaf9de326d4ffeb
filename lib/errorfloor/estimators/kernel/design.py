"""The features as the covariance sees them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from errorfloor.core.arrays import Array, IntArray, centred
from errorfloor.core.dependence import Dependence
from errorfloor.core.parallel import map_tasks
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.columns import (
    FUNCTIONS,
    KNOTS,
    NOISE_LEVELS,
    Factor,
    Number,
    Places,
    Source,
    padded,
)
from errorfloor.estimators.kernel.cycles import FEWEST_VALUES, find_periods

RESOLUTIONS = (4, 16, 64, 256)  # bins of the ranks, in which a warp can be steeper or flatter
SCREENING_ROWS = 30_000
SLOW_CURVES = [0, 3, 4, 5]
DITHER = 0.01, 0.35  # the least worth adding, and the most, over the variance of y


class Feature(NamedTuple):
    """An encoded column."""

    source: Source
    reader: Any  # a Number or a Factor
    places: Places


class Knots(NamedTuple):
    """An encoding as arrays, for compiled code.

    Attributes
    ----------
    counts, basis : for each number, how many knots it has, and its `Number.basis`
    widths, bins : for each number and step between knots, the rise in rank, and in each resolution
        the step's place among the warp's bins
    shares, rest : for each factor, its `Factor.shares` and the place of the last of them
    """

    counts: IntArray
    basis: Array
    widths: Array
    bins: Array
    shares: Array
    rest: IntArray


@dataclass(frozen=True)
class Encoding:
    """How each feature is read. `sources` are those of the numbers, and then of the factors."""

    sources: list[Source]
    numbers: list[Number]
    factors: list[Factor]

    def __call__(self, sample: Sample, order: IntArray) -> "Design":
        places = [read(source.read(sample.x, order)) for source, read in self.readers]
        return Design.of(self, places, sample, order)

    @property
    def readers(self) -> list[tuple[Source, Number | Factor]]:
        """Each source, with what reads it."""
        readers: list[Number | Factor] = [*self.numbers, *self.factors]
        return list(zip(self.sources, readers, strict=True))

    @cached_property
    def knots(self) -> Knots:
        ranks = np.array([padded(n.ranks) for n in self.numbers]).reshape(-1, KNOTS + 1)
        widths, sizes = np.diff(ranks), np.array(RESOLUTIONS)
        middles = ranks[:, :-1] + widths / 2
        shares = np.zeros((len(self.factors), NOISE_LEVELS))
        for row, factor in zip(shares, self.factors, strict=True):
            row[: len(factor.shares)] = factor.shares
        return Knots(
            np.array([len(number.knots) for number in self.numbers], np.intp),
            np.array([number.basis for number in self.numbers]).reshape(-1, KNOTS + 1, FUNCTIONS),
            widths,
            (sizes.cumsum() - sizes + middles[..., None] * sizes).astype(np.uint16),
            shares,
            np.array([len(factor.shares) - 1 for factor in self.factors], np.intp),
        )


@dataclass(frozen=True)
class Design:
    """An encoded sample, in some order. `places` has a column for each source.

    `y` has a column for each response. It is centred, and its total variance is 1 in its `unit`.
    """

    encoding: Encoding
    y: Array
    unit: float
    places: Places
    dependence: Dependence
    weights: Array | None

    @classmethod
    def of(
        cls, encoding: Encoding, places: list[Places], sample: Sample, order: IntArray
    ) -> "Design":
        y, weights = centred(sample.responses[order]), None
        unit = float(np.sqrt(np.vdot(y, y) / len(y)))
        if sample.weights is not None:
            # Weighted rows are as precise, in all, as their effective number of unweighted ones.
            w = sample.weights[order]
            weights = w * w.sum() / (w @ w)
        table = np.stack(places, axis=1) if places else np.zeros((len(y), 0), np.float32)
        return cls(encoding, y / (unit or 1.0), unit, table, sample.dependence.rows(order), weights)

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

    def features(self, columns: IntArray) -> dict[Source, Feature]:
        """The features of some of the sample's columns, which are numbered anew."""
        new = {column: j for j, column in enumerate(columns.tolist())}
        found = [
            Feature(source._replace(column=new[source.column]), reader, places)
            for (source, reader), places in zip(self.encoding.readers, self.places.T, strict=True)
            if source.column in new
        ]
        return {feature.source: feature for feature in found}


def encode(
    sample: Sample,
    order: IntArray,
    columns: IntArray,
    n_jobs: int = 1,
    known: Mapping[Source, Feature] = {},
    search: bool = True,
) -> Design:
    """The design of the rows and columns in the given orders, without constant features.

    Gaps get flags, and cycles get phases: those that a `search` finds, or else the `known` ones.
    """

    def encoded(source: Source) -> Feature:
        if source in known:
            return known[source]
        values = source.read(sample.x, order)
        labels = Factor.of(values) if sample.is_factor[source.column] else None
        reader = labels if labels and labels(values).max() > 1 else Number.of(values, labels)
        return Feature(source, reader, reader(values))

    sources, patterns = [], set()
    has_gaps = np.isnan(sample.x.max(axis=0))
    for j in columns.tolist():
        sources.append(Source(j))
        if has_gaps[j] and (pattern := np.isnan(sample.x[:, j]).tobytes()) not in patterns:
            patterns.add(pattern)
            sources.append(Source(j, is_flag=True))
    threads = n_jobs if len(sample) > SCREENING_ROWS else 1
    features = map_tasks(encoded, sources, threads, "Encoding")
    numbers = [f for f in features if isinstance(f.reader, Number) and len(f.reader.knots) > 1]
    factors = [f for f in features if isinstance(f.reader, Factor)]
    phases = _cycles(numbers, sample, order, n_jobs) if search else [s for s in known if s.period]
    numbers += map(encoded, phases)
    readers = ([feature.reader for feature in some] for some in (numbers, factors))
    encoding = Encoding([feature.source for feature in numbers + factors], *readers)
    return Design.of(encoding, [feature.places for feature in numbers + factors], sample, order)


def at_places(table: Array, places: Places) -> Array:
    """A table with a row for each knot, by linear interpolation."""
    knot = places.astype(np.intp)
    rise = np.diff(table, axis=0).take(knot, axis=0)
    return table.take(knot, axis=0) + (places - knot)[:, None] * rise


def _cycles(numbers: list[Feature], sample: Sample, order: IntArray, n_jobs: int) -> list[Source]:
    """The cycles in what slow curves of all the numbers leave of y."""
    rows = order[:SCREENING_ROWS]
    candidates = [f for f in numbers if len(f.reader.knots) >= FEWEST_VALUES]
    if not candidates:
        return []
    curves = np.hstack(
        [at_places(f.reader.basis[:, SLOW_CURVES], f.places[: len(rows)]) for f in numbers]
    )
    y = centred(sample.responses[rows])
    y = y[:, y.var(axis=0).argmax()] / (np.abs(y).max() or 1.0)
    residuals = y - curves @ np.linalg.solve(
        curves.T @ curves + np.eye(curves.shape[1]), y @ curves
    )

    def phases(feature: Feature) -> list[Source]:
        values = feature.source.read(sample.x, rows) / feature.reader.unit
        periods = find_periods(values[~np.isnan(values)], residuals[~np.isnan(values)])
        return [feature.source._replace(period=period * feature.reader.unit) for period in periods]

    return [source for found in map_tasks(phases, candidates, n_jobs, "Cycles") for source in found]
