"""Probes: families of test functions that an omitted effect may resemble."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Imputer, Sample
from errorfloor.inference.coordinates import (
    Coordinate,
    Levels,
    Number,
    Ranks,
    cosines,
    row_products,
    side_by_side,
)
from errorfloor.inference.nuisance import Columns, Refinement, Ridge, dictionary

LEVELS = "a difference between levels"
# The share of the level that each kind of effect gets. Simple kinds are the likelier.
SHARES = {
    LEVELS: 2.0,  # nearly all there is for a factor, so that little is lost against ANOVA
    "a straight line": 0.27,
    "a bend": 0.12,
    "a curve": 0.08,
    "a cycle": 0.14,
    "an interaction": 0.17,
    "a corner": 0.07,
    "a local interaction": 0.02,
    "an oblique wave": 0.015,
    "a bump": 0.05,
    "a fine pattern": 0.02,
    "a three-way interaction": 0.1,
}
LEARNING_ROWS = 4000
NEGLIGIBLE = 0.01  # unexplained share of a column's standard deviation
WAVES = 12
FREQUENCIES = np.arange(1.6, 7.5, 0.7)  # of cycles, in radians a standard deviation
GRID_WAVES = 8
GRIDS = 4  # pairs of numbers that are searched for waves and bumps
MAX_PER_KIND = 160  # functions of one kind of interaction
MAX_CURVES = 720
MOST_LEVELS = 200
LEVELS_IN_ALL = 600  # shared among the kept factors, and among the dropped ones


class View(NamedTuple):
    """A kind of effect, and the combinations of a probe's functions that test for it.

    `tests` has the shape (functions, tests, size). By default one test takes all functions.
    """

    kind: str
    tests: Array | None = None


class Probe(NamedTuple):
    """A few functions, of unit scale, of some `columns`."""

    views: tuple[View, ...]
    values: Array
    columns: tuple[int, ...] = ()

    @classmethod
    def of(cls, kind: str, values: Array, *columns: int) -> "Probe":
        """Functions that are tested together."""
        return cls((View(kind),), values, columns)


@dataclass
class Shapes:
    """Functions of one column, from which the probes are multiplied."""

    column: int
    line: Array  # a factor has one a level
    side: Array  # bounded, since the product of three lines is all tails
    bend: Array
    tails: Array  # indicators of the low and the high end
    waves: Array
    cycles: Array  # a cosine and a sine for each frequency

    @property
    def is_factor(self) -> bool:
        return not self.waves.shape[1]


class Residualiser:
    """The shapes of one column, less what the kept columns predict of them.

    A probe that the kept columns predict would also pick up any misfit in those columns.
    """

    def __init__(self, coordinate: Coordinate, own: Array, fitted: Array, w: Array) -> None:
        self.waves = min(coordinate.waves + 1, WAVES) if isinstance(coordinate, Number) else 1
        self.centre, spread = w @ (own - fitted) / w.sum(), (own - fitted).std(axis=0)
        # What is left of a function of the kept columns is rounding, not information.
        self.scale = np.where(spread > NEGLIGIBLE * own.std(axis=0), spread, np.inf)
        self.scale[np.ptp(own, axis=0) == 0] = len(own) ** -0.5  # too sparse to show in these rows
        if self.waves > 1:
            self.ranks, self.fit_ranks = Ranks(own[:, 0]), Ranks(fitted[:, 0])
            self.fit_waves = int(24 * min(fitted.var() / (own.var() or 1.0), 1) ** 2)
            basis = self._basis(fitted)
            gram, loadings = basis.T * w @ basis, basis.T * w @ self._raw(own)
            self.correction = np.linalg.lstsq(gram, loadings, rcond=1e-10)[0]

    def __call__(self, column: int, own: Array, fitted: Array) -> Shapes:
        line = _compact((own - fitted - self.centre) / self.scale)
        if self.waves == 1:
            return Shapes(column, line, line[:, :1], *[line[:, :0]] * 4)
        rest = _compact(self._raw(own) - self._basis(fitted) @ self.correction)
        rest *= np.isfinite(self.scale[0])
        return Shapes(column, line, *np.split(rest, [1, 2, 4, 4 + self.waves], axis=1))

    def _raw(self, own: Array) -> Array:
        rank = self.ranks(own[:, 0])
        tails = 2.3 * np.column_stack([rank < 0.25, rank > 0.75])
        angles = (own * FREQUENCIES[: len(FREQUENCIES) * (self.waves == WAVES)]).astype(np.float32)
        waves: list[Any] = [cosines(rank, self.waves), np.cos(angles), np.sin(angles)]
        parts: list[Any] = [1.4 * np.tanh(2 * own), own**2, tails]
        return side_by_side(parts + [2**0.5 * wave for wave in waves], len(own))

    def _basis(self, fitted: Array) -> Array:
        if not self.fit_waves:
            return np.ones_like(fitted)
        waves = cosines(self.fit_ranks(fitted[:, 0]), self.fit_waves)
        return side_by_side([np.ones_like(fitted), fitted, fitted**2, waves], len(fitted))


class Probes:
    """Test functions for the effect of the `dropped` columns, beside the `kept` ones.

    They are learnt from the first rows of `sample`, whose order is random, and hold none of them.
    List the kept columns by falling relevance: interactions go to the first ones.

    Attributes
    ----------
    explained : float
        The largest share of a dropped column's variance that the kept ones predict.
    sources : dict
        For each dropped column that the kept ones predict well, those that do most to that end.
    """

    def __init__(self, sample: Sample, dropped: Sequence[int], kept: Sequence[int]) -> None:
        # Gaps that a dropped column shares with a kept one then belong to the kept one.
        self.order, self.fine = [*kept, *dropped], len(sample) >= 1500
        self.imputer = Imputer.of(sample.x[:, self.order])
        place = np.append(np.arange(len(self.order)), self.imputer.flagged)
        self.owner = [self.order[k] for k in place]
        completed, by_place = self._completed(sample), np.argsort(place, kind="stable").tolist()
        self.kept = _coordinate_maps(completed, [j for j in by_place if place[j] < len(kept)])
        self.dropped = _coordinate_maps(completed, [j for j in by_place if place[j] >= len(kept)])
        self.sources: dict[int, list[int]] = {}
        self.explained = 0.0
        if self.dropped:
            self._learn(completed.rows(np.arange(min(len(sample), LEARNING_ROWS))))

    def _learn(self, pilot: Sample) -> None:
        own, w = self._coordinates(pilot), pilot.w
        basis = dictionary(self.kept, own, len(w))
        self.ridge = Ridge(basis, np.hstack([*(own[j] for j in self.dropped), pilot.responses]), w)
        crude = self._crude(basis, own)[0]
        self.refinements = {j: Refinement(self.kept, own, own[j], crude[j], w) for j in crude}
        self.residualisers, self.crude_residualisers = {}, {}
        for j, column in islice(self.kept.items(), MAX_PER_KIND // 4):
            self.residualisers[j] = Residualiser(column, own[j], 0 * own[j], w)
        for j, refinement in self.refinements.items():
            fitted = refinement(own, crude[j])
            self.residualisers[j] = Residualiser(self.dropped[j], own[j], fitted, w)
            if refinement:
                self.crude_residualisers[j] = Residualiser(self.dropped[j], own[j], crude[j], w)
                self.crude_residualisers[j].scale = self.residualisers[j].scale
            left = np.sum((own[j] - fitted) ** 2) / (len(w) * own[j].var(axis=0).sum() or np.inf)
            self.explained = max(self.explained, 1 - left)
            if left < 0.4:
                self.sources.setdefault(self.owner[j], self._sources(j, own))

    def __call__(self, rows: Sample) -> list[Probe]:
        """The test functions at some rows."""
        return self.with_crude(rows)[0]

    def with_crude(self, rows: Sample) -> tuple[list[Probe], list[Probe], Array]:
        """The test functions; and the same, and the responses, less only the ridge's prediction."""
        if not self.dropped:
            return [], [], rows.responses
        own = self._coordinates(self._completed(rows))
        crude, means = self._crude(dictionary(self.kept, own, len(rows)), own)
        fitted = {j: refinement(own, crude[j]) for j, refinement in self.refinements.items()}
        shapes = {
            j: residualiser(self.owner[j], own[j], fitted.get(j, 0 * own[j]))
            for j, residualiser in self.residualisers.items()
        }
        rough = {
            j: residualiser(self.owner[j], own[j], crude[j])
            for j, residualiser in self.crude_residualisers.items()
        }
        probes = list(self._multiply(shapes))
        twins = list(self._multiply(shapes | rough)) if rough else probes
        return probes, twins, rows.responses - means

    def _completed(self, rows: Sample) -> Sample:
        return self.imputer.apply(rows.columns(self.order))

    def _coordinates(self, rows: Sample) -> Columns:
        return {j: column(rows.x[:, j]) for j, column in (self.kept | self.dropped).items()}

    def _crude(self, basis: Array, own: Columns) -> tuple[Columns, Array]:
        """The ridge's predictions of the dropped columns, and of the responses."""
        ends = np.cumsum([own[j].shape[1] for j in self.dropped])
        *parts, means = np.split(self.ridge(basis), ends, axis=1)
        return dict(zip(self.dropped, parts, strict=True)), means

    def _sources(self, j: int, own: Columns) -> list[int]:
        """Kept columns in the order in which they reduce the error of a small tree for column j."""
        from sklearn.tree import DecisionTreeRegressor  # its import takes a second

        # A factor is ordered by its levels' frequency, so their spelling does not matter.
        x = np.column_stack([own[k] @ np.arange(1, own[k].shape[1] + 1) for k in self.kept])
        tree = DecisionTreeRegressor(max_leaf_nodes=40, random_state=0)
        worth = tree.fit(x[:1000], own[j][:1000, :8]).feature_importances_
        ranked = [list(self.kept)[k] for k in np.argsort(-worth, kind="stable")]
        return list(dict.fromkeys(self.owner[k] for k in ranked))

    def _multiply(self, shapes: dict[int, Shapes]) -> Iterator[Probe]:
        own = [shapes[j] for j in self.dropped]
        waves = int(np.clip(MAX_CURVES // len(own), 3, WAVES))
        for a in own:
            yield Probe.of(LEVELS if a.is_factor else "a straight line", a.line, a.column)
            if not a.is_factor:
                yield Probe.of("a bend", a.bend, a.column)
                yield Probe.of("a curve", a.waves[:, : waves // 3], a.column)
                yield Probe.of("a curve", a.waves[:, :waves], a.column)
        for a in [a for a in own if a.cycles.size][: MAX_PER_KIND // len(FREQUENCIES)]:
            tests = np.eye(a.cycles.shape[1]).reshape(-1, 2, len(FREQUENCIES)).mT
            yield Probe((View("a cycle", tests),), a.cycles, (a.column,))
        if len(own) > 1:
            yield Probe.of("a straight line", np.hstack([a.line[:, :1] for a in own]))
        # The second column runs slowest, so that every dropped column gets its best partners.
        partners = [shapes[j] for j in self.kept if j in shapes]
        pairs = [(a, b) for b in partners for a in own]
        pairs += [(a, b) for k, b in enumerate(own) for a in own[:k]]
        numeric = [(a, b) for a, b in pairs if not (a.is_factor or b.is_factor)]
        triples = ((a, b, c) for b, c in combinations(partners[:7], 2) for a in own)
        room = 3 * MAX_PER_KIND
        for a, b in pairs:
            products = row_products(a.line[:, :8], b.line[:, :8])
            if (room := room - products.shape[1]) < 0:
                break
            yield Probe.of("an interaction", products, a.column, b.column)
        for a, b in numeric[: MAX_PER_KIND // 4]:
            corners = row_products(a.tails, b.tails + 0.575)
            yield Probe((View("a corner", np.eye(4)[..., None]),), corners, (a.column, b.column))
        for a, b in pairs[: MAX_PER_KIND // 9]:
            products = row_products(_smooth(a), _smooth(b))
            yield Probe.of("a local interaction", products, a.column, b.column)
        fine = (pair for pair in numeric if min(s.waves.shape[1] for s in pair) >= GRID_WAVES)
        for a, b in islice(fine, GRIDS):
            second = np.hstack([np.ones_like(b.line), b.waves[:, :GRID_WAVES]])
            grid = row_products(a.waves[:, :GRID_WAVES], second)
            yield Probe(_grid_views()[: 2 + self.fine], grid, (a.column, b.column))
        for a, b, c in [*islice(triples, MAX_PER_KIND // 2), *islice(combinations(own, 3), 60)]:
            product = a.side * b.side * c.side
            yield Probe.of("a three-way interaction", product, a.column, b.column, c.column)


@cache
def _grid_views() -> tuple[View, ...]:
    """Plane waves, round bumps and everything, in the products of two columns' cosines."""
    rank = (np.arange(64) + 0.5) / 64
    basis = np.column_stack([np.ones(64), 2**0.5 * cosines(rank, GRID_WAVES)])

    def grid(first: Array, second: Array) -> Array:
        products = np.einsum("ai,bj->abij", basis[:, 1:].T @ first, basis.T @ second)
        return products.reshape(GRID_WAVES * (GRID_WAVES + 1), -1)

    cycles = np.arange(0.9, 3.3, 0.45)
    turns = np.exp(2j * np.pi * np.outer(rank, cycles))
    waves = grid(turns, np.hstack([turns, turns.conj()]))
    hills = np.exp(-(((rank[:, None] - np.linspace(0.06, 0.94, 9)) / 0.08) ** 2) / 2)
    views = {
        "an oblique wave": np.stack([waves.real, waves.imag], axis=-1),
        "a bump": grid(hills, hills)[..., None],
        "a fine pattern": np.eye(len(waves))[:, None],
    }
    return tuple(View(kind, view / np.linalg.norm(view, axis=0)) for kind, view in views.items())


def _coordinate_maps(sample: Sample, columns: list[int]) -> dict[int, Coordinate]:
    """A map for each column that varies. One too sparse to vary in the first rows is read whole."""
    many = {j for j in columns if sample.is_factor[j] and sample.x[:, j].max() > 1}
    most = int(np.clip(LEVELS_IN_ALL // max(len(many), 1), 8, MOST_LEVELS))
    maps: dict[int, Coordinate] = {}
    for j in columns:
        whole = sample.x[:, j]
        values = whole[:LEARNING_ROWS] if np.ptp(whole[:LEARNING_ROWS]) else whole
        if np.ptp(values):
            maps[j] = Levels(values, most) if j in many else Number(values)
    return maps


def _compact(values: Array) -> Array:
    """A probe need not be exact, and hundreds are multiplied from these."""
    return np.asfortranarray(values, np.float32)


def _smooth(shapes: Shapes) -> Array:
    return (shapes.line if shapes.is_factor else shapes.waves)[:, :3]
