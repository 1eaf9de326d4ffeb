"""Array types, and small operations on arrays, shared by the package."""

from typing import Any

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


def distinct_values(values: NDArray[Any]) -> tuple[NDArray[Any], IntArray]:
    """The distinct values in order, with NaN last, and the place of each value among them.

    It equals `np.unique(values, return_inverse=True)`, but sorts only what it has to.
    """
    glance = np.sort(values[:: min(len(values) // 100 + 1, 64)])
    if len(glance) and is_whole(glance).all():  # such numbers can be counted
        low, high = float(values.min()), float(values.max())
        if -(2**52) < low <= high < min(low + 4 * len(values), 2**52) and is_whole(values).all():
            code, used = close_gaps(values.astype(np.intp) - int(low), int(high - low) + 1)
            return (used + int(low)).astype(values.dtype), code
    if np.count_nonzero(glance[1:] > glance[:-1]) < 0.95 * len(glance) - 1:  # hashing is quicker
        from pandas import factorize  # the calculators import this file, and need no pandas

        code, distinct = factorize(values, size_hint=len(glance))
        if code.min() < 0:  # NaN, which -1 now finds
            distinct = np.append(distinct, values[code.argmin()])
        order = distinct.argsort()
        return distinct[order], inverse(order)[code]
    order = values.argsort()
    ordered, first = values[order], np.ones(len(values), bool)
    first[1:] = (ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])
    code = np.empty_like(order)
    code[order] = first.cumsum() - 1
    return ordered[first], code


def inverse(order: IntArray) -> IntArray:
    """The place of each row in an order."""
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    return place


def close_gaps(label: IntArray, size: int) -> tuple[IntArray, IntArray]:
    """Renumber labels below `size` as 0, 1, ... in order, and list those in use."""
    if size > 16 * len(label):
        used, renumbered = distinct_values(label)
        return renumbered, used
    seen = np.zeros(size, dtype=bool)
    seen[label] = True
    used, number = np.flatnonzero(seen), np.empty(size, dtype=np.intp)
    number[used] = np.arange(len(used))
    return number.take(label), used


def is_whole(values: Array) -> BoolArray:
    """Where the values are whole numbers. NaN is not."""
    return np.asarray(values == np.floor(values))


def example_rows(label: IntArray) -> IntArray:
    """For each of the labels 0, 1, ..., one row that has it."""
    example = np.empty(label.max() + 1, np.intp)
    example[label] = np.arange(len(label))
    return example


def bits(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Integers that are equal where the numbers are: 0.0 and -0.0, and all the kinds of NaN."""
    values = np.add(values, 0.0, dtype=np.float64)
    values[np.isnan(values)] = np.nan
    return values.view(np.uint64)
