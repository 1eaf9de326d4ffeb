"""The covariance of the noise of some rows, which clusters or times may share."""

from dataclasses import dataclass, replace
from math import exp

import numpy as np
from scipy.special import expit

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.estimators.kernel.linalg import TILE, rounded
from errorfloor.estimators.kernel.simd import compiled, entry, lanes, load, store, total, zeros

MOST_CORRELATION = 0.99
ROOT, TIME, GROUP = range(3)


@dataclass(frozen=True)
class Noise:
    """Two rows have the correlation `in_time` exp(-lag), plus `in_group` if they share a group.

    `time` is in units of that in which shared noise fades. It and `group` are None if the rows are
    independent.
    """

    variances: Array
    in_time: float = 0.0
    in_group: float = 0.0
    time: Array | None = None
    group: IntArray | None = None

    @classmethod
    def of(cls, variances: Array, dependence: Dependence, correlation: Array) -> "Noise":
        """The noise under `Parameters.correlation`."""
        if dependence.cluster is None:
            return cls(variances)
        share, _, split = expit(correlation).tolist()
        share *= MOST_CORRELATION
        if dependence.time is None:
            return cls(variances, 0.0, share, np.zeros(len(variances)), dependence.cluster)
        time = (dependence.time - dependence.time.min()) * exp(-correlation[1])
        if dependence.group is None:
            return cls(variances, share, 0.0, time, dependence.cluster)
        return cls(variances, share * (1 - split), share * split, time, dependence.group)

    def scaled(self, factor: Array | float) -> "Noise":
        return replace(self, variances=self.variances * factor)

    @property
    def own(self) -> Array:
        """The variance that each row shares with no other."""
        shared = self.in_time + self.in_group
        return self.variances * (1 - shared) if shared else self.variances

    def _labels(self, real: np.dtype) -> Array:
        return rounded(np.array([np.sqrt(self.variances), self.time, self.group]), real)

    def add_shared(self, stack: Array) -> None:
        """Add all of the covariance within blocks but `own`."""
        if self.group is not None:
            _add_shared(stack, self._labels(stack.dtype), self.in_time, self.in_group)

    def times(self, stack: Array) -> Array:
        """Each block's covariance times its full matrix in `stack`."""
        product: Array = self.own.astype(stack.dtype)[:, None] * stack
        # A group is a time from which nothing lasts to the next.
        for share, keys, rate in (self.in_time, self.time, 1.0), (self.in_group, self.group, 1e9):
            if share and keys is not None:
                block = np.arange(len(stack)) // stack.shape[1]
                order = np.lexsort([keys, block])
                lasting = np.exp(-rate * np.abs(np.diff(keys[order], prepend=0.0)))
                lasting[:: stack.shape[1]] = 0
                _add_fading(product, stack, order, lasting, np.sqrt(share * self.variances))
        return product

    def slopes(self, slope: Array, correlation: Array) -> tuple[Array, Array]:
        """The derivatives of the sum of `slope` times the covariance.

        They are in the log variances and in `Parameters.correlation`.
        """
        diagonal = slope.diagonal()
        if self.group is None:
            return diagonal * self.own, np.zeros(3)
        labels, alone = self._labels(slope.dtype), diagonal @ self.variances
        d_roots, in_time, in_group, fading = _shared_slopes(
            slope, labels, self.in_time, self.in_group
        )
        in_time, in_group = in_time - self.in_time * alone, in_group - self.in_group * alone
        share, _, split = expit(correlation).tolist()
        d_split = (
            (1 - split) * in_group - split * in_time if self.in_time and self.in_group else 0.0
        )
        d_variances = diagonal * self.own + d_roots[0] / 2
        return d_variances, np.array([(1 - share) * (in_time + in_group), fading, d_split])


@compiled
def _add_shared(stack: Array, labels: Array, in_time: float, in_group: float) -> None:
    for i in range(len(stack)):
        start = i - i % stack.shape[1]
        for k in range(0, ((i - start) // TILE + 1) * TILE, lanes(stack)):
            lag = abs(entry(labels, TIME, i) - load(labels, TIME, start + k))
            same = 1 - min(abs(entry(labels, GROUP, i) - load(labels, GROUP, start + k)), 1.0)
            roots = entry(labels, ROOT, i) * load(labels, ROOT, start + k)
            shared = roots * (in_time * exp(-lag) + in_group * same)
            store(stack, i, k, load(stack, i, k) + shared)


@compiled
def _shared_slopes(
    slope: Array, labels: Array, in_time: float, in_group: float
) -> tuple[Array, float, float, float]:
    """Those in the logarithms of the roots, of the two shares and of the unit of time."""
    d_roots, d_time, d_group, d_unit = np.zeros((1, len(slope)), slope.dtype), 0.0, 0.0, 0.0
    for i in range(len(slope)):
        s0 = s1 = s2 = zeros(slope)
        for k in range(0, (i // TILE + 1) * TILE, lanes(slope)):
            lag = abs(entry(labels, TIME, i) - load(labels, TIME, k))
            same = 1 - min(abs(entry(labels, GROUP, i) - load(labels, GROUP, k)), 1.0)
            w = load(slope, i, k) * entry(labels, ROOT, i) * load(labels, ROOT, k)
            timed, grouped = w * in_time * exp(-lag), w * in_group * same
            s0, s1, s2 = s0 + timed, s1 + grouped, s2 + timed * lag
            store(d_roots, 0, k, load(d_roots, 0, k) + timed + grouped)
        d_roots[0, i] += total(s0 + s1)
        d_time, d_group, d_unit = d_time + total(s0), d_group + total(s1), d_unit + total(s2)
    return d_roots, d_time, d_group, d_unit


@compiled
def _add_fading(
    product: Array, matrix: Array, order: IntArray, lasting: Array, roots: Array
) -> None:
    """Add a Markov covariance times `matrix`, by one pass along `order` and one back.

    `lasting` is the correlation of each row in that order with the one before.
    """
    carried, count = np.zeros((2, matrix.shape[1]), matrix.dtype), len(order)
    for a in range(count):
        i, share = order[a], lasting[a]
        for k in range(0, matrix.shape[1], lanes(matrix)):
            before = share * load(carried, 0, k) + roots[i] * load(matrix, i, k)
            store(carried, 0, k, before)
            store(product, i, k, load(product, i, k) + roots[i] * before)
    for a in range(count - 1, -1, -1):
        i, share = order[a], lasting[a]
        for k in range(0, matrix.shape[1], lanes(matrix)):
            after = load(carried, 1, k)
            store(carried, 1, k, share * (after + roots[i] * load(matrix, i, k)))
            store(product, i, k, load(product, i, k) + roots[i] * after)
