"""The division of the best R-squared among the terms."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from errorfloor.core.records import Record, plain
from errorfloor.data.labels import Labels
from errorfloor.inference.shapley import Shares
from errorfloor.reporting.document import Printable, Summary
from errorfloor.reporting.shapley_summary import shapley_summary
from errorfloor.results.stored import Stored


@dataclass(frozen=True, repr=False, eq=False)
class ShapleyShares(Stored, Printable):
    """Each term's share of the best R-squared: what it adds, on average over all orders.

    Attributes
    ----------
    table : DataFrame
        One row a term, with the columns share, ci_lower and ci_upper.
    rsquared : float
        The sum of the shares.
    alpha : float
    exact : bool
        Whether every subset of the terms was fitted. If not, the intervals hold that error too.
    subsets, nobs : int
        The number of subsets, and of the rows to which each was fitted.
    """

    __module__ = "errorfloor"

    table: pd.DataFrame
    rsquared: float
    alpha: float
    exact: bool
    subsets: int
    nobs: int
    _labels: Labels

    @classmethod
    def of(cls, shares: Shares, labels: Labels, alpha: float) -> "ShapleyShares":
        """The table of `shares`, which lack the terms that were left out of the fit."""
        values = np.zeros((len(labels.terms), 3))
        fitted = [bool(columns) for columns in labels.terms.values()]
        values[fitted] = np.column_stack([shares.values, *shares.limits(alpha)])
        index = pd.Index(list(labels.terms), name="term", tupleize_cols=False)
        table = pd.DataFrame(values, index, ["share", "ci_lower", "ci_upper"])
        return cls(table, shares.rsquared, alpha, shares.exact, shares.subsets, shares.nobs, labels)

    def to_dict(self) -> Record:
        """Everything in the summary, as JSON data."""
        record = {
            "response": self._labels.response,
            "terms": self.table.reset_index().to_dict("records"),
            **{
                key: getattr(self, key) for key in ("rsquared", "alpha", "exact", "subsets", "nobs")
            },
            "dependence": asdict(self._labels.grouping),
        }
        return dict(plain(record))

    def summary(self) -> Summary:
        """The shares in printable form, the largest first."""
        return shapley_summary(self.to_dict())
