"""One estimator on one sample, and everything that follows from it, computed on first use."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from errorfloor.core.arrays import Array, IntArray, centred
from errorfloor.core.protocols import Estimate
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel import KernelEstimate, fit_kernel, narrow_kernel, rows_needed
from errorfloor.inference.parameters import Parameters, parameter_values


class Analysis:
    """Fit `sample` with `fit`.

    The published estimators cannot measure their own bias. They borrow the default estimator's
    analysis of the same rows, the `reference`.
    """

    def __init__(self, sample: Sample, fit: Callable[[Sample], Estimate], n_jobs: int) -> None:
        self.sample, self.fit, self.n_jobs = sample, fit, n_jobs
        self.estimate = fit(sample)
        self._restrictions: dict[tuple[int, ...], Analysis] = {}

    def restricted(self, columns: Sequence[int] | IntArray) -> "Analysis":
        """The analysis of some of the columns. The latest is remembered."""
        key = tuple(int(column) for column in columns)
        if key == tuple(range(self.sample.x.shape[1])):
            return self
        found = self._restrictions.get(key)
        if found is None:
            fit = self.fit
            if isinstance(self.estimate, KernelEstimate):
                fit = partial(narrow_kernel, self.estimate, key)
            found = Analysis(self.sample.columns(key), fit, self.n_jobs)
            self._restrictions = {key: found}
        return found

    @cached_property
    def reference(self) -> "Analysis":
        if isinstance(self.estimate, KernelEstimate):
            return self
        return Analysis(self.sample, partial(fit_kernel, n_jobs=self.n_jobs), self.n_jobs)

    @property
    def kernel(self) -> KernelEstimate:
        estimate = self.reference.estimate
        assert isinstance(estimate, KernelEstimate)
        return estimate

    @property
    def relevance(self) -> Array:
        """For each column, a number that grows with its part in the mean."""
        return self.kernel.relevance

    @cached_property
    def values(self) -> Array:
        y = self.sample.y
        if not self.sample.dependence.independent:
            return self._sampling.values
        return parameter_values(self.estimate.floor, centred(y).var(ddof=1), float(np.mean(y**2)))

    @property
    def covariance(self) -> Array:
        return self._sampling.covariance

    @cached_property
    def _sampling(self) -> Parameters:
        sample, estimate = self.sample, self.estimate
        return Parameters.from_rows(estimate.floor, estimate.error, sample.y, sample.dependence)

    @cached_property
    def parameters(self) -> Parameters:
        own, estimate = self._sampling, self.estimate
        if isinstance(estimate, KernelEstimate):
            return replace(own, allowance=estimate.allowance, optimism=estimate.optimism)
        if len(self.sample) < rows_needed(self.sample.x.shape[1]):
            # Nothing measures the bias: the floor may lie anywhere from 0 to Var Y.
            return replace(own, allowance=own.floor, optimism=max(own.variance - own.floor, 0.0))
        reference = self.reference.parameters
        least = max(reference.floor - reference.allowance, 0.0)
        return replace(own, allowance=max(own.floor - least, 0.0), reference=reference)
