"""One pass of contrasts over the sample, and what it shows of its own bias."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.estimators.kernel.haze import Haze, find_haze
from errorfloor.estimators.kernel.recipe import Recipe
from errorfloor.estimators.kernel.stretch import Stretch

CHECKED_STRETCHES = 2


@dataclass(frozen=True)
class Pass:
    """The contrasts of y with their `weights`, and averages of what their stretches measure."""

    recipe: Recipe
    residuals: Array
    weights: Array
    overlap: float
    expected_bias: float
    haze: Haze

    @classmethod
    def run(cls, recipe: Recipe, look_for_haze: bool = True) -> "Pass":
        checked = {blocks[0][0] for blocks in recipe.thinned(CHECKED_STRETCHES).stretches}

        def measure(stretch: Stretch) -> tuple[Array, Array, float, float, Haze | None]:
            residuals = stretch.apply(stretch.sample.y)
            wanted = look_for_haze and stretch.rows[0] in checked
            haze = find_haze(stretch, residuals) if wanted else None
            return residuals, stretch.weights(), stretch.overlap(), stretch.expected_bias, haze

        parts, weights, overlaps, biases, hazes = zip(*recipe.map(measure), strict=True)
        found = np.array([haze for haze in hazes if haze is not None] or [(0.0, 0.0)])
        haze = Haze(found[:, 0].mean() * len(found) ** 0.5, found[:, 1].mean())
        by_row = recipe.gather(parts), recipe.gather(weights)
        return cls(recipe, *by_row, np.mean(overlaps), np.mean(biases), haze)

    @cached_property
    def floor(self) -> float:
        return float(np.mean(self.residuals**2))

    def sharper(self, factor: float) -> "Pass":
        """A pass over a few stretches with less smoothing: less bias, more variance."""
        recipe = self.recipe.thinned(CHECKED_STRETCHES)
        return Pass.run(replace(recipe, smoothing=recipe.smoothing / factor), look_for_haze=False)

    def drift(self, sharper: "Pass") -> tuple[float, float]:
        """How far the estimate falls in the sharper pass, and the standard error of that."""
        rows = sharper.recipe.rows
        change = (self.residuals[rows] ** 2 - sharper.residuals[rows] ** 2) / len(rows)
        variance = self.recipe.sample.dependence.rows(rows).covariance(change - change.mean())
        return float(change.sum()), float(np.sqrt(variance * sharper.overlap))
