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
    refuse_faults(name, *count_faults(values), len(values))


def count_faults(values: Array) -> tuple[int, int]:
    """The weights that are missing, and those that are negative or infinite."""
    return int(np.isnan(values).sum()), int(np.sum((values < 0) | np.isinf(values)))


def refuse_faults(name: str, absent: int, wrong: int, nobs: int) -> None:
    if absent:
        raise OptionError(
            f"The weight {name!r} is missing in {absent:,} of {nobs:,} rows. Fill it in, "
            "set it to 0 for rows outside the population, or drop all incomplete rows with ",
            Option("missing", "drop"),
            ".",
        )
    if wrong:
        raise ValueError(
            f"The weight {name!r} is negative or infinite in {wrong:,} of {nobs:,} rows. "
            "A sampling weight says how many units a row stands for: correct it, or set it to 0."
        )


def zero_weight_notes(name: str, zeros: int, nobs: int) -> list[str]:
    """A note on the rows of weight 0, if there are any. If there are no others, it raises."""
    if zeros == nobs:
        raise ValueError(f"The weight {name!r} is 0 in every row. Some must be positive.")
    return [f"{zeros:,} of {nobs:,} rows have a weight of 0, and were left out."] * bool(zeros)


def normalised(column: Column) -> Array | None:
    """Positive weights over their mean, or None if they are all equal."""
    scaled = relative(column.values, column.values.max())
    check_effective_rows(column.name, effective_rows(scaled), len(scaled))
    return scaled / scaled.mean() if np.ptp(scaled) else None


def relative(values: Array, top: float) -> Array:
    """Positive weights over the largest."""
    # Single precision drops the last digits, in which multiples of the same weights differ.
    return np.asarray(np.float32(values / top), float).clip(1e-12)


def check_effective_rows(name: str, rows: float, nobs: int) -> None:
    if rows < min(FEWEST_ROWS, nobs / 2):
        raise ValueError(
            f"The weights {name!r} are so unequal that the rows count as only {rows:.1f}. "
            "Correct or trim the largest."
        )


def effective_rows(weights: Array) -> float:
    """Kish's number of equally weighted rows that would give as precise a mean."""
    return float(weights.sum() ** 2 / (weights @ weights))
