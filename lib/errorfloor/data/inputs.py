"""Arrays, pandas and polars objects, read as named columns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from errorfloor.data.columns import Column, as_column
from errorfloor.data.limits import check_size


@dataclass(frozen=True)
class Inputs:
    """The response and the features, on all the rows that were passed.

    Attributes
    ----------
    index : Index or None
        The row labels, if the user gave any.
    aliases : dict
        For each variable of a formula, the terms that use it.
    original : DataFrame or array, optional
        The features as they were passed; with a formula, the columns that it names.
    """

    response: Column
    terms: dict[Hashable, list[Column]]
    index: pd.Index | None
    aliases: dict[str, list[Hashable]]
    original: Any = None


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def refusal(feature: str) -> ValueError:
    """The error for whatever needs all rows in one place."""
    return ValueError(
        f"{feature} cannot run on a Dask table. Use a random sample that fits in memory."
    )


def as_frame(role: str, data: Any) -> pd.DataFrame:
    """Any table or vector as a DataFrame, without a copy where pandas can avoid one."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series | pd.Index):
        return pd.DataFrame({data.name: data}, copy=False)
    if is_dask(data):
        raise TypeError(f"{role} is a Dask object, but the data are in memory. Compute it first.")
    if type(data).__module__.partition(".")[0] in ("polars", "pyarrow"):
        # As floats, long identifiers with a gap among them would merge.
        return as_frame(role, data.to_pandas(types_mapper=_nullable_integer))
    if hasattr(data, "to_pandas"):
        return as_frame(role, data.to_pandas())
    if isinstance(data, pd.api.extensions.ExtensionArray):
        return pd.DataFrame({None: data})
    if isinstance(data, dict) or getattr(getattr(data, "dtype", None), "names", None):
        return pd.DataFrame(data)
    if issparse(data):
        raise TypeError(f"{role} is a sparse matrix. Pass {role}.toarray().")
    if np.ndim(data) == 0:
        raise TypeError(f"{role} must hold one entry for each row, not {data!r}.")
    if np.ndim(data) > 2:
        raise ValueError(f"{role} must be a vector or a table, but its shape is {np.shape(data)}.")
    frame = pd.DataFrame(data, copy=False)
    frame.columns = pd.Index([None] * frame.shape[1], dtype=object)
    return frame


def _nullable_integer(arrow_type: Any) -> Any:
    return {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}.get(str(arrow_type))


def as_series(role: str, data: Any) -> pd.Series:
    frame = as_frame(role, data)
    if frame.shape[1] != 1:
        raise ValueError(f"{role} must be a single column, but its shape is {frame.shape}.")
    return frame.iloc[:, 0]


def name_of(series: pd.Series, default: str) -> str:
    return default if series.name is None or series.name == "" else str(series.name)


def own_index(data: Any) -> pd.Index | None:
    return data.index if isinstance(data, pd.Series | pd.DataFrame) else None


def check_same_rows(role: str, data: Any, length: int, nobs: int, index: pd.Index | None) -> None:
    """Rows are paired by position, so labels that disagree are a mistake."""
    if length != nobs:
        raise ValueError(f"The response has {nobs:,} rows, but {role} has {length:,}.")
    labels = own_index(data)
    if index is not None and labels is not None and not labels.equals(index):
        raise ValueError(
            f"The index of {role} differs from that of the other data. Align them first, "
            "or pass arrays to pair the rows by position."
        )


def read_arrays(endog: Any, exog: Any) -> Inputs:
    """Each column of `exog` is a term. Columns without names are called x1, x2, ..."""
    response, features = as_series("endog", endog), as_frame("exog", exog)
    index = own_index(endog) if own_index(endog) is not None else own_index(exog)
    check_same_rows("exog", exog, len(features), len(response), index)
    check_size(*features.shape)
    labels = [f"x{j + 1}" if label is None else label for j, label in enumerate(features.columns)]
    names = pd.Index([str(label) for label in labels])
    if names.has_duplicates:
        raise ValueError(f"Two features are both named {names[names.duplicated()][0]!r}.")
    terms: dict[Hashable, list[Column]] = {
        label: [as_column(str(label), series)]
        for label, (_, series) in zip(labels, features.items(), strict=True)
    }
    named = any(label is not None for label in features.columns)
    original = features.copy(deep=False) if named else features.to_numpy()
    return Inputs(as_column(name_of(response, "y"), response), terms, index, {}, original)
