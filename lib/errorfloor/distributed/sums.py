"""Sums over the rows of a piece, from which `Parameters` follow for the whole table."""

from dataclasses import dataclass

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.inference.parameters import Parameters


@dataclass(frozen=True)
class Scale:
    """One origin and unit of y for all pieces, so that sums neither cancel nor overflow."""

    centre: float
    unit: float

    @classmethod
    def of(cls, y: Array) -> "Scale":
        # The mean of a constant can be off by rounding.
        return cls(float(np.clip(y.mean(), y.min(), y.max())), float(np.ptp(y)) or 1.0)

    def sums(self, residuals: Array, y: Array) -> Array:
        """The sums of products of 1, e, d^2, d and e^2, for squared residuals e and centred y d."""
        squares, deviations = (residuals / self.unit) ** 2, (y - self.centre) / self.unit
        terms = np.array([np.ones(len(y)), squares, deviations**2, deviations, squares**2])
        return terms @ terms.T

    def parameters(self, sums: Array, pair_variance: float) -> Parameters:
        """What `Parameters.from_rows` gives for the mean squared residual of all the rows."""
        nobs, means, unit = round(sums[0, 0]), sums / sums[0, 0], self.unit
        floor, square, shift = means[0, 1:4]
        central = means[1:4, 1:4] - np.outer(means[0, 1:4], means[0, 1:4])
        # The floor, Var Y and E Y^2 as functions of the three means.
        jacobian = unit**2 * np.array(
            [[1, 0, 0], [0, 1, -2 * shift], [0, 1, 2 * self.centre / unit]]
        )
        covariance = jacobian @ central @ jacobian.T / (nobs - 1)
        covariance[0, 0] = max(covariance[0, 0] + pair_variance, 0.0)

        second, cubes = central[0, 0], means[1, 4]
        third = cubes - 3 * floor * second - floor**3
        fourth = means[4, 4] - 4 * floor * third - 6 * floor**2 * second - floor**4
        varies = second > 1e-6 * floor**2 > 1e-140
        skewness = third / second**1.5 / nobs**0.5 if varies else 0.0
        df = min(2 * nobs * second**2 / fourth, nobs - 1) if varies else nobs - 1
        spread = max(square - shift**2, 0.0) * unit**2
        return Parameters(
            nobs,
            floor * unit**2,
            spread * nobs / (nobs - 1),
            spread + (self.centre + shift * unit) ** 2,
            covariance,
            max(df, 1.0),
            skewness,
        )
