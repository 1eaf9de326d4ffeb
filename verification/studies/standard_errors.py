"""Do the standard errors of the two published estimators match their simulated spread?"""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter

from errorfloor.core.arrays import Array
from errorfloor.core.dependence import Dependence
from errorfloor.core.protocols import Estimate
from errorfloor.core.sample import Sample
from errorfloor.estimators.local_linear import fit_local_linear
from errorfloor.estimators.partition import fit_partition
from errorfloor.inference.moments import RowTable
from verification.studies.writing import table, write

SAMPLES = 600
NOISES = ("Gaussian", "Laplace", "uneven")
CASES = [
    *product(NOISES, (1, 3, 5), ("none", "strong")),
    *product(("clusters", "AR(1)"), (2,), ("none", "strong")),
]
METHODS: dict[str, Callable[[Sample], Estimate]] = {
    "LocalLinear": lambda sample: fit_local_linear(sample, n_jobs=1),
    "Partition, cell size chosen": lambda sample: fit_partition(sample, n_jobs=1),
    "Partition, about 8 rows a cell": lambda sample: fit_partition(
        sample, cell_size=3.6 / round((len(sample) / 8) ** (1 / sample.x.shape[1])), n_jobs=1
    ),
}


def draw(noise: str, dim: int, signal: str, rng: np.random.Generator, nobs: int = 2000) -> Sample:
    """A sample with L* = 1. Clusters come as 100 of 10 rows, whatever `nobs`."""
    x, dependence = rng.random((nobs, dim)), Dependence()
    errors = rng.standard_normal(nobs)
    if noise == "Laplace":
        errors = rng.laplace(scale=0.5**0.5, size=nobs)
    elif noise == "uneven":
        errors *= (0.2 + x[:, 0]) / np.sqrt(0.04 + 0.2 + 1 / 3)
    elif noise == "clusters":
        cluster = np.arange(1000) // 10
        x = rng.random((100, dim))[cluster] + 0.005 * rng.standard_normal((1000, dim))
        errors = (rng.standard_normal(100)[cluster] + rng.standard_normal(1000)) / np.sqrt(2)
        dependence = Dependence(cluster)
    elif noise == "AR(1)":
        errors[1:] *= np.sqrt(1 - 0.7**2)
        errors = lfilter([1], [1, -0.7], errors)
        x[:, 0] = np.arange(nobs) / nobs
        dependence = Dependence.from_time(np.arange(nobs, dtype=float), 12)
    mean = 1 + (signal == "strong") * (3 * np.sin(4 * x[:, 0]) + 4 * x[:, -1])
    return Sample.numeric(mean + errors, x, dependence)


def estimates_and_variances(sample: Sample, fit: Estimate) -> Array:
    """The floor, S* and R^2 (not cut off at 0), over the squares of their `bse`."""
    parameters = RowTable.of(sample, fit).parameters()
    values = *parameters.values[:2], 1 - fit.floor / parameters.variance
    return np.array([values, parameters.covariance.diagonal()])


def simulate(number: int) -> Array:
    """Outcomes of one case, by method, sample, (estimate, variance) and parameter."""
    rng = np.random.default_rng([2015, number])
    drawn = [draw(*CASES[number], rng) for _ in range(SAMPLES)]
    return np.array([[estimates_and_variances(s, f(s)) for s in drawn] for f in METHODS.values()])


def ratios(outcomes: Array) -> pd.DataFrame:
    estimates, variances = outcomes[:, :, 0], outcomes[:, :, 1]
    frame = pd.DataFrame(
        np.sqrt(variances.mean(axis=1)) / estimates.std(axis=1, ddof=1),
        pd.MultiIndex.from_tuples(CASES, names=["noise", "d", "signal"]),
        ["floor", "S*", "R²"],
    )
    frame.insert(0, "mean floor", estimates[..., 0].mean(axis=1))
    return frame


def main() -> None:
    runs = Parallel(-1)(delayed(simulate)(number) for number in range(len(CASES)))
    by_method = zip(METHODS, np.swapaxes(runs, 0, 1), strict=True)
    write(
        "standard_errors",
        "# Standard errors of the published estimators",
        "Written by `python -m verification standard-errors`. The last three columns are the root "
        f"mean square of `bse` over the simulated standard deviation. Each case has {SAMPLES} "
        f"samples, so a ratio has a Monte Carlo error of at least {(2 * SAMPLES) ** -0.5:.3f}. "
        "R² is taken before it is cut off at 0.",
        "The true floor is 1, and the design is uniform with 2000 rows. Uneven noise has a spread "
        "proportional to 0.2 + x₁. Clusters are 100 groups of 10 rows that share half their noise "
        "variance and nearly their features. AR(1) noise has correlation 0.7, time as its first "
        "feature, and a gap of 12 steps. Its strong signal is a fixed trend, which the errors of "
        "R² and S* treat as random.",
        *(f"## {name}\n\n{table(ratios(outcomes))}" for name, outcomes in by_method),
    )
