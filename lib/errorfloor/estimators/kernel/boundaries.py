"""Find a step along an oblique or curved boundary."""

from dataclasses import replace
from math import comb
from operator import itemgetter

import numpy as np
from scipy.linalg import orth

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.likelihood import Block
from errorfloor.estimators.kernel.prior import BENDS, Boundary, Prior

MAX_COEFFICIENTS = 36
MAX_DEGREE = 6
MAX_ROWS = 100_000
MAX_ON_THE_STEP = 0.15  # share of rows; a gentler rise is the Matern kernel's job
COST = 5.0  # of a coefficient, in units of the noise variance
# Ridge penalties on the coefficients. Each lets the step grow sharper than the one before.
ANNEALING = (3e-2, 1e-2, 3e-3, 1e-3, 3e-4)


def find_boundary(prior: Prior, block: Block, sample: Sample) -> tuple[Boundary, float] | None:
    """The best boundary for `sample`, and the height of its step.

    The search starts from the boundary that `prior` has, or else from the steepest part of its
    fit to `block`.
    """
    u, y = prior.columns.coordinates(sample.x), sample.y / np.sqrt(prior.noise)
    known = next(iter(prior.boundaries.values()), None)
    gradients = block.gradients(prior)
    energy = np.mean(gradients**2, axis=0)
    steep = tuple(np.flatnonzero(energy > 0.03 * energy.max()).tolist())
    positions = known.positions if known else steep
    background = smooth_background(prior.without_boundaries(), sample.x, u, positions)
    found, rough = [], (0.3, *ANNEALING[:3])
    for degree in range(known.degree if known else 1, MAX_DEGREE + 1):
        size = comb(len(positions) + degree, degree)
        if len(positions) < 2 or size > min(len(y) / 30, 0.7 * len(y) ** 0.5, MAX_COEFFICIENTS):
            break
        start = Boundary(positions, degree, np.zeros(size))
        if known:
            blunting = np.median(np.abs(known.basis(u) @ known.coefficients))
            start.coefficients[: len(known.coefficients)] = known.coefficients / blunting
        else:
            start = _across_the_slope(start, block.coordinates, gradients)
        boundary, _, squares = sharpen(start, u, y, background, rough if known else rough[1:3])
        found.append((squares + COST * size, boundary))
    if not found:
        return None
    boundary, height, _ = sharpen(min(found, key=itemgetter(0))[1], u, y, background, ANNEALING[1:])
    sharp = np.mean(np.abs(boundary(u)) < 0.4) < MAX_ON_THE_STEP
    return (boundary, height) if sharp else None


def misplaced_variance(prior: Prior, sample: Sample, residuals: Array) -> float:
    """What rows on the wrong side add to the floor: the excess of squares next to a boundary."""
    excess = 0.0
    for boundary in prior.boundaries.values():
        u, squares = prior.columns.coordinates(sample.x[:MAX_ROWS]), residuals[:MAX_ROWS] ** 2
        outwards = np.argsort(np.abs(boundary.basis(u) @ boundary.coefficients))
        near, beyond, _ = np.split(squares[outwards], [len(u) // 12, len(u) // 3])
        excess += max(near.mean() - beyond.mean(), 0.0) / 12
    return excess


def smooth_background(prior: Prior, x: Array, u: Array, positions: tuple[int, ...]) -> Array:
    """An orthonormal basis for the rest of the mean, too stiff to mimic the step."""
    columns = prior.columns
    involved = {*prior.having("scale"), *prior.having("curve"), *columns.owner[list(positions)]}
    crossed = columns.owner[list(positions)]
    curves = [columns.curve(u, j, 2 if j in crossed else BENDS) for j in sorted(involved)]
    rest = prior.without("curve", "bends").weighted_features(x, u)
    return orth(np.column_stack([np.ones(len(u)), *curves, rest]), rcond=1e-8)


def _across_the_slope(blank: Boundary, u: Array, gradients: Array) -> Boundary:
    """A polynomial that is -1 just downhill of each steep row, and +1 just uphill."""
    steepness = np.linalg.norm(gradients, axis=1) + 1e-300
    shift = 0.15 * gradients / steepness[:, None]
    numeric = u[:, : gradients.shape[1]]
    basis = np.vstack([blank.basis(numeric + shift), blank.basis(numeric - shift)])
    weights = np.tile((steepness / steepness.max()) ** 3, 2)
    targets = np.repeat([1.0, -1.0], len(u))
    coefficients = np.linalg.lstsq(basis * weights[:, None], targets * weights, rcond=1e-4)[0]
    rise = np.average(basis @ coefficients * targets, weights=weights**2)
    return replace(blank, coefficients=coefficients / max(rise, 1e-3))


def sharpen(
    boundary: Boundary, u: Array, y: Array, background: Array, penalties: tuple[float, ...]
) -> tuple[Boundary, float, float]:
    """Least squares by Gauss and Newton. Returns the boundary, its height and the squares left.

    `y` is in units of the noise's standard deviation.
    """

    def remainder(values: Array) -> Array:
        return values - background @ (background.T @ values)

    def fit(coefficients: Array) -> tuple[Array, float, Array]:
        step = np.tanh(basis @ coefficients) / 2
        rest = remainder(step)
        height = float(step @ target / (rest @ step + 1e-9))
        return step, height, target - height * rest

    basis, target, coefficients = boundary.basis(u), remainder(y), boundary.coefficients
    step, height, errors = fit(coefficients)
    for penalty in np.repeat(penalties, 4):
        slopes = basis * (height * (0.5 - 2 * step**2))[:, None]
        information = slopes.T @ remainder(slopes) + penalty * np.eye(len(coefficients))
        move = np.linalg.solve(information, slopes.T @ errors - penalty * coefficients)
        loss = errors @ errors + penalty * coefficients @ coefficients
        for trial in (coefficients + move / 3**k for k in range(3)):
            outcome = fit(trial)
            if outcome[2] @ outcome[2] + penalty * trial @ trial < loss:
                coefficients, (step, height, errors) = trial, outcome
                break
    return replace(boundary, coefficients=coefficients), height, float(errors @ errors)
