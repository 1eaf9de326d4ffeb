"""The first pass: how many rows can be used, and which labels the whole table holds."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array, BoolArray
from errorfloor.core.errors import Option, OptionError
from errorfloor.data.columns import Column, ColumnKind, as_column, as_factor
from errorfloor.data.encoding import Missing
from errorfloor.data.inputs import read_arrays
from errorfloor.data.limits import MAX_LEVELS
from errorfloor.data.response import with_positive
from errorfloor.data.weights import read_weights
from errorfloor.distributed.weights import WeightSums


class Contents(NamedTuple):
    """The response and the features of a partition, its weights, and the rows that can be used."""

    columns: list[Column]
    weights: Column | None
    gaps: Missing
    usable: BoolArray


@dataclass(frozen=True)
class Reader:
    """How every partition is read. If `weighted`, its last column holds the weights."""

    missing: str | None
    weighted: bool
    positive: Any

    def __call__(self, partition: pd.DataFrame) -> Contents:
        features = partition.iloc[:, 1 : partition.shape[1] - self.weighted]
        inputs = read_arrays(partition.iloc[:, 0], features)
        response, others = inputs.response, [column for (column,) in inputs.terms.values()]
        if self.positive is not None and not response.is_factor:
            response = as_factor(response.name, pd.Series(response.values))
        weights = read_weights(inputs, partition.iloc[:, -1] if self.weighted else None)
        needed = [response, weights] if weights and self.missing == "drop" else [response]
        gaps = Missing.find(needed, others, partition.index, self.missing)
        usable = gaps.usable & (weights.values != 0) if weights else gaps.usable
        return Contents([response, *others], weights, gaps, usable)


@dataclass(frozen=True)
class Survey:
    """What some partitions hold. Columns are known by position, with the response first.

    Attributes
    ----------
    passed, usable : list of int
        The rows of each partition, and those that are complete enough and have a weight.
    kept_missing : int
        Those of them that lack some feature.
    kinds : set of (int, str)
        Every kind of value that a column was found to hold.
    labels : dict
        The distinct values of each factor, up to one more than is allowed.
    holed : set of int
        The columns that have gaps in usable rows.
    origins : dict
        The first date of each column of dates.
    """

    passed: list[int]
    usable: list[int]
    kept_missing: int
    missing: Counter[str]
    kinds: set[tuple[int, ColumnKind]]
    labels: dict[int, pd.Series]
    holed: set[int]
    origins: dict[int, pd.Timestamp]
    weights: WeightSums

    @classmethod
    def of(cls, partition: pd.DataFrame, reader: Reader) -> "Survey":
        columns, weights, gaps, keep = reader(partition)
        holes = np.array([column.gaps[keep] for column in columns])
        # A column that is empty here says nothing about its kind.
        kinds = {(j, column.kind) for j, column in enumerate(columns) if not holes[j].all()}
        return cls(
            [len(keep)],
            [int(keep.sum())],
            int(holes.any(axis=0).sum()),
            Counter(gaps.counts),
            kinds,
            {j: _distinct(partition.iloc[keep, j].dropna()) for j, k in kinds if k == "factor"},
            set(np.flatnonzero(holes.any(axis=1)).tolist()),
            {j: columns[j].origin for j, kind in kinds if kind == "date"},
            WeightSums.of(weights.values[gaps.usable] if weights else np.empty(0)),
        )

    @classmethod
    def total(cls, parts: list["Survey"]) -> "Survey":
        factors = {j for part in parts for j in part.labels}
        dates = {j for part in parts for j in part.origins}
        return cls(
            [count for part in parts for count in part.passed],
            [count for part in parts for count in part.usable],
            sum(part.kept_missing for part in parts),
            sum((part.missing for part in parts), Counter()),
            {kind for part in parts for kind in part.kinds},
            {j: _distinct(*(p.labels[j] for p in parts if j in p.labels)) for j in factors},
            {j for part in parts for j in part.holed},
            {j: min(p.origins[j] for p in parts if j in p.origins) for j in dates},
            reduce(add, (part.weights for part in parts)),
        )

    def layout(self, empty: pd.DataFrame, reader: Reader) -> list[Column]:
        """Each column without its values, but with the levels of the whole table."""
        layout = []
        for j, name in enumerate(column.name for column in reader(empty).columns):
            kind, *others = sorted(kind for at, kind in self.kinds if at == j) or ["number"]
            if others:
                raise ValueError(
                    f"Column {name!r} is a {kind} in some partitions and a {others[0]} in others. "
                    "Give it one type."
                )
            declared = isinstance(empty.dtypes.iloc[j], pd.CategoricalDtype)
            levels = _levels(name, self.labels[j], declared) if j in self.labels else None
            values = np.full(int(j in self.holed), np.nan)
            column = Column(name, values, kind, levels, declared, self.origins.get(j))
            layout.append(column.with_missing_level())
        return layout


def _distinct(*parts: pd.Series) -> pd.Series:
    return pd.concat(parts, ignore_index=True).drop_duplicates().head(MAX_LEVELS + 1).copy()


def _levels(name: str, labels: pd.Series, declared: bool) -> pd.Index | None:
    if len(labels) > MAX_LEVELS:
        raise OptionError(
            f"{name!r} has more than {MAX_LEVELS:,} levels, which is the limit. Merge its rare "
            "levels or ",
            Option("exclude", phrase="leave it out"),
            ".",
        )
    # Partitions with different categories lose the type when they are joined.
    column = as_column(name, labels.astype("category") if declared else labels)
    # Numbers are labels if `positive` names one of them.
    return (column if column.is_factor else as_factor(name, pd.Series(column.values))).levels


def usable_rows(partition: pd.DataFrame, layout: list[Column], reader: Reader) -> Array:
    """The usable rows as numbers, with the whole table's codes and dates, and any weights last."""
    columns, weights, _, keep = reader(partition)
    rows = np.empty((int(keep.sum()), len(columns) + reader.weighted))
    for j, (column, whole) in enumerate(zip(columns, layout, strict=True)):
        values = column.values[keep]
        if whole.levels is not None:
            own = [] if column.levels is None else whole.levels.get_indexer(column.levels)
            codes = np.append(own, whole.n_levels - 1)  # the missing level is the last
            values = codes[np.nan_to_num(values, nan=-1).astype(np.intp)]
        elif whole.origin is not None and pd.notna(column.origin):
            values = values + (column.origin - whole.origin) / pd.Timedelta(days=1)
        rows[:, j] = values
    rows[:, 0] = with_positive(replace(layout[0], values=rows[:, 0]), reader.positive).values
    if weights:
        rows[:, -1] = weights.values[keep]
    return rows
