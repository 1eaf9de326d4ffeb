"""Features from which the response can be worked out, because one was computed from the other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array
from errorfloor.data.artefacts import rounding_step

ROWS = 600
MIN_ROWS = 20
MIN_VALUES = 50  # below this, a steep and precise curve keeps the order of y by chance
UNEXPLAINED = 1e-3  # of the variance of y; more is left if rounding is as coarse as noise
MISTYPED = 0.05  # the share of rows that may break an identity


def computed_from(y: Array, columns: Sequence[Array], is_factor: Sequence[bool]) -> list[int]:
    """The positions of columns that give y away to within rounding, or an empty list.

    Found are sums, products and powers, and any rising or falling function of y, of its ratio to
    a column or of its difference from one. Ranks and bins are such functions.
    """
    rows = np.flatnonzero(np.isfinite(y))
    rows = rows[:: len(rows) // ROWS + 1]
    if len(rows) < MIN_ROWS or not len(columns) or np.ptp(y[rows]) == 0:
        return []
    y, x = (
        y[rows].astype(float),
        np.column_stack([column[rows] for column in columns]).astype(float),
    )
    x[np.isinf(x)] = np.nan
    numeric = np.flatnonzero(np.logical_not(is_factor))
    with np.errstate(all="ignore"):  # logarithms and ratios that do not exist count as missing
        for j in range(x.shape[1]):
            if _is_function_of(y, x[:, j], is_factor[j]):
                return [j]
        found = _identity(np.c_[y, x[:, numeric]]) or _function_of_two(y, x[:, numeric])
    return sorted(numeric[found].tolist())


def _is_function_of(key: Array, column: Array, is_factor: bool = False) -> bool:
    """Whether the column never turns back as the key rises, and cuts it at arbitrary places."""
    known = np.isfinite(key) & np.isfinite(column)
    if known.sum() < max(MIN_ROWS, len(key) / 2):
        return False
    order = np.argsort(key[known], kind="stable")
    key, column = key[known][order], column[known][order]
    steps = np.diff(column)
    if not is_factor and steps.min() < 0 < steps.max():
        return False
    cuts, levels = np.flatnonzero(steps), len(np.unique(column))
    if levels < 2 or len(cuts) >= levels or (key[cuts] == key[cuts + 1]).any():
        return False
    # Groups that truly differ thin out before they meet; bins cut where the values are dense.
    values, counts = np.unique(key, return_counts=True)
    below = np.searchsorted(values, key[cuts])
    gaps = np.diff(values)
    if levels <= len(values) / 2 and np.median(gaps[below]) > 20 * np.median(
        np.delete(gaps, below)
    ):
        return False  # precise replicates
    if np.median(np.minimum(counts[below], counts[below + 1])) >= 5:
        return True
    is_trend = levels > len(values) / 2 and (np.abs(np.diff(order)) == 1).mean() > 0.9
    if len(values) < MIN_VALUES or is_trend or (is_factor and levels > len(values) / 10):
        return False
    spans = values[9:] - values[:-9]
    at_cuts = spans[np.clip(below - 4, 0, len(spans) - 1)]
    return bool(np.median(at_cuts) < 2 * np.median(spans))


def _identity(table: Array) -> list[int]:
    """The features in an equation with the first column, linear in the values or their logs."""
    slack = np.array([rounding_step(column) for column in table.T]) / 2 + 0 * table
    logs, log_slack = np.log(table), slack / table
    first = np.arange(table.shape[1]) == 0
    for logged in (first & False, first | True, first):
        if found := _linear(np.where(logged, logs, table), np.where(logged, log_slack, slack)):
            return found
    return []


def _linear(table: Array, slack: Array) -> list[int]:
    """The features that sum to the first column, where each cell may be off by its slack."""
    known = np.isfinite(table)
    rows = known[:, 0]
    used: list[int] = []
    for j in np.argsort(-known.sum(axis=0), kind="stable"):  # as many as leave enough full rows
        if j and (both := rows & known[:, j]).sum() >= max(
            MIN_ROWS, 2 * len(used) + 10, len(rows) / 4
        ):
            rows, used = both, [*used, j]
    spread = table[rows].std(axis=0) if used else np.zeros(1)
    used = [j for j in used if spread[j] > 0]
    if not used or not spread[0] > 0:
        return []
    z, slack = (table[rows] - table[rows].mean(axis=0)) / spread, slack[rows] / spread

    def solve(used: list[int], rows: Array) -> tuple[Array, Array]:
        design = np.c_[z[:, used], np.ones(len(z))]
        slopes = np.linalg.lstsq(design[rows], z[rows, 0], rcond=1e-10)[0]
        return np.abs(slopes[:-1]), np.abs(z[:, 0] - design @ slopes)

    typical = np.ones(len(z), bool)
    for _ in range(3):
        slopes, errors = solve(used, typical)
        typical = errors <= np.quantile(errors, 1 - MISTYPED)
    least = np.mean(errors[typical] ** 2)
    if least > UNEXPLAINED * z[typical, 0].var():
        return []
    for j in np.array(used)[np.argsort(slopes)]:
        fewer = [k for k in used if k != j]
        if np.mean(solve(fewer, typical)[1][typical] ** 2) < 4 * least + 1e-20:
            used = fewer
    slopes, errors = solve(used, typical)
    unusual = z[:, 0] != np.median(z[:, 0])  # a column of zeros fits most rows of a rare event
    bounds = np.c_[slack[:, 0], slack[:, used] * slopes]
    holds = unusual.sum() >= MIN_ROWS / 2 and _is_rounding(errors[unusual], bounds[unusual])
    return [j - 1 for j in used] if holds else []


def _is_rounding(errors: Array, bounds: Array) -> bool:
    """Whether the errors come from rounding the response, one feature, or all of them alike.

    Rounding errors fill their bounds. Smaller ones are noise about features that are exact.
    """
    shares = errors[:, None] / np.c_[bounds, bounds.sum(axis=1)]
    beyond = shares > 1.1  # a mistyped cell is far beyond, while noise tails off
    within = (beyond.mean(axis=0) <= 2 * MISTYPED) & ((beyond & (shares < 2)).mean(axis=0) < 0.02)
    sizes, middle = np.median(bounds, axis=0), np.median(shares, axis=0)
    one = within[0] or (within[:-1] & (middle[:-1] > 0.38)).any()
    return bool(one or (within[-1] and middle[-1] > 0.1 and sizes[0] > sizes.max() / 3))


def _function_of_two(y: Array, x: Array) -> list[int]:
    """A column that follows y's ratio to another or its difference from it, and that other."""
    if not x.size:
        return []

    def scores(table: Array) -> Array:
        ranks = pd.DataFrame(table).rank().to_numpy()
        return np.nan_to_num((ranks - np.nanmean(ranks, axis=0)) / np.nanstd(ranks, axis=0))

    x = np.where(np.isnan(x).all(axis=0), 0, x)
    ranked = scores(x)
    for keys in (y[:, None] / x, y[:, None] - x):
        keys = np.where(np.isnan(keys).all(axis=0), 0, keys)
        for base, j in np.argwhere(np.abs(scores(keys).T @ ranked) > 0.6 * len(y)):
            # Where y is small beside the base, the key merely follows the base.
            steps = np.diff(x[np.argsort(x[:, base])[: np.isfinite(x[:, base]).sum()], j])
            turns = min((steps > 0).sum(), (steps < 0).sum())
            if turns > MISTYPED * len(y) and _is_function_of(keys[:, base], x[:, j]):
                return [base, j]
    return []
