"""One estimator on one sample, and everything that follows from it, computed on first use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from errorfloor.core.arrays import Array, IntArray, centred
from errorfloor.core.protocols import Estimate, Learner, LearntEstimate, rows_needed
from errorfloor.core.sample import Sample
from errorfloor.inference.excess_risk import Difference
from errorfloor.inference.moments import RowTable
from errorfloor.inference.parameters import Parameters, parameter_values


@dataclass(frozen=True)
class Method:
    """The default estimator, and the published one that stands in its place if any does."""

    learner: Learner
    n_jobs: int
    published: Callable[..., Estimate] | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def learn(self, sample: Sample, **options: Any) -> LearntEstimate:
        return self.learner(sample, n_jobs=self.n_jobs, **options)

    def reported(self, values: Array, second_moment: float) -> Array:
        """`values`, with Györfi and Walk's S_n unclipped if it was asked for as they define it."""
        as_published = "estimate" in self.options and not self.options["standardize"]
        return np.array([values[0], second_moment, values[2]]) if as_published else values


class PerRow(NamedTuple):
    """Values for the rows of the sample and, for a Dask table, lazily for those of each piece."""

    sampled: Any
    pieces: Sequence[Any] = ()


class Analysis:
    """The fit of `method` to `sample`.

    Attributes
    ----------
    estimate : Estimate
    reference : LearntEstimate
        The default estimator's fit, from which the published estimators borrow their allowance
        for bias and their predictions.
    is_pooled : bool
        Whether `sample` is drawn from a Dask table, over whose pieces `total` sums.
    """

    is_pooled = False

    def __init__(
        self, sample: Sample, method: Method, reference: LearntEstimate | None = None
    ) -> None:
        self.sample, self.method = sample, method
        self._restrictions: dict[tuple[int, ...], Analysis] = {}
        if method.published is None:
            self.reference = reference or method.learn(sample)
            self.estimate: Estimate = self.reference
            return
        if reference is not None:
            self.reference = reference
        self.estimate = method.published(sample, n_jobs=method.n_jobs, **method.options)

    @cached_property
    def reference(self) -> LearntEstimate:
        return self.method.learn(self.sample)

    @property
    def has_reference(self) -> bool:
        """Whether there are enough rows for the default estimator."""
        enough = len(self.sample) >= rows_needed(self.sample.x.shape[1])
        return enough or self.method.published is None

    def restricted(self, columns: Sequence[int] | IntArray) -> "Analysis":
        """The analysis of some of the columns. The latest two are remembered."""
        key = tuple(int(column) for column in columns)
        if key == tuple(range(self.sample.x.shape[1])):
            return self
        found = self._restrictions.get(key) or self._narrowed(key, self.reference.restrict(key))
        others = [pair for pair in self._restrictions.items() if pair[0] != key]
        self._restrictions = dict([*others[-1:], (key, found)])
        return found

    def _narrowed(self, columns: Sequence[int], reference: LearntEstimate) -> "Analysis":
        return Analysis(self.sample.columns(columns), self.method, reference)

    def total(self, work: Callable[..., Any], *inputs: "Analysis | PerRow") -> Any:
        """The sum of `work(rows, *inputs)` over the pieces of the table. In memory there is one.

        An analysis among the inputs stands for its default fit to those rows.
        """
        own = (each.sampled if isinstance(each, PerRow) else each.reference for each in inputs)
        return work(self.sample, *own)

    def per_row(self, work: Callable[..., Any], *inputs: PerRow) -> PerRow:
        """What `work(rows, *inputs)` gives for each row of the table."""
        return PerRow(work(self.sample, *(each.sampled for each in inputs)))

    def pool(
        self, parts: list[tuple[float, Difference]], narrow: "Analysis | None" = None
    ) -> Difference:
        """The table's difference, from the weight and the difference of each piece.

        `narrow` is the analysis whose floor is the larger error, unless that is a model's.
        """
        return parts[0][1]

    @cached_property
    def values(self) -> Array:
        """The point estimates, which for independent rows need no standard error."""
        y, floor = self.sample.y, self.estimate.floor
        mean_square = float(np.mean(y**2))
        values = parameter_values(floor, centred(y).var(ddof=1), mean_square)
        sample = self.sample
        plain = sample.dependence.independent and sample.weights is None and not sample.classes
        values = values if plain else self.own.values
        return self.method.reported(values, mean_square - floor)

    @cached_property
    def own(self) -> Parameters:
        """The estimator's parameters, with nothing borrowed from the reference."""
        if self.method.published is None:
            return self._learnt_parameters()
        return RowTable.of(self.sample, self.estimate).parameters()

    @cached_property
    def parameters(self) -> Parameters:
        own = self.own
        if self.method.published is None:
            return own
        if not self.has_reference:  # nothing measures the bias: any floor up to Var Y is possible
            return replace(own, allowance=own.floor, optimism=max(own.variance - own.floor, 0.0))
        return own.with_reference(self._learnt_parameters())

    def _learnt_parameters(self) -> Parameters:
        """The default estimator's parameters, with the share of its error between clusters."""
        sample, fit, dependence = self.sample, self.reference, self.sample.dependence
        parameters = RowTable.of_learnt(sample, fit).parameters()
        if dependence.independent or not parameters.attained:
            return parameters
        errors = sample.w[:, None] * sample.errors(fit.predictions)
        found = []
        for margin in dependence.margins:
            totals, sizes = margin.totals(errors), margin.totals(sample.w)
            share = np.sum(totals.T**2 / sizes) / (sizes.sum() * parameters.attained)
            # Windows in time overlap, which gains half as many degrees of freedom again.
            df = margin.units(len(sample)) * (1 + margin.reach / 2) - 1
            found.append((float(share), max(df, 1.0)))
        between, df = max(found, key=lambda each: each[0] / each[1] ** 0.5)
        return replace(parameters, between=between, between_df=df)
