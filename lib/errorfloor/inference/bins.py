"""The segments of one column: learnt once, and then applied to any rows."""

import math
from dataclasses import dataclass

import numpy as np

from errorfloor.core.arrays import Array, IntArray

FEWEST_ROWS = 5  # that a value needs for a segment of its own
MOST_BINS = 10
SLACK = 0.25  # the share of a bin's rows by which an edge may move to become a round number


@dataclass(frozen=True)
class Bins:
    """A segment for each of the `points` or, with `ranges`, up to each and beyond the last.

    Without `ranges`, the segment after the points pools all other values. The last one of all
    holds the rows that have no value.
    """

    points: Array
    ranges: bool

    @classmethod
    def of(cls, x: Array, is_factor: bool, most: int | None = None) -> "Bins":
        """The `most` commonest levels, a number's few values, or ranges of about equal counts."""
        known = x[~np.isnan(x)]
        values, counts = np.unique(known, return_counts=True)
        if is_factor or len(values) <= MOST_BINS:
            commonest = np.sort(np.argsort(-counts, kind="stable")[:most])
            return cls(values[commonest[counts[commonest] >= FEWEST_ROWS]], ranges=False)
        count = int(np.clip(round(len(known) ** (1 / 3) / 2), 2, MOST_BINS))
        around = np.add.outer(np.arange(1, count), [-SLACK, SLACK]) / count
        # The largest value would leave nothing beyond its edge.
        spans = np.minimum(np.quantile(known, around, method="lower"), values[-2])
        return cls(np.unique([_roundest(low, high) for low, high in spans]), ranges=True)

    def codes(self, x: Array) -> IntArray:
        """The number of each row's segment."""
        codes, beyond = self.points.searchsorted(x), len(self.points)
        if not self.ranges:
            codes[~np.isin(x, self.points)] = beyond
        return np.where(np.isnan(x), beyond + 1, codes)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`, or `low` if the two are one."""
    if low < high:
        first = math.ceil(math.log10(max(-low, high)))
        for place in range(first + 1, first - 15, -1):
            if low <= (middle := round(float(low + high) / 2, -place)) <= high:
                return middle + 0.0
    return float(low)
