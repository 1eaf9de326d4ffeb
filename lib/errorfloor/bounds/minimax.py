"""Errors that no estimator of the noise variance can avoid, at a finite sample size."""

from typing import NamedTuple

import numpy as np

from errorfloor.bounds import arguments
from errorfloor.bounds.priors import Construction, constructions
from errorfloor.bounds.result import Bound
from errorfloor.bounds.setting import Design, FunctionClass, Loss, Setting
from errorfloor.core.arrays import Array

SMALLEST_SHARE = 1e-150


class HardestPair(NamedTuple):
    risk: float
    share: float
    construction: Construction

    def bound(self, nobs: int, setting: Setting) -> Bound:
        return Bound(
            self.risk,
            f"Lower bound on any estimator's worst-case {setting.risk_name}",
            self.construction.name,
            setting.assumptions(nobs),
        )


def forced_risk(share: Array, overlap: Array, setting: Setting) -> Array:
    """Le Cam's bound for hypotheses whose variances are 1 and 1 - share."""
    if setting.loss == "absolute":
        return overlap * share / 2
    if setting.loss == "squared":
        return overlap * share**2 / 4
    return np.where(overlap / 2 >= setting.probability, share / 2, 0)


def _hardest_of(construction: Construction, setting: Setting) -> HardestPair:
    """Zoom in on the best share. Every share gives a true bound, so the search cannot mislead."""
    low, high = SMALLEST_SHARE, construction.largest_share
    if high <= low:
        return HardestPair(0.0, 0.0, construction)
    for _ in range(13):  # each pass narrows the range 16-fold, down to rounding
        shares = np.geomspace(low, high, 33)
        risks = forced_risk(shares, construction.overlap(shares), setting)
        best = int(risks.argmax())
        low, high = shares[max(best - 1, 0)], shares[min(best + 1, 32)]
    unit = setting.variance * (setting.variance if setting.loss == "squared" else 1)
    return HardestPair(unit * float(risks[best]), float(shares[best]), construction)


def hardest_pair(candidates: list[Construction], setting: Setting) -> HardestPair:
    return max((_hardest_of(each, setting) for each in candidates), key=lambda pair: pair.risk)


def minimax_lower_bound(
    nobs: int,
    dim: int,
    design: Design = "random",
    variance: float = 1.0,
    curvature: float | None = None,
    loss: Loss = "absolute",
    *,
    function_class: FunctionClass = "uniform",
    probability: float | None = None,
) -> Bound:
    """The worst-case error that every estimator of the noise variance has at least.

    Parameters
    ----------
    nobs, dim : int
        Rows and columns of the design.
    design : {"random", "grid"}
        A random design gets the parametric Gaussian bound only, which does not depend on `dim`
        or `curvature`. "grid" means `nobs` points of the smallest regular grid in the unit cube
        that holds them, and adds the bounds from random bumps.
    variance : float
        The worst case runs over Gaussian noise with a variance up to this.
    curvature : float, optional
        The L of the function class. Required on a grid.
    loss : {"absolute", "squared", "deviation"}
        Mean absolute error, mean squared error, or the error reached with `probability`.
    function_class : {"uniform", "average"}
        "uniform" is F(2, L), where the Hessian norm is at most 2L everywhere. "average" is
        F_n(2, L), where its local maximum is at most L in root mean square over the design.
    probability : float, optional
        For the deviation loss only: below 1/2, and 0.05 by default.

    Returns
    -------
    Bound
        The largest of the bounds that apply, and the construction that gave it.

    Examples
    --------
    >>> round(minimax_lower_bound(1000, 5).value, 5)
    0.01471
    """
    nobs = arguments.count("nobs", nobs)
    setting = Setting.checked(dim, design, variance, curvature, loss, function_class, probability)
    return hardest_pair(constructions(nobs, setting), setting).bound(nobs, setting)
