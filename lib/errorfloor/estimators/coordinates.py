"""Units for the columns, and searches for near rows that respect factors."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from errorfloor.arrays import Array, IntArray

FENCE = 30  # median absolute deviations; a Gaussian column reaches about 8
TIE = 1e-8  # distances that agree to this share are equal


@dataclass(frozen=True)
class Extent:
    """The least value, range and standard deviation of a column, without its far outliers."""

    low: float
    width: float
    scale: float


def _fences(column: Array, reach: float) -> tuple[float, float]:
    # Among the distinct values a sentinel counts once, however many rows hold it.
    values = np.unique(column)
    centre = np.median(values)
    spread = reach * np.median(np.abs(values - centre))
    return centre - spread, centre + spread


def extent(column: Array) -> Extent:
    """Measure a column. A constant one gets width 0 and scale 1."""
    low, high = column.min(), column.max()
    # Spare a long column the sort if a few of its rows put all of it well inside the fences.
    lower, upper = _fences(column[:: 1 + len(column) // 2000], FENCE / 2)
    if low < lower or high > upper:
        lower, upper = _fences(column, FENCE)
        column = column[(lower <= column) & (column <= upper)]
        low, high = column.min(), column.max()
    if low == high:
        return Extent(low, 0.0, 1.0)
    return Extent(low, high - low, (high - low) * np.std((column - low) / (high - low)))


def numeric_coordinates(x: Array, standardize: bool) -> Array:
    """The columns that vary, in standard deviations or as given."""
    x = x[:, np.ptp(x, axis=0) > 0]
    if standardize:
        for column in x.T:
            measured = extent(column)
            # Beyond this, squared distances overflow.
            column[:] = np.clip((column - measured.low) / measured.scale, -1e100, 1e100)
    return x


class Space:
    """Points that can be neighbours only within their stratum."""

    def __init__(self, points: Array, stratum: IntArray) -> None:
        self._reach = 2 * float(np.linalg.norm(np.ptp(points, axis=0))) or 1.0
        if stratum.any() or points.shape[1] == 0:
            points = np.column_stack([points, 2 * self._reach * stratum])
        self._points = points
        # Near points lie together in memory, and are best queried together, in the tree's order.
        self.order: IntArray = KDTree(points, leafsize=32, balanced_tree=False).indices
        self._tree = KDTree(points[self.order], leafsize=32, balanced_tree=False)

    def __len__(self) -> int:
        return len(self.order)

    def nearest(self, centres: IntArray, count: int) -> tuple[Array, IntArray]:
        """Distances and numbers of the nearest points; infinite distances fill a short list."""
        distance, found = self._tree.query(
            self._points[centres], np.arange(1, count + 1), distance_upper_bound=self._reach
        )
        return distance, self.order[np.minimum(found, len(self) - 1)]

    def count_within(self, centres: IntArray, radius: float) -> IntArray:
        reach = min(radius * (1 + TIE), self._reach)
        return self._tree.query_ball_point(self._points[centres], reach, return_length=True)
