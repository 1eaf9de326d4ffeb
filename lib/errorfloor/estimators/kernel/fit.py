"""The default estimator, from a sample to its estimate."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from errorfloor.core.arrays import Array, IntArray, on_simplex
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
from errorfloor.estimators.kernel.inheritance import Parent
from errorfloor.estimators.kernel.learning import learn
from errorfloor.estimators.kernel.parameters import Parameters

BATCH_ROWS = 8_000
ROUGH = 0.25  # the effort of a rough fit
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
        parents: list[Parent] | None = None,
    ) -> None:
        self.order, self._sample, self._columns, self._n_jobs = order, sample, columns, n_jobs
        shuffled, n_jobs = sample.rows(order), n_jobs if len(sample) >= THREADED_ROWS else 1
        rough = parents is not None and len(parents) == 1
        with one_blas_thread():
            encoding = learnt[0].encoding if learnt else Encoding.of(shuffled, columns, not rough)
            self._design = design = encoding(shuffled)
            folds = make_folds(design.dependence, len(design), len(learnt or parents or []))

            def learn_fold(k: int) -> Parameters:
                train, parent = np.flatnonzero(folds[k].train), parents[k] if parents else None
                return learn(design, train, k, parent, ROUGH if rough else 1.0)

            self.learnt = learnt or map_tasks(learn_fold, range(len(folds)), n_jobs, "Learning")
            self._fit = cross_fit(design, folds, self.learnt, n_jobs)
            corrected = correct(self._fit, shuffled, design)
        place, unit, y = np.empty_like(order), design.unit, sample.responses
        place[order] = np.arange(len(order))
        errors, self.squares = self._fit.errors[place] * unit, corrected.squares[place] * unit**2
        predictions = np.clip(y - errors, y.min(), y.max())
        self.predictions = on_simplex(y - errors) if sample.classes else predictions[:, 0]
        self.residuals = np.copysign(np.sqrt(self.squares), errors[:, errors.var(axis=0).argmax()])
        self.floor = float(np.average(self.squares, weights=sample.weights))
        self.allowance, self.optimism = corrected.allowance * unit**2, corrected.optimism * unit**2
        self.contrast = unit**2 * float(shuffled.w @ self._fit.outside.square / shuffled.w.sum())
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

    def restrict(self, columns: Sequence[int], rough: bool = False) -> "KernelEstimate":
        """The fit on some of the columns, with the same folds; if `rough`, a quick one without."""
        kept = np.array(columns, np.intp)
        order = np.argsort(np.argsort(self._columns)[kept])
        parents = [Parent(theta, kept) for theta in self.learnt[: 1 if rough else None]]
        sample = self._sample.columns(kept)
        return KernelEstimate(sample, self.order, order, self._n_jobs, parents=parents)

    def map_contrasts(self, work: Callable[[ContrastBatch], Outcome]) -> list[Outcome]:
        """What `work` returns for each batch of contrasts under the first fold's covariance."""
        fit, y = self._fit, self._fit.remainder * self._design.unit

        def run(batch: list[IntArray]) -> Outcome:
            blocks = [Block(fit.covariance, self._design, rows) for rows in batch]
            return work(Contrasts.of(blocks, y, self.order))

        return map_tasks(run, runs(fit.blocks, BATCH_ROWS), self._n_jobs, "Scores")
