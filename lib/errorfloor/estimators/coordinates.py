"""Units for the columns, and searches for near rows that respect factors."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dnrm2
from scipy.spatial import KDTree

from errorfloor.core.arrays import Array, IntArray

CHUNK = 2**16  # rows whose temporaries fit in cache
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


def _measure(column: Array) -> tuple[float, float, float]:
    """The least value, greatest value and standard deviation, in one pass through memory."""
    pieces = []
    for start in range(0, len(column), CHUNK):
        piece = np.array(column[start : start + CHUNK])
        low, high, mean = piece.min(), piece.max(), piece.mean()
        piece -= mean
        pieces.append((low, high, mean, dnrm2(piece), len(piece)))
    lows, highs, means, norms, sizes = np.array(pieces).T
    between = np.sqrt(sizes) * (means - np.average(means, weights=sizes))
    return lows.min(), highs.max(), dnrm2(np.append(norms, between)) / np.sqrt(len(column))


def extent(column: Array) -> Extent:
    """Measure a column. A constant one gets width 0 and scale 1."""
    low, high, scale = _measure(column)
    # Spare a long column the sort if a few of its rows put all of it well inside the fences.
    lower, upper = _fences(column[:: 1 + len(column) // 2000], FENCE / 2)
    if low < lower or high > upper:
        lower, upper = _fences(column, FENCE)
        low, high, scale = _measure(column[(lower <= column) & (column <= upper)])
    return Extent(low, high - low, scale if high > low else 1.0)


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

    def nearest(
        self, centres: IntArray, count: int, stratum: IntArray | None = None
    ) -> tuple[Array, IntArray]:
        """Distances and numbers of the nearest points, in each centre's `stratum` or its own.

        Infinite distances fill a short list.
        """
        targets = self._points[centres]
        if stratum is not None:
            targets[:, -1] = 2 * self._reach * stratum
        distance, found = self._tree.query(
            targets, np.arange(1, count + 1), distance_upper_bound=self._reach
        )
        return distance, self.order[np.minimum(found, len(self) - 1)]

    def count_within(self, centres: IntArray, radius: float) -> IntArray:
        reach = min(radius * (1 + TIE), self._reach)
        return self._tree.query_ball_point(self._points[centres], reach, return_length=True)
