"""Tests of L* = L*(I): do the kept columns suffice?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import iadd
from typing import cast

import numpy as np
from scipy import stats

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.parallel import one_blas_thread
from errorfloor.core.protocols import QuadraticEstimate
from errorfloor.estimators.chi2 import chi2_z
from errorfloor.estimators.kernel import KernelEstimate
from errorfloor.estimators.kernel.columns import side_by_side
from errorfloor.estimators.kernel.stretch import Stretch
from errorfloor.inference.analysis import Analysis
from errorfloor.inference.gap import Difference, Gap
from errorfloor.inference.probes import SHARES, Probes
from errorfloor.inference.scores import Scores, buckets, score_test

SMOOTHING = 0.2
FLIPS = 200


def subset_gap(analysis: Analysis, keep: Sequence[int] | IntArray) -> Gap:
    """Test and estimate L*(I) - L*, where I holds the columns `keep`."""
    full, reduced = analysis.kernel, analysis.reference.restricted(keep).kernel
    difference = Difference(
        reduced.floor - full.floor,
        *Difference.errors(reduced.error, full.error, analysis.sample.dependence),
        # Roughness that the checks saw in either fit may have raised the reduced one.
        too_high=max(reduced.allowance, full.allowance) + full.optimism,
        too_low=full.allowance + reduced.optimism,
    )
    noise_per_row = full.floor / len(analysis.sample)
    with one_blas_thread():
        if analysis.reference is analysis:
            return Gap.from_scores(*_score_test(analysis, keep, reduced), difference, noise_per_row)
        statistic, effect = _wald_test(analysis, keep, reduced)
    return Gap(statistic, "a lower error overall", effect, difference, noise_per_row)


def _score_test(
    analysis: Analysis, keep: Sequence[int] | IntArray, reduced: KernelEstimate
) -> tuple[float, str]:
    """Scores F'By, where B sees the kept columns alone and F holds probes of the others.

    Their bias is the product of two small errors: what B leaves of the mean and of F.
    """
    sample = analysis.sample.rows(reduced.order)
    dropped = sorted(set(range(sample.x.shape[1])) - set(keep))
    by_relevance = [keep[j] for j in np.argsort(-reduced.relevance, kind="stable")]
    probes, dependence = Probes(sample, dropped, by_relevance), buckets(sample.dependence)
    if not probes.dropped:
        return 0.0, "none"

    def score(stretch: Stretch) -> Scores:
        found, y = probes(sample.x[stretch.rows]), stretch.sample.y
        weights = stretch.apply_squared(side_by_side([probe.values for probe in found], len(y)))
        return Scores(found, weights, y, stretch.apply(y), dependence.rows(stretch.rows).cluster)

    return score_test(
        reduce(iadd, replace(reduced.recipe, smoothing=SMOOTHING).map(score)), dependence, SHARES
    )


def _wald_test(
    analysis: Analysis, keep: Sequence[int] | IntArray, reduced: KernelEstimate
) -> tuple[float, float]:
    """The difference of two published estimates: its z-equivalent and its value.

    Both are applied to residuals from the kept columns, so that under the null neither has a
    mean left to be biased by. What remains is a quadratic form in the noise. Its first three
    moments come from residuals with flipped signs, put through the same steps.
    """
    n, recipe = len(analysis.sample), replace(reduced.recipe, smoothing=SMOOTHING)
    cluster = buckets(recipe.sample.dependence).cluster
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (n, FLIPS))
    if cluster is not None:  # one sign for a cluster, or for a run of a time series
        run = cluster // (1 + 2 * recipe.sample.dependence.reach)
        signs = signs[np.unique(run, return_inverse=True)[1]]

    def residualise(stretch: Stretch) -> Array:
        y = stretch.sample.y
        return stretch.apply(np.column_stack([y, stretch.apply(y)[:, None] * signs[stretch.rows]]))

    responses = np.empty((n, 1 + FLIPS))
    responses[reduced.order] = recipe.gather(recipe.map(residualise))
    smaller, larger = (
        cast(QuadraticEstimate, each.estimate).floors(responses)
        for each in (analysis.restricted(keep), analysis)
    )
    observed, null = smaller[0] - larger[0], smaller[1:] - larger[1:]
    if null.std() <= 1e-9 * abs(larger[1:].mean()):
        return -8.0, 0.0
    z = (observed - null.mean()) / (null.std(ddof=1) * np.sqrt(1 + 1 / FLIPS))
    # The chi-square with the same skewness; at least a little, as the flips are few.
    df = 8 / np.clip(stats.skew(null), 0.15, 8**0.5) ** 2
    return max(float(chi2_z(z, df)), -8.0), float(max(observed - null.mean(), 0) * reduced.unit**2)
