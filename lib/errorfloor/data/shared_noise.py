"""Signs that rows which were given as independent share noise.

The features alone propose clusters and clocks. Each is then screened on the residuals of a stiff
additive fit, which cannot follow single subjects or periods as the default estimator can.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import wraps
from itertools import chain
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy.fft import dct, next_fast_len
from scipy.special import fdtrc, ndtr

from errorfloor.core.arrays import Array, IntArray, close_gaps, distinct_values, is_whole
from errorfloor.core.dependence import Dependence
from errorfloor.core.sample import Sample
from errorfloor.data.clocks import MIN_TIMES, clocks, is_regular, may_be_time
from errorfloor.data.clusters import Clusters, are_replicates, near_clusters, tied_clusters
from errorfloor.data.duplicates import could_matter
from errorfloor.data.limits import MIN_TIME_BLOCKS

MIN_ROWS = 30
FITTED_ROWS = 10_000
SCREENED_ROWS = 25_000
LEAST_SHARE = 0.05  # of the residuals' variance; less cannot change the floor by much
LEVEL = 0.002  # a false sign costs only a second fit
COPY = 0.02  # of the noise's standard deviation: responses this close are the same
FEW_ROWS_A_LEVEL = 10
MANY_LEVELS = 10

Found = TypeVar("Found")


@dataclass(frozen=True)
class Suspect:
    """A way in which rows seem to share noise.

    Attributes
    ----------
    kind : {"subjects", "periods", "levels"}
    columns : list of int
        The features that show it.
    share : float
        About how much of the residuals' variance is shared.
    evident : bool
        Whether the features look like a panel or a clock, and not like replicates or measurements.
    sparse : bool
        Whether the rows fill few of the times that a clock can tell.
    """

    kind: str
    columns: list[int]
    dependence: Dependence
    share: float = 0.0
    evident: bool = True
    sparse: bool = False


def _once(search: Callable[[Sample], Found]) -> Callable[[Sample], Found]:
    """Remember what is found in a sample while it lives: the model asks, and then its fit."""
    found: WeakKeyDictionary[Sample, Found] = WeakKeyDictionary()

    @wraps(search)
    def remembered(sample: Sample) -> Found:
        if sample not in found:
            found[sample] = search(sample)
        return found[sample]

    return remembered


def suspects(sample: Sample) -> list[Suspect]:
    """The likeliest subjects and the likeliest periods, where the screen finds any."""
    if len(sample) < MIN_ROWS or not np.ptp(sample.y) or sample.is_factor.all():
        return []
    found = [list(search(sample)) for search in (_subjects, _periods)]
    return [max(each, key=lambda suspect: suspect.share) for each in found if each]


def thin_factor(sample: Sample) -> Suspect | None:
    """The factor with the most levels, if they are many and most rows are in small ones."""
    if (column := _widest_factor(sample)) is None:
        return None
    level = distinct_values(sample.x[:, column])[1]
    sizes = np.bincount(level)
    if len(sizes) < MANY_LEVELS or np.median(sizes[level]) > FEW_ROWS_A_LEVEL:
        return None
    return Suspect("levels", [column], Dependence(level))


def _widest_factor(sample: Sample) -> int | None:
    factors = np.flatnonzero(sample.is_factor).tolist()
    return max(factors, key=lambda j: sample.x[:, j].max(), default=None)


def near_copies(sample: Sample) -> Clusters | None:
    """The columns and clusters in which rows repeat a continuous response as well, if any do."""
    y, x, is_factor = sample.y, sample.x, sample.is_factor
    if len(y) < MIN_ROWS or is_factor.all():
        return None
    values, counts = np.unique(y, return_counts=True)
    if len(values) < MIN_ROWS / 2 or counts.max() > len(y) / 2:
        return None
    tied = _sharing_ties(sample) if could_matter(len(y) - len(values), len(y)) else []
    near = _sharing(sample, near_clusters([*x.T, y], np.append(is_factor, False)))
    for (columns, cluster), share in chain(tied, near):
        sizes = np.bincount(cluster)
        if not could_matter(len(y) - len(sizes), len(y)):
            continue
        deviations = (y - (np.bincount(cluster, y) / sizes)[cluster])[sizes[cluster] > 1]
        # Between neighbouring clusters a smooth mean changes little too, but noise does not.
        noisy, apart = share > 0.3 * len(deviations) / len(y), np.quantile(np.abs(deviations), 0.9)
        close = apart < COPY * min(y.std(), stiff_residuals(sample).std())
        if noisy and close and not are_replicates(x, cluster):
            return Clusters([j for j in columns if j < x.shape[1]], cluster)
    return None


@_once
def stiff_residuals(sample: Sample) -> Array:
    """y less a quartic in each number and an effect for each level, with the tails pulled in."""
    y = sample.y == np.bincount(sample.y.astype(np.intp)).argmax() if sample.classes else sample.y
    residuals, some = _winsorised(y - y.mean()), slice(None, None, len(y) // FITTED_ROWS + 1)
    numbers = [sample.x[:, j] for j in np.flatnonzero(~sample.is_factor)]
    bases = [_curve_basis(column[some], len(y) // (10 * len(numbers))) for column in numbers]
    parts = [basis(column[some]) for basis, column in zip(bases, numbers, strict=True)]
    starts = np.cumsum([1, *map(len, parts[:-1])])
    fitted = np.vstack([np.ones(len(residuals[some])), *parts])
    gram = fitted @ fitted.T + 1e-4 * np.eye(len(fitted))
    factors = sorted((sample.x[:, j] for j in np.flatnonzero(sample.is_factor)), key=np.max)
    sizes = [np.bincount(codes.astype(np.intp)).clip(1) for codes in factors]
    for _ in range(3 if factors else 1):  # backfitting
        slopes = np.linalg.solve(gram, fitted @ residuals[some])
        if some.step == 1:
            residuals -= slopes @ fitted
        else:
            constant, *curves = np.split(slopes, starts)
            residuals -= constant
            for curve, basis, column in zip(curves, bases, numbers, strict=True):
                for start in range(0, len(y), FITTED_ROWS):
                    rows = slice(start, start + FITTED_ROWS)
                    residuals[rows] -= np.dot(curve, basis(column[rows]))
        for codes, size in zip(factors, sizes, strict=True):
            level = codes.astype(np.intp)
            residuals -= (np.bincount(level, residuals) / size).take(level)
    return _winsorised(residuals)


def _curve_basis(glance: Array, most: int) -> Callable[[Array], Array]:
    """The functions of a column, one a row: its value, bounded powers of it, and its gaps.

    The degree suits the values in `glance`, and is at `most` 4.
    """
    seen = glance[~np.isnan(glance)]
    degree = max(min(len(np.unique(glance)) // 4, most, 4), 1)
    size = np.abs(seen).max(initial=1e-300)  # so that squares stay in range
    scaled = seen / size if len(seen) else np.zeros(1)
    centre, spread, has_gaps = scaled.mean(), scaled.std() + 1e-15, len(seen) < len(glance)

    def basis(values: Array) -> Array:
        rows = np.empty((degree + (degree > 2) + has_gaps, len(values)))
        z = np.clip((values / size - centre) * (1 / spread), -1e3, 1e3, out=rows[0])
        z[gaps := np.isnan(z)] = 0
        if degree > 1:
            u = z / np.sqrt(4 + z * z)
            square = np.multiply(u, u, out=rows[1])
        if degree > 2:
            rows[2] = u
            np.multiply(square, u, out=rows[3])
        if degree > 3:
            np.multiply(square, square, out=rows[4])
        if has_gaps:
            rows[-1] = gaps
        return rows

    return basis


def _winsorised(values: Array) -> Array:
    low, high = np.quantile(values, [0.01, 0.99])
    return np.clip(values, low, high) if low < high else values


def _sharing(sample: Sample, proposed: Iterable[Clusters]) -> Iterator[tuple[Clusters, float]]:
    """The clusterings within which the residuals have something in common, and that share."""
    for clusters in proposed:
        if (share := _shared_within(clusters.cluster, stiff_residuals(sample))) > 0:
            yield clusters, share


@_once
def _sharing_ties(sample: Sample) -> list[tuple[Clusters, float]]:
    return list(_sharing(sample, tied_clusters(sample.x, sample.is_factor)))


def _subjects(sample: Sample) -> Iterator[Suspect]:
    near = _sharing(sample, near_clusters([*sample.x.T], sample.is_factor))
    for (columns, cluster), share in chain(_sharing_ties(sample), near):
        if share > LEAST_SHARE:
            by_chance = len(columns) == 1 and np.mean(np.bincount(cluster)[cluster] > 1) < 0.8
            evident = not (by_chance or are_replicates(sample.x, cluster))
            yield Suspect("subjects", columns, Dependence(cluster), share, evident)


def _shared_within(cluster: IntArray, residuals: Array) -> float:
    """The share of the variance that the rows of a cluster have in common; 0 if it may be chance.

    Each cluster's mean is set against those of its neighbours, so a smooth mean cancels.
    """
    sizes = np.bincount(cluster)
    means = np.bincount(cluster, residuals) / sizes
    within = np.bincount(cluster, (residuals - means[cluster]) ** 2)[sizes > 1]
    means, sizes = means[sizes > 1], sizes[sizes > 1]
    if len(sizes) < 3 or not (variance := residuals.var()):
        return 0.0
    jumps = np.convolve(means, [-0.5, 1, -0.5], "valid") ** 2
    chance, weights = (
        np.convolve(v / sizes, [0.25, 1, 0.25], "valid") for v in (within / (sizes - 1), 1)
    )
    usual = weights * max(within.sum() / (sizes - 1).sum(), 1e-6 * variance)
    # Capped, so that a few steps in the mean are no evidence. Then each term has a spread of 1.9.
    evidence = np.minimum(jumps / usual, 9) - np.minimum(chance / usual, 9)
    if ndtr(-evidence.sum() / (1.9 * len(evidence) ** 0.5)) > LEVEL:
        return 0.0
    shared = np.average(jumps - chance, weights=1 / weights) / 1.5
    if shared < 0.4 * np.average(means**2 - within / (sizes - 1) / sizes, weights=sizes):
        return 0.0  # the effects of subjects would not follow the order of the clusters
    return float(shared / variance * sizes.sum() / len(cluster))


def _periods(sample: Sample) -> Iterator[Suspect]:
    residuals, factor = stiff_residuals(sample), _widest_factor(sample)
    for clock in clocks(sample.x, sample.is_factor):
        is_date = len(clock.columns) > 1
        rows = slice(None) if is_date else _stretch(clock.time)
        times, period = distinct_values(clock.time[rows])
        if len(times) < MIN_TIMES or not (is_date or may_be_time(times, np.bincount(period))):
            continue
        regular = is_regular(times)
        if evident := regular or is_date:
            level = None if factor is None else sample.x[rows, factor].astype(np.intp)
            share = _shared_in_time(level, is_date, period, residuals[rows])
        else:  # it may be any measurement, so only a clear sign counts
            share = serial_share(period, residuals[rows], least=3)
        # Rows that lie far apart in a dense series show only a little of what neighbours share.
        if share <= LEAST_SHARE * regular:
            continue
        gap = np.ptp(clock.time) / max(len(np.unique(clock.time)) ** 0.5, MIN_TIME_BLOCKS)
        if (dependence := Dependence.from_time(clock.time, gap)).units(len(sample)) > 2:
            yield Suspect("periods", clock.columns, dependence, share, evident, not regular)
            if is_date:
                return


def _stretch(values: Array) -> IntArray | slice:
    """The rows to screen: all, or of very many measurements those in the middle of the range."""
    glance = values[:: len(values) // 1000 + 1]
    if len(values) < 2 * SCREENED_ROWS or is_whole(glance).all() or len(np.unique(glance)) < 900:
        return slice(None)
    low, high = np.quantile(glance, 0.5 + np.array([-0.5, 0.5]) * SCREENED_ROWS / len(values))
    return np.flatnonzero((low <= values) & (values <= high))


def _shared_in_time(
    level: IntArray | None, is_date: bool, period: IntArray, residuals: Array
) -> float:
    """The largest share that one period or near ones have in common, overall or within a level."""
    shares, times = [serial_share(period, residuals)], int(period.max()) + 1
    if is_date:
        shares.append(_shared_within(period, residuals))
    if times < 0.9 * len(period) and level is not None:  # a series for each city, say
        cell = close_gaps(level * times + period, (int(level.max()) + 1) * times)[0]
        shares.append(serial_share(cell, residuals))
    return max(shares)


def serial_share(period: IntArray, residuals: Array, least: float = 1.5) -> float:
    """The share of the variance that near periods have in common; 0 if it may be chance.

    The spectrum of independent noise is flat, and a smooth mean raises only its slowest part. So
    some faster octave must have `least` times the power of the fastest.
    """
    sizes = np.bincount(period)
    means, count = np.bincount(period, residuals) / sizes, len(sizes)
    tapered = means - means.mean()
    taper = np.sin(np.pi / 2 * np.arange(0.5, 0.15 * count) / (0.15 * count)) ** 2
    tapered[: len(taper)] *= taper
    tapered[::-1][: len(taper)] *= taper
    # A long series, which the taper has brought to 0, is padded by a few per cent for speed.
    length = count if count < 1000 else next_fast_len(count, real=True)
    power = dct(tapered, n=length, norm="ortho") ** 2
    noise = power[length // 2 :].mean()
    start = int(count**0.5) * length // count
    while noise and 2 * start <= length // 2:
        # Capped, so that the peak of a cycle is little evidence. The taper costs a fifth of the df.
        ratio = np.minimum(power[start : 2 * start] / noise, 4 * least).mean()
        if ratio > least and fdtrc(0.8 * start * count / length, 0.4 * count, ratio) < LEVEL:
            return float((1 - noise / power.mean()) * min(means.var() / residuals.var(), 1))
        start *= 2
    return 0.0
