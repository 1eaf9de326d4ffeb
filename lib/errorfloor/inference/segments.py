"""The floor of each segment of the rows, and the segment in which a model has most room.

`segment_moments` sums a batch of rows, and the sums of several batches add up.
`segment_parameters` turns the totals into estimates.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.inference.bins import Bins
from errorfloor.inference.moments import Moments, Origin, RowTable
from errorfloor.inference.parameters import Parameters

PRIOR_ROWS = 30  # the weight of all rows' spread, in a segment that shows less
HOT_ROWS = 20  # with fewer, a z-score is not to be trusted


def segment_moments(table: RowTable, codes: IntArray, origin: Origin) -> dict[int, Moments]:
    """The sums over each segment that has rows. A row with a negative code is in none."""
    size, found = (table.floor + table.influence) ** 2, {}
    columns = {name: held for name, held in vars(table).items() if isinstance(held, np.ndarray)}
    for code, rows in pd.Series(codes).groupby(codes).indices.items():
        if code >= 0:
            part: dict[str, Any] = {name: column[rows] for name, column in columns.items()}
            part["sample"] = table.sample.rows(rows)
            # Products of noises are as large as the noises.
            part["pair_variance"] = table.pair_variance * size[rows].mean() / (size.mean() or 1.0)
            found[int(code)] = replace(table, **part).moments(origin)
    return found


def segment_parameters(moments: Moments, whole: Parameters) -> Parameters:
    """The estimates in one segment of the rows that `whole` describes, with its own allowances."""
    own = moments.parameters()
    if whole.floor == 0:
        return replace(own, trials=whole.trials and own.trials)
    ratio, share = own.floor / whole.floor, moments.sums[0] / whole.nobs
    allowance = whole.allowance * ratio
    if ratio < 1:  # the predictor's error need not shrink with the noise
        error = max((whole.attained or 0.0) - whole.floor, 0.0) + whole.allowance
        allowance += error * (1 - ratio)
    else:  # what looks like more noise may be all the structure that the fit missed
        gathered = min(whole.allowance + own.floor - whole.floor, whole.allowance / share)
        allowance = max(allowance, gathered)
    # A few rows seldom show the tail of their noise.
    covariance = own.moment_covariance.copy()
    typical = whole.moment_covariance[0, 0] * ratio**2 * whole.nobs / own.nobs
    covariance[0, 0] += max(typical - covariance[0, 0], 0) * PRIOR_ROWS / (PRIOR_ROWS + own.nobs)
    return replace(
        own,
        moment_covariance=covariance,
        allowance=min(allowance, own.floor),
        optimism=whole.optimism * ratio,
        trials=whole.trials and own.trials,
        tail=max(own.tail, whole.tail),
        between=whole.between,
        between_df=whole.between_df,
    )


class HotSpot(NamedTuple):
    """The segments `first` to `last` of a column, and their shares of the rows and of the room."""

    column: int
    first: int
    last: int
    rows: float
    room: float


def hot_spot(
    room: Array,
    weights: Array,
    dependence: Dependence,
    columns: Iterable[tuple[Bins, IntArray]],
    alpha: float,
) -> HotSpot | None:
    """The part, of up to half the rows, that holds most room beyond its share.

    `room` is each row's loss less its share of the floor. The parts are single segments, and the
    two ends of a number's range. A part must exceed the rest beyond chance (Bonferroni).
    """
    total, found = weights @ room, []
    for column, (bins, codes) in enumerate(columns):
        beyond = len(bins.points)
        shares = np.bincount(codes, weights / weights.sum())
        held = np.bincount(codes, weights * room) / (total or np.inf)
        spans = {(code, code) for code in np.flatnonzero(shares).tolist()}
        if bins.ranges:
            spans |= {span for k in range(beyond + 1) for span in [(0, k), (k, beyond)]}
        else:
            spans -= {(beyond, beyond)}
        for first, last in sorted(spans):
            share, own = (float(each[first : last + 1].sum()) for each in (shares, held))
            inside = (first <= codes) & (codes <= last)
            count = int(np.count_nonzero(inside)) or 1
            if share <= 0.55 and dependence.rows(inside).units(count) >= HOT_ROWS:
                found.append((HotSpot(column, first, last, share, min(own, 1.0)), codes))
    for spot, codes in sorted(found, key=lambda each: each[0].rows - each[0].room):
        if total <= 0 or spot.room <= spot.rows:
            break
        inside = (spot.first <= codes) & (codes <= spot.last)
        if _z_score(room, weights, dependence, inside) > -ndtri(alpha / len(found)):
            return spot
    return None


def _z_score(values: Array, weights: Array, dependence: Dependence, inside: BoolArray) -> float:
    """Of the weighted mean of `values` inside, less that outside."""
    shares = [weights * rows / (weights @ rows) for rows in (inside, ~inside)]
    within, without = (share @ values for share in shares)
    influence = shares[0] * (values - within) - shares[1] * (values - without)
    return float(within - without) / (float(dependence.covariance(influence)) ** 0.5 or np.inf)
