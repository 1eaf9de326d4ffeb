"""The first pass: how many rows can be used, and which labels the whole table holds."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array
from errorfloor.core.errors import Option, OptionError
from errorfloor.data.columns import Column, ColumnKind, as_column
from errorfloor.data.encoding import Missing
from errorfloor.data.limits import MAX_LEVELS
from errorfloor.distributed.frames import read_columns


def _columns(partition: pd.DataFrame) -> list[Column]:
    inputs = read_columns(partition)
    return [inputs.response, *(column for (column,) in inputs.terms.values())]


@dataclass(frozen=True)
class Survey:
    """What some partitions hold. Columns are known by position, with the response first.

    Attributes
    ----------
    usable : list of int
        The rows of each partition that the policy for missing values keeps.
    kept_missing : int
        Those of them that lack some feature.
    kinds : set of (int, str)
        Every kind of value that a column was found to hold.
    labels : dict
        The distinct values of each factor, up to one more than is allowed.
    holed : set of int
        The columns that have gaps in usable rows.
    """

    passed: int
    usable: list[int]
    kept_missing: int
    missing: Counter[str]
    kinds: set[tuple[int, ColumnKind]]
    labels: dict[int, pd.Series]
    holed: set[int]

    @classmethod
    def of(cls, partition: pd.DataFrame, missing: str | None) -> "Survey":
        columns = _columns(partition)
        keep, counts, kept = Missing.find(columns[:1], columns[1:], partition.index, missing)
        # A column that is empty here says nothing about its kind.
        kinds = {
            (j, column.kind) for j, column in enumerate(columns) if (keep & ~column.gaps).any()
        }
        labels = {
            j: _distinct(partition.iloc[keep, j].dropna()) for j, kind in kinds if kind == "factor"
        }
        holed = {j for j, column in enumerate(columns) if (keep & column.gaps).any()}
        return cls(len(keep), [int(keep.sum())], kept, Counter(counts), kinds, labels, holed)

    @classmethod
    def total(cls, parts: list["Survey"]) -> "Survey":
        factors = {j for part in parts for j in part.labels}
        return cls(
            sum(part.passed for part in parts),
            [count for part in parts for count in part.usable],
            sum(part.kept_missing for part in parts),
            sum((part.missing for part in parts), Counter()),
            {kind for part in parts for kind in part.kinds},
            {j: _distinct(*(p.labels[j] for p in parts if j in p.labels)) for j in factors},
            {j for part in parts for j in part.holed},
        )

    def layout(self, empty: pd.DataFrame) -> list[Column]:
        """Each column without its values, but with the levels of the whole table."""
        layout = []
        for j, name in enumerate(column.name for column in _columns(empty)):
            kind, *others = sorted(kind for at, kind in self.kinds if at == j) or ["number"]
            if others:
                raise ValueError(
                    f"Column {name!r} is a {kind} in some partitions and a {others[0]} in others. "
                    "Give it one type."
                )
            levels = _levels(name, self.labels[j], empty.iloc[:, j]) if j in self.labels else None
            column = Column(name, np.full(int(j in self.holed), np.nan), kind, levels)
            layout.append(column.with_missing_level())
        return layout


def _distinct(*parts: pd.Series) -> pd.Series:
    return pd.concat(parts, ignore_index=True).drop_duplicates().head(MAX_LEVELS + 1).copy()


def _levels(name: str, labels: pd.Series, empty: pd.Series) -> pd.Index | None:
    if len(labels) > MAX_LEVELS:
        raise OptionError(
            f"{name!r} has more than {MAX_LEVELS:,} levels, which is the limit. Merge its rare "
            "levels or ",
            Option("exclude", phrase="leave it out"),
            ".",
        )
    # Partitions with different categories lose the type when they are joined.
    is_category = isinstance(empty.dtype, pd.CategoricalDtype)
    return as_column(name, labels.astype("category") if is_category else labels).levels


def usable_rows(partition: pd.DataFrame, layout: list[Column], missing: str | None) -> Array:
    """The usable rows as numbers, with every factor in the codes of the whole table."""
    columns = _columns(partition)
    keep = Missing.find(columns[:1], columns[1:], partition.index, missing).usable
    rows = np.empty((int(keep.sum()), len(columns)))
    for j, (column, whole) in enumerate(zip(columns, layout, strict=True)):
        values = column.values[keep]
        if whole.levels is not None:
            own = [] if column.levels is None else whole.levels.get_indexer(column.levels)
            codes = np.append(own, whole.n_levels - 1)  # the missing level is the last
            values = codes[np.nan_to_num(values, nan=-1).astype(np.intp)]
        rows[:, j] = values
    return rows
