"""A confidence interval for the noise variance that holds at the sample size in hand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from errorfloor.bounds import arguments
from errorfloor.bounds.form import QuadraticForm, Units
from errorfloor.bounds.inequalities import Margin, choose
from errorfloor.bounds.result import describe


@dataclass(frozen=True)
class VarianceInterval:
    """An interval for the noise variance. It unpacks as ``low, high``; print it for the rest.

    Attributes
    ----------
    low, high : float
        `high` is infinite when the sample is too small to give one.
    alpha : float
        The interval misses with at most this probability, half of it on each side.
    estimate : float
        The fit's estimate.
    bias : float
        The most that the curvature can add to the estimate's mean.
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
    With uneven noise it says nothing about L*.

    Parameters
    ----------
    results, curvature, units
        As in `QuadraticForm.from_fit`. By default the Hessian norm of the mean is taken to be at
        most ``2 * curvature`` in the units of the data, even if the fit standardised the columns.
    alpha : float
        One minus the confidence level.
    kurtosis : float, optional
        By default the noise is Gaussian and Theorem 3.1 of Spokoiny (2002) applies. Pass an upper
        bound on the kurtosis to allow any noise law, by Cantelli's inequality.

    Returns
    -------
    VarianceInterval
    """
    alpha = arguments.fraction("alpha (0.05 for a 95% interval)", alpha, below=0.5)
    form = QuadraticForm.from_fit(results, curvature, units=units)
    inequality = choose(form, "gaussian" if kurtosis is None else "cantelli", kurtosis, None)
    upwards = inequality.margin(alpha / 2)
    # Anderson's inequality: under Gaussian noise a mean only makes small estimates less likely.
    downwards = upwards._replace(linear=0.0) if kurtosis is None else upwards
    estimate = float(results.estimate.floor)
    return VarianceInterval(
        _lowest_variance(estimate - form.bias, upwards),
        _highest_variance(estimate, downwards),
        alpha,
        estimate,
        form.bias,
        inequality.name,
        (inequality.noise, form.assumption),
    )
