"""The search's logic, on tests whose outcome is known."""

from types import SimpleNamespace

import pytest

from errorfloor.inference.selection import select_terms
from errorfloor.inference.terms import TermRisks


class AdditiveLosses(TermRisks):
    """Each term has a fixed worth, and a total loss above 1 is detected."""

    names_a_column = False

    @classmethod
    def of(cls, worths):
        reference = SimpleNamespace(relevance=worths)
        return cls(SimpleNamespace(reference=reference), [[j] for j in range(len(worths))])

    def risk(self, keep, within=None):
        lost = set(self.everything if within is None else within) - set(keep)
        effect = sum(self.analysis.reference.relevance[term] for term in lost)
        self.known[frozenset(keep), within] = None
        return SimpleNamespace(effect=effect, pvalue=0.0 if effect > 1 else 0.5, strongest="a line")

    def risks(self, pairs):
        return [self.risk(*pair) for pair in pairs]

    def gains(self, keep):
        named = self.everything - keep if self.names_a_column else []
        return {term: -self.analysis.reference.relevance[term] for term in named}


@pytest.mark.parametrize("names_a_column", [False, True])
def test_terms_are_put_back_when_small_losses_add_up(names_a_column):
    tests = AdditiveLosses.of([0.7, 5.0, 0.0, 0.9, 0.8])
    tests.names_a_column = names_a_column
    kept, path = select_terms(tests, 0.01)
    assert kept == [1, 3, 4]
    assert [(step.action, step.term) for step in path] == [
        *[("drop", term) for term in (2, 0, 4, 3)],
        ("keep", 1),
        ("check", None),
        ("add", 3),
        ("add", 4),
    ]
    assert sum(within is None for _, within in tests.known) == (3 if names_a_column else 8)


def test_idle_terms_are_dropped_in_runs_and_each_has_its_step():
    tests = AdditiveLosses.of([0.0] * 30 + [2.0] * 3 + [0.0] * 31)
    kept, path = select_terms(tests, 0.01)
    assert kept == [30, 31, 32]
    assert sorted(step.term for step in path[:-1]) == list(range(64))
    assert len(tests.known) <= 14
