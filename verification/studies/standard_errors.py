"""Do the standard errors of the two published estimators match their simulated spread?

Run with ``python -m verification.studies.standard_errors [samples]``.
"""

import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import lfilter

from errorfloor.arrays import Array
from errorfloor.estimators.dependence import Dependence
from errorfloor.estimators.estimate import Estimate
from errorfloor.estimators.local_linear import fit_local_linear
from errorfloor.estimators.partition import fit_partition
from errorfloor.estimators.sample import Sample

REPORT = Path(__file__).parents[2] / "reports" / "standard_errors.md"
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
    """The floor, R^2 and S*, over their variances by the delta method."""
    y, error = sample.y, fit.error
    squares, variance = (y - y.mean()) ** 2, y.var()
    terms = np.column_stack([error.influence, (squares - variance) / len(y), y**2 / len(y)])
    covariance = sample.dependence.covariance(terms - terms.mean(axis=0))
    covariance[0, 0] += error.pair_variance
    slopes = np.array([[1, 0, 0], [-1 / variance, fit.floor / variance**2, 0], [-1, 0, 1]])
    values = [fit.floor, 1 - fit.floor / variance, np.mean(y**2) - fit.floor]
    return np.array([values, np.diag(slopes @ covariance @ slopes.T)])


def simulate(number: int, samples: int) -> Array:
    """Outcomes of one case, by method, sample, (estimate, variance) and parameter."""
    rng = np.random.default_rng([2002, number])
    drawn = [draw(*CASES[number], rng) for _ in range(samples)]
    return np.array([[estimates_and_variances(s, f(s)) for s in drawn] for f in METHODS.values()])


def _table(outcomes: Array) -> list[str]:
    ratios = np.sqrt(outcomes[:, :, 1].mean(axis=1)) / outcomes[:, :, 0].std(axis=1, ddof=1)
    lines = ["| Noise | d | Signal | Mean floor | Floor | R² | S* |", "|---" * 7 + "|"]
    for case, floors, ratio in zip(CASES, outcomes[:, :, 0, 0], ratios, strict=True):
        mean = f"{floors.mean():.3f} ± {floors.std() / np.sqrt(len(floors)):.3f}"
        cells = [*map(str, case), mean, *(f"{r:.2f}" for r in ratio)]
        lines.append(f"| {' | '.join(cells)} |")
    medians = " | ".join(f"{r:.2f}" for r in np.median(ratios, axis=0))
    return [*lines, f"| median | | | | {medians} |"]


def main(samples: int = 150, n_jobs: int = -1) -> None:
    """Run every case and write the report."""
    runs = Parallel(n_jobs)(delayed(simulate)(number, samples) for number in range(len(CASES)))
    lines = [
        "# Standard errors of the published estimators",
        "",
        f"Made by `python -m verification.studies.standard_errors {samples}`.",
        "",
        "The last three columns are the root mean square of the standard error over the simulated",
        f"standard deviation. Each case has {samples} samples, so a ratio has a Monte Carlo error",
        f"of at least {(2 * samples) ** -0.5:.3f}. The true floor is 1, and the design is uniform",
        "with 2000 rows. Uneven noise has a spread proportional to 0.2 + x₁. Clusters are 100",
        "groups of 10 rows that share half their noise variance and nearly their features. AR(1)",
        "noise has correlation 0.7, time as its first feature, and a gap of 12 steps. Its",
        "strong signal is a fixed trend, which the errors of R² and S* treat as random.",
    ]
    for name, outcomes in zip(METHODS, np.swapaxes(runs, 0, 1), strict=True):
        lines += ["", f"## {name}", "", *_table(outcomes)]
    REPORT.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
