"""The default estimator: undersmoothed kernel contrasts under a learnt prior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from errorfloor.core.arrays import Array, IntArray, centred
from errorfloor.core.ordering import shuffled_order
from errorfloor.core.parallel import one_blas_thread
from errorfloor.core.protocols import ContrastBatch, Outcome, SamplingError, sampling_error
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.boundaries import misplaced_variance
from errorfloor.estimators.kernel.candidate import learnt_parameters
from errorfloor.estimators.kernel.columns import Columns
from errorfloor.estimators.kernel.jumps import SURE
from errorfloor.estimators.kernel.learn import (
    CHECKING_ROWS,
    DENSE_ROWS,
    learn_prior,
    relearn_densely,
    widened,
)
from errorfloor.estimators.kernel.leftover import SPARSE_Z, Leftover, find_leftover
from errorfloor.estimators.kernel.likelihood import tail_weight
from errorfloor.estimators.kernel.passes import Pass
from errorfloor.estimators.kernel.prior import Part, Patch, Prior
from errorfloor.estimators.kernel.recipe import Recipe
from errorfloor.estimators.kernel.restrict import restrict
from errorfloor.estimators.kernel.stretch import Stretch

MIN_ROWS = 10
SCALING_ROWS = 5_000
HEDGE = 0.012  # share of the rows spent on each family of effects too weak to be learnt
MAX_REPAIRS = 3
MAX_PATCH_FEATURES = 256
HAZY = 2.6  # z-scores that call for a denser prior, and for less smoothing
DRIFTING = 2.0
SHARPENING = 8.0
# Bias too weak for any check to see: in standard errors under Gaussian noise, and in rows' worth
# of noise for each e-fold of the columns among which it can hide.
UNSEEN = 0.35
UNSEEN_ROWS = 6.0
BALANCING_DOUBT = 0.5  # of what the weights change, since they rest on a linear model of the noise


@dataclass(frozen=True)
class KernelEstimate:
    """An estimate of L* with allowances for its bias.

    Attributes
    ----------
    weights : ndarray
        The floor is the mean of these times the squared `residuals`.
    allowance, optimism : float
        How far smoothing may have raised the estimate, and learning from y lowered it.
    prior : Prior
        What was learnt about the mean.
    recipe : Recipe
        The contrasts. Its sample holds the rows `order`, with y in units of `unit`.
    """

    floor: float
    residuals: Array
    weights: Array
    error: SamplingError
    allowance: float
    optimism: float
    prior: Prior
    recipe: Recipe
    order: IntArray
    unit: float
    sample: Sample

    @property
    def learnt(self) -> Prior:
        return self.prior

    @property
    def squares(self) -> Array:
        return self.weights * self.residuals**2

    @property
    def predictions(self) -> Array:
        return self.sample.y - self.residuals

    def restrict(self, columns: Sequence[int]) -> "KernelEstimate":
        narrow = self.sample.columns(columns)
        if np.isnan(self.sample.x).any():
            return fit_kernel(narrow, n_jobs=self.recipe.n_jobs)
        return narrow_kernel(self, columns, narrow)

    def map_contrasts(self, work: Callable[[ContrastBatch], Outcome]) -> list[Outcome]:
        return replace(self.recipe, smoothing=0.2).map(lambda s: work(_Batch(s, self)))

    @property
    def relevance(self) -> Array:
        owner = self.sample.completed()[1]
        return np.bincount(owner, self.prior.relevance(len(owner))).astype(float)

    @property
    def settings(self) -> dict[str, str]:
        prior, blocks = self.prior, [b for blocks in self.recipe.stretches for b in blocks]
        rank = 0 if prior.directions is None else prior.directions.shape[1]
        return {
            "Kernel axes": f"{len(prior.having('scale'))} upright, {rank} oblique",
            "Curves, jumps": f"{len(prior.having('curve'))}, {len(prior.active_jumps)}",
            "Blocks": f"{len(blocks)} of up to {max(map(len, blocks))} rows",
            "Smoothing": f"{self.recipe.smoothing:.2g}",
        }


class _Batch:
    def __init__(self, stretch: Stretch, fit: KernelEstimate) -> None:
        self.stretch, self.rows = stretch, fit.order[stretch.rows]
        self.residuals = stretch.apply(stretch.sample.y) * fit.unit

    def apply(self, values: Array) -> Array:
        return self.stretch.apply(values)

    def apply_transposed(self, values: Array) -> Array:
        s = self.stretch
        fitted = s.cancelled @ (s.ridge @ (s.cancelled.T @ values))
        return s._each(s.gain * (values - fitted), transposed=True)


def rows_needed(columns: int) -> int:
    return max(MIN_ROWS, columns + 5)


def fit_kernel(sample: Sample, *, n_jobs: int = -1, learnt: Prior | None = None) -> KernelEstimate:
    """Estimate L*.

    Parameters
    ----------
    sample : Sample
    n_jobs : int
        Threads to use; -1 for one a core. The answer does not depend on it.
    learnt : Prior, optional
        One learnt earlier from rows of the same kind, to use instead of learning.
    """
    prior, (n, d) = learnt, sample.x.shape
    if n < rows_needed(d):
        raise ValueError(
            f"{n} rows are too few for {d} columns: at least {rows_needed(d)} are needed. "
            "Add rows or drop columns."
        )
    order, unit = shuffled_order(sample), float(centred(sample.y).std())
    shuffled = sample.completed()[0].rows(order)
    shuffled = replace(shuffled, y=centred(shuffled.y) / (unit or 1.0))
    with one_blas_thread():
        if prior is None and unit == 0:
            prior = Prior(Columns.learn(shuffled, np.arange(MIN_ROWS)))
        if prior is None:
            prior, result, unexplained = _learn_and_check(shuffled, n_jobs)
        else:
            result, unexplained = _run(shuffled, prior, n_jobs, look_for_haze=False), 0.0
        result, drift = _follow_drift(result)
    return _estimate(sample, result, prior, order, unit, (unexplained + drift) * unit**2)


def narrow_kernel(full: KernelEstimate, keep: Sequence[int], sample: Sample) -> KernelEstimate:
    """Estimate L*(I) from `sample`, which holds the columns `keep` of the sample of `full`.

    If the prior has no use for the other columns, its blocks, smoothing and checks still hold.
    """
    recipe = full.recipe
    prior = restrict(full.prior, keep, recipe.sample.x.shape[1])
    if prior is None:
        return fit_kernel(sample, n_jobs=recipe.n_jobs)
    recipe = replace(recipe, sample=recipe.sample.columns(keep), prior=_hedged(prior, sample))
    result = Pass.run(recipe, look_for_haze=False)
    narrow = _estimate(sample, result, prior, full.order, full.unit, 0.0)
    return replace(narrow, allowance=min(max(narrow.allowance, full.allowance), narrow.floor))


def _estimate(
    sample: Sample, result: Pass, prior: Prior, order: IntArray, unit: float, seen_bias: float
) -> KernelEstimate:
    """Put a pass into the rows and units of `sample`, and allow for its bias in both directions."""
    (n, d), effective_rows = sample.x.shape, _effective_rows(sample)
    # Each learnt parameter fits a little noise, the more so where the noise is uneven. Rows
    # that took no part in learning pay that back.
    learnt = learnt_parameters(prior) * tail_weight(result.residuals) / effective_rows
    gain = 1 + 0.5 * min(learnt, 1) * min(CHECKING_ROWS / 2 / n, 1)
    residuals, weights = np.empty((2, n))
    residuals[order], weights[order] = result.residuals * unit * gain**0.5, result.weights
    floor = float(np.mean(weights * residuals**2))
    imbalance = BALANCING_DOUBT * abs(floor - float(np.mean(residuals**2)))
    unseen = UNSEEN * (2 / effective_rows) ** 0.5 + UNSEEN_ROWS * np.log(max(d, 1)) / effective_rows
    unseen += _missed_steps(prior, effective_rows) + 2 * prior.overlooked / n
    allowance = floor * (result.expected_bias + unseen) + seen_bias + imbalance
    return KernelEstimate(
        floor=floor,
        residuals=residuals,
        weights=weights,
        error=sampling_error(residuals, result.overlap + 2 * learnt, sample.dependence, weights),
        allowance=float(np.clip(allowance, 0, floor)),
        optimism=1.5 * floor * learnt + imbalance,
        prior=prior,
        recipe=result.recipe,
        order=order,
        unit=unit,
        sample=sample,
    )


def _missed_steps(prior: Prior, rows: float) -> float:
    """Where several steps were found, about as many may lie just below the search's bar."""
    return max(len(prior.active_jumps) - 2, 0) * SURE / 2 / min(rows, 2 * DENSE_ROWS)


def _effective_rows(sample: Sample) -> float:
    """Mates count for less than strangers, and for more than one row between them."""
    return float(np.sqrt(len(sample) * sample.dependence.units(len(sample))))


def _learn_and_check(sample: Sample, n_jobs: int) -> tuple[Prior, Pass, float]:
    """Learn a prior, and mend it where the residuals show a need.

    Returns the prior, its pass, and the variance that structure left in the residuals may have.
    """
    prior = learn_prior(sample, Columns.learn(sample, np.arange(min(len(sample), SCALING_ROWS))))
    result = _run(sample, prior, n_jobs)
    if result.haze.z > HAZY:
        dense = relearn_densely(prior, sample)
        rival = _run(sample, dense, n_jobs)
        extra = (learnt_parameters(dense) - learnt_parameters(prior)) / len(sample)
        if rival.floor * (1 + extra) < result.floor:
            prior, result = dense, rival
    unexplained = 0.0
    # Up to the checking rows, learning has already looked once, so only a clear sign counts.
    alpha = 0.01 if len(sample) > CHECKING_ROWS else 0.001
    for repairs_left in reversed(range(MAX_REPAIRS + 1)):
        leftover = find_leftover(sample, result.residuals, prior)
        if not leftover.significant(alpha):
            break
        repaired = _repaired(prior, leftover)
        rival = _run(sample, repaired, n_jobs) if repairs_left else result
        if rival.floor > result.floor - leftover.variance / 4:
            unexplained = 3 * leftover.variance
            break
        prior, result = repaired, rival
    unexplained += 1.5 * misplaced_variance(prior, sample, result.residuals)
    # The features of the haze check are few, so they see only part of what is there.
    return (
        prior,
        result,
        unexplained + 3 * result.haze.variance * np.clip(result.haze.z - 1.5, 0, 1),
    )


def _run(sample: Sample, prior: Prior, n_jobs: int, look_for_haze: bool = True) -> Pass:
    recipe = Recipe.cut(sample, _hedged(prior, sample), _smoothing(sample), n_jobs)
    return Pass.run(recipe, look_for_haze)


def _smoothing(sample: Sample) -> float:
    """Bias weighs more against variance as the rows grow."""
    return float(np.clip(0.3 * (1000 / _effective_rows(sample)) ** 0.35, 0.08, 0.45))


def _follow_drift(result: Pass) -> tuple[Pass, float]:
    """Smooth less if that clearly lowers the estimate. Also the bias that the drift suggests."""
    if not result.recipe.prior.amplitudes.any():
        return result, 0.0
    sharper = result.sharper(SHARPENING)
    drift, error = result.drift(sharper)
    # At a jump, the roughest case, the drift is about a third of the bias.
    bias = 3 * max(drift - error, 0.0)
    # Sharp contrasts lean on differences between mates, and so on their fitted correlation.
    if drift <= DRIFTING * error or not result.recipe.sample.dependence.independent:
        return result, bias
    if len(sharper.recipe.stretches) < len(result.recipe.stretches):
        sharper = Pass.run(replace(result.recipe, smoothing=sharper.recipe.smoothing), False)
    return sharper, max(bias - drift / 2, 0.0)


def _hedged(prior: Prior, sample: Sample) -> Prior:
    """Also cancel some of every bend and product, in case they were too weak to be learnt."""
    columns, n, smoothing = prior.columns, len(sample), _smoothing(sample)
    counts: dict[Part, int] = {
        ("bends", 0): len(columns.owner) + 4 * columns.numeric,
        ("products", 0): columns.pairs,
    }
    shares = {part: HEDGE * n / count for part, count in counts.items() if count}
    weights = {part: min(smoothing / n * s * (1 + s) ** 2, 0.05) for part, s in shares.items()}
    return prior.at_least(weights)


def _repaired(prior: Prior, leftover: Leftover) -> Prior:
    """`prior` with features for the grid that shows structure, or with a kernel as fine as it."""
    members = tuple(j for j in leftover.columns if j in prior.columns.owner)
    size = min(2 * leftover.bins, int(MAX_PATCH_FEATURES ** (1 / max(len(members), 1))))
    patch = Patch(members, size)
    too_coarse = size < max(leftover.bins, 2) and leftover.z > SPARSE_Z
    if not members or too_coarse or patch in prior.patches:
        return widened(prior, leftover)
    return prior.with_patch(patch)
