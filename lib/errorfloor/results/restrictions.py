"""Tests of linear restrictions on the floor, the second moment and R-squared."""

from typing import Any

import numpy as np
import patsy
from scipy.special import chdtrc, ndtr

from errorfloor.core.arrays import Array
from errorfloor.core.validation import Alternative
from errorfloor.data.grouping import Grouping
from errorfloor.data.labels import PARAMETERS
from errorfloor.inference.parameters import Kind, NormalInterval, ParameterInterval, Parameters
from errorfloor.results.hypotheses import HypothesisTest

RELATIONS = {"two-sided": "!=", "larger": ">", "smaller": "<"}
MIRRORED: dict[Alternative, Alternative] = {
    "two-sided": "two-sided",
    "larger": "smaller",
    "smaller": "larger",
}
KIND_NOTES = {
    "honest": "The p-value inverts the interval, and so allows for bias and skewness. "
    "The statistic uses the sampling error alone.",
    "sampling": "The test holds sampling error only, and ignores smoothing bias.",
}


def read_restrictions(hypothesis: Any) -> tuple[Array, Array]:
    """The R and q of R params = q, from text, a matrix or a pair of both."""
    try:
        parsed = patsy.DesignInfo(PARAMETERS).linear_constraint(hypothesis)
    except (patsy.PatsyError, ValueError) as error:
        raise ValueError(
            f"The hypothesis {hypothesis!r} cannot be read: {getattr(error, 'message', error)}. "
            f"Write it like 'floor = 0.3', in terms of {', '.join(PARAMETERS)}. "
            "For one side, keep the '=' and pass alternative."
        ) from error
    weights, values = parsed.coefs, parsed.constants.ravel()
    if not (np.isfinite(weights).all() and np.isfinite(values).all() and weights.any(1).all()):
        raise ValueError(f"The hypothesis {hypothesis!r} must be finite and involve a parameter.")
    return weights, values


def _words(weights: Array) -> str:
    pairs = zip(weights, PARAMETERS, strict=True)
    return " + ".join(name if w == 1 else f"{w:g} * {name}" for w, name in pairs if w)


def single_test(
    parameters: Parameters,
    weights: Array,
    value: float,
    side: Alternative,
    kind: Kind,
    grouping: Grouping,
) -> HypothesisTest:
    """Test one restriction. On a single parameter, the test agrees with `conf_int`."""
    involved = np.flatnonzero(weights)
    if len(involved) == 1:
        weight = weights[involved[0]]
        weights, value = weights / weight, value / weight
        side = side if weight > 0 else MIRRORED[side]
    elif kind == "honest":
        raise ValueError(
            "An honest test takes one parameter at a time. For a combination, pass "
            "kind='sampling', which ignores smoothing bias."
        )
    estimate = float(weights @ parameters.values)
    error = max(float(weights @ parameters.covariance @ weights), 0.0) ** 0.5
    with np.errstate(divide="ignore"):
        statistic = 0.0 if estimate == value else float(np.divide(estimate - value, error))
    interval: ParameterInterval | NormalInterval
    if len(involved) == 1:
        pvalue = parameters.pvalue(int(involved[0]), value, side, kind)
        interval = ParameterInterval(parameters, int(involved[0]), kind)
    else:
        tails = {"larger": ndtr(-statistic), "smaller": ndtr(statistic)}
        pvalue = tails.get(side, 2 * ndtr(-abs(statistic)))
        interval = NormalInterval(estimate, error)
    name = _words(weights)
    return HypothesisTest(
        f"Test of {name}",
        f"{name} = {value:g}",
        f"{name} {RELATIONS[side]} {value:g}",
        statistic,
        float(pvalue),
        estimate,
        grouping,
        interval,
        side,
        notes=(KIND_NOTES[kind],),
    )


def joint_test(
    parameters: Parameters, weights: Array, values: Array, grouping: Grouping
) -> HypothesisTest:
    """The chi-square Wald test, from the sampling error alone."""
    covariance = weights @ parameters.covariance @ weights.T
    # The parameters differ hugely in scale, so rank and inverse are taken of the correlations.
    errors = np.sqrt(np.maximum(np.diag(covariance), 0))
    correlation = covariance / np.outer(errors, errors) if errors.all() else 0 * covariance
    if np.linalg.eigvalsh(correlation)[0] < 1e-10:
        raise ValueError(
            "These restrictions cannot be tested jointly, because one repeats the others or has "
            "no sampling error. Leave one out."
        )
    scores = (weights @ parameters.values - values) / errors
    statistic = float(scores @ np.linalg.solve(correlation, scores))
    return HypothesisTest(
        "Joint Wald test",
        ", ".join(f"{_words(w)} = {value:g}" for w, value in zip(weights, values, strict=True)),
        "at least one of these fails",
        statistic,
        float(chdtrc(len(values), statistic)),
        None,
        grouping,
        df=len(values),
        notes=(KIND_NOTES["sampling"],),
    )
