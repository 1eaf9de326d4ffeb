"""Rows that coincide in their features far beyond chance, as those of one subject do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from errorfloor.core.arrays import (
    Array,
    BoolArray,
    IntArray,
    bits,
    close_gaps,
    differs,
    distinct_values,
    example_rows,
)
from errorfloor.data.artefacts import counts_rows, rounding_step
from errorfloor.data.clocks import is_regular

MANY_VALUES = 15  # with fewer, one column is a scale or the setting of an experiment
FEW_VALUES = 8  # enough for several columns that repeat together
SEEDS = 6
GLANCE = 3000
SLAB = 1000
ENRICHMENT = 5  # times the chance that two rows agree
NEIGHBOURS = 8
SCATTER = np.uint64(0x9E3779B97F4A7C15)  # its multiples lie far apart, modulo 2^64
NEAR = 0.05  # of the distance to the last of those neighbours


class Clusters(NamedTuple):
    """The columns that show a clustering, and each row's cluster, in the order of their values."""

    columns: list[int]
    cluster: IntArray


def tied_clusters(x: Array, is_factor: BoolArray) -> Iterator[Clusters]:
    """The ties of each numeric column with many values, then split by what repeats along with it.

    A numeric ID is such a column. So is a subject's weight, which its height and age then split.
    """
    codes = {}
    for j in np.flatnonzero(~is_factor).tolist():
        ordered = np.sort(x[:, j])
        repeats = ordered[1:] == ordered[:-1]
        if (count := np.count_nonzero(repeats[1:] > repeats[:-1]) + repeats[0]) >= FEW_VALUES:
            codes[j] = count
    if not codes:
        return
    everything, seen = np.arange(x.shape[1]), set()
    glance = x[:: len(x) // GLANCE + 1]
    chance = _agreement(glance, np.zeros(len(glance), np.intp), everything)
    telling = everything[ENRICHMENT * chance < 1]
    for j in sorted(codes, key=codes.__getitem__, reverse=True)[:SEEDS]:
        columns, cluster = [j], _ties(x[:, j])
        while (repeated := np.count_nonzero((sizes := np.bincount(cluster)) > 1)) >= FEW_VALUES:
            agree = np.zeros(len(everything))
            agree[telling] = _agreement(x, cluster, telling)
            together = (agree > 0.1) & (agree > ENRICHMENT * chance)
            shown = sorted({*columns, *np.flatnonzero(together & (agree == 1) & ~is_factor)})
            if repeated < MANY_VALUES and (
                len(shown) == 1 or (_agreement(x, cluster, everything) == 1).all()
            ):
                break
            heaped = len(shown) == 1 and _is_heaped(x[:, j], sizes)
            key = len(sizes), int(sizes @ sizes), tuple(shown)
            if not heaped and key not in seen:
                seen.add(key)
                yield Clusters([int(k) for k in shown], cluster)
            if not (splits := together & (agree < 1)).any():
                break
            columns.append(k := int(np.argmax(splits * agree)))
            values, other = distinct_values(x[:, k])
            cluster = close_gaps(cluster * len(values) + other, len(sizes) * len(values))[0]


def _is_heaped(values: Array, sizes: IntArray) -> bool:
    """Whether a few round values hold most ties, as of incomes or sizes. An ID's are not so."""
    if sizes.sum() ** 2 / (sizes @ sizes) > 0.4 * len(sizes):
        return False
    distinct = np.unique(values[~np.isnan(values)])
    too_fine = np.ptp(distinct) > 500 * len(distinct) * rounding_step(values)
    return not (too_fine or is_regular(distinct))


def _ties(values: Array) -> IntArray:
    """Numbers for the equal values. Gaps, and a value that fills much of it, tie nothing."""
    distinct, code = distinct_values(values)
    tying = ~np.isnan(distinct) & (np.bincount(code) <= len(values) / 4)
    if tying.all():
        return code
    cluster, alone = (tying.cumsum() - 1)[code], np.flatnonzero(~tying[code])
    cluster[alone] = tying.sum() + np.arange(len(alone))
    return cluster


def _agreement(x: Array, cluster: IntArray, columns: IntArray) -> Array:
    """For each of the columns, how often two rows of one cluster agree in it."""
    sampled = np.zeros(cluster.max() + 1, bool)
    sampled[:: len(x) // GLANCE + 1] = True
    rows = np.flatnonzero(sampled[cluster])[: 2 * GLANCE]
    sizes = np.bincount(cluster[rows])
    rows = rows[sizes[cluster[rows]] > 1]
    values = np.empty((len(columns), len(rows)))
    for row, j in zip(values, columns, strict=True):
        row[:] = x[:, j][rows]
    # One number stands for a cluster and a value, so sorting puts the rows that agree together.
    cells = bits(values) + cluster[rows].astype(np.uint64) * SCATTER
    cells.sort()
    first = np.ones(cells.shape, bool)
    first[:, 1:] = cells[:, 1:] != cells[:, :-1]
    starts = np.flatnonzero(first)
    runs = np.diff(starts, append=cells.size)
    squares = np.append(0, np.cumsum(runs * runs))
    ends = starts.searchsorted(len(rows) * np.arange(len(columns) + 1))
    return (np.diff(squares[ends]) - len(rows)) / max(sizes @ (sizes - 1), 1)


def are_replicates(x: Array, cluster: IntArray) -> bool:
    """Whether the rows of each cluster agree in every column."""
    twin = example_rows(cluster)[cluster]
    return not any(differs(v, v[twin]).any() for v in x.T)


def near_clusters(x: Sequence[Array], is_factor: BoolArray) -> Iterator[Clusters]:
    """Rows that nearly coincide in the continuous columns, as a row and its rounded copy do."""
    nobs = len(x[0])
    glance = [column[:: nobs // GLANCE + 1] for column in x]
    values = {
        j: len(np.unique(glance[j]))
        for j in np.flatnonzero(~is_factor).tolist()
        if np.isfinite(glance[j]).mean() > 0.9 and not counts_rows(x[j])
    }
    most = sorted(values, key=values.__getitem__, reverse=True)[:SEEDS]
    if nobs < 4 * NEIGHBOURS or not (columns := [j for j in most if values[j] >= MANY_VALUES]):
        return
    low, middle, high = np.nanquantile([glance[j] for j in columns], [0.02, 0.5, 0.98], axis=1)

    def points(rows: IntArray | slice) -> Array:
        offsets = np.column_stack([x[j][rows] for j in columns]) - middle
        return np.nan_to_num(offsets / np.where(high > low, high - low, 1), copy=False)

    # Near rows lie in one slab, so a thin one shows whether the rest is worth searching.
    size = min(SLAB, nobs - 1)
    slab = points(np.argpartition(abs(x[columns[0]] - middle[0]), size)[:size])
    ratios, found = _neighbours(KDTree(slab), slab)
    if _beyond_chance(ratios) < 2 * MANY_VALUES:
        return
    rows, which = np.nonzero((ratios > 0) & (ratios < NEAR))
    in_line = (slab[rows, 1:] == slab[found[rows, which], 1:]).all(axis=1).mean() > 0.5
    tree = KDTree(points(slice(None)))
    # Replicates in the other columns seem near only because the slab cuts off their neighbours.
    if in_line and _beyond_chance(_neighbours(tree, slab)[0]) <= 0:
        return
    ratios, found = _neighbours(tree, tree.data)
    rows, which = np.nonzero(ratios < NEAR)
    links = coo_array((np.ones(len(rows)), (rows, found[rows, which])), shape=(nobs, nobs))
    cluster = connected_components(links, directed=False)[1]
    centres = np.bincount(cluster, x[min(columns)]) / np.bincount(cluster)
    yield Clusters(sorted(columns), np.argsort(np.argsort(centres))[cluster])


def _beyond_chance(ratios: Array) -> float:
    """How many more neighbours are near than the next nearest allow for."""
    near, next_nearest = np.histogram(ratios, [1e-12, NEAR, 2 * NEAR])[0]
    return float(near - 1.5 * next_nearest)  # by chance they are at most as many


def _neighbours(tree: KDTree, points: Array) -> tuple[Array, IntArray]:
    """The distances to each row's neighbours, as shares of the largest, and those neighbours."""
    distances, found = tree.query(points, NEIGHBOURS + 1)
    return distances / np.maximum(distances[:, [-1]], 1e-300), found
