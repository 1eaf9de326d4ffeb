"""The tests of subsets and of models that a fit offers."""

from dataclasses import replace
from typing import Any

import numpy as np

from errorfloor.core.validation import check_alpha, check_positive
from errorfloor.data import alignment
from errorfloor.data.crossvalidation import cross_validate, is_estimator
from errorfloor.data.inputs import refusal
from errorfloor.inference.analysis import PerRow
from errorfloor.inference.excess_risk import Loss
from errorfloor.inference.misfit import model_risk
from errorfloor.inference.terms import TermRisks
from errorfloor.reporting.wording import listing
from errorfloor.results.base import FitResults
from errorfloor.results.hypotheses import HypothesisTest, loss_test
from errorfloor.results.terms import Selection, TermTests, make_selection, tabulate_terms

BELOW_FLOOR = (
    "The model's error is below the estimated floor by more than chance. If it was scored on rows "
    "that trained it, this test is void: pass held-out predictions. Otherwise the floor lies near "
    "its lower limit."
)


class TestingResults(FitResults):
    """The part of `FloorResults` that tests features and models."""

    @property
    def _tests(self) -> TermRisks:
        if not self.model.data.terms:
            raise ValueError("The model has no features, so there is nothing to test.")
        labels = self.model.data
        return TermRisks(self.analysis, list(labels.terms.values()), self._known, labels.columns)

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
        over the number of terms. A run of clearly idle terms goes in one test. If the rest then
        predict worse than all terms, some are put back.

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
        results : statsmodels results or scikit-learn estimator, optional
            A regression fitted to the same response on the same rows. Or any estimator or
            pipeline, of which copies are cross-validated on the features as they were passed.
        predictions : array_like, optional
            Instead: held-out or cross-validated predictions of any model. A Series is aligned
            by index and may cover only some rows; NaN marks a row without a prediction. For
            classes, a column of probabilities each: named, or in the sorted order of the labels.
            With a Dask table, a Dask column of it.
        folds : array_like, int or splitter, optional
            The fold of each row. For an estimator also a scikit-learn splitter, or a number of
            folds (5 by default) that keep groups and runs of time whole.
        margin : float, optional
            As in `subset_test`.

        Returns
        -------
        HypothesisTest
            Its effect is the model's mean squared error minus the floor, and its `features` are
            those along which the model errs.

        Raises
        ------
        ValueError
            If the model lies so far below the floor that it uses other information, or was
            scored in sample.
        """
        return self._judge(results, predictions, folds, margin)[0]

    def _judge(
        self, results: Any, predictions: Any, folds: Any, margin: float | None = None
    ) -> tuple[HypothesisTest, PerRow]:
        """The lack-of-fit test, and the model's means, in the shape of `Sample.responses`."""
        if margin is not None:
            check_positive("margin", margin)
        labels, analysis = self.model.data, self.analysis
        model = self._read_model(results, predictions, folds)
        means = PerRow(model.means, model.pieces)
        misfit = model_risk(analysis, means, jacobian=model.jacobian, folds=model.folds)
        loss = Loss("the model's misfit", self._parameters.variance, margin, max_share=np.inf)
        title = f"Lack-of-fit test for {labels.response}"
        owners = {column: term for term, own in labels.terms.items() for column in own}
        notes = model.notes + (BELOW_FLOOR,) * misfit.below_floor
        if model.pieces and misfit.nobs < self.nobs:
            notes += (f"The predictions were judged on the {misfit.nobs:,} rows that have one.",)
        test = replace(
            loss_test(misfit.risk, title, loss, self._grouping),
            mse=misfit.mse,
            floor=max(float(misfit.mse - misfit.risk.difference.value), 0.0),
            features=tuple(dict.fromkeys(owners[column] for column in misfit.columns)),
            notes=notes,
        )
        return test, means

    def _read_model(self, results: Any, predictions: Any, folds: Any) -> alignment.Predictions:
        if (results is None) == (predictions is None):
            raise ValueError("Pass either a model or its predictions, and not both.")
        if (table := self.model._table) is not None:
            if results is not None or folds is not None:
                raise refusal("Judging anything but a column of held-out predictions")
            return table.predictions(predictions)
        sample, labels = self.model.sample, self.model.data
        if results is None:
            return alignment.read_predictions(predictions, sample, labels, folds)
        if is_estimator(results):
            return cross_validate(results, self.model.original, sample, labels, folds)
        if not alignment.is_fitted_model(results):
            raise TypeError(
                "Expected fitted statsmodels results or a scikit-learn estimator, not "
                f"{type(results).__name__}. For any other model, pass its held-out predictions "
                "as predictions=."
            )
        if folds is not None:
            raise ValueError("folds go with predictions or an estimator, not with fitted results.")
        return alignment.read_fitted_model(results, sample, labels)
