"""The tests of subsets and of models that a fit offers."""

from dataclasses import replace
from typing import Any

import numpy as np

from errorfloor.core.validation import check_alpha, check_positive
from errorfloor.data import alignment
from errorfloor.inference.excess_risk import Loss
from errorfloor.inference.misfit import model_risk
from errorfloor.inference.terms import TermRisks
from errorfloor.reporting.wording import listing
from errorfloor.results.base import FitResults
from errorfloor.results.hypotheses import HypothesisTest, loss_test
from errorfloor.results.terms import Selection, TermTests, make_selection, tabulate_terms


class TestingResults(FitResults):
    """The part of `FloorResults` that tests features and models."""

    @property
    def _tests(self) -> TermRisks:
        if not self.model.data.terms:
            raise ValueError("The model has no features, so there is nothing to test.")
        return TermRisks(self.analysis, list(self.model.data.terms.values()), self._known)

    def subset_test(
        self, drop: Any = None, *, keep: Any = None, margin: float | None = None
    ) -> HypothesisTest:
        """Test whether some features can be dropped without raising the floor.

        Parameters
        ----------
        drop, keep : label, int or list of them
            Give one of the two: names, formula terms or positions. An integer is a label if the
            columns have integer labels. ``keep=[]`` asks whether anything predicts y.
        margin : float, optional
            Reverse the burden of proof: a small p-value then shows that the loss is below this
            much mean squared error.

        Returns
        -------
        HypothesisTest
            Its effect is L*(I) - L*, where I is the set of kept features.
        """
        if (drop is None) == (keep is None):
            raise ValueError("Name either the features to drop or those to keep, and not both.")
        if margin is not None:
            check_positive("margin", margin)
        tests, terms = self._tests, list(self.model.data.terms)
        named = self.model.data.find_terms(keep if drop is None else drop)
        dropped = [term for term in terms if term not in named] if drop is None else named
        if not dropped:
            raise ValueError("No feature would be dropped, so there is nothing to test.")
        kept = [position for position, term in enumerate(terms) if term not in dropped]
        action = f"dropping {listing(dropped) if kept or len(terms) == 1 else 'all features'}"
        title = f"Subset test for {self.model.data.response}"
        loss = Loss(action, self._parameters.variance, margin, max_share=1.0)
        return loss_test(tests.risk(kept), title, loss, self._grouping)

    def wald_test_terms(self, alpha: float = 0.05, *, method: str = "holm") -> TermTests:
        """Run `subset_test` on each term in turn. A factor is one term.

        Parameters
        ----------
        alpha : float
            One minus the confidence level of the intervals.
        method : str
            How statsmodels' `multipletests` adjusts the p-values.

        Returns
        -------
        TermTests
            Print it, or read its `table`.
        """
        check_alpha(alpha)
        variance = self._parameters.variance
        return tabulate_terms(self._tests, self.model.data, variance, alpha, method)

    def select(self, alpha: float = 0.05) -> Selection:
        """Find a small set of terms that predicts as well as all of them.

        Terms are tested from the least relevant up, each against those still kept, at `alpha`
        over the number of terms. If the rest then predict worse than all terms, some are put
        back.

        Parameters
        ----------
        alpha : float
            The family-wise level: about the chance of keeping any term that is not needed.

        Returns
        -------
        Selection

        Notes
        -----
        The same rows choose the subsets and test them, so the p-values on the path describe the
        search and are not valid after it. A dropped term is not shown to be useless.
        """
        check_alpha(alpha)
        return make_selection(self._tests, self.model.data, alpha)

    def lack_of_fit(
        self,
        results: Any = None,
        *,
        predictions: Any = None,
        folds: Any = None,
        margin: float | None = None,
    ) -> HypothesisTest:
        """Test whether a model is at the floor, and estimate how much is left to gain.

        Parameters
        ----------
        results : statsmodels results, optional
            A regression fitted to the same response on the same rows.
        predictions : array_like, optional
            Instead: held-out or cross-validated predictions of any model. A Series is aligned
            by index and may cover only some rows; NaN marks a row without a prediction.
        folds : array_like, optional
            The fold of each row, for cross-validated predictions.
        margin : float, optional
            As in `subset_test`.

        Returns
        -------
        HypothesisTest
            Its effect is the model's mean squared error minus the floor.

        Raises
        ------
        ValueError
            If the predictions lie so far below the floor that they were made in sample.
        """
        if (results is None) == (predictions is None):
            raise ValueError("Pass either fitted statsmodels results or predictions, and not both.")
        if margin is not None:
            check_positive("margin", margin)
        labels, analysis = self.model.data, self.analysis
        if results is None:
            means = alignment.read_predictions(predictions, labels)
            codes = None if folds is None else alignment.read_folds(folds, means, labels)
            risk = model_risk(analysis, means, folds=codes)
        elif not alignment.is_fitted_model(results):
            raise TypeError(
                f"Expected fitted statsmodels results, not {type(results).__name__}. For any "
                "other model, pass its held-out predictions as predictions=."
            )
        elif folds is not None:
            raise ValueError("folds go with cross-validated predictions, not with fitted results.")
        else:
            means, jacobian = alignment.read_fitted_model(results, self.model.sample.y, labels)
            risk = model_risk(analysis, means, jacobian=jacobian)
        title = f"Lack-of-fit test for {labels.response}"
        loss = Loss("the model's misfit", self._parameters.variance, margin, max_share=np.inf)
        excess = risk.difference.value
        mse = float(np.nanmean((self.model.sample.y - means) ** 2))
        if results is not None:  # the excess allows for the fitted parameters
            mse = analysis.reference.floor + excess
        test = loss_test(risk, title, loss, self._grouping)
        return replace(test, mse=max(float(mse), 0.0), floor=max(float(mse - excess), 0.0))
