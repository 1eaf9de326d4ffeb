"""An order of rows and columns that ignores how the table was laid out and its labels spelt."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.ordering import upward
from errorfloor.core.sample import Sample

Hashes = NDArray[np.uint64]
_mix = pd.util.hash_array


def canonical_layout(sample: Sample) -> tuple[IntArray, IntArray]:
    """The rows in a shuffled order, and the columns in order, both by hashes of their content.

    The features decide first, so y only orders rows that they cannot tell apart.
    """
    columns, is_label = [*sample.x.T], [*sample.is_factor]
    for margin in sample.dependence.margins:
        if margin.cluster is not None:
            columns.append(margin.cluster if margin.time is None else margin.time)
            is_label.append(margin.time is None)
    codes = [_ranks(column) for column in columns]
    by_features, names = _refine(codes, is_label, np.zeros(len(sample), np.uint64))
    keys, ties = [by_features], names
    if len(pd.unique(by_features)) < len(sample) or len(set(names)) < len(names):
        by_all, ties = _refine(codes, is_label, by_features + _mix(_responses(sample)))
        keys.insert(0, by_all)
    shuffle = np.random.default_rng(0).permutation(len(sample))
    width = sample.x.shape[1]
    return np.lexsort(keys)[shuffle], np.lexsort([ties[:width], names[:width]])


def _responses(sample: Sample) -> IntArray:
    """Numbers for the distinct pairs of a response and a weight. A class is known by its size."""
    ranks = _ranks(upward(sample.y))
    if sample.classes:
        ranks = np.argsort(np.argsort(np.bincount(ranks), kind="stable"))[ranks]
    return ranks if sample.weights is None else ranks + len(ranks) * _ranks(sample.weights)


def _ranks(values: Array) -> IntArray:
    return np.unique(values, return_inverse=True)[1]


def _refine(codes: list[IntArray], is_label: list[bool], rows: Hashes) -> tuple[Hashes, Hashes]:
    """Hashes of the rows and of the columns, by colour refinement from the hashes `rows`.

    A number is known by its rank and a label by the rows that have it. Sums make order irrelevant.
    """
    names = np.zeros(len(codes), np.uint64)
    for _ in range(3 if any(is_label) else 2):
        total = rows + np.uint64(1)
        for j, (code, label) in enumerate(zip(codes, is_label, strict=True)):
            values = np.arange(1, code.max() + 2, dtype=np.uint64)
            if label:
                values[:] = 1 << 40
                np.add.at(values, code, rows | np.uint64(1))
            total += (cells := _mix(values + names[j])[code])
            names[j] = np.sum(cells * (rows | np.uint64(1)))
        rows = _mix(total)
    return rows, names
