"""The floor and a model's error in each level or range of a column, under the user's labels."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.protocols import LearntEstimate
from errorfloor.core.records import Record
from errorfloor.core.sample import Sample
from errorfloor.data.alignment import align
from errorfloor.data.columns import as_column
from errorfloor.data.inputs import as_series, name_of
from errorfloor.data.labels import Labels
from errorfloor.inference.analysis import Analysis, PerRow
from errorfloor.inference.bins import FEWEST_ROWS, MOST_BINS, Bins
from errorfloor.inference.moments import Moments, Origin, RowTable
from errorfloor.inference.parameters import FLOOR
from errorfloor.inference.segments import hot_spot, segment_moments, segment_parameters
from errorfloor.reporting.segment_summary import MISSING, OTHERS


@dataclass(frozen=True)
class Splitter:
    """A column that divides the sample's rows. A factor has `levels`; dates count from `origin`.

    The pieces of a Dask table hold it as their `column`, or else it is in the pandas `parts`.
    """

    name: str
    values: Array
    levels: pd.Index | None = None
    origin: pd.Timestamp | None = None
    column: int | None = None
    parts: PerRow | None = None

    @classmethod
    def of_column(cls, column: int, sample: Sample, labels: Labels) -> "Splitter":
        name = labels.columns[column]
        levels = labels.levels[name] if sample.is_factor[column] else None
        values = _feature_values(column, levels, sample)
        return cls(name, values, levels, labels.origins.get(name), column)

    @classmethod
    def read(cls, feature: Any, sample: Sample, labels: Labels, table: Any = None) -> "Splitter":
        """A feature of the model, by name or position, or one value for each row of any `table`."""
        if isinstance(feature, str | tuple) or not isinstance(feature, Iterable):
            try:
                return cls.of_column(labels.find_column(feature), sample, labels)
            except ValueError as error:
                raise ValueError(f"{error} For any other column, pass its values.") from None
        if table is not None:
            parts = PerRow(*table.beside("feature", feature))
            return replace(cls.read(parts.sampled, sample, labels), parts=parts)
        series = align("feature", feature, labels)
        column = as_column(name_of(series, "segment"), series)
        if np.isinf(values := column.values.astype(float)).any():
            raise ValueError("feature has infinite values. Correct them, or mark them as missing.")
        if _same_split(values, sample.y):
            raise ValueError(
                f"Segments of {labels.response!r} itself have no floor, since the response sorts "
                "its own noise into them. Pass a feature, or held-out predictions."
            )
        origin = pd.Timestamp(series.dropna().min()) if column.kind == "date" else None
        return cls(column.name, values, column.levels, origin)

    def per_row(self, analysis: Analysis) -> PerRow:
        """The values in the sample, and in the pieces of a Dask table."""
        if self.column is not None:
            return analysis.per_row(partial(_feature_values, self.column, self.levels))
        if self.parts is not None:
            return analysis.per_row(partial(_other_values, self.levels, self.origin), self.parts)
        return PerRow(self.values)

    def cut(self, most: int | None = None) -> tuple[Bins, IntArray]:
        """The segments, with up to `most` levels on their own, and the one that each row is in."""
        bins = Bins.of(self.values, self.levels is not None, most)
        return bins, bins.codes(self.values)

    def labels(self, bins: Bins) -> list[Hashable]:
        """What each segment is called: a level, a value, an Interval, or words in brackets."""
        if self.levels is not None:
            return [*self.levels[bins.points.astype(np.intp)], OTHERS, MISSING]
        points: list[Any] = [int(at) if at.is_integer() else at for at in bins.points.tolist()]
        ends: list[Any] = [-np.inf, np.inf]
        if self.origin is not None:
            days = [np.nanmin(self.values), *points, np.nanmax(self.values)]
            ends[0], *points, ends[1] = self.origin + pd.to_timedelta(days, "D").round("us")
        if not bins.ranges:
            return [*points, OTHERS, MISSING]
        ranges = [pd.Interval(*pair) for pair in pairwise([ends[0], *points, ends[1]])]
        if self.origin is not None:  # no date is infinite
            ranges[0] = pd.Interval(ends[0], points[0], "both")
        return [*ranges, MISSING]


def _feature_values(column: int, levels: pd.Index | None, sample: Sample) -> Array:
    values = sample.x[:, column]
    if levels is not None and levels.hasnans:
        return np.where(values == len(levels) - 1, np.nan, values)
    return values


def _other_values(
    levels: pd.Index | None, origin: pd.Timestamp | None, _: Sample, part: Any
) -> Array:
    """A part of a column in the sample's codes or days. A level that is new has the code -1."""
    series = as_series("feature", part)
    if levels is not None:
        return np.where(series.isna(), np.nan, levels.get_indexer(series.astype(object)))
    column = as_column("feature", series)
    later = (column.origin - origin) / pd.Timedelta(days=1) if column.origin and origin else 0.0
    return np.asarray(column.values + later, float)


def _same_split(values: Array, y: Array) -> bool:
    """Whether the two have the same ranks or, with few values, the same ties."""
    few = len(np.unique(y)) <= MOST_BINS
    return np.array_equal(*(pd.factorize(each, sort=not few)[0] for each in (values, y)))


def floor_by_segment(
    analysis: Analysis, splitter: Splitter, losses: PerRow | None, alpha: float, most: int | None
) -> pd.DataFrame:
    """The table of `FloorResults.by`. `losses` are a model's, and NaN for rows that it lacks."""
    whole = analysis.parameters.reference or analysis.parameters
    inputs = [splitter.per_row(analysis)]
    if losses is not None:
        inputs.append(losses)
        splitter = replace(splitter, values=splitter.values[~np.isnan(losses.sampled)])
    bins, origin = splitter.cut(most)[0], Origin.of(analysis.sample, analysis.reference.floor)
    sums = analysis.total(partial(_sum_piece, bins, origin), analysis, *inputs)
    names, rows = splitter.labels(bins), {}
    for code, moments in sorted(sums.items()):
        own = segment_parameters(moments, whole)
        enough = own.nobs >= FEWEST_ROWS
        limits = own.conf_int(FLOOR, alpha, "two-sided", "honest") if enough else [np.nan] * 2
        rows[code] = [own.nobs, own.floor, *limits, own.attained]
    index = pd.Index(
        [names[code] for code in rows], object, name=splitter.name, tupleize_cols=False
    )
    frame = pd.DataFrame(rows.values(), index, ["nobs", "floor", "ci_lower", "ci_upper", "mse"])
    if losses is None:
        return frame.drop(columns="mse")
    return frame.assign(room=(frame["mse"] - frame["floor"]).clip(lower=0))


def _sum_piece(
    bins: Bins,
    origin: Origin,
    sample: Sample,
    fit: LearntEstimate,
    values: Array,
    losses: Array | None = None,
) -> dict[int, Moments]:
    table, codes = RowTable.of_learnt(sample, fit), bins.codes(values)
    if losses is not None:
        table, codes = replace(table, loss=losses), np.where(np.isnan(losses), -1, codes)
    return segment_moments(table, codes, origin)


def most_uneven(analysis: Analysis, splitters: list[Splitter]) -> Splitter:
    """The column between whose segments the noise's standard deviation differs most."""
    w = analysis.sample.w
    squares = w * analysis.reference.squares

    def unevenness(splitter: Splitter) -> float:
        codes = np.unique(splitter.cut(MOST_BINS)[1], return_inverse=True)[1]
        weights = np.bincount(codes, w)
        noise = np.sqrt(np.bincount(codes, squares) / weights)
        excess = noise - np.average(noise, weights=weights)
        return float(weights @ excess**2 / max(len(noise) - 1, 1))

    return max(splitters, key=unevenness)


def find_room(
    analysis: Analysis, splitters: list[Splitter], losses: Array, alpha: float
) -> tuple[Splitter, Record] | None:
    """The column and the part of it that hold more than their share of a model's room, if any."""
    judged = ~np.isnan(losses)
    sample, room = analysis.sample.rows(judged), (losses - analysis.reference.squares)[judged]
    cuts = [replace(each, values=each.values[judged]).cut(MOST_BINS) for each in splitters]
    if (spot := hot_spot(room, sample.w, sample.dependence, cuts, alpha)) is None:
        return None
    splitter = splitters[spot.column]
    part, *more = splitter.labels(cuts[spot.column][0])[spot.first : spot.last + 1]
    if more:
        assert isinstance(part, pd.Interval) and isinstance(more[-1], pd.Interval)
        part = pd.Interval(part.left, more[-1].right, part.closed)
    return splitter, {"segment": part, "rows": spot.rows, "room": spot.room}
