"""Deviation inequalities for a quadratic form, in one shape.

Each says that, at every level t >= 0 and for either sign, the error passes
``offset(sigma) + t * slope(sigma)`` with at most ``probability(t)``. Only an error upwards also
gets the bias added to that threshold.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy import optimize

from errorfloor.bounds import arguments
from errorfloor.bounds.form import QuadraticForm
from errorfloor.bounds.search import first_below
from errorfloor.core.arrays import Array

Method = Literal["gaussian", "centred", "moments", "cantelli"]
Side = Literal["both", "upper", "lower"]

BERRY_ESSEEN = 0.56  # Shevtsova (2010), for summands that need not share one law
# Lindeberg's swap: a spline step has |g'''| / 6 = 32 / 6, each of two laws adds a slope cubed of 8.
LINDEBERG = 256 / 3

FIXED = "the design is held fixed"
GAUSSIAN_NOISE = f"independent Gaussian noise of one variance; {FIXED}"


class Margin(NamedTuple):
    """The function ``linear * sigma + square * sigma**2`` of the noise standard deviation."""

    linear: float = 0.0
    square: float = 0.0

    def at(self, variance: float) -> float:
        return self.linear * math.sqrt(variance) + self.square * variance


@dataclass(frozen=True)
class Inequality:
    name: str
    noise: str
    bias: float
    offset: Margin
    slope: Margin
    probability: Callable[[float], float]

    def tail(self, radius: float, variance: float, side: Side) -> float:
        slope = self.slope.at(variance)

        def beyond(bias: float) -> float:
            excess = radius - bias - self.offset.at(variance)
            if excess < 0:
                return 1.0
            return self.probability(excess / slope) if slope > 0 else 0.0

        biases = {"upper": [self.bias], "lower": [0.0], "both": [self.bias, 0.0]}[side]
        return min(1.0, sum(map(beyond, biases)))

    def radius(self, probability: float, variance: float, side: Side) -> float:
        scale = self.bias + self.slope.at(variance)
        return first_below(lambda radius: self.tail(radius, variance, side), probability, scale)

    def margin(self, probability: float) -> Margin:
        """The threshold, less the bias, that one sign passes with at most this probability."""
        level = first_below(self.probability, probability)
        if math.isinf(level):
            return Margin(0.0, math.inf)
        return Margin(*(a + level * b for a, b in zip(self.offset, self.slope, strict=True)))


def chaos_tail(level: float, spread: float, norm_b: float) -> float:
    """Tail of the centred Gaussian quadratic part at `level` standard deviations."""
    return math.exp(-level * level / 4) + math.exp(-level * spread / (6 * norm_b))


def invariance_error(row_squares: Array, scale: float, kurtosis: float) -> float:
    """Proposition 4.1's remainder at a shift of 1, for unit variance. It falls as shift^-3."""
    return LINDEBERG * max(3, kurtosis) ** 1.5 * float(np.sum((row_squares / scale**2) ** 1.5))


def gaussian(spread: float, norm_b: float, bias: float) -> Inequality:
    """It stays true if any argument is replaced by an upper bound."""
    return Inequality(
        "Spokoiny (2002), Theorem 3.1",
        GAUSSIAN_NOISE,
        bias,
        Margin(),
        Margin(math.sqrt(2 * norm_b * bias), spread),
        lambda level: math.exp(-level * level / 4) + chaos_tail(level, spread, norm_b),
    )


def cantelli(form: QuadraticForm, kurtosis: float) -> Inequality:
    squares = (kurtosis - 1) * np.sum(form.diagonal**2) + 2 * np.sum(form.off_diagonal_squares)
    sd = Margin(2 * math.sqrt(form.norm_b * form.bias), math.sqrt(squares))
    noise = f"independent noise of one variance and kurtosis at most {kurtosis:g}; {FIXED}"
    name = "Cantelli's inequality"
    return Inequality(name, noise, form.bias, Margin(), sd, lambda level: 1 / (1 + level * level))


def moments(form: QuadraticForm, kurtosis: float, sixth_moment: float) -> Inequality:
    """The level is the factor of sigma^2, shared at best between the paper's gamma and delta."""
    diagonal_sd = math.sqrt((kurtosis - 1) * np.sum(form.diagonal**2))
    linear_error = form.norm_b / form.spread
    # Noise of constant size leaves the diagonal nothing to vary.
    cubes = float(np.sum((form.diagonal / diagonal_sd) ** 3)) if diagonal_sd > 0 else 0.0
    diagonal_error = BERRY_ESSEEN * sixth_moment * cubes
    swap_error = invariance_error(form.off_diagonal_squares, form.spread, kurtosis)

    def probability(level: float) -> float:
        def rest(log_part: float) -> float:
            gamma = math.exp(log_part) * level / (form.spread + diagonal_sd)
            delta = -math.expm1(log_part) * level / form.spread
            swap = swap_error / max(delta, 1e-50) ** 3
            return math.exp(-gamma * gamma / 2) + chaos_tail(gamma, form.spread, form.norm_b) + swap

        # Any split is valid. A gamma beyond 4,000 has no exponential tail left to remove.
        widest = min(math.log(4000 * (form.spread + diagonal_sd) / max(level, 1e-50)), 0)
        best = optimize.minimize_scalar(rest, bounds=(widest - 9, widest), method="bounded")
        return linear_error + diagonal_error + float(best.fun)

    return Inequality(
        "Spokoiny (2002), Theorem 3.3, with explicit constants",
        f"independent noise of one law, with kurtosis exactly {kurtosis:g} and "
        f"E|noise^2 / variance - 1|^3 at most {sixth_moment:g}; {FIXED}",
        form.bias,
        Margin(linear=2 * math.sqrt(form.spread * form.bias)),
        Margin(square=1.0),
        probability,
    )


def choose(
    form: QuadraticForm, method: Method, kurtosis: float | None, sixth_moment: float | None
) -> Inequality:
    """The named inequality, once it is clear that it uses exactly the moments given."""
    arguments.option("method", method, Method)
    if not isinstance(form, QuadraticForm):
        raise TypeError(
            f"form must be a QuadraticForm, got {type(form).__name__}. "
            "Build one with QuadraticForm.from_fit or QuadraticForm.from_matrix."
        )
    for name, value, users in (
        ("kurtosis", kurtosis, ("cantelli", "moments")),
        ("sixth_moment", sixth_moment, ("moments",)),
    ):
        if value is None and method in users:
            raise ValueError(f"method={method!r} needs the noise's {name}. Pass {name}=.")
        if value is not None and method not in users:
            raise ValueError(f"method={method!r} makes no use of {name}. Use method={users[0]!r}.")
    if method == "gaussian":
        return gaussian(form.spread, form.norm_b, form.bias)
    if method == "centred":
        name = "Spokoiny (2002), Lemma 4.3: the deviation from the form's own mean"
        return replace(gaussian(form.spread, form.norm_b, form.bias), name=name, bias=0.0)
    kurtosis = arguments.at_least("kurtosis (3 for Gaussian noise)", kurtosis, 1)
    if method == "cantelli":
        return cantelli(form, kurtosis)
    # Lyapunov's inequality: no law has a smaller one.
    least = (kurtosis - 1) ** 1.5 * (1 - 1e-12)
    return moments(form, kurtosis, arguments.at_least("sixth_moment", sixth_moment, least))
