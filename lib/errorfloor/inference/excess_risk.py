"""The excess risk, a mean squared error less the floor: its test and its interval."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from errorfloor.core.dependence import Dependence
from errorfloor.core.protocols import LearntEstimate, SamplingError
from errorfloor.core.sample import Sample
from errorfloor.core.validation import Alternative

# The share of the level spent on the difference itself, which sees any effect in the end.
DIFFERENCE_SHARE = 0.04
OVERALL = "a lower error overall"


@dataclass(frozen=True)
class Difference:
    """A larger error less the floor, estimated on the same rows.

    Attributes
    ----------
    error : float
        The paired standard error. It vanishes where the two fits agree.
    resolution : float
        The floor's own standard error. An effect of that size can hide from both fits.
    too_high, too_low : float
        The bias allowed for in each direction.
    shared : float
        The part of `too_high` that cancels, unless the whole difference is bias.
    most : float
        The largest value that is possible.
    """

    value: float
    error: float
    resolution: float
    too_high: float
    too_low: float
    shared: float = 0.0
    most: float = np.inf

    @classmethod
    def of_fits(cls, reduced: LearntEstimate, full: LearntEstimate, sample: Sample) -> "Difference":
        """The floor on some columns less that on all, from fits with the same folds.

        Fits that predict alike have the same bias. Their corrections and allowances for it then
        count only as far as their predictions are apart.
        """
        moved = np.square(reduced.predictions - full.predictions).reshape(len(sample), -1)
        distance = np.average(moved.sum(axis=1), weights=sample.weights)
        apart = float(distance / (distance + full.floor or 1.0))
        corrected, plain = reduced.floor - full.floor, reduced.contrast - full.contrast
        value = plain + apart * (corrected - plain)
        error, resolution = cls.errors(reduced.error, full.error, sample.dependence)
        # Products of noises cancel too, down to the size of the rows' own differences.
        by_rows = sample.dependence.covariance(reduced.error.influence - full.error.influence)
        # Roughness that either fit saw may have raised the reduced one.
        bias = max(reduced.allowance, full.allowance) + full.optimism + max(value - corrected, 0)
        rougher = max(reduced.allowance - full.allowance * reduced.floor / (full.floor or 1.0), 0)
        return cls(
            value,
            min(error, float(2 * by_rows) ** 0.5),
            resolution,
            too_high=bias,
            too_low=full.allowance + reduced.optimism,
            shared=max((1 - apart) * bias - rougher, 0.0),
            most=float(np.average(sample.deviations, weights=sample.weights)),
        )

    @staticmethod
    def errors(
        larger: SamplingError, floor: SamplingError, dependence: Dependence
    ) -> tuple[float, float]:
        """The paired standard error and the resolution."""
        terms = np.column_stack([larger.influence - floor.influence, floor.influence])
        paired, own = dependence.covariance(terms).diagonal()
        pairs = max(larger.pair_variance, 0.0), max(floor.pair_variance, 0.0)
        return float(np.sqrt(paired + sum(pairs))), float(np.sqrt(own + pairs[1]))

    def lower(self, quantile: float) -> float:
        """A lower limit for a difference that is known to be positive."""
        return self.value - self.too_high + self.shared - quantile * self._lower_error

    def upper(self, quantile: float) -> float:
        return min(self._ceiling + quantile * self._upper_error, self.most)

    @property
    def z(self) -> float:
        """Standard errors by which the difference exceeds its possible bias."""
        return (self.value - self.too_high) / self._lower_error

    def z_below(self, margin: float) -> float:
        return np.inf if margin > self.most else (margin - self._ceiling) / self._upper_error

    @property
    def _ceiling(self) -> float:
        return max(self.value, 0.0) + self.too_low

    @property
    def _lower_error(self) -> float:
        return float(np.hypot(self.error, self.resolution / 3)) + 1e-300

    @property
    def _upper_error(self) -> float:
        return float(np.hypot(self.error, 0.7 * self.resolution)) + 1e-300


@dataclass(frozen=True)
class ExcessRisk:
    """The outcome of a test that an excess risk is zero.

    Attributes
    ----------
    statistic : float
        The standard normal quantile with the test's p-value above it.
    strongest : str
        The kind of effect that scored highest.
    effect : float
        The estimated excess, never negative.
    reason : str
        What the reader should know about the rows that were tested.
    by_column : dict
        For each dropped column, the log p-value of its own scores against the kept columns.
    """

    statistic: float
    strongest: str
    effect: float
    difference: Difference
    noise_per_row: float  # the excess that one unit of squared z-score proves
    reason: str = ""
    by_column: dict[int, float] = field(default_factory=dict)

    @classmethod
    def from_scores(
        cls, log_pvalue: float, strongest: str, difference: Difference, noise_per_row: float
    ) -> "ExcessRisk":
        """Share the level between a score test and the difference (Bonferroni)."""
        by_scores = log_pvalue - np.log1p(-DIFFERENCE_SHARE)
        by_difference = log_ndtr(-difference.z) - np.log(DIFFERENCE_SHARE)
        if by_difference < min(by_scores, 0):
            strongest = OVERALL
        statistic = float(np.clip(-ndtri_exp(min(by_scores, by_difference, 0.0)), -8, 1e4))
        # The scores may prove an effect that is too small for the fits to have picked up.
        proven = noise_per_row * max(max(-ndtri_exp(log_pvalue), 0.0) ** 2 - 1, 0.0)
        # Without evidence, the difference is what learning the two fits apart left by chance.
        believed = -np.expm1(-(max(statistic, 0.0) ** 2) / 2)
        effect = min(max(believed * difference.value, proven, 0.0), difference.upper(0))
        return cls(statistic, strongest, float(effect), difference, noise_per_row)

    @property
    def pvalue(self) -> float:
        return float(ndtr(-self.statistic))

    def conf_int(self, alpha: float, alternative: Alternative) -> tuple[float, float]:
        """An interval that starts above zero exactly when the test rejects at level `alpha`."""
        quantile = float(-ndtri(alpha / 2 if alternative == "two-sided" else alpha))
        low = 0.0
        if alternative != "smaller" and self.pvalue < alpha:
            # Far out, a score may owe its size to quiet rows, so it proves only part of the effect.
            beyond = self.statistic + ndtri(alpha)
            proven = min(self.noise_per_row * beyond**2, self.effect / 3)
            low = float(min(max(self.difference.lower(quantile), proven), self.effect))
        high = np.inf if alternative == "larger" else self.difference.upper(quantile)
        return low, float(max(high, self.effect))

    def margin_pvalue(self, margin: float) -> float:
        """The p-value of the null that the excess is `margin` or more."""
        pvalue = float(ndtr(-self.difference.z_below(margin)))
        return pvalue if margin > self.effect else max(pvalue, 0.5)


@dataclass(frozen=True)
class NoExcessRisk:
    """The excess risk between two sets of terms that span the same columns: exactly none."""

    reason: str = ""

    statistic = 0.0
    pvalue = 1.0
    effect = 0.0
    strongest = ""

    def conf_int(self, alpha: float, alternative: str) -> tuple[float, float]:
        return 0.0, float("inf") if alternative == "larger" else 0.0

    def margin_pvalue(self, margin: float) -> float:
        return 0.0


AnyRisk = ExcessRisk | NoExcessRisk


@dataclass(frozen=True)
class Loss:
    """What a subset or lack-of-fit test measures.

    `action` is the subject of "costs", and `max_share` the most R-squared that it can cost.
    """

    action: str
    variance: float
    margin: float | None
    max_share: float

    def share(self, loss: float) -> float:
        return min(loss / (self.variance or np.inf), self.max_share)
