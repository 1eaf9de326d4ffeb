"""Spokoiny's (2002) estimate: the mean square of the residuals of local linear fits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from scipy import sparse

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.errors import invalid
from errorfloor.core.ordering import rank_rows, shuffled_rank
from errorfloor.core.protocols import SamplingError
from errorfloor.core.sample import Sample
from errorfloor.core.validation import check_choice
from errorfloor.estimators.coordinates import TIE, extent, numeric_coordinates
from errorfloor.estimators.local_linear.balls import Balls, BallSearch
from errorfloor.estimators.local_linear.contrasts import Contrasts
from errorfloor.estimators.local_linear.error import contrast_error

Bandwidth = Literal["variable", "global"]

SPARE_SHARE = 0.1  # of rows that may go without a contrast before a factor is given up
INDICATOR_WORK = 2e10  # the most multiplications spent on a search among indicator columns
MAX_INDICATORS = 1000  # the fits in such a search take time that grows with their square


@dataclass(frozen=True)
class LocalLinearEstimate:
    """The estimate y'By, where B = A'A and the M rows of A are contrasts of length M^(-1/2).

    Attributes
    ----------
    floor : float
    bandwidths : ndarray, shape (n,)
        The radius of each row's ball; NaN if the row has no contrast.
    curvature_bias : float
        Delta^2 / L^2: the bias is at most this times L^2 if the Hessian of the mean has norm at
        most 2L. Like the bandwidths, it is in standardised units unless those were declined.
    settings : dict
    """

    floor: float
    bandwidths: Array
    curvature_bias: float
    settings: dict[str, str]
    _sample: Sample
    _algebra: Contrasts
    _points: Array

    @property
    def contrasts(self) -> sparse.csr_array:
        """A, of shape (M, n)."""
        return self._algebra.matrix

    @property
    def kept(self) -> IntArray:
        """The row of the data at the centre of each contrast."""
        return self._algebra.kept

    @property
    def trace_b2(self) -> float:
        """tr B^2."""
        return self._algebra.trace_b2

    @property
    def norm_b(self) -> float:
        """The spectral norm of B."""
        return self._algebra.norm_b

    @property
    def spectrum(self) -> tuple[sparse.csr_array, Array, Array]:
        """B as it acts on the means of equal rows, and its other eigenvalues with their counts."""
        return self._algebra.spectrum

    @property
    def diagonal(self) -> Array:
        """The diagonal of B."""
        return self._algebra.diagonal

    @property
    def off_diagonal_squares(self) -> Array:
        """The sum of squares of each row of B, without its diagonal entry."""
        return self._algebra.off_diagonal_squares

    @cached_property
    def residuals(self) -> Array:
        """y minus its local fit, scaled to the variance of the noise; NaN without a contrast."""
        residuals = self._algebra.residuals(self._sample.y[:, None])[:, 0]
        return np.where(np.isnan(self.bandwidths), np.nan, residuals)

    @cached_property
    def error(self) -> SamplingError:
        """The sampling error, over the noise and the design."""
        return contrast_error(self._algebra, self._sample, self._points)

    def floors(self, responses: Array) -> Array:
        """The estimate for each column of `responses`, with the same contrasts."""
        return self._algebra.floors(responses)


def fit_local_linear(
    sample: Sample,
    *,
    bandwidth: Bandwidth = "variable",
    share: float = 0.5,
    standardize: bool = True,
    n_jobs: int = -1,
) -> LocalLinearEstimate:
    """Estimate L* from the residuals of local linear fits.

    Parameters
    ----------
    sample : Sample
    bandwidth : {"variable", "global"}
        Give each row its least usable radius, or give all rows one radius.
    share : float
        The global radius is the least that is usable for this share of the rows, in [1/2, 1].
    standardize : bool
        Measure distances in standard deviations of the columns, leaving out far outliers.
    n_jobs : int
        Threads, as in joblib. The answer does not depend on it.

    Returns
    -------
    LocalLinearEstimate

    Raises
    ------
    ValueError
        If an option is invalid, or most rows have too few neighbours for a linear fit.
    """
    _check_options(bandwidth, share)
    sample = sample.completed()[0]
    sites = _Sites.of(sample, standardize)
    stages = _least_balls(sites, n_jobs)
    balls = Balls.join([found for _, found, _ in stages])
    _check_enough_contrasts(sample, sites, balls)
    settings: dict[str, str] = {"bandwidth": bandwidth}
    if bandwidth == "global":
        radius = _global_radius(balls, sites.counts, share)
        kept = [(s, b.centres[b.radii <= radius * (1 + TIE)]) for s, b, _ in stages]
        balls = Balls.join([s.common_balls(c, radius, n_jobs) for s, c in kept if len(c)])
        balls.radii[:] = radius
        settings["bandwidth"] = f"global, {radius:.4g} (share {share:g})"

    rows = sites.counts[balls.centres]
    algebra, leverage = _contrasts(balls, sites)
    bandwidths = np.full(len(sites.counts), np.nan)
    bandwidths[balls.centres] = balls.radii
    settings["columns"] = "standardised" if standardize else "as given"
    settings["contrasts"] = f"{rows.sum():.0f} of {len(sample)} rows"
    curvature_bias = float(np.average((balls.radii**2 * leverage) ** 2, weights=rows))
    blind = [found.centres for _, found, ignores_factor in stages if ignores_factor]
    if blind_rows := rows[np.isin(balls.centres, np.concatenate([[], *blind]))].sum():
        settings["rare levels"] = f"{blind_rows:.0f} contrasts ignore a factor"
        curvature_bias = np.inf  # no curvature bounds the effect of a level
    return LocalLinearEstimate(
        float(algebra.floors(sample.y[:, None])[0]),
        bandwidths[sites.site],
        curvature_bias,
        settings,
        sample,
        algebra,
        np.column_stack([sites.points, 1e3 * sites.levels, sites.tiebreak]),
    )


@dataclass(frozen=True)
class _Sites:
    """The distinct rows of the design, in canonical order. With clusters, every row is a site."""

    site: IntArray
    counts: Array
    points: Array
    levels: IntArray
    tiebreak: Array
    sample: Sample

    @classmethod
    def of(cls, sample: Sample, standardize: bool) -> "_Sites":
        independent = sample.dependence.independent
        site = rank_rows(sample.x.T, len(sample)) if independent else shuffled_rank(sample)
        counts = np.bincount(site).astype(float)
        first = np.empty(len(counts), dtype=np.intp)
        first[site] = np.arange(len(sample))
        points = numeric_coordinates(sample.x[:, ~sample.is_factor], standardize)[first]
        levels = sample.x[:, sample.is_factor][first].astype(np.intp)
        tiebreak = np.empty((len(counts), 0))
        if not independent:
            unit = min((extent(column).scale for column in points.T), default=1.0)
            # Uneven steps, so that the two sides of a row do not tie.
            steps = np.random.default_rng(0).uniform(0.5, 1.5, (len(sample), 1))
            tiebreak = 1e-5 * unit * np.cumsum(steps, axis=0) / len(sample)
        return cls(site, counts, points, levels, tiebreak, sample.rows(first))

    def searches(self, points: Array, matched: IntArray) -> Iterator[BallSearch]:
        """Search all sites; then, for rows hemmed in by their own cluster, ever thinner layers."""
        dependence, size = self.sample.dependence, len(self.counts)
        largest = 1 if dependence.cluster is None else np.bincount(dependence.cluster).max()
        layers = 1
        while layers == 1 or layers < largest:
            stratum = rank_rows([*matched.T, np.arange(size) % layers], size)
            yield BallSearch(points, stratum, self.counts, dependence, self.tiebreak)
            layers *= 8


def _least_balls(sites: _Sites, n_jobs: int) -> list[tuple[BallSearch, Balls, bool]]:
    """Find balls among rows of equal levels, then across levels, then without some factor."""
    stages = []
    waiting = np.ones(len(sites.counts), dtype=bool)
    levels = sites.levels

    def try_searches(points: Array, matched: IntArray, eligible: IntArray) -> None:
        for search in sites.searches(points, matched):
            if len(centres := eligible[waiting[eligible]]):
                found = search.least_balls(centres, n_jobs)
                waiting[found.centres] = False
                stages.append((search, found, levels.shape != sites.levels.shape))

    while True:
        try_searches(sites.points, levels, np.flatnonzero(waiting))
        if levels.shape[1] == 0:
            return stages
        sizes = [np.bincount(codes, sites.counts) for codes in levels.T]
        # Nothing can cancel the effect of a level that has one row.
        shared = np.all([size[c] > 1 for size, c in zip(sizes, levels.T, strict=True)], axis=0)
        eligible = np.flatnonzero(waiting & shared)
        width = sum(map(len, sizes))
        work = max(len(eligible), 100) * len(waiting) * width
        if width <= MAX_INDICATORS and work <= INDICATOR_WORK:
            indicators = [codes[:, None] == np.unique(codes) for codes in levels.T]
            try_searches(np.column_stack([sites.points, *indicators]), levels[:, :0], eligible)
        if sites.counts[waiting].sum() <= SPARE_SHARE * sites.counts.sum():
            return stages
        levels = np.delete(levels, np.argmax([np.count_nonzero(size) for size in sizes]), axis=1)


def _global_radius(balls: Balls, counts: Array, share: float) -> float:
    """The ceil(n share)-th smallest of the least usable radii."""
    radii = np.sort(np.repeat(balls.radii, counts[balls.centres].astype(np.intp)))
    return float(radii[min(int(np.ceil(counts.sum() * share - 1e-9)), len(radii)) - 1])


def _contrasts(balls: Balls, sites: _Sites) -> tuple[Contrasts, Array]:
    """Turn fits that leave out the centre into contrasts, and sum each one's other |weights|."""
    size = len(sites.counts)
    totals = balls.weights.tocoo()
    centre = balls.centres[totals.row]
    at_home = totals.col == centre
    weight = totals.data / (sites.counts[totals.col] - at_home)
    length = np.sqrt(1 + np.bincount(centre, weight * totals.data, size))
    own = np.zeros(size)
    own[balls.centres] = 1
    # The sum over the centre's own site includes the centre, so its weight is given back.
    own[centre[at_home]] += weight[at_home]
    fit = sparse.csr_array((weight / length[centre], (centre, totals.col)), shape=(size, size))
    leverage = np.bincount(centre, np.abs(totals.data), size) / length
    return Contrasts(sites.site, own / length, fit), leverage[balls.centres]


def _check_options(bandwidth: str, share: float) -> None:
    check_choice("bandwidth", bandwidth, get_args(Bandwidth))
    if not 0.5 <= share <= 1:
        raise invalid("share", "between 0.5 and 1", share)
    if bandwidth == "variable" and share != 0.5:
        raise ValueError(
            'share sets the global bandwidth only. Pass bandwidth="global", or leave share out.'
        )


def _check_enough_contrasts(sample: Sample, sites: _Sites, balls: Balls) -> None:
    usable, columns = sites.counts[balls.centres].sum(), sites.points.shape[1]
    if usable < len(sample) / 2:
        apart = "" if sample.dependence.independent else ", no two in one group or close in time"
        raise ValueError(
            f"Only {usable:.0f} of {len(sample)} rows have enough neighbours for a local linear "
            f"fit. With {columns} numeric columns, a fit needs {columns + 2} rows{apart}. "
            "Use fewer columns or more rows."
        )
