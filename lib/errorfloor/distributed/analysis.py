"""The analysis of a Dask table: what is learnt comes from the sample, and sums from all pieces."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import dask
import numpy as np

from errorfloor.core.arrays import IntArray
from errorfloor.core.protocols import Learner, LearntEstimate
from errorfloor.core.sample import Sample
from errorfloor.distributed.frames import fold
from errorfloor.distributed.memory import reusing_memory
from errorfloor.distributed.order import OrderEffect, order_effect
from errorfloor.distributed.table import DaskTable
from errorfloor.inference.analysis import Analysis, Method, PerRow
from errorfloor.inference.excess_risk import Difference


class DaskAnalysis(Analysis):
    """The default estimator on some columns of a table. `sample` and `reference` are the sample's.

    Attributes
    ----------
    columns : list of int
        Those of the table that are in use.
    """

    def __init__(
        self,
        table: DaskTable,
        method: Method,
        columns: list[int] | None = None,
        reference: LearntEstimate | None = None,
    ) -> None:
        sample = table.sample if columns is None else table.sample.columns(columns)
        super().__init__(sample, method, reference)
        self.table, self.columns = table, columns

    def _narrowed(self, columns: Sequence[int], reference: LearntEstimate) -> "DaskAnalysis":
        own = [self.columns[j] if self.columns else j for j in columns]
        return DaskAnalysis(self.table, self.method, own, reference)

    @cached_property
    def order(self) -> OrderEffect:
        """What the piece that a row lies in says about y, beyond these columns."""
        if self.table.all_sampled:
            return OrderEffect(False, 0.0)
        sample, drawn = self.sample, slice(sum(self.table.quotas))
        errors = sample.errors(self.reference.predictions)
        return order_effect(errors[drawn], sample.x[drawn], sample.w[drawn], self.table.quotas)

    @property
    def is_pooled(self) -> bool:  # type: ignore[override]
        return not (self.table.all_sampled or self.order.clear)

    def total(self, work: Callable[..., Any], *inputs: Any) -> Any:
        fits = [each for each in inputs if isinstance(each, DaskAnalysis)]
        if not all(each.is_pooled for each in [self, *fits]):
            return super().total(work, *inputs)
        return fold(partial(reduce, _added), self._on_pieces(work, inputs))

    def per_row(self, work: Callable[..., Any], *inputs: PerRow) -> PerRow:
        return super().per_row(work, *inputs)._replace(pieces=self._on_pieces(work, inputs))

    def _on_pieces(self, work: Callable[..., Any], inputs: Sequence[Any]) -> list[Any]:
        fits = {
            k: partial(_fit, self.method.learner, each.reference.learnt, each.columns)
            for k, each in enumerate(inputs)
            if isinstance(each, DaskAnalysis)
        }
        absent = [None] * len(self.table.sizes)
        parts = [each.pieces if isinstance(each, PerRow) else absent for each in inputs]
        # As a node of its own, what was learnt travels once to each worker.
        task = dask.delayed(partial(_on_piece, work, self.columns, fits), traverse=False)
        return self.table.map(task, *parts)

    def pool(self, parts: list[tuple[float, Difference]], narrow: Any = None) -> Difference:
        if not (self.is_pooled and (narrow or self).is_pooled):
            return super().pool(parts)
        shares = np.array([weight for weight, _ in parts]) / sum(weight for weight, _ in parts)

        def column(name: str) -> Any:
            return shares * [getattr(difference, name) for _, difference in parts]

        means = {n: column(n).sum() for n in ("value", "too_high", "too_low", "shared", "most")}
        errors = {n: np.linalg.norm(column(n)) for n in ("error", "resolution")}
        pooled = Difference(**{name: float(value) for name, value in (means | errors).items()})
        # The order of the rows lowers a floor within pieces, and may so hide an effect.
        hidden = 0.0
        if narrow is not None:
            mixed = Difference.of_fits(narrow.reference, self.reference, self.sample)
            drop = mixed.value - pooled.value
            hidden = max(narrow.order.room, (drop + mixed.error) * (drop > 3 * mixed.error))
        too_high, too_low = pooled.too_high + self.order.room, pooled.too_low + hidden
        return replace(pooled, too_high=too_high, too_low=too_low)


def _fit(learner: Learner, learnt: Any, columns: list[int] | None, piece: Sample) -> LearntEstimate:
    return learner(_narrow(piece, columns), n_jobs=1, learnt=learnt)


def _narrow(piece: Sample, columns: Sequence[int] | IntArray | None) -> Sample:
    return piece if columns is None else piece.columns(columns)


def _on_piece(
    work: Callable[..., Any],
    columns: list[int] | None,
    fits: Mapping[int, Callable[[Sample], LearntEstimate]],
    piece: Sample,
    *parts: Any,
) -> Any:
    with reusing_memory():
        inputs = [fits[k](piece) if k in fits else part for k, part in enumerate(parts)]
        return work(_narrow(piece, columns), *inputs)


def _added(first: Any, second: Any) -> Any:
    """Tuples add place by place and dicts key by key. Lists are joined, and None adds nothing."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, tuple):
        return tuple(_added(*pair) for pair in zip(first, second, strict=True))
    if isinstance(first, dict):
        return {key: _added(first.get(key), second.get(key)) for key in first | second}
    return add(first, second)
