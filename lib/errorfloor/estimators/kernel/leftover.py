"""Look for structure left in residuals, on grids over a few columns at a time."""

from collections.abc import Iterator
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.chi2 import chi2_z
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.prior import Prior

MAX_ROWS = 10_000
FINEST = 256  # bins a column; coarser grids merge them
MAX_SUBSETS = 200  # of three columns; pairs may number five times as many
# The finest grids have a row or two a cell. They are far from normal, so they have their own bar.
SPARSE_Z = 3.5
MAX_SPARSE = 50
CELLS_AT_ONCE = 200_000


class Leftover(NamedTuple):
    """The grid on which residuals are most alike."""

    columns: tuple[int, ...]
    bins: int  # along each column
    variance: float  # what the cell means explain, free of their noise
    error: float  # its standard error if there is nothing to explain
    z: float
    grids: int  # how many were tried

    def significant(self, alpha: float) -> bool:
        return self.z > -ndtri(alpha / max(self.grids, 1))


def find_leftover(sample: Sample, residuals: Array, prior: Prior) -> Leftover:
    """Search single columns, pairs, triples, and the kernel's columns with each other one."""
    rows = sample.dependence.independent_rows(len(sample))[:MAX_ROWS]
    x, residuals, suspects = sample.x[rows], residuals[rows], prior.having("scale")
    n, d = x.shape
    ranks = np.array([np.searchsorted(np.sort(c), c) * FINEST // n for c in x.T], dtype=np.int32)
    best, grids = Leftover((), 1, 0.0, 0.0, -np.inf, 0), 0
    for subsets in _subsets(d, tuple(suspects)):
        usual = _resolutions(n, subsets.shape[1])
        finest = int((n / 1.5) ** (1 / subsets.shape[1]))
        finer = len(subsets) <= MAX_SPARSE and max(usual, default=2) < finest <= FINEST
        for bins in [*usual, finest] if finer else usual:
            coarse = ranks * bins // FINEST
            for batch in np.array_split(subsets, -(-len(subsets) * n // CELLS_AT_ONCE)):
                if not len(batch):
                    continue
                cells = np.arange(len(batch))[:, None]
                for axis in batch.T:
                    cells = cells * bins + coarse[axis]
                variance, error, z = agreement(cells, bins ** batch.shape[1], residuals)
                top, grids = int(np.argmax(z)), grids + len(batch) * (bins in usual)
                if z[top] > best.z and (bins in usual or z[top] > SPARSE_Z):
                    found = variance[top], error[top], z[top]
                    best = Leftover(tuple(batch[top].tolist()), bins, *found, 0)
    return best._replace(grids=grids)


def _subsets(d: int, suspects: tuple[int, ...]) -> Iterator[IntArray]:
    others = [j for j in range(d) if j not in suspects]
    ordered = [*suspects, *others]
    families = [
        list(combinations(ordered, 1)),
        list(islice(combinations(ordered, 2), 5 * MAX_SUBSETS)),
        list(islice(combinations(ordered, 3), MAX_SUBSETS)),
        [suspects] * (len(suspects) > 3),
        [(*suspects, j) for j in others] * (len(suspects) > 2),
        [tuple(range(d))] * (d > max(3, len(suspects) + 1)),
    ]
    return (np.array(family) for family in families if family)


def _resolutions(n: int, size: int) -> list[int]:
    """Bins a column, for grids with at least two rows a cell."""
    ladder = {1: (8, 32, 256), 2: (3, 8, 32), 3: (2, 4, 10)}.get(size, (2, 4))
    return [bins for bins in ladder if bins**size <= n / 2]


def agreement(cells: IntArray, count: int, residuals: Array) -> tuple[Array, Array, Array]:
    """For each grid (a row of `cells`): products of residuals that share a cell, studentised."""
    grids, n = cells.shape
    squares = residuals**2
    rows, first, second, fourth = (
        np.bincount(cells.ravel(), power if power is None else np.tile(power, grids), grids * count)
        .reshape(grids, count)
        for power in (None, residuals, squares, squares**2)
    )  # fmt: skip
    weight = 1 / np.maximum(rows - 1, 1)
    total = np.sum(weight * (first**2 - second), axis=1)
    # The larger of the cell's own and the pooled spread: a quiet cell proves little.
    pairs = np.maximum(second**2 - fourth, rows * (rows - 1) * squares.mean() ** 2)
    spreads = weight**2 * pairs
    error = np.sqrt(2 * spreads.sum(axis=1)) + 1e-300
    df = np.maximum(spreads.sum(axis=1) ** 3 / (np.sum(spreads**1.5, axis=1) ** 2 + 1e-300), 1)
    return total / n, error / n, chi2_z(total / error, df)
