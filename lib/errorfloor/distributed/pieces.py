"""Pieces: neighbouring partitions, merged until their rows are dense enough to fit."""

import dask
import numpy as np
from dask.delayed import Delayed

from errorfloor.core.arrays import Array
from errorfloor.core.ordering import canonical_order
from errorfloor.core.sample import Sample

PIECE_ROWS = 100_000


def cut_pieces(partitions: list[Delayed], sizes: list[int]) -> tuple[list[Delayed], list[int]]:
    """Pieces of at least `PIECE_ROWS` rows, if the table has that many, and their sizes."""
    edges, ends = [0], np.cumsum([0, *sizes])
    for stop in range(1, len(sizes)):
        if min(ends[stop] - ends[edges[-1]], ends[-1] - ends[stop]) >= PIECE_ROWS:
            edges.append(stop)
    edges.append(len(sizes))
    rows = np.diff(ends[edges]).tolist()
    pieces = [
        dask.delayed(_mix)(partitions[edges[number] : edges[number + 1]], size, number)
        for number, size in enumerate(rows)
    ]
    return pieces, rows


def _mix(partitions: list[Array], size: int, number: int) -> Array:
    """The rows in an order that looks random, but depends only on what the piece holds.

    The first rows are then a random sample, and every other row a random half. Each piece has
    its own seed, or all would give the same quantiles to the sample.
    """
    rows = np.vstack(partitions)
    if len(rows) != size:
        raise ValueError(
            f"A part of the Dask table had {size:,} usable rows and now has {len(rows):,}. It is "
            "read several times, so it must not change: seed any random step, or write it to files."
        )
    order = canonical_order(Sample.numeric(rows[:, 0], rows[:, 1:]))
    return rows[np.random.default_rng(number).permutation(order)]


def quotas(sizes: list[int], wanted: int) -> list[int]:
    """How many rows each piece gives to a sample of `wanted` rows, or of all if they are fewer."""
    ends = np.cumsum([0, *sizes])
    return np.diff(ends * min(wanted, ends[-1]) // ends[-1]).tolist()
