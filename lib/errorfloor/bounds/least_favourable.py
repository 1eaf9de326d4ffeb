"""The random functions behind the lower bound, as data to try an estimator on."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from errorfloor.bounds import arguments
from errorfloor.bounds.minimax import as_bound, hardest_pair
from errorfloor.bounds.priors import constructions, hermite_heights
from errorfloor.bounds.result import LowerBound
from errorfloor.bounds.setting import FunctionClass, Loss, Setting, complete_side
from errorfloor.core.arrays import Array

Heights = Literal["bounded", "gaussian"]
MOST_COORDINATES = 10**9


def grid_design(side: int, dim: int) -> Array:
    """The centres of the side^dim equal cubes that fill the unit cube."""
    return (np.indices((side,) * dim).reshape(dim, -1).T + 0.5) / side


def bump_profile(t: Array) -> Array:
    """Falls from 1 at t = 0 to 0 at t = 1, flat at both ends, with the least curvature that can."""
    return np.where(t < 0.5, 1 - 2 * t**2, 2 * (1 - t).clip(min=0) ** 2)


@dataclass(frozen=True)
class BumpFunction:
    """A radial bump in each cube of a grid, with `heights` of shape (m,) * d. Call it on rows."""

    heights: Array

    def __call__(self, x: ArrayLike) -> Array:
        side, dim = len(self.heights), self.heights.ndim
        steps = np.asarray(x, dtype=float) * side
        if steps.shape[-1:] != (dim,) or not np.isfinite(steps).all():
            raise ValueError(f"x must be finite, of shape (..., {dim}), got shape {steps.shape}.")
        cube = np.floor(steps).clip(0, side - 1).astype(np.intp)
        distance = np.linalg.norm(steps - cube - 0.5, axis=-1)
        return self.heights[tuple(np.moveaxis(cube, -1, 0))] * bump_profile(2 * distance)


class Draw(NamedTuple):
    """A data set, with the mean function and the noise variance that made it."""

    x: Array
    y: Array
    mean: BumpFunction
    variance: float


@dataclass(frozen=True)
class LeastFavourablePair:
    """Two priors whose data look alike although their noise variances differ.

    Under at least one of them, every estimator's risk is at least `bound`.

    Attributes
    ----------
    x : ndarray, shape (n, d)
        The grid. It is read-only, because all draws share it.
    variance, gap : float
        The noise variance under a zero mean, and how much of it the other prior moves into bumps.
    levels : int or None
        How many values a bump's height can take; None for Gaussian heights.
    bound : LowerBound
    """

    x: Array
    variance: float
    gap: float
    levels: int | None
    bound: LowerBound

    def draw(self, *, bumps: bool, rng: np.random.Generator | int | None = None) -> Draw:
        """A data set from the prior with `bumps` and less noise, or from that with a zero mean."""
        rng = np.random.default_rng(rng)
        nobs, dim = self.x.shape
        if self.levels is None:
            unit_heights = rng.standard_normal(nobs)
        else:
            values, probabilities = hermite_heights(self.levels)
            unit_heights = rng.choice(values, nobs, p=probabilities)
        hidden = self.gap if bumps else 0.0
        heights = math.sqrt(hidden) * np.asarray(unit_heights)
        y = heights + rng.normal(0, math.sqrt(self.variance - hidden), nobs)
        mean = BumpFunction(heights.reshape((round(nobs ** (1 / dim)),) * dim))
        return Draw(self.x, y, mean, self.variance - hidden)

    def __str__(self) -> str:
        return (
            f"Noise variance {self.variance:.6g} with a zero mean, or "
            f"{self.variance - self.gap:.6g} with bumps\n{self.bound}"
        )


def least_favourable_pair(
    nobs: int,
    dim: int,
    *,
    curvature: float,
    variance: float = 1.0,
    loss: Loss = "absolute",
    function_class: FunctionClass = "uniform",
    probability: float | None = None,
    heights: Heights = "bounded",
) -> LeastFavourablePair:
    """The random bumps of Theorem 3.4 of Spokoiny (2002), scaled to do the most harm.

    Parameters
    ----------
    nobs, dim : int
        Rows and columns. `nobs` must be ``m**dim`` with m >= 2.
    curvature, variance, loss, function_class, probability
        As in `minimax_lower_bound`.
    heights : {"bounded", "gaussian"}
        Bounded heights keep every draw inside the class. Gaussian heights are the paper's. They
        need ``function_class="average"``, and a draw is then inside with high probability.

    Returns
    -------
    LeastFavourablePair
    """
    arguments.option("heights", heights, Heights)
    nobs, curvature = arguments.count("nobs", nobs), arguments.positive("curvature", curvature)
    setting = Setting.checked(dim, "grid", variance, curvature, loss, function_class, probability)
    if heights == "gaussian" and function_class == "uniform":
        raise ValueError(
            "Gaussian heights are unbounded and so leave the uniform class. "
            "Pass function_class='average' or heights='bounded'."
        )
    side = complete_side(nobs, setting.dim, least=2)
    if nobs * setting.dim > MOST_COORDINATES:
        raise ValueError(
            f"The {side}^{dim} grid is too large to hold in memory. "
            "Use a smaller one, or minimax_lower_bound for the bound alone."
        )
    bumps = constructions(nobs, setting)[1:]
    candidates = [each for each in bumps if (each.levels is None) == (heights == "gaussian")]
    risk, share, family = hardest_pair(candidates, setting)
    x = grid_design(side, setting.dim)
    x.flags.writeable = False
    bound = as_bound(risk, family.name, nobs, setting)
    return LeastFavourablePair(x, setting.variance, share * setting.variance, family.levels, bound)
