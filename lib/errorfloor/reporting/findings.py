"""A fit together with the tests that were run on it: the contents of one report."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import pandas as pd

from errorfloor.core.records import Record
from errorfloor.reporting.document import Summary
from errorfloor.reporting.fit_summary import fit_summary
from errorfloor.reporting.hypothesis_summaries import (
    hypothesis_summary,
    selection_summary,
    terms_summary,
)
from errorfloor.reporting.segment_summary import segment_record, segment_summary
from errorfloor.reporting.shapley_summary import shapley_summary
from errorfloor.reporting.sources import Fit, Test, Tests

LAYOUTS = {
    "lack_of_fit": hypothesis_summary,
    "by": segment_summary,
    "subset_test": hypothesis_summary,
    "shapley": shapley_summary,
    "term_tests": terms_summary,
    "selection": selection_summary,
}


@dataclass(frozen=True)
class Findings:
    """The contents of a report.

    Attributes
    ----------
    results : FloorResults
    lack_of_fit, subset_test : HypothesisTest, optional
        What the methods of these names returned for `results`.
    terms : TermTests, optional
    selection : Selection, optional
    shapley : ShapleyShares, optional
    by : DataFrame, optional
        What `results.by` returned, at this `alpha`.
    hot_spot : dict, optional
        The segment of `by`'s column in which the model's room gathers, and its shares of the rows
        and of the room.
    accuracy : dict, optional
        The `share` of rows whose class the model gets right, and whether it is `in_sample`.
    alpha : float
        One minus the confidence level.
    source : str, optional
        Where the data came from.
    notes : sequence of str
        What else a reader should know about the data.
    """

    results: Fit
    _: KW_ONLY
    lack_of_fit: Test | None = None
    subset_test: Test | None = None
    terms: Tests | None = None
    selection: Tests | None = None
    shapley: Tests | None = None
    by: pd.DataFrame | None = None
    hot_spot: Record | None = None
    accuracy: Record | None = None
    alpha: float = 0.05
    source: str | None = None
    notes: Sequence[str] = ()

    def to_dict(self) -> Record:
        """`FloorResults.to_dict`, with the source and one more key for each test that was run."""
        record = self.results.to_dict(self.alpha)
        tests = {
            "lack_of_fit": self.lack_of_fit and self.lack_of_fit.to_dict(self.alpha),
            "subset_test": self.subset_test and self.subset_test.to_dict(self.alpha),
            "term_tests": self.terms and self.terms.to_dict(),
            "selection": self.selection and self.selection.to_dict(),
            "shapley": self.shapley and self.shapley.to_dict(),
        }
        if self.by is not None:
            tests["by"] = segment_record(self.by, record["response"], self.alpha)
        return {
            "source": self.source,
            **record,
            "notes": [*self.notes, *record["notes"]],
            **{name: test for name, test in tests.items() if test},
        }

    def summaries(self) -> list[Summary]:
        """The summary of the fit, then that of each test."""
        record = self.to_dict()
        tests = [layout(record[name]) for name, layout in LAYOUTS.items() if name in record]
        return [fit_summary(record), *tests]
