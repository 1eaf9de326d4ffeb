"""Dask objects as lazy pandas partitions, and the two ways in which work is run on them."""

import ast
from collections.abc import Callable
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed

from errorfloor.core.parallel import one_blas_thread
from errorfloor.core.validation import suggestion
from errorfloor.data.formula import parse_formula
from errorfloor.data.inputs import Inputs, as_frame, as_series, check_same_rows, read_arrays

FAN_IN = 8


def read_partitions(endog: Any, exog: Any) -> tuple[pd.DataFrame, list[Delayed]]:
    """An empty frame of the response and then the features, and the partitions that fill it."""
    if not all(isinstance(part, dd.Series | dd.DataFrame) for part in (endog, exog)):
        raise TypeError(
            "With Dask, endog must be a Dask Series and exog a Dask DataFrame, not "
            f"{type(endog).__name__} and {type(exog).__name__}. Take both from one Dask DataFrame."
        )
    if endog.npartitions != exog.npartitions:
        raise ValueError(
            f"endog has {endog.npartitions} partitions and exog has {exog.npartitions}, so their "
            "rows cannot be paired. Take both from one Dask DataFrame."
        )
    empty = _side_by_side(make_meta(endog), make_meta(exog))
    read_columns(empty)
    # Aligning by index could shuffle. Rows are paired by position, as they are in memory.
    table = dd.map_partitions(
        _side_by_side, endog, exog, meta=empty, align_dataframes=False, enforce_metadata=False
    )
    return empty, table.to_delayed()


def _side_by_side(endog: Any, exog: Any) -> pd.DataFrame:
    response, features = as_series("endog", endog), as_frame("exog", exog)
    check_same_rows("exog", features, len(features), len(response), response.index)
    frame = pd.concat([response, features], axis=1)
    return frame.set_axis(pd.Index([response.name, *features.columns], dtype=object), axis=1)


def read_columns(partition: pd.DataFrame) -> Inputs:
    return read_arrays(partition.iloc[:, 0], partition.iloc[:, 1:])


def formula_columns(formula: str, data: Any) -> tuple[Any, Any]:
    """The response and the features of a formula that only names columns."""
    if not isinstance(data, dd.DataFrame):
        raise TypeError(f"data must be a DataFrame, not a Dask {type(data).__name__}.")
    response, terms = parse_formula(formula)
    features = {term.name(): _named_column(term.name(), data) for term in terms}
    endog = _named_column(response.name(), data).rename(response.name())
    return endog, data[[]].assign(**features)


def _named_column(code: str, data: Any) -> Any:
    # Other code would see one partition at a time, and center(x), say, would differ between them.
    try:
        node: ast.expr | None = ast.parse(code, mode="eval").body
    except SyntaxError:  # an interaction
        node = None
    match node:
        case ast.Call(ast.Name("C"), [inner], []):
            return _named_column(ast.unparse(inner), data).astype("category")
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            if name not in data.columns:
                hint = suggestion(name, data.columns)
                raise ValueError(f"The data have no column {name!r} for the formula.{hint}")
            return data[name]
    raise ValueError(
        f"On a Dask table a formula can only name columns, as x, C(x) or Q('x'), and not {code!r}. "
        "Add it as a column with data.assign first."
    )


def compute(tasks: Any) -> Any:
    """Run on the scheduler in force: a distributed client if there is one, or else threads."""
    with one_blas_thread():
        return dask.compute(tasks)[0]


def fold(combine: Callable[[list[Any]], Any], parts: list[Delayed]) -> Any:
    """Combine neighbours in a fixed tree, so that the result does not depend on the workers."""
    while True:
        starts = range(0, len(parts), FAN_IN)
        parts = [dask.delayed(combine)(parts[start : start + FAN_IN]) for start in starts]
        if len(parts) == 1:
            return compute(parts[0])
