"""Predictions, folds, masks and fitted models, brought onto the rows of a sample."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.sample import Sample
from errorfloor.data.columns import as_column
from errorfloor.data.inputs import as_frame, as_series, own_index
from errorfloor.data.labels import Labels

OPPOSITE = "The model predicts the class that this fit codes 0, so its complement was judged."


class Predictions(NamedTuple):
    """A model's means on the rows of a sample, with a column for each of its responses.

    NaN marks a row without a prediction. `jacobian` holds the derivatives in parameters that were
    fitted to these rows, and `folds` the folds of a cross-validation. `pieces` holds the means
    for the pieces of a Dask table.
    """

    means: Array
    jacobian: Array | None = None
    folds: IntArray | None = None
    notes: tuple[str, ...] = ()
    pieces: Sequence[Any] = ()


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


def read_predictions(
    predictions: Any, sample: Sample, labels: Labels, folds: Any = None
) -> Predictions:
    """Held-out predictions: a column of means, or one of probabilities for each class."""
    binary = is_binary(sample)
    means = read_means(predictions, sample.classes, binary, labels)
    if np.isnan(means).all():
        raise ValueError("predictions has no value for any row that the floor was fitted on.")
    codes = None if folds is None else read_folds(folds, means[:, 0], labels)
    if binary and _is_opposite(means[:, 0], sample):
        return Predictions(1 - means, folds=codes, notes=(OPPOSITE,))
    return Predictions(means, folds=codes)


def read_means(predictions: Any, classes: int, binary: bool, labels: Labels) -> Array:
    """The predictions as they are given, with a column for each response."""
    if classes or (binary and as_frame("predictions", predictions).shape[1] == 2):
        return _probabilities(predictions, classes or 2, labels)[:, binary:]
    return _numbers(predictions, labels)[:, None]


def is_binary(sample: Sample) -> bool:
    return not sample.classes and bool(np.isin(sample.y, [0, 1]).all())


def _numbers(predictions: Any, labels: Labels) -> Array:
    series = align("predictions", predictions, labels)
    column = as_column("predictions", series.astype(float) if series.dtype == bool else series)
    if column.kind != "number":
        raise ValueError("predictions must be numbers; for class labels, probabilities.")
    values = column.values.astype(float)
    if np.isinf(values).any():
        raise ValueError("predictions has infinite values. Correct them, or mark them as missing.")
    return values


def _probabilities(predictions: Any, count: int, labels: Labels) -> Array:
    """A column for each class in the order of their codes: by name, or else as they are sorted."""
    frame = as_frame("predictions", predictions)
    names = [0, 1] if labels.classes is None else list(labels.classes)
    if frame.shape[1] != count:
        raise ValueError(
            f"predictions must have a column of probabilities for each of the {count} classes, "
            f"as predict_proba returns, but it has {frame.shape[1]}."
        )
    headings = [str(heading) for heading in frame.columns]
    named = set(headings) == {str(name) for name in names}
    places = [headings.index(str(name)) for name in names] if named else _sorted_places(names)
    columns = [frame.iloc[:, place] for place in places]
    indexed = own_index(predictions) is not None
    chances = np.column_stack([_numbers(c if indexed else c.array, labels) for c in columns])
    given = chances[~np.isnan(chances).all(axis=1)]
    if not (np.all(given > -1e-6) and np.all(np.abs(given.sum(axis=1) - 1) < 0.005 * count)):
        raise ValueError("Each row of predictions must hold probabilities that add up to 1.")
    return chances


def _sorted_places(names: list[Any]) -> list[int]:
    """Where scikit-learn and statsmodels put each class."""
    ordered = sorted(names, key=lambda name: (isinstance(name, str), name))
    return [ordered.index(name) for name in names]


def _is_opposite(chances: Array, sample: Sample) -> bool:
    """Whether the complements are clearly better predictions, and about as good as a constant."""
    rows = ~np.isnan(chances)
    y, w, p = sample.y[rows], sample.w[rows], chances[rows]
    gain = w * ((y - p) ** 2 - (y - 1 + p) ** 2)
    constant, complement = w @ (y - w @ y / w.sum()) ** 2, w @ (y - 1 + p) ** 2
    # A constant that is merely off shows no coding.
    clear = np.ptp(p) > 0 and gain.sum() > 3 * np.linalg.norm(gain - gain.mean())
    return bool(
        clear
        and (
            complement < 1.2 * constant
            or np.cov(y, p)[0, 1] < -3 * y.std() * p.std() / len(y) ** 0.5
        )
    )


def read_folds(folds: Any, predictions: Array, labels: Labels) -> IntArray:
    if hasattr(folds, "get_n_splits") or np.isscalar(folds):
        raise ValueError(
            "With predictions, folds must give the fold of each row. A splitter or a number of "
            "folds goes with a scikit-learn estimator."
        )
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


def read_fitted_model(results: Any, sample: Sample, labels: Labels) -> Predictions:
    """The fitted means of statsmodels results, and their derivatives in the parameters."""
    model, params = results.model, np.asarray(results.params, dtype=float)
    if getattr(model, "endog", None) is None:
        raise ValueError(
            "These results have lost their rows to remove_data(). Fit the model again, or pass "
            "its held-out predictions."
        )
    rows, codes = _matching_rows(model, sample, labels)
    shape = (len(sample), sample.classes) if sample.classes else sample.y.shape
    try:
        found = np.shape(model.predict(params))
    except (NotImplementedError, TypeError):
        found = ()
    if found != shape and not (found == (len(sample), 2) and len(codes) == 2):
        what = "the probability of each class" if sample.classes else "one mean for each row"
        raise TypeError(
            f"{type(model).__name__} does not predict {what} from its parameters. "
            "Pass its held-out predictions instead."
        )
    opposite = not sample.classes and codes.tolist() == [1, 0]

    def mean(at: Array) -> Array:
        means = np.asarray(model.predict(at.reshape(params.shape)), dtype=float)[rows]
        if sample.classes:
            return means[:, codes]
        return (
            1 - means.reshape(len(rows), -1)[:, -1:]
            if opposite
            else means.reshape(len(rows), -1)[:, -1:]
        )

    # A step that is small against the standard error suits a parameter in any unit.
    errors = np.nan_to_num(np.asarray(getattr(results, "bse", 0.0), dtype=float), posinf=0.0)
    steps, flat = np.maximum(1e-3 * errors, 1e-7 * np.abs(params)).ravel(), params.ravel()
    steps[steps == 0] = 1e-7
    slopes = [(mean(flat + s) - mean(flat - s)) / (2 * s.sum()) for s in np.diag(steps)]
    means, jacobian = mean(flat), np.stack(slopes, axis=-1)
    if not (np.isfinite(means).all() and np.isfinite(jacobian).all()):
        raise ValueError("The fitted model gives means that are not finite. Did its fit converge?")
    return Predictions(means, jacobian, notes=(OPPOSITE,) * opposite)


def _matching_rows(model: Any, sample: Sample, labels: Labels) -> tuple[IntArray, IntArray]:
    """Where each row of the sample is among the model's rows, and its code for each class."""
    endog, theirs, ours = np.squeeze(model.endog), model.data.row_labels, labels.row_labels
    y, count = sample.y, sample.classes or 2 * is_binary(sample)
    if len(endog) != len(y):
        raise ValueError(
            f"The model was fitted on {len(endog):,} rows and the floor on {len(y):,}. Fit both "
            "on the same rows, or pass the model's predictions for rows that it has not seen."
        )
    orders = [np.arange(len(y))]
    if theirs is not None and theirs.is_unique and (found := theirs.get_indexer(ours)).min() >= 0:
        orders.insert(0, found)
    for order in orders if endog.ndim == 1 else ():
        codes, expected = np.arange(count), y
        if count:
            codes[y.astype(np.intp)] = endog[order]
            expected = codes[y.astype(np.intp)].astype(np.float64)
        agrees = np.allclose(endog[order], expected, rtol=0, atol=1e-6 * y.std())
        if agrees and sorted(codes) == list(range(count)):
            return order, codes
    raise ValueError(
        f"The model's response is not {labels.response!r} on the same rows. "
        "Fit both to the same response, on the same scale."
    )
