"""The encoded data that every estimator takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, IntArray, centred
from errorfloor.core.dependence import Dependence


@dataclass(frozen=True, eq=False)
class Sample:
    """A finite float64 response, and a design in which NaN marks a missing number.

    Attributes
    ----------
    y : ndarray, shape (n,)
    x : ndarray, shape (n, d)
        There may be no columns. It is quickest to read if each column is contiguous.
    is_factor : ndarray of bool, shape (d,)
        A factor is one column of codes 0, 1, ..., whose levels are all equally far apart.
        A missing label has a code of its own.
    dependence : Dependence
    weights : ndarray, shape (n,), optional
        Positive sampling weights, with a mean of about 1.
    classes : int
        With three classes or more, their number; `y` then holds codes 0, 1, ... Otherwise 0.
    """

    y: Array
    x: Array
    is_factor: BoolArray
    dependence: Dependence = field(default_factory=Dependence)
    weights: Array | None = None
    classes: int = 0

    @classmethod
    def numeric(cls, y: Array, x: Array, dependence: Dependence | None = None) -> "Sample":
        """A sample without factors."""
        return cls(y, x, np.zeros(x.shape[1], dtype=bool), dependence or Dependence())

    def __len__(self) -> int:
        return len(self.y)

    @property
    def w(self) -> Array:
        """The weight of each row, which is 1 if none were given."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def responses(self) -> Array:
        """What is predicted, of shape (n, k): y, or the indicator of each class."""
        return np.eye(self.classes)[self.y.astype(np.intp)] if self.classes else self.y[:, None]

    @property
    def deviations(self) -> Array:
        """Each row's loss under the best constant prediction."""
        responses = centred(self.responses)
        return np.sum((responses - np.average(responses, 0, self.weights)) ** 2, axis=1)

    def errors(self, predictions: Array) -> Array:
        """`responses` less their predictions, of shape (n, k)."""
        return self.responses - predictions.reshape(len(self), -1)

    def losses(self, predictions: Array) -> Array:
        """Each row's squared error; with classes, its Brier score."""
        return np.sum(self.errors(predictions) ** 2, axis=1)

    def rows(self, rows: IntArray | BoolArray) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        if self.x.flags.f_contiguous and isinstance(rows, np.ndarray):  # keep it so
            x = self.x.T.take(np.flatnonzero(rows) if rows.dtype == bool else rows, axis=1).T
        else:
            x = self.x[rows]
        parts = self.y[rows], x, self.is_factor, self.dependence.rows(rows)
        return Sample(*parts, weights, self.classes)

    def split(self, size: int) -> list["Sample"]:
        """Nearly equal runs of at most `size` rows."""
        runs = np.array_split(np.arange(len(self)), -(-len(self) // size))
        return [self.rows(run) for run in runs]

    def columns(self, columns: Sequence[int] | IntArray) -> "Sample":
        kept = np.asarray(columns, dtype=np.intp)
        return replace(self, x=self.x[:, kept], is_factor=self.is_factor[kept])

    def completed(self) -> tuple["Sample", IntArray]:
        """The same information without NaN, and for each of its columns the original one.

        Each gap holds its column's median, and a 0/1 factor is appended for each distinct pattern
        of gaps. Of several columns with one pattern, the first owns that factor.
        """
        imputer = Imputer.of(self.x)
        return imputer.apply(self), np.append(np.arange(self.x.shape[1]), imputer.flagged)


@dataclass(frozen=True)
class Imputer:
    """The medians of the columns that have gaps, and the columns whose gaps get a 0/1 factor."""

    medians: dict[int, float]
    flagged: IntArray

    @classmethod
    def of(cls, x: Array) -> "Imputer":
        medians: dict[int, float] = {}
        patterns: dict[bytes, int] = {}
        for j in np.flatnonzero(np.isnan(x.max(axis=0))).tolist():
            gaps = np.isnan(x[:, j])
            medians[j] = 0.0 if gaps.all() else float(np.median(x[~gaps, j]))
            patterns.setdefault(np.packbits(gaps).tobytes(), j)
        return cls(medians, np.array(list(patterns.values()), dtype=np.intp))

    def apply(self, sample: Sample) -> Sample:
        """`sample` with its gaps filled and flagged. They must lie in the columns seen by `of`."""
        if not self.medians:
            return sample
        x = np.hstack([sample.x, np.isnan(sample.x[:, self.flagged])])
        for j, median in self.medians.items():
            x[np.isnan(x[:, j]), j] = median
        is_factor = np.append(sample.is_factor, np.ones(len(self.flagged), dtype=bool))
        return replace(sample, x=x, is_factor=is_factor)
