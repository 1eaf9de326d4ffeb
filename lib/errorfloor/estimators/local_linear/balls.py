"""Find the ball around each site, and the weights of the local linear fit in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.parallel import map_tasks
from errorfloor.estimators.coordinates import TIE, Space
from errorfloor.estimators.local_linear.affine import fit_balls, interpolate
from errorfloor.estimators.local_linear.contrasts import MAX_ENTRIES

TASK_ENTRIES = 400_000


@dataclass(frozen=True)
class Balls:
    """Fits at some `centres`: their `radii`, and the total `weights` that they give each site."""

    centres: IntArray
    radii: Array
    weights: sparse.csr_array

    @classmethod
    def join(cls, parts: Sequence["Balls"]) -> "Balls":
        return cls(
            np.concatenate([part.centres for part in parts]),
            np.concatenate([part.radii for part in parts]),
            sparse.vstack([part.weights for part in parts], format="csr"),
        )


@dataclass(frozen=True)
class BallSearch:
    """Sites, and the rules for which of them may share a ball.

    Attributes
    ----------
    points : ndarray, shape (sites, d)
        The coordinates of the distance and of the affine fit.
    stratum : ndarray of int
        A ball stays within one stratum.
    counts : ndarray
        The number of rows at each site.
    dependence : Dependence
        A ball holds no two rows of the same cluster. With clusters, every row is a site of its own.
    tiebreak : ndarray, shape (sites, 0 or 1)
        A tiny coordinate for the search alone. It spreads out coincident sites, which would
        otherwise all pick the same few neighbours.
    """

    points: Array
    stratum: IntArray
    counts: Array
    dependence: Dependence
    tiebreak: Array

    def least_balls(self, centres: IntArray, n_jobs: int) -> Balls:
        """The least usable ball of each centre that has one among its nearest sites."""
        parts, width = [], self._dimension + 3
        while len(centres):
            width = min(width, self._widest)
            parts.append(self._fit(centres, width, np.inf, n_jobs))
            centres = np.setdiff1d(centres, parts[-1].centres, assume_unique=True)
            untried = np.bincount(self.stratum)[self.stratum[centres]] >= width
            centres = centres[untried & (width < self._widest)]
            width *= 2
        return Balls.join(parts)

    def common_balls(self, centres: IntArray, radius: float, n_jobs: int) -> Balls:
        """The balls of one radius, which must be usable for every centre."""
        radius += float(self.tiebreak.max(initial=0))
        sizes = self._space.count_within(centres, radius)
        if not self.dependence.independent:
            sizes = np.minimum(sizes, self._widest - 1)
        if sizes.sum() > MAX_ENTRIES:
            raise ValueError(
                f"Balls of the global bandwidth hold {sizes.mean():.0f} rows on average, too many "
                'to store, because the design is very uneven. Use bandwidth="variable".'
            )
        widths = 2 ** np.ceil(np.log2(sizes + 1)).astype(np.intp)
        return Balls.join(
            [self._fit(centres[widths == w], w, radius, n_jobs) for w in np.unique(widths)]
        )

    @cached_property
    def _space(self) -> Space:
        return Space(np.column_stack([self.points, self.tiebreak]), self.stratum)

    @cached_property
    def _dimension(self) -> int:
        """The columns in play at one site, where all indicators of a factor count as one."""
        return int(np.count_nonzero(self.points, axis=1).max())

    @property
    def _widest(self) -> int:
        """The most candidates tried. A site off the hull of all others must not cost n steps."""
        return min(len(self.points) + 1, 256 + 4 * self._dimension)

    def _fit(self, centres: IntArray, width: int, radius: float, n_jobs: int) -> Balls:
        order = self._space.order
        centres = order[np.isin(order, centres)]
        columns = self.points.shape[1] + 1
        tasks = np.array_split(centres, 1 + len(centres) * width * columns // TASK_ENTRIES)
        return Balls.join(
            map_tasks(lambda task: self._fit_task(task, width, radius), tasks, n_jobs, "Local fits")
        )

    def _fit_task(self, centres: IntArray, width: int, radius: float) -> Balls:
        distance, found = self._space.nearest(centres, width)
        horizon = distance[:, -1]  # every nearer site is a candidate
        if not self.dependence.independent:
            distance, found = _one_per_cluster(centres, distance, found, self.dependence)
        counts = (self.counts[found] - (found == centres[:, None])) * np.isfinite(distance)
        offsets = self.points[found] - self.points[centres, None]
        weights, radii = _fit_candidates(offsets, distance, counts, radius)
        done = np.isfinite(radii)
        if np.isinf(radius) and width < self._widest:
            done &= horizon > radii * (1 + TIE)
        weights, found = weights[done], found[done]
        used = weights != 0
        rows = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
        shape = (len(weights), len(self.points))
        if self.tiebreak.size:
            radii[done] = np.max(np.linalg.norm(offsets[done], axis=2) * used, axis=1)
        return Balls(
            centres[done], radii[done], sparse.csr_array((weights[used], found[used], rows), shape)
        )


def _fit_candidates(
    offsets: Array, distance: Array, counts: Array, radius: float
) -> tuple[Array, Array]:
    """`fit_balls`, with a short cut for d + 1 neighbours in general position."""
    weights, radii = np.zeros(distance.shape), np.full(len(distance), np.inf)
    last = offsets.shape[2] + 1
    if np.isinf(radius) and last + 1 < distance.shape[1]:
        untied = distance[:, last + 1] > distance[:, last] * (1 + TIE)
        plain = np.flatnonzero(untied & (counts[:, 0] == 0))
        plane, general = interpolate(offsets[plain, 1 : last + 1])
        plain = plain[general]
        weights[plain, 1 : last + 1], radii[plain] = plane[general], distance[plain, last]
    rest = np.isinf(radii)
    if rest.any():
        weights[rest], radii[rest] = fit_balls(offsets[rest], distance[rest], counts[rest], radius)
    return weights, radii


def _one_per_cluster(
    centres: IntArray, distance: Array, found: IntArray, dependence: Dependence
) -> tuple[Array, IntArray]:
    """Go outwards from each centre, passing over the cluster of every row already taken."""
    each = np.arange(len(centres))
    taken, taken_distance = [centres], [np.zeros(len(centres))]
    free = np.isfinite(distance)
    while free.any():
        free &= ~dependence.same_cluster(found, taken[-1][:, None])
        first = free.argmax(axis=1)
        taken.append(found[each, first])
        taken_distance.append(np.where(free[each, first], distance[each, first], np.inf))
    return np.column_stack(taken_distance), np.column_stack(taken)
