"""The one encoder: named columns in, a validated `Sample` and its description out."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ModelWarning

from errorfloor.core.arrays import BoolArray
from errorfloor.core.errors import Option, OptionError
from errorfloor.core.sample import Sample
from errorfloor.core.validation import check_choice
from errorfloor.data.columns import Column
from errorfloor.data.duplicates import Copies, accident_error
from errorfloor.data.features import Features, is_constant, same_values
from errorfloor.data.grouping import build_dependence, read_grouping
from errorfloor.data.inputs import Inputs
from errorfloor.data.labels import Labels
from errorfloor.data.limits import MAX_SPREAD

FEW_UNITS = 20


class DataWarning(ModelWarning):
    """Rows or columns were left out without being asked for."""


@dataclass(frozen=True)
class _Table:
    """The rows still in use, and where they are among the rows that were passed."""

    response: Column
    terms: dict[Hashable, list[Column]]
    grouping: Column | None
    used: BoolArray | None = None

    def __len__(self) -> int:
        return len(self.response.values)

    @property
    def features(self) -> list[Column]:
        return [column for columns in self.terms.values() for column in columns]

    @property
    def extras(self) -> list[Column]:
        return [] if self.grouping is None else [self.grouping]

    def rows(self, keep: BoolArray) -> "_Table":
        used = keep
        if self.used is not None:
            used = self.used.copy()
            used[self.used] = keep
        terms = {label: [c.rows(keep) for c in columns] for label, columns in self.terms.items()}
        grouping = None if self.grouping is None else self.grouping.rows(keep)
        return _Table(self.response.rows(keep), terms, grouping, used)


def encode(
    inputs: Inputs,
    *,
    groups: Any,
    time: Any,
    gap: Any,
    missing: str | None,
    duplicates: str | None,
    min_rows: int,
) -> tuple[Sample, Labels]:
    """Validate and encode. With `missing=None`, incomplete rows are dropped with a warning."""
    check_policies(missing, duplicates)
    passed = _Table(inputs.response, inputs.terms, read_grouping(inputs, groups, time, gap))
    index = pd.RangeIndex(len(passed)) if inputs.index is None else inputs.index
    _refuse_ambiguous_dates(passed)

    complete = _complete_rows(passed, index, missing)
    check_rows(len(complete), len(passed), min_rows)
    response_notes = _check_response(complete)
    table, features, copies = _settle_copies(complete, duplicates)
    check_rows(len(table), len(passed), min_rows)
    features.check_levels()
    dependence, grouping = build_dependence(table.grouping, gap)

    for message in features.identifiers:
        warnings.warn(message, DataWarning, stacklevel=4)
    notes = [*response_notes, *features.identifiers, *features.notes]
    if not dependence.independent and (units := dependence.units(len(table))) < FEW_UNITS:
        notes.append(
            f"The rows amount to only about {units:.0f} independent units, so the intervals "
            "and p-values are rough."
        )
    is_factor = np.array([column.is_factor for column in features.columns], dtype=bool)
    y = table.response.values.astype(np.float64)
    labels = Labels(
        response=table.response.name,
        terms=features.terms,
        aliases=inputs.aliases,
        columns=[column.name for column in features.columns],
        levels={c.name: c.levels for c in features.columns if c.levels is not None},
        index=index,
        used=table.used,
        dropped_missing=len(passed) - len(complete),
        dropped_copies=len(complete) - len(table),
        kept_copies=copies,
        grouping=grouping,
        notes=notes,
    )
    return Sample(y, features.matrix(len(table)), is_factor, dependence), labels


def _refuse_ambiguous_dates(table: _Table) -> None:
    for column in table.features:
        if column.kind == "date" and table.grouping is None:
            raise OptionError(
                f"The feature {column.name!r} holds dates, and rows close in time often share "
                "noise, which would make the floor too low. For a time series, give the column as ",
                Option("time"),
                ". For repeated measurements, give the subject as ",
                Option("groups"),
                ". If the rows are independent, convert the dates to numbers or ",
                Option("exclude", phrase="leave the column out"),
                ".",
            )


def _complete_rows(table: _Table, index: pd.Index, missing: str | None) -> _Table:
    keep, counts = find_missing([table.response, *table.features, *table.extras], index)
    settle_missing(counts, int(keep.sum()), len(keep), missing)
    return table.rows(keep) if counts else table


def find_missing(columns: list[Column], index: pd.Index) -> tuple[BoolArray, dict[str, int]]:
    """The complete rows, and the number of missing values in each column that has any."""
    counts: dict[str, int] = {}
    keep = np.ones(len(index), dtype=bool)
    for column in columns:
        finite = np.isfinite(column.values)
        if finite.all():
            continue
        infinite = np.isinf(column.values)
        if infinite.any():
            raise ValueError(
                f"{column.name!r} has infinite values ({infinite.sum():,} of them, the first in "
                f"row {index[infinite.argmax()]}). Correct them, or mark them as missing."
            )
        counts[column.name] = int((~finite).sum())
        keep &= finite
    return keep, counts


def settle_missing(counts: dict[str, int], complete: int, passed: int, missing: str | None) -> None:
    """Raise or warn about incomplete rows, unless dropping them was asked for."""
    if not counts:
        return
    worst = sorted(counts, key=counts.__getitem__, reverse=True)[:5]
    where = ", ".join(f"{counts[name]:,} in {name!r}" for name in worst)
    found = f"{passed - complete:,} of {passed:,} rows have missing values (NaN): {where}."
    if not complete:
        raise ValueError(f"{found} No row is complete: leave out the emptiest columns.")
    if missing in ("raise", "none"):
        raise OptionError(
            f"{found} Fill them in, or drop those rows with ", Option("missing", "drop"), "."
        )
    if missing is None:
        message = f"{found} They were dropped; missing='drop' does so without this warning."
        warnings.warn(message, DataWarning, stacklevel=6)


def check_rows(nobs: int, passed: int, min_rows: int) -> None:
    if nobs < min_rows:
        left = "" if nobs == passed else f" are left of {passed:,}"
        raise ValueError(f"Too few rows: {nobs}{left}, and at least {min_rows} are needed.")


def check_policies(missing: str | None, duplicates: str | None) -> None:
    check_choice("missing", missing, ["raise", "drop", "none", None])
    check_choice("duplicates", duplicates, ["keep", "drop", None])


def _check_response(table: _Table) -> list[str]:
    response, name = table.response, table.response.name
    if response.kind in ("date", "duration"):
        raise ValueError(
            f"The response {name!r} holds times. Convert it to numbers in the unit you want."
        )
    if response.n_levels > 2:
        raise ValueError(
            f"The response {name!r} has {response.n_levels:,} different labels. "
            "It must hold numbers, or just two labels."
        )
    if is_constant(response):
        return [
            f"The response {name!r} is constant, so there is nothing to predict: in these rows "
            "the floor is 0 and R-squared has no meaning."
        ]
    spread = float(response.values.max()) - float(response.values.min())
    if not 1 / MAX_SPREAD < spread < MAX_SPREAD:
        raise ValueError(f"The response {name!r} spans {spread:.3g}. Rescale it nearer to 1.")
    notes = [
        f"The feature {column.name!r} equals the response, so the true floor is 0."
        for column in table.features
        if same_values(column, response)
    ]
    if response.levels is not None and response.levels.inferred_type != "boolean":
        zero, one = response.levels
        notes.append(f"{name!r} was coded 0 for {str(zero)!r} and 1 for {str(one)!r}.")
    return notes


def _settle_copies(table: _Table, duplicates: str | None) -> tuple[_Table, Features, int]:
    """The table to use, its features, and the number of exact copies that remain in it."""
    features = Features.screen(table.terms)
    copies = Copies(table.response.values, [c.values for c in features.columns + table.extras])
    if copies.count and duplicates == "drop":
        table = table.rows(copies.originals)
        return table, Features.screen(table.terms), 0
    # With groups or time, a copy is a mate of its original and so cannot explain it.
    at_risk = table.grouping is None and bool(copies.x)
    if duplicates is None and at_risk and copies.look_accidental():
        count, drop = f"{copies.count:,}", Option("duplicates", "drop")
        raise accident_error(count, len(table), table.response.name, "Choose ", drop)
    return table, features, copies.count
