"""Tests of L* = L*(I): do the kept columns suffice?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import cast

import numpy as np
from scipy import stats

from errorfloor.core.arrays import Array
from errorfloor.core.chi2 import chi2_z
from errorfloor.core.ordering import rank_rows
from errorfloor.core.parallel import one_blas_thread
from errorfloor.core.protocols import ContrastBatch, LearntEstimate, QuadraticEstimate
from errorfloor.core.sample import Sample
from errorfloor.inference.analysis import Analysis
from errorfloor.inference.coordinates import Number, side_by_side, single
from errorfloor.inference.derived import sources_of
from errorfloor.inference.excess_risk import OVERALL, AnyRisk, Difference, ExcessRisk, NoExcessRisk
from errorfloor.inference.levels import block_test, is_class, many_levels_test, rare_level_test
from errorfloor.inference.pilot import MOST_LEVELS, Pilot
from errorfloor.inference.probes import SHARES, Probes
from errorfloor.inference.scores import (
    Outcome,
    Scores,
    ScoreTest,
    drift_sums,
    fewer_classes,
    pooled,
    units,
    weighting_inflation,
)

FLIPS = 200
ONLY_SAMPLED = (
    "The table's order follows a dropped feature, so its test used only a random sample of {:,} "
    "rows. To use all, shuffle them."
)
ALIGNMENT = 0.1  # a probe's correlation with the misfit, set on planted nulls


class SubsetTests:
    """Tests between any two sets of columns. Every fit is a restriction of that of `analysis`."""

    def __init__(self, analysis: Analysis, names: Sequence[str] = ()) -> None:
        self.analysis, fit = analysis, analysis.reference
        self.pilot = Pilot(analysis.sample.rows(fit.order))
        self.ranked = np.argsort(-fit.relevance, kind="stable").tolist()
        self.names = names or [f"column {j}" for j in range(len(self.ranked))]

    def risk(self, keep: Sequence[int], within: Sequence[int]) -> AnyRisk:
        """The test and the estimate of L*(keep) - L*(within)."""
        analysis, sample = self.analysis, self.pilot.sample
        kept = [j for j in self.ranked if j in keep]
        dropped = [j for j in self.ranked if j in within and j not in keep]
        with one_blas_thread():
            probes = Probes(self.pilot, dropped, kept)
            sources = {j: sources_of(sample, j, kept, probes.sources.get(j, [])) for j in dropped}
            derived = {j: sources[j] for j in sorted(dropped) if sources[j]}
            if len(derived) == len(dropped):
                rows = f"all {len(sample):,} sampled rows" if analysis.is_pooled else "every row"
                return NoExcessRisk(f"On {rows}, {_reason(derived, self.names)}.")
            if derived:  # the null is the same with them kept, and the kept side then fits as well
                kept += derived
                probes = Probes(self.pilot, [j for j in dropped if j not in derived], kept)
        wide = analysis.restricted(within)
        return _risk(analysis, wide, analysis.restricted(sorted(kept)), probes)


def _reason(derived: dict[int, list[int]], names: Sequence[str]) -> str:
    clauses = [
        f"{names[j]} is a function of {' and '.join(names[k] for k in sources)}"
        for j, sources in derived.items()
    ]
    return "; ".join(clauses)


def _risk(analysis: Analysis, wide: Analysis, narrow: Analysis, probes: Probes) -> ExcessRisk:
    """Of `narrow` over `wide`. The probes number the columns as `analysis` does."""
    full, reduced = wide.reference, narrow.reference
    with one_blas_thread():
        if analysis.method.published is not None:
            statistic, effect = _wald_test(wide, narrow)
            difference = Difference.of_fits(reduced, full, analysis.sample)
            noise_per_row = full.floor / len(analysis.sample)
            return ExcessRisk(statistic, OVERALL, effect, difference, noise_per_row)
        work = partial(_sum_piece, probes, reduced.floor**0.5 or 1.0)
        nobs, independent, differences, scores, levels = analysis.total(work, wide, narrow)
        # What the fit leaves of the mean goes with any column that the kept ones partly predict.
        misfit = max(1 - reduced.floor / (reduced.contrast or 1.0), 0.0)
        alignment, pieces = ALIGNMENT * min(2 * probes.explained, 1) ** 2, len(differences)
        bias = alignment * (independent * misfit) ** 0.5
        test = ScoreTest(scores, SHARES, weighting_inflation(analysis.sample), bias, pieces=pieces)
        levels = [each._replace(share=each.share / pieces) for each in levels]
        outcome = pooled([test.outcome(), *levels])
    dropped = {source.column for source in probes.dropped}
    parts = [*test.each_of(dropped), *levels]
    by_column = {j: pooled([o for o in parts if o.column == j]).log_pvalue for j in dropped}
    risk = ExcessRisk.from_scores(*outcome[:2], wide.pool(differences, narrow), full.floor / nobs)
    reason = ONLY_SAMPLED.format(nobs) if wide.is_pooled and not narrow.is_pooled else ""
    return replace(risk, reason=reason, by_column=by_column)


def _sum_piece(
    probes: Probes, scale: float, sample: Sample, full: LearntEstimate, reduced: LearntEstimate
) -> tuple[int, float, list[tuple[float, Difference]], tuple[Scores, ...], list[Outcome]]:
    """The rows and their independent units, the difference, the scores, and the tests of levels."""
    difference = float(sample.w.sum()), Difference.of_fits(reduced, full, sample)
    tests = _scores(sample, probes, reduced, scale) if probes.dropped else ((), [])
    return len(sample), sample.dependence.units(len(sample)), [difference], *tests


def _scores(
    sample: Sample, probes: Probes, reduced: LearntEstimate, scale: float
) -> tuple[tuple[Scores, ...], list[Outcome]]:
    """Scores (AF)'Ay, where A sees the kept columns alone and F holds probes of the others.

    Their bias is the product of two small errors: what A leaves of the mean and of F.
    """
    unit, residuals = units(sample.dependence, reduced.order), np.empty(sample.responses.shape)

    def score(batch: ContrastBatch) -> list[Scores]:
        rows = sample.rows(batch.rows)
        found, twins, crude = probes.with_crude(rows)
        residuals[batch.rows] = own = batch.residuals
        values = side_by_side([probe.values for probe in found], len(rows))
        contrasts = batch.apply(values)
        weights = batch.apply_transposed(contrasts)
        if twins is not found:
            values = side_by_side([probe.values for probe in twins], len(rows))
        pairs = (single(fewer_classes(r / scale)).T.copy() for r in (own, crude * rows.w[:, None]))
        return [
            Scores(
                found,
                weights,
                r @ contrasts,
                r,
                unit[batch.rows],
                drift_sums(values, rough, contrasts, r),
            )
            for r, rough in zip(*pairs, strict=True)
        ]

    scores = [reduce(add, parts) for parts in zip(*reduced.map_contrasts(score), strict=True)]
    return tuple(scores), _level_tests(sample, probes, reduced, residuals)


def _level_tests(
    sample: Sample, probes: Probes, reduced: LearntEstimate, residuals: Array
) -> list[Outcome]:
    """The tests of rare and of very many levels, for factors that the kept columns leave open."""
    chances = reduced.predictions.reshape(len(sample), -1) if is_class(sample) else None
    dropped, kept = ({source.column for source in each} for each in (probes.dropped, probes.kept))
    outcomes = [block_test(sample, dropped, sorted(kept))]
    numbers = {j.column for j, c in probes.dropped.items() if isinstance(c, Number) and c.waves}
    for j in dropped - numbers - set(probes.sources) if sample.dependence.independent else ():
        level = rank_rows([sample.x[:, j]], len(sample))
        if sample.is_factor[j] or level.max() == 1:
            tests = [rare_level_test(level, residuals, chances if sample.weights is None else None)]
            if level.max() >= MOST_LEVELS:
                tests.append(many_levels_test(level, residuals))
            outcomes += [test._replace(column=j) for test in tests]
    return [each._replace(share=each.share / len(probes.dropped)) for each in outcomes]


def _wald_test(analysis: Analysis, narrow: Analysis) -> tuple[float, float]:
    """The difference of two published estimates: its z-equivalent and its value.

    Both are applied to residuals from the kept columns, so that under the null neither has a
    mean left to be biased by. What remains is a quadratic form in the noise. Its first three
    moments come from residuals with flipped signs, put through the same steps.
    """
    n, reduced = len(analysis.sample), narrow.reference
    unit, owner = reduced.floor**0.5 or 1.0, np.argsort(reduced.order)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (n, FLIPS))
    if not analysis.sample.dependence.independent:  # one sign for a cluster, or a run of a series
        owner = min(units(analysis.sample.dependence, reduced.order).T, key=np.ptp)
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
