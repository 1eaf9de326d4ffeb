"""Generated matrices, designs, mean functions and noise laws."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from scipy import sparse, stats

from errorfloor.bounds import QuadraticForm
from errorfloor.bounds.least_favourable import grid_design
from errorfloor.core.arrays import Array
from errorfloor.estimators.local_linear import LocalLinearEstimate
from verification.theory.designs import form_of, local_linear

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
sides = st.sampled_from(["upper", "lower", "both"])


def magnitudes(low: float, high: float) -> st.SearchStrategy[float]:
    """Numbers from `low` to `high`, evenly spread in their logarithm."""
    return st.sampled_from(np.geomspace(high, low, 61).tolist())


@st.composite
def matrices(draw: st.DrawFn) -> Array:
    """From flat spectra to one dominant direction, in any shape."""
    rng, rows, columns = draw(generators), draw(st.integers(1, 40)), draw(st.integers(1, 40))
    rank = min(rows, columns)
    left, right = (np.linalg.qr(rng.standard_normal((size, rank)))[0] for size in (rows, columns))
    spectrum = np.geomspace(1, draw(magnitudes(1e-4, 1)), rank)
    return draw(magnitudes(1e-2, 1e2)) * (left * spectrum) @ right.T


@st.composite
def hollow_matrices(draw: st.DrawFn) -> sparse.csr_array:
    """Symmetric band matrices with a zero diagonal, whose form has variance 1."""
    rng, width = draw(generators), draw(st.integers(1, 4))
    size = width + round(draw(magnitudes(1, 300)))
    unevenness = draw(st.sampled_from([0, 0.5, 5]))
    bands = [1 + unevenness * rng.standard_normal(size - lag) for lag in range(1, width + 1)]
    upper = sparse.diags_array(bands, offsets=range(1, width + 1), shape=(size, size))
    return sparse.csr_array(upper + upper.T) / np.sqrt(4 * upper.power(2).sum())


@st.composite
def designs(draw: st.DrawFn, least: int, most: int) -> Array:
    rng, dim, nobs = draw(generators), draw(st.integers(1, 4)), draw(st.integers(least, most))
    kind = draw(st.sampled_from(["uniform", "grid", "skewed", "uneven units"]))
    if kind == "grid":
        return grid_design(max(3, round(nobs ** (1 / dim))), dim)
    if kind == "skewed":
        return rng.exponential(size=(nobs, dim))
    return rng.random((nobs, dim)) * (10.0 ** np.arange(dim) if kind == "uneven units" else 1)


@st.composite
def unit_curvature_means(draw: st.DrawFn, x: Array) -> Array:
    """An affine function plus a bowl, a saddle or a wave whose Hessian norm is 2 at most."""
    rng, dim = draw(generators), x.shape[1]
    affine = rng.standard_normal() + x @ rng.standard_normal(dim)
    kind = draw(st.sampled_from(["bowl", "saddle", "wave"]))
    if kind == "wave":
        frequency = draw(magnitudes(1, 100)) * rng.standard_normal(dim)
        return affine + 2 * np.cos(x @ frequency) / (frequency @ frequency)
    return affine + x**2 @ (-np.ones(dim) if kind == "bowl" else rng.choice([-1, 1], dim))


@dataclass(frozen=True)
class Regression:
    """The library's fit on a design, and a mean whose curvature is `curvature` at most."""

    fit: LocalLinearEstimate
    standardized: bool
    mean: Array
    curvature: float
    form: QuadraticForm


@st.composite
def regressions(draw: st.DrawFn, least: int = 10, most: int = 60) -> Regression:
    x, standardize = draw(designs(least, most)), draw(st.booleans())
    fit = local_linear(x, draw(st.sampled_from(["variable", "global"])), standardize)
    # Scale the mean so that the bias bound lies on either side of a noise variance near 1.
    curvature = np.sqrt(draw(magnitudes(1e-4, 1e3)) / form_of(fit, x, 1).bias)
    mean = curvature * draw(unit_curvature_means(x))
    return Regression(fit, standardize, mean, curvature, form_of(fit, x, curvature))


@dataclass(frozen=True)
class Noise:
    """A law on finitely many values with mean 0 and variance 1, so its moments are exact."""

    name: str
    values: Array

    @classmethod
    def standardized(cls, name: str, values: Array) -> "Noise":
        return cls(name, (values - values.mean()) / values.std())

    @property
    def kurtosis(self) -> float:
        return max(1.0, float(np.mean(self.values**4)))

    @property
    def sixth_moment(self) -> float:
        return float(np.mean(np.abs(self.values**2 - 1) ** 3))

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        return rng.choice(self.values, shape)

    def __repr__(self) -> str:
        return self.name


QUANTILES = (np.arange(1000) + 0.5) / 1000
noises = st.sampled_from(
    [
        Noise.standardized("rare spikes", np.r_[-1, 1, np.zeros(18)]),
        Noise.standardized("skewed coin", np.r_[1, np.zeros(9)]),
        Noise.standardized("signs", np.array([-1.0, 1.0])),
        Noise.standardized("uniform", QUANTILES),
        Noise.standardized("laplace", stats.laplace.ppf(QUANTILES)),
        Noise.standardized("exponential", stats.expon.ppf(QUANTILES)),
        Noise.standardized("student 7", stats.t.ppf(QUANTILES, 7)),
    ]
)
