"""Where the floor and a model's room lie, and what more rows would show."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from errorfloor.bounds import detection_sample_size
from errorfloor.core import protocols
from errorfloor.core.arrays import Array
from errorfloor.core.records import Record
from errorfloor.core.validation import check_alpha, check_positive
from errorfloor.data import alignment
from errorfloor.inference import planning
from errorfloor.inference.bins import MOST_BINS
from errorfloor.reporting.segment_summary import segment_words
from errorfloor.results.hypotheses import HypothesisTest
from errorfloor.results.segments import Splitter, floor_by_segment, most_uneven
from errorfloor.results.testing import TestingResults


class Judged(NamedTuple):
    """A model's test, its squared error on each row (NaN without one), and its share of hits."""

    test: HypothesisTest
    losses: Array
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
        splitter = Splitter.read(feature, self.model.sample, self.model.data)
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
            at = pd.Series(splitter.values).groupby(splitter.cut(MOST_BINS)[1]).median().tolist()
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
            if seen := self._grouping.seen:
                raise ValueError(
                    f"This interval holds two floors, for the {seen} seen and for new ones, which "
                    "more rows will not bring together. Pass groups=, time= or independent=True."
                )
            rows = planning.rows_for_width(self._parameters, width, alpha, fewest)
        else:
            assert effect is not None
            least = detection_sample_size(effect, alpha, 0.8 if power is None else power).value
            worth = planning.design_effect(self.model.sample, self.analysis.reference.predictions)
            rows = max(planning.SEARCH_COST * least * worth, fewest)
        step = 10 ** (int(math.log10(rows)) - 1)
        return int(math.ceil(rows / step - 1e-6) * step)

    @property
    def _splitters(self) -> list[Splitter]:
        sample, labels = self.model.sample, self.model.data
        return [Splitter.of_column(j, sample, labels) for j in range(len(labels.columns))]

    def _splitter(self, feature: Any) -> Splitter:
        if feature is not None:
            return Splitter.read(feature, self.model.sample, self.model.data)
        if not (splitters := self._splitters):
            raise ValueError("The model has no features to plot the noise against.")
        return most_uneven(self.analysis, splitters)

    def _judged(
        self, results: Any, predictions: Any, folds: Any, margin: float | None = None
    ) -> Judged | None:
        """The model that the arguments of `lack_of_fit` name, if they name one."""
        if all(given is None for given in (results, predictions, folds)):
            return None
        sample, (test, means) = self.model.sample, self._judge(results, predictions, folds, margin)
        losses = sample.losses(means)
        w = sample.w * ~np.isnan(losses)
        # The test's mean squared error allows for parameters that were fitted to these rows.
        if mean := np.average(np.nan_to_num(losses), weights=w):
            losses *= (test.mse or 0.0) / mean
        if self._figures.response_type not in ("binary", "classes"):
            return Judged(test, losses, None)
        guesses = means.argmax(axis=1) if sample.classes else means[:, 0] > 0.5
        share = float(np.average(guesses == sample.y, weights=w))
        return Judged(
            test, losses, {"share": share, "in_sample": alignment.is_fitted_model(results)}
        )
