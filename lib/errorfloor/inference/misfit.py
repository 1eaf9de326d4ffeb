"""Tests that a model's predictions are at the floor."""

from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import orth

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.ordering import rank_rows
from errorfloor.core.parallel import map_tasks, one_blas_thread
from errorfloor.core.protocols import MIN_ROWS, LearntEstimate, SamplingError, sampling_error
from errorfloor.core.sample import Sample
from errorfloor.inference.analysis import Analysis, PerRow
from errorfloor.inference.coordinates import Ranks, cosines, side_by_side, single
from errorfloor.inference.excess_risk import Difference, ExcessRisk
from errorfloor.inference.levels import f_test, is_small_design, many_levels_test
from errorfloor.inference.pilot import MOST_LEVELS, Pilot
from errorfloor.inference.probes import LEVELS, SHARES, Probe, Probes
from errorfloor.inference.scores import (
    Outcome,
    Scores,
    ScoreTest,
    fewer_classes,
    pooled,
    units,
    weighting_inflation,
)

LINK = "a bend in the predictions"
REPLICATES = "a miss of the replicates' means"
MISFIT_SHARES = SHARES | {LINK: 0.4, LEVELS: 0.3, REPLICATES: 3.0}
IN_SAMPLE_Z = 3.0
BATCH_ROWS = 8000
BATCHES_HELD = 16  # before their scores, of some megabytes each, are added up


class Misfit(NamedTuple):
    """A model's excess risk, its own mean squared error, and the columns along which it errs."""

    risk: ExcessRisk
    mse: float
    columns: tuple[int, ...]
    below_floor: bool  # by more than chance, though not by more than the floor's possible bias
    nobs: int  # the rows that have a prediction


class Judge(NamedTuple):
    """What the sample gives to judge any rows: the probes, its predictions and their error."""

    probes: Probes | None  # too few rows have none
    fitted: Array
    scale: float
    is_pooled: bool
    n_jobs: int


def model_risk(
    analysis: Analysis,
    predictions: PerRow,
    *,
    jacobian: Array | None = None,
    folds: IntArray | None = None,
) -> Misfit:
    """The test and the estimate of the excess of a model's mean squared error over the floor.

    Parameters
    ----------
    predictions : PerRow, of shape (n,) or (n, classes)
        NaN for rows that have none.
    jacobian : ndarray, optional
        The derivatives of the predictions in the parameters, along a last axis, if these were
        fitted to the same rows.
    folds : ndarray of int, optional
        The fold of each row, if the predictions are cross-validated.
    """
    _, sample, fitted, errors = _predicted(analysis.sample, analysis.reference, predictions.sampled)
    if jacobian is None and len(sample) < MIN_ROWS:
        raise _too_few(len(sample), 0)
    with one_blas_thread():
        judge = Judge(
            Probes(Pilot(sample), range(sample.x.shape[1]), [])
            if len(sample) >= MIN_ROWS
            else None,
            fewer_classes(fitted),
            float(np.sqrt(np.mean(fewer_classes(errors) ** 2))) or 1.0,
            analysis.is_pooled,
            1 if analysis.is_pooled else analysis.method.n_jobs,
        )
        work = partial(_sum_piece, judge, jacobian, folds)
        nobs, differences, scores, others = analysis.total(work, analysis, predictions)
        difference, pieces = analysis.pool(differences), len(differences)
        below_floor = _is_below_floor(difference, float(sample.deviations.mean()))
        # A correct model trained on as many other rows errs by as much as the scores vary.
        # Across folds these errors cancel, and a fit to these rows has absorbed them.
        inflation = 2.0 if jacobian is None and folds is None else 1.0
        test = ScoreTest(
            scores, MISFIT_SHARES, inflation * weighting_inflation(sample), pieces=pieces
        )
        outcome = pooled([test.outcome(), *(o._replace(share=o.share / pieces) for o in others)])
        risk = ExcessRisk.from_scores(*outcome[:2], difference, analysis.reference.floor / nobs)
        return Misfit(risk, difference.most, test.columns(), below_floor, nobs)


def _predicted(
    sample: Sample, fit: LearntEstimate, predictions: Array
) -> tuple[IntArray, Sample, Array, Array]:
    """The rows that have a prediction, shuffled: their places, contents, predictions and errors."""
    predictions = predictions.reshape(len(sample), -1)
    rows = fit.order[~np.isnan(predictions[fit.order, 0])]
    own, fitted = sample.rows(rows), predictions[rows]
    return rows, own, fitted, _root_weights(own)[:, None] * (own.responses - fitted)


def _root_weights(sample: Sample) -> Array:
    return np.sqrt(sample.w * len(sample) / sample.w.sum())


def _too_few(nobs: int, count: int) -> ValueError:
    return ValueError(
        f"{nobs} predictions from {count} fitted parameters are too few to judge: that takes "
        f"replicates, or at least {MIN_ROWS} more predictions than parameters."
    )


def _sum_piece(
    judge: Judge,
    jacobian: Array | None,
    folds: IntArray | None,
    whole: Sample,
    fit: LearntEstimate,
    predictions: Array,
) -> tuple[int, list[tuple[float, Difference]], Any, list[Outcome]]:
    """The rows with a prediction, their difference, their scores, and their tests of replicates."""
    rows, sample, fitted, errors = _predicted(whole, fit, predictions)
    (n, k), root = fitted.shape, _root_weights(sample)[:, None]
    if not n:
        return 0, [], None, []
    slopes = np.empty((n, k, 0)) if jacobian is None else jacobian[rows].reshape(n, k, -1)
    absorbed = [
        _basis(root * each) for each in fewer_classes(slopes.transpose(0, 2, 1)).transpose(2, 0, 1)
    ]
    count = (
        absorbed[0].shape[1] if k == 1 else _basis(slopes.reshape(n * k, slopes.shape[2])).shape[1]
    )
    freedom, cell = n - count / max(k - 1, 1), rank_rows(sample.x.T, n)
    outcomes, scores, enough = [], [], jacobian is None or freedom >= MIN_ROWS
    if jacobian is not None and is_small_design(sample):
        outcomes.append(f_test(errors[:, 0], absorbed[0], np.eye(n)[cell], REPLICATES))
    if not (enough or pooled(outcomes).share):
        raise _too_few(n, count)
    # Fitting shrinks each residual by its leverage.
    leverage = np.sum(absorbed[0] ** 2, axis=1, keepdims=True) if k == 1 else 1 - freedom / n
    residuals = errors / np.sqrt(np.clip(1 - leverage, 0.05, 1))
    mse = float(np.sum(errors**2) / freedom)
    difference = float(sample.w.sum()), _difference(whole, fit, rows, residuals / root, mse)
    if enough:
        tables = [fewer_classes(each) for each in (fitted, errors, residuals)]
        labels = None if folds is None else folds[rows]
        scores = _scores(sample, tables, absorbed, cell, labels, judge)
    if MOST_LEVELS <= cell.max() < n / 2 and sample.dependence.independent:
        outcomes.append(many_levels_test(cell, residuals)._replace(strongest=REPLICATES))
    return n, [difference], tuple(scores), outcomes


def _basis(slopes: Array) -> Array:
    """An orthonormal basis of the directions that the fitted parameters take out of the errors."""
    lengths = np.linalg.norm(slopes, axis=0)
    return orth(slopes / np.where(lengths > 0, lengths, 1), rcond=1e-7) if slopes.size else slopes


def _difference(
    sample: Sample, reference: LearntEstimate, rows: IntArray, residuals: Array, mse: float
) -> Difference:
    """The model's error less the floor, both on `rows`."""
    dependence, w = sample.dependence.rows(rows), sample.w[rows]
    scale = sample.w.sum() / w.sum()
    influence = reference.error.influence[rows] * scale
    centred = influence - influence.sum() * w / w.sum()
    floor = SamplingError(centred, reference.error.pair_variance * scale)
    model = sampling_error(np.linalg.norm(residuals, axis=1), 1.0, dependence, w / w.mean())
    return Difference(
        mse - reference.floor - influence.sum(),
        *Difference.errors(model, floor, dependence),
        too_high=reference.optimism,
        too_low=reference.allowance,
        most=mse,
    )


def _is_below_floor(difference: Difference, variance: float) -> bool:
    """Whether the error is clearly below the floor. Below its lower limit too, it is refused."""
    mse, rounding = difference.most, 1e-12 * variance
    chance = IN_SAMPLE_Z * np.hypot(difference.error, difference.resolution / 2) + rounding
    if -difference.value > chance + difference.too_low:
        raise ValueError(
            f"The model has a mean squared error of {mse:.4g}, far below the floor of "
            f"{mse - difference.value:.4g}. It uses information that this fit lacks, or it was "
            "scored on the rows that trained it. Add its other features, or pass held-out or "
            "cross-validated predictions."
        )
    return bool(-difference.value > chance)


def _scores(
    sample: Sample,
    tables: list[Array],
    absorbed: list[Array],
    cell: IntArray,
    folds: IntArray | None,
    judge: Judge,
) -> list[Scores]:
    """For each response, the scores of probes from which the fitted directions are taken out."""
    fitted, errors, residuals = tables
    n, (probes, known, scale, is_pooled, n_jobs) = len(sample), judge
    links = [_link(*pair, folds) for pair in zip(fitted.T, known.T, strict=True)]
    parts = np.array_split(np.arange(n), -(-n // BATCH_ROWS))
    root, unit = single(_root_weights(sample)), units(sample.dependence, np.arange(n))
    absorbed = [single(basis) for basis in absorbed]
    sizes = np.bincount(cell)
    # Each piece numbers its own cells, so their scores could not be added.
    replicated = 1 < len(sizes) <= min(MOST_LEVELS, n / 2) and not is_pooled

    def evaluate(rows: IntArray) -> list[tuple[list[Probe], Array]]:
        assert probes is not None
        shared = probes(sample.rows(rows))
        if replicated:
            shared.append(Probe.of(REPLICATES, single(np.diag(np.sqrt(n / sizes)))[cell[rows]]))
        found = [shared + [p._replace(values=p.values[rows]) for p in link] for link in links]
        joined = [side_by_side([probe.values for probe in each], len(rows)) for each in found]
        for table in joined if sample.weights is not None else ():
            table *= root[rows, None]
        return list(zip(found, joined, strict=True))

    def project(rows: IntArray) -> list[Array]:
        return [b[rows].T @ values for b, (_, values) in zip(absorbed, evaluate(rows), strict=True)]

    def score(rows: IntArray) -> list[Scores]:
        scores = []
        for k, (found, values) in enumerate(evaluate(rows)):
            if absorbed[k].size:
                values -= (loadings[k].T @ absorbed[k][rows].T).T
            total = single(errors[rows, k] / scale) @ values
            scores.append(Scores(found, values, total, residuals[rows, k] / scale, unit[rows]))
        return scores

    projections = map_tasks(project, parts, n_jobs, "probes") if absorbed[0].size else []
    loadings = [np.sum(each, axis=0) for each in zip(*projections, strict=True)]
    total: list[list[Scores]] = []
    for start in range(0, len(parts), BATCHES_HELD):
        found = map_tasks(score, parts[start : start + BATCHES_HELD], n_jobs, "scores")
        total = [[reduce(add, each) for each in zip(*total, *found, strict=True)]]
    return total[0]


def _link(fitted: Array, known: Array, folds: IntArray | None) -> list[Probe]:
    """An offset, and functions of the predictions themselves, as in Ramsey's RESET.

    The `known` predictions set their scale.
    """
    varies = known.std() > 1e-9 * np.abs(known).max()
    t, own = (
        (each - known.mean()) / (known.std() if varies else np.inf) for each in (fitted, known)
    )
    values = np.column_stack([t, t**2 - 1, t**3 / 3, 2**0.5 * cosines(Ranks(own)(t), 8)]) * varies
    if folds is not None:
        means = [np.bincount(folds, column) / np.bincount(folds).clip(1) for column in values.T]
        values -= np.transpose(means)[folds]
    # A cross-validated prediction leans against its own fold's noise, so its slope is not probed.
    slope = [] if folds is not None else [Probe.of(LINK, values[:, :1])]
    offset = Probe.of("a straight line", np.ones((len(fitted), 1)))
    return [offset, *slope, *(Probe.of(LINK, values[:, k]) for k in ([1], [1, 2], slice(3, None)))]
