"""Spokoiny's variable-bandwidth estimator on a regular grid, in closed form.

A point with k >= 1 coordinates off the boundary gets the k-dimensional Laplacian as its contrast.
Only the 2^d corners need a wider ball. Sums over the grid are therefore binomial means over k,
which stay accurate on grids far too large to build.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from errorfloor.bounds import arguments
from errorfloor.bounds.inequalities import gaussian
from errorfloor.bounds.result import Bound
from errorfloor.bounds.setting import Loss, Setting, complete_side
from errorfloor.core.arrays import Array

SMALLEST_SIDE = 3


@dataclass(frozen=True)
class GridBounds:
    """Lemma 3.1 of Spokoiny (2002) with explicit constants. Print it to see all three.

    Attributes
    ----------
    bias, trace_b2, norm_b : Bound
        Upper bounds on the bias over F(2, L), on tr(B^2) and on the spectral norm of B.
    """

    bias: Bound
    trace_b2: Bound
    norm_b: Bound

    def __str__(self) -> str:
        return f"{self.bias.headline}\n{self.trace_b2.headline}\n{self.norm_b}"


def _inner_counts(side: int, axes: int) -> tuple[Array, Array]:
    """The numbers k of coordinates off the boundary, and the share of points with each."""
    k = np.arange(axes + 1.0)
    log_choose = -np.log(axes + 1) - special.betaln(k + 1, axes - k + 1)
    return k, np.exp(log_choose + k * np.log1p(-2 / side) + (axes - k) * np.log(2 / side))


def _bias_constant(side: int, dim: int) -> float:
    """Delta^2 in units of L^2 step^4."""
    k, share = _inner_counts(side, dim)
    corner = 24 if dim == 1 else 36 / (1 + 4 / dim + 2 / (dim * (dim - 1)))
    return float(share[0] * corner + share @ (2 * k / (2 * k + 1)))


def _norm_constant(side: int, dim: int) -> float:
    """A bound on n ||B||: Schur's test for the Laplacians, plus the corners that can overlap."""
    k = np.arange(dim + 1)
    laplacians = np.max(8 * k / (2 * k + 1) + 2 * (dim - k) / (2 * k + 3))
    corners_on_one_point = 2 if dim == 1 else 4 if side == SMALLEST_SIDE else 1
    return float(laplacians) + corners_on_one_point


def _trace_constant(side: int, dim: int) -> float:
    """A bound on n tr(B^2), the mean over contrasts of their squared correlations with all others.

    Pairs of Laplacians are counted exactly, by the one or two axes in which their centres differ;
    k counts the inner coordinates on the other axes. Pairs with a corner are bounded by the norm.
    """

    def length2(k: Array) -> Array:
        return 2 * k * (2 * k + 1)

    # Steps along one axis, per point: between inner points, off the boundary, and inner by two.
    inner, edge, double = 2 * (side - 3) / side, 2 / side, 2 * max(side - 4, 0) / side
    corners = _inner_counts(side, dim)[1][0]

    k, share = _inner_counts(side, dim - 1)
    one_axis = share @ (
        inner * (4 * (k + 1) / length2(k + 1)) ** 2
        + 2 * edge * 2 * k / (2 * k + 1) / length2(k + 1)
        + double / length2(k + 1) ** 2
    )
    k, share = _inner_counts(side, max(dim - 2, 0))
    two_axes = share @ (
        (2 * inner / length2(k + 2)) ** 2
        + 4 * inner * edge / (length2(k + 2) * length2(k + 1))
        + 2 * (edge / length2(k + 1)) ** 2
    )
    laplacians = 1 - corners + dim * one_axis + dim * (dim - 1) / 2 * two_axes
    norm = _norm_constant(side, dim)
    return min(float(laplacians + 2 * norm * corners), norm)  # tr(B^2) <= ||B|| tr(B)


def grid_bounds(nobs: int, dim: int, curvature: float) -> GridBounds:
    """Bias and variance factors of Spokoiny's estimator on a complete grid in the unit cube.

    Parameters
    ----------
    nobs, dim : int
        Rows and columns. `nobs` must be ``m**dim`` with m >= 3, and the step is 1 / m.
    curvature : float
        The L of F(2, L): the Hessian norm of the mean is at most 2L.

    Returns
    -------
    GridBounds
    """
    nobs, dim = arguments.count("nobs", nobs), arguments.count("dim", dim)
    curvature = arguments.curvature(curvature)
    side = complete_side(nobs, dim, SMALLEST_SIDE)
    grid = f"the variable-bandwidth estimator on the {side}^{dim} grid of step 1/{side}"
    means = f"a mean in F(2, L): Hessian norm at most 2L = {2 * curvature:.6g} everywhere"
    source = "Spokoiny (2002), Lemma 3.1, with explicit constants", (grid, means)
    bias = (curvature * (1 / side) ** 2) ** 2 * _bias_constant(side, dim)
    return GridBounds(
        Bound(bias, "Upper bound on the bias, Delta^2", *source),
        Bound(_trace_constant(side, dim) / nobs, "Upper bound on tr(B^2)", *source),
        Bound(_norm_constant(side, dim) / nobs, "Upper bound on ||B||", *source),
    )


def guaranteed_risk(nobs: int, setting: Setting) -> Bound:
    grid = grid_bounds(nobs, setting.dim, setting.curvature)
    bias, norm_b, variance = grid.bias.value, grid.norm_b.value, setting.variance
    spread = math.sqrt(2 * grid.trace_b2.value)
    rmse = math.hypot(bias, 2 * math.sqrt(variance * norm_b * bias), variance * spread)
    risk, step = math.prod([rmse] * setting.power), "the Gaussian bias and variance"
    if setting.loss == "deviation":
        exponential = gaussian(spread, norm_b, bias).radius(setting.probability, variance, "both")
        markov = rmse / math.sqrt(setting.probability)
        risk, step = min((exponential, "Theorem 3.1"), (markov, "Markov's inequality"))
    quantity = f"Upper bound on the worst-case {setting.risk_name} of Spokoiny's estimator"
    construction = f"{grid.bias.construction}, then {step}"
    return Bound(risk, quantity, construction, setting.assumptions(nobs))


def risk_upper_bound(
    nobs: int,
    dim: int,
    *,
    curvature: float,
    variance: float = 1.0,
    loss: Loss = "absolute",
    probability: float | None = None,
) -> Bound:
    """A bound on the worst-case error over F(2, L) of Spokoiny's estimator on a complete grid.

    `grid_bounds` describes the first three arguments, and `minimax_lower_bound` the others.
    """
    setting = Setting.checked(dim, "grid", variance, curvature, loss, "uniform", probability)
    return guaranteed_risk(arguments.count("nobs", nobs), setting)
