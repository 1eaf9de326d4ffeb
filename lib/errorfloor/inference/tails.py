"""How much further a heavy tail of the squared noise takes the floor's upper limit."""

import numpy as np

from errorfloor.core.arrays import Array, IntArray

MOST_TERMS = 1000
HEAVY = 0.55  # from a tail index of 1/2 on, the squares have no variance
FEW_ROWS = 5


def largest(terms: Array) -> Array:
    """The largest terms in falling order. Those of a union are among those of its parts."""
    skipped = max(len(terms) - MOST_TERMS - 1, 0)
    return np.sort(np.partition(terms, skipped)[skipped:])[::-1]


def tail_stretch(top: Array, mean: float, nobs: float) -> float:
    """The factor on the distance to the upper limit, from the `largest` terms of a mean.

    It is 1 up to the tail index that Gaussian noise may show in so many rows, and grows like the
    mean of a Pareto law, to infinity at twice that index. The index is Hill's (1975).
    """
    k = min(int(nobs**0.5), int(np.count_nonzero(top > mean)) - 1)
    if k < 2 or mean <= 0:
        return 1.0
    index = float(np.mean(np.log(top[:k] / top[k])))
    room = 2 - index / max(HEAVY, (1 + 2.5 / k**0.5) / np.log(nobs / k))
    return float(1 / min(room, 1)) if room > 0 else np.inf


def dominant_rows(squares: Array) -> IntArray:
    """The fewest rows that carry half of the sum, if they are a handful and 2% of all at most."""
    count = min(FEW_ROWS, len(squares) // 50)
    rows = np.argpartition(-squares, count)[:count]
    rows = rows[np.argsort(-squares[rows])]
    enough = squares[rows].cumsum() > squares.sum() / 2
    return rows[: np.argmax(enough) + 1] if enough.any() else rows[:0]
