"""Each row's error when predicted from the other rows of its block, and its contrast."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.ordering import rank_rows
from errorfloor.estimators.kernel.covariance import Block
from errorfloor.estimators.kernel.linalg import invert
from errorfloor.estimators.kernel.loops import compiled

SHARP = 0.1  # the share of the noise that the sharp contrasts smooth for
OVERLAP_ROWS = 24


def error_weights(inverse: Array, dependence: Dependence) -> tuple[Array, Array]:
    """Weights that give each row's error of prediction, and the variances of those errors.

    A row is predicted from the rows that do not share its noise. `inverse` may be overwritten.
    """
    if dependence.cluster is None:
        variances = 1 / inverse.diagonal()
        return np.multiply(inverse, variances[:, None], out=inverse), variances
    rows, keys = np.arange(len(inverse)), [dependence.cluster, dependence.group]
    cell = rank_rows([key for key in keys if key is not None], len(rows))
    first = np.unique(cell, return_index=True)[1]
    return _leave_out(inverse, cell, dependence.same_cluster(first[:, None], rows))


@compiled
def _leave_out(inverse: Array, cell: IntArray, held_out: BoolArray) -> tuple[Array, Array]:
    """`error_weights`, where the rows of each cell leave out those marked in `held_out`."""
    weights, variances = np.zeros_like(inverse), np.empty(len(inverse))
    for number in range(len(held_out)):
        rows, own = np.flatnonzero(held_out[number]), np.flatnonzero(cell == number)
        precision, units = np.empty((len(rows), len(rows))), np.zeros((len(rows), len(own)))
        for a, row in enumerate(rows):
            for b in range(len(rows)):
                precision[a, b] = inverse[row, rows[b]]
            for b in range(len(own)):
                units[a, b] = row == own[b]
        errors = np.linalg.solve(precision, units)
        for b, target in enumerate(own):
            out = weights[target]
            for a, row in enumerate(rows):
                source, share = inverse[row], inverse.dtype.type(errors[a, b])
                for k in range(len(inverse)):
                    out[k] += share * source[k]
                if row == target:
                    variances[target] = errors[a, b]
    return weights, variances


def _times(weights: Array, noise: Array) -> Array:
    noise = noise.astype(weights.dtype)
    return weights * noise if noise.ndim == 1 else weights @ noise


def measure(block: Block, y: Array, additive: bool) -> tuple[Array, Array]:
    """Each row's errors, and its loss, squared contrast, sharp one, inflation and overlap.

    A contrast is an error, scaled so that its noise has the variance of the row's own. Its
    inflation is its mean square under the covariance, over that of its noise.
    """
    signal, noise, working = block.signal(additive, SHARP), block.noise, block.working_noise
    squares: list[Array] = []
    for smoothing in (SHARP, 1.0):
        weights, variances = error_weights(invert(signal, smoothing * working), block.dependence)
        with_noise = _times(weights, noise)
        noises, errors = np.vecdot(with_noise, weights), weights @ y.astype(weights.dtype)
        loss, scales = np.square(errors, dtype=float).sum(axis=1), block.variances / noises
        if working is not noise:
            scales *= _balance(block, with_noise * weights, scales)
        squares.insert(0, loss * scales)
    if working is not noise:
        variances = variances + noises - np.vecdot(_times(weights, working), weights)
    rows, inflation = np.arange(len(y)), np.maximum(variances / noises, 1)
    some = rows[:: -(-len(y) // OVERLAP_ROWS)]
    roots = np.sqrt(noises, dtype=float)
    shared = (with_noise[some] @ weights.T / roots / roots[some, None]) ** 2
    overlap = shared.sum() / shared[block.dependence.same_cluster(some[:, None], rows)].sum()
    return errors, np.array([loss, *squares, inflation, np.full(len(y), overlap)])


def _balance(block: Block, parts: Array, scales: Array) -> Array:
    """Factors under which each row's noise counts by its sampling weight, to first order.

    `parts` holds what each noise adds to the variance of each error. The noise may depend on the
    weight, so the neighbours' cannot stand in for a row's own. If it does not, the mean is kept.
    """
    assert block.design.weights is not None
    w = block.design.weights[block.rows]
    return np.maximum(2 - (w * scales) @ parts / (w * block.variances), 0.1)


@dataclass(frozen=True)
class Contrasts:
    """The contrast operator of some blocks, as a `ContrastBatch`."""

    rows: IntArray
    residuals: Array
    matrices: list[Array]
    roots: Array | None  # of the sampling weights

    @classmethod
    def of(cls, blocks: list[Block], y: Array, order: IntArray) -> "Contrasts":
        """The contrasts of `y`. The rows of the design stand at `order` in the user's sample."""
        matrices: list[Any] = []
        residuals, w = [], blocks[0].design.weights
        roots = None if w is None else np.sqrt(w / w.mean())
        for block in blocks:
            signal = block.signal()
            inverse = invert(signal, block.working_noise)
            weights = error_weights(inverse, block.dependence)[0]
            scaled = weights * (block.variances**-0.5).astype(weights.dtype)
            norms = np.sqrt(np.vecdot(_times(scaled, block.noise), scaled))
            weights /= (norms if roots is None else norms / roots[block.rows])[:, None]
            matrices.append(weights.astype(np.float32, copy=False))
            residuals.append(weights @ y[block.rows].astype(weights.dtype))
        rows = np.concatenate([block.rows for block in blocks])
        own = None if roots is None else roots[rows]
        return cls(order[rows], np.vstack(residuals, dtype=float), matrices, own)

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
