"""How many rows a target accuracy takes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from errorfloor.bounds import arguments
from errorfloor.bounds.grid import SMALLEST_SIDE
from errorfloor.bounds.guarantee import guaranteed_risk
from errorfloor.bounds.minimax import HardestPair, hardest_pair
from errorfloor.bounds.priors import constructions
from errorfloor.bounds.result import Bound
from errorfloor.bounds.setting import Design, FunctionClass, Loss, Setting, least_integer


class TooManyRowsError(ValueError):
    """The answer lies beyond the sizes that the calculators handle."""


@dataclass(frozen=True)
class SampleSize(Bound):
    """A necessary sample size, with a sufficient one beside it where the theory has one.

    Attributes
    ----------
    sufficient : Bound or None
        What `sufficient_sample_size` gives. It exists for grids and the class F(2, L).
    """

    sufficient: Bound | None

    def __str__(self) -> str:
        beside = (
            self.sufficient.headline
            if self.sufficient
            else "This size is necessary, not sufficient: no guarantee is known here."
        )
        return f"{super().__str__()}\n{beside}"


def _first_size(risk: Callable[[int], float], target: float, power: int, start: int) -> int:
    """The least side from `start` on such that side ** power rows bring `risk` to the target."""

    def too_large(side: int) -> bool:
        return side**power > arguments.LARGEST_COUNT

    side = least_integer(lambda side: too_large(side) or risk(side**power) <= target, start)
    if too_large(side):
        raise TooManyRowsError(
            f"A target of {target:g} takes more than 1e250 rows. Relax the target."
        )
    return side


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
    """The sample size below which no estimator reaches a target worst-case error.

    This inverts `minimax_lower_bound`. The size is necessary, not sufficient.

    Parameters
    ----------
    target : float
        The error to reach, in the units of `loss`.
    dim, design, variance, curvature, loss, function_class, probability
        As in `minimax_lower_bound`. On a grid, only complete grids are considered.

    Returns
    -------
    SampleSize
        Its value is the number of rows, an int.

    Examples
    --------
    >>> necessary_sample_size(0.01, 5).value
    2211
    """
    target = arguments.positive("target", target)
    setting = Setting.checked(dim, design, variance, curvature, loss, function_class, probability)

    def hardest(nobs: int) -> HardestPair:
        # Bisection needs bounds that fall as n grows, which that of Gaussian heights need not.
        monotone = [each for each in constructions(nobs, setting) if each.levels is not None]
        return hardest_pair(monotone, setting)

    power = setting.dim if design == "grid" else 1
    side = _first_size(lambda nobs: hardest(nobs).risk, target, power, start=1)
    sufficient = None
    if design == "grid" and function_class == "uniform":
        with suppress(TooManyRowsError):
            sufficient = _sufficient(target, setting)
    return SampleSize(
        side**power,
        f"Rows that any estimator needs for a worst-case {setting.risk_name} of {target:g}",
        hardest(max(side - 1, 1) ** power).construction.name,
        setting.assumptions(side**power),
        sufficient,
    )


def _sufficient(target: float, setting: Setting) -> Bound:
    side = _first_size(
        lambda nobs: guaranteed_risk(nobs, setting).value, target, setting.dim, SMALLEST_SIDE
    )
    guarantee = guaranteed_risk(side**setting.dim, setting)
    return Bound(
        side**setting.dim,
        f"Rows that guarantee Spokoiny's estimator a worst-case {setting.risk_name} of {target:g}",
        guarantee.construction,
        guarantee.assumptions,
    )


def sufficient_sample_size(
    target: float,
    dim: int,
    *,
    curvature: float,
    variance: float = 1.0,
    loss: Loss = "absolute",
    probability: float | None = None,
) -> Bound:
    """The size of a grid on which Spokoiny's estimator is sure to reach a target error.

    This inverts `risk_upper_bound`. For a random design the theory gives no constants; use
    `QuadraticForm.from_fit` on the design that was observed.

    Parameters
    ----------
    target : float
        The error to reach, in the units of `loss`.
    dim, curvature, variance, loss, probability
        As in `risk_upper_bound`.

    Returns
    -------
    Bound
        Its value is the number of rows, an int.
    """
    target = arguments.positive("target", target)
    setting = Setting.checked(dim, "grid", variance, curvature, loss, "uniform", probability)
    return _sufficient(target, setting)
