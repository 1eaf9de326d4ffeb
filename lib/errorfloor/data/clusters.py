"""Rows that coincide in their features far beyond chance, as those of one subject do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.ordering import close_gaps
from errorfloor.data.artefacts import counts_rows, rounding_step
from errorfloor.data.clocks import is_regular

MANY_VALUES = 15  # with fewer, one column is a scale or the setting of an experiment
FEW_VALUES = 8  # enough for several columns that repeat together
SEEDS = 6
GLANCE = 3000
SLAB = 1000
ENRICHMENT = 5  # times the chance that two rows agree
NEIGHBOURS = 8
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
        if (values := np.count_nonzero(repeats[1:] > repeats[:-1]) + repeats[0]) >= FEW_VALUES:
            codes[j] = values
    if not codes:
        return
    glance, seen = x[:: len(x) // GLANCE + 1], set()
    chance = _agreement(glance, np.zeros(len(glance), np.intp))
    for j in sorted(codes, key=codes.__getitem__, reverse=True)[:SEEDS]:
        columns, cluster = [j], _ties(x[:, j])
        while True:
            agree = _agreement(x, cluster)
            together = (agree > 0.1) & (agree > ENRICHMENT * chance)
            shown = sorted({*columns, *np.flatnonzero(together & (agree == 1) & ~is_factor)})
            sizes = np.bincount(cluster)
            enough = MANY_VALUES if len(shown) == 1 or (agree == 1).all() else FEW_VALUES
            if np.count_nonzero(sizes > 1) < enough:
                break
            heaped = len(shown) == 1 and _is_heaped(x[:, j], sizes)
            key = len(sizes), int(sizes @ sizes), tuple(shown)
            if not heaped and key not in seen:
                seen.add(key)
                yield Clusters([int(k) for k in shown], cluster)
            if not (splits := together & (agree < 1)).any():
                break
            columns.append(k := int(np.argmax(splits * agree)))
            other = np.unique(x[:, k], return_inverse=True)[1]
            width = int(other.max()) + 1
            cluster = close_gaps(cluster * width + other, len(sizes) * width)[0]


def _is_heaped(values: Array, sizes: IntArray) -> bool:
    """Whether a few round values hold most ties, as of incomes or sizes. An ID's are not so."""
    if sizes.sum() ** 2 / (sizes @ sizes) > 0.4 * len(sizes):
        return False
    distinct = np.unique(values[~np.isnan(values)])
    too_fine = np.ptp(distinct) > 500 * len(distinct) * rounding_step(values)
    return not (too_fine or is_regular(distinct))


def _ties(values: Array) -> IntArray:
    """Numbers for the equal values. Gaps, and a value that fills much of it, tie nothing."""
    _, code, counts = np.unique(values, return_inverse=True, return_counts=True)
    alone = np.isnan(values) | (counts[code] > len(values) / 4)
    return close_gaps(np.where(alone, len(counts) + np.cumsum(alone), code), 2 * len(code) + 1)[0]


def _agreement(x: Array, cluster: IntArray) -> Array:
    """For each column, how often two rows of one cluster agree in it."""
    rows = np.flatnonzero(cluster % (len(x) // GLANCE + 1) == 0)[: 2 * GLANCE]
    # Sorted by cluster and then by value, the rows that agree lie together.
    values = np.nan_to_num(x[rows].T, nan=np.finfo(float).max)
    cells = np.sort(cluster[rows] + 1j * values)
    place = np.arange(1, len(rows))
    starts = np.maximum.accumulate(np.where(cells[:, 1:] != cells[:, :-1], place, 0), axis=1)
    sizes = np.bincount(cluster[rows])
    return np.sum(place - starts, axis=1) / max(sizes @ (sizes - 1) / 2, 1)


def are_replicates(x: Array, cluster: IntArray) -> bool:
    """Whether the rows of each cluster agree in every column."""
    example = np.empty(cluster.max() + 1, np.intp)
    example[cluster] = np.arange(len(cluster))
    return all(np.array_equal(v, v[example[cluster]], equal_nan=True) for v in x.T)


def near_clusters(x: Array, is_factor: BoolArray) -> Iterator[Clusters]:
    """Rows that nearly coincide in the continuous columns, as a row and its rounded copy do."""
    glance = x[:: len(x) // GLANCE + 1]
    values = {
        j: len(np.unique(glance[:, j]))
        for j in np.flatnonzero(~is_factor).tolist()
        if np.isfinite(glance[:, j]).mean() > 0.9 and not counts_rows(x[:, j])
    }
    most = sorted(values, key=values.__getitem__, reverse=True)[:SEEDS]
    if len(x) < 4 * NEIGHBOURS or not (columns := [j for j in most if values[j] >= MANY_VALUES]):
        return
    low, middle, high = np.nanquantile(glance[:, columns], [0.02, 0.5, 0.98], axis=0)

    def points(rows: IntArray | slice) -> Array:
        return np.nan_to_num((x[rows][:, columns] - middle) / np.where(high > low, high - low, 1))

    # Near rows lie in one slab, so a thin one shows whether the rest is worth searching.
    slab = min(SLAB, len(x) - 1)
    ratios = _neighbours(points(np.argpartition(abs(x[:, columns[0]] - middle[0]), slab)[:slab]))[0]
    near, next_nearest = np.histogram(ratios, [1e-12, NEAR, 2 * NEAR])[0]
    if near < 1.5 * next_nearest + 2 * MANY_VALUES:  # by chance they are at most as many
        return
    ratios, found = _neighbours(points(slice(None)))
    rows, which = np.nonzero(ratios < NEAR)
    links = coo_array((np.ones(len(rows)), (rows, found[rows, which])), shape=(len(x), len(x)))
    cluster = connected_components(links, directed=False)[1]
    centres = np.bincount(cluster, x[:, min(columns)]) / np.bincount(cluster)
    yield Clusters(sorted(columns), np.argsort(np.argsort(centres))[cluster])


def _neighbours(points: Array) -> tuple[Array, IntArray]:
    """The distances to each row's neighbours, as shares of the largest, and those neighbours."""
    distances, found = KDTree(points).query(points, NEIGHBOURS + 1)
    return distances / np.maximum(distances[:, [-1]], 1e-300), found
