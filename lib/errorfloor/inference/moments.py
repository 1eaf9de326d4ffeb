"""One table of rows, and the additive moments through which it becomes estimates.

Every estimate is a weighted mean of a column of the table. Sets of rows that share no cluster add
their moments, so the pieces of a Dask table and a sample in memory take the same path.
"""

from dataclasses import dataclass, replace
from functools import reduce
from math import comb
from operator import add
from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.protocols import Estimate, LearntEstimate
from errorfloor.core.sample import Sample
from errorfloor.inference.parameters import Parameters
from errorfloor.inference.tails import largest, tail_stretch

CHUNK = 1 << 14  # independent rows that are summed at a time, so that the work stays in cache


class Origin(NamedTuple):
    """The mean and range of y and a rough floor, so that sums neither cancel nor overflow."""

    centre: float
    unit: float
    floor: float
    shares: Array | None = None  # of the classes; `centre` is then their norm

    @classmethod
    def of(cls, sample: Sample, floor: float) -> "Origin":
        y = sample.y
        if sample.classes:
            shares = np.bincount(y.astype(np.intp), sample.w, sample.classes) / sample.w.sum()
            return cls(float(np.linalg.norm(shares)), 1.0, floor, shares)
        # The mean of a constant can be off by rounding.
        return cls(float(np.clip(y.mean(), y.min(), y.max())), float(np.ptp(y)) or 1.0, floor)

    def deviations(self, y: Array) -> tuple[Array, Array]:
        """d^2 and d. For classes: the indicators' squared distance, and its part along `shares`."""
        if self.shares is None:
            d = (y - self.centre) / self.unit
            return d**2, d
        own = self.shares[y.astype(np.intp)]
        return 1 - 2 * own + self.centre**2, own / self.centre - self.centre


@dataclass(frozen=True)
class RowTable:
    """What a fit says about each row. A column that is the same for all rows is one number.

    Attributes
    ----------
    floor, influence
        A row's pseudo-value is their sum: its weighted mean estimates the floor, and its spread
        gives the sampling error.
    pair_variance
        What products of noises add to the variance of a pseudo-value.
    loss
        The squared error of the out-of-sample prediction; NaN without one.
    allowance, optimism
        How far the pseudo-value may be too high, and too low.
    """

    sample: Sample
    floor: float
    influence: Array
    pair_variance: float
    loss: Array | float = np.nan
    allowance: Array | float = 0.0
    optimism: Array | float = 0.0

    @classmethod
    def of(cls, sample: Sample, estimate: Estimate) -> "RowTable":
        shares, error = sample.w / sample.w.sum(), estimate.error
        influence, pairs = error.influence / shares, error.pair_variance / (shares @ shares)
        return cls(sample, estimate.floor, influence, float(pairs))

    @classmethod
    def of_learnt(cls, sample: Sample, fit: LearntEstimate) -> "RowTable":
        rows, loss = cls.of(sample, fit), sample.losses(fit.predictions)
        return replace(rows, loss=loss, allowance=fit.allowance, optimism=fit.optimism)

    def moments(self, origin: Origin, weights: Array | None = None) -> "Moments":
        """The sums over these rows. With an indicator for `weights`, those of a segment."""
        w = self.sample.w if weights is None else self.sample.w * weights
        size = CHUNK if self.sample.dependence.independent else len(w)
        chunks = (slice(start, start + size) for start in range(0, len(w), size))
        return reduce(add, (self._moments(origin, rows, w[rows]) for rows in chunks))

    def _moments(self, origin: Origin, rows: slice, w: Array) -> "Moments":
        y, influence = self.sample.y[rows], self.influence[rows]
        excess = (influence + (self.floor - origin.floor)) / origin.unit**2
        terms = np.array([w, w * excess, *(w * d for d in origin.deviations(y))])
        totals = self.sample.dependence.totals(terms.T).T
        size, total = totals[:2]
        squares = size * size, size * total, total * total
        third = [squares[0] @ size, *(square @ total for square in squares)]
        fourth = [squares[k // 2] @ squares[(k + 1) // 2] for k in range(5)]
        plain = [
            w @ column[rows] if isinstance(column, np.ndarray) else w.sum() * column
            for column in (self.loss, self.allowance, self.optimism)
        ]
        not_binary = np.count_nonzero((y != 0) & (y != 1))
        counts = np.array([np.count_nonzero(w), not_binary, self.pair_variance * (w @ w)])
        sums = np.append(terms.sum(axis=1), plain)
        top = largest((w > 0) * (influence + self.floor))
        return Moments(origin, sums, counts, totals @ totals.T, np.r_[third, fourth], top)

    def parameters(self) -> Parameters:
        return self.moments(Origin.of(self.sample, self.floor)).parameters()


@dataclass(frozen=True)
class Moments:
    """Sums over rows, of e, the pseudo-value, and d, the response, both from the `origin`.

    Attributes
    ----------
    sums : ndarray
        Weighted sums of 1, e, d^2, d, the loss, the allowance and the optimism.
    counts : ndarray
        The rows, those whose y is neither 0 nor 1, and the pair variance of the sum of e.
    products : ndarray, shape (4, 4)
        Of the first four sums, taken within each cluster.
    powers : ndarray
        The same for E^k W^(3 - k) and E^k W^(4 - k), where E sums e and W the weights.
    top : ndarray
        The largest pseudo-values, which show the tail.
    """

    origin: Origin
    sums: Array
    counts: Array
    products: Array
    powers: Array
    top: Array

    def __add__(self, other: "Moments") -> "Moments":
        names = ("sums", "counts", "products", "powers")
        sums, counts, products, powers = (getattr(self, n) + getattr(other, n) for n in names)
        top = largest(np.append(self.top, other.top))
        return Moments(self.origin, sums, counts, products, powers, top)

    def parameters(self) -> Parameters:
        (centre, unit, level, _), weight = self.origin, self.sums[0]
        excess, square, shift, loss, allowance, optimism = self.sums[1:] / weight
        nobs, not_binary, pair_variance = self.counts
        units = weight**2 / self.products[0, 0]
        centring = np.column_stack([[-excess, -square, -shift], np.eye(3)])
        central = centring @ self.products @ centring.T
        of_means = central / weight**2 * units / max(units - 1, 1)
        # The floor, Var Y and E Y^2 as functions of the means of e, d^2 and d.
        jacobian = unit**2 * np.array([[1, 0, 0], [0, 1, -2 * shift], [0, 1, 2 * centre / unit]])
        covariance = jacobian @ of_means @ jacobian.T
        covariance[0, 0] = max(covariance[0, 0] + pair_variance / weight**2, 0.0)

        df, skewness, second = units - 1, 0.0, central[0, 0]
        if second > max(1e-6 * self.products[1, 1], 1e-140):  # else only rounding varies
            third, fourth = (
                sum(comb(p, k) * (-excess) ** (p - k) * raw[k] for k in range(p + 1))
                for p, raw in [(3, self.powers[:4]), (4, self.powers[4:])]
            )
            # Satterthwaite: a variance that rests on a few large terms is itself uncertain.
            df, skewness = min(2 * second**2 / fourth, df), third / second**1.5
        spread = max(square - shift**2, 0.0)
        # Korn and Graubard (1998): the independent rows that would give as precise a mean of y.
        trials = np.clip(spread / (of_means[2, 2] or np.inf) + 1, units, max(nobs, units))
        floor = max(float(level + excess * unit**2), 0.0)
        classes = self.origin.shares is not None
        bounded = classes or not not_binary
        return Parameters(
            round(nobs),
            floor,
            float(spread + of_means[2, 2]) * unit**2,
            float(spread * unit**2 + (centre + shift * unit) ** 2),
            covariance,
            max(float(df), 1.0),
            float(skewness),
            float(allowance),
            float(optimism),
            attained=None if np.isnan(loss) else float(loss),
            trials=float(units if classes else trials) if bounded else None,
            worst=2.0 if classes else 1.0,
            tail=1.0 if bounded else tail_stretch(self.top, floor, nobs),
        ).allowing_for_a_leak()
