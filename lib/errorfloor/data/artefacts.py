"""Columns and values that record-keeping leaves in a table: counters and codes for missing."""

import re
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from errorfloor.core.arrays import Array, is_whole

MOST_CODES = 3  # as for "refused", "does not know" and "not asked"
LAGS = 8
GLANCE = 1000  # rows that settle most questions about a column


def rounding_step(values: Array) -> float:
    """The power of ten to which nearly all values are rounded, or a step far below their size."""
    values = values[:: len(values) // GLANCE + 1]
    values = values[np.isfinite(values) & (values != 0)]
    if not len(values):
        return 1.0
    steps = 10.0 ** (np.floor(np.log10(np.median(np.abs(values)))) - np.arange(8))
    units = values / steps[:, None]
    fits = (np.abs(units - units.round()) < 1e-4).mean(axis=1) >= 0.8
    return float(steps[np.argmax(fits)] if fits.any() else steps[-1])


def counts_rows(values: Array) -> bool:
    """Whether the values number the rows, in any order and with few gaps."""
    head = values[:GLANCE][np.isfinite(values[:GLANCE])]
    if len(values) < 10 or not is_whole(head).all() or len(np.unique(head)) < len(head):
        return False
    steps = np.diff(np.sort(values[np.isfinite(values)]))
    return len(steps) > 0.9 * len(values) - 1 and steps.min() == 1 and (steps == 1).mean() > 0.5


def follows_order(y: Array) -> Literal["sorted", "some", "none"]:
    """How much the order of the rows tells about y."""
    ranks = pd.Series(y[~np.isnan(y)]).rank().to_numpy()
    steps, nobs = np.sign(np.diff(ranks)), len(ranks)
    if nobs <= LAGS or not steps.any():
        return "none"
    if abs(steps.sum()) > 0.9 * np.abs(steps).sum():
        return "sorted"
    z = (ranks - ranks.mean()) / ranks.std()
    # Box and Pierce's test sees runs and cycles; a slow drift shows better against the position.
    serial = sum((z[lag:] @ z[:-lag]) ** 2 for lag in range(1, LAGS + 1)) / nobs
    drift = nobs * np.corrcoef(z, np.arange(nobs))[0, 1] ** 2
    return "some" if min(chdtrc(LAGS, serial), chdtrc(1, drift)) < 0.005 else "none"


def missing_codes(values: Array) -> list[float]:
    """The values at either end of a column that stand for missing, such as -200 or 9999.

    They lie apart from the rest, and are rounder or commoner than a measurement would be there.
    """
    ascending = np.sort(values[np.isfinite(values)])
    first = np.ones(len(ascending), bool)
    first[1:] = ascending[1:] != ascending[:-1]
    distinct, found = ascending[first], list[float]()
    for ordered in (distinct, distinct[::-1]):
        for size in range(min(MOST_CODES, len(distinct) - 4), 0, -1):
            codes = ordered[:size]
            low, high = sorted([codes[0], codes[-1]])
            rows = ascending.searchsorted(high, "right") - ascending.searchsorted(low)
            if rows <= 0.9 * len(ascending) and _are_codes(codes, rows / size, ordered[size:]):
                found += codes.tolist()
                break
    return found


def _are_codes(codes: Array, repeats: float, rest: Array) -> bool:
    """Whether the outermost values are codes, given the other distinct values, nearest first."""
    gap = abs(codes[-1] - rest[0])
    apart = gap / (2 * abs(rest[0] - rest[len(rest) // 2]))  # a long tail on that side lowers it
    negative = max(codes[0], codes[-1]) < 0
    wrong_sign = negative and min(rest[0], rest[-1]) >= 0 and gap > 3 * abs(rest[0] - rest[3])
    if not (wrong_sign or apart >= 1):
        return False
    nines = all(re.fullmatch(r"-?9+\.?9*[789]?", f"{code:.7g}") for code in codes)
    if not (nines or (is_whole(codes).all() and (negative or np.ptp(codes) < MOST_CODES))):
        return False
    among_fractions = is_whole(rest).mean() < 0.5
    if repeats >= 3:
        far = wrong_sign or apart >= (1 if nines or among_fractions else 3)
    else:
        far = (
            apart >= 3
            if nines
            else apart >= 10 and (repeats >= 2 or (negative and among_fractions))
        )
    return bool(far) and 0 not in codes
