"""One column of any type, as numbers."""

from dataclasses import dataclass, replace
from datetime import time
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from errorfloor.core.arrays import BoolArray, IntArray, distinct_values

ColumnKind = Literal["number", "factor", "date", "duration"]

NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
DATE_TYPES = {"date", "datetime", "datetime64"}
NUMBER_TEXT = r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*"
DATE_TEXT = r"\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]\d.*)?"
# With so few distinct values, a factor resolves the mean as well as a number would.
FEW_LEVELS = 10


@dataclass(frozen=True)
class Column:
    """Named values, with NaN where one is missing. They may share the caller's memory.

    A factor holds codes that follow the order of its `levels`. Dates and durations are in days.
    """

    name: str
    values: NDArray[Any]
    kind: ColumnKind = "number"
    levels: pd.Index | None = None
    declared: bool = False  # as a category
    origin: pd.Timestamp | None = None  # the date that is day 0

    @property
    def is_factor(self) -> bool:
        return self.levels is not None

    @property
    def n_levels(self) -> int:
        return 0 if self.levels is None else len(self.levels)

    @property
    def gaps(self) -> BoolArray:
        """The rows without a value, whether or not they have been given a level."""
        if self.levels is not None and self.levels.hasnans:
            return np.asarray(self.values == self.n_levels - 1)
        return np.isnan(self.values)

    def rows(self, rows: BoolArray) -> "Column":
        """The given rows. A factor forgets the levels that it loses."""
        if self.levels is None:
            return replace(self, values=self.values[rows])
        whole = self.with_missing_level()
        assert whole.levels is not None
        codes, present = pd.factorize(whole.values[rows].astype(np.intp), sort=True)
        return replace(self, values=codes, levels=whole.levels[present].infer_objects())

    def with_missing_level(self) -> "Column":
        """The column with NaN as a last level, if it is a factor that has gaps."""
        if self.levels is None or not (gaps := np.isnan(self.values)).any():
            return self
        levels = self.levels.astype(object).insert(self.n_levels, np.nan)
        return replace(self, values=np.where(gaps, self.n_levels, self.values), levels=levels)


def as_factor(name: str, series: pd.Series) -> Column:
    """Code the distinct values in sorted order, so that the order of the rows does not matter."""
    try:
        codes, levels = _factorized(series)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} holds values that are neither numbers nor labels ({error}). "
            "Give each row one number or one piece of text."
        ) from error
    values = np.where(codes < 0, np.nan, codes) if (codes < 0).any() else codes
    return Column(name, values, "factor", pd.Index(np.asarray(levels)))


def _factorized(series: pd.Series) -> tuple[IntArray, Any]:
    """The codes, of which -1 marks a gap, and the levels that occur."""
    if not isinstance(series.dtype, pd.CategoricalDtype):
        return pd.factorize(series, sort=True)
    used, codes = distinct_values(series.array.codes)
    return codes - np.count_nonzero(used < 0), series.dtype.categories[used[used >= 0]]


def as_column(name: str, series: pd.Series) -> Column:
    """Numbers stay numbers; text, categories and booleans become factors."""
    if series.dtype.type in (Decimal, time):  # Arrow's own types for them
        series = series.astype(object)
    if series.dtype == object:
        series = _narrowed(series)
    dtype = series.dtype
    if isinstance(dtype, pd.PeriodDtype):
        return as_column(name, series.dt.to_timestamp())
    if dtype.kind == "c":
        raise TypeError(f"Column {name!r} is complex. Pass its real and imaginary parts apart.")
    if dtype.kind in "iuf":
        plain = isinstance(dtype, np.dtype)
        return Column(name, series.to_numpy() if plain else series.to_numpy(float, na_value=np.nan))
    if dtype.kind == "M":
        return Column(name, _days(series - series.min()), "date", origin=series.min())
    if dtype.kind == "m":
        return Column(name, _days(series), "duration")
    column = as_factor(name, series)
    if isinstance(dtype, pd.CategoricalDtype):
        return replace(column, declared=True)
    if column.n_levels > FEW_LEVELS:
        refuse_disguised(column)
    return column


def _days(durations: pd.Series) -> NDArray[Any]:
    return np.asarray(durations.to_numpy() / np.timedelta64(1, "D"))


def _narrowed(objects: pd.Series) -> pd.Series:
    """Python objects as numbers, dates or durations, if that is what they all are."""
    held = pd.api.types.infer_dtype(objects.dropna())
    if held in NUMBER_TYPES:
        return objects.where(objects.notna(), np.nan).astype(float)
    if held in DATE_TYPES:
        return pd.to_datetime(objects, utc=True)
    if held == "time":  # the time since midnight
        return pd.to_timedelta(objects.map(lambda at: f"{at:%H:%M:%S.%f}", na_action="ignore"))
    return objects.infer_objects()


def refuse_disguised(column: Column) -> None:
    """Numbers or dates that were read as text would lose their order as a factor."""
    assert column.levels is not None
    text = column.levels[:: max(1, column.n_levels // 1000)].astype(str)
    as_labels = "If the values are labels, make the column a category."
    if np.mean(text.str.fullmatch(DATE_TEXT)) > 0.5:
        raise ValueError(
            f"Column {column.name!r} holds dates as text, such as {text[0]!r}. "
            f"Convert them to dates (pandas.to_datetime). {as_labels}"
        )
    if np.mean(text.str.fullmatch(NUMBER_TEXT)) > 0.5:
        strays = column.levels[pd.isna(pd.to_numeric(column.levels, errors="coerce"))]
        example = f"{strays[0]!r} is not a number" if len(strays) else f"such as {text[0]!r}"
        raise ValueError(
            f"Column {column.name!r} holds numbers as text ({example}). "
            f"Convert it to numbers (pandas.to_numeric). {as_labels}"
        )
