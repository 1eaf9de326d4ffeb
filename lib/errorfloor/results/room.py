"""Where the floor and a model's room lie, and what more rows would show."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from errorfloor.bounds import detection_sample_size
from errorfloor.core import protocols
from errorfloor.core.arrays import Array
from errorfloor.core.records import Record
from errorfloor.core.sample import Sample
from errorfloor.core.validation import check_alpha, check_positive
from errorfloor.data import alignment
from errorfloor.inference import planning
from errorfloor.inference.analysis import PerRow
from errorfloor.inference.bins import MOST_BINS
from errorfloor.reporting.segment_summary import segment_words
from errorfloor.results.hypotheses import HypothesisTest
from errorfloor.results.segments import Splitter, floor_by_segment, most_uneven
from errorfloor.results.testing import TestingResults


class Judged(NamedTuple):
    """A model's test, its squared error on each row (NaN without one), and its share of hits."""

    test: HypothesisTest
    losses: PerRow
    accuracy: Record | None


class RoomResults(TestingResults):
    """The part of `FloorResults` that splits the floor into segments, and plans larger studies."""

    def by(
        self,
        feature: Any,
        results: Any = None,
        *,
        predictions: Any = None,
        folds: Any = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The floor, and a model's error and room, in each level or range of a column.

        Parameters
        ----------
        feature : label, int or array_like
            A feature of the model, or one value a row of any column that was not computed from y.
            A number with over ten values is cut into ranges of about equal counts. For others,
            pass `pandas.cut` of it.
        results, predictions, folds : optional
            A model, as in `lack_of_fit`. Only the rows that it predicts are counted.
        alpha : float
            One minus the confidence level of each interval.

        Returns
        -------
        DataFrame
            The columns nobs, floor, ci_lower and ci_upper and, with a model, its mse and the room
            above the floor. A level of under five rows goes to "(all others)", and a segment that
            still has so few gets no interval. The floors are `ErrorFloor`'s in every model.
        """
        check_alpha(alpha)
        splitter = self._read_splitter(feature)
        model = self._judged(results, predictions, folds)
        return floor_by_segment(self.analysis, splitter, model and model.losses, alpha, None)

    def noise_by_feature(self, feature: Any = None, alpha: float = 0.05) -> pd.DataFrame:
        """The roots of the floors of `by`: the columns nobs, noise, low and high.

        The index holds each bin's median, with NaN for the rows that lack a value, or a factor's
        ten commonest levels as text. By default the feature is that with the most uneven noise.
        """
        check_alpha(alpha)
        splitter = self._splitter(feature)
        table = floor_by_segment(self.analysis, splitter, None, alpha, MOST_BINS)
        at = [segment_words(label) for label in table.index]
        if splitter.levels is None:
            bins, codes = splitter.cut(MOST_BINS)
            medians = pd.Series(splitter.values).groupby(codes).median()
            at = [medians.get(splitter.labels(bins).index(label), np.nan) for label in table.index]
        noise = np.sqrt(table.iloc[:, 1:]).set_axis(["noise", "low", "high"], axis=1)
        noise.insert(0, "nobs", table["nobs"])
        return noise.set_axis(pd.Index(at, name=splitter.name))

    def rows_needed(
        self,
        *,
        width: float | None = None,
        effect: float | None = None,
        power: float | None = None,
        alpha: float = 0.05,
    ) -> int:
        """Plan a study with this fit as its pilot: the rows in all, drawn as the pilot's were.

        Parameters
        ----------
        width : float, optional
            The share of the floor that its interval should span.
        effect : float, optional
            Instead: the loss, as a share of the floor, that `subset_test` should detect.
        power : float, optional
            The chance to detect `effect`; 0.8 by default.
        alpha : float
            One minus the confidence level, or the level of the test.

        Returns
        -------
        int
            Rounded up to two digits. It is a rough guide, whose error grows with its distance
            from the pilot's rows. `effect` assumes a smooth effect of one feature which, with
            `groups` or `time`, is shared by the rows that share noise.
        """
        check_alpha(alpha)
        if (width is None) == (effect is None):
            raise ValueError("Give either width or effect, and not both.")
        if width is not None and power is not None:
            raise ValueError("power goes with effect, not with width.")
        if self.method != "ErrorFloor":
            raise ValueError(f"{self.method} cannot plan a study. Fit ErrorFloor to the pilot.")
        fewest = protocols.rows_needed(len(self.model.data.columns))
        if width is not None:
            check_positive("width", width)
            if self.model._sample is None and self.analysis.is_pooled:
                raise ValueError(
                    "More pieces of a Dask table do not lower the bias that its interval allows "
                    "for. Plan from a fit to rows in memory."
                )
            if seen := self._grouping.seen:
                raise ValueError(
                    f"This interval holds two floors, for the {seen} seen and for new ones, which "
                    "more rows will not bring together. Pass groups=, time= or independent=True."
                )
            rows = planning.rows_for_width(self._parameters, width, alpha, fewest)
        else:
            assert effect is not None
            least = detection_sample_size(effect, alpha, 0.8 if power is None else power).value
            worth = planning.design_effect(
                self.analysis.sample, self.analysis.reference.predictions
            )
            rows = max(planning.SEARCH_COST * least * worth, fewest)
        step = 10 ** (int(math.log10(rows)) - 1)
        return int(math.ceil(rows / step - 1e-6) * step)

    @property
    def _splitters(self) -> list[Splitter]:
        sample, labels = self.analysis.sample, self.model.data
        return [Splitter.of_column(j, sample, labels) for j in range(len(labels.columns))]

    def _read_splitter(self, feature: Any) -> Splitter:
        return Splitter.read(feature, self.analysis.sample, self.model.data, self.model._table)

    def _splitter(self, feature: Any) -> Splitter:
        if feature is not None:
            return self._read_splitter(feature)
        if not (splitters := self._splitters):
            raise ValueError("The model has no features to plot the noise against.")
        return most_uneven(self.analysis, splitters)

    def _judged(
        self, results: Any, predictions: Any, folds: Any, margin: float | None = None
    ) -> Judged | None:
        """The model that the arguments of `lack_of_fit` name, if they name one."""
        if all(given is None for given in (results, predictions, folds)):
            return None
        test, means = self._judge(results, predictions, folds, margin)
        losses = self.analysis.per_row(Sample.losses, means)
        if in_sample := alignment.is_fitted_model(results):
            # The test's mean squared error allows for parameters that were fitted to these rows.
            mean = np.average(losses.sampled, weights=self.model.sample.w)
            losses = PerRow(losses.sampled * (test.mse or 0.0) / (mean or 1.0))
        if self._figures.response_type not in ("binary", "classes"):
            return Judged(test, losses, None)
        hits, weight = self.analysis.total(_hits, means)
        return Judged(test, losses, {"share": hits / weight, "in_sample": in_sample})


def _hits(sample: Sample, means: Array) -> tuple[float, float]:
    """The weight of the rows whose class is guessed, and of all that have a prediction."""
    guesses = means.argmax(axis=1) if sample.classes else means[:, 0] > 0.5
    w = sample.w * ~np.isnan(means[:, 0])
    return float(w @ (guesses == sample.y)), float(w.sum())
