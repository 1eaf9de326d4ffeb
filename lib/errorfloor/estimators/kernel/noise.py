"""The covariance of the noise of some rows, which clusters or times may share."""

from math import exp
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.estimators.kernel.linalg import TILE
from errorfloor.estimators.kernel.simd import (
    compiled,
    entry,
    inner,
    lanes,
    load,
    store,
    total,
    zeros,
)

MOST_CORRELATION = 0.99
ROOT, TIME, GROUP = range(3)


class Noise(NamedTuple):
    """Two rows have the correlation `in_time` exp(-lag), plus `in_group` if they share a group.

    `time` is in units of that in which shared noise fades.
    """

    variances: Array
    in_time: float
    in_group: float
    time: Array
    group: IntArray

    @classmethod
    def of(cls, variances: Array, dependence: Dependence, correlation: Array) -> "Noise":
        """The noise under `Parameters.correlation`."""
        time, group = np.zeros(len(variances)), np.zeros(len(variances), np.intp)
        if dependence.cluster is None:
            return cls(variances, 0.0, 0.0, time, group)
        share, _, split = expit(correlation).tolist()
        share *= MOST_CORRELATION
        if dependence.time is None:
            return cls(variances, 0.0, share, time, dependence.cluster)
        time = (dependence.time - dependence.time.min()) * exp(-correlation[1])
        if dependence.group is None:
            return cls(variances, share, 0.0, time, group)
        return cls(variances, share * (1 - split), share * split, time, dependence.group)

    def scaled(self, factor: Array | float) -> "Noise":
        return self._replace(variances=self.variances * factor)

    @property
    def own(self) -> Array:
        """The variance that each row shares with no other."""
        return self.variances * (1 - self.in_time - self.in_group)

    def times(self, stack: Array) -> Array:
        """Each block's covariance times its full matrix in `stack`."""
        product: Array = self.own.astype(stack.dtype)[:, None] * stack
        # A group is a time from which nothing lasts to the next.
        for share, keys, rate in (self.in_time, self.time, 1.0), (self.in_group, self.group, 1e9):
            if share:
                block = np.arange(len(stack)) // stack.shape[1]
                order = np.lexsort([keys, block])
                lasting = np.exp(-rate * np.abs(np.diff(keys[order], prepend=0.0)))
                lasting[:: stack.shape[1]] = 0
                _add_fading(product, stack, order, lasting, np.sqrt(share * self.variances))
        return product


@inner
def _labels(noise: Noise, real: Any) -> Array:
    labels = np.zeros((3, len(noise.time)), real)
    for i in range(len(noise.time)):
        labels[ROOT, i] = np.sqrt(noise.variances[i])
        labels[TIME, i], labels[GROUP, i] = noise.time[i], noise.group[i]
    return labels


@inner
def add_shared(stack: Array, noise: Noise) -> None:
    """Add all of the covariance within blocks but `Noise.own`."""
    labels = _labels(noise, stack.dtype)
    for i in range(len(stack) if noise.in_time or noise.in_group else 0):
        start = i - i % stack.shape[1]
        for k in range(0, ((i - start) // TILE + 1) * TILE, lanes(stack)):
            lag = abs(entry(labels, TIME, i) - load(labels, TIME, start + k))
            same = 1 - min(abs(entry(labels, GROUP, i) - load(labels, GROUP, start + k)), 1.0)
            roots = entry(labels, ROOT, i) * load(labels, ROOT, start + k)
            shared = roots * (noise.in_time * exp(-lag) + noise.in_group * same)
            store(stack, i, k, load(stack, i, k) + shared)


@inner
def noise_slopes(slope: Array, noise: Noise, d_correlation: Array) -> Array:
    """The derivatives of the sum of `slope` times the covariance in the log variances.

    Those in `Parameters.correlation` are written to `d_correlation`.
    """
    size, labels, share = len(slope), _labels(noise, slope.dtype), noise.in_time + noise.in_group
    d_roots, d_variances = np.zeros((1, size), slope.dtype), np.zeros(size)
    d_time = d_group = d_unit = 0.0
    for i in range(size if share else 0):
        s0 = s1 = s2 = zeros(slope)
        for k in range(0, (i // TILE + 1) * TILE, lanes(slope)):
            lag = abs(entry(labels, TIME, i) - load(labels, TIME, k))
            same = 1 - min(abs(entry(labels, GROUP, i) - load(labels, GROUP, k)), 1.0)
            w = load(slope, i, k) * entry(labels, ROOT, i) * load(labels, ROOT, k)
            timed, grouped = w * noise.in_time * exp(-lag), w * noise.in_group * same
            s0, s1, s2 = s0 + timed, s1 + grouped, s2 + timed * lag
            store(d_roots, 0, k, load(d_roots, 0, k) + timed + grouped)
        d_roots[0, i] += total(s0 + s1)
        alone = slope[i, i] * noise.variances[i]  # which no share changes
        d_time += total(s0) - noise.in_time * alone
        d_group += total(s1) - noise.in_group * alone
        d_unit += total(s2)
    for i in range(size):
        d_variances[i] = slope[i, i] * noise.variances[i] * (1 - share) + d_roots[0, i] / 2
    d_correlation[0], d_correlation[1] = (1 - share / MOST_CORRELATION) * (d_time + d_group), d_unit
    d_correlation[2] = (noise.in_time * d_group - noise.in_group * d_time) / share if share else 0.0
    return d_variances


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
