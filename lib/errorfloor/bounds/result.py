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
    return "\n  - ".join(["\n".join(lines), *assumptions])


@dataclass(frozen=True)
class Bound:
    """A calculator's answer. Print it to see all its attributes.

    Attributes
    ----------
    value : float
        An int for a sample size.
    quantity, construction : str
        What the value is, and the argument that gave it.
    assumptions : tuple of str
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


@dataclass(frozen=True)
class LowerBound(Bound):
    """A bound for every estimator. `oracle` is the same figure for the mean squared noise."""

    oracle: float

    @property
    def headline(self) -> str:
        return f"{super().headline}\nAn oracle that knows the mean: {format_number(self.oracle)}"


@dataclass(frozen=True)
class SampleSize(LowerBound):
    """A necessary size. On grids, for F(2, L), `sufficient` holds `sufficient_sample_size`."""

    sufficient: Bound | None

    def __str__(self) -> str:
        unknown = "This size is necessary, not sufficient: no guarantee is known here."
        return f"{super().__str__()}\n{self.sufficient.headline if self.sufficient else unknown}"
