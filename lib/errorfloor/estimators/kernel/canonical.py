"""An order of rows and columns that ignores how the table was laid out and its labels spelt."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from errorfloor.core.arrays import Array, IntArray, distinct_values, example_rows, inverse
from errorfloor.core.ordering import rank_rows, upward
from errorfloor.core.sample import Sample

Hashes = NDArray[np.uint64]
_mix = pd.util.hash_array

MANY_ROWS = 10_000
LOWEST = 64  # values of each number, whose rows are enough to tell the columns apart
KEYS = 3


def canonical_layout(sample: Sample) -> tuple[IntArray, IntArray]:
    """The rows in a shuffled order, and the columns in order, both by their content.

    The features decide first, so y only orders rows that they cannot tell apart.
    """
    rows, columns = _by_continuous_columns(sample) or _by_hashes(sample)
    return rows[np.random.default_rng(0).permutation(len(sample))], columns


def _by_continuous_columns(sample: Sample) -> tuple[IntArray, IntArray] | None:
    """The orders for a long table in which a few numbers tell all rows apart; else None."""
    if len(sample) < MANY_ROWS:
        return None
    x, is_low, continuous = sample.x, np.zeros(len(sample), bool), []
    for j in np.flatnonzero(~sample.is_factor):
        lowest = np.partition(x[:, j], LOWEST)[: LOWEST + 1]
        if len(np.unique(lowest)) > 0.75 * LOWEST:
            continuous.append(j)
        is_low |= x[:, j] < lowest[-1]
    if not continuous:
        return None
    codes = [_ranks(column) for column in x[np.flatnonzero(is_low)].T]
    names = _refine(codes, [*sample.is_factor], np.zeros(is_low.sum(), np.uint64))[1]
    if len(set(names)) < len(names):
        return None
    keys = sorted(continuous, key=names.__getitem__)[:KEYS]
    rank = rank_rows((x[:, j] for j in keys), len(sample))
    return (inverse(rank), names.argsort()) if rank.max() + 1 == len(sample) else None


def _by_hashes(sample: Sample) -> tuple[IntArray, IntArray]:
    """The orders for any table."""
    columns, is_label = [*sample.x.T], [*sample.is_factor]
    for margin in sample.dependence.margins:
        if margin.cluster is not None:
            columns.append(margin.cluster if margin.time is None else margin.time)
            is_label.append(margin.time is None)
    codes = [(code := _ranks(v)).astype(np.min_scalar_type(code.max())) for v in columns]
    rows, names = _refine(codes, is_label, np.zeros(len(sample), np.uint64))
    rank, width, ties = _ranks(rows), sample.x.shape[1], names
    columns_tie = len(set(names)) < len(names)
    if columns_tie or rank.max() + 1 < len(sample):
        rows, twin = rows + _mix(_responses(sample)), example_rows(rank)[rank]
        # Equal hashes come from equal rows, or from a symmetry among levels or columns.
        if columns_tie or any((code != code[twin]).any() for code in codes):
            rows, ties = _refine(codes, is_label, rows)
        bits = int(rank.max() + 1).bit_length()
        order = (rank.astype(np.uint64) << 64 - bits | _mix(rows) >> bits).argsort()
    else:
        order = inverse(rank)
    return order, np.lexsort([ties[:width], names[:width]])


def _responses(sample: Sample) -> IntArray:
    """Numbers for the distinct pairs of a response and a weight. A class is known by its size."""
    ranks = _ranks(upward(sample.y))
    if sample.classes:
        ranks = np.argsort(np.argsort(np.bincount(ranks), kind="stable"))[ranks]
    return ranks if sample.weights is None else ranks + len(ranks) * _ranks(sample.weights)


def _ranks(values: Array | Hashes) -> IntArray:
    return distinct_values(values)[1]


def _refine(codes: list[IntArray], is_label: list[bool], rows: Hashes) -> tuple[Hashes, Hashes]:
    """Hashes of the rows and of the columns, by colour refinement from the hashes `rows`.

    A number is known by its rank and a label by the rows that have it. Sums make order irrelevant.
    """
    names = np.zeros(len(codes), np.uint64)
    for _ in range(3 if any(is_label) else 2):
        total, odd = rows + np.uint64(1), rows | np.uint64(1)
        for j, label in enumerate(is_label):
            code = codes[j].astype(np.intp)
            values = np.arange(1, code.max() + 2, dtype=np.uint64)
            if label:
                values[:] = 1 << 40
                np.add.at(values, code, odd)
            total += (cells := _mix(values + names[j]).take(code))
            names[j] = cells @ odd
        rows = _mix(total)
    return rows, names
