"""Rows that are exact copies, and whether chance explains them.

A copy predicts its original perfectly, so accidental copies pull the floor towards 0. Yet true
replicates agree now and then, and in discrete data they do so all the time.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from errorfloor.arrays import Array, BoolArray, IntArray

Values = NDArray[Any]
CHUNK = 1 << 15  # rows hashed at a time, so that the work stays in cache


def _hashes(columns: Sequence[Values], nobs: int) -> NDArray[np.uint64]:
    hashes = np.zeros(nobs, dtype=np.uint64)
    for start in range(0, nobs, CHUNK):
        chunk = hashes[start : start + CHUNK]
        for column in columns:
            # Adding 0.0 gives -0.0 and 0.0 the same bits.
            bits = np.add(column[start : start + CHUNK], 0.0, dtype=np.float64).view(np.uint64)
            chunk[:] = pd.util.hash_array(chunk ^ bits)
    return hashes


def _repeats(values: Values) -> int:
    ordered = np.sort(values)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def count_copies(columns: Sequence[Values]) -> int:
    """The number of rows that equal an earlier row in every column."""
    # One column without ties settles it, and is cheaper to sort than all are to hash.
    untied = next((column for column in columns if not _repeats(column[:CHUNK])), None)
    if untied is not None and not _repeats(untied):
        return 0
    return _repeats(_hashes(columns, len(columns[0])))


def first_occurrences(columns: Sequence[Values]) -> BoolArray:
    return np.asarray(~pd.Index(_hashes(columns, len(columns[0]))).duplicated())


def look_accidental(y: Values, x: Sequence[Values], copies: int) -> bool:
    """Whether the copies are enough to matter, and far more than the ties in y predict."""
    nobs = len(y)
    if copies < 0.2 * np.sqrt(nobs):  # they move the floor by under 0.3 standard errors
        return False
    # From here on there is one entry for each distinct row. A site is a distinct x.
    row = pd.factorize(_hashes([*x, y], nobs))[0]
    count = np.bincount(row)
    example = np.empty(len(count), dtype=np.intp)
    example[row] = np.arange(nobs)
    x = [column[example] for column in x]
    site = pd.factorize(_hashes(x, len(count)))[0]
    level, levels = pd.factorize(y[example].astype(float), sort=True)

    chance = _chance_of_a_copy(count, site, level)
    repeated = count > 1
    if _only_copies_repeat(site, x) and np.log(chance[repeated] + 1e-300).sum() < np.log(1e-6):
        return True
    # Zero-inflated and top-coded responses pile up at an end or at the mode, and do so at some
    # sites far more than at others.
    ordinary = ~np.isin(level, [0, len(levels) - 1, int(np.bincount(level).argmax())])
    expected = max(chance[ordinary].sum(), _near_misses(site, level, levels))
    return bool(repeated[ordinary].sum() > 3 * expected + 3 * np.sqrt(expected) + 2)


def _chance_of_a_copy(count: IntArray, site: IntArray, level: IntArray) -> Array:
    """How likely each row is to have a copy, if the others at its site drew y at random."""
    nobs = count.sum()
    # A row does not vouch for itself, unless it is so common that it must be a discrete cell.
    own = np.where(count**2 > nobs, 1, count)
    share = (np.bincount(level, count)[level] - own) / (nobs - own)
    return np.asarray(1 - (1 - share) ** (np.bincount(site, count)[site] - 1))


def _only_copies_repeat(site: IntArray, x: Sequence[Values]) -> bool:
    """Whether x is continuous and rows with the same x never differ in y."""
    rows = len(site)
    return site.max() + 1 == rows and any(_repeats(column) < rows / 2 for column in x)


def _near_misses(site: IntArray, level: IntArray, levels: Array) -> float:
    """The agreements between replicates that the resolution of y predicts.

    On an even scale, replicates agree about as often as they are one step apart. On an uneven
    one, values that are next in rank coincide about as often within sites as between them.
    """
    key = site * len(levels) + level
    next_in_rank = np.isin(key + 1, key) & (level < len(levels) - 1)
    steps = np.diff(levels)
    one_step_apart = steps[level[next_in_rank]] < 1.5 * steps.min()
    ties_between_sites = len(site) - len(levels)
    odds = min(ties_between_sites / np.count_nonzero(~next_in_rank), 1)
    return float(max(one_step_apart.sum(), odds * next_in_rank.sum()))
