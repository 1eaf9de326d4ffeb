"""The best error rate, log-loss and AUC, from the fit's predictor and the floor.

The predictor is calibrated and scored. The best rule is taken to lower its error rate and its
log-loss by the same factor as its Brier score, and its misranked pairs by that factor for each of
the two rows. The upper limits take no credit for that.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr, log_softmax

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.sample import Sample
from errorfloor.inference.parameters import FLOOR, Parameters

OFFSET = 0.02  # added to a predicted probability before its logarithm is taken
FITTED_ROWS = 20_000


@dataclass(frozen=True)
class Metric:
    """A loss: its least value as the `floor` of `best`, its value without features, and its top."""

    best: Parameters
    blind: float
    most: float

    def row(self, alpha: float) -> list[float]:
        """The estimate, its limits and the value attained."""
        limits = np.minimum(self.best.conf_int(FLOOR, alpha, "two-sided", "honest"), self.most)
        return [self.best.floor, *limits, self.best.attained or 0.0]


def best_metrics(sample: Sample, predictions: Array, brier: Parameters) -> dict[str, Metric]:
    """The error_rate, the log_loss and, for two classes, the misranking, which is 1 - AUC."""
    codes, w, n = sample.y.astype(np.intp), sample.w / sample.w.sum(), len(sample)
    predictions = predictions if sample.classes else np.c_[1 - predictions, predictions]
    k, rows = predictions.shape[1], 1 / (w @ w)
    chances, shares = calibrated(predictions, codes, w * rows), np.bincount(codes, w, k)
    score = w @ sample.losses(chances if sample.classes else chances[:, 1])
    factor, least = np.clip(np.array([brier.floor, brier.floor - brier.allowance]) / score, 0, 1)

    def metric(
        value: float, parts: Array, blind: float, most: float, jump: float, power: int = 1
    ) -> Metric:
        # The variance allows for one more large loss, which would add `jump`, than was seen.
        covariance = np.diag([sample.dependence.covariance(parts) + jump**2, 0, 0])
        reached, df = min(value, blind), max(sample.dependence.units(n) - 1, 1)
        floor = reached * factor**power
        biases = floor - reached * least**power, reached - floor
        best = Parameters(n, floor, 1.0, 1.0, covariance, df, 0.0, *biases, attained=value)
        return Metric(best, float(blind), float(most))

    def mean(losses: Array) -> tuple[float, Array]:
        return float(w @ losses), w * (losses - w @ losses)

    # Calibrating on these rows gained about one nat for each free parameter.
    surprises = (k + 1) / rows - np.log(chances[np.arange(n), codes])
    errors = mean(chances.argmax(axis=1) != codes)
    found = {
        "error_rate": metric(*errors, 1 - shares.max(), 1 - 1 / k, 1 / rows),
        "log_loss": metric(*mean(surprises), entr(shares).sum(), np.log(k), np.log(rows) / rows),
    }
    if k == 2 and shares.all():
        pairs = misranking(chances[:, 1], codes, w)
        found["misranking"] = metric(*pairs, 0.5, 0.5, 0.25 / (rows * shares.min()), power=2)
    return found


def misranking(scores: Array, codes: IntArray, w: Array) -> tuple[float, Array]:
    """One minus the AUC, and each row's part, as in DeLong's variance."""
    rank, shares = np.unique(scores, return_inverse=True)[1], w / np.bincount(codes, w)[codes]
    negative, positive = (np.bincount(rank, shares * (codes == code)) for code in (0, 1))
    wrong = np.array([positive.cumsum() - positive / 2, 1 - negative.cumsum() + negative / 2])
    value = float(positive @ wrong[1])
    return value, shares * (wrong[codes, rank] - value)


def calibrated(predictions: Array, codes: IntArray, w: Array) -> Array:
    """The multinomial logit of the classes on their predicted probabilities and the logarithms."""
    k, chances = predictions.shape[1], np.ascontiguousarray(predictions.T)  # a row a class
    features = np.array([np.log(chances + OFFSET), 4 * chances])
    some = slice(None, None, len(codes) // FITTED_ROWS + 1)
    x, y, w = features[..., some].copy(), np.arange(k)[:, None] == codes[some], w[some]
    start = np.r_[1.0, np.zeros(1 + k)]

    def logs(theta: Array, x: Array) -> Array:
        return log_softmax(np.tensordot(theta[:2], x, 1) + theta[2:, None], axis=0)

    def loss(theta: Array) -> tuple[float, Array]:
        fitted, shift = logs(theta, x), theta - start  # a unit normal prior keeps it finite
        errors = w * (np.exp(fitted) - y)
        gradient = np.r_[np.tensordot(x, errors, 2), errors.sum(axis=1)]
        return shift @ shift / 2 - np.sum(w * y * fitted), shift + gradient

    return np.exp(logs(minimize(loss, start, jac=True, method="L-BFGS-B").x, features)).T
