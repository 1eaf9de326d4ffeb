"""Tests that a model's predictions are at the floor."""

from functools import reduce
from operator import iadd

import numpy as np
from scipy.linalg import orth

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.parallel import map_tasks, one_blas_thread
from errorfloor.core.protocols import MIN_ROWS, SamplingError, sampling_error
from errorfloor.core.sample import Sample
from errorfloor.inference.analysis import Analysis, Method
from errorfloor.inference.coordinates import cosines, side_by_side
from errorfloor.inference.excess_risk import Difference, ExcessRisk
from errorfloor.inference.probes import SHARES, Probe, Probes, Ranks
from errorfloor.inference.scores import Scores, buckets, score_test

LINK = "a bend in the predictions"
IN_SAMPLE_Z = 3.0
BATCH_ROWS = 8000


def model_risk(
    analysis: Analysis,
    predictions: Array,
    *,
    jacobian: Array | None = None,
    folds: IntArray | None = None,
) -> ExcessRisk:
    """The test and the estimate of the excess of a model's mean squared error over the floor.

    Parameters
    ----------
    predictions : ndarray
        NaN for rows that have none.
    jacobian : ndarray, optional
        The derivatives of the predictions in the parameters, if they were fitted to these rows.
    folds : ndarray of int, optional
        The fold of each row, if the predictions are cross-validated.
    """
    reference = analysis.reference
    rows = reference.order[~np.isnan(predictions[reference.order])]
    sample, fitted, n = analysis.sample.rows(rows), predictions[rows], len(rows)
    with one_blas_thread():
        absorbed = _absorbed(jacobian, rows)
        freedom = n - absorbed.shape[1]
        if freedom < MIN_ROWS:
            raise ValueError(
                f"{n} predictions from {n - freedom} fitted parameters are too few to judge: "
                f"at least {MIN_ROWS} more predictions than parameters are needed."
            )
        errors = sample.y - fitted
        # Fitting shrinks each residual by its leverage.
        residuals = errors / np.sqrt(np.clip(1 - np.sum(absorbed**2, axis=1), 0.05, 1))
        difference = _difference(analysis, rows, residuals, errors @ errors / freedom)
        if jacobian is None:
            _refuse_in_sample(analysis, difference, float(np.mean(errors**2)))
        scores = _scores(
            sample,
            fitted,
            residuals,
            absorbed,
            None if folds is None else folds[rows],
            analysis.method,
        )
        # A correct model trained on as many other rows errs by as much as the scores vary.
        # Across folds these errors cancel, and a fit to these rows has absorbed them.
        inflation = 2.0 if jacobian is None and folds is None else 1.0
        outcome = score_test(scores, buckets(sample.dependence), SHARES | {LINK: 0.4}, inflation)
    return ExcessRisk.from_scores(*outcome, difference, reference.floor / n)


def _absorbed(jacobian: Array | None, rows: IntArray) -> Array:
    """An orthonormal basis of the directions that the fitted parameters take out of the errors."""
    if jacobian is None:
        return np.empty((len(rows), 0))
    lengths = np.linalg.norm(jacobian[rows], axis=0)
    return orth(jacobian[rows] / np.where(lengths > 0, lengths, 1), rcond=1e-7)


def _difference(analysis: Analysis, rows: IntArray, residuals: Array, mse: float) -> Difference:
    """The model's error less the floor, both on `rows`."""
    reference, dependence = analysis.reference, analysis.sample.dependence.rows(rows)
    scale = len(analysis.sample) / len(rows)
    influence = reference.error.influence[rows] * scale
    floor = SamplingError(influence - influence.mean(), reference.error.pair_variance * scale)
    return Difference(
        mse - reference.floor - influence.sum(),
        *Difference.errors(sampling_error(residuals, 1.0, dependence), floor, dependence),
        too_high=reference.optimism,
        too_low=reference.allowance,
        most=mse,
    )


def _refuse_in_sample(analysis: Analysis, difference: Difference, mse: float) -> None:
    below = -(difference.value + difference.too_low)
    if below > IN_SAMPLE_Z * np.hypot(difference.error, difference.resolution / 2):
        raise ValueError(
            f"These predictions have a mean squared error of {mse:.4g}, far below the floor of "
            f"{analysis.reference.floor:.4g}. They were probably made on the rows that trained the "
            "model, or from features that this fit lacks. Pass held-out or cross-validated "
            "predictions, or add those features."
        )


def _scores(
    sample: Sample,
    fitted: Array,
    residuals: Array,
    absorbed: Array,
    folds: IntArray | None,
    method: Method,
) -> Scores:
    """Scores of probes from which the fitted directions are projected out."""
    probes, link = Probes(sample, range(sample.x.shape[1]), [], method), _link(fitted, folds)
    parts = np.array_split(np.arange(len(sample)), -(-len(sample) // BATCH_ROWS))
    errors, dependence = sample.y - fitted, buckets(sample.dependence)

    def evaluate(rows: IntArray) -> tuple[list[Probe], Array]:
        found = [*probes(rows), *(Probe(kind, values[rows]) for kind, values in link)]
        return found, side_by_side([probe.values for probe in found], len(rows)).astype(float)

    def project(rows: IntArray) -> Array:
        return absorbed[rows].T @ evaluate(rows)[1]

    def score(rows: IntArray) -> Scores:
        found, values = evaluate(rows)
        if absorbed.size:
            values -= absorbed[rows] @ loadings
        cluster = dependence.rows(rows).cluster
        return Scores(found, values, errors[rows] @ values, residuals[rows], cluster)

    loadings = sum(map_tasks(project, parts, method.n_jobs, "probes")) if absorbed.size else 0
    return reduce(iadd, map_tasks(score, parts, method.n_jobs, "scores"))


def _link(fitted: Array, folds: IntArray | None) -> list[Probe]:
    """An offset, and functions of the predictions themselves, as in Ramsey's RESET."""
    offset = Probe("a straight line", np.ones((len(fitted), 1)))
    if fitted.std() <= 1e-9 * np.abs(fitted).max():
        return [offset]
    t = (fitted - fitted.mean()) / fitted.std()
    values = np.column_stack([t, t**2 - 1, t**3 / 3, 2**0.5 * cosines(Ranks(t)(t), 8)])
    for fold in np.unique(folds) if folds is not None else ():
        values[folds == fold] -= values[folds == fold].mean(axis=0)
    # A cross-validated prediction leans against its own fold's noise, so its slope is not probed.
    slope = [] if folds is not None else [Probe(LINK, values[:, :1])]
    return [offset, *slope, *(Probe(LINK, values[:, k]) for k in ([1], [1, 2], slice(3, None)))]
