"""Learn the covariance by penalised likelihood, with stochastic gradients on blocks of rows."""

from itertools import islice

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.blocks import neighbourhoods
from errorfloor.estimators.kernel.covariance import Block, Covariance
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.inheritance import Parent
from errorfloor.estimators.kernel.parameters import FINE, Parameters

STEPS = 7.5  # times the cube root of the rows; more would only fit the noise
MOST_STEPS = 160
BATCH_ROWS = 256
FEWEST_BATCH_ROWS = 20
RANDOM_STEPS = 10  # before the metric is good enough to say which rows are near
WIDEST_POOL = 7  # a block is cut from up to 2^7 times its rows
RATE = 0.33
MOST_ROWS = 4000  # the steps are too few to draw more evidence than this

# Step sizes relative to `RATE`, and the precisions of normal priors around the start.
SPEEDS = {
    "scale": 0.5, "noise": 0.5, "typical": 0.5, "relevance": 0.6, "blends": 0.3, "loadings": 0.15,
    "noise_waves": 0.15, "noise_levels": 0.15,
}  # fmt: skip
PRECISIONS = {
    "amplitudes": 1 / 25, "correlation": 1 / 4, "typical": 1 / 50, "own": 1 / 9, "warps": 1.0,
    "blends": 4.0, "loadings": 1.0, "noise_waves": 10.0, "noise_levels": 10.0,
}  # fmt: skip
SPARSITY = 0.2
FINE_SPARSITY = 6.0  # the fine kernel could otherwise pass for noise
LOADING_SPARSITY = 1.0
NOISE_SPARSITY = 2.5
NOISE_HASTE = 12.0  # a large effect on the noise moves faster, or the kernels would pass for it
NOISE_PREFERENCE = 0.3
# The share of the steps over which the penalties set in. A projection needs time to find its aim.
ONSET = 0.1
LOADING_ONSET = 0.5


def learn(
    design: Design,
    train: IntArray,
    seed: int,
    parent: Parent | None = None,
    effort: float = 1.0,
) -> Parameters:
    """The parameters after a fixed number of Adam steps (Kingma and Ba 2015) on `train`.

    A `parent` is the start, as far as it still holds. An `effort` below 1 takes fewer steps, on
    fewer rows.
    """
    rng, encoding = np.random.default_rng(seed), design.encoding
    theta = _start(design, train[:MOST_ROWS], rng)
    centre = Parameters(encoding, theta.vector, loadings=0.0).vector
    full, afresh = np.clip(STEPS * len(train) ** (1 / 3), 3 * RANDOM_STEPS, MOST_STEPS), 1.0
    if parent is not None:
        theta, afresh = parent.bequeath(theta)
    steps = int(full * effort * afresh**0.5)
    speeds = RATE * afresh**0.25 * Parameters(encoding, 1.0, **SPEEDS).vector
    precisions = Parameters(encoding, **PRECISIONS).vector
    # With all rows in every step, the many parameters would fit the noise.
    size = int(np.clip(-(-len(train) // 2), FEWEST_BATCH_ROWS, BATCH_ROWS * effort**0.5))
    evidence = min(len(train), MOST_ROWS) * _rank(design.y[train[:MOST_ROWS]]) * (1 + design.dither)
    move, (mean, square) = Parameters(encoding), np.zeros((2, len(centre)))
    batches: list[IntArray] = []
    for step in range(1, steps + 1):
        covariance, near = Covariance(theta), step > RANDOM_STEPS * afresh * effort
        batches = batches or _batches(covariance, design, train, size, near, rng)
        rows = batches.pop()
        gradient = Block(covariance, design, rows).gradient()
        gradient.vector *= evidence / len(rows)
        _add_sparsity(gradient, theta, evidence, step / steps, len(train) > MOST_ROWS)
        slope = gradient.vector + precisions * (theta.vector - centre)
        mean += (slope - mean) * (0.2 / (1 - 0.8**step))
        square += (slope**2 - square) * (0.05 / (1 - 0.95**step))
        cooling = min(2 * (1 - (step - 1) / steps), 1)
        move.vector[:] = cooling * speeds * mean / (np.sqrt(square) + 0.05)
        sizes = np.sum(theta.noise_waves**2, axis=1, keepdims=True)
        move.noise_waves *= 1 + NOISE_HASTE * np.minimum(sizes, 0.5)
        theta.vector -= move.vector
    return theta


def _rank(y: Array) -> float:
    """The effective number of independent responses."""
    gram = y.T @ y
    return float(gram.trace() ** 2 / np.sum(gram**2)) if gram.any() else 1.0


def _batches(
    covariance: Covariance,
    design: Design,
    train: IntArray,
    rows: int,
    near: bool,
    rng: np.random.Generator,
) -> list[IntArray]:
    """Two blocks of a random pool. A small pool shows broad shapes, and a large one detail."""
    size = min(rows << int(rng.integers(1, WIDEST_POOL + 1)), len(train))
    pool = rng.choice(train, size, replace=False)
    if near:
        return list(islice(neighbourhoods(covariance, design, pool, rows, rng), 2))
    return np.array_split(pool, -(-size // rows))[:2]


def _start(design: Design, rows: IntArray, rng: np.random.Generator) -> Parameters:
    """Parameters under which every column matters a little, scaled to what a plane leaves."""
    x, y = design.basis(rows)[:, 0], design.y[rows] - design.y[rows].mean(axis=0)
    x = x - x.mean(axis=1, keepdims=True)
    p, d = len(x), max(len(design.encoding.sources), 1)
    plane, trends = (np.linalg.solve(x @ x.T + ridge * np.eye(p), x @ y) for ridge in (1e-6, 20))
    trend, variance = trends[:, np.sum(trends**2, axis=0).argmax()], y.var(axis=0).sum()
    left = np.sum((y - x.T @ plane) ** 2) / (len(y) - p - 1) if len(y) > 2 * p + 2 else variance
    # Rows that agree say little if others do not, so y's own variance of 1 sets the least.
    scale = max(left, 1e-12) if variance > 1e-6 else 1.0
    theta = Parameters(
        design.encoding,
        scale=np.log(scale),
        noise=np.log(0.4),
        amplitudes=np.log([0.2, 0.1, 0.01, 0.05, 1.0]),
        correlation=np.array([0.0, -2.0, 0.0]),
        typical=np.log(np.array([1.2, 35.0, 0.15, 5.0, 0.3 / scale, 0.1]) / d),
        blends=np.array([0.5, 0.0]),
    )
    theta.loadings[:] = rng.normal(0, 0.3 / max(p, 1) ** 0.5, theta.loadings.shape)
    theta.loadings[:, 0] += 0.5 * trend / np.copysign(np.linalg.norm(trend) or 1.0, trend.sum())
    return theta


def _add_sparsity(
    gradient: Parameters, theta: Parameters, rows: float, progress: float, dense: bool
) -> None:
    """Add the gradient of the penalties that switch off what explains too little.

    A weight pays in proportion to its logarithm, so the price is the same in any unit. Loadings
    pay likewise, by column and by projection. Effects on the noise pay a group lasso. Where a
    rough kernel and noise explain the rows equally well, noise is preferred.
    """
    onset, loadings, shares = min(progress / ONSET, 1), theta.loadings, theta.encoding.shares
    for part in (gradient.own, gradient.relevance):
        part += onset * SPARSITY
    late = min(progress / LOADING_ONSET, 1)
    # Dense rows can show structure so fine that the metric needs time to find it.
    fine = FINE_SPARSITY * (late**3 if dense else onset)
    gradient.amplitudes += np.where(np.arange(5) == FINE, fine, onset * SPARSITY)
    for part in (gradient.noise, gradient.scale):
        part -= onset * NOISE_PREFERENCE * rows**0.5
    squares = loadings**2
    by_column = 2 / (squares.sum(axis=1, keepdims=True) + 0.05**2)
    by_projection = 0.5 / (squares.sum(axis=0) / max(len(loadings), 1) + 0.05**2)
    gradient.loadings += late * LOADING_SPARSITY * loadings * (by_column + by_projection)
    lasso = onset * NOISE_SPARSITY * (rows / 2) ** 0.5

    def shrinkage(effects: Array, weighted: Array, count: Array | int) -> Array:
        return lasso * weighted * np.sqrt(count / (np.vecdot(weighted, effects) + 0.02**2))[:, None]

    waves, levels = theta.noise_waves, theta.noise_levels
    gradient.noise_waves += shrinkage(waves, waves, 2)
    gradient.noise_levels += shrinkage(levels, shares * levels, np.count_nonzero(shares, axis=1))
