"""Learn the covariance by penalised likelihood, with stochastic gradients on blocks of rows."""

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.blocks import neighbourhoods
from errorfloor.estimators.kernel.covariance import Covariance
from errorfloor.estimators.kernel.design import Design, at_places
from errorfloor.estimators.kernel.inheritance import Parent
from errorfloor.estimators.kernel.parameters import FINE, Parameters
from errorfloor.estimators.kernel.simd import compiled
from errorfloor.estimators.kernel.stack import Stack

STEPS = 7.5  # times the cube root of the rows; more would only fit the noise
MOST_STEPS = 160
BATCH_ROWS = 256
FEWEST_BATCH_ROWS = 20
RANDOM_STEPS = 10  # before the metric is good enough to say which rows are near
WIDEST_POOL = 7  # a block is cut from up to 2^7 times its rows
RATE = 0.33
DITHERS = 8  # draws of the dither, over which the likelihood is averaged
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
FINE_START = 100.0  # the sum of its weights; from less, it may fade before it finds anything
FINE_SPARSITY = 6.0  # the fine kernel could otherwise pass for noise
LOADING_SPARSITY = 1.0
NOISE_SPARSITY = 2.5
# A large effect on the noise moves faster and pays less, or the kernels would pass for it.
NOISE_HASTE = 12.0
NOISE_RELIEF = 4.0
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
    centre = Parameters.of(encoding, theta.vector, loadings=0.0).vector
    full, afresh = np.clip(STEPS * len(train) ** (1 / 3), 3 * RANDOM_STEPS, MOST_STEPS), 1.0
    if parent is not None:
        theta, afresh = parent.bequeath(theta, encoding)
    steps = int(full * effort * afresh**0.5)
    speeds = Parameters.of(encoding, 1.0, **SPEEDS)
    precisions = Parameters.of(encoding, **PRECISIONS).vector
    # With all rows in every step, the many parameters would fit the noise.
    size = int(np.clip(-(-len(train) // 2), FEWEST_BATCH_ROWS, BATCH_ROWS * effort**0.5))
    evidence = min(len(train), MOST_ROWS) * _rank(design.y[train[:MOST_ROWS]]) * (1 + design.dither)
    dithers = (
        rng.choice([-1, 1], (DITHERS * bool(design.dither), size))
        * (design.dither / DITHERS) ** 0.5
    )
    gradient, moments = Parameters.of(encoding), np.zeros((2, len(centre)))
    batches: list[IntArray] = []
    for step in range(1, steps + 1):
        covariance = Covariance.of(theta, encoding.knots)
        near = step > RANDOM_STEPS * afresh * effort
        batches = batches or _batches(covariance, design, train, size, near, rng)
        rows = batches.pop()
        y = np.ascontiguousarray(np.concatenate([design.y[rows].T, dithers[:, : len(rows)]]))
        Stack(covariance, design, [rows]).gradient(y, gradient)
        penalty = (evidence / len(rows), *_prices(evidence, step / steps, len(train) > MOST_ROWS))
        rate = RATE * afresh**0.25 * min(2 * (1 - (step - 1) / steps), 1)
        _penalise(gradient, theta, encoding.knots.shares, penalty)
        _adam(theta, gradient, centre, precisions, moments, step, rate, speeds.vector, NOISE_HASTE)
    if not np.isfinite(theta.vector).all():
        raise FloatingPointError("Learning the covariance overflowed.")
    return theta


@compiled
def _adam(
    theta: Parameters,
    gradient: Parameters,
    centre: Array,
    precisions: Array,
    moments: Array,
    step: int,
    rate: float,
    speeds: Array,
    haste: float,
) -> None:
    """Move `theta` one step, under normal priors. `gradient` is overwritten."""
    vector, move = theta.vector, gradient.vector
    first, second = 0.2 / (1 - 0.8 ** float(step)), 0.05 / (1 - 0.95 ** float(step))
    for k in range(len(vector)):
        slope = move[k] + precisions[k] * (vector[k] - centre[k])
        moments[0, k] += (slope - moments[0, k]) * first
        moments[1, k] += (slope**2 - moments[1, k]) * second
        move[k] = rate * speeds[k] * moments[0, k] / (np.sqrt(moments[1, k]) + 0.05)
    waves = theta.noise_waves
    for j in range(len(waves)):
        size = 0.0
        for f in range(waves.shape[1]):
            size += waves[j, f] ** 2
        for f in range(waves.shape[1]):
            gradient.noise_waves[j, f] *= 1 + haste * min(size, 0.5)
    for k in range(len(vector)):
        vector[k] -= move[k]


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
    # The rows are shuffled, so any run of them is a random pool.
    start, seed = int(rng.random() * len(train)), int(rng.random() * 2**31)
    pool = np.concatenate([train[start : start + size], train[: max(start + size - len(train), 0)]])
    if near:
        return neighbourhoods(covariance, design, pool, rows, seed, wanted=2)
    return np.array_split(pool, -(-size // rows))[:2]


def _start(design: Design, rows: IntArray, rng: np.random.Generator) -> Parameters:
    """Parameters under which every column matters a little, scaled to what a plane leaves."""
    lines, places = design.encoding.knots.basis[..., :1], design.places[rows].T
    x = np.array(list(map(at_places, lines, places))).reshape(-1, len(rows))
    y = design.y[rows] - design.y[rows].mean(axis=0)
    x = x - x.mean(axis=1, keepdims=True)
    p, d = len(x), max(len(design.encoding.sources), 1)
    plane, trends = (np.linalg.solve(x @ x.T + ridge * np.eye(p), x @ y) for ridge in (1e-6, 20))
    trend, variance = trends[:, np.sum(trends**2, axis=0).argmax()], y.var(axis=0).sum()
    left = np.sum((y - x.T @ plane) ** 2) / (len(y) - p - 1) if len(y) > 2 * p + 2 else variance
    # Rows that agree say little if others do not, so y's own variance of 1 sets the least.
    scale = max(left, 1e-12) if variance > 1e-6 else 1.0
    theta = Parameters.of(
        design.encoding,
        scale=np.log(scale),
        noise=np.log(0.4),
        amplitudes=np.log([0.2, 0.1, 0.01, 0.05, 1.0]),
        correlation=np.array([0.0, -2.0, 0.0]),
        typical=np.log(np.array([1.2, FINE_START, 0.15, 5.0, 0.3 / scale, 0.1]) / d),
        blends=np.array([0.5, 0.0]),
    )
    theta.loadings[:] = rng.normal(0, 0.3 / max(p, 1) ** 0.5, theta.loadings.shape)
    theta.loadings[:, 0] += 0.5 * trend / np.copysign(np.linalg.norm(trend) or 1.0, trend.sum())
    return theta


def _prices(rows: float, progress: float, dense: bool) -> tuple[float, ...]:
    """The strengths of the penalties, in the order that `_penalise` takes them."""
    onset, late = min(progress / ONSET, 1.0), min(progress / LOADING_ONSET, 1.0)
    # Dense rows can show structure so fine that the metric needs time to find it.
    fine = FINE_SPARSITY * (late**3 if dense else onset)
    noise, lasso = NOISE_PREFERENCE * rows**0.5, NOISE_SPARSITY * (rows / 2) ** 0.5
    return (
        onset * SPARSITY,
        fine,
        onset * noise,
        late * LOADING_SPARSITY,
        onset * lasso,
        NOISE_RELIEF,
    )


@compiled
def _penalise(
    gradient: Parameters, theta: Parameters, shares: Array, prices: tuple[float, ...]
) -> None:
    """Scale `gradient` by the first price, and add the penalties on what explains too little.

    A weight pays in proportion to its logarithm, so the price is the same in any unit. Loadings
    pay likewise, by column and by projection. Effects on the noise pay a group lasso that fades as
    they grow. Where a rough kernel and noise explain the rows equally well, noise is preferred.
    """
    weight, sparsity, fine, preference, projection, lasso, relief = prices
    for k in range(len(gradient.vector)):
        gradient.vector[k] *= weight
    for j in range(len(gradient.own)):
        gradient.relevance[j] += sparsity
        for c in range(6):
            gradient.own[j, c] += sparsity
    for c in range(5):
        gradient.amplitudes[c] += fine if c == FINE else sparsity
    gradient.noise[0] -= preference
    gradient.scale[0] -= preference
    loadings, waves, levels = theta.loadings, theta.noise_waves, theta.noise_levels
    p, count = loadings.shape
    of_columns, of_projections = np.zeros(p), np.zeros(count)
    for j in range(p):
        for c in range(count):
            of_columns[j] += loadings[j, c] ** 2
            of_projections[c] += loadings[j, c] ** 2 / p
    for j in range(p):
        for c in range(count):
            price = 2 / (of_columns[j] + 0.05**2) + 0.5 / (of_projections[c] + 0.05**2)
            gradient.loadings[j, c] += projection * price * loadings[j, c]
        size = 0.02**2
        for f in range(waves.shape[1]):
            size += waves[j, f] ** 2
        for f in range(waves.shape[1]):
            gradient.noise_waves[j, f] += (
                lasso * waves[j, f] * np.sqrt(2 / size) / (1 + relief * size)
            )
    for j in range(len(levels)):
        size, count = 0.02**2, 0
        for f in range(levels.shape[1]):
            size, count = size + shares[j, f] * levels[j, f] ** 2, count + (shares[j, f] > 0)
        for f in range(levels.shape[1]):
            gradient.noise_levels[j, f] += (
                lasso * shares[j, f] * levels[j, f] * np.sqrt(count / size) / (1 + relief * size)
            )
