"""Which columns enter the design, and which term each belongs to."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from errorfloor.core.arrays import Array, differs
from errorfloor.core.errors import Option, OptionError
from errorfloor.data.columns import Column
from errorfloor.data.limits import MAX_LEVELS

HEAD = 256  # rows that are compared first, which almost always settles a comparison
CHUNK = 1 << 13
IDENTIFIER_SHARE = 0.9


@dataclass
class Features:
    """The distinct, informative columns.

    A constant or an identifier gets no column. Terms that are equal share one, so that dropping
    either is known to cost exactly nothing.
    """

    columns: list[Column] = field(default_factory=list)
    terms: dict[Hashable, list[int]] = field(default_factory=dict)
    identifiers: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def screen(cls, terms: dict[Hashable, list[Column]], nobs: int) -> "Features":
        """The features of a table of `nobs` rows, of which `terms` may hold only a sample."""
        features = cls()
        for label, columns in terms.items():
            positions = {features._place(column.with_missing_level(), nobs) for column in columns}
            features.terms[label] = sorted(p for p in positions if p is not None)
        return features

    def _place(self, column: Column, nobs: int) -> int | None:
        if is_constant(column):
            empty = np.isnan(column.values[0]) or (
                column.levels is not None and column.levels.hasnans
            )
            state = "empty" if empty else "constant"
            self.notes.append(f"{column.name!r} is {state}, so it was left out.")
            return None
        if is_identifier(column, nobs):
            self.identifiers.append(
                f"{column.name!r} has a different label in all or nearly all rows, so it was "
                "taken for an identifier and left out."
            )
            return None
        for position, other in enumerate(self.columns):
            if same_values(column, other) and column.is_factor == other.is_factor:
                if column.name != other.name:
                    self.notes.append(f"{column.name!r} repeats {other.name!r}; they count once.")
                return position
        self.columns.append(column)
        return len(self.columns) - 1

    def check_levels(self) -> None:
        for column in self.columns:
            if column.n_levels > MAX_LEVELS:
                raise OptionError(
                    f"{column.name!r} has {column.n_levels:,} levels, and the limit is "
                    f"{MAX_LEVELS:,}. Merge its rare levels or ",
                    Option("exclude", phrase="leave it out"),
                    "; if it names subjects, give it as ",
                    Option("groups"),
                    ".",
                )

    def matrix(self, nobs: int) -> Array:
        """A float64 copy with contiguous columns.

        It is filled a few rows at a time, so that a table stored by rows is read from the cache.
        """
        x = np.empty((nobs, len(self.columns)), order="F")
        for start in range(0, nobs, CHUNK):
            for j, column in enumerate(self.columns):
                x[start : start + CHUNK, j] = column.values[start : start + CHUNK]
        return x


def is_constant(column: Column) -> bool:
    values = column.values
    return not (differs(values[:HEAD], values[0]).any() or differs(values, values[0]).any())


def is_identifier(column: Column, nobs: int) -> bool:
    return column.n_levels > IDENTIFIER_SHARE * nobs


def same_values(first: Column, second: Column) -> bool:
    a, b = first.values, second.values
    return not (differs(a[:HEAD], b[:HEAD]).any() or differs(a, b).any())
