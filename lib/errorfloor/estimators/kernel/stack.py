"""The covariances of y within blocks of rows, their inverses, and the likelihood's gradient."""

from collections.abc import Iterator

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.estimators.kernel import pairs
from errorfloor.estimators.kernel.covariance import Covariance, fold_tables
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.linalg import (
    TILE,
    add_gram,
    halve_diagonal,
    invert,
    multiply,
    rounded,
)
from errorfloor.estimators.kernel.noise import Noise
from errorfloor.estimators.kernel.parameters import Parameters
from errorfloor.estimators.kernel.sites import fold_sites, locate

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

    def signal(self, real: np.dtype, keep: bool = False) -> Array:
        """The covariances of the mean. `keep` prepares for the gradient."""
        sites, amplitudes = self.sites, self.covariance.amplitudes
        self._inputs = (
            rounded(sites.axes, real),
            sites.rates.astype(real),
            sites.numbers,
            amplitudes,
        )
        matrices, self._pairs = pairs.kernels(
            *self._inputs, sites.constant, len(self.rows), self.size, keep
        )
        if self.additive:
            self._features = rounded(sites.features, real)
            add_gram(matrices, 1.0, 1.0, self._features)
        else:
            pairs.add_bridges(matrices, self.covariance, sites.places)
        return matrices

    def inverses(self, noise: Noise, keep: bool = False) -> Iterator[Array]:
        """The inverses of signal plus `noise`: in single precision if that will do, then double."""
        own, rounding = noise.own, 2.0**-23 * self.size**0.5 * self.sites.largest
        single = own.min() > max(rounding / ROUNDING, LEAST_NOISE)
        for real in (SINGLE, DOUBLE) if single else (DOUBLE,):
            matrices = self.signal(real, keep)
            noise.add_shared(matrices)
            if invert(matrices, own, self.counts):
                yield matrices
        raise np.linalg.LinAlgError("The learnt covariance is not positive definite.")

    def gradient(self, y: Array, gradient: Parameters) -> None:
        """Set `gradient` to that of minus the log likelihood of a single block.

        `y` has a row for each response.
        """
        covariance, knots, sites = self.covariance, self.design.encoding.knots, self.sites
        slope, (count,) = next(self.inverses(self.noise, keep=True)), self.counts
        y = rounded(y, slope.dtype)
        alpha = multiply(slope, y)
        add_gram(slope, 1.0, -1.0, alpha)
        # The derivative is half of this, and the tiles below the diagonal stand for two.
        halve_diagonal(slope, count)
        d_axes, d_rates, d_amplitudes = pairs.kernel_slopes(slope, *self._inputs, self._pairs)
        d_features = pairs.feature_slopes(slope, self._features)
        gradient.vector.fill(0)
        d_noise, gradient.correlation[:] = self.noise.slopes(slope, covariance.correlation)
        gradient.scale[0] = (count - np.vdot(y, alpha)) / 2
        gradient.noise[0], gradient.amplitudes[:] = d_noise.sum(), d_amplitudes
        d_profile = d_noise + HEIGHT_POWER * d_axes[-1, : self.size]
        slopes = d_axes, d_rates, d_features, d_profile
        d_tables = fold_sites(covariance, knots, sites, *slopes, gradient)
        fold_tables(d_tables, covariance.tables, knots, gradient)
