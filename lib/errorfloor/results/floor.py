"""The results of a fit, for every model."""

from collections.abc import Mapping, Sequence

from errorfloor.inference.parameters import Kind
from errorfloor.reporting.document import Summary
from errorfloor.reporting.fit_summary import side_by_side
from errorfloor.reporting.hypothesis_summaries import tests_side_by_side
from errorfloor.results.displays import DisplayResults
from errorfloor.results.hypotheses import HypothesisTest


class FloorResults(DisplayResults):
    """An estimate of the floor, with its intervals and tests.

    Everything beyond the point estimates is computed on first use. A fit to a Dask table holds
    its estimates, intervals and summaries, and raises ValueError for whatever needs the rows.

    Attributes
    ----------
    model : ErrorFloor, LocalLinear or Partition
    method : str
        The name of the model's class.
    nobs : int
        The number of rows used.
    """

    __module__ = "errorfloor"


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
