"""The one encoder: named columns in, a validated `Sample` and its description out."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ModelWarning

from errorfloor.core.arrays import BoolArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.errors import Option, OptionError
from errorfloor.core.sample import Sample
from errorfloor.core.validation import check_choice
from errorfloor.data.columns import Column
from errorfloor.data.duplicates import Copies, accident_error
from errorfloor.data.features import Features
from errorfloor.data.grouping import build_dependence, read_grouping
from errorfloor.data.inputs import Inputs
from errorfloor.data.labels import Labels
from errorfloor.data.response import check_response, with_positive
from errorfloor.data.shared_noise import near_copies
from errorfloor.data.weights import (
    check_weights,
    effective_rows,
    normalised,
    read_weights,
    zero_weight_notes,
)

FEW_UNITS = 20


class DataWarning(ModelWarning):
    """Rows or columns were left out without being asked for."""


@dataclass(frozen=True)
class _Table:
    """The rows still in use, and where they are among the rows that were passed."""

    response: Column
    terms: dict[Hashable, list[Column]]
    grouping: list[Column]
    used: BoolArray | None = None
    weights: Column | None = None

    def __len__(self) -> int:
        return len(self.response.values)

    @property
    def features(self) -> list[Column]:
        return [column for columns in self.terms.values() for column in columns]

    def rows(self, keep: BoolArray) -> "_Table":
        used = keep
        if self.used is not None:
            used = self.used.copy()
            used[self.used] = keep
        terms = {label: [c.rows(keep) for c in columns] for label, columns in self.terms.items()}
        grouping = [column.rows(keep) for column in self.grouping]
        weights = None if self.weights is None else self.weights.rows(keep)
        return _Table(self.response.rows(keep), terms, grouping, used, weights)


def encode(
    inputs: Inputs,
    *,
    groups: Any = None,
    time: Any = None,
    gap: Any = None,
    independent: bool = False,
    weights: Any = None,
    positive: Any = None,
    missing: str | None,
    duplicates: str | None,
    min_rows: int,
    drawn_from: int | None = None,
) -> tuple[Sample, Labels]:
    """The validated sample and its labels. The rows may be `drawn_from` a larger number."""
    check_policies(missing, duplicates)
    response, dependent = (
        with_positive(inputs.response, positive),
        read_grouping(inputs, groups, time, gap),
    )
    passed = _Table(response, inputs.terms, dependent, weights=read_weights(inputs, weights))
    index = pd.RangeIndex(len(passed)) if inputs.index is None else inputs.index
    if not independent:
        _refuse_ambiguous_dates(passed)

    needed = [passed.response, *passed.grouping]
    needed += [passed.weights] if passed.weights is not None and missing == "drop" else []
    gaps = Missing.find(needed, passed.features, index, missing)
    settle_missing(gaps.counts, int(gaps.usable.sum()), len(passed), missing)
    complete = passed.rows(gaps.usable) if gaps.counts else passed
    dropped_missing = len(passed) - len(complete)
    complete, weight_notes = _without_zero_weights(complete)
    check_rows(len(complete), len(passed), min_rows)
    response_notes = [*weight_notes, *check_response(complete.response, complete.features)]
    table, features, copies = _settle_copies(complete, duplicates, drawn_from or len(complete))
    sample = _sample(table, features)
    if not table.grouping and not independent and duplicates != "keep":
        table, features, sample = _settle_near_copies(table, features, sample, duplicates)
    check_rows(len(table), len(passed), min_rows)
    features.check_levels()
    dependence, grouping = build_dependence(table.grouping, gap, independent)
    sample = replace(sample, dependence=dependence) if table.grouping else sample

    for message in features.identifiers:
        warnings.warn(message, DataWarning, stacklevel=4)
    notes = [*response_notes, *features.identifiers, *features.notes]
    notes += few_units_notes(dependence, len(table))
    labels = Labels(
        response=table.response.name,
        terms=features.terms,
        aliases=inputs.aliases,
        columns=[column.name for column in features.columns],
        levels={c.name: c.levels for c in features.columns if c.levels is not None},
        index=index,
        used=table.used,
        dropped_missing=dropped_missing,
        dropped_copies=len(complete) - len(table),
        kept_copies=copies,
        grouping=grouping,
        notes=notes,
        kept_missing=gaps.kept and _rows_with_gaps(table),
        classes=table.response.levels,
        weights=None
        if table.weights is None
        else {"name": table.weights.name, "effective_rows": effective_rows(sample.w)},
        origins={c.name: c.origin for c in features.columns if c.origin is not None},
    )
    return sample, labels


def _sample(table: _Table, features: Features) -> Sample:
    """A copy of the table in numbers, with its rows taken for independent."""
    is_factor = np.array([column.is_factor for column in features.columns], dtype=bool)
    y = table.response.values.astype(np.float64)
    w = None if table.weights is None else normalised(table.weights)
    classes = table.response.n_levels if table.response.n_levels > 2 else 0
    return Sample(y, features.matrix(len(table)), is_factor, Dependence(), w, classes)


def _without_zero_weights(table: _Table) -> tuple[_Table, list[str]]:
    if table.weights is None:
        return table, []
    check_weights(table.weights.name, table.weights.values)
    counted = table.weights.values > 0
    notes = zero_weight_notes(table.weights.name, int(np.sum(~counted)), len(table))
    return table.rows(counted) if notes else table, notes


def few_units_notes(dependence: Dependence, nobs: int) -> list[str]:
    if dependence.independent or (units := dependence.units(nobs)) >= FEW_UNITS:
        return []
    return [
        f"The rows amount to only about {units:.0f} independent units, so the intervals "
        "and p-values are rough."
    ]


def _rows_with_gaps(table: _Table) -> int:
    return int(np.count_nonzero(reduce(np.logical_or, (c.gaps for c in table.features))))


def _refuse_ambiguous_dates(table: _Table) -> None:
    for column in table.features:
        if column.kind == "date" and not table.grouping:
            raise OptionError(
                f"The feature {column.name!r} holds dates, and rows close in time often share "
                "noise, which would make the floor too low. For a time series, give the column as ",
                Option("time"),
                ". For repeated measurements, give the subject as ",
                Option("groups"),
                ". If the rows are independent, give ",
                Option("independent", True),
                " or ",
                Option("exclude", [column.name], "leave the column out"),
                ".",
            )


class Missing(NamedTuple):
    """Where values are missing.

    Attributes
    ----------
    usable : ndarray of bool
        The rows that the policy keeps.
    counts : dict
        The missing values in each column that costs rows.
    kept : int
        The usable rows that lack some feature.
    """

    usable: BoolArray
    counts: dict[str, int]
    kept: int

    @classmethod
    def find(
        cls, needed: list[Column], features: list[Column], index: pd.Index, missing: str | None
    ) -> "Missing":
        """The gaps in the response, groups or times (`needed`), and in the features."""
        if not keeps_gaps(missing):
            needed, features = [*needed, *features], []
        usable, counts = _complete(needed, index)
        return cls(usable, counts, int(np.count_nonzero(usable & ~_complete(features, index)[0])))


def keeps_gaps(missing: str | None) -> bool:
    """Whether a missing feature value counts as information under this policy."""
    return missing in ("keep", None)


def _complete(columns: list[Column], index: pd.Index) -> tuple[BoolArray, dict[str, int]]:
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


def settle_missing(counts: dict[str, int], usable: int, passed: int, missing: str | None) -> None:
    """Raise or warn about the rows that cannot be used, unless dropping them was asked for."""
    if not counts:
        return
    worst = sorted(counts, key=counts.__getitem__, reverse=True)[:5]
    where = ", ".join(f"{counts[name]:,} in {name!r}" for name in worst)
    found = f"{passed - usable:,} of {passed:,} rows have missing values (NaN): {where}."
    if not usable and keeps_gaps(missing):
        raise ValueError(f"{found} No row is left.")
    if not usable:
        keep = Option("missing", "keep")
        raise OptionError(f"{found} No row is complete: keep gaps in the features with ", keep, ".")
    if missing is None:
        warnings.warn(f"{found} They were dropped.", DataWarning, stacklevel=5)
    elif missing != "drop":
        remedy = "Fill them in or remove those rows, or drop all incomplete rows with "
        raise OptionError(f"{found} {remedy}", Option("missing", "drop"), ".")


def check_rows(nobs: int, passed: int, min_rows: int) -> None:
    if nobs < min_rows:
        left = "" if nobs == passed else f" are left of {passed:,}"
        raise ValueError(f"Too few rows: {nobs}{left}, and at least {min_rows} are needed.")


def check_policies(missing: str | None, duplicates: str | None) -> None:
    check_choice("missing", missing, ["keep", "drop", "raise", "none", None])
    check_choice("duplicates", duplicates, ["keep", "drop", None])


def _settle_copies(
    table: _Table, duplicates: str | None, nobs: int
) -> tuple[_Table, Features, int]:
    """The table to use, its features, and the number of exact copies that remain in it."""
    features = Features.screen(table.terms, nobs)
    copies = Copies(table.response.values, [c.values for c in features.columns + table.grouping])
    if copies.count and duplicates == "drop":
        table = table.rows(copies.originals)
        return table, Features.screen(table.terms, len(table)), 0
    # With groups or time, a copy is in the cluster of its original and so cannot explain it.
    at_risk = not table.grouping and bool(copies.x)
    if duplicates is None and at_risk and copies.look_accidental():
        count, drop = f"{copies.count:,}", Option("duplicates", "drop")
        raise accident_error(count, len(table), table.response.name, "Choose ", drop)
    return table, features, copies.count


def _settle_near_copies(
    table: _Table, features: Features, sample: Sample, duplicates: str | None
) -> tuple[_Table, Features, Sample]:
    """The table without rows that repeat another's response and some of its features."""
    # Labels repeat in any case.
    if table.response.is_factor or (found := near_copies(sample)) is None:
        return table, features, sample
    originals = ~pd.Index(found.cluster).duplicated()
    if duplicates == "drop":
        table = table.rows(originals)
        features = Features.screen(table.terms, len(table))
        return table, features, _sample(table, features)
    names = ", ".join(repr(features.columns[j].name) for j in found.columns[:5])
    raise OptionError(
        f"{np.count_nonzero(~originals):,} of {len(table):,} rows are near copies: they repeat "
        f"another row's {table.response.name!r} and {names}, as after a join or a second export. "
        "They would make the floor far too low. Keep one of each with ",
        Option("duplicates", "drop"),
        ", or give what they have in common as ",
        Option("groups"),
        ". If they are separate measurements, give ",
        Option("independent", True),
        ".",
    )
