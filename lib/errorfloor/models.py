"""The three models. They take the same data and return the same results class."""

import warnings
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import pandas as pd
import patsy

from errorfloor.core.arrays import Array
from errorfloor.core.errors import Option, OptionError
from errorfloor.core.protocols import MIN_ROWS, Estimate
from errorfloor.core.records import Record
from errorfloor.core.sample import Sample
from errorfloor.core.validation import check_choice, check_flag, check_jobs, suggestion
from errorfloor.data.alignment import read_mask
from errorfloor.data.encoding import DataWarning, encode, keeps_gaps
from errorfloor.data.formula import read_formula
from errorfloor.data.grouping import check_independent
from errorfloor.data.inputs import (
    Inputs,
    as_frame,
    as_series,
    check_same_rows,
    is_dask,
    read_arrays,
    refusal,
)
from errorfloor.data.screening import leak_notes, sentinel_notes
from errorfloor.estimators.kernel import fit_kernel
from errorfloor.estimators.local_linear import fit_local_linear
from errorfloor.estimators.partition import fit_partition
from errorfloor.inference.analysis import Analysis, Method
from errorfloor.inference.figures import Figures
from errorfloor.results import FloorResults
from errorfloor.results.dependence import check_dependence
from errorfloor.results.stored import Stored

if TYPE_CHECKING:
    from errorfloor.distributed.table import DaskTable

DATA_DOC = """

    Parameters
    ----------
    endog : array_like, shape (n,)
        The response: numbers, booleans, or the labels of 2 to 50 classes. Numbers are labels only
        if they are a category. With more than two classes, the loss is the multi-class Brier score.
    exog : array_like, shape (n, d)
        The features, as an array or a pandas or polars frame. Text, categories and booleans
        are factors. No constant is needed. `ErrorFloor` and `Partition` also take a Dask
        DataFrame, with a Dask Series as `endog`.
    groups : array_like, optional
        The subject of each row, if rows of one subject may share noise.
    time : array_like, optional
        The time of each row, as numbers or dates, if rows close in time may share noise.
        `ErrorFloor` takes it together with `groups`, for a panel whose periods share shocks.
    gap : float, str or Timedelta, optional
        How far apart in `time` rows must be to count as independent. By default it is the
        span of `time` over the square root of the number of rows, or more if the noise persists.
    independent : bool
        Take the rows for independent. By default, where the features show subjects or periods
        whose rows share noise, the results also give the floor for new ones.
    weights : array_like, optional
        The sampling weight of each row, in any unit. All results then describe the weighted
        population. Rows of weight 0 are left out. `ErrorFloor` only.
    positive : optional
        The class to code 1, against all others.
    missing : {"keep", "drop", "raise"} or None
        "keep" takes a missing feature value for information, and raises if a row lacks its
        response, group or time. None drops such a row instead, with a warning. "drop" and "raise"
        apply to every incomplete row. statsmodels' "none" is taken for "raise".
    duplicates : {"keep", "drop"}, optional
        What to do with rows that are exact copies. By default they are kept, unless they are
        far more than the ties in the response predict, which raises.
    sentinels : {"raise", "keep"}
        What to do if the response holds what looks like a code for missing, such as -999.

    Attributes
    ----------
    nobs : int
        The number of rows used.
    sample : Sample
        The encoded rows.
    terms : dict
        The columns of `sample` that each feature or formula term occupies.
    data : Labels
        The names of rows, columns and levels, and what was dropped.
    """


class FloorModel(Stored):
    """What the models share: reading and validating the data."""

    _min_rows: ClassVar[int] = 3
    _takes_dask: ClassVar[bool] = True
    _published: ClassVar[Callable[..., Estimate] | None] = None
    _sample: Sample | None = None
    _table: "DaskTable | None" = None
    _original: Any = None
    formula: str | None = None

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        groups: Any = None,
        time: Any = None,
        gap: Any = None,
        independent: bool = False,
        weights: Any = None,
        positive: Any = None,
        missing: str | None = "keep",
        duplicates: str | None = None,
        sentinels: str = "raise",
    ) -> None:
        check_choice("sentinels", sentinels, ["raise", "keep"])
        check_independent(independent, groups, time)
        if is_dask(endog) or is_dask(exog):
            from errorfloor.distributed.table import read_table

            self._refuse_on_dask(groups=groups, time=time, gap=gap)
            self._table = read_table(
                endog,
                exog,
                independent=independent,
                weights=weights,
                positive=positive,
                missing=missing,
                duplicates=duplicates,
                min_rows=self._min_rows,
            )
            self.data, self.nobs = self._table.labels, len(self._table)
            self._screen(self._table.sample, sentinels)
            return
        inputs = endog if isinstance(endog, Inputs) else read_arrays(endog, exog)
        self._sample, self.data = encode(
            inputs,
            groups=groups,
            time=time,
            gap=gap,
            independent=independent,
            weights=weights,
            positive=positive,
            missing=missing,
            duplicates=duplicates,
            min_rows=self._min_rows,
        )
        if self._published is not None and self.data.grouping.kind == "panel":
            raise OptionError(
                f"{type(self).__name__} cannot take ",
                Option("groups"),
                " and ",
                Option("time"),
                " together. Use the default estimator, or give only one of them.",
            )
        self.nobs, self._original = len(self._sample), inputs.original
        self._screen(self._sample, sentinels)

    def _screen(self, sample: Sample, sentinels: str) -> None:
        if type(self)._published and (sample.classes or sample.weights is not None):
            given = "more than two classes" if sample.classes else "unequal weights"
            raise OptionError(
                f"{type(self).__name__} is not defined for {given}. Use ",
                Option("method", "errorfloor", "ErrorFloor"),
                ".",
            )
        self.data.notes.extend(sentinel_notes(sample, self.data, sentinels))
        for note in leak_notes(sample, self.data):
            self.data.notes.append(note)
            warnings.warn(note, DataWarning, stacklevel=3)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        subset: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        gap: Any = None,
        independent: bool = False,
        weights: Any = None,
        positive: Any = None,
        missing: str | None = "keep",
        duplicates: str | None = None,
        sentinels: str = "raise",
        eval_env: int = 0,
    ) -> Self:
        """Build the model from a formula such as ``"wage ~ age + C(region)"``.

        Parameters
        ----------
        formula : str
            In patsy's language. It is evaluated as Python, so it must come from a trusted source.
        data : DataFrame or dict
            A pandas or polars frame. With a Dask DataFrame, the formula can only name columns.
        subset : array_like, optional
            A boolean mask or row labels: the rows to use.
        groups, time, weights : str or array_like, optional
            A column of `data`, or one value a row.
        gap, independent, positive, duplicates, sentinels
            As in the constructor.
        missing : {"keep", "drop", "raise"}
            As in the constructor, but "keep" drops a row that lacks its response, group or time,
            with a warning.
        eval_env : int
            How many frames above the caller to look for names that `data` lacks.

        Returns
        -------
        model
        """
        if is_dask(data):
            from errorfloor.distributed.frames import formula_columns

            if subset is not None:
                raise ValueError("subset cannot select from a Dask table. Pass data[condition].")
            endog, exog, weights = formula_columns(formula, data, weights)
        else:
            roles = {"groups": groups, "time": time, "weights": weights}
            frame, groups, time, weights = _select(as_frame("data", data), subset, roles)
            caller = patsy.EvalEnvironment.capture(eval_env, reference=1)
            endog, exog = read_formula(formula, frame, caller, keeps_gaps(missing)), None
        missing = None if keeps_gaps(missing) else missing
        model = cls(
            endog,
            exog,
            groups=groups,
            time=time,
            gap=gap,
            independent=independent,
            weights=weights,
            positive=positive,
            missing=missing,
            duplicates=duplicates,
            sentinels=sentinels,
        )
        model.formula = formula
        return model

    @classmethod
    def _refuse_on_dask(cls, **options: Any) -> None:
        if not cls._takes_dask:
            raise refusal(cls.__name__)
        for name, value in options.items():
            if value is not None:
                raise refusal(f"The option {name}")

    @property
    def sample(self) -> Sample:
        """The encoded rows."""
        if self._sample is None:
            raise refusal("Anything that needs single rows")
        return self._sample

    @property
    def original(self) -> Any:
        """The features of the rows in use, as they were passed. They are not stored in a pickle."""
        if self._original is None:
            self.sample  # noqa: B018  (it raises for a Dask table)
            raise ValueError("Stored results lack the original columns. Fit the model again.")
        return self._original if self.data.used is None else self._original[self.data.used]

    @property
    def endog(self) -> Array:
        """The encoded response."""
        return self.sample.y

    @property
    def exog(self) -> Array:
        """The encoded features. A factor is one column of codes; a missing number is NaN."""
        return self.sample.x

    @property
    def endog_names(self) -> str:
        """The name of the response."""
        return self.data.response

    @property
    def exog_names(self) -> list[str]:
        """The name of each column of `exog`."""
        return self.data.columns

    @property
    def terms(self) -> dict[Hashable, list[int]]:
        """The columns of `exog` that each term occupies; none if it was left out."""
        return self.data.terms

    def _method(self, n_jobs: int, options: Record) -> Method:
        return Method(fit_kernel, n_jobs, type(self)._published, options)

    def _fit(self, n_jobs: int, **options: Any) -> FloorResults:
        check_jobs(n_jobs)
        method = self._method(n_jobs, options)
        if self._table is None:
            return self._results(n_jobs, options, Analysis(self.sample, method))
        from errorfloor.distributed.analysis import DaskAnalysis
        from errorfloor.distributed.kernel import pooled_kernel
        from errorfloor.distributed.partition import pooled_partition

        if method.published is not None:
            return self._results(n_jobs, options, pooled_partition(self._table, method))
        analysis = DaskAnalysis(self._table, method)
        results = self._results(n_jobs, options, pooled_kernel(analysis))
        results.analysis = analysis
        return results

    def _results(self, n_jobs: int, options: Record, found: Analysis | Figures) -> FloorResults:
        """The results, after checking what the model takes by default about shared noise."""
        sample = self.sample if self._table is None else self._table.sample
        found, labels, unseen = check_dependence(
            found, sample, self._method(n_jobs, options), self.data
        )
        model = self
        if labels is not self.data:
            model = object.__new__(type(self))
            vars(model).update(vars(self), data=labels)
            model._sample = found.sample if isinstance(found, Analysis) else None
        return FloorResults(model, n_jobs, options, found, unseen)

    def _state(self) -> Record:
        return {name: getattr(self, name) for name in ("_sample", "data", "nobs", "formula")}


def _select(frame: pd.DataFrame, subset: Any, roles: dict[str, Any]) -> list[Any]:
    """The rows `subset` of the frame, and of the column that has each role."""
    parts = [frame, *(_column(role, values, frame) for role, values in roles.items())]
    if subset is None:
        return parts
    rows = pd.Series(range(len(frame)), frame.index).loc[subset].to_numpy()
    return [part if part is None else part.iloc[rows] for part in parts]


def _column(role: str, values: Any, frame: pd.DataFrame) -> pd.Series | None:
    """A column of the frame by name, or the given values as one."""
    if values is None:
        return None
    if isinstance(values, str):
        if values not in frame.columns:
            hint = suggestion(values, frame.columns)
            raise ValueError(f"The data have no column {values!r} to use as {role}.{hint}")
        return frame[values]
    series = as_series(role, values)
    check_same_rows(role, values, len(series), len(frame), frame.index)
    return series.set_axis(frame.index)


class ErrorFloor(FloorModel):
    __doc__ = f"""The default estimator: kernel contrasts in a metric learnt from the data.

    It needs no tuning and gives the same answer on every run.{DATA_DOC}"""

    __module__ = "errorfloor"
    _min_rows = MIN_ROWS

    def fit(self, *, n_jobs: int = -1) -> FloorResults:
        """Estimate the floor.

        Parameters
        ----------
        n_jobs : int
            The number of threads, or -1 for one a core. It does not change the result.

        Returns
        -------
        FloorResults
        """
        return self._fit(n_jobs)


class LocalLinear(FloorModel):
    __doc__ = f"""Spokoiny's (2002) estimator, from the residuals of local linear fits.{DATA_DOC}"""

    __module__ = "errorfloor"
    _published = fit_local_linear
    _takes_dask = False

    def fit(
        self,
        bandwidth: Literal["variable", "global"] = "variable",
        *,
        share: float = 0.5,
        standardize: bool = True,
        n_jobs: int = -1,
    ) -> FloorResults:
        """Estimate the floor.

        Parameters
        ----------
        bandwidth : {"variable", "global"}
            The smallest workable neighbourhood for each row, or one radius for all rows.
        share : float
            With a global bandwidth, the share of rows that must get a residual: Spokoiny's alpha.
        standardize : bool
            Put the columns on one scale first. False takes them as given, as the paper does.
        n_jobs : int
            The number of threads, or -1 for one a core.

        Returns
        -------
        FloorResults
        """
        check_flag("standardize", standardize)
        return self._fit(n_jobs, bandwidth=bandwidth, share=share, standardize=standardize)


class Partition(FloorModel):
    __doc__ = f"""Györfi and Walk's (2015) estimator, from the means of y in cubes.{DATA_DOC}"""

    __module__ = "errorfloor"
    _published = fit_partition

    def fit(
        self,
        cell_size: float | None = None,
        *,
        train: Any = None,
        symmetric: bool = True,
        standardize: bool = True,
        estimate: Literal["split", "plugin", "resubstitution", "knn"] = "split",
        k: int | None = None,
        n_jobs: int = -1,
    ) -> FloorResults:
        """Estimate the floor.

        Parameters
        ----------
        cell_size : float, optional
            The side of the cubes. By default it is chosen from the data.
        train : array_like of bool, optional
            The rows of the training half. By default the split is a fixed-seed shuffle.
        symmetric : bool
            Average over both roles of the two halves.
        standardize : bool
            Centre y and put the columns on one scale. False takes both as given, with cubes
            anchored at the origin, as the paper does.
        estimate : {"split", "plugin", "resubstitution", "knn"}
            The paper's splitting estimate, its two alternatives, or its nearest-neighbour form.
        k : int, optional
            The number of neighbours for "knn".
        n_jobs : int
            The number of threads, or -1 for one a core.

        Returns
        -------
        FloorResults
        """
        if self._table is not None:
            self._refuse_on_dask(train=train)
        check_flag("symmetric", symmetric)
        check_flag("standardize", standardize)
        return self._fit(
            n_jobs,
            cell_size=cell_size,
            train=None if train is None else read_mask("train", train, self.data),
            symmetric=symmetric,
            standardize=standardize,
            estimate=estimate,
            k=k,
        )
