"""Learn the prior from a few hundred rows, and improve it where more rows show a need.

Cheap scores propose each change. It is kept only if the likelihood rises by more than the
change could gain by fitting noise.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from errorfloor.arrays import Array
from errorfloor.estimators.kernel.leftover import Leftover, find_leftover
from errorfloor.estimators.kernel.boundaries import find_boundary
from errorfloor.estimators.kernel.candidate import Candidate
from errorfloor.estimators.kernel.columns import Columns
from errorfloor.estimators.kernel.jumps import find_jumps
from errorfloor.estimators.kernel.likelihood import Block, evaluate, maximise
from errorfloor.estimators.kernel.matern import KINKED, ROUGH, SMOOTH
from errorfloor.estimators.kernel.prior import Boundary, Jump, Part, Prior, noise_shapes
from errorfloor.estimators.kernel.relocate import relocate_jumps
from errorfloor.estimators.sample import Sample

LEARNING_ROWS = 400
CHECKING_ROWS = 1000
MAX_RANK = 3
MAX_CHANGES = 6


def learn_prior(sample: Sample, columns: Columns) -> Prior:
    few, more = (sample.rows(np.arange(min(n, len(sample)))) for n in (LEARNING_ROWS, CHECKING_ROWS))
    best = Candidate(maximise(_everything(few, columns), [few], free_steps=5).prior, more)
    failed: set[str] = set()
    for _ in range(MAX_CHANGES):
        for kind, prior in _proposals(best, few, more, failed):
            candidate = Candidate(prior, more)
            if candidate.beats(best):
                best = candidate
                break
            failed.add(kind)
        else:
            break
    if len(sample) == len(more) or not best.prior.active_jumps:
        return best.prior
    return relocate_jumps(best, sample)


def _proposals(
    best: Candidate, few: Sample, more: Sample, failed: set[str]
) -> Iterator[tuple[str, Prior]]:
    prior, block = best.prior, best.block
    small = len(more) <= LEARNING_ROWS  # refits are cheap, and scores are weak

    def refit(start: Prior, rows: Sample = few, free_steps: int = 1) -> Prior:
        return maximise(start, [rows], free_steps, steps=15).prior

    if "jumps" not in failed:
        richer = find_jumps(prior, block.coordinates, block.inverse, more.y, 7 if small else 14)
        if len(richer.jumps) > len(prior.jumps):
            yield "jumps", refit(richer)
    if "rotation" not in failed:
        for start in _rotations(prior, block.gradients(prior)):
            yield "rotation", refit(start)
    if "leftover" not in failed:
        leftover = leftover_of(prior, more, best.residuals)
        if leftover.significant(0.5 if small else 0.02):
            yield "leftover", refit(widened(prior, leftover), more, 3)
    if "boundary" not in failed and _looks_rough(prior, block):
        found = find_boundary(prior, block)
        if found is not None:
            yield "boundary", refit(prior.with_jump(found[0], found[1] ** 2))
    if "rough" not in failed and _looks_rough(prior, block) and not prior.amplitudes[ROUGH]:
        yield "rough", refit(prior.at_least({("matern", ROUGH): 0.3}))
    if "hidden jumps" not in failed and small and prior.having("curve"):
        # On few rows a curve can pass for a step, and hide it from the scores.
        stiff = Candidate(prior.without("curve").at_least({("lines", 0): 0.1}), more)
        richer = find_jumps(stiff.prior, block.coordinates, stiff.block.inverse, more.y, 14)
        if len(richer.jumps) > len(prior.jumps):
            yield "hidden jumps", refit(richer.at_least(prior.weights), free_steps=3)
    if "nothing" not in failed:
        bare = Prior(prior.columns, {("shared noise", k): 1.0 for k in prior.having("shared noise")})
        if best.log_likelihood < 60 - len(more) * np.log(np.mean(more.y**2) + 1e-300) / 2 or bare.weights:
            yield "nothing", refit(bare)


def _looks_rough(prior: Prior, block: Block) -> bool:
    spent = len(block.alpha) - np.trace(block.inverse)
    return bool(prior.amplitudes.any() and np.count_nonzero(prior.stretch.diagonal()) > 1 and spent > 0.7 * len(block.alpha) ** 0.5)


def leftover_of(prior: Prior, sample: Sample, residuals: Array) -> Leftover:
    rows = sample.dependence.strangers(len(sample))
    return find_leftover(sample.x[rows], residuals[rows], list(prior.having("scale")))


def widened(prior: Prior, leftover: Leftover) -> Prior:
    """`prior`, able to resolve the grid on which structure was left."""
    share = max(leftover.variance / prior.noise, 0.05)
    usable = [column for column in leftover.columns if column in prior.columns.owner]
    weights: dict[Part, float] = {("scale", column): leftover.bins**2 / 4 for column in usable}
    weights |= {("curve", column): share for column in usable}
    total = min(prior.amplitudes.sum(), 10)
    weights |= {("matern", KINKED): share / 4, ("matern", SMOOTH): share + total}
    return prior.without("matern").at_least(weights)


def _everything(sample: Sample, columns: Columns) -> Prior:
    """The starting point: every smooth part on, all columns alike."""
    used = [*columns.warps, *columns.levels]
    d = max(len(used), 1)
    weights: dict[Part, float] = {
        ("shared noise", k): 1.0 for k in range(noise_shapes(sample.dependence))
    }
    if used:
        weights |= {("matern", KINKED): 0.3, ("matern", SMOOTH): 3.0, ("bends", 0): 0.1 / d}
        weights |= {("scale", column): 4 / d for column in used}
        weights |= {("curve", column): 1 / d for column in used}
    if columns.numeric:
        weights |= {("lines", 0): 1 / d}
    if columns.products(np.empty((0, columns.numeric))).shape[1]:
        weights |= {("products", 0): 0.3 / d**2}
    return Prior(columns, weights)


def _rotations(prior: Prior, gradients: Array) -> Iterator[Prior]:
    """Swap the metric for the few axes along which the fitted gradient varies most."""
    involved = np.any(gradients, axis=0)
    current = involved.sum() if prior.directions is None else prior.directions.shape[1]
    if current < 2:
        return
    spectrum, axes = np.linalg.eigh(gradients.T @ gradients)
    spectrum, axes = spectrum[::-1].clip(1e-300), axes[:, ::-1] * involved[:, None]
    if involved.mean() >= 0.6:  # the few columns left out may be the index's weakest
        axes[~involved] = 1e-3
    explained = np.cumsum(spectrum) / spectrum.sum()
    upright = [("scale", j) for j in prior.columns.warps]
    weights = {part: weight for part, weight in prior.weights.items() if part not in upright}
    for rank in sorted({int(np.searchsorted(explained, share)) + 1 for share in (0.7, 0.93)}):
        if rank < min(MAX_RANK + 1, current) and rank * involved.sum() < len(gradients) / 10:
            length = max(np.sqrt(np.trace(prior.stretch)), 2)
            directions = axes[:, :rank] * length * np.sqrt(spectrum[:rank] / spectrum[0])
            rotated = replace(prior, weights=weights, directions=directions)
            yield rotated.at_least({("matern", KINKED): 0.3, ("matern", SMOOTH): 1.0})
