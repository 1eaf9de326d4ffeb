"""Rows that are the sum or the average of the rows next to them."""

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.data.artefacts import rounding_step

CHANCE = 1e-4  # a row is a summary if a row of data would match this rarely
EDGE = 8  # the rows at either end that may be a block of statistics
SUSPECTS = 6
REACH = 1000  # the longest block that may start anywhere
MOST_ROWS = 5000  # that are tested once one summary is found


def summary_rows(target: pd.Series, features: list[pd.Series]) -> BoolArray:
    """Which rows sum or average a block of adjacent rows, in the target and beyond chance."""
    nobs = len(target)
    found = np.zeros(nobs, bool)
    if target.dtype.kind not in "iuf" or nobs < 10:
        return found
    numeric = [target, *(column for column in features if column.dtype.kind in "iuf")]
    columns = [column.to_numpy(float, na_value=np.nan) for column in numeric]
    steps = np.array([rounding_step(column) for column in columns])
    marks = [
        column.cat.codes.to_numpy(int) + 1 for column in features if column.dtype == "category"
    ]
    marks += [1 * gaps for column in columns[1:] if (gaps := np.isnan(column)).any()]

    # A summary stands at an end, has a rare label or gap, or is large. The fewer rows look as
    # suspect as it does, the fewer had the chance to match by luck.
    rivals = np.minimum(np.arange(nobs), np.arange(nobs)[::-1]) + 1.0
    rivals[rivals > EDGE] = nobs
    for mark in marks:
        counts = np.bincount(mark)
        ordered = np.sort(counts)
        as_rare = np.cumsum(ordered)[np.searchsorted(ordered, counts, "right") - 1]
        rivals = np.minimum(rivals, (as_rare * len(marks))[mark])
    size = np.nan_to_num(np.abs(columns[0]))
    order = rivals - size / (size.max() + 1)
    suspects = {
        *np.argpartition(order, min(3 * SUSPECTS, nobs - 1))[: 3 * SUSPECTS],
        *np.argpartition(size, -SUSPECTS)[-SUSPECTS:],
    }

    for way in (slice(None), slice(None, None, -1)):  # totals stand below their rows, or above
        scan, places = (
            _Scan([column[way] for column in columns], steps, found[way]),
            np.arange(nobs)[way],
        )
        scan.test(places[list(suspects)], rivals[way])
        if found.any():
            scan.test(places[np.argsort(order)[:MOST_ROWS]], rivals[way])
    for row in [] if found.any() else [0, nobs - 1]:
        # A total over rows that have since changed is only near their sum, so it needs a witness.
        if _is_near_total(columns[0], row):
            alone = any((mark == mark[row]).sum() == 1 and mark.max() < nobs / 2 for mark in marks)
            found[row] = alone or any(_is_near_total(column, row) for column in columns[1:])
    for mark in marks if found.any() else []:
        # A label that often marks summaries also marks those of blocks too small to tell.
        found |= (np.bincount(mark, found) > np.maximum(np.bincount(mark) / 3, 1))[mark]
    return found


def _is_near_total(column: Array, row: int) -> bool:
    """Whether a cell towers over the others, and is within a factor of two of their sum."""
    others = np.nan_to_num(np.delete(column, row))
    return bool(5 * np.abs(others).max() < column[row] < 2 * others.sum() < 4 * column[row])


class _Scan:
    """Tests rows against the blocks above them, and marks the summaries in `found`."""

    def __init__(self, columns: list[Array], steps: Array, found: BoolArray) -> None:
        self.columns, self.steps, self.found = columns, steps, found
        self._accumulate()

    def _accumulate(self) -> None:
        counted = np.isfinite(self.columns[0]) & ~self.found
        self.sums = np.r_[0, np.cumsum(np.where(counted, self.columns[0], 0))]
        self.counts = np.r_[0, np.cumsum(counted)]
        self.breaks = np.r_[0, np.flatnonzero(self.found) + 1]

    def test(self, rows: IntArray, rivals: Array) -> None:
        nobs = len(self.found)
        for row in np.sort(rows[rows >= 2]):
            if self.found[row] or not np.isfinite(self.columns[0][row]):
                continue
            # Other statistics may stand between the data and a total at the end.
            for end in range(row, min(row, max(nobs - EDGE, nobs // 2)) - 1, -1):
                if self._chance(row, end) * rivals[row] < CHANCE:
                    self.found[end : row + 1] = True
                    self._accumulate()
                    break
        y, data = self.columns[0], self.columns[0][~self.found & np.isfinite(self.columns[0])]
        for row in range(nobs - EDGE, nobs):
            if self.found[row - 1] and not self.found[row]:  # or follow it
                above = data[: self.counts[row]]
                others = [above.min(), above.max(), np.median(above), above.std(ddof=1), len(above)]
                self.found[row] = np.isclose(others, y[row], 0, self.steps[0] / 2).any()

    def _chance(self, row: int, end: int) -> float:
        """The chance that data match a block that stops at `end` as well as this row does."""
        value = self.columns[0][row]
        starts = np.array([0, self.breaks[np.searchsorted(self.breaks, end, "right") - 1]])
        tries = np.ones(2)
        if end == row:  # a block that starts anywhere else is one of many
            far = min(
                int(np.searchsorted(self.sums, self.sums[end] - value - self.steps[0] / 2)), end
            )
            starts = np.r_[starts, far, max(0, end - REACH) : end - 1]
            tries = np.r_[tries, 3 * (end - starts[2:]) + 1]
        sums, counts = self.sums[end] - self.sums[starts], self.counts[end] - self.counts[starts]
        # Some running mean comes near any ordinary value, so averages need a natural start.
        chances = tries * self._match(0, row, end, sums, counts, may_average=tries == 1)
        least = np.inf
        for k in np.argsort(chances)[:4] if np.isfinite(chances).any() else []:
            block, chance = slice(starts[k], end), chances[k]
            seen = {value}
            for j, column in enumerate(self.columns[1:], 1):
                if np.isfinite(chance) and np.isfinite(column[row]) and column[row] not in seen:
                    seen.add(column[row])  # a repeated column is no further evidence
                    cells = column[block][np.isfinite(column[block]) & ~self.found[block]]
                    match = self._match(
                        j, row, end, cells.sum(keepdims=True), np.array([len(cells)])
                    )
                    chance *= min(2, 3 * match[0])
            least = min(least, chance)
        return least

    def _match(
        self,
        j: int,
        row: int,
        end: int,
        sums: Array,
        counts: IntArray,
        may_average: BoolArray | bool = True,
    ) -> Array:
        """For each block, the chance of a cell so near its sum or mean; inf if it is neither."""
        column, step = self.columns[j], self.steps[j]
        value = column[row]
        near = np.abs(sums - value) <= step * (0.5 + 0.6 * np.sqrt(counts)) + 1e-3 * abs(value)
        central = (np.abs(sums - value * counts) <= 0.51 * step * counts) & may_average
        chances = np.full(len(sums), np.inf)
        if not (fits := (near | central) & (counts >= 2)).any():
            return chances
        around = column[max(0, end - REACH) : end]
        around = around[np.isfinite(around) & ~self.found[max(0, end - REACH) : end]]
        if len(around) < 2 or not (scale := np.median(np.abs(around[-3:] - value))):
            return chances
        error = np.abs(np.where(near, sums, sums / np.maximum(counts, 1)) - value)
        width = np.maximum(2 * error, min(step, rounding_step(np.array([value]))))
        towers = near & (abs(value) > 2 * np.abs(around).max())
        chance = np.maximum(width / scale / np.where(towers, counts, 1), np.mean(around == value))
        return np.where(fits, chance, chances)
