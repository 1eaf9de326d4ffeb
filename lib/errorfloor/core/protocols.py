"""What every estimator returns."""

from dataclasses import dataclass
from typing import Protocol

from errorfloor.core.arrays import Array


@dataclass(frozen=True)
class SamplingError:
    """The sampling error of an estimate, as a sum over rows plus a remainder.

    Its variance is ``dependence.covariance(influence) + pair_variance``.

    Attributes
    ----------
    influence : ndarray, shape (n,)
        Each row's centred share of the error, close to (noise^2 - L*) / n.
    pair_variance : float
        What products of two rows' noises add. It is uncorrelated with any sum over rows.
    """

    influence: Array
    pair_variance: float


class Estimate(Protocol):
    """An estimate of L*. All but `floor` may be computed on first use. Rows keep their order."""

    @property
    def floor(self) -> float: ...

    @property
    def residuals(self) -> Array:
        """One pseudo-residual a row, with about the variance of its noise; NaN if it has none."""

    @property
    def error(self) -> SamplingError: ...

    @property
    def settings(self) -> dict[str, str]:
        """What was chosen or learnt, for the summary."""


class QuadraticEstimate(Estimate, Protocol):
    """An estimate y'By whose matrix B can be applied to other responses."""

    def floors(self, responses: Array) -> Array:
        """The estimate for each column of `responses`, with the design and settings unchanged."""
