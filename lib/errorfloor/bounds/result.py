"""What the calculators return: a number that travels with its assumptions."""

from dataclasses import dataclass
from decimal import Decimal


def format_number(value: float) -> str:
    """Counts in full while they are readable, everything else to six digits."""
    if isinstance(value, int):
        return f"{value:,}" if value < 10**15 else f"{Decimal(value):.3e}"
    return f"{value:.6g}"


def describe(headline: str, construction: str, assumptions: tuple[str, ...]) -> str:
    lines = [headline, f"Construction: {construction}", "Assumptions:"]
    return "\n".join([*lines, *(f"  - {assumption}" for assumption in assumptions)])


@dataclass(frozen=True)
class Bound:
    """A calculator's answer. Print it to see all four attributes.

    Attributes
    ----------
    value : float
        An int for a sample size.
    quantity : str
        What the value is.
    construction : str
        The argument that gave it.
    assumptions : tuple of str
        What must hold for it to be true.
    """

    value: float
    quantity: str
    construction: str
    assumptions: tuple[str, ...]

    def __float__(self) -> float:
        return float(self.value)

    @property
    def headline(self) -> str:
        return f"{self.quantity}: {format_number(self.value)}"

    def __str__(self) -> str:
        return describe(self.headline, self.construction, self.assumptions)
