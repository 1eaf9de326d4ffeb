"""Unequal-probability samples of a population with a known floor."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array, IntArray
from verification.problems.planted import truth
from verification.problems.tables import population

DESIGNS = ("features", "response", "size")  # what the chance of being drawn depends on
RATIO = 20
CLUSTER_ROWS = 5


class Survey(NamedTuple):
    y: Array
    x: pd.DataFrame
    weights: Array
    groups: IntArray | None
    floor: float
    oracle: float  # the weighted mean square of this sample's noise


def _population(table: str) -> tuple[pd.DataFrame, Array, Array, Array]:
    if table != "simulated":
        return population(table)[1], *truth(table, "trees", ())
    rng = np.random.default_rng(0)
    x, shape = rng.random((200_000, 3)), rng.standard_normal(200_000)
    mean, spread = np.sin(5 * x[:, 0]) + 2 * x[:, 1] * x[:, 2], 0.3 + 0.6 * x[:, 0]
    return pd.DataFrame(x).add_prefix("x"), mean, spread, (shape - shape.mean()) / shape.std()


def draw_survey(table: str, design: str, clustered: bool, n: int, seed: int) -> Survey:
    """Rows drawn with chances that differ 20-fold, by the noise's spread, by y or by its size.

    In clusters, half of the noise's variance is shared, and so is the chance of being drawn.
    """
    (x, mean, spread, shape), rng = _population(table), np.random.default_rng(seed)
    size = CLUSTER_ROWS if clustered else 1
    rows = rng.choice(len(mean), (12 * n // size, size))
    errors = rng.choice(shape, rows.shape)
    if clustered:
        errors = (errors + rng.choice(shape, (len(rows), 1))) / 2**0.5
    noise = spread[rows] * errors
    sign = {"features": spread[rows], "response": mean[rows] + noise, "size": np.abs(noise)}[design]
    chance = RATIO ** -pd.Series(sign.mean(axis=1)).rank(pct=True).to_numpy()
    drawn = np.flatnonzero(rng.random(len(rows)) < chance)[: n // size]
    rows, noise, weights = rows[drawn].ravel(), noise[drawn].ravel(), 1 / chance[drawn].repeat(size)
    groups = drawn.repeat(size) if clustered else None
    floor, oracle = float(np.mean(spread**2)), float(np.average(noise**2, weights=weights))
    return Survey(
        mean[rows] + noise, x.iloc[rows].reset_index(drop=True), weights, groups, floor, oracle
    )
