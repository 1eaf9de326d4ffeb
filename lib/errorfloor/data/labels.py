"""The names that belong to an encoded sample, and look-ups by them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from errorfloor.core.arrays import BoolArray
from errorfloor.core.validation import suggestion
from errorfloor.data.grouping import Grouping

PARAMETERS = ["floor", "second_moment", "rsquared"]


@dataclass(frozen=True)
class Labels:
    """What the rows and columns of a `Sample` are called, and what was done to get them.

    Attributes
    ----------
    response : str
    terms : dict
        The columns of the sample that each term occupies.
    aliases : dict
        For each variable of a formula, the terms that use it.
    columns : list of str
        The name of each column of the sample.
    levels : dict
        For each factor column, its labels in the order of their codes. NaN is the last, if any.
    index : Index
        The labels of all the rows that were passed.
    used : ndarray of bool or None
        Which of those rows are in the sample; None if all are.
    kept_copies : int or None
        None for a Dask table with too many distinct rows to count its copies.
    kept_missing : int
        The rows in use that lack some feature.
    classes : Index or None
        The labels of the response in the order of their codes, unless it holds numbers.
    weights : dict or None
        The `name` of the sampling weights, and the `effective_rows` that they leave.
    origins : dict
        For each column of dates, the date that is day 0.
    """

    response: str
    terms: dict[Hashable, list[int]]
    aliases: dict[str, list[Hashable]]
    columns: list[str]
    levels: dict[str, pd.Index]
    index: pd.Index
    used: BoolArray | None
    dropped_missing: int
    dropped_copies: int
    kept_copies: int | None
    grouping: Grouping
    notes: list[str]
    kept_missing: int = 0
    classes: pd.Index | None = None
    weights: dict[str, Any] | None = None
    origins: dict[str, pd.Timestamp] = field(default_factory=dict)

    param_names: ClassVar[list[str]] = PARAMETERS  # statsmodels' summary_col reads this

    @property
    def row_labels(self) -> pd.Index:
        """The labels of the rows in the sample."""
        return self.index if self.used is None else self.index[self.used]

    def find_terms(self, wanted: Any) -> list[Hashable]:
        """The terms that one name or position, or several, refer to, in the model's order."""
        single = isinstance(wanted, str) or not isinstance(wanted, Iterable)
        if single or (isinstance(wanted, tuple) and wanted in self.terms):
            wanted = [wanted]
        found = {term for item in wanted for term in self._find(item)}
        return [term for term in self.terms if term in found]

    def find_column(self, feature: Any) -> int:
        """The one column of the sample that a name, a term or a position refers to."""
        if isinstance(feature, str) and feature in self.columns:
            return self.columns.index(feature)
        columns = {column for term in self.find_terms(feature) for column in self.terms[term]}
        if len(columns) != 1:
            raise ValueError(
                f"{feature!r} stands for {len(columns)} columns of the model. Name one of "
                f"{', '.join(map(repr, self.columns))}."
            )
        return columns.pop()

    def _find(self, item: Any) -> list[Hashable]:
        terms = list(self.terms)
        if isinstance(item, bool | np.bool_) or not isinstance(item, Hashable):
            raise TypeError(f"Features are chosen by name or position, not by {item!r}.")
        if item in self.terms:
            return [item]
        if isinstance(item, Integral) and not any(isinstance(term, Integral) for term in terms):
            if not -len(terms) <= int(item) < len(terms):
                raise ValueError(f"There is no feature at position {item}: there are {len(terms)}.")
            return [terms[int(item)]]
        if item in self.aliases:
            return self.aliases[item]
        if self.aliases:  # patsy respaces the terms of a formula
            for term in terms:
                if str(term).replace(" ", "") == str(item).replace(" ", ""):
                    return [term]
        listed = ", ".join(map(repr, terms[:20])) + (", ..." if len(terms) > 20 else "")
        hint = suggestion(item, [*terms, *self.aliases]) or f" The features are {listed}."
        raise ValueError(f"There is no feature {item!r}.{hint}")
