"""The sampling weights of a Dask table, as a few sums."""

from dataclasses import dataclass

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.data.weights import (
    check_effective_rows,
    count_faults,
    refuse_faults,
    relative,
    zero_weight_notes,
)


@dataclass(frozen=True)
class WeightSums:
    """What the weights of some complete rows come to.

    Attributes
    ----------
    counts : ndarray
        The rows, and the weights that are 0, missing, and negative or infinite.
    top, sums
        The largest weight, and in that unit the sum of the weights and of their squares.
    """

    counts: Array
    top: float
    sums: Array

    @classmethod
    def of(cls, values: Array) -> "WeightSums":
        counts = np.array([len(values), np.count_nonzero(values == 0), *count_faults(values)])
        positive = values[np.isfinite(values) & (values > 0)].astype(float)
        top = float(positive.max(initial=0))
        return cls(counts, top, np.array([np.sum((positive / top) ** k) for k in (1, 2)]))

    def __add__(self, other: "WeightSums") -> "WeightSums":
        top = max(self.top, other.top)
        own, others = (part.sums * (part.top / (top or 1)) ** np.r_[1, 2] for part in (self, other))
        return WeightSums(self.counts + other.counts, top, own + others)

    @property
    def zeros(self) -> int:
        return int(self.counts[1])

    @property
    def effective_rows(self) -> float:
        return float(self.sums[0] ** 2 / self.sums[1])

    def check(self, name: str) -> list[str]:
        """The notes that the same weights get in memory, or their error."""
        nobs, zeros, absent, wrong = self.counts.tolist()
        refuse_faults(name, absent, wrong, nobs)
        notes = zero_weight_notes(name, zeros, nobs)
        check_effective_rows(name, self.effective_rows, nobs - zeros)
        return notes

    def normalised(self, values: Array) -> Array:
        """Some of the positive weights, over the mean of all."""
        return relative(values, self.top) * float((self.counts[0] - self.zeros) / self.sums[0])
