"""From a pilot's fit to the rows that a study needs."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.inference.parameters import FLOOR, Parameters

BIAS_RATE = 0.45  # the allowances for bias fall as the rows to minus this power
# The subset test needs about this many times the rows of a test that knows the effect's shape.
SEARCH_COST = 4.5
MOST_ROWS = 1e15


def rows_for_width(pilot: Parameters, width: float, alpha: float, fewest: int) -> float:
    """The rows, `fewest` or more, at which the floor's interval spans `width` times the floor."""
    if pilot.allowance >= pilot.floor or np.isinf(pilot.tail):
        raise ValueError(
            "This pilot's interval reaches to 0 or to infinity, so it cannot say how fast the "
            "interval narrows. Plan from a pilot with more rows."
        )

    def excess(log_rows: float) -> float:
        planned = _with_rows(pilot, float(np.exp(log_rows)))
        low, high = planned.conf_int(FLOOR, alpha, "two-sided", "honest")
        return (high - low) / pilot.floor - width

    ends = np.log([fewest, MOST_ROWS])
    if excess(ends[1]) > 0:
        raise ValueError(f"A width of {width:g} would need more than {MOST_ROWS:.0e} rows.")
    return fewest if excess(ends[0]) <= 0 else float(np.exp(brentq(excess, *ends)))


def _with_rows(pilot: Parameters, rows: float) -> Parameters:
    """The pilot's estimates, with the errors that they would have from so many rows."""
    fall = pilot.nobs / rows
    return replace(
        pilot,
        moment_covariance=pilot.moment_covariance * fall,
        df=max(pilot.df / fall, 1.0),
        between_df=max(pilot.between_df / fall, 1.0),
        skewness=pilot.skewness * fall**0.5,
        allowance=pilot.floor * (1 - (1 - pilot.allowance / pilot.floor) ** fall**BIAS_RATE),
        optimism=pilot.optimism * fall**BIAS_RATE,
        trials=pilot.trials and pilot.trials / fall,
    )


def design_effect(sample: Sample, predictions: Array) -> float:
    """How many of these rows are worth one independent, unweighted row, for a mean of the noise."""
    w = sample.w / sample.w.mean()
    errors = sample.errors(predictions)
    errors -= w @ errors / len(w)
    variance = np.trace(sample.dependence.covariance(w[:, None] * errors))
    return max(float(variance / (np.sum(w @ errors**2) or np.inf)), 1.0)
