"""Blocks of rows that are near each other under a covariance."""

import numpy as np
import pandas as pd

from errorfloor.core.arrays import IntArray
from errorfloor.estimators.kernel.columns import KNOTS, Places
from errorfloor.estimators.kernel.covariance import COORDINATE, WARP, Covariance
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.linalg import TILE
from errorfloor.estimators.kernel.parameters import BROAD, FINE, SMOOTH
from errorfloor.estimators.kernel.simd import compiled

ONE_BLOCK = 1500
SMALLEST_BLOCK = 192
ROUGH_BLOCK = 300
CLUSTER_ROWS_PER_LAYER = 10
PAIRS = 32
MOST_BINS = 1 << 12


def neighbourhoods(
    covariance: Covariance, design: Design, rows: IntArray, size: int, seed: int, wanted: int = 0
) -> list[IntArray]:
    """Blocks of up to `size` rows: all, or the first that are `wanted`.

    They come from splits along the axis on which random pairs differ most.
    """
    count = -(-len(rows) // size)
    wanted, rows = min(wanted or count, count), rows.copy()
    _split(covariance, design.places, rows, count, wanted, seed)
    return [rows[len(rows) * c // count : len(rows) * (c + 1) // count] for c in range(wanted)]


@compiled
def _split(
    covariance: Covariance, places: Places, rows: IntArray, count: int, wanted: int, seed: int
) -> None:
    """Reorder `rows` so that the first `wanted` of `count` equal runs are blocks."""
    tables, weights, loadings = covariance.tables, covariance.weights, covariance.loadings
    (p, projections), d = loadings.shape, len(weights)
    # A fine kernel that is faint against the noise should not decide which rows are near.
    faint = covariance.amplitudes[FINE] / (covariance.amplitudes[FINE] + covariance.noise)
    keys, bins = np.zeros(len(rows), np.float32), np.zeros(len(rows), np.uint16)
    moved = np.zeros(len(rows), np.intp)
    starts, pending = np.zeros(MOST_BINS + 1, np.intp), np.zeros(64, np.intp)
    gaps, pair = np.zeros(d + p + projections), np.zeros(d + p + projections)
    first, depth, pending[0] = 0, 0, count
    while first < wanted:
        last = pending[depth]
        if last == first + 1:
            first, depth = last, depth - 1
            continue
        low, high = len(rows) * first // count, len(rows) * last // count
        depth += 1
        pending[depth], size = (first + last) // 2, high - low
        # The axes are each column's warp or code, each number's coordinate, and the projections.
        for c in range(len(gaps)):
            gaps[c] = 0
        for draw in range(2 * PAIRS):
            seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
            row, sign = rows[low + (seed * size >> 31)], 1 - draw % 2 * 2
            for j in range(d):
                if j >= p:
                    pair[j] += sign * places[row, j]
                    continue
                k = np.uint32(places[row, j])
                way = places[row, j] - k
                pair[j] += sign * (tables[j, k, WARP] * (1 - way) + tables[j, k + 1, WARP] * way)
                x = tables[j, k, COORDINATE] * (1 - way) + tables[j, k + 1, COORDINATE] * way
                pair[d + j] += sign * x
                for c in range(projections):
                    pair[d + p + c] += sign * x * loadings[j, c]
            for c in range(len(gaps) if sign < 0 else 0):
                gaps[c] += abs(pair[c]) > 0 if p <= c < d else abs(pair[c])
                pair[c] = 0
        axis, widest = -1, 0.0
        for c in range(len(gaps)):
            # The Matern kernel falls about as far in three units as the tree kernel does in one.
            rate = 1 / 3 if c >= d + p else np.sqrt(weights[c % d, SMOOTH]) / 3 * (c >= p)
            if c < d:
                rate += weights[c, BROAD] + faint * weights[c, FINE]
            if rate * gaps[c] > widest:
                axis, widest = c, rate * gaps[c]
        if axis < 0:
            continue
        members = rows[low:high]
        column = np.uint32(axis % d)
        for i in range(size):
            keys[i] = places[np.uint32(members[i]), column] if axis < d + p else 0.0
        for i in range(size if p <= axis < d else 0):
            keys[i] = np.sqrt(np.sqrt(keys[i]))  # the first levels hold the most rows
        for j in range(p if axis >= d + p else 0):
            loading = loadings[j, axis - d - p]
            for i in range(size if loading**2 > 1e-4 else 0):
                place = places[np.uint32(members[i]), np.uint32(j)]
                k = np.uint32(place)
                x, beyond = tables[j, k, COORDINATE], tables[j, k + 1, COORDINATE]
                keys[i] += loading * (x + (place - k) * (beyond - x))
        # A counting sort is stable, so ties keep the order of the last split.
        least = most = keys[0]
        for i in range(size):
            least, most = min(least, keys[i]), max(most, keys[i])
        if seed >> 30:
            least, most = most, least
        width = min(size + KNOTS, MOST_BINS)
        scale = (width - 1) / (most - least) if most != least else 0.0
        for c in range(width + 1):
            starts[c] = 0
        for i in range(size):
            bins[i] = min(max(int((keys[i] - least) * scale), 0), width - 1)
            starts[np.uint32(bins[i] + 1)] += 1
        for c in range(width):
            starts[c + 1] += starts[c]
        for i in range(size):
            moved[np.uint32(starts[np.uint32(bins[i])])] = members[i]
            starts[np.uint32(bins[i])] += 1
        for i in range(size):
            members[i] = moved[i]


def partition(covariance: Covariance, design: Design, rough: bool = False) -> list[IntArray]:
    """Blocks that hold every row once. They shrink as the rows grow, to keep time near-linear.

    Large clusters would fill whole blocks, so their rows are first dealt into layers.
    """
    n, cluster = len(design), design.dependence.cluster
    size = max(int(ONE_BLOCK * (ONE_BLOCK / n) ** (2 / 3)) // TILE * TILE, SMALLEST_BLOCK)
    size = n if n <= ONE_BLOCK else min(size, ROUGH_BLOCK) if rough else size
    crowding = n / design.dependence.units(n) / CLUSTER_ROWS_PER_LAYER
    layers = max(int(min(crowding, n / size)), 1)
    dealt = np.arange(n) if layers == 1 else np.argsort(pd.factorize(cluster)[0], kind="stable")
    return [
        block
        for layer in range(layers)
        for block in neighbourhoods(covariance, design, np.sort(dealt[layer::layers]), size, layer)
    ]
