"""Pieces: neighbouring partitions, merged until their rows are dense enough to fit."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.ordering import canonical_order
from errorfloor.core.sample import Sample

PIECE_ROWS = 100_000


@dataclass(frozen=True)
class Pieces:
    """Of each piece: its rows in an order that looks random, their number, and how it is made."""

    rows: list[Delayed]
    sizes: list[int]
    spans: list[slice]
    orders: list[Delayed]

    @classmethod
    def cut(cls, partitions: list[Delayed], sizes: list[int]) -> "Pieces":
        """Pieces of at least `PIECE_ROWS` rows, if the table has that many."""
        edges, ends = [0], np.cumsum([0, *sizes])
        for stop in range(1, len(sizes)):
            if min(ends[stop] - ends[edges[-1]], ends[-1] - ends[stop]) >= PIECE_ROWS:
                edges.append(stop)
        edges.append(len(sizes))
        spans, counts = [slice(*pair) for pair in pairwise(edges)], np.diff(ends[edges]).tolist()
        stacks = [dask.delayed(np.vstack)(partitions[span]) for span in spans]
        orders = [dask.delayed(_order)(stacks[k], size, k) for k, size in enumerate(counts)]
        rows = [stack[order] for stack, order in zip(stacks, orders, strict=True)]
        return cls(rows, counts, spans, orders)

    def arranged(self, parts: list[Delayed]) -> list[Delayed]:
        """Pandas objects, one for each partition, merged and ordered as the pieces are."""
        pairs = zip(self.spans, self.orders, strict=True)
        return [dask.delayed(_arrange)(parts[span], order) for span, order in pairs]


def _order(rows: Array, size: int, number: int) -> IntArray:
    """An order that looks random, but depends only on what the piece holds.

    The first rows are then a random sample, and every other row a random half. Each piece has
    its own seed, or all would give the same quantiles to the sample.
    """
    if len(rows) != size:
        raise ValueError(
            f"A part of the Dask table had {size:,} usable rows and now has {len(rows):,}. It is "
            "read several times, so it must not change: seed any random step, or write it to files."
        )
    order = canonical_order(Sample.numeric(rows[:, 0], rows[:, 1:]))
    return np.random.default_rng(number).permutation(order)


def _arrange(parts: list[Any], order: IntArray) -> Any:
    return pd.concat(parts).iloc[order].reset_index(drop=True)


def quotas(sizes: list[int], wanted: int) -> list[int]:
    """How many rows each piece gives to a sample of `wanted` rows, or of all if they are fewer."""
    ends = np.cumsum([0, *sizes])
    return np.diff(ends * min(wanted, ends[-1]) // ends[-1]).tolist()
