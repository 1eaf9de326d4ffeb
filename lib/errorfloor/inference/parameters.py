"""The floor, the second moment and the best R^2, with intervals and the tests that invert them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit

from errorfloor.core.arrays import Array, centred
from errorfloor.core.dependence import Dependence
from errorfloor.core.protocols import SamplingError
from errorfloor.core.validation import Alternative

Kind = Literal["honest", "sampling"]

FLOOR, SECOND_MOMENT, RSQUARED = range(3)
FAR = 60.0  # standard errors, beyond which a p-value is 0 or 1


def parameter_values(floor: float, variance: float, mean_square: float) -> Array:
    """L*, S* = E Y^2 - L* and 1 - L* / Var Y, each kept within its range."""
    floor = max(floor, 0.0)
    rsquared = max(1 - floor / variance, 0.0) if variance > 0 else 0.0
    return np.array([floor, max(mean_square - floor, 0.0), rsquared])


@dataclass(frozen=True)
class Parameters:
    """Estimates of L*, Var Y and E Y^2, and what is known about their errors.

    Attributes
    ----------
    moment_covariance : ndarray
        The sampling covariance of `floor`, `variance` and `mean_square`.
    df : float
        Degrees of freedom of the floor's standard error.
    skewness : float
        Of the estimate of the floor.
    allowance, optimism : float
        How far smoothing may have raised the estimate, and learning from y lowered it.
    reference : Parameters, optional
        A less biased estimate from the same rows. Honest intervals then contain its intervals.
    """

    nobs: int
    floor: float
    variance: float
    mean_square: float
    moment_covariance: Array
    df: float
    skewness: float
    allowance: float = 0.0
    optimism: float = 0.0
    reference: "Parameters | None" = None

    @classmethod
    def from_rows(
        cls, floor: float, error: SamplingError, y: Array, dependence: Dependence
    ) -> "Parameters":
        """The sampling part: no allowance for bias yet."""
        n, deviations = len(y), centred(y)
        spread = deviations**2 - deviations.var()
        terms = np.column_stack(
            [error.influence, spread / n, (spread + 2 * y.mean() * deviations) / n]
        )
        covariance = dependence.covariance(terms)
        covariance[0, 0] = max(covariance[0, 0] + error.pair_variance, 0.0)
        totals = dependence.totals(error.influence)
        totals = totals / (np.linalg.norm(totals) or 1.0)
        # Satterthwaite: a variance that rests on a few large terms is itself uncertain.
        df = min(2 / max(np.sum(totals**4), 1e-12), dependence.units(n) - 1)
        variance = deviations.var() + dependence.covariance(deviations[:, None] / n).item()
        skewness = float(np.sum(totals**3))
        return cls(
            n, max(floor, 0.0), variance, float(np.mean(y**2)), covariance, max(df, 1.0), skewness
        )

    @property
    def values(self) -> Array:
        return parameter_values(self.floor, self.variance, self.mean_square)

    @property
    def covariance(self) -> Array:
        """The sampling covariance of `values`, by the delta method."""
        precision = 1 / self.variance if self.variance > 0 else 0.0
        jacobian = np.array([[1, 0, 0], [-1, 0, 1], [-precision, self.floor * precision**2, 0]])
        covariance = jacobian @ self.moment_covariance @ jacobian.T
        np.fill_diagonal(covariance, covariance.diagonal().clip(0))
        return covariance

    def conf_int(
        self, index: int, alpha: float, alternative: Alternative, kind: Kind
    ) -> tuple[float, float]:
        """An interval for `values[index]`; against "larger" it has only a lower limit."""
        tail = alpha / 2 if alternative == "two-sided" else alpha
        quantile = float(-stdtrit(self._df(kind), tail))
        top = 1.0 if index == RSQUARED else np.inf
        low = 0.0 if alternative == "smaller" else self._limit(index, -1, quantile, kind)
        high = top if alternative == "larger" else self._limit(index, +1, quantile, kind)
        return float(np.clip(low, 0, top)), float(np.clip(high, 0, top))

    def pvalue(self, index: int, value: float, alternative: Alternative, kind: Kind) -> float:
        """The alpha at which `value` leaves the interval."""
        if alternative == "two-sided":
            sides = (self.pvalue(index, value, side, kind) for side in ("larger", "smaller"))
            return min(2 * min(sides), 1.0)
        side = -1 if alternative == "larger" else +1

        def room(quantile: float) -> float:
            return side * (self._limit(index, side, quantile, kind) - value)

        top = 1.0 if index == RSQUARED else np.inf
        # Intervals are clipped to the range, so none ends beyond it.
        if room(-FAR) >= 0 or (value <= 0 if side > 0 else value >= top):
            return 1.0
        quantile = FAR if room(FAR) <= 0 else brentq(room, -FAR, FAR)
        return float(stdtr(self._df(kind), -quantile))

    def _df(self, kind: Kind) -> float:
        if kind == "sampling":
            return np.inf
        return self.df if self.reference is None else min(self.df, self.reference.df)

    def _limit(self, index: int, side: int, quantile: float, kind: Kind) -> float:
        """The lower (side -1) or upper (+1) limit, `quantile` standard errors out."""
        error = float(np.sqrt(self.covariance[index, index]))
        if kind == "sampling":
            return float(self.values[index] + side * quantile * error)
        if index == FLOOR:
            limit = self._floor_limit(side, quantile, error)
        elif index == RSQUARED:
            ratio = self._floor_limit(-side, quantile, error * self.variance)
            limit = 1 - ratio / self.variance if self.variance > 0 else max(side, 0)
        else:
            limit = self.mean_square - self._shifted(-side) + side * quantile * error
        if self.reference is None:
            return limit
        return side * max(side * limit, side * self.reference._limit(index, side, quantile, kind))

    def _shifted(self, side: int) -> float:
        """The floor less, or plus, all the bias that is allowed for."""
        return self.floor + self.optimism if side > 0 else max(self.floor - self.allowance, 0.0)

    def _floor_limit(self, side: int, quantile: float, error: float) -> float:
        """A Wald limit on a log scale, since a variance and its error grow together.

        Skewed squares bend the upper limit further.
        """
        if error == 0 or (side < 0 and self._shifted(side) == 0):
            return self._shifted(side)
        variation = error / max(self.floor, 1e-6 * error)
        if side < 0:
            return self._shifted(side) * float(np.exp(min(-quantile * variation, 50)))
        share = error / float(np.sqrt(max(self.moment_covariance[0, 0], error**2)))
        bend = min(max(variation, 0.75 * self.skewness * share), 0.5)
        return self._shifted(side) + error * float(np.expm1(bend * quantile)) / bend
