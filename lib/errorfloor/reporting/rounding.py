"""The page's figures: in the target's units, and no more precise than their interval."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context

from errorfloor.core.records import Record
from errorfloor.reporting.wording import number

DIRECTIONS = {-1: ROUND_FLOOR, 0: ROUND_HALF_EVEN, 1: ROUND_CEILING}


class Scale:
    """Turns a mean squared error into its root, or leaves it as a Brier score."""

    def __init__(self, fit: Record) -> None:
        self.is_brier = fit["response_type"] in ("binary", "classes")
        self.name = "Brier score" if self.is_brier else "typical miss"
        low, high = fit["conf_int"]["floor"]
        self.place = _place(
            self.error(4 * fit["floor"] if high is None else high) - self.error(low)
        )

    def error(self, mse: float) -> float:
        return max(mse, 0.0) ** (1 if self.is_brier else 0.5)

    def write(self, mse: float, direction: int = 0) -> str:
        """The error in two to four digits. A limit is rounded outwards, down (-1) or up (1)."""
        error = self.error(mse)
        if direction < 0 and error < 10.0 ** (self.place - 1):
            return "0"
        digits = min(max(math.floor(math.log10(error or 1)) - self.place + 1, 2), 4)
        rounded = Context(digits, DIRECTIONS[direction]).create_decimal(str(error))
        return number(float(rounded), digits)

    def gain(self, mse: float, excess: float) -> float:
        """The percentage of a model's error that would go with this much excess."""
        return 100 * (1 - self.error(mse - excess) / self.error(mse)) if mse else 0.0


def shares(value: float, low: float, high: float) -> list[str]:
    """A share and its limits as percentages, the limits rounded outwards."""
    decimals = min(max(-2 - _place(high - low), 0), 2)
    steps = 10 ** (decimals + 2)
    rounded = round(value * steps), math.floor(low * steps), math.ceil(high * steps)
    return [f"{count / steps:.{decimals}%}" for count in rounded]


def _place(width: float) -> int:
    """The largest power of ten that fits three times into an interval."""
    return math.floor(math.log10(max(width / 3, 1e-300)))
