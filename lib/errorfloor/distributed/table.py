"""A validated Dask table: its lazy pieces, and the sample from which settings are learnt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed

from errorfloor.core.arrays import Array, BoolArray
from errorfloor.core.errors import Option, OptionError
from errorfloor.core.sample import Imputer, Sample
from errorfloor.data.columns import Column
from errorfloor.data.duplicates import Copies, Tally, accident_error, could_matter
from errorfloor.data.encoding import check_policies, check_rows, encode, settle_missing
from errorfloor.data.features import is_identifier
from errorfloor.data.inputs import Inputs
from errorfloor.data.labels import Labels
from errorfloor.distributed.draw import Draw
from errorfloor.distributed.frames import fold, read_partitions
from errorfloor.distributed.pieces import cut_pieces, quotas
from errorfloor.distributed.survey import Survey, usable_rows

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
    """

    sample: Sample
    labels: Labels
    pieces: list[Delayed]
    sizes: list[int]
    quotas: list[int]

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

    def map(self, work: Callable[..., Any], *each: list[Any]) -> list[Delayed]:
        """`work` on every piece, with its entry of any further lists."""
        task = dask.delayed(work, pure=False)
        return [task(*arguments) for arguments in zip(self.pieces, *each, strict=True)]


def read_table(
    endog: Any, exog: Any, *, missing: str | None, duplicates: str | None, min_rows: int
) -> DaskTable:
    """Check the table in two passes, by the rules that hold in memory."""
    check_policies(missing, duplicates)
    if duplicates == "drop":
        raise OptionError(
            Option("duplicates", "drop"),
            " cannot run on a Dask table, because it takes a shuffle. "
            "Remove the copies first, with Dask's drop_duplicates.",
        )
    empty, partitions = read_partitions(endog, exog)
    survey = fold(Survey.total, [dask.delayed(Survey.of)(part, missing) for part in partitions])
    nobs = sum(survey.usable)
    settle_missing(survey.missing, nobs, survey.passed, missing)
    check_rows(nobs, survey.passed, min_rows)

    layout = survey.layout(empty)
    read = dask.delayed(partial(usable_rows, layout=layout, missing=missing))
    pieces, sizes = cut_pieces([read(part) for part in partitions], survey.usable)
    shares = quotas(sizes, SAMPLE_ROWS)
    factors = [j for j, column in enumerate(layout) if column.is_factor]
    # An identifier is left out of the design, so it must not tell copies apart.
    compared = [j for j, column in enumerate(layout) if j and not is_identifier(column, nobs)]
    draw_from = dask.delayed(partial(Draw.of, factors=factors, compared=compared))
    draw = fold(Draw.total, [draw_from(*pair) for pair in zip(pieces, shares, strict=True)])

    sample, labels = _encode(draw.learning_rows, layout, list(empty.columns[1:]), min_rows, nobs)
    copies = Copies(sample.y, list(sample.x.T))
    tally = draw.tally
    count = _count_copies(tally, nobs)
    exact = tally.count.sum() == nobs
    at_risk = duplicates is None and copies.x and could_matter(count, nobs)
    if at_risk and tally.looks_accidental(copies.continuous):
        found = f"{count:,}" if exact else f"About {count:,}"
        remedy = "Remove them with Dask's drop_duplicates"
        raise accident_error(found, nobs, labels.response, remedy)
    labels = replace(
        labels,
        dropped_missing=survey.passed - nobs,
        kept_missing=survey.kept_missing,
        kept_copies=count if exact else None,
    )
    if count and not exact:
        labels.notes.append("Some rows are exact copies of others. They were kept.")

    names = [column.name for column in layout[1:]]
    used = [1 + names.index(name) for name in labels.columns]
    select = dask.delayed(partial(_as_sample, columns=used, is_factor=sample.is_factor))
    return DaskTable(sample, labels, [select(piece) for piece in pieces], sizes, shares)


def _encode(
    rows: Array, layout: list[Column], terms: list[Any], min_rows: int, nobs: int
) -> tuple[Sample, Labels]:
    response, *features = (replace(c, values=rows[:, j]) for j, c in enumerate(layout))
    keys = [c.name if term is None else term for term, c in zip(terms, features, strict=True)]
    inputs = Inputs(response, {k: [c] for k, c in zip(keys, features, strict=True)}, None, {})
    return encode(inputs, missing="keep", duplicates="keep", min_rows=min_rows, drawn_from=nobs)


def _count_copies(tally: Tally, nobs: int) -> int:
    """Exact if the tally holds all rows, and otherwise in proportion."""
    rows = int(tally.count.sum())
    return (rows - len(tally.count)) * nobs // rows


def _as_sample(piece: Array, columns: list[int], is_factor: BoolArray) -> Sample:
    return Sample(piece[:, 0].copy(), np.ascontiguousarray(piece[:, columns]), is_factor)
