"""Whether the piece that a row lies in says something about y that its features do not.

Contrasts within a piece estimate the floor given the features *and the piece*. That is too low if
the table is sorted by y, or by a cause of y that is not a feature. The sample mixes all pieces, so
its residuals show this.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.chi2 import chi2_z

MAX_BANDS = 2000  # runs of pieces, so that each has enough rows in the sample
CERTAIN = 4.5  # standard errors; there is one try for each column


class OrderEffect(NamedTuple):
    """Whether the order clearly matters, and if not, the variance that it may still explain."""

    clear: bool
    room: float


def order_effect(errors: Array, x: Array, w: Array, quotas: list[int]) -> OrderEffect:
    """Look for a level, or a slope along a column, that the sample's rows share within pieces.

    `errors` are those of prediction, with a column for each response.
    """
    count = min(len(quotas), MAX_BANDS)
    band = np.repeat(np.arange(len(quotas)) * count // len(quotas), quotas)
    # The squared means of the bands then count by the bands' weights.
    scale = w / np.sqrt(pd.Series(w).groupby(band).transform("mean").to_numpy())
    errors = scale[:, None] * (errors - np.average(errors, axis=0, weights=w))
    unit = float(np.sqrt(np.vdot(errors, errors) / len(errors)))
    if count == 1 or unit == 0:
        return OrderEffect(False, 0.0)
    slopes = 12**0.5 * np.nan_to_num(_ranks_within(x, band))
    variance, error, z = np.transpose(
        [_agreement(band, errors.T / unit * slope) for slope in [1.0, *slopes.T]]
    )
    return OrderEffect(bool(z.max() > CERTAIN), float(max(variance[0], 0) + error[0]) * unit**2)


def _agreement(band: IntArray, responses: Array) -> tuple[float, float, float]:
    """The variance that the bands' means explain, its standard error if none, and a z-score."""
    squares = np.sum(responses**2, axis=0)
    rows, second, fourth = (np.bincount(band, each) for each in (None, squares, squares**2))
    weight = 1 / np.maximum(rows - 1, 1)
    total = float(weight @ (sum(np.bincount(band, each) ** 2 for each in responses) - second))
    # The larger of the band's own and the pooled spread: a quiet band proves little.
    pairs = np.maximum(second**2 - fourth, rows * (rows - 1) * np.mean(squares) ** 2)
    spreads = weight**2 * pairs
    error = np.sqrt(2 * spreads.sum()) + 1e-300
    df = max(spreads.sum() ** 3 / (np.sum(spreads**1.5) ** 2 + 1e-300), 1)
    return total / len(band), error / len(band), float(chi2_z(total / error, df))


def _ranks_within(x: Array, band: IntArray) -> Array:
    """From -1/2 to 1/2 in each band, and NaN at gaps."""
    bands = pd.DataFrame(x).groupby(band)
    return np.asarray((bands.rank() - 0.5) / bands.transform("count") - 0.5)


def unexplained_drop(mixed: Array, within: Array, allowance: float) -> float:
    """How far the same rows' squared residuals fall within pieces, if bias and chance cannot tell.

    The cause may be an order effect of another shape, or structure that only the pieces resolve.
    """
    drops = mixed - within
    excess, error = drops.mean() - allowance, drops.std() / np.sqrt(len(drops))
    return float(drops.mean() + error) if excess > 3 * error else 0.0
