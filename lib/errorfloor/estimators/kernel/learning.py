"""Learn the covariance by penalised likelihood, with stochastic gradients on blocks of rows."""

from itertools import islice

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.blocks import neighbourhoods
from errorfloor.estimators.kernel.covariance import Block, Covariance, warp_bins
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.parameters import Parameters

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
NOISE_PREFERENCE = 0.3
# The share of the steps over which the penalties set in. A projection needs time to find its aim.
ONSET = 0.1
LOADING_ONSET = 0.5


def learn(design: Design, train: IntArray, seed: int) -> Parameters:
    """The parameters after a fixed number of Adam steps (Kingma and Ba 2015) on `train`."""
    rng, encoding = np.random.default_rng(seed), design.encoding
    theta, bins = _start(design, train[:MOST_ROWS], rng), warp_bins(encoding)
    centre = Parameters(encoding, theta.vector, loadings=0.0).vector
    speeds = RATE * Parameters(encoding, 1.0, **SPEEDS).vector
    precisions = Parameters(encoding, **PRECISIONS).vector
    steps = int(np.clip(STEPS * len(train) ** (1 / 3), 3 * RANDOM_STEPS, MOST_STEPS))
    onsets = steps * Parameters(encoding, ONSET, loadings=LOADING_ONSET).vector
    mean, square = np.zeros((2, len(centre)))
    evidence = min(len(train), MOST_ROWS)
    batches: list[IntArray] = []
    for step in range(1, steps + 1):
        covariance = Covariance(theta, bins)
        batches = batches or _batches(covariance, design, train, step > RANDOM_STEPS, rng)
        rows = batches.pop()
        gradient = Block(covariance, design, rows).gradient().vector * (evidence / len(rows))
        gradient += precisions * (theta.vector - centre)
        gradient += np.minimum(step / onsets, 1) * _sparsity(theta, evidence)
        mean += (gradient - mean) * 0.2 / (1 - 0.8**step)
        square += (gradient**2 - square) * 0.05 / (1 - 0.95**step)
        cooling = min(2 * (1 - (step - 1) / steps), 1)
        theta.vector -= cooling * speeds * mean / (np.sqrt(square) + 0.05)
    return theta


def _batches(
    covariance: Covariance, design: Design, train: IntArray, near: bool, rng: np.random.Generator
) -> list[IntArray]:
    """Two blocks of a random pool. A small pool shows broad shapes, and a large one detail."""
    # With all rows in every step, the many parameters would fit the noise.
    rows = int(np.clip(-(-len(train) // 2), FEWEST_BATCH_ROWS, BATCH_ROWS))
    size = min(rows << int(rng.integers(1, WIDEST_POOL + 1)), len(train))
    pool = rng.choice(train, size, replace=False)
    if near:
        return list(islice(neighbourhoods(covariance, design, pool, rows, rng), 2))
    return np.array_split(pool, -(-size // rows))[:2]


def _start(design: Design, rows: IntArray, rng: np.random.Generator) -> Parameters:
    """Parameters under which every column matters a little, scaled to what a plane leaves."""
    x, y = design.basis(rows)[:, 0], design.y[rows] - design.y[rows].mean()
    x = x - x.mean(axis=1, keepdims=True)
    p, d = len(x), max(len(design.encoding.sources), 1)
    plane, trend = (np.linalg.solve(x @ x.T + ridge * np.eye(p), x @ y) for ridge in (1e-6, 20))
    left = np.sum((y - plane @ x) ** 2) / (len(y) - p - 1) if len(y) > 2 * p + 2 else y.var()
    # Rows that agree say little if others do not, so y's own variance of 1 sets the least.
    scale = max(left, 1e-12) if y.var() > 1e-6 else 1.0
    theta = Parameters(
        design.encoding,
        scale=np.log(scale),
        noise=np.log(0.4),
        amplitudes=np.log([0.2, 0.1, 0.01, 0.05, 1.0]),
        correlation=np.array([0.0, -2.0]),
        typical=np.log(np.array([1.2, 35.0, 0.15, 5.0, 0.3 / scale, 0.1]) / d),
        blends=np.array([0.5, 0.0]),
    )
    theta.loadings[:] = rng.normal(0, 0.3 / max(p, 1) ** 0.5, theta.loadings.shape)
    theta.loadings[:, 0] += 0.5 * trend / np.copysign(np.linalg.norm(trend) or 1.0, trend.sum())
    return theta


def _sparsity(theta: Parameters, rows: int) -> Array:
    """The gradient of the penalties that switch off what explains too little.

    A weight pays in proportion to its logarithm, so the price is the same in any unit. Loadings
    pay likewise, by column and by projection. Effects on the noise pay a group lasso. Where a
    rough kernel and noise explain the rows equally well, noise is preferred.
    """
    loadings, shares = theta.loadings, theta.encoding.shares
    by_column = 2 / (np.sum(loadings**2, axis=1, keepdims=True) + 0.05**2)
    by_projection = 0.5 / (np.sum(loadings**2, axis=0) / max(len(loadings), 1) + 0.05**2)
    lasso = NOISE_SPARSITY * np.sqrt(rows / 2)

    def shrinkage(effects: Array, weights: Array | float, count: Array | int) -> Array:
        size = np.sum(weights * effects**2, axis=1, keepdims=True) + 0.02**2
        return lasso * weights * effects * np.sqrt(count / size)

    return Parameters(
        theta.encoding,
        amplitudes=np.array([SPARSITY, FINE_SPARSITY, SPARSITY, SPARSITY, SPARSITY]),
        own=SPARSITY,
        relevance=SPARSITY,
        noise=-NOISE_PREFERENCE * rows**0.5,
        scale=-NOISE_PREFERENCE * rows**0.5,
        loadings=LOADING_SPARSITY * loadings * (by_column + by_projection),
        noise_waves=shrinkage(theta.noise_waves, 1.0, 2),
        noise_levels=shrinkage(theta.noise_levels, shares, np.sum(shares > 0, axis=1)[:, None]),
    ).vector
