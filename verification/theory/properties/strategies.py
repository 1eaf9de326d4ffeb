"""Generated matrices, designs, mean functions and noise laws."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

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
def matrices(draw: st.DrawFn, most: int = 40) -> Array:
    """From flat spectra to one dominant direction, in any shape."""
    rng, rows, columns = draw(generators), draw(st.integers(1, most)), draw(st.integers(1, most))
    rank = min(rows, columns)
    left, right = (np.linalg.qr(rng.standard_normal((size, rank)))[0] for size in (rows, columns))
    spectrum = np.geomspace(1, draw(magnitudes(1e-4, 1)), rank)
    return draw(magnitudes(1e-2, 1e2)) * (left * spectrum) @ right.T


@st.composite
def hollow_matrices(draw: st.DrawFn, most: int) -> Array:
    """Symmetric band matrices with a zero diagonal, whose form has variance 1."""
    rng, size = draw(generators), draw(st.integers(2, most))
    entries = 1 + draw(st.sampled_from([0, 0.5, 5])) * rng.standard_normal((size, size))
    upper = np.tril(np.triu(entries, 1), draw(st.integers(1, most)))
    return (upper + upper.T) / (2 * np.linalg.norm(upper))


@st.composite
def designs(draw: st.DrawFn, least: int, most: int) -> Array:
    rng, nobs = draw(generators), draw(st.integers(least, most))
    dim = draw(st.integers(1, min(4, max(1, most // 8))))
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

    x: Array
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
    return Regression(x, fit, standardize, mean, curvature, form_of(fit, x, curvature))


def parabola(nobs: int, bias: float) -> Regression:
    """The case in which Taylor's bound is attained at all but the two end points."""
    x = grid_design(nobs, 1)
    fit = local_linear(x)
    curvature = np.sqrt(bias / form_of(fit, x, 1).bias)
    mean = curvature * x[:, 0] ** 2
    return Regression(x, fit, False, mean, curvature, form_of(fit, x, curvature))


@dataclass(frozen=True)
class Noise:
    """A law on two or three values, with mean 0 and variance 1."""

    values: Array
    probabilities: Array

    @classmethod
    def coin(cls, heads: float) -> "Noise":
        odds = np.sqrt((1 - heads) / heads)
        return cls(np.array([odds, -1 / odds]), np.array([heads, 1 - heads]))

    @classmethod
    def spikes(cls, rate: float) -> "Noise":
        return cls(np.array([-1, 0, 1]) / np.sqrt(rate), np.array([rate / 2, 1 - rate, rate / 2]))

    @property
    def kurtosis(self) -> float:
        return max(1.0, float(self.probabilities @ self.values**4))

    @property
    def moments(self) -> dict[str, float]:
        """What Theorem 3.3 asks for."""
        sixth = float(self.probabilities @ np.abs(self.values**2 - 1) ** 3)
        return {"kurtosis": self.kurtosis, "sixth_moment": sixth + 1e-12}

    def outcomes(self, nobs: int) -> tuple[Array, Array]:
        """Every possible sample, as columns, and the probability of each."""
        choices = np.indices((len(self.values),) * nobs).reshape(nobs, -1)
        return self.values[choices], self.probabilities[choices].prod(axis=0)


noises = magnitudes(0.002, 0.5).map(Noise.coin) | magnitudes(0.002, 0.99).map(Noise.spikes)
