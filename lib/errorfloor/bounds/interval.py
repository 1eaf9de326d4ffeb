"""A confidence interval for the noise variance that holds at the sample size in hand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from errorfloor.bounds import arguments
from errorfloor.bounds.form import QuadraticForm, Units
from errorfloor.bounds.inequalities import Margin, choose
from errorfloor.bounds.law import GaussianForm
from errorfloor.bounds.result import describe

# The shares of an upward miss that may be spent on the product of the mean and the noise.
LINEAR_SHARES = np.array([1e-12, 1e-4, 0.003, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9])


@dataclass(frozen=True)
class VarianceInterval:
    """An interval for the noise variance. It unpacks as ``low, high``; print it for the rest.

    Attributes
    ----------
    low, high, alpha : float
        Each limit misses with probability at most alpha / 2. `high` may be infinite.
    estimate, bias : float
        The fit's estimate, and the most that the curvature can add to its mean.
    construction : str
    assumptions : tuple of str
    """

    low: float
    high: float
    alpha: float
    estimate: float
    bias: float
    construction: str
    assumptions: tuple[str, ...]

    def __iter__(self) -> Iterator[float]:
        return iter((self.low, self.high))

    def __str__(self) -> str:
        headline = (
            f"Finite-sample {100 * (1 - self.alpha):g}% interval for the noise variance: "
            f"[{self.low:.6g}, {self.high:.6g}]\n"
            f"Estimate: {self.estimate:.6g}, with a bias of at most {self.bias:.6g}"
        )
        return describe(headline, self.construction, self.assumptions)


def _lowest_variance(unexplained: float, margin: Margin) -> float:
    """Solve variance + margin(sigma) = unexplained."""
    if unexplained <= 0:
        return 0.0
    root = math.sqrt(margin.linear**2 + 4 * (1 + margin.square) * unexplained)
    return (2 * unexplained / (margin.linear + root)) ** 2


def _highest_variance(estimate: float, margin: Margin) -> float:
    """Solve variance - margin(sigma) = estimate."""
    if margin.square >= 1:
        return math.inf
    root = math.sqrt(margin.linear**2 + 4 * (1 - margin.square) * estimate)
    return ((margin.linear + root) / (2 * (1 - margin.square))) ** 2


def variance_interval(
    results: Any,
    curvature: float,
    *,
    alpha: float = 0.05,
    kurtosis: float | None = None,
    units: Units = "original",
) -> VarianceInterval:
    """A finite-sample interval for a constant noise variance, from a `LocalLinear` fit.

    It holds given the observed design, random or not, for every mean within the curvature bound.

    Parameters
    ----------
    results, curvature, units
        As in `QuadraticForm.from_fit`.
    alpha : float
        One minus the confidence level.
    kurtosis : float, optional
        By default the noise is Gaussian, and the estimate's law is inverted. Pass an upper bound
        on the kurtosis to allow any noise law, by Cantelli's inequality.

    Returns
    -------
    VarianceInterval
    """
    alpha = arguments.fraction("alpha (0.05 for a 95% interval)", alpha, below=0.5)
    form = QuadraticForm.from_fit(results, curvature, units=units)
    inequality = choose(form, "gaussian" if kurtosis is None else "cantelli", kurtosis, None)
    downwards, name, miss = inequality.margin(alpha / 2), inequality.name, alpha / 2
    upwards = [downwards]
    if kurtosis is None:
        law = GaussianForm.of(*results.estimate.spectrum)
        linear = -2 * math.sqrt(form.norm_b * form.bias) * special.ndtri(miss * LINEAR_SHARES)
        upwards += map(Margin, linear, law.margin(miss * (1 - LINEAR_SHARES), 1))
        # Anderson's inequality: under Gaussian noise a mean only makes small estimates rarer.
        downwards = Margin(0.0, min(downwards.square, *law.margin(np.array([miss]), -1)))
        name = "the law of a Gaussian quadratic form" if law.error < miss else name
    estimate = float(results.estimate.floor)
    low = float(max(_lowest_variance(estimate - form.bias, margin) for margin in upwards))
    high = float(_highest_variance(estimate, downwards))
    assumptions = inequality.noise, form.assumption
    return VarianceInterval(low, high, alpha, estimate, form.bias, name, assumptions)
