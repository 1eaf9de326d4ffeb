"""Tests for a factor that sums of scores serve badly: rare levels, very many, and tiny designs.

They are for independent rows.
"""

from collections.abc import Collection, Sequence

import numpy as np
from scipy import stats
from scipy.linalg import orth
from scipy.special import logsumexp, ndtri_exp

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.ordering import rank_rows
from errorfloor.core.sample import Sample
from errorfloor.inference.probes import LEVELS, SHARES
from errorfloor.inference.scores import Outcome, log_odds

RARE_ROWS = 30  # or events, if the response is a class
RARE_SHARE = 0.2
SMALL_DESIGN = 40
PURE_ERROR_SHARE = 60.0


def rare_level_test(level: IntArray, residuals: Array, chances: Array | None) -> Outcome:
    """Whether the residuals of some rare level have a mean other than 0.

    For classes, `chances` holds each row's predicted probabilities.
    """
    counts = np.bincount(level)
    evidence = [
        _measurements(level, counts, r)
        if chances is None
        else _events(level, counts, r, chances[:, k])
        for k, r in enumerate(residuals.T)
        if r.any()
    ]
    if not (count := sum(map(len, evidence))):
        return Outcome()
    log_pvalue = min(np.log(count) - logsumexp(np.concatenate(evidence)), 0.0)
    return Outcome(float(log_pvalue), "a rare level", share=RARE_SHARE)


def _measurements(level: IntArray, counts: IntArray, residuals: Array) -> Array:
    """Minus the log p-values of moderated t tests (Smyth 2004), with an allowance for skew."""
    rare = (counts > 1) & (counts <= min(RARE_ROWS, len(level) / 10))
    r, k = residuals / np.sqrt(np.mean(residuals**2)), counts[rare]
    total, squares = np.bincount(level, r)[rare], np.bincount(level, r**2)[rare]
    # Were the kurtosis due to levels of unlike variance, they would have this many degrees.
    prior = min(4 + 6 / max(np.mean(r**4) - 3, 1e-9), len(r))
    variance = np.maximum((prior + squares - total**2 / k) / (prior + k - 1), 1)
    z = -ndtri_exp(stats.t.logsf(np.abs(total) / np.sqrt(k * variance), prior + k - 1))
    return log_odds(z, np.maximum(np.sign(total) * np.mean(r**3) / np.sqrt(k), 0.01)) - np.log(2)


def _events(level: IntArray, counts: IntArray, residuals: Array, chance: Array) -> Array:
    """Minus the log p-values for the count of a class, whose law follows from its mean."""
    p = 0.8 * chance + 0.2 * chance.mean()  # a predicted 0 is not trusted
    total, variance = np.bincount(level, residuals), np.bincount(level, p * (1 - p))
    rare = (counts > 1) & (counts <= len(level) / 10) & (variance > 0) & (variance < RARE_ROWS)
    total, variance = total[rare], variance[rare]
    skew = np.sign(total) * np.bincount(level, p * (1 - p) * (1 - 2 * p))[rare] / variance**1.5
    z = np.maximum(np.abs(total) - 0.25, 0) / np.sqrt(variance)  # counts are whole numbers
    return log_odds(z, np.maximum(skew, 0.01)) - np.log(2)


def many_levels_test(level: IntArray, residuals: Array) -> Outcome:
    """Whether the residuals of a level agree: the score test of a variance component."""
    counts = np.maximum(np.bincount(level), 1)
    total = variance = 0.0
    for r in residuals.T:
        first, second, fourth = (np.bincount(level, r**power) for power in (1, 2, 4))
        total += np.sum((first**2 - second) / counts)
        variance += 2 * np.sum((second**2 - fourth) / counts**2)
    if variance <= 0:
        return Outcome()
    classes = residuals.shape[1]
    z = total / np.sqrt(variance * classes / max(classes - 1, 1))  # their residuals add up to 0
    evidence = log_odds(np.array(z), np.sqrt(8 / np.count_nonzero(counts > 1)))
    return Outcome(min(-float(evidence), 0.0), LEVELS, share=2 * SHARES[LEVELS])


def is_small_design(sample: Sample) -> bool:
    """Whether the rows are too few to show uneven noise, so that the F test has to serve."""
    plain = len(sample) <= SMALL_DESIGN and sample.dependence.independent
    return plain and np.ptp(sample.w) == 0 and not is_class(sample)


def is_class(sample: Sample) -> bool:
    return bool(sample.classes or np.isin(sample.y, [0, 1]).all())


def block_test(sample: Sample, dropped: Collection[int], kept: Sequence[int]) -> Outcome:
    """The F test of some factors in a small design whose other columns form replicated blocks.

    Contrasts shrink the blocks' effects, which in so few rows costs much power.
    """
    if not (kept and is_small_design(sample)):
        return Outcome()
    n, blocks = len(sample), rank_rows(sample.columns(kept).x.T, len(sample))
    levels = {j: rank_rows([sample.x[:, j]], n) for j in dropped}
    are_factors = all(sample.is_factor[j] or level.max() == 1 for j, level in levels.items())
    if not are_factors or blocks.max() + sum(level.max() for level in levels.values()) > 2 * n / 3:
        return Outcome()
    added = np.hstack([np.eye(n)[level] for level in levels.values()])
    return f_test(sample.y - sample.y.mean(), np.eye(n)[blocks], added, LEVELS)


def f_test(errors: Array, fitted: Array, added: Array, kind: str) -> Outcome:
    """The classical test that the columns `added` explain no more of `errors` than `fitted` do."""
    small, large = orth(fitted), orth(np.hstack([fitted, added]))
    df = large.shape[1] - small.shape[1], len(errors) - large.shape[1]
    before, after = (np.sum((errors - basis @ (basis.T @ errors)) ** 2) for basis in (small, large))
    if min(df) < 1 or after <= 1e-12 * before:
        return Outcome()
    log_pvalue = stats.f.logsf((before - after) / df[0] / (after / df[1]), *df)
    return Outcome(max(float(log_pvalue), -700.0), kind, share=PURE_ERROR_SHARE)
