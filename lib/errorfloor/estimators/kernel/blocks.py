"""Blocks of rows that are near each other under a covariance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.covariance import Block, Covariance
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.loops import compiled
from errorfloor.estimators.kernel.parameters import BROAD, FINE, SMOOTH

ONE_BLOCK = 1500
SMALLEST_BLOCK = 200
ROUGH_BLOCK = 300
CLUSTER_ROWS_PER_LAYER = 10
LAYER_ROWS = 1_000_000  # bounds the memory of the coordinates
CHUNK = 2048  # rows whose coordinates stay in the cache
PAIRS = 32


def neighbourhoods(
    covariance: Covariance, design: Design, rows: IntArray, size: int, rng: np.random.Generator
) -> Iterator[IntArray]:
    """Blocks of up to `size` rows, from splits along the axis on which random pairs differ most."""
    weights, p, theta = covariance.weights, covariance.numbers, covariance.theta
    # A fine kernel that is faint against the noise should not decide which rows are near.
    rates = weights[:, BROAD] + weights[:, FINE] * expit(theta.amplitudes[FINE] - theta.noise)
    mismatch = rates[p:] + np.sqrt(weights[p:, SMOOTH]) / 3
    first_factor = 2 * p + theta.loadings.shape[1]
    axes = np.empty((first_factor + len(mismatch), len(rows)), np.float32)
    for start in range(0, len(rows), CHUNK):
        span = slice(start, start + CHUNK)
        block = Block(covariance, design, rows[span])
        # The Matern kernel falls about as far in three units as the tree kernel does in one.
        np.concatenate([block.u * rates[:p, None], block.z / 3, block.codes], out=axes[:, span])

    def split(members: IntArray, count: int) -> Iterator[IntArray]:
        if count == 1:
            yield rows[members]
            return
        draws = rng.random(2 * PAIRS + 1)
        axis = widest_axis(axes, members, draws[1:], mismatch)
        keys = sort_keys(axes[axis], members, draws[0] < 0.5)
        members = members[np.argsort(keys, kind="stable")]
        cut = len(members) * (count // 2) // count
        yield from split(members[:cut], count // 2)
        yield from split(members[cut:], count - count // 2)

    return split(np.arange(len(rows)), -(-len(rows) // size))


@compiled
def widest_axis(axes: Array, members: IntArray, draws: Array, mismatch: Array) -> int:
    """The axis on which the pairs of `members` picked by `draws` differ most. Factors come last."""
    widest, most = 0, -1.0
    for j in range(len(axes)):
        total, factor = 0.0, j - len(axes) + len(mismatch)
        for k in range(0, len(draws), 2):
            first, second = int(draws[k] * len(members)), int(draws[k + 1] * len(members))
            gap = abs(axes[j, members[first]] - axes[j, members[second]])
            total += gap if factor < 0 else mismatch[factor] * (gap > 0)
        if total > most:
            widest, most = j, total
    return widest


@compiled
def sort_keys(axis: Array, members: IntArray, falling: bool) -> NDArray[np.uint16]:
    """The members' values as 16-bit integers, which NumPy sorts in linear time."""
    low = high = axis[members[0]]
    values, keys = np.empty(len(members), axis.dtype), np.zeros(len(members), np.uint16)
    for k in range(len(members)):
        values[k] = axis[members[k]]
        low, high = min(low, values[k]), max(high, values[k])
    for k in range(len(members) if high > low else 0):
        keys[k] = (high - values[k] if falling else values[k] - low) / (high - low) * 65534
    return keys


def partition(covariance: Covariance, design: Design, rough: bool = False) -> list[IntArray]:
    """Blocks that hold every row once. They shrink as the rows grow, to keep time near-linear.

    Large clusters would fill whole blocks, so their rows are first dealt into layers.
    """
    n, cluster = len(design), design.dependence.cluster
    size = max(int(ONE_BLOCK * (ONE_BLOCK / n) ** 0.5), SMALLEST_BLOCK)
    if rough and n > ONE_BLOCK:
        size = min(size, ROUGH_BLOCK)
    crowding = n / design.dependence.units(n) / CLUSTER_ROWS_PER_LAYER
    layers = max(int(min(crowding, n / size)), -(-n // LAYER_ROWS))
    dealt = np.arange(n) if cluster is None else np.argsort(pd.factorize(cluster)[0], kind="stable")
    rng = np.random.default_rng(0)
    return [
        block
        for layer in range(layers)
        for block in neighbourhoods(covariance, design, np.sort(dealt[layer::layers]), size, rng)
    ]
