"""The state of a fit: its model, its estimates, and what it says of each row."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from errorfloor.bounds import minimax_lower_bound
from errorfloor.core.arrays import Array
from errorfloor.core.protocols import Estimate
from errorfloor.core.records import Record, plain
from errorfloor.core.sample import Sample
from errorfloor.core.validation import side
from errorfloor.data.grouping import Grouping
from errorfloor.data.labels import Labels
from errorfloor.inference.analysis import Analysis, Method
from errorfloor.inference.figures import Figures, Unseen
from errorfloor.inference.parameters import Kind, Parameters
from errorfloor.inference.tails import dominant_rows
from errorfloor.reporting.document import Summary
from errorfloor.reporting.fit_summary import fit_summary
from errorfloor.reporting.wording import listing
from errorfloor.results.dependence import holding_both
from errorfloor.results.parameters import ParameterResults
from errorfloor.results.stored import Stored

LEAK_NOTE = (
    "The features predict {response!r} all but exactly. Unless the data are that precise, this "
    "is a leak: a feature was computed from the response, or the response from the features. So "
    "small a floor cannot be told from 0."
)
NOTED_TAIL = 1.5
TAIL_NOTE = (
    "The noise has a heavy tail, so errors larger than any in these rows may hold much of the "
    "floor. Its upper limit allows for them, and is infinite if the tail sets no bound. A "
    "logarithm of the response, or a cap on it, gives a sharper question."
)


class Model(Protocol):
    """What the results use of `ErrorFloor`, `LocalLinear` or `Partition`."""

    data: Labels
    _sample: Sample | None
    _table: Any  # a Dask table, or None

    @property
    def sample(self) -> Sample: ...

    @property
    def original(self) -> Any: ...

    def _method(self, n_jobs: int, options: Record) -> Method: ...


def _detail(name: str, method: str, doc: str) -> Any:
    """A property that only the estimate of one method has."""

    def read(results: "FitResults") -> Any:
        if results.method != method:
            raise AttributeError(f"{name} belongs to {method} fits, and this is {results.method}.")
        held = results._held.details if results._held else {}
        return held[name] if name in held else getattr(results.estimate, name)

    return property(read, doc=f"{doc} {method} only.")


class FitResults(ParameterResults, Stored):
    """The part of `FloorResults` that holds the fit and summarises it."""

    contrasts = _detail("contrasts", "LocalLinear", "The sparse matrix of contrasts.")
    bandwidths = _detail("bandwidths", "LocalLinear", "The radius of each neighbourhood.")
    trace_b2 = _detail("trace_b2", "LocalLinear", "tr B^2, where the estimate is y'By.")
    norm_b = _detail("norm_b", "LocalLinear", "The largest eigenvalue of B.")
    cell_size = _detail("cell_size", "Partition", "The side of the cubes.")
    theorem1_variance = _detail(
        "theorem1_variance", "Partition", "n Var S_n for the uncentred, one-way 'split' estimate."
    )

    def __init__(
        self,
        model: Model,
        n_jobs: int,
        options: Record,
        found: Analysis | Figures | None,
        unseen: dict[str, Unseen] | None = None,
    ) -> None:
        self._unseen = unseen or {}
        self.model, self.method = model, type(model).__name__
        self._n_jobs, self._options, self._known = n_jobs, options, dict[Any, Any]()
        self._held = found if isinstance(found, Figures) else None
        self.nobs = self._held.parameters.nobs if self._held else len(model.sample)
        if isinstance(found, Analysis):
            self.analysis = found

    @cached_property
    def analysis(self) -> Analysis:
        """The inference on arrays. Loaded results fit their rows again for it."""
        if self.model._sample is None:
            raise ValueError(
                "This cannot run on a Dask table with Partition, or from stored results. Fit "
                "ErrorFloor to the table, or use a random sample that fits in memory."
            )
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
    def fittedvalues(self) -> pd.Series | pd.DataFrame:
        """For each row, a prediction made without its y. They are `ErrorFloor`'s in every model.

        With more than two classes, each class has a column of probabilities.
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

    def _by_row(self, values: Any) -> Any:
        labels, _ = self.model.data, self.model.sample  # a Dask table raises
        if np.ndim(values) == 2:
            return pd.DataFrame(values, labels.row_labels, labels.classes, copy=True)
        return pd.Series(values, labels.row_labels, dtype=float, copy=True)

    @property
    def _parameters(self) -> Parameters:
        return holding_both((self._held or self.analysis).parameters, self._unseen)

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

    def _state(self) -> Record:
        figures = self._figures
        if self._held is None:
            rows = self.resid.to_numpy(), self.fittedvalues.to_numpy()
            figures = replace(figures, residuals=rows[0], predictions=rows[1])
        fit = {"model": self.model, "n_jobs": self._n_jobs, "options": self._options}
        return fit | {"figures": figures, "tests": self._known, "unseen": self._unseen}

    def _restore(self, state: Record) -> None:
        FitResults.__init__(self, *(state[k] for k in ("model", "n_jobs", "options", "figures")))
        self._known, self._unseen = state["tests"], state.get("unseen", {})

    def metrics(self, alpha: float = 0.05) -> pd.DataFrame:
        """The best possible value of each metric, for class labels or a 0/1 response.

        Parameters
        ----------
        alpha : float
            One minus the confidence level.

        Returns
        -------
        DataFrame
            The rows brier, error_rate, log_loss (in nats) and, for two classes, auc. The columns
            are estimate, ci_lower, ci_upper, and attained: the value of `fittedvalues`, which
            for all but brier are first calibrated.
        """
        figures, limits = self._figures, self.conf_int(alpha).loc["floor"]
        if figures.response_type not in ("binary", "classes"):
            raise ValueError(
                f"These metrics need class labels, and {self.model.data.response!r} was used as a "
                "number. If it holds the codes of classes, make it a category."
            )
        if not (metrics := figures.metrics or Figures.of(self.analysis).metrics):
            raise ValueError(
                "These metrics need ErrorFloor's predictions, for which rows are too few."
            )
        rows = {"brier": [self.floor, *limits, self.attained]}
        rows |= {name: metric.row(alpha) for name, metric in metrics.items()}
        if pairs := rows.pop("misranking", None):
            rows["auc"] = [1 - pairs[k] for k in (0, 2, 1, 3)]
        return pd.DataFrame(rows, ["estimate", "ci_lower", "ci_upper", "attained"]).T

    def to_dict(
        self, alpha: float = 0.05, *, kind: Kind = "honest", alternative: str = "two-sided"
    ) -> Record:
        """Everything in the summary, as JSON data. The options are those of `conf_int`."""
        labels, figures = self.model.data, self._figures
        notes = [*labels.notes, *figures.notes]
        if figures.parameters.leaks:
            notes.append(LEAK_NOTE.format(response=labels.response))
        estimates = self._estimates(alpha, kind, alternative)
        notes += self._tail_notes()
        share = None
        independent = labels.grouping.kind == "independent" and not labels.kept_copies
        independent &= not (labels.grouping.seen or labels.weights)
        if independent and figures.response_type == "continuous" and self.floor > 0:
            share = minimax_lower_bound(self.nobs, len(labels.columns)).value
        record = {
            "method": self.method,
            "response": labels.response,
            "response_type": figures.response_type,
            "classes": None if labels.classes is None else labels.classes.tolist(),
            "weights": labels.weights,
            "features": list(labels.terms),
            "columns": labels.columns,
            **estimates,
            "attained": self.attained,
            "metrics": figures.metrics and self.metrics(alpha).to_dict("index"),
            "baseline_error_rate": figures.metrics and figures.metrics["error_rate"].blind,
            "unseen": {
                name: floor.to_dict(alpha, side(alternative), kind)
                for name, floor in self._unseen.items()
            },
            "dominant_rows": list(self._dominant_rows),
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

    @property
    def _dominant_rows(self) -> pd.Index:
        """The labels of the few rows that carry most of the floor, if there are such."""
        if self.model._sample is None or self._figures.parameters.trials or not self.floor:
            return pd.Index([])
        squares = self.model.sample.w * np.nan_to_num(self.resid.to_numpy()) ** 2
        return self.model.data.row_labels[dominant_rows(squares)]

    def _tail_notes(self) -> list[str]:
        parameters, notes = self._figures.parameters, []
        if len(rows := self._dominant_rows):
            which = f"Row{'s' * (len(rows) > 1)} {listing(list(rows))}"
            notes.append(
                f"{which} carr{'y' if len(rows) > 1 else 'ies'} over half of the floor. Check "
                "for errors in the data there."
            )
        if (parameters.reference or parameters).tail > NOTED_TAIL:
            notes.append(TAIL_NOTE)
        return notes

    def summary(
        self, alpha: float = 0.05, *, kind: Kind = "honest", alternative: str = "two-sided"
    ) -> Summary:
        """The fit as text, HTML, LaTeX or Markdown. The options are those of `conf_int`."""
        return fit_summary(self.to_dict(alpha, kind=kind, alternative=alternative))

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def __repr__(self) -> str:
        return (
            f"<{self.method} results: floor={self.floor:.4g}, rsquared={self.rsquared:.4g}, "
            f"nobs={self.nobs}>"
        )
