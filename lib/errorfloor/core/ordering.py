"""Row orders and labels that depend only on what the rows hold."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from errorfloor.core.arrays import Array, IntArray, close_gaps, distinct_values, inverse
from errorfloor.core.sample import Sample


def rank_rows(columns: Iterable[Array | IntArray], nobs: int) -> IntArray:
    """Number the distinct rows 0, 1, ... in lexicographic order."""
    rank, distinct = np.zeros(nobs, dtype=np.intp), 1
    for column in columns:
        values, code = distinct_values(column)
        if distinct > 1:
            code, values = close_gaps(rank * len(values) + code, distinct * len(values))
        rank, distinct = code, len(values)
        if distinct == nobs:
            break
    return rank


def membership(label: IntArray, size: int) -> sparse.csc_array:
    """The matrix that sums the rows with each label."""
    return sparse.csc_array(
        (np.ones(len(label)), label, np.arange(len(label) + 1)), shape=(size, len(label))
    )


def upward(y: Array) -> Array:
    """y or -y, whichever has its longer tail above, so that both sort alike."""
    deviation = y - y.mean()
    skew = np.sum(deviation**2 * deviation)
    return -y if skew < -1e-6 * np.sum(np.abs(deviation) * deviation**2) else y


def canonical_order(sample: Sample) -> IntArray:
    """Sort by the columns, then by y. Units and the order of the input do not matter."""
    dependence = sample.dependence
    keys = [key for key in (dependence.time, dependence.cluster) if key is not None]
    return np.argsort(rank_rows([*sample.x.T, upward(sample.y), *keys], len(sample)))


def shuffled_order(sample: Sample) -> IntArray:
    """A fixed-seed permutation of the canonical order."""
    return canonical_order(sample)[np.random.default_rng(0).permutation(len(sample))]


def shuffled_rank(sample: Sample) -> IntArray:
    """The place of each row in the shuffled order."""
    return inverse(shuffled_order(sample))
