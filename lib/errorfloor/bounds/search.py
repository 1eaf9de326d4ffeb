"""One-dimensional searches that work over hundreds of orders of magnitude."""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize

from errorfloor.core.arrays import Array

SMALLEST_SHARE, LARGEST_SHARE = 1e-150, 1 - 1e-12


def least_integer(holds: Callable[[int], bool], start: int = 1) -> int:
    """The first integer from `start` on at which a monotone condition holds."""
    fails, passes = start - 1, start
    while not holds(passes):
        fails, passes = passes, 2 * passes
    while passes - fails > 1:  # `bisect` stops at 2^63
        middle = (fails + passes) // 2
        fails, passes = (fails, middle) if holds(middle) else (middle, passes)
    return passes


def first_below(falling: Callable[[float], float], target: float, scale: float = 1.0) -> float:
    """Where a non-increasing function on [0, inf) comes down to `target`; inf if it never does."""
    if falling(0.0) <= target:
        return 0.0
    if falling(scale * math.exp(100)) > target:
        return math.inf
    power = optimize.brentq(lambda t: falling(scale * math.exp(t)) - target, -100, 100, maxiter=500)
    return scale * math.exp(power)


def best_share(risk: Callable[[Array], Array], high: float = LARGEST_SHARE) -> tuple[float, float]:
    """The largest risk found up to `high`, and its share. Every share gives a true bound."""
    low = SMALLEST_SHARE
    for _ in range(13):  # each pass narrows the range 16-fold, down to rounding
        shares = np.geomspace(low, high, 33)
        risks = risk(shares)
        best = int(risks.argmax())
        low, high = shares[max(best - 1, 0)], shares[min(best + 1, 32)]
    return float(risks[best]), float(shares[best])
