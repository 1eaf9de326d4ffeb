"""The sampling error of y'By for sparse contrasts, under any law of the noise.

For independent noise with local variance v and fourth cumulant k4, and a random design,

    Var y'By = 2 E[v^2] tr B^2 + E[k4] sum_j B_jj^2 + Var(v) / n.

The noise of row j is seen most clearly in (By)_j, which pools every contrast that holds it. The
spread of the squares of these estimates the sum of the three terms, but with other weights, so the
terms are told apart and weighted again.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded
from scipy.spatial import KDTree

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.protocols import SamplingError
from errorfloor.core.sample import Sample
from errorfloor.estimators.local_linear.contrasts import Contrasts


class _Moments(NamedTuple):
    """How y'By behaves for Gaussian noise of unit variance."""

    weight: Array  # Var (By)_j
    trace: float  # half of Var y'By
    spread_factor: float = 1.0  # Var y'By over what sums within clusters show of it
    covariance_factor: float = 1.0  # the same for its covariance with y'y


def contrast_error(contrasts: Contrasts, sample: Sample, points: Array) -> SamplingError:
    """The sampling error of the mean square of `contrasts`, whose sites lie at `points`."""
    dependence, nobs = sample.dependence, len(sample)
    floor = contrasts.floors(sample.y[:, None])[0]
    if floor == 0:
        return SamplingError(np.zeros(nobs), 0.0)
    y = (sample.y - sample.y.mean()) / np.sqrt(floor)  # so that fourth powers stay in range

    diagonal = contrasts.diagonal
    used = diagonal > 1e-12 / nobs
    if dependence.independent:
        moments = _Moments(diagonal**2 + contrasts.off_diagonal_squares, contrasts.trace_b2)
    else:
        moments = _simulate_moments(contrasts, y, dependence)
    weight, trace = moments.weight, moments.trace
    pooled = contrasts.apply(y[:, None])[:, 0]
    squares = np.divide(pooled**2, weight, out=np.zeros(nobs), where=used)
    level = np.average(squares, weights=weight)
    units = dependence.units(nobs)
    nearby = _nearby_means(squares, used, contrasts.site, points, nobs / units)

    excess = np.sqrt(weight) * (squares - level) * used
    observed = moments.spread_factor * dependence.covariance(excess) / trace
    unevenness = np.average((squares - level) * (nearby - level), weights=weight)
    unevenness = np.clip(unevenness, 0, observed / 3)
    mean_v2 = level**2 + unevenness
    own_share, fourth_share = _cumulant_shares(contrasts)
    cumulant = max((observed - 2 * mean_v2 - unevenness) / fourth_share, -2 * mean_v2)
    variance = trace * (2 * mean_v2 + own_share * cumulant) + unevenness / nobs

    # Unbiased for B_jj (noise_j^2 - L*) given row j, though too noisy to serve as the influence.
    unbiased = np.divide(weight * (squares - nearby), diagonal, out=np.zeros(nobs), where=used)
    unbiased = moments.covariance_factor * unbiased + diagonal * (nearby - level)
    influence = _align(excess * np.sqrt(own_share), unbiased, y, variance, dependence)
    remainder = max(variance - dependence.covariance(influence), 0)
    return SamplingError(floor * influence, float(floor**2 * remainder))


def _cumulant_shares(contrasts: Contrasts) -> tuple[float, float]:
    """The weight of k4, per unit of tr B^2, in Var y'By and in the spread of the (By)_j^2."""
    diagonal = contrasts.diagonal
    squares = diagonal**2 + contrasts.off_diagonal_squares
    fourths = diagonal**4 + contrasts.off_diagonal_sums(4)
    in_spread = np.sum(fourths[squares > 0] / squares[squares > 0])
    return float(diagonal @ diagonal) / contrasts.trace_b2, in_spread / contrasts.trace_b2


def _nearby_means(
    squares: Array, used: BoolArray, site: IntArray, points: Array, cluster_size: float
) -> Array:
    """Average `squares` over rows near enough to share a row's variance, but not its noise.

    These are the rows a little before and a little after it in the order of a k-d tree.
    """
    # Rounding keeps the tree's choice between equally wide columns the same in any units.
    order = KDTree(np.round(points, 9), leafsize=4).indices if points.size else np.arange(1)
    counts, totals = np.bincount(site, used)[order], np.bincount(site, squares)[order]
    edges, running = np.cumsum([0, *counts]), np.cumsum([0, *totals])
    near = 6 + 2 * cluster_size
    ends = np.clip(edges[1:] - counts / 2 + near * np.c_[[-3, -1, 1, 3]], 0, edges[-1])
    signs = np.array([-1, 1, -1, 1])
    # One more row at the overall mean fills the windows that a small sample leaves empty.
    total = signs @ np.interp(ends, edges, running) + running[-1] / edges[-1]
    means = np.empty(len(order))
    means[order] = total / (signs @ ends + 1)
    return means[site]


def _align(
    rough: Array, unbiased: Array, y: Array, variance: float, dependence: Dependence
) -> Array:
    """An influence like `rough` that has the covariances of `unbiased` with y and y^2.

    Those covariances decide the errors of R^2 and S*. The result stays within `variance`.
    """
    terms = np.column_stack([rough, unbiased, y / y.std(), (y / y.std()) ** 2])
    terms -= terms.mean(axis=0)
    covariance = dependence.covariance(terms)
    slopes = np.linalg.pinv(covariance[2:, 2:], 1e-10, hermitian=True) @ covariance[2:, :2]
    projections = terms[:, 2:] @ slopes
    influence = np.zeros(len(y))
    for part in (projections[:, 1], terms[:, 0] - projections[:, 0]):
        size = float(dependence.covariance(part))
        taken = min(size, variance)
        if taken > 0:
            influence += part * np.sqrt(taken / size)
        variance -= taken
    return influence


def _simulate_moments(contrasts: Contrasts, y: Array, dependence: Dependence) -> _Moments:
    """Moments of noise whose successive residuals within clusters are as alike as those of `y`.

    It is a random effect for groups, and an autoregression for time.
    """
    assert dependence.cluster is not None
    clock = dependence.cluster if dependence.time is None else dependence.time
    order = np.lexsort([contrasts.site, clock])
    follows = dependence.same_cluster(order[1:], order[:-1])
    run = np.cumsum([0, *~follows])
    rng = np.random.default_rng(0)

    def noise(correlation: float, draws: int) -> Array:
        fresh = rng.standard_normal((len(y), draws))
        if dependence.time is None:
            shared = rng.standard_normal((run[-1] + 1, draws))[run]
            ordered = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * fresh
        else:
            memory = correlation * follows
            fresh[1:] *= np.sqrt(1 - memory**2)[:, None]
            ordered = solve_banded((1, 0), [np.ones(len(y)), np.append(-memory, 0)], fresh)
        return ordered[np.argsort(order)]

    def likeness(responses: Array) -> float:
        residuals = contrasts.residuals(responses)[order]
        return np.sum(follows @ (residuals[1:] * residuals[:-1])) / np.sum(residuals**2)

    grid = np.array([0, 0.25, 0.5, 0.7, 0.85, 0.97])
    curve = [likeness(noise(correlation, 1 + 30_000 // len(y))) for correlation in grid]
    correlation = float(np.interp(likeness(y[:, None]), np.maximum.accumulate(curve), grid))

    draws = 64 if len(y) <= 100_000 else 24
    weight = np.mean(contrasts.apply(noise(correlation, draws)) ** 2, axis=1)
    probes = noise(correlation, draws)
    pooled = contrasts.apply(probes)
    pairs = np.triu_indices(draws, 1)
    products = (probes.T @ pooled)[pairs]
    trace = float(np.mean(products**2))
    excess = pooled**2 - weight[:, None]

    def seen(first: Array, second: Array) -> float:
        both = np.hstack([first, second])
        return float(np.trace(dependence.covariance(both - both.mean(axis=0)), draws)) / draws

    def per(scale: Array) -> Array:
        return excess / np.where(contrasts.diagonal > 1e-12 / len(y), scale, np.inf)[:, None]

    spread_factor = 2 * trace / seen(*[per(np.sqrt(weight))] * 2)
    if dependence.time is None:
        return _Moments(weight, trace, spread_factor)
    # Windows in time reach past a row's cluster, to rows that its contrasts hold.
    covariance = 2 * np.mean(products * (probes.T @ probes)[pairs])
    factor = covariance / seen(per(contrasts.diagonal), probes**2)
    return _Moments(weight, trace, spread_factor, factor)
