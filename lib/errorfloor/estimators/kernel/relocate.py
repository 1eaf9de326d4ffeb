"""Place jumps with all rows. An error of one row in a thousand would bias a large sample."""

from dataclasses import replace

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.boundaries import sharpen
from errorfloor.estimators.kernel.candidate import Candidate
from errorfloor.estimators.kernel.prior import Boundary, Jump, Prior

MAX_ROWS = 300_000
NEAR_A_SIDE = 0.04  # share of the rows that can change sides
NEAR_A_BOUNDARY = 0.2
ANNEALING = (3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5)


def relocate_jumps(fit: Candidate, sample: Sample) -> Prior:
    """Move each jump to where it best explains the errors of `fit`."""
    prior, x = fit.prior, sample.x[:MAX_ROWS]
    u = np.column_stack([warp(x[:, j]) for j, warp in prior.columns.warps.items()])
    jumps = dict(prior.active_jumps)
    heights = {
        k: prior.weights["jump", k] * j(fit.block.coordinates) @ fit.block.alpha
        for k, j in jumps.items()
    }

    def steps(which: dict[int, Jump | Boundary], rows: IntArray) -> Array:
        return sum((heights[k] * jump(u[rows]) for k, jump in which.items()), np.zeros(len(rows)))

    def errors(rows: IntArray) -> Array:
        smooth = fit.predict(x[rows]) - steps(prior.active_jumps, rows)
        return sample.y[rows] - smooth - steps(jumps, rows)

    # Jumps that share a cut move it together.
    for position, threshold in sorted(prior.cuts):
        rows = _nearest(u[:, position] - threshold, NEAR_A_SIDE)
        values, now = u[rows, position], errors(rows) + steps(jumps, rows)
        below, above = (
            now - steps(_moved(jumps, position, threshold, to), rows) for to in (np.inf, -np.inf)
        )
        loss = np.cumsum(below**2 - above**2)[:-1]
        between = np.flatnonzero(np.diff(values) > 0)
        if len(between) and values[0] < threshold < values[-1]:
            best = between[np.argmin(loss[between])]
            jumps = _moved(jumps, position, threshold, float(values[best : best + 2].mean()))
    for index, jump in list(jumps.items()):
        if isinstance(jump, Boundary):
            rows = _nearest(jump.basis(u) @ jump.coefficients, NEAR_A_BOUNDARY)
            target = (errors(rows) + heights[index] * jump(u[rows])) / np.sqrt(prior.noise)
            level = np.full((len(rows), 1), len(rows) ** -0.5)
            # Blunted first, so that rows on the wrong side feel a pull.
            blunt = replace(jump, coefficients=jump.coefficients / 2)
            jumps[index] = sharpen(blunt, u[rows], target, level, ANNEALING)[0]
    return replace(prior, jumps=tuple(jumps.get(k, jump) for k, jump in enumerate(prior.jumps)))


def _nearest(offsets: Array, share: float) -> IntArray:
    """The rows with the smallest offsets, from the most negative to the most positive."""
    rows = np.argpartition(np.abs(offsets), int(share * len(offsets)))[: int(share * len(offsets))]
    return rows[np.argsort(offsets[rows], kind="stable")]


def _moved(
    jumps: dict[int, Jump | Boundary], position: int, old: float, new: float
) -> dict[int, Jump | Boundary]:
    def move(jump: Jump) -> Jump:
        sides = ((p, new if (p, t) == (position, old) else t, above) for p, t, above in jump.sides)
        return replace(jump, sides=tuple(sides))

    return {k: move(jump) if isinstance(jump, Jump) else jump for k, jump in jumps.items()}
