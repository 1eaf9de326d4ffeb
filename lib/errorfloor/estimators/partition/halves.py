"""Split the rows into a training half and an evaluation half, whatever order they come in."""

import numpy as np

from errorfloor.core.arrays import Array, BoolArray
from errorfloor.core.ordering import shuffled_order
from errorfloor.core.sample import Sample
from errorfloor.estimators.coordinates import CHUNK, Extent, extent

SORTED_ROWS = 500_000  # beyond this, sorting would take most of the time of a fit


def training_half(sample: Sample) -> BoolArray:
    """A mask of about half the rows. A cluster lies wholly in one half."""
    nobs, cluster = len(sample), sample.dependence.cluster
    if cluster is None:
        if nobs > SORTED_ROWS:
            for column in (sample.y, *sample.x.T):
                if (train := _toss_if_untied(column)) is not None:
                    return train
        train = np.zeros(nobs, dtype=bool)
        train[shuffled_order(sample)[: nobs // 2]] = True
        return train
    _, cluster = np.unique(cluster, return_inverse=True)
    if sample.dependence.time is not None:
        return cluster % 2 == 0
    _, first_seen = np.unique(cluster[shuffled_order(sample)], return_index=True)
    return (np.argsort(np.argsort(first_seen)) % 2 == 0)[cluster]


def check_training_half(train: BoolArray, sample: Sample) -> None:
    """Raise unless `train` is a mask that leaves rows in both halves and splits no group."""
    if train.dtype != bool or train.shape != (len(sample),):
        raise ValueError(
            f"train must be a boolean mask with one entry for each of the {len(sample)} rows, "
            f"not an array of {train.dtype} with shape {train.shape}."
        )
    if train.all() or not train.any():
        raise ValueError(
            "One half of the split is empty. It takes at least two independent rows or groups, "
            "and a train mask that holds both True and False."
        )
    cluster = sample.dependence.cluster
    grouped = cluster is not None and sample.dependence.time is None
    if grouped and cluster is not None and np.isin(cluster[train], cluster[~train]).any():
        raise ValueError(
            "train puts rows of one group in both halves, where they would explain each other's "
            "noise. Keep each group in one half, or leave train out."
        )


def _ticks(values: Array, measured: Extent) -> Array:
    """Values on a scale that is free of units, and coarse enough to be free of rounding."""
    ticks = (values - measured.low) * (2**26 / measured.width)
    return np.rint(np.clip(ticks, -(2.0**62), 2.0**62, out=ticks), out=ticks)


def _toss_if_untied(column: Array) -> BoolArray | None:
    """A coin for each row, hashed from its value. Tied rows would share one, so ties give None."""
    probe = column[np.random.default_rng(0).choice(len(column), 4000, replace=False)]
    if len(np.unique(probe)) < len(probe) - 10:
        return None
    measured = extent(column)
    train = np.empty(len(column), dtype=bool)
    for start in range(0, len(column), CHUNK):
        bits = _ticks(column[start : start + CHUNK], measured).astype(np.int64)
        bits *= bits + 0x632BE59BD9B4E019
        bits *= 0x2545F4914F6CDD1D
        train[start : start + CHUNK] = bits < 0
    return train
