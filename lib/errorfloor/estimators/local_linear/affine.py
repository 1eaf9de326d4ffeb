"""Least-squares affine fits at the centres of many balls at once.

Each function takes, for every centre, its candidate neighbours in order of distance: their
`offsets` from the centre (centres, candidates, d), their `distance`, and the number of rows,
`counts`, that each stands for. A fit is returned as the total weight of each candidate's rows.
"""

import numpy as np

from errorfloor.core.arrays import Array, BoolArray
from errorfloor.estimators.coordinates import TIE

RANK_TOLERANCE = 1e-8


def _design(offsets: Array) -> Array:
    """The rows (1, offset), in units that suit each ball. Fits do not depend on units."""
    unit = np.abs(offsets).max(axis=1, keepdims=True)
    design = np.ones((*offsets.shape[:2], offsets.shape[2] + 1))
    np.divide(offsets, np.where(unit > 0, unit, 1), out=design[:, :, 1:])
    return design


def interpolate(offsets: Array) -> tuple[Array, BoolArray]:
    """Weights of the plane through d + 1 neighbours, and whether it needs every one of them."""
    size = offsets.shape[1]
    # The second, arbitrary right-hand side has a huge solution if the system is near singular.
    targets = np.column_stack([np.eye(size)[0], np.cos(np.arange(size) ** 2 + 1.0)])
    try:
        solution = np.linalg.solve(_design(offsets).transpose(0, 2, 1), targets[None])
    except np.linalg.LinAlgError:
        return np.zeros(offsets.shape[:2]), np.zeros(len(offsets), dtype=bool)
    weights = solution[:, :, 0]
    regular = np.abs(solution).max(axis=(1, 2)) < 1e6
    return weights, regular & (np.abs(weights[:, -1]) > 1e-6)


def fit_balls(
    offsets: Array, distance: Array, counts: Array, radius: float = np.inf
) -> tuple[Array, Array]:
    """Weights and radii of the fits in closed balls.

    Without a `radius`, each ball is the least that has its centre in the affine hull of the
    neighbours. Where the candidates hold no such ball, the radius is infinite.
    """
    design = _design(offsets * (counts > 0)[:, :, None])
    if design.shape[2] > design.shape[1] + 1:
        design = _drop_unused_directions(design)
    radii, unspanned = _grow_balls(design, distance, counts, radius)
    usable = np.isfinite(radii)
    inside = distance[usable] <= radii[usable, None] * (1 + TIE)
    width = np.flatnonzero(inside.any(axis=0)).max(initial=0) + 1
    root = np.sqrt(counts[usable] * inside)[:, :width]
    # Padding with the directions that the ball lacks gives full rank and leaves the fit alone.
    padded = np.concatenate([root[:, :, None] * design[usable, :width], unspanned[usable]], axis=1)
    q, r = np.linalg.qr(padded)
    at_centre = np.linalg.solve(r.transpose(0, 2, 1), np.eye(design.shape[2])[None, :, :1])
    weights = np.zeros(distance.shape)
    weights[usable, :width] = root * (q[:, :width] @ at_centre)[:, :, 0]
    return weights, radii


def _drop_unused_directions(design: Array) -> Array:
    """Rotate each ball into as many dimensions as it has points, keeping the intercept first."""
    centre = np.broadcast_to(np.eye(1, design.shape[2]), design[:, :1].shape)
    vectors = np.concatenate([centre, design], axis=1).transpose(0, 2, 1)
    r = np.asarray(np.linalg.qr(vectors, mode="r"))
    return (r[:, :, 1:] * r[:, :1, :1]).transpose(0, 2, 1)


def _grow_balls(
    design: Array, distance: Array, counts: Array, radius: float
) -> tuple[Array, Array]:
    """Radii, and projections on the directions that each ball does not span, by Gram-Schmidt."""
    radii = np.full(len(design), radius)
    unspanned = np.tile(np.eye(design.shape[2]), (len(design), 1, 1))
    for j in range(design.shape[1]):
        within = np.isfinite(distance[:, j]) & (distance[:, j] <= radii * (1 + TIE))
        if not within.any():
            break
        # Projecting twice keeps the directions orthogonal to rounding.
        new = (unspanned @ (unspanned @ design[:, j, :, None]))[:, :, 0]
        length = np.linalg.norm(new, axis=1)
        grows = np.flatnonzero(within & (counts[:, j] > 0) & (length > RANK_TOLERANCE))
        direction = new[grows] / length[grows, None]
        unspanned[grows] -= direction[:, :, None] * direction[:, None, :]
        reached = grows[np.linalg.norm(unspanned[grows, 0], axis=1) < RANK_TOLERANCE]
        radii[reached] = np.where(np.isinf(radii[reached]), distance[reached, j], radii[reached])
    return radii, unspanned
