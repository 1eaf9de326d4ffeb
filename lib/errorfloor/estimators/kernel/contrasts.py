"""Each row's error when predicted from the other rows of its block, and its contrast."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.linalg import TILE, invert, transpose
from errorfloor.estimators.kernel.noise import Noise
from errorfloor.estimators.kernel.simd import compiled, entry, lanes, load, store
from errorfloor.estimators.kernel.stack import Stack

OVERLAP_ROWS = 24


def error_weights(stack: Stack, noise: Noise) -> Array:
    """In each column, the weights of a row's error of prediction, over the variance of that error.

    A row is predicted from those of its block that do not share its noise.
    """
    cluster, inverses = stack.dependence.cluster, stack.inverses(noise)
    group = cluster if stack.dependence.group is None else stack.dependence.group
    while True:
        inverse = next(inverses)
        transpose(inverse, inverse, True)
        if cluster is None:
            return inverse
        weights, definite = _leave_out(
            inverse, stack.counts, cluster, stack.dependence.reach, group
        )
        if definite:
            transpose(weights, inverse, False)
            return inverse


@compiled
def _leave_out(
    inverse: Array, counts: IntArray, cluster: IntArray, reach: int, group: IntArray
) -> tuple[Array, bool]:
    """`error_weights` in rows, and whether rounding allowed them."""
    size, count = inverse.shape[1], np.zeros(1, np.intp)
    weights, held, nothing = (
        np.zeros(inverse.shape, inverse.dtype),
        np.zeros(size, np.intp),
        np.zeros(size),
    )
    for i in range(len(inverse)):
        start, h = i - i % size, 0
        end = start + counts[i // size]
        if i >= end:
            weights[i, i - start] = 1
        if weights[i, i - start]:
            continue
        for k in range(np.uintp(start), np.uintp(end)):
            held[np.uint32(h)] = k
            h += (abs(cluster[k] - cluster[i]) <= reach) | (group[k] == group[i])
        # The covariance of the held-out rows' errors, which serves all that are like row i.
        errors, count[0] = np.zeros((-(-h // TILE) * TILE, -(-h // TILE) * TILE), inverse.dtype), h
        for a in range(h):
            for b in range(a + 1):
                errors[a, b] = entry(inverse, held[a], held[b] - start)
        if h > 1 and not invert(errors, nothing, count):
            return weights, False
        for b in range(h):
            row = held[b]
            for a in range(h if cluster[row] == cluster[i] and group[row] == group[i] else 0):
                share, source = errors[max(a, b), min(a, b)] / errors[b, b], held[a]
                for k in range(0, size, lanes(inverse)):
                    store(weights, row, k, load(weights, row, k) + share * load(inverse, source, k))
    return weights, True


class Measures(NamedTuple):
    """Each row's errors, squared contrast and inflation, and the overlap of the contrasts.

    A contrast is an error, scaled so that its noise has the variance of the row's own. Its
    inflation is its mean square under the covariance, over that of its noise.
    """

    errors: Array
    squares: Array
    inflation: Array
    overlap: float


def measure(stack: Stack, y: Array, smoothing: float = 1.0, overlap: bool = False) -> Measures:
    """The measures of `y`, of shape (..., responses, rows), under that share of the noise.

    The overlap is 0 unless it is asked for.
    """
    noise, working, is_row, size = stack.noise, stack.working_noise, stack.is_row, stack.size
    weights = error_weights(stack, working.scaled(smoothing))
    with_noise, matrices = noise.times(weights), weights.reshape(-1, size, size)
    noises, precisions = _column_sums(with_noise, weights), np.einsum("bii->bi", matrices).ravel()
    padded = np.zeros((y.size // y.shape[-1], len(is_row)), weights.dtype)
    padded[:, is_row] = y.reshape(len(padded), -1)
    products = (padded.reshape(len(padded), -1, size).swapaxes(0, 1) @ matrices).swapaxes(0, 1)
    products = (
        products.reshape(padded.shape).compress(is_row, axis=1).reshape(y.shape).astype(float)
    )
    scales, variances = noise.variances / noises, precisions
    if stack.design.weights is not None:
        scales *= _balance(stack, (with_noise * weights).reshape(matrices.shape), scales * is_row)
        variances = precisions + noises - _column_sums(working.times(weights), weights)
    return Measures(
        products / precisions[is_row],
        np.square(products).sum(axis=-2) * scales[is_row],
        np.maximum(variances / noises, 1)[is_row],
        _overlap(stack, weights, with_noise, noises) if overlap else 0.0,
    )


def _column_sums(first: Array, second: Array) -> Array:
    """The sum of the products in each column of each matrix of two stacks."""
    shape = -1, first.shape[1], first.shape[1]
    return (
        np.einsum("bki,bki->bi", first.reshape(shape), second.reshape(shape)).ravel().astype(float)
    )


def _overlap(stack: Stack, weights: Array, with_noise: Array, noises: Array) -> float:
    """The squared correlations of some contrasts with all, over those within their clusters."""
    whole = within = 0.0
    for span, count in zip(stack.spans, stack.counts.tolist(), strict=True):
        rows, some = np.arange(span.start, span.stop), slice(0, count, -(-count // OVERLAP_ROWS))
        shared = (with_noise[span, some].T @ weights[span]).astype(float) ** 2
        shared /= np.outer(noises[span][some], noises[span])
        whole += shared.sum()
        within += shared.sum(where=stack.dependence.same_cluster(rows[some, None], rows))
    return whole / within


def _balance(stack: Stack, parts: Array, scales: Array) -> Array:
    """Factors under which each row's noise counts by its sampling weight, to first order.

    `parts` holds what each noise adds to the variance of each error. The noise may depend on the
    weight, so the neighbours' cannot stand in for a row's own. If it does not, the mean is kept.
    """
    assert stack.design.weights is not None
    w = stack.design.weights[stack.rows]
    given = (parts @ (w * scales).reshape(len(parts), -1, 1)).ravel()
    return np.maximum(2 - given / (w * stack.noise.variances), 0.1)


@dataclass(frozen=True)
class Contrasts:
    """The contrast operator of some blocks, as a `ContrastBatch`."""

    rows: IntArray
    residuals: Array
    matrices: list[Array]
    roots: Array | None  # of the sampling weights

    @classmethod
    def of(cls, stacks: Iterable[Stack], y: Array, order: IntArray) -> "Contrasts":
        """The contrasts of `y`. The rows of the design stand at `order` in the user's sample."""
        matrices: list[Any] = []
        blocks, residuals = [], []
        for stack in stacks:
            weights, w = error_weights(stack, stack.working_noise), stack.design.weights
            correlation = stack.noise._replace(variances=np.ones(len(weights)))
            norms = _column_sums(correlation.times(weights), weights)
            scales = (norms if w is None else norms * w.mean() / w[stack.rows]) ** -0.5
            for span, count in zip(stack.spans, stack.counts, strict=True):
                matrix = weights[span]
                matrix *= scales[span].astype(weights.dtype)
                blocks.append(stack.rows[span][:count])
                matrices.append(matrix.astype(np.float32, copy=False)[:count, :count].T)
                residuals.append(matrix[:count, :count].T @ y[blocks[-1]].astype(weights.dtype))
        rows = np.concatenate(blocks)
        roots = None if w is None else np.sqrt(w[rows] / w.mean())
        return cls(order[rows], np.vstack(residuals, dtype=float), matrices, roots)

    def apply(self, values: Array) -> Array:
        """A @ values."""
        return self._each(self.matrices, values)

    def apply_transposed(self, values: Array) -> Array:
        """A' @ values."""
        products = self._each([matrix.T for matrix in self.matrices], values)
        return products if self.roots is None else products / np.float32(self.roots[:, None])

    @staticmethod
    def _each(matrices: list[Array], values: Array) -> Array:
        products: Array = np.empty(values.shape, np.float32)
        start = 0
        for matrix in matrices:
            span = slice(start, start := start + len(matrix))
            np.matmul(matrix, values[span].astype(np.float32, copy=False), out=products[span])
        return products
