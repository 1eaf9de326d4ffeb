"""What the parameters mean for each column, and the chain rule back to them."""

from typing import Any, NamedTuple

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.columns import FUNCTIONS, WAVES
from errorfloor.estimators.kernel.design import Knots
from errorfloor.estimators.kernel.parameters import (
    ADDITIVE,
    BROAD,
    CURVE,
    FINE,
    LINE,
    NOISE_WAVES,
    SMOOTH,
    Parameters,
)
from errorfloor.estimators.kernel.simd import compiled, inner

FACTOR_DISTANCE = 1 / 3  # the mean distance between two ranks
SPECTRUM = np.r_[1.0, 4.0, 4.0, np.arange(1.0, WAVES + 1) ** -3]
NOISE_SPECTRUM = np.arange(1, NOISE_WAVES + 1) ** -0.5
# Over the noise, the variance that blocks may leave out: by all columns together, and by one curve
# beside that of one column.
IDLE = 0.01
FAINT = 0.3
WARP, COORDINATE, PROFILE = range(3)


class Covariance(NamedTuple):
    """The covariance of y, column by column.

    Attributes
    ----------
    scale, noise : the unit of all variances, and the typical noise variance
    amplitudes : as in `Parameters`
    weights : of each column in each part. A factor's is that of a mismatch.
    spectrum : for each number, the variance of the coefficient of each function in the basis
    tables : for each number and knot, the warp, which rises from 0 to 1, the smooth coordinate, and
        the effect on the log noise variance
    loadings, noise_levels, correlation : as in `Parameters`
    variation : for each column, roughly how much the mean varies along it
    active : the columns that are worth computing, beside their part in the projections
    interacting : those that still are without the additive part
    faint : the variance below which a line, curve or bridge is not worth computing
    """

    scale: float
    noise: float
    amplitudes: Array
    weights: Array
    spectrum: Array
    tables: Array
    loadings: Array
    noise_levels: Array
    correlation: Array
    variation: Array
    active: IntArray
    interacting: IntArray
    faint: float

    @classmethod
    def of(cls, theta: Parameters, knots: Knots) -> "Covariance":
        return cls(*_unfold(theta, knots, SPECTRUM, IDLE / max(len(theta.own), 10), FAINT))


@compiled
def _unfold(
    theta: Parameters, knots: Knots, shape: Array, idle: float, faint: float
) -> tuple[Any, ...]:
    d, p, scale = len(theta.own), len(theta.warps), np.exp(theta.scale[0])
    noise, amplitudes = scale * np.exp(theta.noise[0]), np.zeros(5)
    for c in range(5):
        amplitudes[c] = scale * np.exp(theta.amplitudes[c])
    weights, spectrum, variation = np.zeros((d, 6)), np.zeros((p, FUNCTIONS)), np.zeros(d)
    tables, chosen = np.zeros((p, knots.basis.shape[1], 3)), np.zeros((2, d), np.intp)
    active = interacting = 0
    for j in range(d):
        for c in range(6):
            weight = np.exp(theta.typical[c] + theta.relevance[j] + theta.own[j, c])
            unit = scale if c == ADDITIVE or c >= LINE else 1.0
            weights[j, c] = weight * unit * (1.0 if j < p else FACTOR_DISTANCE)
        if j < p:
            for f in range(FUNCTIONS if knots.counts[j] > 2 else 1):  # two points make a line
                spectrum[j, f] = shape[f] * weights[j, CURVE if f else LINE]
            variation[j] = spectrum[j, 0] + spectrum[j, 3]
        variation[j] += weights[j, ADDITIVE] / 3
        trees = -amplitudes[BROAD] * np.expm1(-weights[j, BROAD] / 3)
        trees -= amplitudes[FINE] * np.expm1(-weights[j, FINE] / 3)
        smooth, materns = weights[j, SMOOTH], amplitudes[2] + amplitudes[3] + amplitudes[4]
        local = trees - materns * np.expm1(-smooth / 7)
        chosen[0, active], chosen[1, interacting] = j, j
        active += variation[j] + local > idle * noise
        interacting += local > idle * noise
        for c in range(theta.loadings.shape[1] if j < p else 0):
            smooth += theta.loadings[j, c] ** 2
        variation[j] += trees - materns * np.expm1(-smooth / 7)
    for j in range(p):
        height, basis = 0.0, knots.basis
        for k in range(knots.counts[j] + 1):
            tables[j, k, WARP] = height
            if k + 1 < knots.counts[j]:
                log_slope = 0.0
                for r in range(knots.bins.shape[2]):
                    log_slope += theta.warps[j, knots.bins[j, k, r]]
                height += knots.widths[j, k] * np.exp(log_slope)
            blend = theta.blends[j, 0] * basis[j, k, 1] + theta.blends[j, 1] * basis[j, k, 2]
            tables[j, k, COORDINATE] = basis[j, k, 0] + blend
            for f in range(NOISE_WAVES):
                wave = NOISE_SPECTRUM[f] * basis[j, k, 3 + f]
                tables[j, k, PROFILE] += theta.noise_waves[j, f] * wave
        for k in range(knots.counts[j] + 1):
            tables[j, k, WARP] /= height
    shared = theta.loadings, theta.noise_levels, theta.correlation
    used = variation, chosen[0, :active], chosen[1, :interacting], faint * idle * noise
    return (scale, noise, amplitudes, weights, spectrum, tables, *shared, *used)


@inner
def fold_tables(d_tables: Array, tables: Array, knots: Knots, gradient: Parameters) -> None:
    """Add to `gradient` what follows from the derivatives in the tables."""
    for j in range(len(tables)):
        mean = above = 0.0
        for k in range(knots.counts[j] + 1):
            mean += d_tables[j, k, WARP] * tables[j, k, WARP]
            for f in range(2):
                gradient.blends[j, f] += d_tables[j, k, COORDINATE] * knots.basis[j, k, 1 + f]
            for f in range(NOISE_WAVES):
                wave = NOISE_SPECTRUM[f] * knots.basis[j, k, 3 + f]
                gradient.noise_waves[j, f] += d_tables[j, k, PROFILE] * wave
        for k in range(knots.counts[j] - 1, 0, -1):
            above += d_tables[j, k, WARP]  # a step moves every knot above it
            d_slope = (tables[j, k, WARP] - tables[j, k - 1, WARP]) * (above - mean)
            for r in range(knots.bins.shape[2]):
                gradient.warps[j, knots.bins[j, k - 1, r]] += d_slope
