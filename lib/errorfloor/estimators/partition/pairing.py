"""Which rows of the other half each row is averaged over, and the estimates of S* that follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.ordering import membership, rank_rows
from errorfloor.core.parallel import map_tasks
from errorfloor.core.sample import Sample
from errorfloor.estimators.coordinates import TIE, Space, numeric_coordinates


@dataclass(frozen=True)
class Pairing:
    """Bins of rows that are treated alike, each within one half.

    Attributes
    ----------
    counts : ndarray, shape (bins,)
    training : ndarray of bool, shape (bins,)
    gather, collect : sparse arrays
        Their product, which may be too dense to form, is 1 where a bin averages over another.
    """

    counts: IntArray
    training: BoolArray
    gather: sparse.csr_array
    collect: sparse.sparray

    @classmethod
    def of_cells(cls, counts: IntArray) -> "Pairing":
        """Pair the two halves of each cell, whose rows are counted in `counts` (cells, 2)."""
        bins = np.arange(counts.size)
        other = membership(bins ^ 1, len(bins)).T
        return cls(counts.ravel(), bins % 2 == 1, other, sparse.eye_array(len(bins), format="csr"))

    @cached_property
    def partners(self) -> Array:
        """The number of rows that each bin averages over."""
        return self.gather @ (self.collect @ self.counts)

    def fitted(self, sums: Array | IntArray) -> Array:
        """m_n in each bin, for each column of `sums` by bin; 0 where there is no partner."""
        return self.gather @ (self.collect @ sums) / np.maximum(self.partners, 1)[:, None]

    def fitted_transpose(self, values: Array) -> Array:
        return self.collect.T @ (self.gather.T @ (values / np.maximum(self.partners, 1)[:, None]))


@dataclass(frozen=True)
class SecondMoment:
    """An estimate of S* as a quadratic form in the sums of y by bin."""

    pairing: Pairing
    estimate: str
    symmetric: bool

    @cached_property
    def weights(self) -> Array:
        """The weight of one row of each bin in the mean over its half."""
        counts, training = self.pairing.counts, self.pairing.training
        in_mean = 1 / np.where(training, counts[training].sum(), counts[~training].sum())
        if self.symmetric:
            return in_mean / 2
        return in_mean * (training if self.estimate == "resubstitution" else ~training)

    def __call__(self, sums: Array) -> Array:
        """The estimate for each column of `sums`."""
        return np.sum(sums * self.apply(sums), axis=0)

    def apply(self, sums: Array | IntArray) -> Array:
        """Multiply `sums` by the symmetric matrix of the form."""
        pairing, weights = self.pairing, self.weights[:, None]
        counts = pairing.counts[:, None]
        if self.estimate == "resubstitution":  # the mean of m_n(X)^2
            return weights * sums / np.maximum(counts, 1)
        if self.estimate == "plugin":  # the mean of m_n(X')^2
            return pairing.fitted_transpose(weights * counts * pairing.fitted(sums))
        # The mean of Y' m_n(X').
        return (weights * pairing.fitted(sums) + pairing.fitted_transpose(weights * sums)) / 2


def pair_in_cells(
    cell: IntArray, train: BoolArray, dependence: Dependence
) -> tuple[IntArray, Pairing]:
    """The bin of each row, and a pairing with the other half of its cell, less its own cluster."""
    side, sides = 2 * cell + train, 2 * (cell.max() + 1)
    if dependence.time is None or dependence.cluster is None:
        return side, Pairing.of_cells(np.bincount(side, minlength=sides).reshape(-1, 2))
    # Close the long pauses between clusters, so that the keys stay small.
    numbers, cluster = np.unique(dependence.cluster, return_inverse=True)
    period = np.cumsum(np.minimum(np.diff(numbers, prepend=numbers[0] - 1), 2))[cluster]
    stride = period.max() + 2
    keys, bins, counts = np.unique(side * stride + period, return_inverse=True, return_counts=True)
    side, period = np.divmod(keys, stride)
    wanted = ((side ^ 1) * stride + period)[:, None] + [-1, 0, 1]
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    row, shift = np.nonzero(keys[found] == wanted)
    near = sparse.csr_array((np.ones(len(row)), (row, found[row, shift])), shape=(len(keys),) * 2)
    gather = sparse.hstack([membership(side ^ 1, sides).T, -near], format="csr")
    collect = sparse.vstack([membership(side, sides), sparse.eye_array(len(keys))], format="csr")
    return bins, Pairing(counts, side % 2 == 1, gather, collect)


def pair_with_nearest(
    sample: Sample, train: BoolArray, k: int, standardize: bool, n_jobs: int
) -> tuple[IntArray, Pairing]:
    """Pair each row with the k nearest of the other half that share its levels, ties included."""
    bins = rank_rows([*sample.x.T, train.astype(np.intp)], len(sample))
    _, first, counts = np.unique(bins, return_index=True, return_counts=True)
    points = numeric_coordinates(sample.x[:, ~sample.is_factor], standardize)[first]
    level = rank_rows(sample.x[first][:, sample.is_factor].T, len(first))
    training = train[first]
    space = Space(points, 2 * level + training)

    def links(centres: IntArray, width: int = k + 1) -> IntArray:
        other_half = 2 * level[centres] + ~training[centres]
        distance, found = space.nearest(centres, width, other_half)
        exists = np.isfinite(distance)
        enough = np.cumsum(counts[found] * exists, axis=1) >= k
        radius = np.where(enough, distance, np.inf).min(axis=1, keepdims=True)
        inside = exists & (distance <= radius * (1 + TIE))
        unfinished = inside[:, -1].copy()
        inside[unfinished] = False
        pairs = np.array([centres[np.nonzero(inside)[0]], found[inside]])
        if unfinished.any():
            return np.hstack([pairs, links(centres[unfinished], 2 * width)])
        return pairs

    tasks = np.array_split(space.order, 1 + len(first) * k // 50_000)
    row, column = np.hstack(map_tasks(links, tasks, n_jobs, "Neighbours"))
    gather = sparse.csr_array((np.ones(len(row)), (row, column)), shape=(len(first),) * 2)
    return bins, Pairing(counts, training, gather, sparse.eye_array(len(first), format="csr"))
