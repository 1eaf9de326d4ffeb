"""Which rows may share noise, and variances that allow for it."""

from dataclasses import dataclass

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, IntArray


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
    """

    cluster: IntArray | None = None
    time: Array | None = None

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
        return 0 if self.cluster is None else len(np.unique(self.cluster))

    def with_gap(self, factor: float) -> "Dependence":
        """The same series with a gap that is `factor` times as long."""
        assert self.time is not None
        return Dependence.from_time(self.time, factor)

    def rows(self, rows: IntArray | BoolArray) -> "Dependence":
        cluster = None if self.cluster is None else self.cluster[rows]
        return Dependence(cluster, None if self.time is None else self.time[rows])

    def same_cluster(self, first: IntArray, second: IntArray) -> BoolArray:
        """Whether rows may share noise, with broadcasting. A row does so with itself."""
        if self.cluster is None:
            return first == second
        return np.abs(self.cluster[first] - self.cluster[second]) <= self.reach

    def totals(self, terms: Array) -> Array:
        """Sum the rows of `terms` into pieces whose outer products add up to a covariance.

        A time series gets overlapping windows of three clusters: the Bartlett kernel.
        """
        if self.cluster is None:
            return terms
        windows = np.add.outer(self.cluster, np.arange(2 * self.reach + 1))
        occupied, window = np.unique(windows, return_inverse=True)
        totals = np.zeros((len(occupied), *terms.shape[1:]))
        for shifted in window.T:
            np.add.at(totals, shifted, terms)
        return totals / np.sqrt(windows.shape[1])

    def units(self, nobs: int) -> float:
        """The number of independent units, were they all of one size."""
        if self.cluster is None:
            return nobs
        return nobs**2 / float(np.sum(self.totals(np.ones(nobs)) ** 2))

    def covariance(self, terms: Array) -> Array:
        """Covariance of the column sums of `terms` (rows by columns), which are centred."""
        totals, units = self.totals(terms), self.units(len(terms))
        return totals.T @ totals * units / max(units - 1, 1)

    def independent_rows(self, nobs: int) -> IntArray:
        """Mutually independent rows: the first of each cluster that is far enough on."""
        if self.cluster is None:
            return np.arange(nobs)
        numbers, first = np.unique(self.cluster, return_index=True)
        return first[numbers % (self.reach + 1) == 0]
