"""The results of testing every term, and of selecting terms."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass

import pandas as pd
from statsmodels.stats.multitest import multipletests, multitest_alias

from errorfloor.core.records import Record, plain
from errorfloor.data.labels import Labels
from errorfloor.inference.selection import select_terms
from errorfloor.inference.terms import TermRisks
from errorfloor.reporting.document import Printable, Summary
from errorfloor.reporting.hypothesis_summaries import selection_summary, terms_summary
from errorfloor.reporting.wording import listing, pvalue
from errorfloor.results.hypotheses import reasons
from errorfloor.results.stored import Stored


@dataclass(frozen=True, repr=False, eq=False)
class TermTests(Stored, Printable):
    """What dropping each term costs, while all others stay.

    Attributes
    ----------
    table : DataFrame
        One row a term, with the columns effect, ci_lower, ci_upper, rsquared_lost, statistic,
        pvalue and pvalue_adjusted.
    stand_ins : list
        Terms that stand in for each other, so that none of them matters alone.
    notes : list of str
    alpha : float
    method : str
        How the p-values were adjusted.
    """

    __module__ = "errorfloor"

    table: pd.DataFrame
    stand_ins: list[Hashable]
    notes: list[str]
    alpha: float
    method: str
    _labels: Labels

    def to_dict(self) -> Record:
        """Everything in the summary, as JSON data."""
        record = {
            "response": self._labels.response,
            "terms": self.table.reset_index().to_dict("records"),
            "stand_ins": self.stand_ins,
            "notes": self.notes,
            "alpha": self.alpha,
            "method": self.method,
            "dependence": asdict(self._labels.grouping),
        }
        return dict(plain(record))

    def summary(self) -> Summary:
        """The table in printable form."""
        return terms_summary(self.to_dict())


def tabulate_terms(
    tests: TermRisks, labels: Labels, variance: float, alpha: float, method: str
) -> TermTests:
    if str(method).lower() not in multitest_alias:  # before the tests, which take a while
        raise ValueError(
            "method must be one that statsmodels' multipletests knows, such as 'holm' or "
            f"'fdr_bh', not {method!r}."
        )
    terms, variance = list(labels.terms), variance or float("inf")  # a constant loses no share
    table = pd.DataFrame(
        [
            [g.effect, *g.conf_int(alpha, "two-sided"), g.effect / variance, g.statistic, g.pvalue]
            for g in tests.each_alone()
        ],
        index=pd.Index(terms, name="term", tupleize_cols=False),
        columns=["effect", "ci_lower", "ci_upper", "rsquared_lost", "statistic", "pvalue"],
    )
    table["rsquared_lost"] = table["rsquared_lost"].clip(upper=1)
    table["pvalue_adjusted"] = multipletests(table["pvalue"].to_numpy(), alpha, method)[1]

    positions, overlap = tests.stand_ins(alpha)
    together = [terms[position] for position in positions]
    notes = [reason for risk in tests.each_alone() for reason in reasons(risk)]
    if overlap:
        notes.append(
            f"{listing(together)} stand in for each other: none matters alone, but they "
            "cannot all be dropped."
        )
    elif together:
        joint = tests.risk(tests.everything - set(positions))
        notes.append(
            f"None of {listing(together)} matters alone, but dropping them all raises the floor "
            f"(p-value {pvalue(joint.pvalue)}). Their effects are small, or they overlap."
        )
    return TermTests(table, together if overlap else [], notes, alpha, method, labels)


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Stored, Printable):
    """A small set of terms that predicts as well as all of them, as far as the data show.

    Attributes
    ----------
    kept, dropped : list
    path : DataFrame
        One row a step, with the columns action, term, effect, pvalue and size (terms left).
        "drop" and "keep" test a term against those left; terms that were dropped together show
        the figures of their joint test. "check" tests those left against all terms, and so does
        "add", after putting its term back.
    effect, pvalue : float
        From the last test: what keeping only `kept` costs.
    alpha, threshold : float
        The family-wise level, and the level of each test.
    """

    __module__ = "errorfloor"

    kept: list[Hashable]
    dropped: list[Hashable]
    path: pd.DataFrame
    effect: float
    pvalue: float
    alpha: float
    threshold: float
    _limits: tuple[float, float]
    _labels: Labels

    def to_dict(self) -> Record:
        """Everything in the summary, as JSON data."""
        record = {
            "response": self._labels.response,
            "kept": self.kept,
            "dropped": self.dropped,
            "path": self.path.to_dict("records"),
            "effect": self.effect,
            "conf_int": self._limits,
            "pvalue": self.pvalue,
            "alpha": self.alpha,
            "threshold": self.threshold,
            "dependence": asdict(self._labels.grouping),
        }
        return dict(plain(record))

    def summary(self) -> Summary:
        """The chosen terms and the path to them, in printable form."""
        return selection_summary(self.to_dict())


def make_selection(tests: TermRisks, labels: Labels, alpha: float) -> Selection:
    terms = list(labels.terms)
    threshold = alpha / len(terms)
    kept, steps = select_terms(tests, threshold)
    named = [None if step.term is None else terms[step.term] for step in steps]
    path = pd.DataFrame(
        {
            "action": [step.action for step in steps],
            "term": pd.Series(named, dtype=object),
            "effect": [step.risk.effect for step in steps],
            "pvalue": [step.risk.pvalue for step in steps],
            "size": [step.size for step in steps],
        }
    )
    last = steps[-1].risk
    return Selection(
        [terms[position] for position in kept],
        [term for position, term in enumerate(terms) if position not in kept],
        path,
        float(last.effect),
        float(last.pvalue),
        alpha,
        threshold,
        last.conf_int(alpha, "two-sided"),
        labels,
    )
