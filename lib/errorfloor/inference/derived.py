"""Recognise a column that was computed from others: a flag, a band, a product, a ratio.

In a sample any column is some function of continuous ones. So a rule counts only if it holds on
every row, and is far shorter than the column that it describes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations, combinations_with_replacement, compress

import numpy as np
from scipy.optimize import nnls
from scipy.special import entr

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.ordering import rank_rows
from errorfloor.core.sample import Sample

GLANCE = 400  # rows on which most rules already fail
SECOND_GLANCE = 4000
CHANCE = 14.0  # a rule that held by luck would have done so with probability exp(-14)
SHORTEST_RUN = 8
MOST_SOURCES = 10
MOST_CURVED = 4
MOST_BANDS = 8


def sources_of(
    sample: Sample, column: int, kept: Sequence[int], likely: Sequence[int]
) -> list[int]:
    """Some of the columns `kept` of which `column` is a function on all rows, or an empty list.

    Rules of several columns are sought among the first of `likely`. The rows are in random order.
    """
    z, gaps = sample.x[:, column], np.isnan(sample.x[:, column])
    known = replace(sample, y=z).rows(~gaps) if gaps.any() else replace(sample, y=z)
    found = _search(known, sample.is_factor[column], kept, likely)
    if not (found and gaps.any()) or np.array_equal(gaps, np.isnan(sample.x[:, found]).any(axis=1)):
        return found
    of_gaps = _search(replace(sample, y=gaps.astype(float)), True, kept, likely)
    return list(dict.fromkeys(found + of_gaps)) if of_gaps else []


def _search(
    sample: Sample, is_factor: bool, kept: Sequence[int], likely: Sequence[int]
) -> list[int]:
    """The fewest columns under the first rule that gives `sample.y`."""
    if len(sample) < 2 or not np.ptp(sample.y):
        return []
    firsts = [sample.rows(np.arange(min(len(sample), size))) for size in (GLANCE, SECOND_GLANCE)]
    glances = [first for first in firsts if len(first) < len(sample) and np.ptp(first.y)]
    numbers = [j for j in likely if not sample.is_factor[j] or sample.x[:, j].max() == 1]

    def holds(rule: Rule, columns: Sequence[int]) -> bool:
        """Whether the rule fits, with the first rows as a cheap trial."""
        if not columns or any(rule(each.columns(columns), is_factor) is None for each in glances):
            return False
        part = sample.columns(columns)
        length = rule(part, is_factor)
        return length is not None and length < np.inf and _information(part) > 2 * length + CHANCE

    singles = list(compress(kept, _ties_agree(firsts[0].columns(kept))))
    trials: list[tuple[Rule, Sequence[int]]] = [(r, [j]) for j in singles for r in (_cells, _runs)]
    trials += [(_cells, likely[:count]) for count in range(2, min(len(likely), MOST_CURVED) + 1)]
    trials += [(_cells, kept), (_formula, numbers[:MOST_SOURCES]), (_box, likely[:MOST_CURVED])]
    trials += [(_of_two, pair) for pair in combinations(numbers[:3], 2)]
    trials += [(_boundary, numbers[:count]) for count in (2, MOST_CURVED, MOST_SOURCES)]
    for rule, columns in dict.fromkeys((rule, tuple(columns)) for rule, columns in trials):
        if holds(rule, columns):
            for j in columns[::-1] if rule is not _of_two else ():
                fewer = tuple(k for k in columns if k != j)
                columns = fewer if holds(rule, fewer) else columns
            return sorted(columns)
    return []


# A rule returns its length in nats if it gives y from the columns on every row, and else None.
Rule = Callable[[Sample, bool], float | None]


def _information(sample: Sample) -> float:
    """The entropy of y in nats, times the rows. Copies within a cluster count once."""
    y = sample.y
    if sample.dependence.cluster is not None:
        y = y[np.unique(rank_rows([sample.dependence.cluster, y], len(y)), return_index=True)[1]]
    return len(y) * float(entr(np.unique(y, return_counts=True)[1] / len(y)).sum())


def _ties_agree(sample: Sample) -> BoolArray:
    """For each column, whether rows that are equal in it are equal in y."""
    order = np.argsort(sample.x, axis=0)
    x, y = np.take_along_axis(sample.x, order, axis=0), sample.y[order]
    return np.asarray(np.all((x[1:] != x[:-1]) | (y[1:] == y[:-1]), axis=0))


def _constant_within(cell: IntArray, y: Array) -> Array | None:
    """The value of y in each cell, if it has only one."""
    values = np.empty(cell.max() + 1)
    values[cell] = y
    return values if np.array_equal(values[cell], y) else None


def _cells(sample: Sample, is_factor: bool) -> float | None:
    """A look-up table. A row that is alone in its cell does not test it, so few may be."""
    x = sample.x
    if any(len(np.unique(column)) == len(x) for column in x.T[:MOST_CURVED]):
        return np.inf
    if x.shape[1] > MOST_CURVED:  # one sort of the rows' bytes, in place of one a column
        x = np.ascontiguousarray(np.where(np.isnan(x), np.nan, x + 0.0))
        cell = np.unique(x.view(f"V{x[0].nbytes}")[:, 0], return_inverse=True)[1]
    else:
        cell = rank_rows(x.T, len(x))
    if _constant_within(cell, sample.y) is None:
        return None
    unit = np.arange(len(cell)) if sample.dependence.cluster is None else sample.dependence.cluster
    first = np.unique(rank_rows([cell, unit], len(cell)), return_index=True)[1]
    cell, (_, level, counts) = cell[first], np.unique(sample.y[first], False, True, True)
    sizes, unusual = np.bincount(cell)[cell], level != counts.argmax()
    surprise = -np.log(counts / len(cell))[level] @ (1 - 1 / sizes)
    return 0.0 if np.mean(sizes[unusual] > 1) > 0.75 and surprise > CHANCE else np.inf


def _runs(sample: Sample, is_factor: bool) -> float | None:
    """A function of one number that keeps its direction, or its label, over long runs."""
    x, cell = np.unique(sample.x[:, 0], return_inverse=True)
    values = None if sample.is_factor[0] else _constant_within(cell, sample.y)
    if values is None:
        return None
    steps = np.diff(values[~np.isnan(x)])
    places = np.flatnonzero(steps)
    if not is_factor and len(places):
        places = places[np.diff(np.sign(steps[places]), prepend=0) != 0]
    if np.any(np.diff(places) < SHORTEST_RUN):
        return None
    # Ties in x repeat the evidence, so they are charged for.
    return (len(places) + 1) * np.log(len(x)) * len(sample) / len(x) / 2


def _of_two(sample: Sample, is_factor: bool) -> float | None:
    """As `_runs`, in the sum, difference, product, ratio, larger or smaller of two numbers."""
    a, b = sample.x.T
    with np.errstate(all="ignore"):
        indices = [a + b, a - b, a * b, a / b, np.maximum(a, b), np.minimum(a, b)]
    lengths = [_runs(replace(sample, x=index[:, None]), is_factor) for index in indices]
    return min((length for length in lengths if length is not None), default=None)


def _box(sample: Sample, is_factor: bool) -> float | None:
    """A flag for the rows that meet a condition on each column."""
    if len(values := np.unique(sample.y)) != 2:
        return None
    for flagged in sample.y == values[:, None]:
        inside = np.ones(len(sample), bool)
        length = 0.0
        for x, is_label in zip(
            np.nan_to_num(sample.x.T, nan=-np.inf), sample.is_factor, strict=True
        ):
            met = x[flagged]
            inside &= np.isin(x, met) if is_label else (met.min() <= x) & (x <= met.max())
            length += x.max() + 1 if is_label else np.log(len(x))
        if np.array_equal(inside, flagged):
            return length
    return None


def _bases(x: Array, curved: bool) -> list[Array]:
    """Polynomials in the columns, and planes in their logarithms, with the constant first."""
    bases = []
    with np.errstate(all="ignore"):
        for table, products in ((x, curved), (np.log(x[:, (x > 0).all(axis=0)]), False)):
            table = np.nan_to_num((table - np.nanmean(table, axis=0)) / np.nanstd(table, axis=0))
            pairs = combinations_with_replacement(table.T, 2) if products else ()
            if table.size:
                bases.append(np.column_stack([np.ones(len(x)), table, *(a * b for a, b in pairs)]))
    return bases


def _formula(sample: Sample, is_factor: bool) -> float | None:
    """y, its square, logarithm or exponential is a quadratic over a plane, to within rounding."""
    y, (n, d), values = sample.y, sample.x.shape, np.unique(sample.y)
    if is_factor or len(values) < 3:
        return None
    step = np.diff(values).min()
    on_grid = len(values) >= 20 and np.ptp(y) < 1e7 * step
    on_grid = on_grid and np.allclose((y - y[0]) / step, np.round((y - y[0]) / step), 0, 0.01)
    single = 5e-7 * np.abs(y).max() * np.array_equal(y, y.astype(np.float32))
    slack = max(1e-9 * y.std(), 0.7 * step * on_grid, single if np.any(y % 1) else 0.0)
    with np.errstate(all="ignore"):
        scales = [
            (y, 1.0),
            (y**2, 2 * np.abs(y) + slack),
            (np.log(y), 1 / y),
            (np.exp(y), np.exp(y)),
        ]
        for basis in _bases(sample.x, curved=n > 2 * (d + 1) * (d + 2)):
            for k, (target, slope) in enumerate(scales):
                usable = np.isfinite(target**2).all() and (k != 1 or y.min() >= 0)
                for below in (basis[:, :0], basis[:, 1 : d + 1])[: usable * (2 if k == 0 else 1)]:
                    centre = target.mean()
                    terms = np.hstack([basis, below * (target - centre)[:, None]])
                    scale = np.reshape(slope, (-1, 1))
                    fit = np.linalg.lstsq(terms / scale, (target - centre) / slope, rcond=1e-12)[0]
                    top, bottom = np.split(fit, [basis.shape[1]])
                    errors = target - centre - basis @ top / (1 - below @ bottom)
                    if np.all(np.abs(errors) <= slack * slope):
                        return terms.shape[1] * np.log(n)
    return None


def _boundary(sample: Sample, is_factor: bool) -> float | None:
    """A few bands or labels, each two of which a plane or a quadric separates."""
    values, (n, d) = np.unique(sample.y), sample.x.shape
    for basis in _bases(sample.x, curved=d <= MOST_CURVED) if len(values) <= MOST_BANDS else ():
        sides = (1.0 * (sample.y == a) - (sample.y == b) for a, b in combinations(values, 2))
        if all(_separable((basis * side[:, None])[side != 0]) for side in sides):
            return (len(values) - 1) * basis.shape[1] * np.log(n) / 2
    return None


def _separable(signed: Array) -> bool:
    """Whether some direction has a positive product with every row, by cutting planes.

    The point of the rows' convex hull that is nearest to 0 is one, unless it is 0.
    """
    rows, target = np.arange(min(len(signed), GLANCE)), np.eye(signed.shape[1] + 1)[-1]
    for _ in range(30):
        hull = np.vstack([signed[rows].T, np.ones(len(rows))])
        shares, distance = nnls(hull, target, maxiter=100 * hull.size)
        if distance < 1e-11:
            return False
        # The rows that span that point lie at one height above the plane, and so fix it.
        nearest = signed[rows[shares > 0]]
        margins = signed @ np.linalg.lstsq(nearest, np.ones(len(nearest)))[0]
        if margins.min() > 1e-3:
            return True
        if margins[rows].min() <= 1e-3:
            return False
        rows = np.union1d(rows, np.argsort(margins)[:100])
    return False
