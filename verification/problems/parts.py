"""Designs, means and noises that several problems share."""

from functools import cache
from typing import NamedTuple

import numpy as np
import statsmodels.datasets
from numpy import pi, sin
from numpy.random import Generator
from scipy.signal import lfilter

from errorfloor.core.arrays import Array, IntArray


class FloorSample(NamedTuple):
    x: Array
    y: Array
    floor: float  # the true L* = E Var(Y | X)
    noise: Array
    groups: IntArray | None = None
    time: Array | None = None

    @property
    def oracle(self) -> float:
        """The mean squared noise of this sample: what knowing the mean would give."""
        return float(np.mean(self.noise**2))


def correlated(rng: Generator, n: int, d: int, rho: float) -> Array:
    lags = np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    return rng.standard_normal((n, d)) @ np.linalg.cholesky(rho**lags).T


def friedman(x: Array) -> Array:
    return 10 * sin(pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


def sample(x: Array, mean: Array, noise: Array, floor: float) -> FloorSample:
    return FloorSample(x, mean + noise, floor, noise)


def gaussian(rng: Generator, x: Array, mean: Array, sigma: float) -> FloorSample:
    return sample(x, mean, sigma * rng.standard_normal(len(x)), sigma**2)


@cache
def real_table(name: str) -> Array:
    """The regressors of a data set that ships with statsmodels."""
    return getattr(statsmodels.datasets, name).load_pandas().exog.to_numpy(float)


def real_design(rng: Generator, name: str, n: int) -> tuple[Array, Array]:
    """Rows drawn with replacement from a real table: as they are, and standardised."""
    table = real_table(name)
    x = table[rng.integers(len(table), size=n)]
    return x, (x - table.mean(axis=0)) / table.std(axis=0)


def clustered(rng: Generator, n: int, d: int) -> tuple[Array, Array, IntArray]:
    """Clusters of 10 rows that nearly share their features and share half of unit noise."""
    groups = np.arange(n) // 10
    x = rng.random((groups[-1] + 1, d))[groups] + 0.01 * rng.standard_normal((n, d))
    noise = (rng.standard_normal(groups[-1] + 1)[groups] + rng.standard_normal(n)) / 2**0.5
    return x, noise, groups


def autoregressive(rng: Generator, n: int, rho: float) -> Array:
    """A stationary AR(1) series of unit variance."""
    shocks = rng.standard_normal(n)
    shocks[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks)
