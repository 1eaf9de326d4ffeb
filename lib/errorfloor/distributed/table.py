"""A validated Dask table: its lazy pieces, and the sample from which settings are learnt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import pandas as pd
from dask.delayed import Delayed

from errorfloor.core.arrays import Array, BoolArray
from errorfloor.core.errors import Option, OptionError
from errorfloor.core.sample import Imputer, Sample
from errorfloor.data.alignment import OPPOSITE, Predictions, is_binary, read_means, read_predictions
from errorfloor.data.columns import Column
from errorfloor.data.duplicates import Copies, Tally, accident_error, could_matter
from errorfloor.data.encoding import check_policies, check_rows, encode, settle_missing
from errorfloor.data.features import is_identifier
from errorfloor.data.inputs import Inputs
from errorfloor.data.labels import Labels
from errorfloor.data.response import with_positive
from errorfloor.distributed.beside import pair_partitions
from errorfloor.distributed.draw import Draw
from errorfloor.distributed.frames import compute, fold, read_partitions
from errorfloor.distributed.pieces import Pieces, quotas
from errorfloor.distributed.survey import Reader, Survey, usable_rows
from errorfloor.distributed.weights import WeightSums

SAMPLE_ROWS = 50_000


@dataclass(frozen=True)
class DaskTable:
    """The usable rows of a Dask table.

    Attributes
    ----------
    sample : Sample
        The first `quotas` rows of each piece in turn, and then a few rare rows.
    pieces : list of Delayed
        Each computes to a `Sample` of its `sizes` rows, in an order that looks random.
    arrange : callable
        Given a role and a Dask column with the table's rows, its lazy part for each piece.
    """

    sample: Sample
    labels: Labels
    pieces: list[Delayed]
    sizes: list[int]
    quotas: list[int]
    arrange: Callable[[str, Any], list[Delayed]]

    def __len__(self) -> int:
        return sum(self.sizes)

    @property
    def all_sampled(self) -> bool:
        return self.quotas == self.sizes

    def completed(self) -> "DaskTable":
        """The table with its gaps filled and flagged as in the sample, alike in every piece."""
        imputer = Imputer.of(self.sample.x)
        if self.all_sampled or not imputer.medians:  # a lone fit deals with its own gaps
            return self
        return replace(self, sample=imputer.apply(self.sample), pieces=self.map(imputer.apply))

    def beside(self, role: str, data: Any) -> tuple[Any, list[Delayed]]:
        """A further Dask column on the sample's rows, NaN on the rare ones, and in each piece."""
        parts = self.arrange(role, data)
        heads = [part.head(quota).copy() for part, quota in zip(parts, self.quotas, strict=True)]
        return pd.concat(compute(heads), ignore_index=True).reindex(self.labels.index), parts

    def predictions(self, data: Any) -> Predictions:
        """A model's means from a Dask column, which is read in each piece as in the sample."""
        sampled, parts = self.beside("predictions", data)
        found = read_predictions(sampled, self.sample, self.labels)
        form = self.sample.classes, is_binary(self.sample), OPPOSITE in found.notes
        read = dask.delayed(partial(_read_means, *form, self.labels), traverse=False)
        return found._replace(pieces=[read(part) for part in parts])

    def map(self, work: Callable[..., Any], *each: Sequence[Any]) -> list[Delayed]:
        """`work` on every piece, with its entry of any further lists."""
        task = dask.delayed(work, pure=False)
        return [task(*arguments) for arguments in zip(self.pieces, *each, strict=True)]


def read_table(
    endog: Any,
    exog: Any,
    *,
    independent: bool,
    weights: Any,
    positive: Any,
    missing: str | None,
    duplicates: str | None,
    min_rows: int,
) -> DaskTable:
    """Check the table in two passes, by the rules that hold in memory."""
    check_policies(missing, duplicates)
    if duplicates == "drop":
        raise OptionError(
            Option("duplicates", "drop"),
            " cannot run on a Dask table, because it takes a shuffle. "
            "Remove the copies first, with Dask's drop_duplicates.",
        )
    empty, partitions = read_partitions(endog, exog, weights)
    reader = Reader(missing, weights is not None, positive)
    weight = reader(empty).weights
    survey = fold(Survey.total, [dask.delayed(Survey.of)(part, reader) for part in partitions])
    nobs, passed, sums = sum(survey.usable), sum(survey.passed), survey.weights
    settle_missing(survey.missing, nobs + sums.zeros, passed, missing)
    weight_notes = sums.check(weight.name) if weight and passed else []
    check_rows(nobs, passed, min_rows)

    layout = survey.layout(empty, reader)
    read = dask.delayed(partial(usable_rows, layout=layout, reader=reader))
    layout = [with_positive(layout[0], positive), *layout[1:]]
    pieces = Pieces.cut([read(part) for part in partitions], survey.usable)
    shares = quotas(pieces.sizes, SAMPLE_ROWS)
    factors = [j for j, column in enumerate(layout) if column.is_factor]
    # An identifier is left out of the design, so it must not tell copies apart.
    compared = [j for j, column in enumerate(layout) if j and not is_identifier(column, nobs)]
    draw_from = dask.delayed(partial(Draw.of, factors=factors, compared=compared))
    draw = fold(Draw.total, [draw_from(*pair) for pair in zip(pieces.rows, shares, strict=True)])

    rows = draw.learning_rows
    sample, labels = encode(
        _as_inputs(rows, layout, list(empty.columns[1 : len(layout)])),
        independent=independent,
        weights=weight and pd.Series(rows[:, -1], name=weight.name),
        missing="keep",
        duplicates="keep",
        min_rows=min_rows,
        drawn_from=nobs,
    )
    labels = replace(
        _settle_copies(draw.tally, sample, labels, nobs, duplicates),
        dropped_missing=passed - nobs - sums.zeros,
        kept_missing=survey.kept_missing,
        weights=labels.weights and labels.weights | {"effective_rows": sums.effective_rows},
    )
    labels.notes[:0] = weight_notes

    def arrange(role: str, data: Any) -> list[Delayed]:
        return pieces.arranged(pair_partitions(role, data, partitions, survey.passed, reader))

    names = [column.name for column in layout[1:]]
    used = [1 + names.index(name) for name in labels.columns]
    unequal = None if sample.weights is None else sums
    select = dask.delayed(partial(_as_sample, used, sample.is_factor, unequal, sample.classes))
    return DaskTable(sample, labels, list(map(select, pieces.rows)), pieces.sizes, shares, arrange)


def _as_inputs(rows: Array, layout: list[Column], terms: list[Any]) -> Inputs:
    response, *features = (replace(c, values=rows[:, j]) for j, c in enumerate(layout))
    keys = [c.name if term is None else term for term, c in zip(terms, features, strict=True)]
    return Inputs(response, {k: [c] for k, c in zip(keys, features, strict=True)}, None, {})


def _settle_copies(
    tally: Tally, sample: Sample, labels: Labels, nobs: int, duplicates: str | None
) -> Labels:
    """The labels with the count of copies, which is exact if the tally holds all rows."""
    rows, copies = int(tally.count.sum()), Copies(sample.y, list(sample.x.T))
    count, exact = (rows - len(tally.count)) * nobs // rows, rows == nobs
    at_risk = duplicates is None and copies.x and could_matter(count, nobs)
    if at_risk and tally.looks_accidental(copies.continuous):
        found = f"{count:,}" if exact else f"About {count:,}"
        remedy = "Remove them with Dask's drop_duplicates"
        raise accident_error(found, nobs, labels.response, remedy)
    if count and not exact:
        labels.notes.append("Some rows are exact copies of others. They were kept.")
    return replace(labels, kept_copies=count if exact else None)


def _read_means(classes: int, binary: bool, opposite: bool, labels: Labels, part: Any) -> Array:
    means = read_means(part, classes, binary, replace(labels, index=part.index))
    return 1 - means if opposite else means


def _as_sample(
    columns: list[int], is_factor: BoolArray, sums: WeightSums | None, classes: int, piece: Array
) -> Sample:
    weights = None if sums is None else sums.normalised(piece[:, -1])
    x = piece.take(columns, axis=1)
    return Sample(piece[:, 0].copy(), x, is_factor, weights=weights, classes=classes)
