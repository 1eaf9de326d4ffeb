"""Probes: families of test functions that an omitted effect may resemble."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.inference.coordinates import (
    Column,
    Columns,
    Number,
    Ranks,
    Source,
    cosines,
    row_products,
    side_by_side,
    single,
)
from errorfloor.inference.nuisance import Refinement, Ridge, dictionary
from errorfloor.inference.pilot import Pilot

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
NEGLIGIBLE = 0.01  # unexplained share of a column's standard deviation
WAVES = 12
FREQUENCIES = np.arange(1.6, 7.5, 0.7)  # of cycles, in radians a standard deviation
GRID_WAVES = 8
GRIDS = 4  # pairs of numbers that are searched for waves and bumps
MAX_PER_KIND = 160  # functions of one kind of interaction
MAX_CURVES = 720
PARTNER_LEVELS = 8  # of a factor in an interaction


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
    """The shapes of one column, less what `fitted`, the kept columns' prediction, gives of them.

    A probe that the kept columns predict would also pick up any misfit in those columns. A kept
    column has no `fitted`. It is only centred, and gets just the shapes that products need.
    """

    def __init__(self, column: Column, fitted: Array | None, w: Array) -> None:
        number, most = column.coordinate, GRID_WAVES if fitted is None else WAVES
        self.waves = min(number.waves + 1, most) if isinstance(number, Number) else 1
        own, shares = column.values, single(w / w.sum())
        own = own[:, :PARTNER_LEVELS] if fitted is None else own
        left, whole = own if fitted is None else own - single(fitted), own.std(axis=0)
        self.centre, spread = shares @ left, whole if fitted is None else left.std(axis=0)
        # What is left of a function of the kept columns is rounding, not information.
        self.scale = np.where(spread > NEGLIGIBLE * whole, spread, np.inf)
        self.scale[np.ptp(own, axis=0) == 0] = len(own) ** -0.5  # too sparse to show in these rows
        if self.waves == 1:
            return
        ratio = 0 if fitted is None else min(fitted.var() / (whole[0] ** 2 or 1.0), 1)
        self.fit_waves = int(24 * ratio**2)
        if fitted is None or not self.fit_waves:
            self.correction = shares @ self._raw(column)
            return
        self.fit_ranks = Ranks(fitted[:, 0])
        basis = self._basis(fitted).astype(float)
        gram, loadings = basis.T * w @ basis, basis.T * w @ self._raw(column)
        self.correction = single(np.linalg.lstsq(gram, loadings, rcond=1e-10)[0])

    def __call__(self, name: int, column: Column, fitted: Array | None) -> Shapes:
        line = column.values[:, : len(self.centre)] - self.centre
        if fitted is not None:
            line -= fitted
        line /= self.scale
        if self.waves == 1:
            return Shapes(name, line, line[:, :1], *[line[:, :0]] * 4)
        rest, end = self._raw(column), 4 + self.waves
        if fitted is None or not self.fit_waves:
            rest -= self.correction
        else:
            rest -= (self.correction.T @ self._basis(fitted).T).T
        if np.isinf(self.scale[0]):
            rest[:] = 0
        return Shapes(
            name, line, rest[:, :1], rest[:, 1:2], rest[:, 2:4], rest[:, 4:end], rest[:, end:]
        )

    def _raw(self, column: Column) -> Array:
        own, rank = column.values, column.rank[:, None]
        # The mid-rank of a tie may be a quartile, where rounding must not decide.
        parts: list[Any] = [np.tanh(2 * own), own**2, rank < 0.2499, rank > 0.7501]
        parts.append(cosines(column.rank, self.waves))
        if self.waves == WAVES:
            angles = (single(FREQUENCIES)[:, None] * own.T).T
            parts += [np.cos(angles), np.sin(angles)]
        raw = side_by_side(parts, len(own))
        raw *= single([1.4, 1, 2.3, 2.3] + [2**0.5] * (raw.shape[1] - 4))
        return raw

    def _basis(self, fitted: Array) -> Array:
        waves = cosines(self.fit_ranks(fitted[:, 0]), self.fit_waves)
        return side_by_side([np.ones_like(fitted), fitted, fitted**2, waves], len(fitted))


class Probes:
    """Test functions for the effect of the `dropped` columns, beside the `kept` ones.

    They are learnt from the first rows of `pilot`, and hold none of them.
    List the kept columns by falling relevance: interactions go to the first ones.

    Attributes
    ----------
    explained : float
        The largest share of a dropped column's variance that the kept ones predict.
    sources : dict
        For each dropped column that the kept ones predict well, those that do most to that end.
    """

    def __init__(self, pilot: Pilot, dropped: Sequence[int], kept: Sequence[int]) -> None:
        # Gaps that a dropped column shares with a kept one then belong to the kept one.
        known, own = pilot.columns(kept), pilot.columns(dropped, beside=kept)
        self.kept = {j: column.coordinate for j, column in known.items()}
        self.dropped = {j: column.coordinate for j, column in own.items()}
        self.fine = len(pilot.sample) >= 1500
        self.sources: dict[int, list[int]] = {}
        self.explained = 0.0
        if own:
            self._learn(known, own, pilot.first)

    def _learn(self, kept: Columns, dropped: Columns, rows: Sample) -> None:
        basis, w = dictionary(kept, len(rows)), rows.w
        self.widths = [column.values.shape[1] for column in dropped.values()]
        targets = np.hstack([*(column.values for column in dropped.values()), rows.responses])
        self.ridge = Ridge(basis, targets, w)
        self.refinements, self.crude_residualisers = {}, {}
        partners = islice(kept.items(), MAX_PER_KIND // 4)
        self.residualisers = {j: Residualiser(column, None, w) for j, column in partners}
        for j, crude in self._crude(basis)[0].items():
            own = dropped[j].values
            self.refinements[j] = refinement = Refinement(kept, own, crude, w)
            fitted = refinement(kept, crude)
            self.residualisers[j] = Residualiser(dropped[j], fitted, w)
            if refinement:
                self.crude_residualisers[j] = Residualiser(dropped[j], crude, w)
                self.crude_residualisers[j].scale = self.residualisers[j].scale
            left = np.sum((own - fitted) ** 2) / (len(w) * own.var(axis=0).sum() or np.inf)
            self.explained = max(self.explained, 1 - left)
            if left < 0.4 and j.column not in self.sources:
                self.sources[j.column] = _sources(own, kept)

    def __call__(self, rows: Sample) -> list[Probe]:
        """The test functions at some rows."""
        return self.with_crude(rows)[0]

    def with_crude(self, rows: Sample) -> tuple[list[Probe], list[Probe], Array]:
        """The test functions; and the same, and the responses, less only the ridge's prediction."""
        if not self.dropped:
            return [], [], rows.responses
        kept, dropped = (
            {j: Column(coordinate, j(rows.x)) for j, coordinate in each.items()}
            for each in (self.kept, self.dropped)
        )
        own, (crude, means) = kept | dropped, self._crude(dictionary(kept, len(rows)))
        fitted = {j: refinement(kept, crude[j]) for j, refinement in self.refinements.items()}
        shapes = {j: f(j.column, own[j], fitted.get(j)) for j, f in self.residualisers.items()}
        rough = {j: f(j.column, own[j], crude[j]) for j, f in self.crude_residualisers.items()}
        probes = list(self._multiply(shapes))
        twins = list(self._multiply(shapes | rough)) if rough else probes
        return probes, twins, rows.responses - means

    def _crude(self, basis: Array) -> tuple[dict[Source, Array], Array]:
        """The ridge's predictions of the dropped columns, and of the responses."""
        *parts, means = np.split(self.ridge(basis), np.cumsum(self.widths), axis=1)
        return dict(zip(self.dropped, parts, strict=True)), means

    def _multiply(self, shapes: dict[Source, Shapes]) -> Iterator[Probe]:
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
            products = row_products(a.line[:, :PARTNER_LEVELS], b.line[:, :PARTNER_LEVELS])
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
            second = side_by_side([np.ones_like(b.line), b.waves[:, :GRID_WAVES]], len(b.line))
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


def _sources(target: Array, kept: Columns) -> list[int]:
    """Kept columns in the order in which they reduce the error of a small tree for `target`."""
    from sklearn.tree import DecisionTreeRegressor  # its import takes a second

    # A factor is ordered by its levels' frequency, so their spelling does not matter.
    first = [column.values[:1000] for column in kept.values()]
    x = np.column_stack([own @ single(np.arange(1, own.shape[1] + 1)) for own in first])
    tree = DecisionTreeRegressor(max_leaf_nodes=40, random_state=0)
    worth, names = tree.fit(x, target[:1000, :8]).feature_importances_, list(kept)
    return list(dict.fromkeys(names[k].column for k in np.argsort(-worth, kind="stable")))


def _smooth(shapes: Shapes) -> Array:
    return (shapes.line if shapes.is_factor else shapes.waves)[:, :3]
