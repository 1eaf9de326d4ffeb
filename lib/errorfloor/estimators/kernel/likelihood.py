"""Maximise the marginal likelihood of a prior, and switch off the parts that do not pay.

The steps are Newton's, with the average information of Gilmour, Thompson and Cullis (1995) in
place of the Hessian. That needs only the products dK alpha, where alpha = K^-1 y.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from errorfloor.core.arrays import Array, BoolArray
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.linalg import invert, precision
from errorfloor.estimators.kernel.matern import PROFILES, distances, exponential, profile, slope
from errorfloor.estimators.kernel.prior import Part, Prior, noise_shape

# Nats charged for each e-fold of a weight. A single feature then needs a squared z-score of
# about 8 to stay, which keeps the search from fitting noise.
TOLL = 0.75
INTERPOLATION_TOLL = 10.0
MAX_WEIGHT = 1e7  # keeps the kernel matrix invertible on noise-free data
MAX_STEP = 2.0


@dataclass(frozen=True)
class Fit:
    """A prior with its log likelihood on the rows it was fitted to."""

    prior: Prior
    log_likelihood: float


class Block:
    """Some rows under the priors that one search visits."""

    def __init__(self, sample: Sample, prior: Prior) -> None:
        self.sample = sample
        self.coordinates = prior.columns.coordinates(sample.x)
        self.parts = list(prior.weights)
        self.features, self.serves = prior.features(sample.x, self.coordinates)
        self.shapes = {k: noise_shape(sample.dependence, k) for k in prior.having("shared noise")}

    def solve(self, prior: Prior) -> None:
        """Invert the covariance under `prior`."""
        variances = self.serves @ np.array([prior.weights.get(p, 0.0) for p in self.parts])
        self.used = variances > 0
        scaled = self.features[:, self.used] * np.sqrt(variances[self.used])
        dtype = precision(prior.largest_variance(scaled) + prior.total_noise)
        scaled = scaled.astype(dtype)
        covariance = scaled @ scaled.T
        covariance += prior.level
        if prior.amplitudes.any():
            self.metric = prior.metric(self.coordinates)
            self.distance = distances(self.metric, self.metric, dtype)
            self.decay = exponential(self.distance)
            self.kernels = {
                k: profile(weight * PROFILES[k], self.distance, self.decay)
                for k, weight in prior.having("matern").items()
            }
            for kernel in self.kernels.values():
                covariance += kernel
        covariance.flat[:: len(covariance) + 1] += 1
        for k, weight in prior.having("shared noise").items():
            covariance += weight * self.shapes[k]
        self.inverse, self.log_determinant = invert(covariance)
        self.alpha = self.solved(self.sample.y)

    def solved(self, values: Array) -> Array:
        """K^-1 values."""
        return _times(self.inverse, values)

    def derivatives(self, prior: Prior) -> tuple[Array, Array]:
        """dK alpha and tr(K^-1 dK) for each log weight, then each entry of the directions."""
        found: dict[Part, tuple[Array, float]] = {}
        features, serves = self.features[:, self.used], self.serves[self.used]
        pulls = features @ (serves * (features.T @ self.alpha)[:, None])
        traces = np.einsum("ij,ij->j", features, self.solved(features)) @ serves
        for part, pull, trace in zip(self.parts, pulls.T, traces, strict=True):
            found[part] = prior.weights.get(part, 0.0) * pull, prior.weights.get(part, 0.0) * trace
        for k, weight in prior.having("shared noise").items():
            found["shared noise", k] = self._along(weight * self.shapes[k])
        tilts: list[tuple[Array, float]] = []
        if prior.amplitudes.any():
            for k, kernel in self.kernels.items():
                found["matern", k] = self._along(kernel)
            pulls, traces = self._along_metric(prior)
            owner = prior.columns.owner[prior.axis_scales > 0]
            for column in prior.having("scale"):
                own = np.flatnonzero(owner == column)
                found["scale", column] = pulls[:, own].sum(axis=1), traces[own].sum()
            tilts = list(zip(pulls.T[len(owner) :], traces[len(owner) :], strict=True))
        columns, totals = zip(*(found[part] for part in prior.weights), *tilts, strict=True)
        return np.column_stack(columns), np.array(totals)

    def _along(self, change: Array) -> tuple[Array, float]:
        return _times(change, self.alpha), float(np.vecdot(self.inverse, change).sum(dtype=float))

    def _along_metric(self, prior: Prior) -> tuple[Array, Array]:
        """Each change of the metric moves K_ij by slope_ij (a_i - a_j) (b_i - b_j)."""
        z = self.metric - self.metric.mean(axis=0)
        a = b = z[:, : np.count_nonzero(prior.axis_scales)]
        if prior.directions is not None:
            position, axis = np.nonzero(prior.directions)
            a = np.hstack([a, 2 * self.coordinates[:, position]])
            b = np.hstack([b, z[:, axis - prior.directions.shape[1]]])
        rate, alpha = slope(prior.amplitudes, self.distance, self.decay), self.alpha[:, None]
        plain, with_a, with_b, both = (_times(rate, f * alpha) for f in (1, a, b, a * b))
        pulls = a * b * plain - a * with_b - b * with_a + both
        rate *= self.inverse
        return pulls, 2 * (rate.sum(axis=1) @ (a * b) - np.sum(a * _times(rate, b), axis=0))

    def metric_gradient(self, prior: Prior) -> Array:
        """The gradient of the log likelihood in the metric of the numeric coordinates."""
        u = self.coordinates[:, : prior.columns.numeric]
        pairs = np.outer(self.alpha, self.alpha / prior.noise) - self.inverse
        pairs *= slope(prior.amplitudes, self.distance, self.decay)
        return (u.T * pairs.sum(axis=1)) @ u - u.T @ pairs @ u

    def roughness(self, prior: Prior) -> float:
        """The z-score for adding a Matern part of smoothness 1/2."""
        pull, trace = self._along(self.decay)
        information = pull @ self.solved(pull) / prior.noise
        return float(
            (self.alpha @ pull / prior.noise - trace) / np.sqrt(2 * abs(information) + 1e-12)
        )

    def gradients(self, prior: Prior) -> Array:
        """The gradient of the fitted Matern part, or else of the lines and products, by row."""
        u = self.coordinates[:, : prior.columns.numeric]
        if not prior.amplitudes.any():
            hessian = prior.weights.get(("products", 0), 0.0) * (u.T * self.alpha) @ u
            np.fill_diagonal(hessian, 0)  # the products hold no squares
            return prior.weights.get(("lines", 0), 0.0) * self.alpha @ u + u @ hessian
        rate, alpha = slope(prior.amplitudes, self.distance, self.decay), self.alpha[:, None]
        return 2 * (u * _times(rate, alpha) - _times(rate, u * alpha)) @ prior.stretch


def _times(matrix: Array, values: Array) -> Array:
    """A product in the matrix's own precision, which spares a copy of it."""
    return (matrix @ values.astype(matrix.dtype)).astype(float)


def evaluate(prior: Prior, blocks: Sequence[Block]) -> Fit:
    """The likelihood of independent blocks, at the best noise variance."""
    for block in blocks:
        block.solve(prior)
    n = sum(len(block.alpha) for block in blocks)
    noise = max(sum(float(block.alpha @ block.sample.y) for block in blocks) / n, 1e-30)
    log_likelihood = -(n * np.log(noise) + sum(block.log_determinant for block in blocks)) / 2
    return Fit(replace(prior, noise=noise), log_likelihood)


def maximise(
    prior: Prior, samples: Sequence[Sample], free_steps: int, steps: int = 30, toll: float = TOLL
) -> Fit:
    """Climb from `prior`. The toll starts after `free_steps`, once the parts have settled."""
    blocks = [Block(sample, prior) for sample in samples]
    units = sum(sample.dependence.units(len(sample)) for sample in samples)
    fit, damping = evaluate(prior, blocks), 1.0
    for count in range(steps):
        if not fit.prior.weights:
            break
        score, information, activity = gradient(fit.prior, blocks)
        tolls = np.zeros(len(score))
        charge = toll * min(tail_weight(np.concatenate([block.alpha for block in blocks])), 3)
        if count >= free_steps:
            tolls[: len(fit.prior.weights)] = charge * _tolls(fit.prior)
        # A kernel too short to link any two rows is noise by another name: lean against it.
        amplitudes = np.flatnonzero([kind == "matern" for kind, _ in fit.prior.weights])
        share = 2 * activity[amplitudes] / max(units, 2 * activity[amplitudes].sum())
        tolls[amplitudes] += INTERPOLATION_TOLL * share * share.sum()
        idle = (activity < 0.3 * tolls.clip(max=1.5)) | ((activity < 0.03) & (score < 0))
        for _ in range(4):
            step = _newton_step(fit.prior, score - tolls, information, damping)
            trial = evaluate(_moved(fit.prior, step, idle), blocks)
            gain = trial.log_likelihood - fit.log_likelihood - tolls @ step + charge * idle.sum()
            if gain > -0.2:
                break
            damping, idle = damping * 6, idle & (activity < 0.03)
        else:
            break
        fit, damping = trial, max(damping / 3, 0.1)
        if gain < 0.3 and not idle.any():
            if count >= free_steps:
                break
            free_steps = count
    return fit


def tail_weight(residuals: Array) -> float:
    """Kurtosis over the Gaussian's. Uneven noise lets a search gain that much more by chance."""
    squares = residuals**2
    return float(np.clip(np.mean(squares**2) / (3 * squares.mean() ** 2 + 1e-300), 1, 8))


def _tolls(prior: Prior) -> Array:
    """Scales pay for their share of the total, or all would shrink as the amplitude grew."""
    kinds = np.array([kind for kind, _ in prior.weights])
    weights = np.array([*prior.weights.values()])
    tolls = np.where(kinds == "shared noise", 0.0, 1.0)
    scales, amplitudes = kinds == "scale", kinds == "matern"
    tolls[scales] -= scales.sum() * weights[scales] / weights[scales].sum()
    tolls[amplitudes] = 0.13 + weights[amplitudes] / weights[amplitudes].sum()
    return tolls


def gradient(prior: Prior, blocks: Sequence[Block]) -> tuple[Array, Array, Array]:
    """The gradient, the information with the noise profiled out, and each part's activity."""
    fitted = spent = information = np.zeros(())
    for block in blocks:
        pulls, traces = block.derivatives(prior)
        fitted, spent = fitted + block.alpha @ pulls / (2 * prior.noise), spent + traces / 2
        pulls = np.column_stack([pulls, block.sample.y])
        information = information + pulls.T @ block.solved(pulls) / (2 * prior.noise)
    with_noise = information[:-1, -1]
    profiled = information[:-1, :-1] - np.outer(with_noise, with_noise) / information[-1, -1]
    activity = np.maximum(np.abs(fitted), np.abs(spent))
    activity[len(prior.weights) :] = np.inf
    return fitted - spent, profiled, activity


def _newton_step(prior: Prior, score: Array, information: Array, damping: float) -> Array:
    """A damped step, in which weights that reach a limit stop there and the rest adjust."""
    count = len(prior.weights)
    low, high = np.full(len(score), -np.inf), np.full(len(score), np.inf)
    low[:count] = -MAX_STEP
    high[:count] = np.log(MAX_WEIGHT / np.array([*prior.weights.values()])).clip(0, MAX_STEP)
    stiffness = np.ones(len(score))
    if prior.directions is not None:
        lengths = np.sum(prior.directions**2, axis=0) + 1e-12
        stiffness[count:] = 20 / lengths[np.nonzero(prior.directions)[1]]
    curvature = information + np.diag(damping * (stiffness / 2 + 0.02 * information.diagonal()))
    step, free = np.zeros(len(score)), np.ones(len(score), dtype=bool)
    while free.any():
        rest = score[free] - curvature[free][:, ~free] @ step[~free]
        step[free] = np.linalg.solve(curvature[free][:, free], rest)
        beyond = free & ((step < low) | (step > high))
        if not beyond.any():
            break
        step, free = np.clip(step, low, high), free & ~beyond
    return step


def _moved(prior: Prior, step: Array, idle: BoolArray) -> Prior:
    weights = {
        part: weight * float(np.exp(change))
        for (part, weight), change, off in zip(prior.weights.items(), step, idle, strict=False)
        if not off
    }
    directions = prior.directions
    if directions is not None:
        directions = directions.copy()
        directions[np.nonzero(directions)] += step[len(prior.weights) :]
    moved = replace(prior, weights=weights, directions=directions)
    if moved.amplitudes.any() and (directions is not None or moved.having("scale")):
        return moved
    return replace(moved.without("matern", "scale"), directions=None)
