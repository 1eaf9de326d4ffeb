"""Cubic cells, and sums over them that can be taken in pieces and added up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, IntArray, close_gaps
from errorfloor.core.ordering import rank_rows
from errorfloor.core.parallel import map_tasks
from errorfloor.core.sample import Sample
from errorfloor.estimators.coordinates import Extent, extent


def number_cells(index: Array) -> tuple[IntArray, Array]:
    """Number and list the occupied cells, given whole coordinates of shape (d, n)."""
    low = index.min(axis=1)
    spans = index.max(axis=1) - low + 1
    if len(index) and np.sum(np.log2(spans)) < 50 and np.abs(low).max() < 2**50 / spans.prod():
        shape = spans.astype(np.intp)
        strides = spans.prod() / np.cumprod(spans)
        code = (strides @ index - strides @ low).astype(np.intp)
        label, used = close_gaps(code, shape.prod())
        return label, np.array(np.unravel_index(used, shape)) + low[:, None]
    label = rank_rows(index, index.shape[1])
    cells = np.empty((len(index), label.max() + 1))
    cells[:, label] = index
    return label, cells


@dataclass(frozen=True)
class CellSums:
    """What the partitioning estimates need from a set of rows. Sums of disjoint sets add up.

    Attributes
    ----------
    cells : ndarray, shape (d, cells)
        The whole coordinates of the occupied cells.
    counts, sums : ndarray, shape (cells, 2)
        The rows and the sum of y in each cell: evaluation half first, training half second.
    squares : float
        The sum of y^2.
    """

    cells: Array
    counts: IntArray
    sums: Array
    squares: float

    @classmethod
    def total(cls, parts: Sequence["CellSums"]) -> "CellSums":
        """Add up the sums of several sets of rows."""
        label, cells = number_cells(np.hstack([part.cells for part in parts]))
        counts, sums = (
            np.column_stack([np.bincount(label, half) for half in np.vstack(pieces).T])
            for pieces in ([part.counts for part in parts], [part.sums for part in parts])
        )
        return cls(
            cells, counts.astype(np.intp), sums.astype(float), sum(part.squares for part in parts)
        )

    def __add__(self, other: "CellSums") -> "CellSums":
        return self.total([self, other])


@dataclass(frozen=True)
class Cubes:
    """A cell for every box of the given `sides`, counted from `origin`."""

    origin: Array
    sides: Array

    def locate(self, x: Array) -> tuple[IntArray, Array]:
        """The number of each row's cell, and the coordinates of the occupied cells."""
        index = np.subtract(x.T, self.origin[:, None], order="C")
        index /= self.sides[:, None]
        return number_cells(np.floor(index, out=index))

    def sums(self, x: Array, y: Array, train: BoolArray) -> CellSums:
        """Sum over the cells. Centre y beforehand, at one value for all pieces."""
        label, cells = self.locate(x)
        label *= 2
        label += train
        counts, sums = (np.bincount(label, w, 2 * cells.shape[1]).reshape(-1, 2) for w in (None, y))
        return CellSums(cells, counts, sums.astype(float), float(y @ y))


@dataclass(frozen=True)
class Ruler:
    """The units in which a cell size is given. A factor has one cell for each level."""

    origin: Array
    scales: Array
    is_factor: BoolArray
    width: float
    """The largest range of a numeric column, in these units."""

    @classmethod
    def of(cls, sample: Sample, standardize: bool, n_jobs: int) -> "Ruler":
        """Standard deviations from each column's least value, or the units of x from zero."""
        numeric = ~sample.is_factor
        extents: list[Extent] = map_tasks(
            lambda j: extent(sample.x[:, j]),
            np.flatnonzero(numeric).tolist(),
            n_jobs if len(sample) > 100_000 else 1,
            "Columns",
        )
        origin, scales = np.zeros(len(numeric)), np.ones(len(numeric))
        if standardize:
            # The margin keeps rounding from moving a value that lies on the face of a cell.
            origin[numeric] = [e.low - 1e-8 * (e.width or 1) for e in extents]
            scales[numeric] = [e.scale for e in extents]
        widths = np.array([e.width for e in extents]) / scales[numeric]
        return cls(origin, scales, sample.is_factor, float(widths.max(initial=0)))

    def cubes(self, cell_size: float) -> Cubes:
        return Cubes(self.origin, np.where(self.is_factor, 1.0, cell_size * self.scales))
