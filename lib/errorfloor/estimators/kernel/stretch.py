"""Kernel contrasts on a stretch of neighbouring blocks."""

from collections.abc import Sequence

import numpy as np

from errorfloor.arrays import Array, IntArray
from errorfloor.estimators.dependence import Dependence
from errorfloor.estimators.kernel.linalg import invert
from errorfloor.estimators.kernel.prior import Prior
from errorfloor.estimators.sample import Sample


class Stretch:
    """The contrast matrix A of some blocks, one row of unit variance for each observation.

    In a block, A holds the normalised rows of (K + c noise)^-1, where c is the `smoothing`. A
    lone block has the explicit features in K. Otherwise each block would pay for them anew, so
    they are cancelled once for the stretch, by a ridge regression on their contrasts.
    """

    def __init__(
        self, sample: Sample, blocks: Sequence[IntArray], prior: Prior, smoothing: float
    ) -> None:
        self.rows = np.concatenate(blocks)
        self.sample, self.prior = sample.rows(self.rows), prior
        ends = np.cumsum([len(block) for block in blocks])
        self.spans = [slice(end - len(block), end) for block, end in zip(blocks, ends, strict=True)]
        coordinates = prior.columns.coordinates(self.sample.x)
        metric = prior.metric(coordinates)
        features = prior.weighted_features(self.sample.x, coordinates)
        self.matrices, biases = [], []
        for span in self.spans:
            kernel = prior.local_kernel(metric[span], metric[span])
            if len(blocks) == 1:
                kernel += features @ features.T
            matrix, bias = _contrasts(kernel, prior, self._dependence(span), smoothing)
            self.matrices.append(matrix)
            biases.append(bias)
        # The mean of (A m)^2 under the prior, as a share of the noise.
        self.expected_bias = float(np.concatenate(biases).mean())
        self.cancelled = self._each(features[:, : 0 if len(blocks) == 1 else None])
        gram = self.cancelled.T @ self.cancelled
        self.ridge = np.linalg.inv(gram + np.diag(smoothing + 1e-10 * gram.diagonal()))
        hat = self.ridge @ gram
        self.spent = float(2 * np.trace(hat) - np.sum(hat * hat.T))
        self.gain = (1 - self.spent * self._cost_of_a_feature() / len(self.rows)) ** -0.5

    def apply(self, values: Array) -> Array:
        """A @ values."""
        return self._cancel(self._each(values))

    def apply_transposed(self, values: Array) -> Array:
        """A' @ values."""
        cancelled = self._cancel(values)
        return np.concatenate([a.T @ cancelled[span] for a, span in self._blocks()])

    def overlap(self) -> float:
        """All squared correlations between contrasts, over those between mates."""
        total = among_mates = 0.0
        for matrix, span in self._some_blocks():
            squares = self._correlation(matrix, span) ** 2
            rows = np.arange(len(matrix))
            total += squares.sum()
            among_mates += squares[self._dependence(span).mates(rows[:, None], rows)].sum()
        return total / among_mates * self.gain**2

    def _each(self, values: Array) -> Array:
        return np.concatenate([a @ values[span] for a, span in self._blocks()])

    def _cancel(self, values: Array) -> Array:
        return self.gain * (values - self.cancelled @ (self.ridge @ (self.cancelled.T @ values)))

    def _cost_of_a_feature(self) -> float:
        """Degrees of freedom lost to one feature: above 1, as contrasts are correlated."""
        lost = nominal = 1e-12
        for matrix, span in self._some_blocks() if self.spent else ():
            hat = self.cancelled[span] @ self.ridge @ self.cancelled[span].T
            lost += np.sum(hat * self._correlation(matrix, span))
            nominal += np.trace(hat)
        return min(lost / nominal, 0.8 * len(self.rows) / max(self.spent, 1))

    def _correlation(self, matrix: Array, span: slice) -> Array:
        if self.sample.dependence.independent:
            return matrix @ matrix.T
        return matrix @ self.prior.noise_correlation(self._dependence(span)) @ matrix.T

    def _dependence(self, span: slice) -> Dependence:
        return self.sample.dependence.rows(np.arange(span.start, span.stop))

    def _blocks(self) -> list[tuple[Array, slice]]:
        return list(zip(self.matrices, self.spans, strict=True))

    def _some_blocks(self) -> list[tuple[Array, slice]]:
        """Enough blocks for an average that only scales a variance or a small correction."""
        return self._blocks()[:: max(len(self.spans) // 6, 1)]


def _contrasts(
    kernel: Array, prior: Prior, dependence: Dependence, smoothing: float
) -> tuple[Array, Array]:
    """The contrasts of one block, and the bias of each under the prior."""
    if dependence.independent:
        kernel.flat[:: len(kernel) + 1] += smoothing
        rows, _ = invert(kernel)
        variances, leftover = np.einsum("ij,ij->i", rows, rows), rows.diagonal()
    else:
        noise = prior.noise_correlation(dependence)
        covariance = kernel / prior.total_noise + smoothing * noise
        rows = _leave_mates_out(invert(covariance.copy())[0], dependence)
        variances, leftover = (np.sum(rows @ m * rows, axis=1) for m in (noise, covariance))
    bias = leftover / variances - smoothing
    rows /= np.sqrt(variances)[:, None]
    return rows, bias


def _leave_mates_out(inverse: Array, dependence: Dependence) -> Array:
    """Each row less its best prediction from the rows that are not its mates."""
    assert dependence.cluster is not None
    rows = np.empty_like(inverse)
    for cluster in np.unique(dependence.cluster):
        mates = np.flatnonzero(np.abs(dependence.cluster - cluster) <= dependence.reach)
        own = dependence.cluster[mates] == cluster
        rows[mates[own]] = np.linalg.inv(inverse[np.ix_(mates, mates)])[own] @ inverse[mates]
    return rows
