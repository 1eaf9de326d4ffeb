"""Array types shared by the package."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]


def differs(first: ArrayLike, second: ArrayLike) -> BoolArray:
    """Where two arrays differ, with broadcasting. NaN equals NaN."""
    return np.not_equal(first, second) & ~(np.isnan(first) & np.isnan(second))


def centred(values: Array) -> Array:
    """Deviations from each column's mean. A constant's are exactly 0, though its mean may round."""
    return values - np.clip(values.mean(axis=0), values.min(axis=0), values.max(axis=0))


def on_simplex(values: Array) -> Array:
    """The nearest probabilities to each row of `values`, in the Euclidean norm."""
    excess = np.cumsum(-np.sort(-values, axis=1), axis=1) - 1
    shift = np.max(excess / np.arange(1, values.shape[1] + 1), axis=1, keepdims=True)
    return np.maximum(values - shift, 0)
