"""Cross-fitting: every row is measured under covariances learnt with it and without it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array, BoolArray, IntArray, distinct_values
from errorfloor.core.dependence import Dependence
from errorfloor.core.parallel import map_tasks
from errorfloor.estimators.kernel.additive import additive_mean
from errorfloor.estimators.kernel.blocks import partition
from errorfloor.estimators.kernel.contrasts import measure
from errorfloor.estimators.kernel.covariance import Covariance
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.stack import Stack

PARTS = 4
ENOUGH_TO_LEARN = 2000  # rows for a covariance
ENOUGH_TO_FIT = 30_000  # rows, of which half are plenty for the additive part
REGION_ROWS = 100_000  # that share one additive part
RUNS_PER_PART = 4
SHARP = 0.1  # the share of the noise that the sharp contrasts smooth for
# Sharp contrasts only give a ratio, so as the rows grow, ever fewer blocks are probed with them.
ALL_PROBED = 1500
RAREST_PROBE = 8


class Fold(NamedTuple):
    """The rows that are held out from one covariance, in parts that each get an additive fit.

    For each part, `tests` marks its rows and `trains` those that share no noise with them.
    """

    tests: BoolArray
    trains: BoolArray

    @classmethod
    def of_all(cls, nobs: int) -> "Fold":
        """The fold of a rough fit, which learns from the rows that it measures."""
        return cls(*np.ones((2, 1, nobs), bool))

    @property
    def is_rough(self) -> bool:
        return bool(np.any(self.tests & self.trains))

    @property
    def inside(self) -> BoolArray:
        """For each part, the rows that are fitted with their own responses."""
        others = ~self.tests.any(axis=0)
        return np.broadcast_to(others, self.tests.shape) if others.any() else self.trains

    @property
    def train(self) -> IntArray:
        return np.flatnonzero(self.trains.all(axis=0))


def make_folds(dependence: Dependence, nobs: int, learnt: bool = False) -> list[Fold]:
    """Two folds if each leaves enough rows to learn from, else four; one if all is `learnt`."""
    parts = PARTS if nobs <= ENOUGH_TO_FIT else 2
    tests, trains = _deal(dependence, nobs, parts)
    if learnt:
        return [Fold(tests, trains)]
    # Neighbouring runs of a series go together, so that fewer rows lie near the held-out ones.
    halves = np.arange(parts).reshape(2, -1, order="F" if dependence.time is None else "C")
    folds = [Fold(tests[half], trains[half]) for half in halves]
    if min(len(fold.train) for fold in folds) > ENOUGH_TO_LEARN:
        return folds
    tests, trains = _deal(dependence, nobs, PARTS)
    return [Fold(tests[[k]], trains[[k]]) for k in range(PARTS)]


def _deal(dependence: Dependence, nobs: int, parts: int) -> tuple[BoolArray, BoolArray]:
    """`Fold.tests` and `trains` of shuffled rows. Clusters stay whole, and series go in runs."""
    cluster, numbers = dependence.cluster, np.arange(parts)[:, None]
    if cluster is None or dependence.time is None:
        tests = (
            np.arange(nobs) if cluster is None else pd.factorize(cluster)[0]
        ) % parts == numbers
        return tests, ~tests
    occupied, units = distinct_values(cluster)
    units //= max(len(occupied) // (RUNS_PER_PART * parts), min(len(occupied) // parts, 4), 1)
    tests = units % parts == numbers
    near = [np.isin(cluster, np.unique(cluster[test])[:, None] + [-1, 0, 1]) for test in tests]
    return tests, ~np.array(near)


class Sums(NamedTuple):
    """Weighted sums over some rows. The last four are over those in blocks that were probed."""

    weight: float
    square: float
    deflated: float  # the square over its inflation
    probed_weight: float
    probed_square: float
    sharp_square: float
    overlap: float


@dataclass(frozen=True)
class CrossFit:
    """The measures of all rows.

    Attributes
    ----------
    errors, squares : ndarray
        Each row's errors and squared contrast under what was learnt without it.
    outside, inside : Sums
        Under the covariance learnt without the row, and under the others.
    covariance, blocks, remainder
        The first fold's covariance, its blocks, and y less its additive part across them.
    """

    errors: Array
    squares: Array
    outside: Sums
    inside: Sums
    covariance: Covariance
    blocks: list[IntArray]
    remainder: Array


def runs(blocks: list[IntArray], rows: int) -> list[list[IntArray]]:
    """Nearly equal runs of neighbouring blocks, of up to about `rows` rows."""
    count = min(-(-sum(map(len, blocks)) // rows), len(blocks))
    return [blocks[k * len(blocks) // count : (k + 1) * len(blocks) // count] for k in range(count)]


def cross_fit(
    design: Design, folds: list[Fold], covariances: list[Covariance], n_jobs: int
) -> CrossFit:
    """Measure every row under the covariance of each fold."""
    n, rough = len(design), folds[0].is_rough
    partitions = map_tasks(
        partial(partition, design=design, rough=rough), covariances, n_jobs, "Blocks"
    )
    errors, squares, remainder = np.empty(design.y.shape), np.empty(n), np.empty(design.y.shape)
    stride = min(ceil((n / ALL_PROBED) ** 0.5), RAREST_PROBE)

    def measure_region(task: tuple[int, list[IntArray]]) -> Array:
        """The sums over the region's held-out rows, and over the others."""
        k, blocks = task
        covariance, fold, rows = covariances[k], folds[k], np.concatenate(blocks)
        known = [rows[train[rows]] for train in fold.trains]
        local = len(blocks) == 1 or not all(map(len, known))
        others, chosen = list(blocks), slice(k % min(stride, len(blocks)), None, stride)
        del others[chosen]
        rows = np.concatenate(blocks[chosen] + others)
        y = np.tile(design.y[rows].T, (len(known), 1, 1))
        for part, some in zip(y, [] if local else known, strict=False):
            part -= additive_mean(covariance, design, some, rows)
        if k == 0:
            remainder[rows] = y[0].T
        probed, plain = (
            Stack.each(covariance, design, some, local) for some in (blocks[chosen], others)
        )
        found, terms = _measure_all(probed, plain, y)
        part, place = np.nonzero(held := fold.tests[:, rows])
        errors[rows[place]], squares[rows[place]] = found[part, :, place], terms[1, part, place]
        w = 1.0 if design.weights is None else design.weights[rows]
        return np.tensordot(np.array([held, fold.inside[:, rows]]) * w, terms, ((1, 2), (1, 2)))

    tasks = [(k, run) for k, blocks in enumerate(partitions) for run in runs(blocks, REGION_ROWS)]
    outside, inside = np.sum(map_tasks(measure_region, tasks, n_jobs, "Contrasts"), axis=0).tolist()
    first = covariances[0], partitions[0], remainder
    return CrossFit(errors, squares, Sums(*outside), Sums(*inside), *first)


def _measure_all(probed: Iterable[Stack], plain: Iterable[Stack], y: Array) -> tuple[Array, Array]:
    """The errors of `y`, of shape (parts, responses, rows), and each row's terms of the `Sums`."""
    errors, terms, end = np.empty(y.shape), np.zeros((len(Sums._fields), len(y), y.shape[-1])), 0
    for stacks, probe in (probed, True), (plain, False):
        for stack in stacks:
            span = slice(end, end := end + stack.counts.sum())
            errors[..., span], squares, inflation, overlap = measure(
                stack, y[..., span], 1.0, probe
            )
            found: list[Array | float] = [1.0, squares, squares / inflation]
            if probe:
                found += [1.0, squares, measure(stack, y[..., span], SHARP).squares, overlap]
            for term, values in zip(terms, found, strict=False):
                term[:, span] = values
    return errors, terms
