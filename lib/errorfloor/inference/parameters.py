"""The floor, the second moment and the best R^2, with intervals and the tests that invert them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainccinv, chdtri, ndtri, stdtr, stdtrit

from errorfloor.core.arrays import Array
from errorfloor.core.validation import Alternative

Kind = Literal["honest", "sampling"]

FLOOR, SECOND_MOMENT, RSQUARED = range(3)
FAR = 60.0  # standard errors, beyond which a p-value is 0 or 1
LEAK = 1e-4  # of Var Y: so small an error cannot be told from that of approximating a formula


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
    attained : float, optional
        The mean squared error of the default estimator's out-of-sample predictions.
    trials : float, optional
        For classes or a 0/1 response, the effective number of independent rows.
    worst : float
        The largest loss that one of those rows can have.
    tail : float
        The factor by which a heavy tail stretches the way to the floor's upper limit.
    between, between_df : float
        The share of the floor that lies between clusters, and its degrees of freedom.
    unseen : Parameters, optional
        The same for new subjects or periods. Honest intervals then reach up to its floor's limit.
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
    attained: float | None = None
    trials: float | None = None
    worst: float = 1.0
    tail: float = 1.0
    between: float = 0.0
    between_df: float = 1.0
    unseen: "Parameters | None" = None

    @property
    def leaks(self) -> bool:
        """Whether the default estimator predicts y all but exactly."""
        if self.reference is not None:
            return self.reference.leaks
        return self.attained is not None and min(self.attained, self.floor) < LEAK * self.variance

    def allowing_for_a_leak(self) -> "Parameters":
        """With a floor of 0 allowed if y may be an exact function of the features."""
        return replace(self, allowance=self.floor) if self.leaks else self

    def with_reference(self, reference: "Parameters") -> "Parameters":
        """With the allowance for bias that a less biased estimate from the same rows implies."""
        allowance = max(self.floor - reference._shifted(-1), 0.0)
        return replace(self, allowance=allowance, reference=reference, attained=reference.attained)

    def up_to(self, unseen: "Parameters") -> "Parameters":
        """With honest intervals that also hold the higher floor of `unseen`."""
        return replace(self, unseen=replace(unseen, unseen=self.unseen))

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
            return min(side * (self._limit(index, side, quantile, kind) - value), 1e300)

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
        elif (
            self.trials and self.variance == 0
        ):  # the true rate need not be the 0 or 1 that was seen
            rate = self.mean_square + side * self._binomial_limit(quantile, 0.0)
            limit = float(np.clip(rate, 0, 1)) ** (1 if side > 0 else 2)  # rate^2 <= S* <= rate
        else:
            limit = self.mean_square - self._shifted(-side) + side * quantile * error
        limits = [limit]
        if self.reference is not None:
            limits.append(self.reference._limit(index, side, quantile, kind))
        if self.unseen is not None and (side > 0) == (index == FLOOR):
            tail = max(stdtr(self._df(kind), -abs(quantile)), 1e-100)
            own = np.copysign(min(-stdtrit(self.unseen._df(kind), tail), 10 * FAR), quantile)
            limits.append(self.unseen._limit(index, side, float(own), kind))
        return max(limits) if side > 0 else min(limits)

    def _shifted(self, side: int) -> float:
        """The floor less, or plus, all the bias that is allowed for."""
        return self.floor + self.optimism if side > 0 else max(self.floor - self.allowance, 0.0)

    def _floor_limit(self, side: int, quantile: float, error: float) -> float:
        limit = self._wald_limit(side, quantile, error)
        if side < 0:
            return limit
        if self.trials is not None:
            return max(limit, self._binomial_limit(quantile, error))
        if quantile <= 0 or error == 0:
            return limit
        most = self._shifted(+1)
        # A few clusters that happen to be alike also make the standard error small.
        chi2 = chdtri(self.between_df, stdtr(self._df("honest"), quantile))
        spread = self.between * most * (self.between_df / max(chi2, 1e-100) - 1)
        return most + max((limit - most) * self.tail, float(spread) * error / self._error(error))

    def _error(self, error: float) -> float:
        """The floor's standard error, of which R-squared's `error` is what does not cancel."""
        return float(np.sqrt(max(self.moment_covariance[0, 0], error**2)))

    def _binomial_limit(self, quantile: float, error: float) -> float:
        """An upper limit for a mean of bounded losses, whose largest may not have occurred yet.

        It is Gaffke's (2005) limit, the Bayesian bootstrap with one more `worst` loss, by the beta
        law with the same two moments. For losses of 0 and 1 it is Clopper and Pearson's.
        """
        assert self.trials is not None
        n, floor = self.trials, min(self._shifted(+1) / self.worst, 0.5)
        spread = min((n - 1) * (error / self.worst) ** 2, floor * (1 - floor))
        mean, square = (n * floor + 1) / (n + 1), (n * (floor**2 + spread) + 1) / (n + 1)
        size = mean * (1 - mean) * (n + 2) / (square - mean**2) - 1
        tail = stdtr(self._df("honest"), -quantile)
        return self.worst * float(betainccinv(mean * size, (1 - mean) * size, tail))

    def _wald_limit(self, side: int, quantile: float, error: float) -> float:
        """A Wald limit on a log scale, since a variance and its error grow together.

        Skewed squares bend the upper limit further.
        """
        if error == 0 or (side < 0 and self._shifted(side) == 0):
            return self._shifted(side)
        variation = error / max(self.floor, 1e-6 * error)
        if side < 0:
            return self._shifted(side) * float(np.exp(min(-quantile * variation, 50)))
        share = error / self._error(error)
        bend = min(max(variation, 0.75 * self.skewness * share), 0.5)
        return self._shifted(side) + error * float(np.expm1(bend * quantile)) / bend


@dataclass(frozen=True)
class ParameterInterval:
    """The intervals of one parameter."""

    parameters: Parameters
    index: int
    kind: Kind

    def conf_int(self, alpha: float, alternative: Alternative) -> tuple[float, float]:
        return self.parameters.conf_int(self.index, alpha, alternative, self.kind)


@dataclass(frozen=True)
class NormalInterval:
    """The intervals of a combination of parameters, from its sampling error alone."""

    centre: float
    error: float

    def conf_int(self, alpha: float, alternative: Alternative) -> tuple[float, float]:
        radius = -ndtri(alpha / 2 if alternative == "two-sided" else alpha) * self.error
        low = -np.inf if alternative == "smaller" else self.centre - radius
        return low, np.inf if alternative == "larger" else self.centre + radius
