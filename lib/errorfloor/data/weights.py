"""`weights=`: the sampling weight of each row."""

from typing import Any

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.errors import Option, OptionError
from errorfloor.data.columns import Column, as_column
from errorfloor.data.inputs import Inputs, as_series, check_same_rows, name_of

FEWEST_ROWS = 5  # effective ones


def read_weights(inputs: Inputs, weights: Any) -> Column | None:
    """The weights as a column of numbers, which may still have gaps and zeros."""
    if weights is None:
        return None
    series = as_series("weights", weights)
    check_same_rows("weights", weights, len(series), len(inputs.response.values), inputs.index)
    column = as_column(name_of(series, "weights"), series)
    if column.kind != "number":
        raise ValueError(f"The weights {column.name!r} must be numbers, not {column.kind}s.")
    return column


def check_weights(name: str, values: Array) -> None:
    """Raise unless all weights are numbers of 0 or more."""
    if absent := np.count_nonzero(np.isnan(values)):
        raise OptionError(
            f"The weight {name!r} is missing in {absent:,} of {len(values):,} rows. Fill it in, "
            "set it to 0 for rows outside the population, or drop all incomplete rows with ",
            Option("missing", "drop"),
            ".",
        )
    if wrong := np.count_nonzero((values < 0) | np.isinf(values)):
        raise ValueError(
            f"The weight {name!r} is negative or infinite in {wrong:,} of {len(values):,} rows. "
            "A sampling weight says how many units a row stands for: correct it, or set it to 0."
        )


def zero_weight_notes(name: str, zeros: int, nobs: int) -> list[str]:
    """A note on the rows of weight 0, if there are any. If there are no others, it raises."""
    if zeros == nobs:
        raise ValueError(f"The weight {name!r} is 0 in every row. Some must be positive.")
    return [f"{zeros:,} of {nobs:,} rows have a weight of 0, and were left out."] * bool(zeros)


def normalised(column: Column) -> Array | None:
    """Positive weights over their mean, or None if they are all equal."""
    # Single precision drops the last digits, in which multiples of the same weights differ.
    scaled = np.float32(column.values / column.values.max()).astype(float).clip(1e-12)
    if (rows := effective_rows(scaled)) < min(FEWEST_ROWS, len(scaled) / 2):
        raise ValueError(
            f"The weights {column.name!r} are so unequal that the rows count as only {rows:.1f}. "
            "Correct or trim the largest."
        )
    return scaled / scaled.mean() if np.ptp(scaled) else None


def effective_rows(weights: Array) -> float:
    """Kish's number of equally weighted rows that would give as precise a mean."""
    return float(weights.sum() ** 2 / (weights @ weights))
