"""Checks on the calculators' arguments. Each returns the value in one plain type."""

import math
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
from scipy import sparse

from errorfloor.core.errors import Option, OptionError

# Beyond this, n times a divergence of order 1/n would lose digits to underflow.
LARGEST_COUNT = 10**250


def _is_finite(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return isinstance(value, Integral) or math.isfinite(value)


def count(name: str, value: Any, least: int = 1) -> int:
    """A whole number, which may be written as a float such as 1e12."""
    if not (_is_finite(value) and value == int(value) and least <= int(value) <= LARGEST_COUNT):
        raise OptionError(
            Option(name), f" must be a whole number from {least} to 1e250, got {value!r}."
        )
    return int(Decimal(str(value)))  # int(1e24) is not 10**24


def positive(name: str, value: Any) -> float:
    if not (_is_finite(value) and value > 0):
        raise OptionError(Option(name), f" must be a finite number above 0, got {value!r}.")
    return float(value)


def at_least(name: str, value: Any, least: float = 0) -> float:
    if not (_is_finite(value) and value >= least):
        raise OptionError(
            Option(name), f" must be a finite number of at least {least:g}, got {value!r}."
        )
    return float(value)


def curvature(value: Any) -> float:
    if at_least("curvature", value) > 1e150:  # its square would overflow
        raise OptionError(
            Option("curvature"), f" must be at most 1e150, got {value:g}. Rescale the data."
        )
    return float(value)


def fraction(name: str, value: Any, below: float = 1) -> float:
    if not (_is_finite(value) and 0 < value < below):
        raise OptionError(
            Option(name), f" must lie strictly between 0 and {below:g}, got {value!r}."
        )
    return float(value)


def option(name: str, value: Any, literal: Any) -> None:
    if value not in get_args(literal):
        allowed = ", ".join(map(repr, get_args(literal)))
        raise OptionError(Option(name), f" must be one of {allowed}, got {value!r}.")


def matrix(name: str, value: Any) -> sparse.csr_array:
    """A dense or sparse matrix, as a sparse one."""
    value = value if sparse.issparse(value) else np.asarray(value, dtype=float)
    if value.ndim != 2:
        raise OptionError(Option(name), f" must be two-dimensional, got shape {value.shape}.")
    checked = sparse.csr_array(value, dtype=float)
    if not np.isfinite(checked.data).all():
        raise OptionError(Option(name), " holds NaN or infinite entries. Remove or replace them.")
    return checked
