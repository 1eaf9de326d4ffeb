"""The plots of a fit, the tables behind them, and its page."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from errorfloor.reporting import plots
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.page import html_page
from errorfloor.results import curves
from errorfloor.results.hypotheses import HypothesisTest
from errorfloor.results.room import RoomResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class DisplayResults(RoomResults):
    """The part of `FloorResults` that draws and reports."""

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
        return plots.plot_terms(self.wald_test_terms(alpha), self, ax=ax)

    # These two take the results as their first argument, so they serve as methods as they are.
    plot_convergence = plots.plot_convergence
    plot_noise = plots.plot_noise

    def floor_by_size(self, alpha: float = 0.05) -> pd.DataFrame:
        """The columns floor, low, high and attained on nested random subsamples, by their rows."""
        whole = [self.floor, *self.conf_int(alpha).loc["floor"], self.attained]
        table = curves.floor_on_halves(self.analysis, alpha)
        table.loc[self.nobs] = whole
        return table

    def plot_by(
        self,
        feature: Any,
        results: Any = None,
        *,
        predictions: Any = None,
        folds: Any = None,
        alpha: float = 0.05,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Plot the table of `by`: the best possible error, and a model's, in each segment."""
        table = self.by(feature, results, predictions=predictions, folds=folds, alpha=alpha)
        return plots.plot_by(table, self, alpha=alpha, ax=ax)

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
