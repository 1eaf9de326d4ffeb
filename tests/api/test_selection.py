"""The search's logic, on tests whose outcome is known."""

from types import SimpleNamespace

from errorfloor.inference.selection import select_terms
from errorfloor.inference.terms import TermRisks


class AdditiveLosses(TermRisks):
    """Each term has a fixed worth, and a total loss above 1 is detected."""

    def risk(self, keep, within=None):
        lost = set(self.everything if within is None else within) - set(keep)
        effect = sum(self.analysis.reference.relevance[term] for term in lost)
        return SimpleNamespace(effect=effect, pvalue=0.0 if effect > 1 else 0.5)


def test_terms_are_put_back_when_small_losses_add_up():
    reference = SimpleNamespace(relevance=[0.7, 5.0, 0.0, 0.9, 0.8])
    analysis = SimpleNamespace(reference=reference, sample=[], method=SimpleNamespace(n_jobs=1))
    tests = AdditiveLosses(analysis, [[column] for column in range(5)])
    kept, path = select_terms(tests, 0.01)
    assert kept == [1, 3, 4]
    assert [(step.action, step.term) for step in path] == [
        *[("drop", term) for term in (2, 0, 4, 3)],
        ("keep", 1),
        ("check", None),
        ("add", 3),
        ("add", 4),
    ]
