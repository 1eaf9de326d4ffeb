"""Subset tests between sets of terms, where a term is a list of columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import log

from errorfloor.core.parallel import map_tasks
from errorfloor.inference.analysis import Analysis
from errorfloor.inference.excess_risk import AnyRisk, ExcessRisk, NoExcessRisk
from errorfloor.inference.subset import SubsetTests

Columns = tuple[int, ...]
Terms = Collection[int]
# Larger fits fill the cores by themselves, and several at once would multiply the memory.
MAX_ROWS_SIDE_BY_SIDE = 20_000


@dataclass
class TermRisks:
    """Runs each test once. Terms are known by their position in `columns`."""

    analysis: Analysis
    columns: Sequence[Sequence[int]]
    known: dict[tuple[Columns, Columns], AnyRisk] = field(default_factory=dict)
    names: Sequence[str] = ()  # of the columns

    @property
    def everything(self) -> frozenset[int]:
        return frozenset(range(len(self.columns)))

    @cached_property
    def _tests(self) -> SubsetTests:
        return SubsetTests(self.analysis, self.names)

    def _span(self, terms: Terms) -> Columns:
        return tuple(sorted({column for term in terms for column in self.columns[term]}))

    def risk(self, keep: Terms, within: Terms | None = None) -> AnyRisk:
        """Test that `keep` predicts as well as `within`, by default all terms."""
        kept, wider = self._span(keep), self._span(self.everything if within is None else within)
        if kept == wider:
            return NoExcessRisk()
        if (kept, wider) not in self.known:
            self.known[kept, wider] = self._tests.risk(kept, wider)
        return self.known[kept, wider]

    def risks(self, pairs: Sequence[tuple[Terms, Terms | None]]) -> list[AnyRisk]:
        """`risk` for each pair of arguments, in parallel."""
        self._tests  # noqa: B018  (shared by all tests, so computed before they start)
        small = len(self.analysis.sample) <= MAX_ROWS_SIDE_BY_SIDE
        n_jobs = self.analysis.method.n_jobs if small else 1
        return map_tasks(lambda pair: self.risk(*pair), pairs, n_jobs, "Testing terms")

    def gains(self, keep: Terms) -> dict[int, float]:
        """For each term beyond `keep`, the log p-value of adding it alone, if scores tell that.

        They are those of `risk(keep)`, so this takes no further fit.
        """
        risk = self.risk(keep)
        found = risk.by_column if isinstance(risk, ExcessRisk) else {}
        own = {
            t: [found[j] for j in self.columns[t] if j in found] for t in sorted(self.everything)
        }
        return {term: min(logs) + log(len(logs)) for term, logs in own.items() if logs}

    def each_alone(self) -> list[AnyRisk]:
        """The cost of dropping each term while all others stay."""
        return self.risks([(self.everything - {term}, None) for term in sorted(self.everything)])

    def stand_ins(self, alpha: float) -> tuple[list[int], bool]:
        """Terms that matter together but not alone, and whether they are known to overlap.

        If the terms that can go one at a time cannot all go at once, the overlapping ones are
        those that matter as soon as the rest of them are gone.
        """
        alone = self.each_alone()
        idle = [
            term for term, risk in enumerate(alone) if risk.pvalue > alpha and self.columns[term]
        ]
        needed = self.everything - set(idle)
        level = alpha / len(self.columns)
        if len(idle) < 2 or self.risk(needed).pvalue >= level:
            return [], False
        if gains := self.gains(needed):
            overlapping = [term for term in idle if gains.get(term, 0) < log(level)]
        else:
            risks = self.risks([(needed, needed | {term}) for term in idle])
            overlapping = [t for t, risk in zip(idle, risks, strict=True) if risk.pvalue < level]
        return (overlapping, True) if len(overlapping) > 1 else (idle, False)
