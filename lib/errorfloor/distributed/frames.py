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
from errorfloor.data.inputs import as_frame, as_series, check_same_rows

FAN_IN = 8


def read_partitions(endog: Any, exog: Any, weights: Any) -> tuple[pd.DataFrame, list[Delayed]]:
    """An empty frame of the response, the features and any weights, and its partitions."""
    given = {"endog": endog, "exog": exog} | ({} if weights is None else {"weights": weights})
    for role, part in given.items():
        if not isinstance(part, dd.Series | dd.DataFrame):
            raise TypeError(
                f"With Dask, {role} must be a Dask {'DataFrame' if role == 'exog' else 'Series'}, "
                f"not {type(part).__name__}. Take all columns from one Dask DataFrame."
            )
        if part.npartitions != endog.npartitions:
            raise ValueError(
                f"endog has {endog.npartitions} partitions and {role} has {part.npartitions}, so "
                "their rows cannot be paired. Take both from one Dask DataFrame."
            )
    empty = _side_by_side(*map(make_meta, given.values()))
    # Aligning by index could shuffle. Rows are paired by position, as they are in memory.
    table = dd.map_partitions(
        _side_by_side, *given.values(), meta=empty, align_dataframes=False, enforce_metadata=False
    )
    return empty, table.to_delayed()


def _side_by_side(endog: Any, exog: Any, weights: Any = None) -> pd.DataFrame:
    response = as_series("endog", endog)
    others = {"exog": as_frame("exog", exog)}
    if weights is not None:
        others["weights"] = as_frame("weights", as_series("weights", weights))
    for role, part in others.items():
        check_same_rows(role, part, len(part), len(response), response.index)
    names = [response.name, *(name for part in others.values() for name in part.columns)]
    frame = pd.concat([response, *others.values()], axis=1)
    return frame.set_axis(pd.Index(names, dtype=object), axis=1)


def formula_columns(formula: str, data: Any, weights: Any) -> tuple[Any, Any, Any]:
    """The response and the features of a formula that only names columns, and the weights."""
    if not isinstance(data, dd.DataFrame):
        raise TypeError(f"data must be a DataFrame, not a Dask {type(data).__name__}.")
    response, terms = parse_formula(formula)
    features = {term.name(): _named_column(term.name(), data) for term in terms}
    endog = _named_column(response.name(), data).rename(response.name())
    if isinstance(weights, str):
        weights = _column(weights, data, "to use as weights")
    return endog, data[[]].assign(**features), weights


def _column(name: str, data: Any, purpose: str) -> Any:
    if name not in data.columns:
        hint = suggestion(name, data.columns)
        raise ValueError(f"The data have no column {name!r} {purpose}.{hint}")
    return data[name]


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
            return _column(name, data, "for the formula")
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
