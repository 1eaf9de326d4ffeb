"""What the estimators return, and all that the other layers know of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample

Outcome = TypeVar("Outcome")

MIN_ROWS = 10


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


def sampling_error(
    residuals: Array, overlap: float, dependence: Dependence, weights: Array | float = 1.0
) -> SamplingError:
    """The error of a weighted mean of squared residuals, each dominated by its own row's noise.

    A row without a residual holds NaN. `overlap` is the sum of all squared correlations between
    residuals, over that sum within clusters.
    """
    squares = weights * residuals**2
    centred = squares - weights * np.nanmean(squares) / np.mean(weights)
    influence = np.nan_to_num(centred) / np.sum(~np.isnan(squares))
    return SamplingError(influence, max(overlap - 1, 0) * float(dependence.covariance(influence)))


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


class ContrastBatch(Protocol):
    """The contrast operator A on some rows of the sample. Each row of A has about unit norm.

    With sampling weights, each row is multiplied by the root of its weight, and so is the noise
    to which `apply_transposed` refers.
    """

    @property
    def rows(self) -> IntArray:
        """Positions in the sample as it was passed to the fit."""

    @property
    def residuals(self) -> Array:
        """A y in the units of y, with a column for each of `Sample.responses`."""

    def apply(self, values: Array) -> Array:
        """A @ values, for values of shape (rows, k)."""

    def apply_transposed(self, values: Array) -> Array:
        """A' @ values. The score (A F)' residuals has the weights A'A F on the noise."""


class LearntEstimate(Estimate, Protocol):
    """An estimate that learns the mean, and so can predict y and measure its own bias."""

    @property
    def predictions(self) -> Array:
        """For each row, a prediction made without its y; with classes, a row of probabilities."""

    @property
    def squares(self) -> Array:
        """Each row's contribution: `floor` is their weighted mean."""

    @property
    def contrast(self) -> float:
        """The floor before its correction for bias."""

    @property
    def allowance(self) -> float:
        """How far the floor may be too high."""

    @property
    def optimism(self) -> float:
        """How far the floor may be too low."""

    @property
    def relevance(self) -> Array:
        """For each column, a number that grows with its part in the mean."""

    @property
    def order(self) -> IntArray:
        """A shuffled order of the rows that depends only on what they hold."""

    @property
    def learnt(self) -> Any:
        """What was learnt about the mean, small and picklable, for a `Learner` to reuse."""

    def restrict(self, columns: Sequence[int], rough: bool = False) -> "LearntEstimate":
        """The fit on some of the columns, or on none, with the same folds.

        A `rough` one is several times quicker, and only its `squares` and `floor` are of use.
        """

    def map_contrasts(self, work: Callable[[ContrastBatch], Outcome]) -> list[Outcome]:
        """What `work` returns for each batch. Every row is in exactly one."""


class Learner(Protocol):
    """The default estimator."""

    def __call__(self, sample: Sample, *, n_jobs: int = ..., learnt: Any = ...) -> LearntEstimate:
        """The estimate for `sample`, with what was `learnt` from other rows if that is given."""


def rows_needed(columns: int) -> int:
    """The fewest rows that a `Learner` is given."""
    return max(MIN_ROWS, columns + 5)
