"""Learn the prior from a few hundred rows, and improve it where more rows show a need.

Cheap scores propose each change. It is kept only if the likelihood rises by more than the
change could gain by fitting noise.
"""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

import numpy as np

from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.blocks import median_split
from errorfloor.estimators.kernel.boundaries import find_boundary
from errorfloor.estimators.kernel.candidate import Candidate
from errorfloor.estimators.kernel.columns import Columns
from errorfloor.estimators.kernel.jumps import SURE, find_jumps
from errorfloor.estimators.kernel.leftover import Leftover, find_leftover
from errorfloor.estimators.kernel.likelihood import maximise
from errorfloor.estimators.kernel.matern import KINKED, ROUGH, SMOOTH
from errorfloor.estimators.kernel.oblique import (
    aim,
    along_the_trend,
    one_more_axis,
    rotations,
    vary_along,
)
from errorfloor.estimators.kernel.prior import Part, Prior, starting_noise
from errorfloor.estimators.kernel.relocate import relocate_jumps

LEARNING_ROWS = 320
CHECKING_ROWS = 1000
DENSE_ROWS = 2400
BOUNDARY_ROWS = 6000
MAX_CHANGES = 6


def learn_prior(sample: Sample, columns: Columns) -> Prior:
    """The prior for `sample`, whose rows are in random order and whose y is standardised."""
    search = Search(sample, columns)
    changes = [search.jumps, search.rotations, search.index, search.raw_index, search.another_axis]
    changes += [search.only_jumps, search.leftover, search.boundary, search.roughness]
    if search.small:
        changes += [search.hidden_jumps, search.interactions, search.nothing]
    else:
        changes += [search.more_rows]
    for _ in range(MAX_CHANGES):
        # A change whose proposals have lost is not tried again; one that had none may be.
        for change in list(changes):
            proposals = list(change())
            if search.accepts(proposals):
                break
            if proposals:
                changes.remove(change)
        else:
            break
    if len(sample) <= CHECKING_ROWS:
        return replace(search.prior, overlooked=search.most_merit - search.best.merit)
    if search.prior.directions is not None:
        search.best = Candidate(aim(search.prior, sample), search.more)
    if len(sample) >= 2 * CHECKING_ROWS:
        search.finer_boundary(sample)
    if not search.prior.active_jumps:
        return search.prior
    return _with_smaller_jumps(relocate_jumps(search.best, sample), sample)


def _with_smaller_jumps(prior: Prior, sample: Sample) -> Prior:
    """Where there are steps, further rows may show ones that the first rows could not."""
    for start in range(0, min(len(sample) - CHECKING_ROWS, 3 * DENSE_ROWS), DENSE_ROWS):
        rows = sample.rows(np.arange(start, min(start + DENSE_ROWS, len(sample))))
        richer = find_jumps(prior, Candidate(prior, rows).block, SURE)
        if len(richer.jumps) == len(prior.jumps):
            break
        refitted = maximise(richer, rows.split(2 * LEARNING_ROWS), 1, steps=8).prior
        prior = relocate_jumps(Candidate(refitted, rows.rows(np.arange(CHECKING_ROWS))), sample)
    return prior


def relearn_densely(prior: Prior, sample: Sample) -> Prior:
    """Learn from more rows and with little toll, for a mean in which many parts matter a little."""
    rows = sample.rows(np.arange(min(len(sample), DENSE_ROWS)))
    blocks = median_split(prior.columns.coordinates(rows.x), CHECKING_ROWS)
    start = _everything(rows, prior.columns)
    jumps = {part: weight for part, weight in prior.weights.items() if part[0] == "jump"}
    start = replace(start, weights=start.weights | jumps, jumps=prior.jumps)
    return maximise(start, [rows.rows(block) for block in blocks], 4, steps=14, toll=0.25).prior


class Search:
    """The best prior so far, and the changes that can be proposed to it."""

    def __init__(self, sample: Sample, columns: Columns) -> None:
        self.more = sample.rows(np.arange(min(len(sample), CHECKING_ROWS)))
        # Rounded, so that a change of units cannot tip a decision of the search.
        self.more = replace(self.more, y=np.round(self.more.y * 2**18) / 2**18)
        # With few rows refits are cheap and scores are weak, so more is tried.
        rows = LEARNING_ROWS * (1 if sample.dependence.independent else 2)
        self.small = len(sample) <= 1.3 * rows
        self.few = self.more if self.small else self.more.rows(np.arange(rows))
        start = _everything(self.few, columns)
        self.best = Candidate(maximise(start, [self.few], free_steps=4).prior, self.more)
        self.most_merit = self.best.merit

    @property
    def prior(self) -> Prior:
        return self.best.prior

    def accepts(self, proposals: list[Prior]) -> bool:
        for prior in proposals:
            candidate = Candidate(prior, self.more)
            self.most_merit = max(self.most_merit, candidate.merit)
            if candidate.beats(self.best):
                self.best = candidate
                return True
        return False

    def refit(self, start: Prior, free_steps: int = 1) -> Prior:
        return maximise(start, [self.few], free_steps, steps=15).prior

    def jumps(self) -> Iterator[Prior]:
        richer = find_jumps(self.prior, self.best.block, 7 if self.small else 16)
        if len(richer.jumps) > len(self.prior.jumps):
            yield self.refit(richer)

    def hidden_jumps(self) -> Iterator[Prior]:
        """On few rows a curve can pass for a step, and hide it from the scores."""
        if self.prior.having("curve"):
            stiff = Candidate(self.prior.without("curve").at_least({("lines", 0): 0.1}), self.more)
            richer = find_jumps(stiff.prior, stiff.block, 14)
            if len(richer.jumps) > len(self.prior.jumps):
                yield self.refit(richer.at_least(self.prior.weights), free_steps=3)

    def only_jumps(self) -> Iterator[Prior]:
        """A rough kernel can pass for a tree of steps, and hide all but the largest."""
        prior = self.prior
        if self._strained(0.7) and (self.small or prior.active_jumps):
            bare = Prior(prior.columns, starting_noise(self.more.dependence))
            tree = find_jumps(bare, Candidate(bare, self.more).block, 12, 12)
            if len(tree.jumps) > 2:
                yield maximise(tree, [self.more], free_steps=1, steps=6).prior

    def rotations(self) -> Iterator[Prior]:
        for start in rotations(self.prior, self.best.block.gradients(self.prior)):
            rotated = self.refit(start)
            if self.small or Candidate(rotated, self.few).beats(Candidate(self.prior, self.few)):
                yield aim(rotated, self.more)

    def index(self) -> Iterator[Prior]:
        start, best = along_the_trend(self.prior, self.more), self.best
        if start and vary_along(best.residuals, start.metric(best.block.coordinates)[:, -1]):
            yield aim(start, self.more)

    def raw_index(self) -> Iterator[Prior]:
        """Evening out skewed columns bends an index that is straight in their own units."""
        smooth = self.prior.without("jump")  # their thresholds are in the old coordinates
        if smooth.columns.warped.any() and smooth.amplitudes.any():
            straight = replace(smooth, columns=smooth.columns.straightened(self.more.x))
            if start := along_the_trend(straight, self.more):
                yield aim(start, self.more)

    def another_axis(self) -> Iterator[Prior]:
        for start in one_more_axis(self.prior, self.best.block):
            yield aim(start, self.more)

    def leftover(self) -> Iterator[Prior]:
        leftover = find_leftover(self.more, self.best.residuals, self.prior)
        if leftover.significant(0.5 if self.small else 0.02):
            self.few = self.more
            yield self.refit(widened(self.prior, leftover), free_steps=3)

    def boundary(self) -> Iterator[Prior]:
        prior = self.prior
        kinked = prior.amplitudes[:SMOOTH].sum() > 0.1 * prior.amplitudes[SMOOTH]
        if self._strained(0.7) and (kinked or self.small or self.best.block.roughness(prior) > 0.5):
            yield from self._with_boundary(self.more)

    def finer_boundary(self, sample: Sample) -> None:
        """Trace a boundary on many rows, where a fit to few is steep along a narrow band."""
        energy = np.sort(np.sum(self.best.block.gradients(self.prior) ** 2, axis=1))
        banded = energy[-len(energy) // 5 :].sum() > 0.5 * energy.sum()
        many = sample.rows(np.arange(min(len(sample), BOUNDARY_ROWS)))
        if not self.prior.boundaries and banded and self._strained(0.5):
            # It is judged on few of the rows it was fitted to, so it gains little by chance.
            rivals = [self.best, *(Candidate(p, self.more) for p in self._with_boundary(many))]
            self.best = max(rivals, key=attrgetter("log_likelihood"))
        for prior in self._with_boundary(many) if self.prior.boundaries else ():
            self.best = Candidate(prior, self.more)

    def _with_boundary(self, sample: Sample) -> Iterator[Prior]:
        found = find_boundary(self.prior, self.best.block, sample)
        if found is not None:
            yield self.refit(self.prior.without_boundaries().with_jump(found[0], found[1] ** 2))

    def interactions(self) -> Iterator[Prior]:
        """Start afresh on the columns that matter. Among many, their interactions are missed."""
        used = np.flatnonzero(self.prior.relevance(self.more.x.shape[1])).tolist()
        if 1 < len(used) <= 8 and set(used) - set(self.prior.having("scale")):
            weights: dict[Part, float] = {("matern", KINKED): 0.1, ("matern", SMOOTH): 1.0}
            weights |= {("scale", column): 6 / len(used) for column in used}
            if self.prior.directions is None:
                yield self.refit(self.prior.at_least(weights), free_steps=3)

    def roughness(self) -> Iterator[Prior]:
        prior = self.prior
        if (
            self._strained(0.7)
            and not prior.amplitudes[ROUGH]
            and self.best.block.roughness(prior) > 1.5
        ):
            yield self.refit(prior.at_least({("matern", ROUGH): 0.3}))

    def more_rows(self) -> Iterator[Prior]:
        """A mean that uses up many degrees of freedom is learnt poorly from few rows."""
        if self._strained(4) and len(self.few) == LEARNING_ROWS:
            self.few = self.more.rows(np.arange(min(len(self.more), 2 * LEARNING_ROWS)))
            start = self.prior.at_least({("matern", KINKED): 0.01, ("matern", SMOOTH): 0.1})
            yield maximise(start, [self.few], free_steps=1, steps=6).prior

    def nothing(self) -> Iterator[Prior]:
        yield self.refit(Prior(self.prior.columns, starting_noise(self.more.dependence)))

    def _strained(self, level: float) -> bool:
        """Whether a Matern fit spends more than `level` sqrt(n) degrees of freedom."""
        spent = len(self.more) - np.trace(self.best.block.inverse)
        return bool(self.prior.amplitudes.any() and spent > level * len(self.more) ** 0.5)


def widened(prior: Prior, leftover: Leftover) -> Prior:
    """`prior`, able to resolve the grid on which structure was left."""
    share = max(leftover.variance / prior.noise, 0.05)
    usable = [column for column in leftover.columns if column in prior.columns.owner]
    weights: dict[Part, float] = {("scale", column): leftover.bins**2 / 4 for column in usable}
    weights |= {("curve", column): share for column in usable}
    total = min(prior.amplitudes.sum(), 10)
    weights |= {("matern", KINKED): share / 4, ("matern", SMOOTH): share + total}
    return prior.without("matern").at_least(weights)


def _everything(sample: Sample, columns: Columns) -> Prior:
    """The starting point: every smooth part on, all columns alike."""
    used = [*columns.warps, *columns.levels]
    d = max(len(used), 1)
    weights: dict[Part, float] = {}
    if used:
        weights |= {("matern", KINKED): 0.3, ("matern", SMOOTH): 3.0, ("bends", 0): 0.05 / d}
        weights |= {("scale", column): 4 / d for column in used}
        weights |= {("curve", column): 1 / d for column in used}
    if columns.numeric:
        weights |= {("lines", 0): 1 / d}
    if columns.pairs:
        weights |= {("products", 0): 0.3 / d**2}
    shared = starting_noise(sample.dependence)
    total = 1 + sum(shared.values())
    return Prior(columns, {p: w * total ** (p[0] != "scale") for p, w in weights.items()} | shared)
