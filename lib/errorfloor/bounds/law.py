"""Quantiles of Q = z'Bz for standard normal z and tr B = 1, by inverting its transform."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse

from errorfloor.core.arrays import Array

MOST_DENSE_ROWS = 1500
QUADRATURE_ERROR = 1e-8
# A ray steep enough for the Gaussian core of the transform to decay, and tilted enough for
# exp(-s x) to. The trapezoid rule in the log of the distance then converges geometrically.
STEP = 0.08
RAY = np.exp(np.arange(-30, 40, STEP) + 3j * np.pi / 8)


@dataclass(frozen=True)
class GaussianForm:
    """1 + sum of values * (chi2(df) - df), whose tail probabilities are within `error` of Q's."""

    values: Array
    df: Array
    error: float = QUADRATURE_ERROR

    @classmethod
    def of(cls, block: sparse.csr_array, values: Array, df: Array) -> "GaussianForm":
        """The law for a B that has the eigenvalues of `block`, and each of `values` df times."""
        if (size := block.shape[0]) <= MOST_DENSE_ROWS:
            spectrum = np.linalg.eigvalsh(block.toarray()).clip(min=0)
            return cls(np.r_[spectrum, values], np.r_[np.ones(size), df])
        second, third, fourth = (df @ values**power for power in (2, 3, 4))
        for start in range(0, size, 2000):  # the whole square may not fit in memory
            rows = block[start : start + 2000]
            square = rows @ block
            second += rows.data @ rows.data
            third += square.multiply(rows).sum()
            fourth += square.data @ square.data
        # One chi-square matches three cumulants, and the fourth bounds its Kolmogorov distance.
        m, mismatch = second**2 / (4 * fourth), 1 - third**2 / (second * fourth)
        error = mismatch * m / (4 * math.pi * (m - 1) * (m - 2)) if m > 2 else 1.0
        value, df = np.array([third / second]), np.array([second**3 / third**2])
        return cls(value, df, float(error) + QUADRATURE_ERROR)

    def margin(self, probability: Array, sign: int) -> Array:
        """For each probability, a distance that sign * (Q - 1) passes no more often; or inf."""
        mean, top = float(self.df @ self.values), float(self.values.max())
        sd = math.sqrt(2 * self.df @ self.values**2)
        start = min(2 / sd, 1 / (4 * top)) if sign > 0 else -2 / sd
        steps = abs(start) * RAY
        s = start + steps
        log_terms = np.log(steps / s) - np.log(1 - 2 * np.outer(s, self.values)) @ self.df / 2

        def excess(t: float, level: float) -> float:
            terms = np.exp(log_terms - s * max(mean + sign * t, 0))
            return sign * STEP / math.pi * terms.imag.sum() - level

        def solve(level: float) -> float:
            if level <= QUADRATURE_ERROR:
                return math.inf
            # Laurent and Massart's bound on the quantile keeps the search where the ray is sound.
            far = sd * math.sqrt(-2 * math.log(level)) - (1 + sign) * top * math.log(level)
            return optimize.brentq(excess, -sd / 2, far, args=(level,), xtol=1e-14)

        return np.array([solve(level) for level in probability - self.error])
