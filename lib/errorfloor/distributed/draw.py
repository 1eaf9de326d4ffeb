"""The second pass: a bounded sample, the rare rows that it must not miss, and a look at copies."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, differs
from errorfloor.data.duplicates import Copies, Tally

TALLY_ROWS = 200_000
FEW_SITES = 20


@dataclass(frozen=True)
class Draw:
    """What some pieces give to the client.

    A copy seldom joins its original in a random sample. The two tallies instead hold the first
    distinct rows in an order that puts copies together, wherever in the table they are.
    """

    sample: Array
    rare_rows: Array
    by_site: Tally
    by_response: Tally
    factors: list[int]

    @classmethod
    def of(cls, piece: Array, quota: int, factors: list[int], compared: list[int]) -> "Draw":
        tally = Copies(piece[:, 0], [piece[:, j] for j in compared]).tally
        rare_rows = with_rare_rows(piece, 1, factors)
        firsts = _first([tally], by_site=True), _first([tally], by_site=False)
        return cls(piece[:quota].copy(), rare_rows, *firsts, factors)

    @classmethod
    def total(cls, parts: list["Draw"]) -> "Draw":
        factors = parts[0].factors
        return cls(
            np.vstack([part.sample for part in parts]),
            with_rare_rows(np.vstack([part.rare_rows for part in parts]), 1, factors),
            _first([part.by_site for part in parts], by_site=True),
            _first([part.by_response for part in parts], by_site=False),
            factors,
        )

    @property
    def learning_rows(self) -> Array:
        """The sample, and after it any rows that show what it hides."""
        rows = np.vstack([self.sample, self.rare_rows])
        return with_rare_rows(rows, len(self.sample), self.factors)

    @property
    def tally(self) -> Tally:
        """Whole sites, unless they are so large that a range of y holds more of them."""
        return self.by_site if len(np.unique(self.by_site.site)) >= FEW_SITES else self.by_response


def with_rare_rows(rows: Array, count: int, factors: list[int]) -> Array:
    """The first `count` rows, and as few others as it takes to screen the columns as all would.

    They show each factor's last level, that a column varies, that it has both values and gaps,
    and that two columns differ in their values or in their gaps.
    """
    chosen = rows[:count]

    def including(telling: BoolArray) -> Array:
        return np.vstack([chosen, rows[telling.argmax()]]) if telling.any() else chosen

    for j in factors:
        if chosen[:, j].max() < (last := rows[:, j].max()):
            chosen = including(rows[:, j] == last)
    holed = np.flatnonzero(np.isnan(rows.max(axis=0))).tolist()
    views: list[tuple[Any, Any]] = [(np.isnan, holed), (np.asarray, range(rows.shape[1]))]
    for view, columns in views:
        for j in columns:
            if not differs(view(chosen[:, j]), first := view(rows[0, j])).any():
                chosen = including(differs(view(rows[:, j]), first))
        for j, k in combinations(columns, 2):
            alike = not differs(view(rows[0, j]), view(rows[0, k]))
            if alike and not differs(view(chosen[:, j]), view(chosen[:, k])).any():
                chosen = including(differs(view(rows[:, j]), view(rows[:, k])))
    return chosen.copy()


def _first(parts: list[Tally], by_site: bool) -> Tally:
    """The first distinct rows of all the parts, each with its total count."""
    if len(parts) == 1 and len(parts[0].count) <= TALLY_ROWS:
        return parts[0]
    site, y, count = map(np.concatenate, zip(*((p.site, p.y, p.count) for p in parts), strict=True))
    major, minor = (site, y) if by_site else (y, site)
    # Sorting one key is far quicker than sorting two, and already bounds the rows that are wanted.
    keys = np.sort(major)
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    rows = np.flatnonzero(major <= keys[:TALLY_ROWS][-1])
    rows = rows[np.lexsort((minor[rows], major[rows]))]
    site, y = site[rows], y[rows]
    starts = np.flatnonzero(np.r_[True, (site[1:] != site[:-1]) | (y[1:] != y[:-1])])
    first = starts[:TALLY_ROWS]
    return Tally(site[first], y[first], np.add.reduceat(count[rows], starts)[:TALLY_ROWS])
