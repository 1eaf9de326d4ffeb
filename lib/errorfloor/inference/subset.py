"""Tests of L* = L*(I): do the kept columns suffice?"""

from collections.abc import Sequence
from functools import reduce
from operator import iadd
from typing import cast

import numpy as np
from scipy import stats

from errorfloor.core.arrays import IntArray
from errorfloor.core.chi2 import chi2_z
from errorfloor.core.parallel import one_blas_thread
from errorfloor.core.protocols import ContrastBatch, LearntEstimate, QuadraticEstimate
from errorfloor.inference.analysis import Analysis
from errorfloor.inference.coordinates import side_by_side
from errorfloor.inference.excess_risk import Difference, ExcessRisk
from errorfloor.inference.probes import SHARES, Probes
from errorfloor.inference.scores import Scores, buckets, score_test

FLIPS = 200


def subset_risk(analysis: Analysis, keep: Sequence[int] | IntArray) -> ExcessRisk:
    """The test and the estimate of L*(I) - L*, where I holds the columns `keep`."""
    narrow = analysis.restricted(keep)
    full, reduced = analysis.reference, narrow.reference
    difference = Difference.of_fits(reduced, full, analysis.sample)
    noise_per_row = full.floor / len(analysis.sample)
    with one_blas_thread():
        if analysis.method.published is None:
            outcome = _score_test(analysis, keep, reduced)
            return ExcessRisk.from_scores(*outcome, difference, noise_per_row)
        statistic, effect = _wald_test(analysis, narrow)
    return ExcessRisk(statistic, "a lower error overall", effect, difference, noise_per_row)


def _score_test(
    analysis: Analysis, keep: Sequence[int] | IntArray, reduced: LearntEstimate
) -> tuple[float, str]:
    """Scores (AF)'Ay, where A sees the kept columns alone and F holds probes of the others.

    Their bias is the product of two small errors: what A leaves of the mean and of F.
    """
    sample, place = analysis.sample.rows(reduced.order), np.argsort(reduced.order)
    dropped = sorted(set(range(sample.x.shape[1])) - set(keep))
    by_relevance = [keep[j] for j in np.argsort(-reduced.relevance, kind="stable")]
    probes = Probes(sample, dropped, by_relevance, analysis.method)
    if not probes.dropped:
        return 0.0, "none"
    dependence, unit = buckets(analysis.sample.dependence), reduced.floor**0.5 or 1.0

    def score(batch: ContrastBatch) -> Scores:
        found, residuals = probes(place[batch.rows]), batch.residuals[:, 0] / unit
        contrasts = batch.apply(side_by_side([probe.values for probe in found], len(residuals)))
        weights, cluster = batch.apply_transposed(contrasts), dependence.rows(batch.rows).cluster
        return Scores(found, weights, residuals @ contrasts, residuals, cluster)

    return score_test(reduce(iadd, reduced.map_contrasts(score)), dependence, SHARES)


def _wald_test(analysis: Analysis, narrow: Analysis) -> tuple[float, float]:
    """The difference of two published estimates: its z-equivalent and its value.

    Both are applied to residuals from the kept columns, so that under the null neither has a
    mean left to be biased by. What remains is a quadratic form in the noise. Its first three
    moments come from residuals with flipped signs, put through the same steps.
    """
    n, reduced = len(analysis.sample), narrow.reference
    dependence, unit = buckets(analysis.sample.dependence), reduced.floor**0.5 or 1.0
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (n, FLIPS))
    owner = np.argsort(reduced.order)
    if dependence.cluster is not None:  # one sign for a cluster, or for a run of a time series
        owner = np.unique(dependence.cluster // (1 + 2 * dependence.reach), return_inverse=True)[1]
    responses = np.empty((n, 1 + FLIPS))

    def residualise(batch: ContrastBatch) -> None:
        residuals = batch.residuals / unit
        flipped = batch.apply(residuals * signs[owner[batch.rows]])
        responses[batch.rows] = np.hstack([residuals, flipped])

    reduced.map_contrasts(residualise)
    smaller, larger = (
        cast(QuadraticEstimate, each.estimate).floors(responses) for each in (narrow, analysis)
    )
    observed, null = smaller[0] - larger[0], smaller[1:] - larger[1:]
    if null.std() <= 1e-9 * abs(larger[1:].mean()):
        return -8.0, 0.0
    z = (observed - null.mean()) / (null.std(ddof=1) * np.sqrt(1 + 1 / FLIPS))
    # The chi-square with the same skewness; at least a little, as the flips are few.
    df = 8 / np.clip(stats.skew(null), 0.15, 8**0.5) ** 2
    return max(float(chi2_z(z, df)), -8.0), float(max(observed - null.mean(), 0) * unit**2)
