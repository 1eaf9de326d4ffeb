"""A scikit-learn feature selector that assumes no form for the features' effects."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from errorfloor.core.protocols import MIN_ROWS
from errorfloor.core.validation import check_alpha, check_choice
from errorfloor.data.inputs import as_frame
from errorfloor.models import ErrorFloor

MOST_CODES = 10  # integers with no more values than this are taken for classes

__all__ = ["FloorSelector"]


class FloorSelector(SelectorMixin, BaseEstimator):
    """Keep a small set of features that predicts as well as all, by `FloorResults.select`.

    A frame may hold text, categories and missing values. They come out of `transform` as they
    went in, and as a frame after ``set_output(transform="pandas")``.

    Parameters
    ----------
    alpha : float
        About the chance of keeping any feature that is not needed.
    target : {"auto", "numbers", "classes"}
        What y holds. "auto" takes labels, and integers with up to ten values, for classes.
    duplicates : {"keep", "drop"}, optional
        What to do with rows that are exact copies, as in `ErrorFloor`.
    n_jobs : int, optional
        The number of threads: one by default, and -1 for one a core.

    Attributes
    ----------
    support_ : ndarray of bool
        Which features are kept.
    selection_ : Selection
        The tests that led there.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        alpha: float = 0.05,
        *,
        target: str = "auto",
        duplicates: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.target = target
        self.duplicates = duplicates
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        time: Any = None,
        gap: Any = None,
        weights: Any = None,
    ) -> Self:
        """Choose the features.

        Parameters
        ----------
        X : array_like or DataFrame, shape (n, d)
        y : array_like, shape (n,)
        groups, time, gap, weights : optional
            As in `ErrorFloor`, but all rows are paired by position.

        Returns
        -------
        self
        """
        check_alpha(self.alpha)
        check_choice("target", self.target, ["auto", "numbers", "classes"])
        validate_data(self, X, y, skip_check_array=True)
        if not hasattr(X, "columns"):
            X = validate_data(self, X, ensure_all_finite="allow-nan", ensure_min_samples=MIN_ROWS)
        rows = {"exog": X, "groups": groups, "time": time, "weights": weights}
        rows = {role: _by_position(role, held) for role, held in rows.items() if held is not None}
        model = ErrorFloor(self._response(y), gap=gap, duplicates=self.duplicates, **rows)
        self.selection_ = model.fit(n_jobs=self.n_jobs or 1).select(self.alpha)
        self.support_ = np.array([term in self.selection_.kept for term in model.terms])
        return self

    def _response(self, y: Any) -> pd.Series:
        response = y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y, warn=True))
        response = response.reset_index(drop=True).infer_objects()
        if self.target == "numbers":
            return response.astype(float)
        codes = response.dtype.kind in "iu" and response.nunique() <= MOST_CODES
        return response.astype("category") if codes or self.target == "classes" else response

    def _get_support_mask(self) -> Any:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags


def _by_position(role: str, data: Any) -> pd.DataFrame:
    return as_frame(role, data).reset_index(drop=True)
