"""Rows that are exact copies, and whether chance explains them.

A copy predicts its original perfectly, so accidental copies pull the floor towards 0. Yet true
replicates agree now and then, and in discrete data they do so all the time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from errorfloor.core.arrays import Array, BoolArray, IntArray, bits, differs, example_rows
from errorfloor.core.errors import Option, OptionError

Values = NDArray[Any]
Hashes = NDArray[np.uint64]
CHUNK = 1 << 15  # rows hashed at a time, so that the work stays in cache


def _hashes(columns: Sequence[Values], nobs: int) -> Hashes:
    hashes = np.zeros(nobs, dtype=np.uint64)
    for start in range(0, nobs, CHUNK):
        chunk = hashes[start : start + CHUNK]
        for column in columns:
            chunk[:] = pd.util.hash_array(chunk ^ bits(column[start : start + CHUNK]))
    return hashes


def _repeats(values: Values) -> int:
    ordered = np.sort(values)
    return int(np.count_nonzero(~differs(ordered[1:], ordered[:-1])))


@dataclass(frozen=True)
class Tally:
    """For each distinct row: a hash of its x (its site), its y, and how often it occurs."""

    site: Hashes
    y: Array
    count: IntArray

    def looks_accidental(self, continuous: bool) -> bool:
        """Whether the copies are far more than the ties in y predict."""
        count, site = self.count, pd.factorize(self.site)[0]
        level, levels = pd.factorize(self.y, sort=True)
        if len(levels) == 1:
            return False
        chance, repeated = _chance_of_a_copy(count, site, level), count > 1
        only_copies_repeat = continuous and site.max() + 1 == len(site)
        if only_copies_repeat and np.log(chance[repeated] + 1e-300).sum() < np.log(1e-6):
            return True
        # Zero-inflated and top-coded responses pile up at an end or at the mode, and do so at
        # some sites far more than at others.
        ordinary = ~np.isin(level, [0, len(levels) - 1, int(np.bincount(level).argmax())])
        expected = max(chance[ordinary].sum(), _near_misses(site, level, levels))
        return bool(repeated[ordinary].sum() > 3 * expected + 3 * np.sqrt(expected) + 2)


@dataclass(frozen=True)
class Copies:
    """The rows that equal an earlier row in y and in every column of x."""

    y: Values
    x: Sequence[Values]

    @cached_property
    def count(self) -> int:
        # One column without ties settles it, and is cheaper to sort than all are to hash.
        untied = next((c for c in [self.y, *self.x] if not _repeats(c[:CHUNK])), None)
        if untied is not None and not _repeats(untied):
            return 0
        return _repeats(self._row_hashes)

    @property
    def originals(self) -> BoolArray:
        return np.asarray(~pd.Index(self._row_hashes).duplicated())

    @property
    def tally(self) -> Tally:
        example, count = self._distinct
        site = _hashes([column[example] for column in self.x], len(example))
        return Tally(site, self.y[example].astype(float), count)

    @property
    def continuous(self) -> bool:
        """Whether some column of x tells most of the distinct rows apart."""
        example = self._distinct[0]
        return any(_repeats(column[example]) < len(example) / 2 for column in self.x)

    def look_accidental(self) -> bool:
        return could_matter(self.count, len(self.y)) and self.tally.looks_accidental(
            self.continuous
        )

    @cached_property
    def _row_hashes(self) -> Hashes:
        return _hashes([*self.x, self.y], len(self.y))

    @cached_property
    def _distinct(self) -> tuple[IntArray, IntArray]:
        """One row of each kind, and how many there are of it."""
        # Without the hint, pandas sizes its table for rows that are all different.
        row = pd.factorize(self._row_hashes, size_hint=CHUNK)[0]
        return example_rows(row), np.bincount(row)


def could_matter(copies: float, nobs: int) -> bool:
    """Fewer copies move the floor by under 0.3 standard errors."""
    return bool(copies >= 0.2 * np.sqrt(nobs))


def accident_error(copies: str, nobs: int, response: str, *to_drop: str | Option) -> OptionError:
    return OptionError(
        f"{copies} of {nobs:,} rows are exact copies of other rows, far more than the ties in "
        f"{response!r} explain, and they would make the floor too low. ",
        *to_drop,
        " if they are accidents, or ",
        Option("duplicates", "keep"),
        " if they are separate measurements.",
    )


def _chance_of_a_copy(count: IntArray, site: IntArray, level: IntArray) -> Array:
    """How likely each row is to have a copy, if the others at its site drew y at random."""
    nobs = count.sum()
    # A row does not vouch for itself, unless it is so common that it must be a discrete cell.
    own = np.where(count**2 > nobs, 1, count)
    share = (np.bincount(level, count)[level] - own) / (nobs - own)
    return np.asarray(1 - (1 - share) ** (np.bincount(site, count)[site] - 1))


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
