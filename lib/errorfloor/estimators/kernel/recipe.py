"""The contrast matrix of a whole sample, built and used one stretch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.parallel import map_tasks
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.blocks import cut_blocks
from errorfloor.estimators.kernel.prior import Prior
from errorfloor.estimators.kernel.stretch import Stretch

Outcome = TypeVar("Outcome")

STRETCH_ROWS = 8_000


@dataclass(frozen=True)
class Recipe:
    """All that determines the contrasts. The matrix itself would not fit in memory."""

    sample: Sample
    prior: Prior
    smoothing: float
    stretches: list[list[IntArray]]
    n_jobs: int

    @classmethod
    def cut(cls, sample: Sample, prior: Prior, smoothing: float, n_jobs: int) -> "Recipe":
        count = -(-len(sample) // STRETCH_ROWS)
        # Cores come in pairs, and an odd stretch would leave one idle.
        parts = np.array_split(sample.x, count + count % 2 if count > 1 else 1)
        metric = np.vstack([prior.metric(prior.columns.coordinates(x)) for x in parts])
        blocks = cut_blocks(metric, sample.dependence)
        numbers = np.array_split(np.arange(len(blocks)), len(parts))
        stretches = [sorted((blocks[k] for k in some), key=len) for some in numbers]
        return cls(sample, prior, smoothing, stretches, n_jobs)

    @property
    def rows(self) -> IntArray:
        return np.concatenate([block for blocks in self.stretches for block in blocks])

    def thinned(self, count: int) -> "Recipe":
        """At most `count` stretches, spread over the sample."""
        return replace(self, stretches=self.stretches[:: -(-len(self.stretches) // count)])

    def map(self, work: Callable[[Stretch], Outcome]) -> list[Outcome]:
        def build(blocks: list[IntArray]) -> Outcome:
            return work(Stretch(self.sample, blocks, self.prior, self.smoothing))

        return map_tasks(build, self.stretches, self.n_jobs, "contrasts")

    def gather(self, parts: Sequence[Array]) -> Array:
        """Put the stretches' values into the order of the sample; rows left out get NaN."""
        stacked = np.concatenate(parts)
        gathered = np.full((len(self.sample), *stacked.shape[1:]), np.nan)
        gathered[self.rows] = stacked
        return gathered
