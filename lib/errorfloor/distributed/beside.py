"""A Dask column that is not in the table, such as predictions, brought onto the table's rows."""

from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from errorfloor.data.inputs import check_same_rows
from errorfloor.distributed.frames import compute
from errorfloor.distributed.survey import Reader


def pair_partitions(
    role: str, data: Any, partitions: list[Delayed], lengths: list[int], reader: Reader
) -> list[Delayed]:
    """For each partition of the table, the part of `data` that goes with its usable rows."""
    if not isinstance(data, dd.Series | dd.DataFrame):
        raise TypeError(
            f"With a Dask table, {role} must be a Dask Series or DataFrame with the same rows, "
            f"not {type(data).__name__}. Take both from one Dask DataFrame."
        )
    # Dask merges files by the share of their columns that is read, so partitions need not match.
    parts = data.to_delayed()
    ends = np.cumsum([0, *compute([dask.delayed(len)(part) for part in parts])])
    if ends[-1] != sum(lengths):
        raise ValueError(f"The response has {sum(lengths):,} rows, but {role} has {ends[-1]:,}.")
    paired = []
    for partition, length, stop in zip(partitions, lengths, np.cumsum(lengths), strict=True):
        first = min(int(ends.searchsorted(stop - length, "right")) - 1, len(parts) - 1)
        covering = parts[first : max(int(ends.searchsorted(stop)), first + 1)]
        skipped = int(stop - length - ends[first])
        paired.append(dask.delayed(_usable_part)(role, covering, skipped, partition, reader))
    return paired


def _usable_part(
    role: str, parts: list[Any], skipped: int, partition: pd.DataFrame, reader: Reader
) -> Any:
    own = pd.concat(parts).iloc[skipped : skipped + len(partition)]
    check_same_rows(role, own, len(own), len(partition), partition.index)
    return own[reader(partition).usable]
