"""The default estimator, from a sample to its estimate."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import Array, IntArray, inverse, on_simplex
from errorfloor.core.parallel import map_tasks, one_blas_thread
from errorfloor.core.protocols import (
    ContrastBatch,
    Outcome,
    SamplingError,
    rows_needed,
    sampling_error,
)
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.bias import correct, with_pure_error
from errorfloor.estimators.kernel.canonical import canonical_layout
from errorfloor.estimators.kernel.contrasts import Contrasts
from errorfloor.estimators.kernel.covariance import Covariance
from errorfloor.estimators.kernel.crossfit import Fold, cross_fit, make_folds, runs
from errorfloor.estimators.kernel.design import Design, Encoding, encode
from errorfloor.estimators.kernel.inheritance import Parent
from errorfloor.estimators.kernel.learning import learn
from errorfloor.estimators.kernel.parameters import Parameters
from errorfloor.estimators.kernel.stack import Stack

BATCH_ROWS = 5_000
ROUGH = 0.25  # the effort of a rough fit
THREADED_ROWS = 400  # with fewer, threads only wait for the interpreter


class Learnt(NamedTuple):
    """An encoding, and the parameters of each fold."""

    encoding: Encoding
    thetas: list[Parameters]


def fit(sample: Sample, n_jobs: int, learnt: Learnt | None) -> "KernelEstimate":
    """What `fit_kernel` returns."""
    n, d = sample.x.shape
    if n < rows_needed(d):
        raise ValueError(
            f"{n} rows are too few for {d} columns: at least {rows_needed(d)} are needed. "
            "Add rows or drop columns."
        )
    order, columns = canonical_layout(sample)
    n_jobs = n_jobs if n >= THREADED_ROWS else 1
    with one_blas_thread():
        if learnt is not None:  # no row needs holding out from it, so one covariance will do
            design = learnt.encoding(sample, order)
            folds = make_folds(design.dependence, n, learnt=True)
        else:
            design = encode(sample, order, columns, n_jobs)
            folds = make_folds(design.dependence, n)
            learnt = _learn_folds(design, folds, n_jobs)
        return KernelEstimate(sample, order, columns, design, folds, learnt, n_jobs)


def _learn_folds(
    design: Design, folds: list[Fold], n_jobs: int, parents: Sequence[Parent] = ()
) -> Learnt:
    def learn_fold(k: int) -> Parameters:
        effort = ROUGH if folds[k].is_rough else 1.0
        return learn(design, folds[k].train, k, parents[k] if parents else None, effort)

    return Learnt(design.encoding, map_tasks(learn_fold, range(len(folds)), n_jobs, "Learning"))


class KernelEstimate:
    """The `LearntEstimate` of `sample`, whose rows and columns `design` has in the given orders."""

    def __init__(
        self,
        sample: Sample,
        order: IntArray,
        columns: IntArray,
        design: Design,
        folds: list[Fold],
        learnt: Learnt,
        n_jobs: int,
    ) -> None:
        self.order, self._sample, self._columns, self._n_jobs = order, sample, columns, n_jobs
        self._design, self.learnt = design, learnt
        self._covariances = [Covariance.of(theta, design.encoding.knots) for theta in learnt.thetas]
        self._fit = cross_fit(design, folds, self._covariances[: len(folds)], n_jobs)
        corrected = with_pure_error(correct(self._fit, design), sample, order, design.y)
        place, unit, y = inverse(order), design.unit, sample.responses
        errors, self.squares = self._fit.errors[place] * unit, corrected.squares[place] * unit**2
        fitted = y - errors
        self.predictions = (
            on_simplex(fitted) if sample.classes else fitted[:, 0].clip(y.min(), y.max())
        )
        self.residuals = np.copysign(np.sqrt(self.squares), errors[:, errors.var(axis=0).argmax()])
        self.floor = float(np.average(self.squares, weights=sample.weights))
        self.allowance, self.optimism = corrected.allowance * unit**2, corrected.optimism * unit**2
        self.contrast = unit**2 * self._fit.outside.square / self._fit.outside.weight
        self._overlap = corrected.overlap

    @cached_property
    def error(self) -> SamplingError:
        """The sampling error of the floor."""
        w = self._sample.w
        return sampling_error(self.residuals, self._overlap, self._sample.dependence, w / w.mean())

    @cached_property
    def relevance(self) -> Array:
        """For each column, about the share of the variance of y that goes with it."""
        relevance = np.zeros(len(self._columns))
        owners = np.array([source.column for source in self._design.encoding.sources], np.intp)
        np.add.at(relevance, owners, np.mean([c.variation for c in self._covariances], axis=0))
        return relevance

    @property
    def settings(self) -> dict[str, str]:
        """What was chosen or learnt, for the summary."""
        blocks, sources = self._fit.blocks, self._design.encoding.sources
        periods = ", ".join(f"{source.period:.5g}" for source in sources if source.period)
        return {
            "Folds": str(len(self._covariances)),
            "Blocks": f"{len(blocks)} of up to {max(map(len, blocks))} rows",
        } | ({"Periods of cycles": periods} if periods else {})

    def restrict(self, columns: Sequence[int], rough: bool = False) -> "KernelEstimate":
        """The fit on some of the columns, with the same folds; if `rough`, a quick one without."""
        kept = np.array(columns, np.intp)
        places, (encoding, thetas) = np.argsort(np.argsort(self._columns)[kept]), self.learnt
        learnt_folds = list(zip(thetas, self._covariances, strict=True))[: 1 if rough else None]
        parents = [Parent(*each, encoding, kept) for each in learnt_folds]
        sample, n_jobs = self._sample.columns(kept), self._n_jobs
        search = not rough and any(parent.lost for parent in parents)
        with one_blas_thread():
            design = encode(sample, self.order, places, n_jobs, self._design.features(kept), search)
            n = len(design)
            folds = [Fold.of_all(n)] if rough else make_folds(design.dependence, n)
            learnt = _learn_folds(design, folds, n_jobs, parents)
            return KernelEstimate(sample, self.order, places, design, folds, learnt, n_jobs)

    def map_contrasts(self, work: Callable[[ContrastBatch], Outcome]) -> list[Outcome]:
        """What `work` returns for each batch of contrasts under the first fold's covariance."""
        fit, y = self._fit, self._fit.remainder * self._design.unit

        def run(batch: list[IntArray]) -> Outcome:
            stacks = Stack.each(fit.covariance, self._design, batch)
            return work(Contrasts.of(stacks, y, self.order))

        return map_tasks(run, runs(fit.blocks, BATCH_ROWS), self._n_jobs, "Scores")
