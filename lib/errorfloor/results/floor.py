"""The results of a fit, for every model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from errorfloor.bounds import minimax_lower_bound
from errorfloor.core.arrays import Array
from errorfloor.core.protocols import Estimate
from errorfloor.core.records import Record, plain
from errorfloor.core.sample import Sample
from errorfloor.core.validation import check_alpha, check_positive
from errorfloor.data import alignment
from errorfloor.data.grouping import Grouping
from errorfloor.data.labels import Labels
from errorfloor.inference.analysis import Analysis, Method
from errorfloor.inference.excess_risk import Loss
from errorfloor.inference.figures import Figures
from errorfloor.inference.misfit import model_risk
from errorfloor.inference.parameters import Kind, Parameters
from errorfloor.inference.terms import TermRisks
from errorfloor.reporting import plots
from errorfloor.reporting.document import Summary
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.fit_summary import fit_summary, side_by_side
from errorfloor.reporting.hypothesis_summaries import tests_side_by_side
from errorfloor.reporting.page import html_page
from errorfloor.reporting.wording import listing
from errorfloor.results import curves
from errorfloor.results.hypotheses import HypothesisTest, loss_test
from errorfloor.results.parameters import ParameterResults
from errorfloor.results.stored import Stored
from errorfloor.results.terms import Selection, TermTests, make_selection, tabulate_terms

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LEAK_NOTE = (
    "The features predict {response!r} all but exactly. Unless the data are that precise, this "
    "is a leak: a feature was computed from the response, or the response from the features. So "
    "small a floor cannot be told from 0."
)


class Model(Protocol):
    """What the results use of `ErrorFloor`, `LocalLinear` or `Partition`."""

    data: Labels
    _sample: Sample | None

    @property
    def sample(self) -> Sample: ...

    def _method(self, n_jobs: int, options: Record) -> Method: ...


def _detail(name: str, method: str, doc: str) -> Any:
    """A property that only the estimate of one method has."""

    def read(results: "FloorResults") -> Any:
        if results.method != method:
            raise AttributeError(f"{name} belongs to {method} fits, and this is {results.method}.")
        held = results._held.details if results._held else {}
        return held[name] if name in held else getattr(results.estimate, name)

    return property(read, doc=f"{doc} {method} only.")


class FloorResults(ParameterResults, Stored):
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

    contrasts = _detail("contrasts", "LocalLinear", "The sparse matrix of contrasts.")
    bandwidths = _detail("bandwidths", "LocalLinear", "The radius of each neighbourhood.")
    trace_b2 = _detail("trace_b2", "LocalLinear", "tr B^2, where the estimate is y'By.")
    norm_b = _detail("norm_b", "LocalLinear", "The largest eigenvalue of B.")
    cell_size = _detail("cell_size", "Partition", "The side of the cubes.")
    theorem1_variance = _detail(
        "theorem1_variance", "Partition", "n Var S_n for the uncentred, one-way 'split' estimate."
    )

    def __init__(
        self, model: Model, n_jobs: int, options: Record, found: Analysis | Figures | None
    ) -> None:
        self.model, self.method = model, type(model).__name__
        self._n_jobs, self._options, self._known = n_jobs, options, dict[Any, Any]()
        self._held = found if isinstance(found, Figures) else None
        self.nobs = self._held.parameters.nobs if self._held else len(model.sample)
        if isinstance(found, Analysis):
            self.analysis = found

    @cached_property
    def analysis(self) -> Analysis:
        """The inference on arrays. Loaded results fit their rows again for it."""
        return Analysis(self.model.sample, self.model._method(self._n_jobs, self._options))

    @property
    def estimate(self) -> Estimate:
        """The estimator's own output, on arrays."""
        return self.analysis.estimate

    @property
    def resid(self) -> pd.Series:
        """One pseudo-residual a row, with about the variance of its noise; NaN if it has none."""
        held = self._held and self._held.residuals
        return self._by_row(self.estimate.residuals if held is None else held)

    @property
    def fittedvalues(self) -> pd.Series:
        """For each row, a prediction made without its y. They are `ErrorFloor`'s in every model.

        They are NaN if the rows are too few for `ErrorFloor`.
        """
        held = self._held and self._held.predictions
        if held is None and self.analysis.has_reference:
            held = self.analysis.reference.predictions
        return self._by_row(np.nan if held is None else held)

    @property
    def attained(self) -> float:
        """The mean squared error of `fittedvalues`: this much has been reached."""
        attained = self._parameters.attained
        if attained is None and self.model._sample is not None:
            attained = self.analysis.parameters.attained
        return np.nan if attained is None else attained

    def _by_row(self, values: Any) -> pd.Series:
        return pd.Series(values, self.model.data.row_labels, dtype=float, copy=True)

    @property
    def _parameters(self) -> Parameters:
        return (self._held or self.analysis).parameters

    @property
    def _values(self) -> Array:
        return (self._held or self.analysis).values

    @property
    def _covariance(self) -> Array:
        return (self._held.parameters if self._held else self.analysis.own).covariance

    @property
    def _grouping(self) -> Grouping:
        return self.model.data.grouping

    @cached_property
    def _figures(self) -> Figures:
        return self._held or Figures.of(self.analysis)

    @property
    def _tests(self) -> TermRisks:
        if not self.model.data.terms:
            raise ValueError("The model has no features, so there is nothing to test.")
        return TermRisks(self.analysis, list(self.model.data.terms.values()), self._known)

    def _state(self) -> Record:
        figures = self._figures
        if self._held is None:
            rows = self.resid.to_numpy(), self.fittedvalues.to_numpy()
            figures = replace(figures, residuals=rows[0], predictions=rows[1])
        fit = {"model": self.model, "n_jobs": self._n_jobs, "options": self._options}
        return fit | {"figures": figures, "tests": self._known}

    def _restore(self, state: Record) -> None:
        FloorResults.__init__(self, *(state[k] for k in ("model", "n_jobs", "options", "figures")))
        self._known = state["tests"]

    def subset_test(
        self, drop: Any = None, *, keep: Any = None, margin: float | None = None
    ) -> HypothesisTest:
        """Test whether some features can be dropped without raising the floor.

        Parameters
        ----------
        drop, keep : label, int or list of them
            Give one of the two: names, formula terms or positions. An integer is a label if the
            columns have integer labels. ``keep=[]`` asks whether anything predicts y.
        margin : float, optional
            Reverse the burden of proof: a small p-value then shows that the loss is below this
            much mean squared error.

        Returns
        -------
        HypothesisTest
            Its effect is L*(I) - L*, where I is the set of kept features.
        """
        if (drop is None) == (keep is None):
            raise ValueError("Name either the features to drop or those to keep, and not both.")
        if margin is not None:
            check_positive("margin", margin)
        tests, terms = self._tests, list(self.model.data.terms)
        named = self.model.data.find_terms(keep if drop is None else drop)
        dropped = [term for term in terms if term not in named] if drop is None else named
        if not dropped:
            raise ValueError("No feature would be dropped, so there is nothing to test.")
        kept = [position for position, term in enumerate(terms) if term not in dropped]
        action = f"dropping {listing(dropped) if kept or len(terms) == 1 else 'all features'}"
        title = f"Subset test for {self.model.data.response}"
        loss = Loss(action, self._parameters.variance, margin, max_share=1.0)
        return loss_test(tests.risk(kept), title, loss, self._grouping)

    def wald_test_terms(self, alpha: float = 0.05, *, method: str = "holm") -> TermTests:
        """Run `subset_test` on each term in turn. A factor is one term.

        Parameters
        ----------
        alpha : float
            One minus the confidence level of the intervals.
        method : str
            How statsmodels' `multipletests` adjusts the p-values.

        Returns
        -------
        TermTests
            Print it, or read its `table`.
        """
        check_alpha(alpha)
        variance = self._parameters.variance
        return tabulate_terms(self._tests, self.model.data, variance, alpha, method)

    def select(self, alpha: float = 0.05) -> Selection:
        """Find a small set of terms that predicts as well as all of them.

        Terms are tested from the least relevant up, each against those still kept, at `alpha`
        over the number of terms. If the rest then predict worse than all terms, some are put
        back.

        Parameters
        ----------
        alpha : float
            The family-wise level: about the chance of keeping any term that is not needed.

        Returns
        -------
        Selection

        Notes
        -----
        The same rows choose the subsets and test them, so the p-values on the path describe the
        search and are not valid after it. A dropped term is not shown to be useless.
        """
        check_alpha(alpha)
        return make_selection(self._tests, self.model.data, alpha)

    def lack_of_fit(
        self,
        results: Any = None,
        *,
        predictions: Any = None,
        folds: Any = None,
        margin: float | None = None,
    ) -> HypothesisTest:
        """Test whether a model is at the floor, and estimate how much is left to gain.

        Parameters
        ----------
        results : statsmodels results, optional
            A regression fitted to the same response on the same rows.
        predictions : array_like, optional
            Instead: held-out or cross-validated predictions of any model. A Series is aligned
            by index and may cover only some rows; NaN marks a row without a prediction.
        folds : array_like, optional
            The fold of each row, for cross-validated predictions.
        margin : float, optional
            As in `subset_test`.

        Returns
        -------
        HypothesisTest
            Its effect is the model's mean squared error minus the floor.

        Raises
        ------
        ValueError
            If the predictions lie so far below the floor that they were made in sample.
        """
        if (results is None) == (predictions is None):
            raise ValueError("Pass either fitted statsmodels results or predictions, and not both.")
        if margin is not None:
            check_positive("margin", margin)
        labels, analysis = self.model.data, self.analysis
        if results is None:
            means = alignment.read_predictions(predictions, labels)
            codes = None if folds is None else alignment.read_folds(folds, means, labels)
            risk = model_risk(analysis, means, folds=codes)
        elif not alignment.is_fitted_model(results):
            raise TypeError(
                f"Expected fitted statsmodels results, not {type(results).__name__}. For any "
                "other model, pass its held-out predictions as predictions=."
            )
        elif folds is not None:
            raise ValueError("folds go with cross-validated predictions, not with fitted results.")
        else:
            means, jacobian = alignment.read_fitted_model(results, self.model.sample.y, labels)
            risk = model_risk(analysis, means, jacobian=jacobian)
        title = f"Lack-of-fit test for {labels.response}"
        loss = Loss("the model's misfit", self._parameters.variance, margin, max_share=np.inf)
        excess = risk.difference.value
        mse = float(np.nanmean((self.model.sample.y - means) ** 2))
        if results is not None:  # the excess allows for the fitted parameters
            mse = analysis.reference.floor + excess
        test = loss_test(risk, title, loss, self._grouping)
        return replace(test, mse=max(float(mse), 0.0), floor=max(float(mse - excess), 0.0))

    def plot_variance(
        self,
        results: Any = None,
        *,
        predictions: Any = None,
        folds: Any = None,
        alpha: float = 0.05,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Split the variance of y into the floor, the room left and what a model explains.

        The model is optional, and is given as in `lack_of_fit`.
        """
        test = self._model_test(results, predictions, folds)
        return plots.plot_variance(self, test, alpha=alpha, ax=ax)

    def variance_parts(
        self, results: Any = None, *, predictions: Any = None, folds: Any = None
    ) -> pd.DataFrame:
        """The columns mse and share, for each part that `plot_variance` draws."""
        return plots.variance_parts(self, self._model_test(results, predictions, folds))

    def _model_test(self, results: Any, predictions: Any, folds: Any) -> HypothesisTest | None:
        if all(given is None for given in (results, predictions, folds)):
            return None
        return self.lack_of_fit(results, predictions=predictions, folds=folds)

    def plot_terms(self, *, alpha: float = 0.05, ax: "Axes | None" = None) -> "Figure":
        """Plot the effects and intervals of `wald_test_terms`."""
        return plots.plot_terms(self.wald_test_terms(alpha), ax=ax)

    # These two take the results as their first argument, so they serve as methods as they are.
    plot_convergence = plots.plot_convergence
    plot_noise = plots.plot_noise

    def floor_by_size(self, alpha: float = 0.05) -> pd.DataFrame:
        """The columns floor, low and high on nested random subsamples, indexed by their rows."""
        whole = [self.floor, *self.conf_int(alpha).loc["floor"]]
        table = curves.floor_on_halves(self.analysis, alpha)
        table.loc[self.nobs] = whole
        return table

    def noise_by_feature(self, feature: Any = None, alpha: float = 0.05) -> pd.DataFrame:
        """The columns nobs, noise, low and high, indexed by the bins or levels of `feature`."""
        check_alpha(alpha)
        bins = curves.NoiseBins(self.model.sample, self.model.data, self.resid, self.bse["floor"])
        return bins.along(feature, alpha)

    def to_dict(
        self, alpha: float = 0.05, *, kind: Kind = "honest", alternative: str = "two-sided"
    ) -> Record:
        """Everything in the summary, as JSON data. The options are those of `conf_int`."""
        labels, figures = self.model.data, self._figures
        notes = [*labels.notes, *figures.notes]
        if figures.parameters.leaks:
            notes.append(LEAK_NOTE.format(response=labels.response))
        estimates = self._estimates(alpha, kind, alternative)
        share = None
        independent = labels.grouping.kind == "independent" and not labels.kept_copies
        if independent and figures.response_type == "continuous" and self.floor > 0:
            share = minimax_lower_bound(self.nobs, len(labels.columns)).value
        record = {
            "method": self.method,
            "response": labels.response,
            "response_type": figures.response_type,
            "features": list(labels.terms),
            "columns": labels.columns,
            **estimates,
            "attained": self.attained,
            "minimax_share": share,
            "minimax_lower_bound": share and share * self.floor,
            "dropped_missing": labels.dropped_missing,
            "kept_missing": labels.kept_missing,
            "dropped_copies": labels.dropped_copies,
            "kept_copies": labels.kept_copies,
            "dependence": asdict(labels.grouping),
            "settings": figures.settings or self.estimate.settings,
            "notes": notes,
        }
        return dict(plain(record))

    def summary(
        self, alpha: float = 0.05, *, kind: Kind = "honest", alternative: str = "two-sided"
    ) -> Summary:
        """The fit as text, HTML, LaTeX or Markdown. The options are those of `conf_int`."""
        return fit_summary(self.to_dict(alpha, kind=kind, alternative=alternative))

    def report(
        self,
        path: str | Path,
        results: Any = None,
        *,
        predictions: Any = None,
        folds: Any = None,
        title: str | None = None,
        units: str | None = None,
        terms: bool = True,
        alpha: float = 0.05,
    ) -> None:
        """Write the command's HTML page: the answer in plain words, plots and an appendix.

        Parameters
        ----------
        path : str or Path
            A file that ends in .html. It is replaced if it exists.
        results, predictions, folds : optional
            A model to set against the floor, as in `lack_of_fit`.
        title, units : str, optional
            The heading, and the units of the response.
        terms : bool
            Test each feature, at about the cost of one fit each.
        alpha : float
            One minus the confidence level.
        """
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"A report is an HTML page, so {str(path)!r} must end in .html.")
        test = self._model_test(results, predictions, folds)
        tests = self.wald_test_terms(alpha) if terms and self.model.data.terms else None
        findings = Findings(self, lack_of_fit=test, terms=tests, alpha=alpha)
        Path(path).write_text(html_page(findings, title=title, units=units), encoding="utf-8")

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def __repr__(self) -> str:
        return (
            f"<{self.method} results: floor={self.floor:.4g}, rsquared={self.rsquared:.4g}, "
            f"nobs={self.nobs}>"
        )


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
