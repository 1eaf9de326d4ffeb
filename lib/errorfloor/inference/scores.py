"""Test that many scores all have mean zero, from their joint Gaussian law."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.sparse import block_diag, csr_array
from scipy.special import log_ndtr, logsumexp

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.chi2 import chi2_z
from errorfloor.core.dependence import Dependence
from errorfloor.inference.probes import Probe

DRAWS = 4000
TAIL = 0.01  # below this the draws are too few, and the harmonic mean's own tail takes over
SETTLED = 40.0  # below exp(-40), the harmonic mean is its own p-value and needs no draws
MIN_ENERGY = 0.01  # of a probe's direction; with less left, misfit would outweigh noise
FEW_ROWS = 40
MAX_BUCKETS = 5000


class Scores:
    """The scores of some probes over part of a sample, with their `weights` on the noise.

    Parts add up.
    """

    def __init__(
        self,
        probes: Sequence[Probe],
        weights: Array,
        total: Array,
        residuals: Array,
        cluster: IntArray | None,
    ) -> None:
        self.kinds = [probe.kind for probe in probes]
        self.ends = np.cumsum([0] + [probe.values.shape[1] for probe in probes])
        self.rows, self.noise = len(residuals), float(residuals @ residuals)
        self.total = total.astype(float)
        self.grams = [(weights[:, s].T @ weights[:, s]).astype(float) for s in self.spans]
        squares = weights * weights
        self.fourth = np.einsum("ij,ij->j", squares, squares)
        terms = np.multiply(weights, residuals[:, None].astype(weights.dtype), out=squares)
        if cluster is None:
            self.spread = (terms.T @ terms).astype(float)
        else:  # a cluster may span several parts, so its terms are squared only at the end
            shape = MAX_BUCKETS, self.rows
            self.spread = (
                csr_array((np.ones(self.rows), (cluster, np.arange(self.rows))), shape) @ terms
            )

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in zip(self.ends, self.ends[1:], strict=False)]

    def __iadd__(self, other: "Scores") -> "Scores":
        self.rows, self.noise = self.rows + other.rows, self.noise + other.noise
        self.total, self.fourth = self.total + other.total, self.fourth + other.fourth
        self.grams = [a + b for a, b in zip(self.grams, other.grams, strict=True)]
        self.spread += other.spread
        return self


def buckets(dependence: Dependence) -> Dependence:
    """Merge neighbouring clusters until they are few enough to keep a sum for each."""
    if dependence.cluster is None:
        return dependence
    merged = dependence.cluster // -(-(int(dependence.cluster.max()) + 1) // MAX_BUCKETS)
    return Dependence(merged, dependence.time)


def score_test(
    scores: Scores, dependence: Dependence, shares: dict[str, float], inflation: float = 1.0
) -> tuple[float, str]:
    """The log p-value, and the kind of probe that scored highest.

    Each probe gives a chi-square test. Their weighted harmonic mean p-value (Wilson 2019) is
    calibrated on fixed draws from the scores' joint law.
    """
    covariance = scores.spread
    if dependence.cluster is not None:
        used = np.unique(dependence.cluster)
        time = None if dependence.time is None else used.astype(float)
        covariance = Dependence(used, time).covariance(covariance[used])
    maps = [
        _standardiser(scores, gram, span, covariance[span, span])
        for gram, span in zip(scores.grams, scores.spans, strict=True)
    ]
    kinds = [kind for kind, matrix in zip(scores.kinds, maps, strict=True) if len(matrix[0])]
    if not kinds or scores.noise == 0:
        return 0.0, "none"
    whiten, shrink = (block_diag(matrices, format="csr") for matrices in zip(*maps, strict=True))
    sizes = np.array([len(matrix) for matrix, _ in maps if len(matrix)])
    counts = Counter(kinds)
    weights = np.array([shares[kind] / counts[kind] for kind in kinds])
    log_weights = np.log(weights / weights.sum())

    def evidence(z: Array) -> Array:
        """Log of weight / p for each probe."""
        squares = np.add.reduceat(z**2, np.cumsum(sizes) - sizes, axis=-1)
        return log_weights - _log_chi2_tail(squares, sizes)

    observed = evidence(shrink @ scores.total / np.sqrt(inflation))
    combined, strongest = logsumexp(observed), kinds[int(np.argmax(observed))]
    if combined > SETTLED:
        return -float(combined), strongest
    correlation = whiten @ (whiten @ covariance).T
    root = np.linalg.cholesky(correlation + 1e-3 * np.eye(len(correlation))).astype(np.float32)
    null = np.log(np.exp(evidence(_normal_draws(len(root)) @ root.T)).sum(axis=1))
    edge = np.quantile(null, 1 - TAIL)
    if combined > edge:
        log_pvalue = min(np.log(TAIL) + edge - combined + _settling(edge, combined), np.log(TAIL))
    else:
        log_pvalue = np.log((1 + np.count_nonzero(null >= combined)) / (1 + DRAWS))
    return float(log_pvalue), strongest


@lru_cache(maxsize=1)  # the terms of one table mostly need the same size
def _normal_draws(size: int) -> Any:
    return np.random.default_rng(0).standard_normal((DRAWS, size), dtype=np.float32)


def _settling(edge: float, combined: float) -> float:
    """Far out, the tail of the harmonic mean is its own value: never report less than that."""
    return max(-np.log(TAIL) - edge, 0.0) * (1 - np.exp(edge - combined))


def _standardiser(
    scores: Scores, gram: Array, span: slice, covariance: Array
) -> tuple[Array, Array]:
    """Maps of a probe's scores: to unit covariance, and to the z-scores that are tested.

    A probe that rests on few rows may meet only small residuals there, as when a rare flag
    meets a rare event. Its variance is then not trusted to fall far below the pooled one.
    """
    energy, axes = np.linalg.eigh(gram)
    kept = energy > MIN_ENERGY * scores.rows
    if not kept.any() or scores.noise == 0:
        return (np.empty((0, len(gram))),) * 2
    basis = axes[:, kept] / np.sqrt(energy[kept] * scores.noise / scores.rows)
    variances, turn = np.linalg.eigh(basis.T @ covariance @ basis)
    live = gram.diagonal() > MIN_ENERGY * scores.rows / len(gram)
    effective_rows = np.min(gram.diagonal()[live] ** 2 / scores.fourth[span][live])
    least = FEW_ROWS / (FEW_ROWS + effective_rows)
    rotated = (basis @ turn).T
    return (
        rotated / np.sqrt(variances.clip(1e-6))[:, None],
        rotated / np.sqrt(variances.clip(least))[:, None],
    )


def _log_chi2_tail(squares: Array, df: IntArray) -> Array:
    """Exact for one degree of freedom; else Wilson and Hilferty's, which errs high far out."""
    cube_root = chi2_z((squares - df) / np.sqrt(2 * df), df)
    return log_ndtr(-np.where(df == 1, np.sqrt(squares), cube_root)) + np.log(2) * (df == 1)
