"""The default estimator, from a sample to its estimate."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from errorfloor.core.arrays import Array, IntArray, centred
from errorfloor.core.parallel import map_tasks, one_blas_thread
from errorfloor.core.protocols import (
    ContrastBatch,
    Outcome,
    SamplingError,
    rows_needed,
    sampling_error,
)
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.bias import correct
from errorfloor.estimators.kernel.canonical import canonical_layout
from errorfloor.estimators.kernel.contrasts import Contrasts
from errorfloor.estimators.kernel.covariance import Block, Covariance
from errorfloor.estimators.kernel.crossfit import cross_fit, make_folds, runs
from errorfloor.estimators.kernel.design import Encoding
from errorfloor.estimators.kernel.learning import learn
from errorfloor.estimators.kernel.parameters import Parameters

BATCH_ROWS = 8_000
THREADED_ROWS = 400  # with fewer, threads only wait for the interpreter


def fit_kernel(
    sample: Sample, *, n_jobs: int = -1, learnt: list[Parameters] | None = None
) -> "KernelEstimate":
    """Estimate L*.

    Parameters
    ----------
    sample : Sample
    n_jobs : int
        Threads to use; -1 for one a core. The answer does not depend on it.
    learnt : list of Parameters, optional
        The `learnt` of a fit to other rows of the same table, to use instead of learning.
    """
    n, d = sample.x.shape
    if n < rows_needed(d):
        raise ValueError(
            f"{n} rows are too few for {d} columns: at least {rows_needed(d)} are needed. "
            "Add rows or drop columns."
        )
    return KernelEstimate(sample, *canonical_layout(sample), n_jobs, learnt)


class KernelEstimate:
    """The `LearntEstimate` of `sample`, whose rows and columns are taken in the given orders."""

    def __init__(
        self,
        sample: Sample,
        order: IntArray,
        columns: IntArray,
        n_jobs: int,
        learnt: list[Parameters] | None = None,
    ) -> None:
        self.order, self._sample, self._columns, self._n_jobs = order, sample, columns, n_jobs
        shuffled, n_jobs = sample.rows(order), n_jobs if len(sample) >= THREADED_ROWS else 1
        self._unit = unit = float(centred(shuffled.y).std())
        shuffled = replace(shuffled, y=centred(shuffled.y) / (unit or 1.0))
        with one_blas_thread():
            encoding = learnt[0].encoding if learnt else Encoding.of(shuffled, columns)
            self._design = design = encoding(shuffled)
            folds = make_folds(design.dependence, len(design), len(learnt) if learnt else None)

            def learn_fold(k: int) -> Parameters:
                return learn(design, np.flatnonzero(folds[k].train), seed=k)

            self.learnt = learnt or map_tasks(learn_fold, range(len(folds)), n_jobs, "Learning")
            self._fit = cross_fit(design, folds, self.learnt, n_jobs)
            corrected = correct(self._fit, shuffled)
        errors, self.squares = np.empty((2, len(sample)))
        errors[order], self.squares[order] = self._fit.errors * unit, corrected.squares * unit**2
        self.predictions = np.clip(sample.y - errors, sample.y.min(), sample.y.max())
        self.residuals = np.copysign(np.sqrt(self.squares), errors)
        self.floor, self._overlap = float(self.squares.mean()), corrected.overlap
        self.allowance, self.optimism = corrected.allowance * unit**2, corrected.optimism * unit**2

    @cached_property
    def error(self) -> SamplingError:
        """The sampling error of the floor."""
        return sampling_error(self.residuals, self._overlap, self._sample.dependence)

    @cached_property
    def relevance(self) -> Array:
        """For each column, about the share of the variance of y that goes with it."""
        relevance = np.zeros(len(self._columns))
        owners = np.array([source.column for source in self._design.encoding.sources], np.intp)
        for theta in self.learnt:
            np.add.at(relevance, owners, Covariance(theta).variation() / len(self.learnt))
        return relevance

    @property
    def settings(self) -> dict[str, str]:
        """What was chosen or learnt, for the summary."""
        blocks, sources = self._fit.blocks, self._design.encoding.sources
        periods = ", ".join(f"{source.period:.5g}" for source in sources if source.period)
        return {
            "Folds": str(len(self.learnt)),
            "Blocks": f"{len(blocks)} of up to {max(map(len, blocks))} rows",
        } | ({"Periods of cycles": periods} if periods else {})

    def restrict(self, columns: Sequence[int]) -> "KernelEstimate":
        """The fit on some of the columns, with the same folds."""
        order = np.argsort(np.argsort(self._columns)[list(columns)])
        return KernelEstimate(self._sample.columns(columns), self.order, order, self._n_jobs)

    def map_contrasts(self, work: Callable[[ContrastBatch], Outcome]) -> list[Outcome]:
        """What `work` returns for each batch of contrasts under the first fold's covariance."""
        fit, y = self._fit, self._fit.remainder * self._unit

        def run(batch: list[IntArray]) -> Outcome:
            blocks = [Block(fit.covariance, self._design, rows) for rows in batch]
            return work(Contrasts.of(blocks, y, self.order))

        return map_tasks(run, runs(fit.blocks, BATCH_ROWS), self._n_jobs, "Scores")
