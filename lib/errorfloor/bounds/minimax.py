"""Errors that no estimator of the noise variance can avoid, at a finite sample size."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from errorfloor.bounds import arguments
from errorfloor.bounds.form import Units, in_units
from errorfloor.bounds.inequalities import GAUSSIAN_NOISE
from errorfloor.bounds.parametric import continuous_prior_risk, oracle_risk
from errorfloor.bounds.priors import Construction, constructions, design_constructions
from errorfloor.bounds.result import Bound, LowerBound
from errorfloor.bounds.search import SMALLEST_SHARE, best_share
from errorfloor.bounds.setting import Design, FunctionClass, Loss, Setting
from errorfloor.core.arrays import Array

CRITICAL_DIMENSION = 8
CONTINUOUS_PRIOR = "a continuous prior on the variance, with a zero mean (parametric)"


def forced_risk(share: Array, overlap: Array, setting: Setting) -> Array:
    """Le Cam's bound for hypotheses whose variances are 1 and 1 - share."""
    if setting.loss == "deviation":
        return np.where(overlap / 2 >= setting.probability, share / 2, 0)
    return overlap * (share / 2) ** setting.power


def hardest_pair(pairs: list[Construction], setting: Setting) -> tuple[float, float, Construction]:
    """The largest risk that a pair forces at unit variance, its share, and its family."""

    def risk(family: Construction, share: Array) -> Array:
        return forced_risk(share, family.overlap(share), setting)

    best = 0.0, 0.0, pairs[0]
    for family in pairs:
        most = family.largest_share
        if most > SMALLEST_SHARE and (most / 2) ** setting.power > best[0]:
            found = *best_share(partial(risk, family), most), family
            best = max(best, found, key=lambda each: each[0])
    return best


def as_bound(risk: float, construction: str, nobs: int, setting: Setting) -> LowerBound:
    """A risk at unit variance, in the units of the setting and with the oracle's beside it."""
    quantity = f"Lower bound on any estimator's worst-case {setting.risk_name}"
    value, oracle = setting.unit * risk, setting.unit * oracle_risk(nobs, setting)
    return LowerBound(value, quantity, construction, setting.assumptions(nobs), oracle)


def largest_bound(pairs: list[Construction], nobs: int, setting: Setting) -> LowerBound:
    risk, _, family = hardest_pair(pairs, setting)
    continuous = continuous_prior_risk(nobs, setting), CONTINUOUS_PRIOR
    return as_bound(*max((risk, family.name), continuous), nobs, setting)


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
) -> LowerBound:
    """The worst-case error that every estimator of the noise variance has at least.

    Parameters
    ----------
    nobs, dim : int
        Rows and columns of the design.
    design : {"random", "grid"}
        A random design gets the parametric bound, the same for every `dim` and `curvature`.
        "grid" is `nobs` points of the smallest regular grid in the unit cube that holds them.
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
    LowerBound
        The largest of the bounds that apply, and the construction that gave it.
    """
    nobs = arguments.count("nobs", nobs)
    setting = Setting.checked(dim, design, variance, curvature, loss, function_class, probability)
    return largest_bound(constructions(nobs, setting), nobs, setting)


def design_lower_bound(
    X: ArrayLike,
    curvature: float,
    *,
    variance: float = 1.0,
    loss: Loss = "absolute",
    probability: float | None = None,
    units: Units = "original",
) -> LowerBound:
    """`minimax_lower_bound` for these very rows: the further apart, the more a mean can hide.

    Parameters
    ----------
    X : array_like, shape (n, d) or (n,)
    curvature, units
        As in `QuadraticForm.from_fit`.
    variance, loss, probability
        As in `minimax_lower_bound`.

    Returns
    -------
    LowerBound
    """
    curvature = arguments.curvature(curvature)
    setting = Setting.checked(0, "random", variance, curvature, loss, "uniform", probability)
    x, smoothness = in_units(arguments.rows("X", X), curvature, units)
    sites, copies = np.unique(x, axis=0, return_counts=True)
    nearest = KDTree(sites).query(sites, k=[2])[0][:, 0]
    nearest = np.repeat(np.where(copies > 1, 0, nearest), copies)
    pairs = constructions(len(x), setting) + design_constructions(nearest, setting)
    bound = largest_bound(pairs, len(x), setting)
    design = f"fixed design: these {len(x):,} rows, on which the worst mean may depend"
    return replace(bound, assumptions=(bound.assumptions[0], design, smoothness))


def minimax_rate(nobs: int, dim: int) -> Bound:
    """The order n^-min(1/2, 4/d) of the minimax error on grids, without its constant."""
    nobs, dim = arguments.count("nobs", nobs), arguments.count("dim", dim)
    exponent = "1/2" if dim <= CRITICAL_DIMENSION else f"4/{dim}"
    quantity = f"Minimax rate n^-({exponent}), without its constant"
    source = f"Spokoiny (2002), Theorems 3.2 and 3.4, with critical dimension {CRITICAL_DIMENSION}"
    design = "a regular grid and a bounded Hessian; a random design may allow a faster rate"
    return Bound(float(nobs) ** -min(1 / 2, 4 / dim), quantity, source, (GAUSSIAN_NOISE, design))
