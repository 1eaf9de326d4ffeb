"""The estimation problem that a minimax bound is about."""

import math
from dataclasses import dataclass
from typing import Literal

from errorfloor.bounds import arguments
from errorfloor.bounds.result import format_number
from errorfloor.bounds.search import least_integer

Design = Literal["random", "grid"]
Loss = Literal["absolute", "squared", "deviation"]
FunctionClass = Literal["uniform", "average"]


def grid_side(nobs: int, dim: int) -> int:
    """Points per axis of the smallest grid that has room for `nobs` points."""
    if dim >= math.log2(nobs) + 1:
        return min(nobs, 2)
    return least_integer(lambda side: side**dim >= nobs)


def complete_side(nobs: int, dim: int, least: int) -> int:
    """Points per axis of the grid of exactly `nobs` points."""
    side = max(grid_side(nobs, dim), least)
    if side**dim != nobs:
        raise ValueError(
            f"nobs must be m**{dim} for a whole m of at least {least}, got "
            f"{format_number(nobs)}. The next complete grid has {side}**{dim} points."
        )
    return side


@dataclass(frozen=True)
class Setting:
    """Everything but the sample size. See `minimax_lower_bound` for the fields."""

    dim: int
    design: Design
    variance: float
    curvature: float
    loss: Loss
    function_class: FunctionClass
    probability: float

    @classmethod
    def checked(
        cls,
        dim: int,
        design: Design,
        variance: float,
        curvature: float | None,
        loss: Loss,
        function_class: FunctionClass,
        probability: float | None,
    ) -> "Setting":
        arguments.option("design", design, Design)
        arguments.option("loss", loss, Loss)
        arguments.option("function_class", function_class, FunctionClass)
        if design == "grid" and curvature is None:
            raise ValueError(
                "The bound on a grid depends on how much the mean may bend. Pass curvature=L, "
                "or use design='random' for the bound that holds whatever L is."
            )
        if probability is not None and loss != "deviation":
            raise ValueError(
                f"probability has no meaning for loss={loss!r}. Pass loss='deviation' with it."
            )
        # A fit without columns still has a parametric bound.
        dim = arguments.count("dim", dim, least=1 if design == "grid" else 0)
        variance = arguments.positive("variance", variance)
        curvature = arguments.curvature(0 if curvature is None else curvature)
        # Two hypotheses cannot force an error more often than a coin toss does.
        level = arguments.fraction("probability", 0.05 if probability is None else probability, 0.5)
        return cls(dim, design, variance, curvature, loss, function_class, level)

    @property
    def hessian(self) -> float:
        """The bound on the Hessian norm: the two classes scale their L differently."""
        return 2 * self.curvature if self.function_class == "uniform" else self.curvature

    @property
    def power(self) -> int:
        """The power of the variance in which the risk is measured."""
        return 2 if self.loss == "squared" else 1

    @property
    def unit(self) -> float:
        return math.prod([self.variance] * self.power)  # unlike **, it overflows to inf

    @property
    def risk_name(self) -> str:
        if self.loss == "deviation":
            return f"error reached with probability {self.probability:g}"
        return f"mean {self.loss} error"

    def assumptions(self, nobs: int) -> tuple[str, ...]:
        noise = "independent Gaussian noise of one variance, worst case over variances up to "
        noise += f"{self.variance:.6g}"
        if self.design == "random":
            parametric = "random design: this is the parametric Gaussian bound, which holds even "
            return noise, parametric + "for a known mean and does not depend on the dimension d"
        side = grid_side(nobs, self.dim)
        points = "all" if side**self.dim == nobs else f"any {format_number(nobs)}"
        grid = f"{points} points of the {side}^{self.dim} grid of step 1/{side}"
        means = f"F(2, L): Hessian norm at most 2L = {self.hessian:.6g} everywhere"
        if self.function_class == "average":
            means = f"F_n(2, L): local Hessian norm at most L = {self.hessian:.6g} in "
            means += "root mean square over the design"
        design = f"fixed design: {grid}; not valid for a random design"
        return noise, design, f"worst case over means in {means}"
