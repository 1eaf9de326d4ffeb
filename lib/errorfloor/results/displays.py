"""The plots of a fit, the tables behind them, and its page."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from errorfloor.core.validation import check_alpha
from errorfloor.inference.bins import MOST_BINS
from errorfloor.inference.figures import Figures
from errorfloor.inference.parameters import FLOOR
from errorfloor.reporting import plots
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.page import html_page
from errorfloor.results import curves
from errorfloor.results.hypotheses import HypothesisTest
from errorfloor.results.room import RoomResults
from errorfloor.results.segments import find_room, floor_by_segment, most_uneven
from errorfloor.results.shapley import ShapleyShares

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
        model = self._judged(results, predictions, folds)
        return model and model.test

    def plot_terms(self, *, alpha: float = 0.05, ax: "Axes | None" = None) -> "Figure":
        """Plot the effects and intervals of `wald_test_terms`."""
        return plots.plot_terms(self.wald_test_terms(alpha), self, ax=ax)

    @abstractmethod
    def shapley(self, alpha: float = 0.05) -> ShapleyShares: ...

    def plot_shapley(self, *, alpha: float = 0.05, ax: "Axes | None" = None) -> "Figure":
        """Plot the shares and intervals of `shapley`."""
        return plots.plot_shapley(self.shapley(alpha), ax=ax)

    # These two take the results as their first argument, so they serve as methods as they are.
    plot_convergence = plots.plot_convergence
    plot_noise = plots.plot_noise

    def floor_by_size(self, alpha: float = 0.05) -> pd.DataFrame:
        """The columns floor, low, high and attained on nested random subsamples, by their rows."""
        rows = {self.nobs: [self.floor, *self.conf_int(alpha).loc["floor"], self.attained]}
        for fit in self._halves:
            limits = fit.parameters.conf_int(FLOOR, alpha, "two-sided", "honest")
            rows[fit.parameters.nobs] = [fit.values[FLOOR], *limits, fit.parameters.attained]
        columns = ["floor", "low", "high", "attained"]
        return (
            pd.DataFrame.from_dict(rows, "index", float, columns).sort_index().rename_axis("nobs")
        )

    @cached_property
    def _halves(self) -> list[Figures]:
        return curves.fits_on_halves(self.analysis)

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
        by: Any = None,
        title: str | None = None,
        units: str | None = None,
        terms: bool | None = None,
        shapley: bool | None = None,
        alpha: float = 0.05,
    ) -> None:
        """Write the command's HTML page: the answer in plain words, plots and an appendix.

        Parameters
        ----------
        path : str or Path
            A file that ends in .html. It is replaced if it exists.
        results, predictions, folds : optional
            A model to set against the floor, as in `lack_of_fit`.
        by : label, int or array_like, optional
            The column to split the rows by, as in `by`. By default it is the feature along which
            the model's room gathers or, failing that, along which the noise differs most.
        title, units : str, optional
            The heading, and the units of the response.
        terms : bool, optional
            True adds the test of each feature, at about the cost of one fit each.
        shapley : bool, optional
            Whether to show the Shapley shares, which cost most of the page's time. By default
            they are shown unless `terms` is False.
        alpha : float
            One minus the confidence level.
        """
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"A report is an HTML page, so {str(path)!r} must end in .html.")
        model, features = (results, predictions, folds), {"terms": terms, "shapley": shapley}
        findings = self._findings(*model, by=by, is_page=True, alpha=alpha, margin=None, **features)
        Path(path).write_text(html_page(findings, title=title, units=units), encoding="utf-8")

    def _findings(
        self,
        results: Any,
        predictions: Any,
        folds: Any,
        *,
        by: Any,
        terms: bool | None,
        shapley: bool | None,
        is_page: bool,
        alpha: float,
        margin: float | None,
    ) -> Findings:
        """What `report` and the command show. A page has more than it is asked for."""
        check_alpha(alpha)
        splitters = [] if by is None else [self._splitter(by)]
        if is_page and self.model.data.columns and self.analysis.has_reference and self.floor > 0:
            splitters = splitters or self._splitters
            shapley = terms is not False if shapley is None else shapley
        findings, losses, spot = Findings(self, alpha=alpha), None, None
        if judged := self._judged(results, predictions, folds, margin):
            test, losses, accuracy = judged
            findings = replace(findings, lack_of_fit=test, accuracy=accuracy)
            if is_page and test.conf_int(alpha, "two-sided")[0] > 0:
                spot = find_room(self.analysis, splitters, losses.sampled, alpha)
        if splitters:
            splitter, part = spot or (most_uneven(self.analysis, splitters), None)
            most = MOST_BINS if by is None else None
            table = floor_by_segment(self.analysis, splitter, losses, alpha, most)
            findings = replace(findings, by=table, hot_spot=part)
        return replace(
            findings,
            terms=self.wald_test_terms(alpha) if terms else None,
            shapley=self.shapley(alpha) if shapley else None,
        )
