"""Search for a small set of terms that predicts as well as all of them."""

from math import log
from typing import Literal, NamedTuple

from errorfloor.inference.excess_risk import OVERALL, AnyRisk
from errorfloor.inference.terms import TermRisks

CLEAR = 0.2  # a run is dropped whole above this p-value: one term's evidence is diluted in it
SHORTEST_RUN = 3  # a pair would waste a fit as often as save one


class Step(NamedTuple):
    """What a test of the search did to one term, and how many terms were left after it.

    "drop" and "keep" test a term against those left; terms dropped together share their test.
    "check" tests those left against all terms, and so does "add", after putting its term back.
    """

    action: Literal["drop", "keep", "check", "add"]
    term: int | None
    risk: AnyRisk
    size: int


def select_terms(tests: TermRisks, threshold: float) -> tuple[list[int], list[Step]]:
    """Backward elimination, which keeps a term if its own test rejects at the level `threshold`.

    Going backward finds terms that only matter jointly, and keeps one of several stand-ins,
    since the last of them is tested without the others. Every test costs a fit, so terms go in
    runs, which double while they are clearly idle and are halved when not.
    """
    relevance = tests.analysis.reference.relevance

    def least_relevant_first(term: int) -> tuple[float, int]:
        return max((relevance[c] for c in tests.columns[term]), default=-float("inf")), -term

    kept, waiting = tests.everything, sorted(tests.everything, key=least_relevant_first)
    path: list[Step] = []
    streak = len(waiting) // 4  # of dropped terms; at first, a guess
    while waiting:
        length = min(streak, len(waiting) // 2)
        run = waiting[: length if length >= SHORTEST_RUN else 1]
        risk = tests.risk(kept - set(run), within=kept)
        if len(run) > 1 and risk.pvalue < max(CLEAR, len(run) * threshold):
            streak = len(run) // 2
            continue
        needed = risk.pvalue < threshold
        kept, streak = (kept, 0) if needed else (kept - set(run), streak + len(run))
        path += [Step("keep" if needed else "drop", term, risk, len(kept)) for term in run]
        del waiting[: len(run)]

    # Losses too small to see one at a time can add up.
    path.append(Step("check", None, tests.risk(kept), len(kept)))
    while path[-1].risk.pvalue < threshold:
        tried, gains = sorted(tests.everything - kept), tests.gains(kept)
        # What the scores see, they can name. Otherwise each term has to be tried.
        if gains and (path[-1].risk.strongest != OVERALL or min(gains.values()) < log(threshold)):
            tried = [min(gains, key=gains.__getitem__)]
        risks = tests.risks([(kept | {term}, None) for term in tried])
        term, risk = max(
            zip(tried, risks, strict=True), key=lambda pair: (pair[1].pvalue, -pair[1].effect)
        )
        kept |= {term}
        path.append(Step("add", term, risk, len(kept)))
    return sorted(kept), path
