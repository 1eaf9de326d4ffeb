"""How many rows a target accuracy takes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from errorfloor.bounds import arguments
from errorfloor.bounds.grid import SMALLEST_SIDE, guaranteed_risk
from errorfloor.bounds.minimax import largest_bound
from errorfloor.bounds.parametric import oracle_risk
from errorfloor.bounds.priors import constructions
from errorfloor.bounds.result import Bound, SampleSize
from errorfloor.bounds.search import least_integer
from errorfloor.bounds.setting import Design, FunctionClass, Loss, Setting


class TooManyRowsError(ValueError):
    """The answer lies beyond the sizes that the calculators handle."""


def _first_side(meets: Callable[[int], bool], dim: int = 1, start: int = 1) -> int:
    """The least side from `start` on such that side ** dim rows meet the target."""
    most = arguments.LARGEST_COUNT
    side = least_integer(lambda side: side**dim > most or meets(side**dim), start)
    if side**dim > most:
        raise TooManyRowsError("This target takes more than 1e250 rows. Relax the target.")
    return side


def _necessary(target: float, setting: Setting) -> int:
    def meets(nobs: int, falling: bool = False) -> bool:
        # The bound from Gaussian heights rises as rows fill a grid. All others fall.
        pairs = [c for c in constructions(nobs, setting) if not falling or c.levels is not None]
        return largest_bound(pairs, nobs, setting).value <= target

    if setting.design == "random":
        return _first_side(meets)
    # The bound drops where one more row needs a finer grid. Find that drop, then look before it.
    side = _first_side(lambda nobs: meets(nobs + 1), setting.dim)
    first, last = (side - 1) ** setting.dim + 1, side**setting.dim
    if not meets(last, falling=True):
        return last + 1
    nobs = least_integer(lambda nobs: nobs >= last or meets(nobs, falling=True), first)
    return nobs if meets(nobs) else last + 1


def necessary_sample_size(
    target: float,
    dim: int,
    design: Design = "random",
    variance: float = 1.0,
    curvature: float | None = None,
    loss: Loss = "absolute",
    *,
    function_class: FunctionClass = "uniform",
    probability: float | None = None,
) -> SampleSize:
    """The number of rows below which no estimator reaches a worst-case error of `target`.

    This inverts `minimax_lower_bound`, which describes the other arguments.
    """
    target = arguments.positive("target", target)
    setting = Setting.checked(dim, design, variance, curvature, loss, function_class, probability)
    nobs, sufficient = _necessary(target, setting), None
    if design == "grid" and function_class == "uniform":
        with suppress(TooManyRowsError):
            sufficient = _sufficient(target, setting)
    fewer = max(nobs - 1, 1)
    return SampleSize(
        nobs,
        f"Rows that any estimator needs for a worst-case {setting.risk_name} of {target:g}",
        largest_bound(constructions(fewer, setting), fewer, setting).construction,
        setting.assumptions(nobs),
        least_integer(lambda nobs: setting.unit * oracle_risk(nobs, setting) <= target),
        sufficient,
    )


def _sufficient(target: float, setting: Setting) -> Bound:
    dim = setting.dim
    side = _first_side(lambda n: guaranteed_risk(n, setting).value <= target, dim, SMALLEST_SIDE)
    goal = f"Spokoiny's estimator a worst-case {setting.risk_name} of {target:g}"
    guarantee = guaranteed_risk(side**dim, setting)
    return replace(guarantee, value=side**dim, quantity=f"Rows that guarantee {goal}")


def sufficient_sample_size(
    target: float,
    dim: int,
    *,
    curvature: float,
    variance: float = 1.0,
    loss: Loss = "absolute",
    probability: float | None = None,
) -> Bound:
    """The rows of the first complete grid on which Spokoiny's estimator is sure to reach `target`.

    This inverts `risk_upper_bound`, which describes the other arguments.
    """
    setting = Setting.checked(dim, "grid", variance, curvature, loss, "uniform", probability)
    return _sufficient(arguments.positive("target", target), setting)
