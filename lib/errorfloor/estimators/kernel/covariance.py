"""The covariance of y under some parameters, and the gradient of its likelihood."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel import loops
from errorfloor.estimators.kernel.design import KNOTS, WAVES, Design, Encoding
from errorfloor.estimators.kernel.linalg import invert
from errorfloor.estimators.kernel.parameters import (
    ADDITIVE,
    CURVE,
    LINE,
    NOISE_WAVES,
    RESOLUTIONS,
    SMOOTH,
    Parameters,
)

FACTOR_DISTANCE = 1 / 3  # the mean distance between two ranks
HEIGHT_POWER = 0.75  # the tree kernels' standard deviation, as a power of the noise variance
NOISE_RANGE = 5.0  # of the log noise variance, to either side
MOST_CORRELATION = 0.99
CURVE_SPECTRUM = np.r_[4.0, 4.0, np.arange(1.0, WAVES + 1) ** -3]
NOISE_SPECTRUM = np.arange(1, NOISE_WAVES + 1) ** -0.5


def warp_bins(encoding: Encoding) -> IntArray:
    """For each resolution, number and step between knots, its place in the flattened warps."""
    middles = (encoding.ranks[:, 1:] + encoding.ranks[:, :-1]) / 2
    sizes = np.array(RESOLUTIONS)[:, None, None]
    starts = sizes.cumsum(axis=0) - sizes + sizes.sum() * np.arange(len(middles))[:, None]
    return starts + (middles * sizes).astype(np.intp)


class Covariance:
    """What the parameters mean for each column.

    Attributes
    ----------
    weights : ndarray, shape (columns, 6)
        The weight of each column in each part. A factor's is that of a mismatch.
    steps : ndarray, shape (numbers, knots)
        The rise of each warp from one knot to the next. They add up to 1.
    spectrum : ndarray, shape (numbers, functions)
        The variance of the coefficient of each function in the basis.
    """

    def __init__(self, theta: Parameters, bins: IntArray | None = None) -> None:
        self.theta, encoding = theta, theta.encoding
        self.bins = warp_bins(encoding) if bins is None else bins
        self.numbers = p = len(encoding.numbers)
        self.scale = float(np.exp(theta.scale))
        self.amplitudes = self.scale * np.exp(theta.amplitudes)
        self.weights = np.exp(theta.typical + theta.relevance[:, None] + theta.own)
        self.weights[:, [ADDITIVE, LINE, CURVE]] *= self.scale
        self.weights[p:] *= FACTOR_DISTANCE
        self.spectrum = np.hstack(
            [self.weights[:p, [LINE]], self.weights[:p, [CURVE]] * CURVE_SPECTRUM]
        )
        steps = np.diff(encoding.ranks) * np.exp(theta.warps.take(self.bins).sum(axis=0))
        self.steps = steps / steps.sum(axis=1, keepdims=True)
        # At each knot: the warp, the smooth coordinate and the effect on the log noise variance.
        self.tables = np.zeros((p, 3, KNOTS + 1))
        self.tables[:, 0, 1:] = self.steps.cumsum(axis=1)
        mixing = np.zeros((p, 2, 3 + WAVES))
        mixing[:, 0, 0], mixing[:, 0, 1:3] = 1, theta.blends
        mixing[:, 1, 3 : 3 + NOISE_WAVES] = theta.noise_waves * NOISE_SPECTRUM
        self.tables[:, 1:] = mixing @ encoding.basis

    def variation(self) -> Array:
        """For each column, roughly how much the mean varies along it."""
        weights, p = self.weights, self.numbers
        smooth = weights[:, SMOOTH].copy()
        smooth[:p] += np.sum(self.theta.loadings**2, axis=1)
        variation = weights[:, ADDITIVE] / 3 - np.expm1(-weights[:, :2] / 3) @ self.amplitudes[:2]
        variation -= self.amplitudes[2:].sum() * np.expm1(-smooth / 7)
        variation[:p] += self.spectrum[:, 0] + self.spectrum[:, 3]
        return variation


class Block:
    """The covariance of some rows.

    Attributes
    ----------
    u, z : ndarray
        The coordinates of the tree and additive kernels, and those of the Matern kernel.
    variances : ndarray
        Each row's noise variance.
    """

    def __init__(self, covariance: Covariance, design: Design, rows: IntArray) -> None:
        self.covariance, self.design, self.rows = covariance, design, rows
        theta, p = covariance.theta, covariance.numbers
        self.places, self.codes = design.places.take(rows, axis=1), design.codes.take(rows, axis=1)
        u, self.x, noise = loops.interpolate(covariance.tables, self.places).transpose(1, 0, 2)
        self.u, self.roots = np.ascontiguousarray(u), np.sqrt(covariance.weights[:p, [SMOOTH]])
        self.z = np.ascontiguousarray(np.vstack([self.roots * self.x, theta.loadings.T @ self.x]))
        self.levels = design.noise_levels.take(rows, axis=1)
        profile = noise.sum(axis=0) + theta.noise_levels.take(self.levels).sum(axis=0)
        self.profile = profile.clip(-NOISE_RANGE, NOISE_RANGE)
        self.variances = np.exp(theta.scale + theta.noise + self.profile)
        self.dependence = design.dependence.rows(rows)

    @cached_property
    def _lags(self) -> Array:
        """How far apart rows are, in units of the time in which shared noise fades."""
        cluster, time = self.dependence.cluster, self.dependence.time
        if time is None:
            return np.where(np.c_[cluster] == cluster, 0.0, 50.0)
        return np.abs(time[:, None] - time) * np.exp(-self.covariance.theta.correlation[1])

    @cached_property
    def noise(self) -> Array:
        """The covariance of the noise; for independent rows, only its diagonal."""
        if self.dependence.independent:
            return self.variances
        share = MOST_CORRELATION * expit(self.covariance.theta.correlation[0])
        correlation = share * np.exp(-self._lags)
        np.fill_diagonal(correlation, 1)
        return correlation * np.sqrt(np.outer(self.variances, self.variances))

    def signal(self, additive: bool = True) -> Array:
        """The lower triangle of the covariance of the mean.

        Without `additive`, it lacks what tables at the knots and levels can hold.
        """
        covariance, size = self.covariance, len(self.rows)
        self._rates = covariance.weights[:, :LINE].copy()
        if additive:
            self._basis = self.design.basis(self.rows)
            features = (self._basis * np.sqrt(covariance.spectrum)[..., None]).reshape(-1, size)
            matrix = features.T @ features
            matrix += covariance.scale + 2 * self._rates[:, ADDITIVE].sum()
        else:
            matrix, rates = np.zeros((size, size)), self._rates[: covariance.numbers, [ADDITIVE]]
            loops.add_bridges(matrix, self.places, 2 * rates * covariance.steps)
            self._rates[:, ADDITIVE] = 0
        height = np.exp(HEIGHT_POWER * self.profile)
        self._pairs = loops.add_kernels(matrix, *self._kernel_inputs, height)
        return matrix

    @property
    def _kernel_inputs(self) -> tuple[Array, ...]:
        return self.u, self.codes, self.z, self._rates, self.covariance.amplitudes

    def gradient(self) -> Parameters:
        """The gradient of minus the log likelihood of these rows."""
        covariance, y, p = self.covariance, self.design.y[self.rows], self.covariance.numbers
        theta, slope = covariance.theta, invert(self.signal(), self.noise)
        alpha = slope @ y
        slope -= np.outer(alpha, alpha)  # twice the derivative in the covariance matrix
        d_u, d_z, d_rates, d_amplitudes, d_height = loops.kernel_slopes(
            slope, *self._kernel_inputs, self._pairs
        )
        flat = self._basis.reshape(-1, len(y))
        d_spectrum = np.einsum("ij,ij->i", flat @ slope, flat).reshape(p, 3 + WAVES) / 2
        d_spectrum *= covariance.spectrum
        d_weights = np.zeros_like(covariance.weights)
        d_weights[:, :LINE] = d_rates * self._rates
        d_weights[:, ADDITIVE] += slope.sum() * self._rates[:, ADDITIVE]
        d_weights[:p, SMOOTH] = np.einsum("ij,ij->i", d_z[:p], self.z[:p]) / 2
        d_weights[:p, LINE], d_weights[:p, CURVE] = d_spectrum[:, 0], d_spectrum[:, 1:].sum(axis=1)
        d_x = self.roots * d_z[:p] + theta.loadings @ d_z[p:]
        d_noise, d_correlation = self._noise_gradient(slope)
        d_profile = (d_noise + HEIGHT_POWER * d_height) * (np.abs(self.profile) < NOISE_RANGE)
        d_levels = np.bincount(
            self.levels.ravel(), np.tile(d_profile, len(self.levels)), theta.noise_levels.size
        )
        return Parameters(
            theta.encoding,
            scale=(len(y) - y @ alpha) / 2,
            noise=d_noise.sum(),
            amplitudes=d_amplitudes,
            correlation=d_correlation,
            typical=d_weights.sum(axis=0),
            relevance=d_weights.sum(axis=1),
            own=d_weights,
            warps=self._warp_gradient(d_u),
            blends=np.einsum("ji,jfi->jf", d_x, self._basis[:, 1:3]),
            loadings=self.x @ d_z[p:].T,
            noise_waves=self._basis[:, 3 : 3 + NOISE_WAVES] @ d_profile * NOISE_SPECTRUM,
            noise_levels=np.asarray(d_levels, float).reshape(theta.noise_levels.shape),
        )

    def _noise_gradient(self, slope: Array) -> tuple[Array, Array]:
        """The derivatives in each row's log noise variance, and in the correlation."""
        if self.dependence.independent:
            return slope.diagonal() * self.variances / 2, np.zeros(2)
        terms = slope * self.noise / 2
        rest = 1 - expit(self.covariance.theta.correlation[0])
        fading = 0.0 if self.dependence.time is None else np.sum(terms * self._lags)
        return terms.sum(axis=1), np.array([rest * (terms.sum() - terms.trace()), fading])

    def _warp_gradient(self, d_u: Array) -> Array:
        steps, warps = self.covariance.steps, self.covariance.theta.warps
        at_knots = loops.scatter(d_u, self.places, KNOTS + 1)
        d_steps = -at_knots[:, :-1].cumsum(axis=1)  # a step moves every knot above it
        d_logs = steps * (d_steps - np.sum(d_steps * steps, axis=1, keepdims=True))
        repeated = np.tile(d_logs.ravel(), len(RESOLUTIONS))
        sums = np.bincount(self.covariance.bins.ravel(), repeated, warps.size)
        return np.asarray(sums, float).reshape(warps.shape)
