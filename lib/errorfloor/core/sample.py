"""The encoded data that every estimator takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.dependence import Dependence


@dataclass(frozen=True)
class Sample:
    """A finite float64 response and design.

    Attributes
    ----------
    y : ndarray, shape (n,)
    x : ndarray, shape (n, d)
        There may be no columns.
    is_factor : ndarray of bool, shape (d,)
        A factor is one column of codes 0, 1, ..., whose levels are all equally far apart.
    dependence : Dependence
    """

    y: Array
    x: Array
    is_factor: BoolArray
    dependence: Dependence = field(default_factory=Dependence)

    @classmethod
    def numeric(cls, y: Array, x: Array, dependence: Dependence | None = None) -> "Sample":
        """A sample without factors."""
        return cls(y, x, np.zeros(x.shape[1], dtype=bool), dependence or Dependence())

    def __len__(self) -> int:
        return len(self.y)

    def rows(self, rows: IntArray | BoolArray) -> "Sample":
        return Sample(self.y[rows], self.x[rows], self.is_factor, self.dependence.rows(rows))

    def split(self, size: int) -> list["Sample"]:
        """Nearly equal runs of at most `size` rows."""
        runs = np.array_split(np.arange(len(self)), -(-len(self) // size))
        return [self.rows(run) for run in runs]

    def columns(self, columns: Sequence[int] | IntArray) -> "Sample":
        kept = np.asarray(columns, dtype=np.intp)
        return replace(self, x=self.x[:, kept], is_factor=self.is_factor[kept])
