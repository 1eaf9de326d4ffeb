"""Predictions, folds, masks and fitted models, brought onto the rows of a sample."""

from typing import Any

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.data.columns import as_column
from errorfloor.data.inputs import as_series, own_index
from errorfloor.data.labels import Labels


def align(role: str, data: Any, labels: Labels) -> pd.Series:
    """One entry for each row in use: by index for pandas objects, otherwise by position."""
    series, index, rows = as_series(role, data), own_index(data), labels.row_labels

    def matches(other: pd.Index) -> bool:
        return len(series) == len(other) if index is None else bool(index.equals(other))

    if matches(rows):
        return series
    if matches(labels.index):
        return series[labels.used]
    if index is None:
        raise ValueError(
            f"{role} has {len(series):,} entries, but the data have {len(labels.index):,} rows. "
            "To cover only some rows, pass a pandas Series indexed by those rows."
        )
    if index.has_duplicates or labels.index.has_duplicates:
        raise ValueError(f"{role} cannot be aligned by index, because row labels are repeated.")
    unknown = index[~index.isin(labels.index)]
    if len(unknown):
        raise ValueError(
            f"{len(unknown):,} row labels of {role}, such as {unknown[0]}, are not in the data. "
            "Give it the data's index, or pass an array to pair the rows by position."
        )
    return series.reindex(rows)


def read_predictions(predictions: Any, labels: Labels) -> Array:
    """NaN marks a row without a prediction."""
    series = align("predictions", predictions, labels)
    column = as_column("predictions", series.astype(float) if series.dtype == bool else series)
    if column.kind != "number":
        raise ValueError("predictions must be numbers; for a binary response, probabilities.")
    values = column.values.astype(float)
    if np.isinf(values).any():
        raise ValueError("predictions has infinite values. Correct them, or mark them as missing.")
    if np.isnan(values).all():
        raise ValueError("predictions has no value for any row that the floor was fitted on.")
    return values


def read_folds(folds: Any, predictions: Array, labels: Labels) -> IntArray:
    codes = pd.factorize(align("folds", folds, labels), sort=True)[0]
    if (codes[~np.isnan(predictions)] < 0).any():
        raise ValueError("folds must name the fold of every row that has a prediction.")
    return np.asarray(codes, dtype=np.intp)


def read_mask(role: str, mask: Any, labels: Labels) -> BoolArray:
    series = align(role, mask, labels)
    if series.dtype.kind != "b" or series.isna().any():
        raise ValueError(f"{role} must be a boolean mask, True or False for every row.")
    return np.array(series, dtype=bool)


def is_fitted_model(candidate: Any) -> bool:
    tabular = isinstance(candidate, pd.Series | pd.DataFrame)
    return not tabular and hasattr(candidate, "params") and hasattr(candidate, "model")


def read_fitted_model(results: Any, y: Array, labels: Labels) -> tuple[Array, Array]:
    """The fitted means of statsmodels results, and their derivatives in the parameters."""
    model, params = results.model, np.asarray(results.params, dtype=float)
    rows = _matching_rows(model, y, labels)
    if params.ndim != 1 or np.shape(model.predict(params)) != y.shape:
        raise TypeError(
            f"{type(model).__name__} does not predict one mean for each row. "
            "Pass its held-out predictions instead."
        )

    def mean(at: Array) -> Array:
        return np.asarray(model.predict(at), dtype=float)[rows]

    # A step that is small against the standard error suits a parameter in any unit.
    errors = np.nan_to_num(np.asarray(getattr(results, "bse", 0.0), dtype=float), posinf=0.0)
    steps = np.maximum(1e-3 * errors, 1e-7 * np.abs(params))
    steps[steps == 0] = 1e-7
    slopes = [(mean(params + s) - mean(params - s)) / (2 * s.sum()) for s in np.diag(steps)]
    means, jacobian = mean(params), np.column_stack(slopes)
    if not (np.isfinite(means).all() and np.isfinite(jacobian).all()):
        raise ValueError("The fitted model gives means that are not finite. Did its fit converge?")
    return means, jacobian


def _matching_rows(model: Any, y: Array, labels: Labels) -> IntArray:
    """Where each row of the sample is among the model's rows."""
    endog, theirs, ours = np.asarray(model.endog), model.data.row_labels, labels.row_labels
    if len(endog) != len(y):
        raise ValueError(
            f"The model was fitted on {len(endog):,} rows and the floor on {len(y):,}. Fit both "
            "on the same rows, or pass the model's predictions for rows that it has not seen."
        )
    rows = np.arange(len(y))
    orders = [rows]
    if theirs is not None and theirs.is_unique and (found := theirs.get_indexer(ours)).min() >= 0:
        orders.insert(0, found)
    for order in orders:
        if endog.ndim == 1 and np.allclose(endog[order], y, rtol=0, atol=1e-6 * y.std()):
            return order
    raise ValueError(
        f"The model's response is not {labels.response!r} on the same rows. "
        "Fit both to the same response, on the same scale."
    )
