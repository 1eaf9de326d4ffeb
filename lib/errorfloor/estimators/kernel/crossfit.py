"""Cross-fitting: every row is measured under covariances learnt with it and without it."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.parallel import map_tasks
from errorfloor.estimators.kernel.additive import additive_mean
from errorfloor.estimators.kernel.blocks import partition
from errorfloor.estimators.kernel.contrasts import measure
from errorfloor.estimators.kernel.covariance import Block, Covariance
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.parameters import Parameters

FOLDS = 4
MANY_ROWS = 30_000  # beyond this, half of the rows are plenty to learn from
REGION_ROWS = 100_000  # that share one additive part
RUNS_PER_FOLD = 4


class Fold(NamedTuple):
    """The rows that are held out, and those that share no noise with them."""

    test: BoolArray
    train: BoolArray


def make_folds(dependence: Dependence, nobs: int, count: int | None = None) -> list[Fold]:
    """Folds of shuffled rows. Clusters stay whole, and a series is dealt out in long runs."""
    count = count or (FOLDS if nobs <= MANY_ROWS else 2)
    if count == 1:
        return [Fold(np.ones(nobs, bool), np.ones(nobs, bool))]
    cluster = np.arange(nobs) if dependence.cluster is None else dependence.cluster
    if dependence.time is None:
        units = pd.factorize(cluster)[0]
        return [Fold(units % count == k, units % count != k) for k in range(count)]
    occupied, units = np.unique(cluster, return_inverse=True)
    units //= max(len(occupied) // (RUNS_PER_FOLD * count), min(len(occupied) // count, 4), 1)
    tests = [units % count == k for k in range(count)]
    return [Fold(t, ~np.isin(cluster, np.add.outer(cluster[t], [-1, 0, 1]))) for t in tests]


class Measures(NamedTuple):
    """What `contrasts.measure` gives for each row."""

    loss: Array
    square: Array
    sharp_square: Array
    inflation: Array
    overlap: Array


@dataclass(frozen=True)
class CrossFit:
    """The measures of all rows.

    Attributes
    ----------
    errors : ndarray
        y less its prediction from what was learnt without the row.
    outside, inside : Measures
        Under the covariance learnt without the row, and on average under the others.
    covariance, blocks, remainder
        The first fold's covariance, its blocks, and y less its additive part across them.
    """

    errors: Array
    outside: Measures
    inside: Measures
    covariance: Covariance
    blocks: list[IntArray]
    remainder: Array


def runs(blocks: list[IntArray], rows: int) -> list[list[IntArray]]:
    """Nearly equal runs of neighbouring blocks, of up to about `rows` rows."""
    count = min(-(-sum(map(len, blocks)) // rows), len(blocks))
    return [blocks[k * len(blocks) // count : (k + 1) * len(blocks) // count] for k in range(count)]


def cross_fit(design: Design, folds: list[Fold], thetas: list[Parameters], n_jobs: int) -> CrossFit:
    """Measure every row under the parameters of each fold."""
    n, covariances = len(design), [Covariance(theta) for theta in thetas]
    blocks_of = partial(partition, design=design, rough=len(folds) == 1)
    partitions = map_tasks(blocks_of, covariances, n_jobs, "Blocks")
    errors, measures = np.empty(design.y.shape), np.empty((len(folds), 5, n))
    remainders = np.tile(design.y, (len(folds), 1, 1))

    def measure_region(task: tuple[int, list[IntArray]]) -> None:
        k, blocks = task
        covariance, (test, train), y = covariances[k], folds[k], remainders[k]
        known = [rows[train[rows]] for rows in blocks if train[rows].any()]
        local = len(blocks) == 1 or not known
        if not local:
            rows = np.concatenate(blocks)
            y[rows] -= additive_mean(covariance, design, known, rows)
        for rows in blocks:
            found, measures[k][:, rows] = measure(Block(covariance, design, rows), y[rows], local)
            errors[rows[test[rows]]] = found[test[rows]]

    tasks = [(k, run) for k, blocks in enumerate(partitions) for run in runs(blocks, REGION_ROWS)]
    map_tasks(measure_region, tasks, n_jobs, "Contrasts")
    held = np.array([fold.test for fold in folds])[:, None]
    outside = measures.sum(axis=0, where=held)
    inside = measures.mean(axis=0, where=~held) if len(folds) > 1 else outside
    first = covariances[0], partitions[0], remainders[0].copy()
    return CrossFit(errors, Measures(*outside), Measures(*inside), *first)
