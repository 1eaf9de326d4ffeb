"""Signs that rows which were given as independent share noise.

The features alone propose clusters and clocks. Each is then screened on the residuals of a stiff
additive fit, which cannot follow single subjects or periods as the default estimator can.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.fft import dct
from scipy.special import fdtrc, ndtr

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.ordering import close_gaps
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


def suspects(sample: Sample) -> list[Suspect]:
    """The likeliest subjects and the likeliest periods, where the screen finds any."""
    if len(sample) < MIN_ROWS or not np.ptp(sample.y) or sample.is_factor.all():
        return []
    residuals = stiff_residuals(sample)
    found = [list(search(sample, residuals)) for search in (_subjects, _periods)]
    return [max(each, key=lambda suspect: suspect.share) for each in found if each]


def thin_factor(sample: Sample) -> Suspect | None:
    """The factor with the most levels, if they are many and most rows are in small ones."""
    factors = np.flatnonzero(sample.is_factor)
    if not len(factors):
        return None
    column = int(factors[sample.x[:, factors].max(axis=0).argmax()])
    level = np.unique(sample.x[:, column], return_inverse=True)[1]
    sizes = np.bincount(level)
    if len(sizes) < MANY_LEVELS or np.median(sizes[level]) > FEW_ROWS_A_LEVEL:
        return None
    return Suspect("levels", [column], Dependence(level))


def near_copies(y: Array, x: Array, is_factor: BoolArray) -> Clusters | None:
    """The columns and clusters in which rows repeat a continuous response as well, if any do."""
    if len(y) < MIN_ROWS or is_factor.all():
        return None
    values, counts = np.unique(y, return_counts=True)
    if len(values) < MIN_ROWS / 2 or counts.max() > len(y) / 2:
        return None
    tied = tied_clusters(x, is_factor) if could_matter(len(y) - len(values), len(y)) else ()
    near = near_clusters(np.column_stack([x, y]), np.append(is_factor, False))
    for columns, cluster in chain(tied, near):
        sizes = np.bincount(cluster)
        deviations = (y - (np.bincount(cluster, y) / sizes)[cluster])[sizes[cluster] > 1]
        if not could_matter(len(y) - len(sizes), len(y)):
            continue
        if (apart := np.quantile(np.abs(deviations), 0.9)) > COPY * y.std():
            continue
        # Between neighbouring clusters a smooth mean changes little too, but noise does not.
        residuals = stiff_residuals(Sample(y, x, is_factor))
        noisy = _shared_within(cluster, residuals) > 0.3 * len(deviations) / len(y)
        if noisy and apart < COPY * residuals.std() and not are_replicates(x, cluster):
            return Clusters([j for j in columns if j < x.shape[1]], cluster)
    return None


def stiff_residuals(sample: Sample) -> Array:
    """y less a quartic in each number and an effect for each level, with the tails pulled in."""
    y = sample.y == np.bincount(sample.y.astype(np.intp)).argmax() if sample.classes else sample.y
    residuals, some = _winsorised(y - y.mean()), slice(None, None, len(y) // FITTED_ROWS + 1)
    numbers = np.flatnonzero(~sample.is_factor)
    glance = sample.x[some][:, numbers]
    values = np.array([len(np.unique(column)) for column in glance.T])
    degrees = np.clip(np.minimum(values // 4, len(y) // (10 * len(numbers))), 1, 4)
    has_gaps = np.isnan(glance).sum(axis=0) > 0
    size = np.nanmax(np.abs(glance), axis=0, initial=1e-300)  # so that squares stay in range
    glance = np.where(np.isnan(glance).all(axis=0), 0, glance / size)
    centre, spread = np.nanmean(glance, axis=0), np.nanstd(glance, axis=0) + 1e-15

    def basis(rows: slice) -> Array:
        z = (sample.x[rows].T[numbers] / size[:, None] - centre[:, None]) / spread[:, None]
        gaps = np.isnan(z)
        z = np.where(gaps, 0, z).clip(-1e3, 1e3)
        u = z / np.sqrt(4 + z * z)
        square = u * u
        powers = [(z, 1), (u, 3), (square, 2), (square * u, 3), (square * square, 4)]
        parts = [power[degrees >= degree] for power, degree in powers]
        return np.vstack([np.ones(z.shape[1]), *parts, gaps[has_gaps]])

    fitted = basis(some)
    gram = fitted @ fitted.T + 1e-4 * np.eye(len(fitted))
    factors = sorted(sample.x.T[sample.is_factor].astype(np.intp), key=np.max)
    for _ in range(3 if factors else 1):  # backfitting
        slopes = np.linalg.solve(gram, fitted @ residuals[some])
        for start in range(0, len(y), FITTED_ROWS):
            rows = slice(start, start + FITTED_ROWS)
            residuals[rows] -= slopes @ (fitted if some.step == 1 else basis(rows))
        for level in factors:
            residuals -= (np.bincount(level, residuals) / np.bincount(level).clip(1))[level]
    return _winsorised(residuals)


def _winsorised(values: Array) -> Array:
    low, high = np.quantile(values, [0.01, 0.99])
    return np.clip(values, low, high) if low < high else values


def _subjects(sample: Sample, residuals: Array) -> Iterator[Suspect]:
    searches = (search(sample.x, sample.is_factor) for search in (tied_clusters, near_clusters))
    for columns, cluster in chain(*searches):
        if (share := _shared_within(cluster, residuals)) > LEAST_SHARE:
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
    if len(sizes) < 3 or not residuals.var():
        return 0.0
    jumps = np.convolve(means, [-0.5, 1, -0.5], "valid") ** 2
    chance, weights = (
        np.convolve(v / sizes, [0.25, 1, 0.25], "valid") for v in (within / (sizes - 1), 1)
    )
    usual = weights * max(within.sum() / (sizes - 1).sum(), 1e-6 * residuals.var())
    # Capped, so that a few steps in the mean are no evidence. Then each term has a spread of 1.9.
    evidence = np.minimum(jumps / usual, 9) - np.minimum(chance / usual, 9)
    if ndtr(-evidence.sum() / (1.9 * len(evidence) ** 0.5)) > LEVEL:
        return 0.0
    shared = np.average(jumps - chance, weights=1 / weights) / 1.5
    if shared < 0.4 * np.average(means**2 - within / (sizes - 1) / sizes, weights=sizes):
        return 0.0  # the effects of subjects would not follow the order of the clusters
    return float(shared / residuals.var() * sizes.sum() / len(cluster))


def _periods(sample: Sample, residuals: Array) -> Iterator[Suspect]:
    for clock in clocks(sample.x, sample.is_factor):
        is_date = len(clock.columns) > 1
        rows = slice(None) if is_date else _stretch(clock.time)
        times, period, counts = np.unique(clock.time[rows], return_inverse=True, return_counts=True)
        if len(times) < MIN_TIMES or not (is_date or may_be_time(times, counts)):
            continue
        regular = is_regular(times)
        if evident := regular or is_date:
            share = _shared_in_time(
                sample.x[rows], sample.is_factor, is_date, period, residuals[rows]
            )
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


def _stretch(values: Array) -> BoolArray | slice:
    """The rows to screen: all, or of very many measurements those in the middle of the range."""
    glance = values[:: len(values) // 1000 + 1]
    if len(values) < 2 * SCREENED_ROWS or not (glance % 1).any() or len(np.unique(glance)) < 900:
        return slice(None)
    low, high = np.quantile(glance, 0.5 + np.array([-0.5, 0.5]) * SCREENED_ROWS / len(values))
    return np.asarray((low <= values) & (values <= high))


def _shared_in_time(
    x: Array, is_factor: BoolArray, is_date: bool, period: IntArray, residuals: Array
) -> float:
    """The largest share that one period or near ones have in common, overall or within a level."""
    shares, times = [serial_share(period, residuals)], int(period.max()) + 1
    if is_date:
        shares.append(_shared_within(period, residuals))
    if times < 0.9 * len(period) and is_factor.any():  # a series for each city, say
        level = max(x.T[is_factor], key=np.max).astype(np.intp)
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
    from_end = np.minimum(np.arange(count), np.arange(count)[::-1]) + 0.5
    taper = np.sin(np.pi / 2 * np.minimum(from_end / (0.15 * count), 1)) ** 2
    power = dct(taper * (means - means.mean()), norm="ortho") ** 2
    noise = power[count // 2 :].mean()
    start = int(count**0.5)
    while noise and 2 * start <= count // 2:
        # Capped, so that the peak of a cycle is little evidence. The taper costs a fifth of the df.
        ratio = np.minimum(power[start : 2 * start] / noise, 4 * least).mean()
        if ratio > least and fdtrc(0.8 * start, 0.4 * count, ratio) < LEVEL:
            return float((1 - noise / power.mean()) * min(means.var() / residuals.var(), 1))
        start *= 2
    return 0.0
