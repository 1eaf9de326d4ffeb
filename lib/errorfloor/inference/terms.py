"""Subset tests between sets of terms, where a term is a list of columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from errorfloor.core.parallel import map_tasks
from errorfloor.inference.analysis import Analysis
from errorfloor.inference.gap import Gap
from errorfloor.inference.subset import subset_gap

Columns = tuple[int, ...]
Terms = Collection[int]
# Larger fits fill the cores by themselves, and several at once would multiply the memory.
MAX_ROWS_SIDE_BY_SIDE = 20_000


class NoGap:
    """The gap between two sets of terms that span the same columns: exactly none."""

    statistic = 0.0
    pvalue = 1.0
    effect = 0.0
    strongest = ""

    def conf_int(self, alpha: float, alternative: str) -> tuple[float, float]:
        return 0.0, float("inf") if alternative == "larger" else 0.0

    def margin_pvalue(self, margin: float) -> float:
        return 0.0


AnyGap = Gap | NoGap


@dataclass
class TermGaps:
    """Runs each test once. Terms are known by their position in `columns`."""

    analysis: Analysis
    columns: Sequence[Sequence[int]]
    nobs: int
    n_jobs: int
    _gaps: dict[tuple[Columns, Columns], AnyGap] = field(default_factory=dict)

    @property
    def everything(self) -> frozenset[int]:
        return frozenset(range(len(self.columns)))

    def _span(self, terms: Terms) -> Columns:
        return tuple(sorted({column for term in terms for column in self.columns[term]}))

    def gap(self, keep: Terms, within: Terms | None = None) -> AnyGap:
        """Test that `keep` predicts as well as `within`, by default all terms."""
        full = self._span(self.everything)
        kept, wider = self._span(keep), full if within is None else self._span(within)
        if kept == wider:
            return NoGap()
        if (kept, wider) not in self._gaps:
            analysis = self.analysis if wider == full else self.analysis.restricted(list(wider))
            self._gaps[kept, wider] = subset_gap(analysis, [wider.index(c) for c in kept])
        return self._gaps[kept, wider]

    def gaps(self, pairs: Sequence[tuple[Terms, Terms | None]]) -> list[AnyGap]:
        """`gap` for each pair of arguments, in parallel."""
        self.analysis.parameters  # noqa: B018  (shared by all tests, so computed before they start)
        n_jobs = self.n_jobs if self.nobs <= MAX_ROWS_SIDE_BY_SIDE else 1
        return map_tasks(lambda pair: self.gap(*pair), pairs, n_jobs, "Testing terms")

    def each_alone(self) -> list[AnyGap]:
        """The cost of dropping each term while all others stay."""
        return self.gaps([(self.everything - {term}, None) for term in sorted(self.everything)])

    def stand_ins(self, alpha: float) -> tuple[list[int], bool]:
        """Terms that matter together but not alone, and whether they are known to overlap.

        If the terms that can go one at a time cannot all go at once, the overlapping ones are
        those that matter as soon as the rest of them are gone.
        """
        alone = self.each_alone()
        idle = [term for term, gap in enumerate(alone) if gap.pvalue > alpha and self.columns[term]]
        needed = self.everything - set(idle)
        if len(idle) < 2 or self.gap(needed).pvalue >= alpha / len(self.columns):
            return [], False
        gains = self.gaps([(needed, needed | {term}) for term in idle])
        level = alpha / len(self.columns)
        overlapping = [term for term, gain in zip(idle, gains, strict=True) if gain.pvalue < level]
        return (overlapping, True) if len(overlapping) > 1 else (idle, False)
