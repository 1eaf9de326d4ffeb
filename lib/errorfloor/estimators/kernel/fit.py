"""The default estimator: undersmoothed kernel contrasts under a learnt prior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from errorfloor.arrays import Array, IntArray
from errorfloor.estimators.contrasts import sampling_error
from errorfloor.estimators.estimate import SamplingError
from errorfloor.estimators.kernel.blocks import cut_blocks
from errorfloor.estimators.kernel.columns import Columns
from errorfloor.estimators.kernel.learn import learn_prior, leftover_of
from errorfloor.estimators.kernel.candidate import learnt_parameters, tail_weight
from errorfloor.estimators.kernel.leftover import Leftover
from errorfloor.estimators.kernel.prior import Part, Patch, Prior
from errorfloor.estimators.kernel.stretch import Stretch
from errorfloor.estimators.ordering import shuffled_order
from errorfloor.estimators.sample import Sample
from errorfloor.parallel import map_tasks, one_blas_thread

Outcome = TypeVar("Outcome")

MIN_ROWS = 10
SMOOTHING = 0.2
STRETCH_ROWS = 12_000
SCALING_ROWS = 5_000
SEARCH_ROWS = 12_000
MAX_PATCH = 256


@dataclass(frozen=True)
class Contrasts:
    """A recipe for the contrast matrix, which is built one stretch at a time."""

    sample: Sample
    prior: Prior
    stretches: list[list[IntArray]]
    n_jobs: int

    @classmethod
    def cut(cls, sample: Sample, prior: Prior, n_jobs: int) -> "Contrasts":
        n = len(sample)
        parts = np.array_split(sample.x, -(-n // STRETCH_ROWS))
        metric = np.vstack([prior.metric(prior.columns.coordinates(x)) for x in parts])
        blocks = cut_blocks(metric, sample.dependence, max(64, int(1000 * (1000 / n) ** 0.5)))
        numbers = np.array_split(np.arange(len(blocks)), len(parts))
        return cls(sample, prior, [[blocks[k] for k in some] for some in numbers], n_jobs)

    def map(self, work: Callable[[Stretch], Outcome], smoothing: float) -> list[Outcome]:
        def build(blocks: list[IntArray]) -> Outcome:
            return work(Stretch(self.sample, blocks, self.prior, smoothing))

        return map_tasks(build, self.stretches, self.n_jobs, "contrasts")

    def gather(self, parts: list[Array]) -> Array:
        """Put values of the stretches' rows into the order of the sample."""
        stacked = np.concatenate(parts)
        gathered = np.empty_like(stacked)
        gathered[np.concatenate([b for blocks in self.stretches for b in blocks])] = stacked
        return gathered


@dataclass(frozen=True)
class KernelEstimate:
    floor: float
    residuals: Array
    error: SamplingError
    settings: dict[str, str]
    allowance: float
    optimism: float
    relevance: Array
    contrasts: Contrasts
    order: IntArray
    unit: float
    debug: dict


def rows_needed(columns: int) -> int:
    return max(MIN_ROWS, columns + 5)


def fit_kernel(sample: Sample, *, n_jobs: int = -1) -> KernelEstimate:
    n, d = sample.x.shape
    if n < rows_needed(d):
        raise ValueError(
            f"{n} rows are too few for {d} columns: at least {rows_needed(d)} are needed. "
            "Add rows or drop columns."
        )
    order = shuffled_order(sample)
    unit = float(sample.y.std())
    shuffled = sample.rows(order)
    shuffled = replace(shuffled, y=(shuffled.y - shuffled.y.mean()) / (unit or 1.0))
    with one_blas_thread():
        columns = Columns.learn(shuffled, np.arange(min(n, SCALING_ROWS)))
        learnt = learn_prior(shuffled, columns) if unit else Prior(columns)
        contrasts = Contrasts.cut(shuffled, hedged(learnt, n), n_jobs)
        debug = {}
        for round in range(3):
            out = contrasts.map(lambda s: (s.apply(s.sample.y), s.overlap(), s.expected_bias), SMOOTHING)
            parts, overlaps, biases = zip(*out, strict=True)
            e = contrasts.gather(list(parts))
            if n <= 1000:
                break
            rows = np.arange(min(n, SEARCH_ROWS))
            left = leftover_of(learnt, shuffled.rows(rows), e[rows])
            debug["left"] = left
            if not left.significant(0.01):
                break
            contrasts = replace(contrasts, prior=patched(contrasts.prior, left))
        debug["rounds"] = round
        import os
        if os.environ.get("DBG"):
            for c in (0.6, 0.03):
                o = contrasts.map(lambda s: (s.apply(s.sample.y), s.overlap(), s.expected_bias), c)
                f = contrasts.gather([p[0] for p in o])
                debug[c] = np.mean(f**2) * unit**2, np.mean([p[1] for p in o]), np.mean([p[2] for p in o]), np.std(f**2 - e**2) / n**0.5 * unit**2
    residuals = np.empty(n)
    residuals[order] = e * unit
    floor = float(np.mean(residuals**2))
    debug[0.2] = floor, np.mean(overlaps), np.mean(biases), 0
    debug["p"] = learnt_parameters(learnt)
    debug["tail"] = tail_weight(e)
    debug["prior"] = learnt
    error = sampling_error(residuals, float(np.mean(overlaps)), sample.dependence)
    relevance = np.zeros(d)
    for (kind, j), w in learnt.weights.items():
        if kind in ("scale", "curve"):
            relevance[j] += w
    allowance = floor * (2 * float(np.mean(biases)) + 0.3 * (2 / n) ** 0.5)
    return KernelEstimate(floor, residuals, error, {}, allowance, floor * 2 * learnt_parameters(learnt) / n, relevance, contrasts, order, unit, debug)


def hedged(prior: Prior, n: int) -> Prior:
    """Spend about 1% of the rows each on bends and products too weak to have been learnt."""
    columns = prior.columns
    counts: dict[Part, int] = {
        ("bends", 0): len(columns.owner) + columns.numeric,
        ("products", 0): columns.products(np.empty((0, columns.numeric))).shape[1],
    }
    shares = {part: 0.012 * n / count for part, count in counts.items() if count}
    return prior.at_least({p: min(SMOOTHING / n * s * (1 + s) ** 2, 0.05) for p, s in shares.items()})


def patched(prior: Prior, leftover: Leftover) -> Prior:
    members = tuple(j for j in leftover.columns if j in prior.columns.owner)
    size = min(2 * leftover.bins, int(MAX_PATCH ** (1 / max(len(members), 1))))
    if not members or size < 2:
        return prior
    weights = prior.weights | {("patch", len(prior.patches)): 1.0}
    return replace(prior, weights=weights, patches=(*prior.patches, Patch(members, size)))
