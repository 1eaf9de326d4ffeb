"""The results of a fit, for every model."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from errorfloor.core.validation import check_alpha
from errorfloor.inference.parameters import Kind
from errorfloor.inference.shapley import Shares, shapley_shares
from errorfloor.reporting.document import Summary
from errorfloor.reporting.fit_summary import side_by_side
from errorfloor.reporting.hypothesis_summaries import tests_side_by_side
from errorfloor.results.displays import DisplayResults
from errorfloor.results.hypotheses import HypothesisTest
from errorfloor.results.shapley import ShapleyShares


class FloorResults(DisplayResults):
    """An estimate of the floor, with its intervals and tests.

    Everything beyond the point estimates is computed on first use. A fit to a Dask table holds
    its estimates, intervals and summaries. Its tests and segments read the table again.

    Attributes
    ----------
    model : ErrorFloor, LocalLinear or Partition
    method : str
        The name of the model's class.
    nobs : int
        The number of rows used.
    """

    __module__ = "errorfloor"

    def shapley(self, alpha: float = 0.05) -> ShapleyShares:
        """Divide the best R-squared among the terms.

        Every subset of up to 8 terms gets a quick fit by `ErrorFloor`, in every model. Of more
        terms, subsets are sampled. Of more than 20,000 rows, so many are drawn for these fits.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.

        Returns
        -------
        ShapleyShares
            Print it, or read its `table`.
        """
        check_alpha(alpha)
        return ShapleyShares.of(self._shares, self.model.data, alpha)

    @cached_property
    def _shares(self) -> Shares:
        terms = [columns for columns in self.model.data.terms.values() if columns]
        if not terms:
            raise ValueError("The model has no features, so there is nothing to divide.")
        return shapley_shares(self.analysis, terms)


def summary_col(
    results: Sequence[FloorResults | HypothesisTest] | Mapping[str, FloorResults | HypothesisTest],
    model_names: Sequence[str] | None = None,
    *,
    alpha: float = 0.05,
    kind: Kind = "honest",
) -> Summary:
    """Set fits, or tests, side by side.

    Parameters
    ----------
    results : list or dict of FloorResults, or of HypothesisTest
        The keys of a dict head the columns.
    model_names : list of str, optional
        Headings for a list. By default the columns are numbered.
    alpha, kind
        As in `FloorResults.conf_int`. A test keeps the kind that it was made with.

    Returns
    -------
    Summary
    """
    if isinstance(results, Mapping):
        if model_names is not None:
            raise ValueError("A dict of results already names them. Leave model_names out.")
        model_names = list(results)
        results = list(results.values())
    given = list(results) if isinstance(results, Sequence) else [results]
    fits = [fit for fit in given if isinstance(fit, FloorResults)]
    tests = [test for test in given if isinstance(test, HypothesisTest)]
    if not given or len(given) not in (len(fits), len(tests)):
        raise TypeError("summary_col takes a list or dict of errorfloor results: fits, or tests.")
    numbers = [f"({j + 1})" for j in range(len(given))]
    names = numbers if model_names is None else [str(name) for name in model_names]
    if len(names) != len(given):
        raise ValueError(f"There are {len(given)} results, but {len(names)} model_names.")
    if fits:
        return side_by_side([fit.to_dict(alpha, kind=kind) for fit in fits], names)
    if kind != "honest":
        raise ValueError("A test keeps the kind that it was made with. Leave kind out.")
    return tests_side_by_side([test.to_dict(alpha) for test in tests], names)
