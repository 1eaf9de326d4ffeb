"""Cut rows into compact blocks."""

import numpy as np
from scipy.spatial import KDTree

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.dependence import Dependence

WHOLE = 1000  # rows that still make one block
MATES_PER_LAYER = 10


def block_size(n: int, dimension: int) -> int:
    """The most rows in a block. Denser data need fewer neighbours; more dimensions need more."""
    return int(max(WHOLE * (WHOLE / n) ** 0.6, np.clip(40 * dimension, 100, 300)))


def median_split(metric: Array, size: int) -> list[IntArray]:
    """Halve at the median of the widest axis until no block has more than `size` rows."""
    edges = np.array([0, len(metric)])
    while np.diff(edges).max() > size:
        edges = np.union1d(edges, (edges[:-1] + edges[1:]) // 2)
    if len(edges) == 2 or not metric.size:
        return np.split(np.arange(len(metric)), edges[1:-1])
    return np.split(KDTree(metric, leafsize=size).indices, edges[1:-1])


def cut_blocks(metric: Array, dependence: Dependence) -> list[IntArray]:
    """Compact blocks in which every row has neighbours that are not its mates.

    Large clusters would fill whole blocks, so their rows are first dealt into layers.
    """
    n, size = len(metric), block_size(*metric.shape)
    if dependence.cluster is None or n <= size:
        return median_split(metric, size)
    size = max(size, 250)
    layers = int(np.clip(n / dependence.units(n) / MATES_PER_LAYER, 1, -(-n // size)))
    dealt = np.argsort(dependence.cluster, kind="stable")
    members = [np.sort(dealt[layer::layers]) for layer in range(layers)]
    return [rows[block] for rows in members for block in median_split(metric[rows], size)]
