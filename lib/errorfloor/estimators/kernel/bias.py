"""From the measures of the rows to the floor, and to how far it may be off."""

from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.ordering import rank_rows
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.crossfit import CrossFit
from errorfloor.estimators.kernel.design import Design

# The rule for the bias, on a log scale. Its constants are fitted to known floors.
LEARNING = 0.55
DRIFT = 1.3
EXPECTED = 0.5
CHANCE_DRIFT = 0.5  # over the square root of the rows
# The lower limit allows for this much of the bias again, and for as many Gaussian standard errors.
DOUBT = 0.9
UNSEEN = 1.5
FARTHEST = np.log(2)  # a larger correction is too far an extrapolation for any lower limit


class Corrected(NamedTuple):
    """Each row's share of the floor, the overlap of these, and the bias allowed for each way."""

    squares: Array
    overlap: float
    allowance: float
    optimism: float


def correct(fit: CrossFit, design: Design) -> Corrected:
    """The cross-fitted squared contrasts, in the unit of `design`, less their bias."""
    out, inside, rows = fit.outside, fit.inside, len(design)
    w = np.ones(rows) if design.weights is None else design.weights / design.weights.mean()
    crossed, n = out.square / out.weight, rows / float(np.mean(w**2))
    if min(crossed, inside.square) == 0:
        return Corrected(np.zeros(rows), 1.0, 0.0, 0.0)
    units = design.dependence.units(rows) * n / rows
    variation = np.mean(w * (fit.squares / crossed - 1) ** 2) ** 0.5
    # The truth lies between the two: halfway for Gaussian noise, nearer the inside for heavy tails.
    learning = max(_fall(crossed, inside.square / inside.weight), 0)
    learning *= min(LEARNING * variation / 2**0.5, 1)
    expected = sum(_fall(m.square, m.deflated) for m in (out, inside)) / 2
    drifts = [_fall(m.probed_square, m.sharp_square) for m in (out, inside)]
    drift = max(sum(drifts) / 2, 0.0)
    # A covariance can mistake noise for roughness. Only real roughness makes the contrasts drift.
    real = drift**2 / (drift**2 + CHANCE_DRIFT**2 / n)
    bias = learning + real * (DRIFT * drift + EXPECTED * expected)
    floor = crossed * np.exp(-bias)
    # Dither smooths the covariance, which then shows less of the roughness.
    least = floor * np.exp(
        -DOUBT * (1 + design.dither) * bias - UNSEEN * (2 / np.sqrt(n * units)) ** 0.5
    )
    least *= bias < FARTHEST
    # Contrasts can only be too high, so the upper limit takes the correction back, with its error.
    ceiling = crossed * np.exp(-max(drifts[0], 0))
    optimism = max(ceiling - floor, 0.0) * (1 + 2 * variation / n**0.5)
    overlap = (out.overlap + inside.overlap) / (out.probed_weight + inside.probed_weight)
    return Corrected(fit.squares * np.exp(-bias), overlap, floor - least, optimism)


def _fall(first: float, second: float) -> float:
    return float(np.log(first / second)) if second else 0.0


def with_pure_error(corrected: Corrected, sample: Sample, order: IntArray, y: Array) -> Corrected:
    """Move the rows that have exact replicates towards their pure error, which has no bias.

    The weight of the pure error minimises the mean squared error of the blend.
    """
    if (
        not sample.dependence.independent
        or sample.weights is not None
        or not corrected.squares.any()
    ):
        return corrected
    cell = rank_rows(sample.x.T, len(sample))[order]
    counts = np.bincount(cell)[cell]
    if not (repeated := counts > 1).any():
        return corrected
    deviations = sum((column - np.bincount(cell, column)[cell] / counts) ** 2 for column in y.T)
    counts = counts[repeated]
    pure, own = (
        np.asarray(deviations)[repeated] * counts / (counts - 1),
        corrected.squares[repeated],
    )
    excess = np.bincount(cell[repeated], own - pure) / len(pure)
    # Were the noise Gaussian, pure error would vary by this much more. Few cells may hide that.
    least = 2 * own.mean() ** 2 * np.mean(1 / (counts - 1)) / len(pure)
    variance = max(np.sum((excess - excess.mean()) ** 2), least, 1e-300)
    doubt = max((corrected.allowance + corrected.optimism) ** 2 / 16, excess.sum() ** 2 - variance)
    weight = doubt / (doubt + variance)
    squares = corrected.squares.copy()
    squares[repeated] += weight * (pure - own)
    settled = weight * min(own.sum() / corrected.squares.sum(), repeated.mean())
    overlap = (1 - settled) * corrected.overlap + settled * np.mean(counts / (counts - 1))
    rest = 1 - settled
    return Corrected(squares, overlap, rest * corrected.allowance, rest * corrected.optimism)
