"""Which rows may share noise, and variances that allow for it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, IntArray, close_gaps, distinct_values


@dataclass(frozen=True)
class Dependence:
    """Rows of the same cluster may share noise; all other pairs are independent.

    Attributes
    ----------
    cluster : ndarray of int, optional
        The number (0, 1, ...) of each row's cluster. By default each row stands alone.
    time : ndarray, optional
        For a time series, the time since the first row in units of the gap. The clusters are
        then its whole part, and rows in adjacent clusters count as in the same one.
    group : ndarray of int, optional
        For a panel, which also has `time`, the number of each row's subject. Rows of one subject
        may then share noise too, however far apart they are.
    """

    cluster: IntArray | None = None
    time: Array | None = None
    group: IntArray | None = None

    @classmethod
    def from_time(cls, time: Array, gap: float) -> "Dependence":
        """The dependence of a series in which rows within `gap` of each other may share noise."""
        elapsed = (time - time.min()) / gap
        return cls(np.floor(elapsed + 1e-9).astype(np.intp), elapsed)

    @property
    def independent(self) -> bool:
        return self.cluster is None

    @property
    def reach(self) -> int:
        """How far apart the cluster numbers of two dependent rows can be."""
        return 0 if self.time is None else 1

    @property
    def count(self) -> int:
        """The clusters that hold rows."""
        return 0 if self.cluster is None else len(distinct_values(self.cluster)[0])

    def with_gap(self, factor: float) -> "Dependence":
        """The same series with a gap that is `factor` times as long."""
        assert self.time is not None
        return replace(Dependence.from_time(self.time, factor), group=self.group)

    @property
    def margins(self) -> list["Dependence"]:
        """The dependence in time and that within subjects for a panel; otherwise just this one."""
        return [self] if self.group is None else [replace(self, group=None), Dependence(self.group)]

    def rows(self, rows: IntArray | BoolArray) -> "Dependence":
        parts: tuple[Any, ...] = self.cluster, self.time, self.group
        return Dependence(*(None if part is None else part[rows] for part in parts))

    def same_cluster(self, first: IntArray, second: IntArray) -> BoolArray:
        """Whether rows may share noise, with broadcasting. A row does so with itself."""
        if self.cluster is None:
            return first == second
        near = np.abs(self.cluster[first] - self.cluster[second]) <= self.reach
        return near if self.group is None else near | (self.group[first] == self.group[second])

    def totals(self, terms: Array) -> Array:
        """Sum the rows of `terms` into pieces whose outer products add up to a covariance.

        A time series gets overlapping windows of three clusters: the Bartlett kernel. A panel gets
        the pieces of both margins, which errs on the large side but is never negative.
        """
        if self.cluster is None:
            return terms
        if self.group is not None:
            return np.concatenate([margin.totals(terms) for margin in self.margins])
        place, clusters = close_gaps(self.cluster, int(self.cluster.max()) + 1)
        columns = terms.reshape(len(terms), -1).T
        sums = np.empty((len(clusters), len(columns)))
        for total, column in zip(sums.T, columns, strict=True):
            total[:] = np.bincount(place, column)
        windows = np.add.outer(clusters, np.arange(2 * self.reach + 1))
        occupied, window = distinct_values(windows.ravel())
        totals = np.zeros((len(occupied), len(columns)))
        for shifted in window.reshape(windows.shape).T:
            totals[shifted] += sums
        return totals.reshape(len(occupied), *terms.shape[1:]) / np.sqrt(windows.shape[1])

    def units(self, nobs: int) -> float:
        """The number of independent units, were they all of one size."""
        if self.cluster is None:
            return nobs
        return nobs**2 / float(np.sum(self.totals(np.ones(nobs)) ** 2))

    def covariance(self, terms: Array) -> Array:
        """Covariance of the column sums of `terms` (rows by columns), which are centred."""
        totals, units = self.totals(terms), self.units(len(terms))
        return totals.T @ totals * units / max(units - 1, 1)
