"""What a fit found, as data that need neither the rows nor the estimator."""

from dataclasses import dataclass, field

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.records import Record
from errorfloor.core.sample import Sample
from errorfloor.core.validation import Alternative
from errorfloor.inference.analysis import Analysis
from errorfloor.inference.metrics import Metric, best_metrics
from errorfloor.inference.parameters import FLOOR, RSQUARED, Kind, Parameters


@dataclass(frozen=True)
class Figures:
    """The outcome of a fit in memory, of a fit to a Dask table, or of loading a stored one.

    Attributes
    ----------
    values : ndarray
        The floor, the second moment and R^2.
    details : dict
        Attributes that only one estimator has, such as `cell_size`.
    residuals, predictions : ndarray, optional
        One a row. Where they are absent, they are computed from the rows if there are any.
    metrics : dict, optional
        For class labels, the best value of each other loss.
    """

    values: Array
    parameters: Parameters
    settings: dict[str, str]
    response_type: str
    notes: tuple[str, ...] = ()
    details: dict[str, float | None] = field(default_factory=dict)
    residuals: Array | None = None
    predictions: Array | None = None
    metrics: dict[str, Metric] | None = None

    @classmethod
    def of(cls, analysis: Analysis) -> "Figures":
        """The figures of a fit, without those of single rows."""
        kind = response_type(analysis.sample)
        metrics = None
        if kind in ("binary", "classes") and analysis.has_reference:
            brier = analysis.parameters.reference or analysis.parameters
            metrics = best_metrics(analysis.sample, analysis.reference.predictions, brier)
        described = analysis.estimate.settings, kind
        return cls(analysis.values, analysis.parameters, *described, metrics=metrics)


@dataclass(frozen=True)
class Unseen:
    """The floor for new subjects, periods or levels, beside that for rows like those seen.

    Attributes
    ----------
    columns : list of str
        The features that show them.
    count : int
        The subjects or levels, or the stretches of time.
    unshared : float, optional
        The part of the error that near rows do not share, to which the floor for rows like those
        seen may fall. Without it, the intervals of that floor stay as they are.
    """

    columns: list[str]
    count: int
    parameters: Parameters
    unshared: float | None = None

    def to_dict(self, alpha: float, alternative: Alternative, kind: Kind) -> Record:
        return {
            "columns": self.columns,
            "count": self.count,
            "floor": self.parameters.values[FLOOR],
            "rsquared": self.parameters.values[RSQUARED],
            "bse": np.sqrt(self.parameters.covariance[FLOOR, FLOOR]),
            "bias_allowance": self.parameters.allowance,
            "conf_int": self.parameters.conf_int(FLOOR, alpha, alternative, kind),
        }


def response_type(sample: Sample) -> str:
    """Whether the response is "binary", "classes", "continuous" or "discrete"."""
    if sample.classes:
        return "classes"
    values, counts = np.unique(sample.y, return_counts=True)
    if np.isin(values, [0, 1]).all():
        return "binary"
    return "continuous" if counts.max() <= max(2, 0.1 * len(sample)) else "discrete"
