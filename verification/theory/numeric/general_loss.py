"""Theorem 3.2: the scaled risk stays bounded for every loss that grows slower than exponentials."""

from functools import cache
from itertools import product

import numpy as np
from scipy import special

from errorfloor import bounds
from errorfloor.bounds.inequalities import gaussian
from errorfloor.bounds.least_favourable import grid_design
from errorfloor.core.arrays import Array
from verification.theory.check import Kind, check, planted, tightened, wrong
from verification.theory.designs import local_linear
from verification.theory.exact_law import GaussianFormLaw

LOSSES = {
    "x^2": np.square,
    "x^4": lambda x: x**4,
    "bounded": lambda x: x**2 / (100 + x**2),
    "nearly exponential": lambda x: np.exp((1 + x**2) ** 0.25) - np.e,
}


def risk_limits(loss, errors: Array, tails: Array) -> tuple[float, float]:
    """Lower and upper sums for E loss(|error|), from tails at `errors` that run from 0 far out."""
    steps = np.diff(loss(errors))
    return float(steps @ tails[1:]), float(steps @ tails[:-1])


@cache
def exact_case(nobs: int, dim: int, curvature: float) -> tuple[float, float, Array, Array]:
    """D, N*, and the tails of the error over the rate, for a bowl on a line or at random."""
    x = grid_design(nobs, 1) if dim == 1 else np.random.default_rng(dim).random((nobs, dim))
    fit = local_linear(x)
    a = fit.contrasts.toarray()
    law = GaussianFormLaw.of(a, a @ (curvature * np.sum(x**2, axis=1)))
    errors = np.linspace(0, law.mean - 1 + 12 * np.sqrt(2 * fit.trace_b2), 41)
    tails = np.array([min(law.above(1 + e + 1e-9) + law.below(1 - e - 1e-9), 1) for e in errors])
    bias = curvature**2 * fit.curvature_bias * nobs ** (4 / dim)
    return bias, nobs * fit.trace_b2, errors * nobs ** min(1 / 2, 4 / dim), tails


@check("Theorem 3.2", Kind.NUMERIC, tightened("scale of C(D, N*, w)", 7.7))
def risk_is_within_the_constant(factor: float = 1) -> None:
    """For four losses and d = 1, 4, 8 and 12, the exact scaled risk is at most the constant
    C(D, N*, w) that the proof gives."""
    gamma = np.r_[0, np.geomspace(0.01, 2000, 600)]
    proved = np.minimum(1, 4 * np.exp(-(gamma**2) / 4) + 2 * np.exp(-gamma * np.sqrt(2) / 6))
    for case, loss in product(((120, 1, 0), (60, 4, 1), (80, 8, 1), (80, 12, 1)), LOSSES.values()):
        d, count, errors, tails = exact_case(*case)
        slope = np.sqrt(d) * (4 * count) ** 0.25 + np.sqrt(2 * count)
        limit = risk_limits(loss, np.r_[0, d + slope * gamma] / factor, np.r_[1, proved])[0]
        assert risk_limits(loss, errors, tails)[1] <= limit


@check("Theorem 3.2", Kind.NUMERIC, wrong("a variance 20% lower", variance=0.8 * 35 / 9))
def scaled_risk_has_a_limit(variance: float = 35 / 9) -> None:
    """On a line of 120 points, the exact scaled risk for each loss is within 15% of its limit, the
    risk of a normal error of variance 35/9."""
    errors, tails = exact_case(120, 1, 0)[2:]
    normal = 2 * special.ndtr(-errors / np.sqrt(variance))
    for loss in LOSSES.values():
        exact, limit = (np.mean(risk_limits(loss, errors, each)) for each in (tails, normal))
        assert abs(exact / limit - 1) < 0.15


@check(
    "Theorem 3.2",
    Kind.NUMERIC,
    planted("a rate of n^(-4.1/d)", bounds.minimax_rate, "4 / dim)", "4.1 / dim)"),
    planted("a rate of n^(-0.51)", bounds.minimax_rate, "min(1 / 2,", "min(0.51,"),
)
def scaled_risk_does_not_grow() -> None:
    """For the same losses, the risk that the library's tail bound allows, in units of the rate,
    does not grow between grids of 10^6 and 10^12 points an axis, for d = 1, 8, 9 and 20."""
    errors = np.linspace(0, 80, 161)
    for dim in (1, 8, 9, 20):
        tails = []
        for nobs in (10 ** (6 * dim), 10 ** (12 * dim)):
            grid, rate = bounds.grid_bounds(nobs, dim, 2), bounds.minimax_rate(nobs, dim).value
            bound = gaussian((2 * grid.trace_b2.value) ** 0.5, grid.norm_b.value, grid.bias.value)
            tails.append(np.array([bound.tail(rate * e, 1, "both") for e in errors]))
        for loss in LOSSES.values():
            small, large = (risk_limits(loss, errors, each)[1] for each in tails)
            assert large <= 1.01 * small
