"""Kernel contrasts on a stretch of neighbouring blocks."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np
from scipy.linalg import solve_triangular

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.balance import Shares, balance
from errorfloor.estimators.kernel.linalg import invert, invert_stack, precision
from errorfloor.estimators.kernel.prior import Prior

STACK_ENTRIES = 300_000  # blocks are solved together in stacks that fit the cache


class Stretch:
    """The contrast matrix A of some blocks, one row of unit variance for each observation.

    In a block, A holds the normalised rows of (K + c noise)^-1, where c is the `smoothing`. A
    lone block has the explicit features in K. Otherwise each block would pay for them anew, so
    they are cancelled once for the stretch, by a ridge regression on their contrasts.

    Attributes
    ----------
    rows : ndarray of int
        The rows of the sample, in the order that `apply` takes and returns.
    expected_bias : float
        The mean of (A m)^2 under the prior, as a share of the noise.
    """

    def __init__(
        self, sample: Sample, blocks: Sequence[IntArray], prior: Prior, smoothing: float
    ) -> None:
        blocks = sorted(blocks, key=len)
        self.rows = np.concatenate(blocks)
        self.sample, self.prior = sample.rows(self.rows), prior
        coordinates = prior.columns.coordinates(self.sample.x)
        metric = prior.metric(coordinates)
        features = prior.weighted_features(self.sample.x, coordinates)
        independent = sample.dependence.independent
        self.dtype = precision(
            prior.largest_variance(features) / smoothing if independent else np.inf
        )
        self.stacks: list[tuple[slice, Array]] = []
        self.expected_bias = 0.0
        for span, size in _stack_spans(blocks):
            axes = metric[span].reshape((span.stop - span.start) // size, size, -1)
            kernels = prior.local_kernel(axes, axes, self.dtype)
            if len(blocks) == 1:
                features = features.astype(self.dtype)
                kernels += features @ features.T
            matrices, bias = self._contrasts(kernels, span, smoothing)
            self.stacks.append((span, matrices))
            self.expected_bias += float(bias.sum()) / len(self.rows)
        self.cancelled = self._each(features[:, : 0 if len(blocks) == 1 else None]).astype(float)
        self.gram = self.cancelled.T @ self.cancelled
        self.penalty = smoothing + 1e-10 * self.gram.diagonal()
        self.ridge = np.linalg.inv(self.gram + np.diag(self.penalty))
        hat = self.ridge @ self.gram
        spent = float(2 * np.trace(hat) - np.sum(hat * hat.T))
        self.cost = self._cost_of_a_feature() if spent else 1.0
        self.gain = float(max(1 - spent * self.cost / len(self.rows), 0.2) ** -0.5)

    def apply(self, values: Array) -> Array:
        """A @ values."""
        contrasts = self._each(values)
        fitted = self.cancelled @ (self.ridge @ (self.cancelled.T @ contrasts))
        return self.gain * (contrasts - fitted)

    def apply_squared(self, values: Array) -> Array:
        """A'A @ values."""
        contrasts = self._each(values)
        if self.cancelled.size:
            contrasts -= self._twice_cancelled @ (self._twice_cancelled.T @ contrasts)
            contrasts *= self.gain**2
        return self._each(contrasts, transposed=True)

    def weights(self) -> Array:
        """Weights for the squared contrasts, which even out how much each row's noise counts."""
        shares = [Shares.of(stack * self._with_noise(stack, span)) for span, stack in self.stacks]
        lost = np.einsum("ij,ij->i", self._twice_cancelled, self._twice_cancelled)
        return balance(Shares(*np.hstack(shares, dtype=float)), (1 - lost).clip(1e-6) ** self.cost)

    def overlap(self) -> float:
        """All squared correlations between contrasts, over those between mates."""
        total = among_mates = 0.0
        for span, matrix in self._some_blocks():
            rows = np.arange(len(matrix))
            some = rows[:: -(-len(rows) // 150)]
            squares = self._correlation(matrix[some], matrix, span) ** 2
            total += float(squares.sum())
            among_mates += float(
                squares[self._dependence(span).same_cluster(some[:, None], rows)].sum()
            )
        return total / among_mates * self.gain**2

    def _contrasts(self, kernels: Array, span: slice, smoothing: float) -> tuple[Array, Array]:
        """The contrasts of a stack of blocks, and the bias of each under the prior."""
        if self.sample.dependence.independent:
            np.einsum("kii->ki", kernels)[:] += smoothing
            rows = invert_stack(kernels)
            variances, errors = np.einsum("kij,kij->ki", rows, rows), np.einsum("kii->ki", rows)
        else:
            mates = self._mates(span, kernels.shape[-1])
            noise = self._noise(mates)
            covariance = kernels / self.prior.total_noise + smoothing * noise
            rows = np.stack([*map(_leave_mates_out, covariance, mates)])
            variances, errors = (np.sum(rows @ m * rows, axis=-1) for m in (noise, covariance))
        bias = errors / variances - smoothing
        rows /= np.sqrt(variances)[..., None]
        return rows.astype(self.dtype, copy=False), bias

    def _each(self, values: Array, transposed: bool = False) -> Array:
        products: Array = np.empty(values.shape, self.dtype)
        for span, stack in self.stacks:
            shape = *stack.shape[:2], values[0].size
            np.matmul(
                stack.mT if transposed else stack,
                values[span].astype(self.dtype, copy=False).reshape(shape),
                out=products[span].reshape(shape),
            )
        return products

    @cached_property
    def _twice_cancelled(self) -> Array:
        """Q with I - QQ' = (I - H)^2 for the ridge's hat matrix H. It is safe in low precision."""
        root = np.linalg.cholesky(self.gram + np.diag(self.penalty))
        whiten = solve_triangular(root, np.eye(len(root)), lower=True)
        shares, axes = np.linalg.eigh(whiten @ self.gram @ whiten.T)
        return (self.cancelled @ (whiten.T @ axes * np.sqrt(2 - shares))).astype(self.dtype)

    def _cost_of_a_feature(self) -> float:
        """Degrees of freedom lost to one feature: above 1, as contrasts are correlated."""
        lost = nominal = 1e-12
        for span, matrix in self._some_blocks():
            hat = self.cancelled[span] @ self.ridge @ self.cancelled[span].T
            lost += np.sum(hat * self._correlation(matrix, matrix, span))
            nominal += np.trace(hat)
        return lost / nominal

    def _correlation(self, first: Array, second: Array, span: slice) -> Array:
        if self.sample.dependence.independent:
            return first @ second.T
        return first @ self.prior.noise_correlation(self._dependence(span)) @ second.T

    def _with_noise(self, stack: Array, span: slice) -> Array:
        """The covariance of each contrast in a stack with each row's noise."""
        if self.sample.dependence.independent:
            return stack
        return stack @ self._noise(self._mates(span, stack.shape[-1]))

    def _noise(self, mates: Sequence[Dependence]) -> Array:
        return np.stack([self.prior.noise_correlation(each) for each in mates])

    def _mates(self, span: slice, size: int) -> list[Dependence]:
        return [self._dependence(slice(at, at + size)) for at in range(span.start, span.stop, size)]

    def _dependence(self, span: slice) -> Dependence:
        return self.sample.dependence.rows(np.arange(span.start, span.stop))

    def _some_blocks(self) -> list[tuple[slice, Array]]:
        """Enough blocks for an average that only scales a variance or a small correction."""
        blocks = [
            (slice(span.start + k * len(matrix), span.start + (k + 1) * len(matrix)), matrix)
            for span, stack in self.stacks
            for k, matrix in enumerate(stack)
        ]
        return blocks[:: max(len(blocks) // 6, 1)]


def _stack_spans(blocks: Sequence[IntArray]) -> Iterator[tuple[slice, int]]:
    """The rows of each stack, and the size of its blocks."""
    start = 0
    for size, same in groupby(blocks, key=len):
        end = start + size * len(list(same))
        step = size * max(STACK_ENTRIES // size**2, 1)
        yield from ((slice(at, min(at + step, end)), size) for at in range(start, end, step))
        start = end


def _leave_mates_out(covariance: Array, dependence: Dependence) -> Array:
    """Each row less its best prediction from the rows that are not its mates."""
    assert dependence.cluster is not None
    inverse = invert(covariance.copy())[0]
    rows = np.empty_like(inverse)
    for cluster in np.unique(dependence.cluster):
        mates = np.flatnonzero(np.abs(dependence.cluster - cluster) <= dependence.reach)
        own = dependence.cluster[mates] == cluster
        rows[mates[own]] = np.linalg.inv(inverse[np.ix_(mates, mates)])[own] @ inverse[mates]
    return rows
