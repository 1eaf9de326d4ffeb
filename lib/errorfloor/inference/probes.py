"""Probes: families of test functions that an omitted effect may resemble."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.inference.analysis import Method
from errorfloor.inference.coordinates import Levels, Number, cosines, row_products, side_by_side
from errorfloor.inference.nuisance import NEGLIGIBLE, closer_predictions, ridge

# The share of the level that each kind of effect gets. Simple kinds are the likelier.
SHARES = {
    "a straight line": 0.27,
    "a bend": 0.12,
    "a curve": 0.2,
    "an interaction": 0.17,
    "a corner": 0.07,
    "a local interaction": 0.07,
    "a fine pattern": 0.03,
    "a three-way interaction": 0.07,
}
LEARNING_ROWS = 4000
WAVES = 12
MAX_PER_KIND = 160  # functions of one kind of interaction
MAX_CURVES = 720
LEVELS_IN_ALL = 1000  # shared among the factors, each of which gets 8 to 200


class Probe(NamedTuple):
    """A few functions, of unit scale, that are tested together."""

    kind: str
    values: Array


class Ranks:
    """The distribution function of some values, with ties at their mid-rank."""

    def __init__(self, values: Array) -> None:
        distinct, counts = np.unique(values, return_counts=True)
        every = np.unique(np.linspace(0, len(distinct) - 1, 200).astype(int))
        self.knots = distinct[every], ((np.cumsum(counts) - counts / 2) / len(values))[every]

    def __call__(self, values: Array) -> Array:
        return np.interp(values, *self.knots)


@dataclass
class Shapes:
    """Functions of one column, from which the probes are multiplied."""

    line: Array  # a factor has one a level
    bend: Array
    waves: Array
    tails: Array  # indicators of the low and the high end


class Residualiser:
    """The shapes of one column, less what the kept columns predict of them.

    A probe that the kept columns predict would also pick up any misfit in those columns.
    """

    def __init__(self, is_factor: bool, own: Array, fitted: Array) -> None:
        self.is_factor = is_factor
        self.centre, spread = (own - fitted).mean(axis=0), (own - fitted).std(axis=0)
        # What is left of a function of the kept columns is rounding, not information.
        self.scale = np.where(spread > NEGLIGIBLE * own.std(axis=0), spread, np.inf)
        self.ranks, self.fit_ranks = Ranks(own[:, 0]), Ranks(fitted[:, 0])
        self.fit_waves = int(24 * min(fitted[:, 0].var() / (own[:, 0].var() or 1.0), 1) ** 2)
        raw, basis = self._raw(own), self._basis(fitted)
        self.correction = np.linalg.lstsq(basis, raw, rcond=1e-6)[0]

    def __call__(self, own: Array, fitted: Array) -> Shapes:
        line = _compact((own - fitted - self.centre) / self.scale)
        if self.is_factor:
            return Shapes(line, line[:, :0], line[:, :0], line[:, :0])
        rest = _compact(self._raw(own) - self._basis(fitted) @ self.correction)
        rest *= np.isfinite(self.scale[0])
        return Shapes(line, rest[:, :1], rest[:, 3:], rest[:, 1:3])

    def _raw(self, own: Array) -> Array:
        rank = self.ranks(own[:, 0])
        tails = 2.3 * np.column_stack([rank < 0.25, rank > 0.75])
        return np.column_stack([own[:, 0] ** 2, tails, 2**0.5 * cosines(rank, WAVES)])

    def _basis(self, fitted: Array) -> Array:
        powers = fitted[:, :1] ** np.arange(3 if self.fit_waves else 1)
        return np.hstack([powers, cosines(self.fit_ranks(fitted[:, 0]), self.fit_waves)])


class Probes:
    """Test functions for the effect of the `dropped` columns, beside the `kept` ones.

    The sample's rows are in random order. List the kept columns by falling relevance:
    interactions go to the first ones.
    """

    def __init__(
        self, sample: Sample, dropped: Sequence[int], kept: Sequence[int], method: Method
    ) -> None:
        # Gaps that a dropped column shares with a kept one then belong to the kept one.
        completed, owner = sample.columns([*kept, *dropped]).completed()
        self.x, self.fine = completed.x, len(sample) >= 1500
        rows = np.arange(min(len(sample), LEARNING_ROWS))
        self.columns = _coordinate_maps(completed)
        by_owner = sorted(self.columns, key=owner.__getitem__)
        self.kept = [j for j in by_owner if owner[j] < len(kept)]
        self.dropped = [j for j in by_owner if owner[j] >= len(kept)]
        if not self.dropped:
            return
        own = self._coordinates(rows)
        dictionary = self._dictionary(own, len(rows))
        self.ridge = ridge(dictionary, np.hstack([own[j] for j in self.dropped]))
        self.closer: dict[int, Array] = {}
        given = replace(sample.columns(kept), dependence=Dependence())
        for j, (values, fitted) in self._inputs(rows).items():
            if j in self.dropped and isinstance(self.columns[j], Number) and values.var():
                target = replace(given, y=self.columns[j](self.x[:, j])[:, 0])
                share = float(np.mean((values - fitted) ** 2) / values.var())
                if (closer := closer_predictions(target, share, method)) is not None:
                    self.closer[j] = closer
        self.residualisers = {
            j: Residualiser(isinstance(self.columns[j], Levels), *inputs)
            for j, inputs in self._inputs(rows).items()
        }

    def __call__(self, rows: IntArray) -> list[Probe]:
        """The test functions at some rows of the sample."""
        if not self.dropped:
            return []
        shapes = {j: self.residualisers[j](*inputs) for j, inputs in self._inputs(rows).items()}
        return [probe for probe in self._multiply(shapes) if probe.values.shape[1]]

    def _coordinates(self, rows: IntArray) -> dict[int, Array]:
        x = self.x[rows]
        return {j: column(x[:, j]) for j, column in self.columns.items()}

    def _inputs(self, rows: IntArray) -> dict[int, tuple[Array, Array]]:
        """The coordinates of each column, and what the kept columns predict of a dropped one."""
        own, (intercepts, slopes) = self._coordinates(rows), self.ridge
        ends = np.cumsum([own[j].shape[1] for j in self.dropped])
        parts = np.split(intercepts + self._dictionary(own, len(rows)) @ slopes, ends, axis=1)
        fitted = dict(zip(self.dropped, parts, strict=False))
        fitted |= {j: predictions[rows, None] for j, predictions in self.closer.items()}
        wanted = self.dropped + self.kept[: MAX_PER_KIND // 4]
        return {j: (own[j], fitted.get(j, np.zeros_like(own[j]))) for j in wanted}

    def _dictionary(self, own: dict[int, Array], nobs: int) -> Array:
        """Functions of the kept columns, from which a dropped one is predicted."""
        size = int(np.clip(200 // max(len(self.kept), 1), 3, 14))
        curves = [self.columns[j].curve(own[j], size) for j in self.kept]
        numeric = [own[j] for j in self.kept if isinstance(self.columns[j], Number)]
        return side_by_side([*curves, *(a * b / 4 for a, b in combinations(numeric[:10], 2))], nobs)

    def _multiply(self, shapes: dict[int, Shapes]) -> Iterator[Probe]:
        own = [shapes[j] for j in self.dropped]
        waves = int(np.clip(MAX_CURVES // max(len(own), 1), 0, WAVES))
        for column in own:
            yield Probe("a straight line", column.line)
            yield Probe("a bend", column.bend)
            yield Probe("a curve", column.waves[:, : waves // 3])
            yield Probe("a curve", column.waves[:, :waves])
        if len(own) > 1:
            yield Probe("a straight line", np.hstack([column.line[:, :1] for column in own]))
        # The second column runs slowest, so that every dropped column gets its best partners.
        partners = [shapes[j] for j in self.kept if j in shapes]
        pairs = [(a, b) for b in partners for a in own] + list(combinations(own, 2))
        triples = ((a, b, c) for b, c in combinations(partners[:7], 2) for a in own)
        for a, b in pairs[: 4 * MAX_PER_KIND]:
            yield Probe("an interaction", row_products(a.line[:, :8], b.line[:, :8]))
        for a, b in pairs[: MAX_PER_KIND // 4]:
            for corner in row_products(a.tails, b.tails + 0.575).T:
                yield Probe("a corner", corner[:, None])
        for a, b in pairs[: MAX_PER_KIND // 9]:
            yield Probe("a local interaction", row_products(_smooth(a, 3), _smooth(b, 3)))
        for a, b in pairs[: 5 * self.fine]:
            yield Probe("a fine pattern", row_products(_smooth(a, 7), _smooth(b, 7)))
        for a, b, c in [*islice(triples, MAX_PER_KIND // 2), *islice(combinations(own, 3), 60)]:
            yield Probe("a three-way interaction", _side(a) * _side(b) * _side(c))


def _coordinate_maps(sample: Sample) -> dict[int, Number | Levels]:
    """A map for each column that varies. One too sparse to vary in the first rows is read whole."""
    most = int(np.clip(LEVELS_IN_ALL // max(sample.is_factor.sum(), 1), 8, 200))
    maps: dict[int, Number | Levels] = {}
    for j, whole in enumerate(sample.x.T):
        values = whole[:LEARNING_ROWS] if np.ptp(whole[:LEARNING_ROWS]) else whole
        if np.ptp(values):
            many = sample.is_factor[j] and whole.max() > 1
            maps[j] = Levels(values, most) if many else Number(values)
    return maps


def _compact(values: Array) -> Array:
    """A probe need not be exact, and hundreds are multiplied from these."""
    return np.asfortranarray(values, np.float32)


def _smooth(shapes: Shapes, count: int) -> Array:
    return shapes.waves[:, :count] if shapes.waves.shape[1] else shapes.line[:, :count]


def _side(shapes: Shapes) -> Array:
    """Bounded, since the product of three lines is all tails."""
    return 1.4 * np.tanh(1.5 * shapes.line[:, :1])
