"""The results of a fit to a Dask table."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from errorfloor.core.arrays import Array
from errorfloor.data.columns import response_type
from errorfloor.data.inputs import refusal
from errorfloor.distributed.kernel import PooledEstimate, pooled_kernel
from errorfloor.distributed.partition import pooled_partition
from errorfloor.distributed.table import DaskTable
from errorfloor.estimators.kernel import fit_kernel
from errorfloor.estimators.partition import fit_partition
from errorfloor.inference.parameters import Kind, Parameters
from errorfloor.reporting.records import Record
from errorfloor.results import FloorResults

if TYPE_CHECKING:
    from errorfloor.models import FloorModel


POOLED: dict[Callable[..., Any], Callable[..., PooledEstimate]] = {
    fit_kernel: pooled_kernel,
    fit_partition: pooled_partition,
}


def fit_table(
    model: "FloorModel",
    table: DaskTable,
    estimator: Callable[..., Any],
    n_jobs: int,
    **options: Any,
) -> "DaskResults":
    return DaskResults(model, POOLED[estimator](table, n_jobs=n_jobs, **options), table.sample.y)


def _needs_rows(feature: str) -> Callable[..., Any]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise refusal(feature)

    refuse.__doc__ = "Not available for a Dask table, because it needs the rows."
    return refuse


class DaskResults(FloorResults):
    """`FloorResults` for a Dask table: estimates, their intervals and tests, and summaries.

    All of it is computed by `fit`, so the cluster may be closed afterwards. Whatever needs the
    rows raises ValueError.
    """

    subset_test = _needs_rows("subset_test")
    wald_test_terms = _needs_rows("wald_test_terms")
    select = _needs_rows("select")
    lack_of_fit = _needs_rows("lack_of_fit")
    resid = property(_needs_rows("resid"))
    theorem1_variance = property(_needs_rows("theorem1_variance"))
    analysis = property(_needs_rows("A plot, or any analysis of single rows,"))  # type: ignore[assignment]

    def __init__(self, model: "FloorModel", pooled: PooledEstimate, sampled_y: Array) -> None:
        self.model = model
        self.method = type(model).__name__
        self.nobs = pooled.parameters.nobs
        self.estimate = pooled  # type: ignore[assignment]
        self._pooled = pooled
        self._response_type = response_type(sampled_y)

    @property
    def _parameters(self) -> Parameters:
        return self._pooled.parameters

    @property
    def _values(self) -> Array:
        return self._parameters.values

    @property
    def _covariance(self) -> Array:
        return self._parameters.covariance

    def to_dict(
        self, alpha: float = 0.05, *, kind: Kind = "honest", alternative: str = "two-sided"
    ) -> Record:
        """Everything in the summary, as JSON data. The options are those of `conf_int`."""
        record = super().to_dict(alpha, kind=kind, alternative=alternative)
        return record | {"notes": [*record["notes"], *self._pooled.notes]}
