"""The error that Spokoiny's estimator is sure not to exceed on a grid."""

import math

from errorfloor.bounds import arguments
from errorfloor.bounds.grid import grid_bounds
from errorfloor.bounds.inequalities import gaussian
from errorfloor.bounds.result import Bound
from errorfloor.bounds.setting import Loss, Setting


def guaranteed_risk(nobs: int, setting: Setting) -> Bound:
    grid = grid_bounds(nobs, setting.dim, setting.curvature)
    bias, norm_b, variance = grid.bias.value, grid.norm_b.value, setting.variance
    spread = math.sqrt(2 * grid.trace_b2.value)
    rmse = math.hypot(bias, 2 * math.sqrt(variance * norm_b * bias), variance * spread)
    risk, step = rmse, "the Gaussian bias and variance"
    if setting.loss == "squared":
        risk = rmse * rmse
    if setting.loss == "deviation":
        exponential = gaussian(spread, norm_b, bias).radius(setting.probability, variance, "both")
        markov = rmse / math.sqrt(setting.probability)
        risk, step = min((exponential, "Theorem 3.1"), (markov, "Markov's inequality"))
    return Bound(
        risk,
        f"Upper bound on the worst-case {setting.risk_name} of Spokoiny's estimator",
        f"{grid.bias.construction}, then {step}",
        setting.assumptions(nobs),
    )


def risk_upper_bound(
    nobs: int,
    dim: int,
    *,
    curvature: float,
    variance: float = 1.0,
    loss: Loss = "absolute",
    probability: float | None = None,
) -> Bound:
    """A bound on the worst-case error of Spokoiny's variable-bandwidth estimator on a grid.

    The minimax risk over F(2, L) lies between `minimax_lower_bound` and this.

    Parameters
    ----------
    nobs, dim : int
        Rows and columns. `nobs` must be ``m**dim`` with m >= 3, and the step is 1 / m.
    curvature : float
        The L of F(2, L): the Hessian norm of the mean is at most 2L.
    variance, loss, probability
        As in `minimax_lower_bound`.

    Returns
    -------
    Bound
    """
    setting = Setting.checked(dim, "grid", variance, curvature, loss, "uniform", probability)
    return guaranteed_risk(arguments.count("nobs", nobs), setting)
