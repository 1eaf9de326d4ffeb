"""Find steps in the mean, which no smooth kernel can cancel."""

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.likelihood import Block
from errorfloor.estimators.kernel.prior import Jump, Prior

SURE = 18.0  # a score that the search seldom reaches in noise
MAX_JUMPS = 24
MAX_SIDES = 5
MIN_ROWS = 4
SHORTLIST = 60


def find_jumps(prior: Prior, block: Block, bar: float, later_bar: float = SURE) -> Prior:
    """Add jumps greedily while their score (f'Ry)^2 / f'Rf clears the `bar`, then `later_bar`."""
    coordinates, y, alpha = block.coordinates, block.sample.y, block.alpha
    order = np.argsort(coordinates[:, : prior.columns.numeric], axis=0)
    if not order.size:
        return prior
    taken = np.empty((len(y), 0))  # R shrinks by taken @ taken.T as jumps are added
    while len(prior.having("jump")) < MAX_JUMPS:
        candidates = _candidates(prior, coordinates, order, alpha)
        if not candidates:
            break
        features = np.column_stack([jump(coordinates) for jump in candidates])
        pulled = block.solved(features) - taken @ (taken.T @ features)
        energy = np.maximum(np.sum(features * pulled, axis=0), 1e-4)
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
        bar = later_bar
        taken = np.column_stack([taken, pulled[:, best] / np.sqrt(energy[best])])
        alpha = alpha - pulled[:, best] * match[best] / energy[best]
    return prior


def _candidates(prior: Prior, coordinates: Array, order: IntArray, alpha: Array) -> list[Jump]:
    """Each box near a known jump: whole, sloping, or cut where the running sum of alpha peaks."""
    known = [jump for jump in prior.active_jumps.values() if isinstance(jump, Jump)]
    boxes = {(): None} | {
        sides: None
        for jump in known
        for k, (position, threshold, above) in enumerate(jump.sides)
        for rest in [jump.sides[:k] + jump.sides[k + 1 :]]
        for sides in (jump.sides, rest, (*rest, (position, threshold, not above)))
    }
    # A pure interaction has no step of its own to start from: try the kernel's outer thirds.
    for position in np.argsort(-prior.stretch.diagonal())[:3] if prior.amplitudes.any() else ():
        low, high = coordinates[order[[len(order) // 4, -len(order) // 4], position], position]
        boxes |= {((int(position), low, False),): None, ((int(position), high, True),): None}
    values = np.take_along_axis(coordinates[:, : order.shape[1]], order, axis=0)
    ranked: list[tuple[float, Jump]] = []
    uncut: list[Jump] = []
    for sides in boxes:
        inside = Jump(sides)(coordinates)
        if sides:
            slopes = np.abs((inside * alpha) @ coordinates[:, : order.shape[1]])
            uncut += [Jump(sides), Jump(sides, int(np.argmax(slopes)))]
        if len(sides) == MAX_SIDES:
            continue
        below = np.cumsum(inside[order], axis=0)[:-1]
        running = np.cumsum((inside * alpha)[order], axis=0)[:-1]
        for above in (False, True) if sides else (False,):
            rows = inside.sum() - below if above else below
            total = inside @ alpha - running if above else running
            allowed = (np.diff(values, axis=0) > 0) & (
                np.minimum(below, inside.sum() - below) >= MIN_ROWS
            )
            height = np.abs(total) * allowed / np.clip(rows, 1, 40) ** 0.5
            for position, row in enumerate(height.argmax(axis=0)):
                if allowed[row, position]:
                    cut = position, float(values[row : row + 2, position].mean()), above
                    ranked.append((height[row, position], Jump((*sides, cut))))
    return uncut + [jump for _, jump in sorted(ranked, key=lambda pair: -pair[0])[:SHORTLIST]]
