"""A row order that looks random but depends only on what the rows hold."""

import numpy as np

from errorfloor.arrays import IntArray
from errorfloor.estimators.sample import Sample


def canonical_order(sample: Sample) -> IntArray:
    """Sort by the columns, then by y. Units and the order of the input do not matter."""
    keys = [*sample.x.T, sample.y]
    order = np.argsort(keys[0])
    if np.all(np.diff(keys[0][order]) > 0):
        return order
    return np.lexsort(keys[::-1])


def shuffled_order(sample: Sample) -> IntArray:
    """A fixed-seed permutation of the canonical order."""
    return canonical_order(sample)[np.random.default_rng(0).permutation(len(sample))]
