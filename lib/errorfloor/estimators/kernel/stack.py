"""The covariances of y within blocks of rows, their inverses, and the likelihood's gradient."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.estimators.kernel.covariance import Covariance, fold_tables
from errorfloor.estimators.kernel.design import Design, Knots
from errorfloor.estimators.kernel.linalg import (
    TILE,
    add_gram,
    halve_diagonal,
    invert,
    multiply,
    rounded,
)
from errorfloor.estimators.kernel.noise import Noise, add_shared, noise_slopes
from errorfloor.estimators.kernel.pairs import add_bridges, feature_slopes, kernel_slopes, kernels
from errorfloor.estimators.kernel.parameters import Parameters
from errorfloor.estimators.kernel.simd import compiled
from errorfloor.estimators.kernel.sites import Sites, fold_sites, locate

HEIGHT_POWER = 0.75  # the tree kernels' standard deviation, as a power of the noise variance
ROUNDING = 0.05  # the norm that the rounding errors of a signal may have, over the least noise
LEAST_NOISE = 1e-6  # below it, products of small variances would underflow
ENTRIES = 300_000  # of a stack: enough to outweigh the interpreter, and few enough for the cache
SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


class Stack:
    """Blocks under a covariance, which are padded to one `size` and computed together.

    Their matrices stand one above the other. Without `additive`, the signal lacks what tables at
    the knots and levels can hold.

    Attributes
    ----------
    rows : those of all blocks, with each block's first as its padding
    counts : the number of rows in each block
    """

    def __init__(
        self, covariance: Covariance, design: Design, blocks: list[IntArray], additive: bool = True
    ) -> None:
        self.covariance, self.design, self.additive = covariance, design, additive
        counts = [len(block) for block in blocks]
        self.counts, self.size = np.array(counts), -(-max(counts) // TILE) * TILE
        parts = [(block, block[:1].repeat(self.size - len(block))) for block in blocks]
        self.rows = rows = np.concatenate([part for both in parts for part in both])
        knots, self.dependence = design.encoding.knots, design.dependence.rows(rows)
        self.sites = locate(covariance, knots, design.places, rows, additive, HEIGHT_POWER)
        self.noise = Noise.of(self.sites.variances, self.dependence, covariance.correlation)

    @classmethod
    def each(
        cls, covariance: Covariance, design: Design, blocks: list[IntArray], additive: bool = True
    ) -> Iterator["Stack"]:
        """Stacks that hold all `blocks`, in order."""
        count = max(ENTRIES // max(map(len, blocks), default=1) ** 2, 1)
        for start in range(0, len(blocks), count):
            yield cls(covariance, design, blocks[start : start + count], additive)

    @property
    def spans(self) -> list[slice]:
        """Where each block stands, with its padding."""
        return [slice(start, start + self.size) for start in range(0, len(self.rows), self.size)]

    @property
    def is_row(self) -> BoolArray:
        """False for the padding."""
        return (np.arange(self.size) < self.counts[:, None]).ravel()

    @property
    def working_noise(self) -> Noise:
        """`noise` over the sampling weights. Predictions under it aim at the population's mean."""
        weights = self.design.weights
        return self.noise if weights is None else self.noise.scaled(1 / weights[self.rows])

    def inverses(self, noise: Noise, keep: bool = False) -> Iterator[Array]:
        """The inverses of signal plus `noise`: in single precision if that will do, then double.

        `keep` prepares for the gradient.
        """
        own, rounding = noise.own, 2.0**-23 * self.size**0.5 * self.sites.largest
        single = own.min() > max(rounding / ROUNDING, LEAST_NOISE)
        for real in (SINGLE, DOUBLE) if single else (DOUBLE,):
            matrices, self._kept = _total(
                self.covariance, self.sites, noise, self.size, real, self.additive, keep
            )
            if invert(matrices, own, self.counts):
                yield matrices
        raise np.linalg.LinAlgError("The learnt covariance is not positive definite.")

    def gradient(self, y: Array, gradient: Parameters) -> None:
        """Set `gradient` to that of minus the log likelihood of a single block.

        `y` has a row for each response.
        """
        inverse, knots = next(self.inverses(self.noise, keep=True)), self.design.encoding.knots
        model = self.covariance, knots, self.sites, self.noise, self._kept
        _gradient(*model, inverse, y, HEIGHT_POWER, gradient)


@compiled
def _total(
    covariance: Covariance,
    sites: Sites,
    noise: Noise,
    size: int,
    real: Any,
    additive: bool,
    keep: bool,
) -> tuple[Array, tuple[Array, ...]]:
    """The covariances of y less `Noise.own`, and what their gradient needs."""
    axes, rates = rounded(sites.axes, real), rounded(sites.rates, real)
    features = rounded(sites.features, real)
    shape = len(sites.variances), size
    stack, pairs = kernels(
        axes, rates, sites.numbers, covariance.amplitudes, sites.constant, shape, keep
    )
    if additive:
        add_gram(stack, 1.0, features)
    else:
        add_bridges(stack, covariance, sites.places)
    add_shared(stack, noise)
    return stack, (axes, rates, features, pairs)


@compiled
def _gradient(
    covariance: Covariance,
    knots: Knots,
    sites: Sites,
    noise: Noise,
    kept: tuple[Array, ...],
    slope: Array,
    y: Array,
    power: float,
    gradient: Parameters,
) -> None:
    """`Stack.gradient`, where `slope` comes as the inverse of the covariance."""
    (axes, rates, features, pairs), count = kept, y.shape[1]
    alpha = multiply(slope, rounded(y, slope.dtype))
    add_gram(slope, -1.0, alpha)
    # The derivative is half of this, and the tiles below the diagonal stand for two.
    halve_diagonal(slope, count)
    for k in range(len(gradient.vector)):
        gradient.vector[k] = 0
    d_axes, d_rates = kernel_slopes(
        slope, axes, rates, sites.numbers, covariance.amplitudes, pairs, gradient.amplitudes
    )
    d_profile = noise_slopes(slope, noise, gradient.correlation)
    for i in range(count):
        gradient.noise[0] += d_profile[i]
        d_profile[i] += power * d_axes[-1, i]
        gradient.scale[0] += 1 / 2
        for c in range(len(y)):
            gradient.scale[0] -= y[c, i] * alpha[c, i] / 2
    d_features = feature_slopes(slope, features)
    d_tables = fold_sites(
        covariance, knots, sites, d_axes, d_rates, d_features, d_profile, gradient
    )
    fold_tables(d_tables, covariance.tables, knots, gradient)
