"""Oblique axes for the kernel: propose them from few rows, and aim them with many."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import null_space

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.leftover import agreement
from errorfloor.estimators.kernel.likelihood import Block, evaluate, gradient, maximise
from errorfloor.estimators.kernel.matern import KINKED, SMOOTH
from errorfloor.estimators.kernel.prior import Prior

MAX_RANK = 3
TREND_BINS = 8
BLOCK_ROWS = 350
MIN_ROWS, MAX_ROWS = 1000, 20_000
ENTRY_Z = 2.0  # for a column to join an axis
OPEN = 1e-3  # a tilt that is free to move, which zero is not


def rotations(prior: Prior, gradients: Array) -> Iterator[Prior]:
    """Swap the metric for the few axes along which the fitted gradient varies most."""
    involved = np.any(gradients, axis=0)
    current = involved.sum() if prior.directions is None else prior.directions.shape[1]
    if current < 2:
        return
    spectrum, axes = np.linalg.eigh(gradients.T @ gradients)
    spectrum, axes = spectrum[::-1].clip(1e-300), axes[:, ::-1] * involved[:, None]
    if involved.mean() >= 0.6:  # the few columns left out may be the index's weakest
        axes[~involved] = OPEN
    explained = np.cumsum(spectrum) / spectrum.sum()
    for rank in sorted({int(np.searchsorted(explained, share)) + 1 for share in (0.7, 0.93)}):
        if rank < min(MAX_RANK + 1, current) and rank * involved.sum() < len(gradients) / 10:
            length = max(np.sqrt(np.trace(prior.stretch)), 2)
            directions = axes[:, :rank] * length * np.sqrt(spectrum[:rank] / spectrum[0])
            yield _with_axes(prior, directions)


def along_the_trend(prior: Prior, sample: Sample) -> Prior | None:
    """One axis along the least-squares slope. None if the rows are too few to aim it.

    For a function of an index, that slope points along the index (Li and Duan 1989).
    """
    u = prior.columns.coordinates(sample.x)[:, : prior.columns.numeric]
    if not 1 < u.shape[1] < len(u) / 10:
        return None
    slope = _slope(u, sample.y)
    spread = np.std(u @ slope)
    return _with_axes(prior.without("matern"), 1.5 * slope[:, None] / spread) if spread else None


def vary_along(residuals: Array, index: Array) -> bool:
    cells = np.argsort(np.argsort(index)) * TREND_BINS // len(index)
    return bool(agreement(cells[None], TREND_BINS, residuals)[2].item() > ENTRY_Z)


def one_more_axis(prior: Prior, block: Block) -> Iterator[Prior]:
    """Add an axis where the likelihood rises fastest, or along the rest of the linear trend."""
    axes = prior.directions
    if axes is None or axes.shape[1] >= min(MAX_RANK, len(axes) - 1):
        return
    if axes.size + len(axes) >= len(block.alpha) / 10:
        return
    across = null_space(axes.T)
    steepest = np.linalg.eigh(across.T @ block.metric_gradient(prior) @ across)[1][:, -1]
    trend = across.T @ _slope(block.coordinates[:, : len(axes)], block.sample.y)
    # A small tilt finds a gentle slope. A wave on top of the trend needs a large one.
    for axis in (0.7 * steepest, 2.5 * trend / (np.linalg.norm(trend) or 1.0)):
        yield replace(prior, directions=np.column_stack([axes, across @ axis]))


def _slope(u: Array, y: Array) -> Array:
    return np.linalg.lstsq(u - u.mean(axis=0), y)[0]


def _with_axes(prior: Prior, directions: Array) -> Prior:
    """`prior` with oblique axes in place of its upright numeric ones."""
    upright = [("scale", j) for j in prior.columns.warps]
    weights = {part: weight for part, weight in prior.weights.items() if part not in upright}
    rotated = replace(prior, weights=weights, directions=directions)
    return rotated.at_least({("matern", KINKED): 0.3, ("matern", SMOOTH): 1.0})


def aim(prior: Prior, sample: Sample) -> Prior:
    """Refit the oblique axes, and let the columns that they missed join in.

    p tilts fitted to m rows leave a bias of p / m times the noise. The m here keeps that to
    a quarter of a standard error, as far as the rows allow.
    """
    if prior.directions is None:
        return prior
    expected_tilts = 1.25 * np.count_nonzero(prior.directions)  # some columns may yet join
    wanted = np.clip(3 * expected_tilts * len(sample) ** 0.5, MIN_ROWS, MAX_ROWS)
    samples = sample.rows(np.arange(int(min(wanted, len(sample))))).split(BLOCK_ROWS)
    tilts = np.where(prior.directions, prior.directions, OPEN)
    opened = replace(prior, directions=tilts)
    blocks = [Block(each, opened) for each in samples]
    score, information, _ = gradient(evaluate(opened, blocks).prior, blocks)
    z = (score / np.sqrt(information.diagonal().clip(1e-12)))[len(prior.weights) :]
    joining = (np.abs(z) > ENTRY_Z).reshape(prior.directions.shape)
    start = replace(prior, directions=np.where(joining, tilts, prior.directions))
    return maximise(start, samples, free_steps=1, steps=10).prior
