"""Cut rows into compact blocks."""

import numpy as np

from errorfloor.arrays import Array, IntArray
from errorfloor.estimators.dependence import Dependence

MATES_PER_LAYER = 10


def median_split(metric: Array, size: int) -> list[IntArray]:
    """Blocks of nearly equal size, at most `size`, each cut along its widest axis.

    Consecutive blocks lie close together. The rows must come in random order, so that the first
    few show which axis is widest.
    """
    axes = np.ascontiguousarray(metric.T)

    def cut(rows: IntArray, count: int) -> list[IntArray]:
        if count == 1:
            return [rows]
        boundary = len(rows) * (count // 2) // count
        first = np.arange(len(rows)) < boundary
        if len(axes):
            values = axes[np.argmax(axes[:, rows[:256]].var(axis=1))][rows]
            middle = np.partition(values, boundary)[boundary]
            first = values < middle
            first[np.flatnonzero(values == middle)[: boundary - np.count_nonzero(first)]] = True
        return cut(rows[first], count // 2) + cut(rows[~first], count - count // 2)

    return cut(np.arange(len(metric)), -(-len(metric) // size))


def cut_blocks(metric: Array, dependence: Dependence, size: int) -> list[IntArray]:
    """Compact blocks in which every row has neighbours that are not its mates.

    Large clusters would fill whole blocks, so their rows are first dealt into layers.
    """
    n = len(metric)
    if dependence.cluster is None or n <= size:
        return median_split(metric, size)
    layers = int(np.clip(n / dependence.units(n) / MATES_PER_LAYER, 1, -(-n // size)))
    dealt = np.argsort(dependence.cluster, kind="stable")
    members = [np.sort(dealt[layer::layers]) for layer in range(layers)]
    return [rows[block] for rows in members for block in median_split(metric[rows], size)]
