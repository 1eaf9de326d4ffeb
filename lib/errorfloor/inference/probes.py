"""Families of functions that an omitted effect may resemble."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.columns import Columns, cosines, row_products, side_by_side
from errorfloor.estimators.kernel.prior import SPECTRA
from errorfloor.inference.guesses import NEGLIGIBLE, Guesser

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


class Shaper:
    """The shapes of one column, less what the kept columns predict of them.

    A probe that the kept columns predict would also pick up any misfit in those columns.
    """

    def __init__(self, is_factor: bool, own: Array, guessed: Array) -> None:
        self.is_factor = is_factor
        self.centre, spread = (own - guessed).mean(axis=0), (own - guessed).std(axis=0)
        # What is left of a function of the kept columns is rounding, not information.
        self.scale = np.where(spread > NEGLIGIBLE * own.std(axis=0), spread, np.inf)
        self.ranks, self.guess_ranks = Ranks(own[:, 0]), Ranks(guessed[:, 0])
        self.guess_waves = int(24 * min(guessed[:, 0].var() / (own[:, 0].var() or 1.0), 1) ** 2)
        raw, basis = self._raw(own), self._basis(guessed)
        self.correction = np.linalg.lstsq(basis, raw, rcond=1e-6)[0]

    def __call__(self, own: Array, guessed: Array) -> Shapes:
        line = _compact((own - guessed - self.centre) / self.scale)
        if self.is_factor:
            return Shapes(line, line[:, :0], line[:, :0], line[:, :0])
        rest = _compact(self._raw(own) - self._basis(guessed) @ self.correction)
        rest *= np.isfinite(self.scale[0])
        return Shapes(line, rest[:, :1], rest[:, 3:], rest[:, 1:3])

    def _raw(self, own: Array) -> Array:
        rank = self.ranks(own[:, 0])
        tails = 2.3 * np.column_stack([rank < 0.25, rank > 0.75])
        return np.column_stack([own[:, 0] ** 2, tails, 2**0.5 * cosines(rank, WAVES)])

    def _basis(self, guessed: Array) -> Array:
        powers = guessed[:, :1] ** np.arange(3 if self.guess_waves else 1)
        return np.hstack([powers, cosines(self.guess_ranks(guessed[:, 0]), self.guess_waves)])


class Probes:
    """Probes for the effect of the `dropped` columns, beside the `kept` ones.

    List the kept columns by falling relevance: interactions go to the first ones.
    """

    def __init__(self, sample: Sample, dropped: Sequence[int], kept: Sequence[int]) -> None:
        rows = np.arange(min(len(sample), LEARNING_ROWS))
        self.fine = len(sample) >= 1500
        self.columns = columns = Columns.learn(sample.columns([*kept, *dropped]), rows)
        self.order = [*kept, *dropped]
        present = sorted(set(columns.owner.tolist()))
        self.kept = [j for j in present if j < len(kept)]
        self.dropped = [j for j in present if j >= len(kept)]
        x = sample.x[rows][:, self.order]
        coordinates = columns.coordinates(x)
        dictionary = self._dictionary(coordinates)
        given = Sample(sample.y[rows], x[:, : len(kept)], sample.is_factor[list(kept)])
        own = {j: coordinates[:, columns.owner == j] for j in self.dropped}
        self.guessers = {j: Guesser(own[j], dictionary, given) for j in self.dropped}
        self.shapers = {
            j: Shaper(j in columns.levels, *inputs) for j, inputs in self._inputs(x).items()
        }

    def __call__(self, x: Array) -> list[Probe]:
        inputs = self._inputs(x[:, self.order])
        shapes = {j: shaper(*inputs[j]) for j, shaper in self.shapers.items()}
        return [probe for probe in self._multiply(shapes) if probe.values.shape[1]]

    def _inputs(self, x: Array) -> dict[int, tuple[Array, Array]]:
        """The coordinates of each column, and what the kept columns predict of a dropped one."""
        coordinates = self.columns.coordinates(x)
        dictionary, inputs = self._dictionary(coordinates), {}
        for j in self.dropped + self.kept[: MAX_PER_KIND // 4]:
            own = coordinates[:, self.columns.owner == j]
            guessed = self.guessers[j](dictionary, x) if j in self.guessers else np.zeros_like(own)
            inputs[j] = own, guessed
        return inputs

    def _dictionary(self, coordinates: Array) -> Array:
        """Functions of the kept columns, from which a dropped one is predicted."""
        columns, size = self.columns, max(200 // max(len(self.kept), 1), 3)
        curves = [columns.curve(coordinates, j, min(size, 14)) for j in self.kept]
        curves = [
            c if j in columns.levels else c * SPECTRA[0, : len(c.T)] ** 0.5
            for c, j in zip(curves, self.kept, strict=True)
        ]
        numeric = [coordinates[:, columns.owner == j] for j in self.kept if j in columns.warps]
        products = [a * b / 4 for a, b in combinations(numeric[:10], 2)]
        return side_by_side(
            [np.full(len(coordinates), 100.0), *curves, *products], len(coordinates)
        )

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


def _compact(values: Array) -> Array:
    """A probe need not be exact, and hundreds are multiplied from these."""
    return np.asfortranarray(values, np.float32)


def _smooth(shapes: Shapes, count: int) -> Array:
    return shapes.waves[:, :count] if shapes.waves.shape[1] else shapes.line[:, :count]


def _side(shapes: Shapes) -> Array:
    """Bounded, since the product of three lines is all tails."""
    return 1.4 * np.tanh(1.5 * shapes.line[:, :1])
