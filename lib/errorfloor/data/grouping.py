"""`groups=`, `time=` and `gap=`, turned into a `Dependence`."""

import re
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from errorfloor.core.dependence import Dependence
from errorfloor.core.errors import Option, OptionError
from errorfloor.core.validation import check_flag, check_positive
from errorfloor.data.columns import Column, as_column, as_factor
from errorfloor.data.inputs import Inputs, as_series, check_same_rows, name_of
from errorfloor.data.limits import MIN_GROUPS, MIN_TIME_BLOCKS

DAY = pd.Timedelta(days=1)
UNIT_DAYS = {"d": 1, "w": 7, "m": 365.25 / 12, "y": 365.25}


@dataclass(frozen=True)
class Grouping:
    """How the rows depend on each other, for the summary.

    Attributes
    ----------
    kind : {"independent", "groups", "time", "panel"}
    name : str or None
        The column of groups or times; for a panel, that of times.
    count : int or None
        The number of groups, or of occupied stretches of time one gap long.
    gap : float or None
        In the units of the time column, or in `gap_unit` if there is one.
    default : bool
        Whether the gap, or the independence of the rows, is left for the fit to check.
    seen : str or None
        "subjects", "periods" or both, if the fit found that their rows share noise.
    groups, group_count : str and int, or None
        A panel's column of groups, and their number.
    """

    kind: str = "independent"
    name: str | None = None
    count: int | None = None
    gap: float | None = None
    gap_unit: str | None = None
    default: bool = False
    seen: str | None = None
    groups: str | None = None
    group_count: int | None = None


def check_independent(independent: bool, groups: Any, time: Any) -> None:
    check_flag("independent", independent)
    if independent and (groups is not None or time is not None):
        given = Option("time" if groups is None else "groups")
        raise OptionError(Option("independent"), " contradicts ", given, ". Give one of them.")


def read_grouping(inputs: Inputs, groups: Any, time: Any, gap: Any) -> list[Column]:
    """The groups as a factor, then the times as numbers, as far as they are given."""
    if gap is not None and time is None:
        raise OptionError(
            Option("gap"), " applies to a time series. Give ", Option("time"), " as well."
        )
    columns = []
    for role, data, read in [("groups", groups, as_factor), ("time", time, as_column)]:
        if data is not None:
            series = as_series(role, data)
            check_same_rows(role, data, len(series), len(inputs.response.values), inputs.index)
            columns.append(read(name_of(series, role), series))
    if time is not None and columns[-1].is_factor:
        name = columns[-1].name
        raise ValueError(f"The time column {name!r} must hold numbers or dates, not labels.")
    return columns


def build_dependence(
    columns: list[Column], gap: Any, independent: bool
) -> tuple[Dependence, Grouping]:
    if not columns:
        return Dependence(), Grouping(default=not independent)
    first = columns[0]
    if not first.is_factor:
        return _time_series(first, gap)
    if first.n_levels < MIN_GROUPS:
        raise ValueError(
            f"{first.name!r} has {first.n_levels} groups, and at least {MIN_GROUPS} are needed. "
            "If these groups are all that matter, use the column as a feature instead."
        )
    group = first.values.astype(np.intp)
    if len(columns) == 1:
        return Dependence(group), Grouping("groups", first.name, first.n_levels)
    series, grouping = _time_series(columns[1], gap, MIN_GROUPS)
    panel = replace(grouping, kind="panel", groups=first.name, group_count=first.n_levels)
    return replace(series, group=group), panel


def _time_series(
    column: Column, gap: Any, fewest: int = MIN_TIME_BLOCKS
) -> tuple[Dependence, Grouping]:
    time = column.values.astype(float)
    span = float(np.ptp(time))
    if span == 0:
        raise ValueError(f"The time column {column.name!r} is constant.")
    width = span / len(time) ** 0.5 if gap is None else _gap_width(column, gap)
    if span / width > 1e15:
        raise OptionError(Option("gap", gap), f" is too small to resolve within {column.name!r}.")
    dependence = Dependence.from_time(time, width)
    blocks = len(pd.unique(dependence.cluster))
    unit = None if column.kind == "number" else "days"
    if blocks < fewest:
        raise ValueError(
            f"A gap of {width:.4g}{' days' if unit else ''} cuts {column.name!r} into {blocks} "
            f"stretches, and at least {fewest} are needed. Use a longer series, or a "
            "smaller gap if the noise is forgotten sooner."
        )
    return dependence, Grouping("time", column.name, blocks, width, unit, gap is None)


def _gap_width(column: Column, gap: Any) -> float:
    """The gap in the units of the column's values."""
    is_duration = isinstance(gap, str | timedelta | np.timedelta64)
    if column.kind == "number":
        if is_duration:
            raise OptionError(
                f"{column.name!r} holds numbers, so ", Option("gap"), f" must be one, not {gap!r}."
            )
        check_positive("gap", gap)
        return float(gap)
    error = OptionError(
        f"{column.name!r} holds times, so ",
        Option("gap"),
        f" must be a positive duration such as '7 days', not {gap!r}.",
    )
    # pandas would take a bare number for nanoseconds.
    if not is_duration or (isinstance(gap, str) and not any(map(str.isalpha, gap))):
        raise error
    if isinstance(gap, str) and re.fullmatch(r"\s*[\d.]+\s*[mM]\s*", gap):
        raise OptionError(Option("gap", gap), " may mean minutes or months. Spell the unit out.")
    try:
        days = pd.Timedelta(_in_days(gap) if isinstance(gap, str) else gap) / DAY
    except ValueError as cause:
        raise error from cause
    if not days > 0:
        raise error
    return float(days)


def _in_days(duration: str) -> str:
    """A duration with the units that pandas refuses or deprecates turned into days."""

    def days(part: re.Match[str]) -> str:
        return f"{float(part[1]) * UNIT_DAYS[part[2][0]]:f} days "

    units = r"([\d.]+)\s*(d|days?|w|weeks?|months?|y|years?)(?![a-z])"
    return duration if duration.startswith("P") else re.sub(units, days, duration.lower())
