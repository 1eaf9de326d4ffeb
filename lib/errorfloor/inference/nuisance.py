"""The nuisance regression: what the kept columns predict of a dropped one.

A ridge regression on a curve for each column comes first. Surfaces of the pairs of columns that
interact, and then a curve in the prediction itself, are fitted to what it leaves. Its error is a
function of the kept columns, so it would pick up any misfit in them and pass for an effect.
"""

from itertools import combinations

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.chi2 import chi2_z
from errorfloor.inference.coordinates import (
    Columns,
    Ranks,
    Source,
    row_products,
    side_by_side,
    single,
)

SCREENED = 24  # the most relevant kept columns, whose pairs are searched
SCREEN_WAVES = 5
SCREEN_Z = 4.0
MOST_PAIRS = 3
SURFACE_WAVES = 9
LINK_KNOTS = 32


class Ridge:
    """A weighted ridge regression, with each target's penalty by generalised cross-validation."""

    def __init__(self, basis: Array, targets: Array, w: Array) -> None:
        n, root = len(w), np.sqrt(w / w.mean())[:, None]
        centre, mean = single(w / w.sum()) @ basis, w @ targets / w.sum()
        basis, targets = np.subtract(basis, centre, dtype=float), (targets - mean) * root
        basis *= root
        energy, axes = np.linalg.eigh(basis.T @ basis)
        loadings = axes.T @ (basis.T @ targets)
        inverses = 1 / (energy + n * np.logspace(-9, 2, 23)[:, None])
        left = np.sum(targets**2, axis=0) - (2 * inverses - energy * inverses**2) @ loadings**2
        # Counting parameters 1.2 times keeps the criterion away from interpolation.
        freedom = np.maximum(n - 1 - 1.2 * inverses @ energy, 1e-9)
        best = np.argmin((left.clip(0) + 1e-12) / freedom[:, None] ** 2, axis=0)
        slopes = axes @ (inverses[best].T * loadings)
        self.intercepts = mean - centre @ slopes
        self.units = np.abs(slopes).max(axis=0, initial=1e-300)  # single precision has less range
        self.slopes = single(slopes / self.units)

    def __call__(self, basis: Array) -> Array:
        return self.intercepts + basis @ self.slopes * self.units


def dictionary(kept: Columns, nobs: int) -> Array:
    """A curve for each of the columns, and products of the first numbers."""
    size = int(np.clip(200 // max(len(kept), 1), 3, 14))
    curves = [part for column in kept.values() for part in column.curve(size)]
    halves = [column.values / 2 for column in kept.values() if column.is_number][:10]
    return side_by_side([*curves, *(a * b for a, b in combinations(halves, 2))], nobs)


class Refinement:
    """What improves on `crude`, the ridge's prediction of `target` from the `kept` columns.

    Attributes
    ----------
    pairs : list of tuple
        The columns that interact, the strongest first.
    """

    def __init__(self, kept: Columns, target: Array, crude: Array, w: Array) -> None:
        self.pairs = _interacting(kept, (target - crude)[:, :3], w)
        self.link: tuple[Ranks, Ridge] | None = None
        fitted = crude
        if self.pairs:
            self.surfaces = Ridge(basis := self._surfaces(kept, crude), target - crude, w)
            fitted = crude + self.surfaces(basis)
        if target.shape[1] == 1 and fitted.var() > target.var() / 4:
            ranks = Ranks(fitted[:, 0])
            link = Ridge(hats := _hats(ranks, fitted), target - fitted, w)
            # Chance alone would take off about one row's share for each knot.
            if np.var(link(hats)) > 2 * LINK_KNOTS / len(w) * np.var(target - fitted):
                self.link = ranks, link

    def __bool__(self) -> bool:
        return bool(self.pairs or self.link)

    def __call__(self, kept: Columns, crude: Array) -> Array:
        fitted = crude + self.surfaces(self._surfaces(kept, crude)) if self.pairs else crude
        return fitted + self.link[1](_hats(self.link[0], fitted)) if self.link else fitted

    def _surfaces(self, kept: Columns, crude: Array) -> Array:
        def side(j: Source) -> Array:
            waves = kept[j].harmonics(SURFACE_WAVES)
            if kept[j].is_number:
                waves = waves / np.arange(1, waves.shape[1] + 1, dtype=np.float32)
            return side_by_side([np.ones_like(waves[:, :1]), waves], len(crude))

        products = [row_products(side(j), side(k))[:, 1:] for j, k in self.pairs]
        return side_by_side([crude[:, :1], *products], len(crude))


def _hats(ranks: Ranks, fitted: Array) -> Array:
    """The prediction, and a basis for broken lines in its rank."""
    gaps = np.abs(ranks(fitted[:, 0]) * LINK_KNOTS - single(np.arange(LINK_KNOTS + 1))[:, None])
    return side_by_side([fitted, 1 - gaps.clip(0, 1).T], len(fitted))


def _interacting(kept: Columns, residuals: Array, w: Array) -> list[tuple[Source, Source]]:
    """The pairs of columns whose products clearly predict the residuals, by robust chi-squares."""
    names = list(kept)[:SCREENED]
    if len(names) < 2:
        return []
    parts = [kept[j].harmonics(SCREEN_WAVES) for j in names]
    sizes = np.array([part.shape[1] for part in parts])
    waves = side_by_side(parts, len(w))
    waves -= waves.mean(axis=0)
    squares, chi2 = waves**2, np.zeros((sizes.sum(),) * 2)
    for terms in (w * residuals.T / (residuals.std() or 1.0)).astype(np.float32):
        scaled = squares.T * terms
        chi2 += (waves.T * terms @ waves) ** 2 / (scaled @ scaled.T + 1e-6)
    starts, df = sizes.cumsum() - sizes, np.outer(sizes, sizes) * residuals.shape[1]
    chi2 = np.add.reduceat(np.add.reduceat(chi2, starts), starts, axis=1)
    z = np.triu(chi2_z((chi2 - df) / np.sqrt(2 * df), df), 1)
    best = zip(*np.unravel_index(np.argsort(-z, axis=None)[:MOST_PAIRS], z.shape), strict=True)
    return [(names[j], names[k]) for j, k in best if z[j, k] > max(SCREEN_Z, z.max() / 4)]
