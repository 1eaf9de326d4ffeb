"""Search for a small set of terms that predicts as well as all of them."""

from typing import Literal, NamedTuple

from errorfloor.inference.excess_risk import AnyRisk
from errorfloor.inference.terms import TermRisks


class Step(NamedTuple):
    """One test of the search, and how many terms were left after it.

    "drop" and "keep" test one term against those left. "check" tests those left against all
    terms, and so does "add", after putting its term back.
    """

    action: Literal["drop", "keep", "check", "add"]
    term: int | None
    risk: AnyRisk
    size: int


def select_terms(tests: TermRisks, threshold: float) -> tuple[list[int], list[Step]]:
    """Backward elimination, with every test at the level `threshold`.

    Going backward finds terms that only matter jointly, and keeps one of several stand-ins,
    since the last of them is tested without the others.
    """
    relevance = tests.analysis.reference.relevance

    def least_relevant_first(term: int) -> tuple[float, int]:
        return max((relevance[c] for c in tests.columns[term]), default=-float("inf")), -term

    kept = tests.everything
    path = []
    for term in sorted(kept, key=least_relevant_first):
        risk = tests.risk(kept - {term}, within=kept)
        needed = risk.pvalue < threshold
        kept = kept if needed else kept - {term}
        path.append(Step("keep" if needed else "drop", term, risk, len(kept)))

    # Losses too small to see one at a time can add up.
    path.append(Step("check", None, tests.risk(kept), len(kept)))
    while path[-1].risk.pvalue < threshold:
        dropped = sorted(tests.everything - kept)
        risks = tests.risks([(kept | {term}, None) for term in dropped])
        term, risk = max(
            zip(dropped, risks, strict=True), key=lambda pair: (pair[1].pvalue, -pair[1].effect)
        )
        kept |= {term}
        path.append(Step("add", term, risk, len(kept)))
    return sorted(kept), path
