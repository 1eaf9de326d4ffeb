"""Blocks of rows that are near each other under a covariance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

from errorfloor.core.arrays import IntArray
from errorfloor.estimators.kernel.covariance import Block, Covariance
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.parameters import BROAD, FINE, SMOOTH

ONE_BLOCK = 1500
SMALLEST_BLOCK = 200
CLUSTER_ROWS_PER_LAYER = 10
LAYER_ROWS = 1_000_000  # bounds the memory of the coordinates


def neighbourhoods(
    covariance: Covariance, design: Design, rows: IntArray, size: int, rng: np.random.Generator
) -> Iterator[IntArray]:
    """Blocks of up to `size` rows, from splits along the axis on which random pairs differ most."""
    block, weights, p = Block(covariance, design, rows), covariance.weights, covariance.numbers
    # A fine kernel that is faint against the noise should not decide which rows are near.
    theta = covariance.theta
    rates = weights[:, BROAD] + weights[:, FINE] * expit(theta.amplitudes[FINE] - theta.noise)
    # The Matern kernel falls about as far in three units as the tree kernel does in one.
    axes = np.vstack([block.u * rates[:p, None], block.z / 3, block.codes])
    mismatch = rates[p:] + np.sqrt(weights[p:, SMOOTH]) / 3
    first_factor = len(axes) - len(mismatch)
    del block

    def split(members: IntArray, count: int) -> Iterator[IntArray]:
        if count == 1:
            yield rows[members]
            return
        pairs = axes[:, members[rng.integers(len(members), size=(2, 32))]]
        gaps = np.abs(pairs[:, 0] - pairs[:, 1])
        gaps[first_factor:] = mismatch[:, None] * (gaps[first_factor:] > 0)
        along = rng.choice([-1, 1]) * axes[gaps.sum(axis=1).argmax(), members]
        members = members[np.argsort(along.astype(np.float32), kind="stable")]
        cut = len(members) * (count // 2) // count
        yield from split(members[:cut], count // 2)
        yield from split(members[cut:], count - count // 2)

    return split(np.arange(len(rows)), -(-len(rows) // size))


def partition(covariance: Covariance, design: Design) -> list[IntArray]:
    """Blocks that hold every row once. They shrink as the rows grow, to keep time near-linear.

    Large clusters would fill whole blocks, so their rows are first dealt into layers.
    """
    n, cluster = len(design), design.dependence.cluster
    size = max(int(ONE_BLOCK * (ONE_BLOCK / n) ** 0.5), SMALLEST_BLOCK)
    crowding = n / design.dependence.units(n) / CLUSTER_ROWS_PER_LAYER
    layers = max(int(min(crowding, n / size)), -(-n // LAYER_ROWS))
    dealt = np.arange(n) if cluster is None else np.argsort(pd.factorize(cluster)[0], kind="stable")
    rng = np.random.default_rng(0)
    return [
        block
        for layer in range(layers)
        for block in neighbourhoods(covariance, design, np.sort(dealt[layer::layers]), size, rng)
    ]
