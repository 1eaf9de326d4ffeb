"""Each row's error when predicted from the other rows of its block, and its contrast."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.estimators.kernel.covariance import Block
from errorfloor.estimators.kernel.linalg import invert

SHARP = 0.1  # the share of the noise that the sharp contrasts smooth for
TEST_SMOOTHING = 0.2
OVERLAP_ROWS = 24


def error_weights(inverse: Array, dependence: Dependence) -> tuple[Array, Array]:
    """Weights that give each row's error of prediction, and the variances of those errors.

    A row is predicted from the rows that do not share its noise.
    """
    if dependence.cluster is None:
        variances = 1 / inverse.diagonal()
        return inverse * variances[:, None], variances
    weights, variances = np.empty_like(inverse), np.empty(len(inverse))
    for cluster in np.unique(dependence.cluster):
        held_out = np.flatnonzero(np.abs(dependence.cluster - cluster) <= dependence.reach)
        own = dependence.cluster[held_out] == cluster
        errors = np.linalg.inv(inverse[np.ix_(held_out, held_out)])
        weights[held_out[own]] = errors[own] @ inverse[held_out]
        variances[held_out[own]] = errors.diagonal()[own]
    return weights, variances


def _times(weights: Array, noise: Array) -> Array:
    return weights * noise if noise.ndim == 1 else weights @ noise


def measure(block: Block, y: Array, additive: bool) -> Array:
    """For each row: its error, contrast, sharp contrast, the contrast's inflation, and the overlap.

    A contrast is an error, scaled so that its noise has the variance of the row's own. Its
    inflation is its mean square under the covariance, over that of its noise.
    """
    signal, noise = block.signal(additive), block.noise
    contrasts: list[Array] = []
    for smoothing in (SHARP, 1.0):
        weights, variances = error_weights(invert(signal, smoothing * noise), block.dependence)
        with_noise = _times(weights, noise)
        noises, errors = np.einsum("ij,ij->i", with_noise, weights), weights @ y
        contrasts.insert(0, errors * np.sqrt(block.variances / noises))
    rows, inflation = np.arange(len(y)), np.maximum(variances / noises, 1)
    some = rows[:: -(-len(y) // OVERLAP_ROWS)]
    squares = (with_noise[some] @ weights.T) ** 2 / np.outer(noises[some], noises)
    overlap = squares.sum() / squares[block.dependence.same_cluster(some[:, None], rows)].sum()
    return np.array([errors, *contrasts, inflation, np.full(len(y), overlap)])


@dataclass(frozen=True)
class Contrasts:
    """The contrast operator of some blocks, as a `ContrastBatch`."""

    rows: IntArray
    residuals: Array
    matrices: list[Array]

    @classmethod
    def of(cls, blocks: list[Block], y: Array, order: IntArray) -> "Contrasts":
        """The contrasts of `y`. The rows of the design stand at `order` in the user's sample."""
        matrices: list[Any] = []
        residuals = []
        for block in blocks:
            inverse = invert(block.signal(), TEST_SMOOTHING * block.noise)
            weights = error_weights(inverse, block.dependence)[0]
            scaled = weights / np.sqrt(block.variances)
            norms = np.einsum("ij,ij->i", _times(scaled, block.noise), scaled)
            weights /= np.sqrt(norms)[:, None]
            matrices.append(weights.astype(np.float32))
            residuals.append(weights @ y[block.rows])
        rows = np.concatenate([block.rows for block in blocks])
        return cls(order[rows], np.concatenate(residuals), matrices)

    def apply(self, values: Array) -> Array:
        """A @ values."""
        return self._each(self.matrices, values)

    def apply_transposed(self, values: Array) -> Array:
        """A' @ values."""
        return self._each([matrix.T for matrix in self.matrices], values)

    @staticmethod
    def _each(matrices: list[Array], values: Array) -> Array:
        products: Array = np.empty(values.shape, np.float32)
        start = 0
        for matrix in matrices:
            span = slice(start, start := start + len(matrix))
            np.matmul(matrix, values[span].astype(np.float32, copy=False), out=products[span])
        return products
