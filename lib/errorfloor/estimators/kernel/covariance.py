"""The covariance of y under some parameters, and the gradient of its likelihood."""

import numpy as np
from scipy.special import expit

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel import loops
from errorfloor.estimators.kernel.design import KNOTS, NOISE_LEVELS, WAVES, Design
from errorfloor.estimators.kernel.linalg import invert, precision
from errorfloor.estimators.kernel.parameters import (
    ADDITIVE,
    CURVE,
    LINE,
    NOISE_WAVES,
    SMOOTH,
    Parameters,
)

FACTOR_DISTANCE = 1 / 3  # the mean distance between two ranks
HEIGHT_POWER = 0.75  # the tree kernels' standard deviation, as a power of the noise variance
NOISE_RANGE = 5.0  # of the log noise variance, to either side
MOST_CORRELATION = 0.99
IS_VARIANCE = np.isin(np.arange(6), [ADDITIVE, LINE, CURVE])
SPECTRUM = np.r_[np.nan, 4.0, 4.0, np.arange(1.0, WAVES + 1) ** -3]
NOISE_SPECTRUM = np.arange(1, NOISE_WAVES + 1) ** -0.5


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

    def __init__(self, theta: Parameters) -> None:
        self.theta, encoding = theta, theta.encoding
        self.numbers = p = len(encoding.numbers)
        self.scale = float(np.exp(theta.scale))
        self.amplitudes = self.scale * np.exp(theta.amplitudes)
        self.weights = np.exp(theta.typical + theta.relevance[:, None] + theta.own)
        self.weights *= self.scale**IS_VARIANCE
        self.weights[p:] *= FACTOR_DISTANCE
        self.spectrum = self.weights[:p, CURVE, None] * SPECTRUM
        self.spectrum[:, 0] = self.weights[:p, LINE]
        self.steps = loops.warp_steps(theta.warps, encoding.bins, encoding.widths)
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
        self.u, self.roots = u, np.sqrt(covariance.weights[:p, SMOOTH, None])
        self.z = np.concatenate([self.roots * self.x, theta.loadings.T @ self.x])
        self.levels = design.noise_levels.take(rows, axis=1)
        profile = noise.sum(axis=0) + theta.noise_levels.take(self.levels).sum(axis=0)
        self.profile = profile.clip(-NOISE_RANGE, NOISE_RANGE)
        self.variances = np.exp(theta.scale + theta.noise + self.profile)
        self.dependence = design.dependence.rows(rows)
        self._noise: Array | None = self.variances if self.dependence.independent else None

    @property
    def _time(self) -> Array:
        """In units of the time in which shared noise fades."""
        assert self.dependence.time is not None
        return self.dependence.time * np.exp(-self.covariance.theta.correlation[1])

    @property
    def _share(self) -> float:
        """The largest correlation of the noise."""
        logit = self.covariance.theta.correlation[0]
        return 0.0 if self.dependence.independent else MOST_CORRELATION * float(expit(logit))

    def _correlation(self) -> Array:
        """The noise's correlation within clusters or over time; not that of a panel's subjects."""
        cluster, share = np.asarray(self.dependence.cluster), self._share
        if self.dependence.time is None:
            return share * (cluster[:, None] == cluster)
        if self.dependence.group is not None:
            share *= 1 - expit(self.covariance.theta.correlation[2])
        return loops.fading(self._time, share)

    @property
    def noise(self) -> Array:
        """The covariance of the noise; for independent rows, only its diagonal."""
        if self._noise is None:
            noise, group, roots = self._correlation(), self.dependence.group, self.variances**0.5
            if group is not None:
                share = self._share * expit(self.covariance.theta.correlation[2])
                noise += share * (group[:, None] == group)
            np.fill_diagonal(noise, 1)
            noise *= np.outer(roots, roots)
            self._noise = noise
        return self._noise

    @property
    def working_noise(self) -> Array:
        """`noise` over the sampling weights. Predictions under it aim at the population's mean."""
        if self.design.weights is None:
            return self.noise
        weights = self.design.weights[self.rows]
        return self.noise / (weights if self.noise.ndim == 1 else np.outer(weights, weights) ** 0.5)

    def signal(self, additive: bool = True, smoothing: float = 1.0, keep: bool = False) -> Array:
        """The lower triangle of the covariance of the mean.

        Without `additive`, it lacks what tables at the knots and levels can hold. Its precision
        suffices beside `smoothing` times the noise. `keep` prepares for the gradient.
        """
        covariance, size = self.covariance, len(self.rows)
        rates, height = covariance.weights[:, :LINE].copy(), np.exp(HEIGHT_POWER * self.profile)
        amplitudes, w = covariance.amplitudes, self.design.weights
        largest = amplitudes[:2].sum() * height.max() ** 2 + amplitudes[2:].sum()
        if additive:
            self._basis = self.design.basis(self.rows)
            features = (self._basis * np.sqrt(covariance.spectrum)[..., None]).reshape(-1, size)
            constant = covariance.scale + 2 * rates[:, ADDITIVE].sum()
            largest += constant + np.vdot(features, features) / size
        least = (self.variances / (1 if w is None else w[self.rows])).min()
        least *= smoothing * (1 - self._share)
        real = precision(size, largest, least)
        if additive:
            self._features = features.astype(real)
            matrix = self._features.T.copy() @ self._features
            matrix += real(constant)
        else:
            matrix = np.zeros((size, size), real)
            variances = 2 * rates[: covariance.numbers, [ADDITIVE]] * covariance.steps
            loops.add_bridges(matrix, self.places, variances)
            rates[:, ADDITIVE] = 0
        inputs = self.u, self.codes, self.z, rates, amplitudes, height
        self._inputs: list[Array] = [np.ascontiguousarray(values, real) for values in inputs]
        self._pairs: Array = np.empty((size if keep else 1, 3, size), real)
        loops.add_kernels(matrix, *self._inputs, self._pairs)
        return matrix

    def gradient(self) -> Parameters:
        """The gradient of minus the log likelihood of these rows."""
        covariance, p = self.covariance, self.covariance.numbers
        theta, slope = covariance.theta, invert(self.signal(keep=True), self.noise)
        y = self.design.y[self.rows].astype(slope.dtype)
        alpha = slope @ y
        fit, dither = np.vdot(y, alpha) + self.design.dither * slope.trace(), self.design.dither
        if dither:  # on average over the noise that it would add to y
            slope -= dither * (slope @ slope)
        slope -= np.einsum("ic,kc->ik", alpha, alpha)  # twice the derivative in the covariance
        d_u, d_z, d_rates, d_amplitudes, d_height = loops.kernel_slopes(
            slope, *self._inputs[:-1], self._pairs
        )
        d_spectrum = np.vecdot(self._features @ slope, self._features).reshape(p, 3 + WAVES) / 2
        found, rates = Parameters(theta.encoding), covariance.weights[:, :LINE]
        d_rates[:, ADDITIVE] += (slope @ np.ones(len(y), slope.dtype)).sum()
        found.own[:, :LINE] = d_rates * rates
        found.own[:p, SMOOTH] = np.vecdot(d_z[:p], self.z[:p]) / 2
        found.own[:p, LINE], found.own[:p, CURVE] = d_spectrum[:, 0], d_spectrum[:, 1:].sum(axis=1)
        found.typical[:], found.relevance[:] = found.own.sum(axis=0), found.own.sum(axis=1)
        found.scale[...], found.amplitudes[:] = (len(y) - fit) / 2, d_amplitudes
        loops.warp_slopes(d_u, self.places, covariance.steps, theta.encoding.bins, found.warps)
        d_x = self.roots * d_z[:p] + theta.loadings @ d_z[p:]
        found.blends[:] = np.vecdot(d_x[:, None], self._basis[:, 1:3])
        found.loadings[:] = self.x @ d_z[p:].T
        d_noise, found.correlation[:] = self._noise_gradient(slope)
        d_profile = (d_noise + HEIGHT_POWER * d_height) * (np.abs(self.profile) < NOISE_RANGE)
        found.noise[...] = d_noise.sum()
        found.noise_waves[:] = self._basis[:, 3 : 3 + NOISE_WAVES] @ d_profile * NOISE_SPECTRUM
        for d_levels, levels in zip(found.noise_levels, self.levels % NOISE_LEVELS, strict=True):
            d_levels[:] = np.bincount(levels, d_profile, NOISE_LEVELS)
        return found

    def _noise_gradient(self, slope: Array) -> tuple[Array, Array]:
        """The derivatives in each row's log noise variance, and in the correlation."""
        if self.dependence.independent:
            return slope.diagonal() * self.variances / 2, np.zeros(3)
        terms = slope * self.noise / 2
        _, _, split = shares = expit(self.covariance.theta.correlation)
        shared, by_subject = terms.sum() - terms.trace(), 0.0
        in_time = terms
        if self.dependence.group is not None:
            in_time = (
                slope * self._correlation() * np.outer(self.variances, self.variances) ** 0.5 / 2
            )
            by_subject = (1 - split) * shared - (in_time.sum() - in_time.trace())
        fading = 0.0
        if self.dependence.time is not None:
            fading = float(np.vdot(in_time, np.abs(self._time[:, None] - self._time)))
        return terms.sum(axis=1), np.array([(1 - shares[0]) * shared, fading, by_subject])
