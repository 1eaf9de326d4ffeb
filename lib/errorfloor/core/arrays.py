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
    """Deviations from the mean. Those of a constant are exactly 0, though its mean may round."""
    return values - np.clip(values.mean(), values.min(), values.max())
