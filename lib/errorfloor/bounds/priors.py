"""Pairs of hypotheses that the data can hardly tell apart.

One is always a zero mean with noise variance v. The other has noise variance (1 - r) v, and may
hide the missing share r in bumps of random height, one at each design point. The *overlap* of a
pair is a lower bound on the integral of min(dP, dQ) over the two laws of the data.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import integrate, special

from errorfloor.bounds.parametric import two_point_overlap
from errorfloor.bounds.search import LARGEST_SHARE
from errorfloor.bounds.setting import Setting, grid_side
from errorfloor.core.arrays import Array, IntArray

# Hessian norm of a bump of height 1 on a grid of step 1.
BUMP_HESSIAN = 16
# The same for a surface that may run from -1 to 1 between rows without a flat stretch at 0.
EXTENSION_HESSIAN = 8
SERIES_TERMS = 512
# The series coefficients of k heights start at about 2^-k, and drown in rounding beyond this.
MOST_HEIGHTS = 30


@dataclass(frozen=True)
class Construction:
    """A pair for each share r up to `largest_share`. A height takes `levels` values; None: any."""

    name: str
    overlap: Callable[[Array], Array]
    largest_share: float
    levels: int | None


@cache
def hermite_heights(levels: int) -> tuple[Array, Array]:
    """Values and probabilities of the law that shares 2 levels - 1 moments with N(0, 1)."""
    heights, weights = special.roots_hermitenorm(levels)
    return heights, weights / weights.sum()


@cache
def _mehler_series(levels: int) -> tuple[Array, Array]:
    """The orders j and coefficients (E He_j(height))^2 / j! that do not vanish."""
    heights, probabilities = hermite_heights(levels)
    orders = 2 * np.arange(levels, levels + SERIES_TERMS)
    previous, current, means = np.zeros(levels), np.ones(levels), []
    for j in range(orders[-1] + 1):
        means.append(probabilities @ current)
        previous, current = current, (heights * current - j**0.5 * previous) / (j + 1) ** 0.5
    return orders.astype(float), np.array(means)[orders] ** 2


def hermite_divergence(share: Array, levels: int) -> Array:
    """Chi-square divergence of sqrt(r) height + sqrt(1 - r) N(0, 1) from N(0, 1).

    Mehler's closed form cancels for small r, so this sums its series. No coefficient exceeds 2
    (Cramér's inequality), which bounds the terms left out: the result never errs low.
    """
    orders, coefficients = _mehler_series(levels)
    left_out = 2 * share ** (orders[-1] + 2) / (1 - share**2)
    return np.exp(np.multiply.outer(np.log(share), orders)) @ coefficients + left_out


def chi_square_overlap(log_moment: Array) -> Array:
    """One minus the bound on the total variation that log(1 + chi-square divergence) gives."""
    return 1 - np.sqrt(np.expm1(np.clip(log_moment, 0, math.log(5)))).clip(max=2) / 2


def bounded_bump_overlap(share: Array, nobs: int, levels: int) -> Array:
    return chi_square_overlap(float(nobs) * np.log1p(hermite_divergence(share, levels)))


def design_overlap(share: Array, tallest: Array, counts: IntArray, levels: int) -> Array:
    """The overlap if each of `counts` rows hides as much as a height of `tallest` allows."""
    heights, probabilities = hermite_heights(levels)
    r = share[:, None]
    hidden = np.minimum(r, (tallest / heights.max()) ** 2)
    a, b = heights[:, None, None, None], heights[:, None, None]
    exponent = hidden * (2 * a * b - r * (a * a + b * b)) / (2 * (1 - r * r))
    excess = np.einsum("a,b,ab...", probabilities, probabilities, np.expm1(exponent.clip(max=700)))
    return chi_square_overlap((np.log1p(excess) - np.log1p(-r * r) / 2) @ counts)


@cache
def mean_largest_square(count: int) -> float:
    """E max of `count` independent squared standard normals."""

    def survival(t: float) -> float:
        return -math.expm1(count * math.log1p(-special.chdtrc(1, t)))

    return integrate.quad(survival, 0, np.inf)[0]


def bumps_in_reach(nobs: int, dim: int) -> int:
    """How many bumps can meet a ball of one grid step around a design point."""
    return min(nobs, 2 * dim**2 + 1)


def gaussian_bump_overlap(share: Array, nobs: int, dim: int, tallest: float) -> Array:
    """The two laws coincide, so the overlap is the chance that the mean stays in the class."""
    reach = bumps_in_reach(nobs, dim)
    # The caps only prevent overflow: the overlap is 1 long before they bind.
    headroom = min(tallest, 1e9) / np.sqrt(share)
    margin = (headroom - math.sqrt(mean_largest_square(reach))).clip(0, 1e9)
    return -np.expm1(-nobs / (2 * reach) * margin**2)


def constructions(nobs: int, setting: Setting) -> list[Construction]:
    """Every construction that is valid in the setting."""
    name = "two Gaussian variances with a zero mean (parametric; exact total variation)"
    pairs = [Construction(name, partial(two_point_overlap, nobs=nobs), LARGEST_SHARE, levels=0)]
    if setting.design == "random":
        return pairs

    # The height, in noise standard deviations, of a bump whose Hessian is at the class's limit.
    step = 1 / grid_side(nobs, setting.dim)
    tallest = setting.hessian * step**2 / (BUMP_HESSIAN * math.sqrt(setting.variance))

    def share_at(height: float) -> float:
        return min(min(tallest / height, 1) ** 2, LARGEST_SHARE)

    # The rate n^(-4/d) needs more than d / 8 levels.
    for levels in range(2, min(max(8, setting.dim // 8 + 2), MOST_HEIGHTS) + 1):
        name = f"random bumps with {levels} Gauss-Hermite heights (chi-square bound)"
        overlap = partial(bounded_bump_overlap, nobs=nobs, levels=levels)
        highest = hermite_heights(levels)[0].max()
        pairs.append(Construction(name, overlap, share_at(highest), levels))
    if setting.function_class == "average":
        name = "random bumps with Gaussian heights (Spokoiny 2002, Theorem 3.4)"
        overlap = partial(gaussian_bump_overlap, nobs=nobs, dim=setting.dim, tallest=tallest)
        highest = math.sqrt(mean_largest_square(bumps_in_reach(nobs, setting.dim)))
        pairs.append(Construction(name, overlap, share_at(highest), levels=None))
    return pairs


def design_constructions(nearest: Array, setting: Setting) -> list[Construction]:
    """The constructions for rows at the distances `nearest` from their nearest neighbours."""
    with np.errstate(over="ignore"):
        tallest = setting.hessian * nearest**2 / (EXTENSION_HESSIAN * math.sqrt(setting.variance))
    # Lower heights are valid too, so rows within 1% of each other share the least of theirs.
    tallest = np.sort(np.where(tallest > 1e-5, tallest.clip(max=4), 0))
    bins = np.floor(100 * np.log(tallest.clip(1e-6)))
    _, first, counts = np.unique(bins, return_index=True, return_counts=True)
    name = "a random surface with {} Gauss-Hermite heights at the rows (chi-square bound)"
    overlap = partial(design_overlap, tallest=tallest[first], counts=counts)
    return [
        Construction(name.format(k), partial(overlap, levels=k), LARGEST_SHARE, k)
        for k in range(2, 6)
    ]
