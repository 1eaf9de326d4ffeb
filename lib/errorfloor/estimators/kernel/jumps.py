"""Find steps in the mean, which no smooth kernel can cancel."""

import numpy as np

from errorfloor.arrays import Array, IntArray
from errorfloor.estimators.kernel.prior import Jump, Prior

SURE = 18.0  # a score that the search seldom reaches in noise
MAX_JUMPS = 16
MAX_SIDES = 3
MIN_ROWS = 4
SHORTLIST = 60


def find_jumps(prior: Prior, coordinates: Array, inverse: Array, y: Array, bar: float) -> Prior:
    """Add jumps greedily while their score (f'Ry)^2 / f'Rf clears the `bar`."""
    order = np.argsort(coordinates[:, : prior.columns.numeric], axis=0)
    taken = np.empty((len(y), 0))  # R shrinks by taken @ taken.T as jumps are added
    alpha = inverse @ y
    while len(prior.having("jump")) < MAX_JUMPS:
        candidates = _candidates(prior, coordinates, order, alpha)
        if not candidates:
            break
        features = np.column_stack([jump(coordinates) for jump in candidates])
        pulled = inverse @ features - taken @ (taken.T @ features)
        energy = np.maximum(np.sum(features * pulled, axis=0), 1e-6)
        match = features.T @ alpha
        noise = max(y @ alpha / len(y), 1e-30)
        # Where the noise is locally larger, a step must be larger too.
        unevenness = alpha**2 @ pulled**2 / (np.sum(pulled**2, axis=0) * np.mean(alpha**2) + 1e-300)
        score = match**2 / (energy * noise)
        credible = score / np.clip(unevenness, 1, None) ** 0.75 > bar
        if not credible.any():
            break
        best = int(np.argmax(score * credible))
        size = min((match[best] / energy[best]) ** 2 / noise, 1e6)
        prior = prior.with_jump(candidates[best], size)
        bar = max(bar, SURE)
        taken = np.column_stack([taken, pulled[:, best] / np.sqrt(energy[best])])
        alpha = alpha - pulled[:, best] * match[best] / energy[best]
    return prior


def _candidates(prior: Prior, coordinates: Array, order: IntArray, alpha: Array) -> list[Jump]:
    """Within each box near a known jump, the cuts at which the running sum of alpha peaks."""
    known = [jump for jump in prior.active_jumps.values() if isinstance(jump, Jump)]
    boxes = {(): None} | {
        sides: None
        for jump in known
        for k, (position, threshold, above) in enumerate(jump.sides)
        for rest in [jump.sides[:k] + jump.sides[k + 1 :]]
        for sides in (jump.sides, rest, (*rest, (position, threshold, not above)))
    }
    values = np.take_along_axis(coordinates, order, axis=0)
    ranked: list[tuple[float, Jump]] = []
    for sides in boxes:
        inside = Jump(sides)(coordinates)
        if sides:
            slopes = np.abs((inside * alpha) @ coordinates[:, : order.shape[1]])
            ranked.append((np.inf, Jump(sides, int(np.argmax(slopes)))))
        if len(sides) == MAX_SIDES:
            continue
        below = np.cumsum(inside[order], axis=0)[:-1]
        running = np.cumsum((inside * alpha)[order], axis=0)[:-1]
        for above in (False, True) if sides else (False,):
            rows = inside.sum() - below if above else below
            total = inside @ alpha - running if above else running
            allowed = (np.diff(values, axis=0) > 0) & (np.minimum(below, inside.sum() - below) >= MIN_ROWS)
            height = np.abs(total) * allowed / np.clip(rows, 1, 40) ** 0.5
            for position, row in enumerate(height.argmax(axis=0)):
                if allowed[row, position]:
                    cut = position, float(values[row : row + 2, position].mean()), above
                    ranked.append((height[row, position], Jump((*sides, cut))))
    return [jump for _, jump in sorted(ranked, key=lambda pair: -pair[0])[:SHORTLIST]]
