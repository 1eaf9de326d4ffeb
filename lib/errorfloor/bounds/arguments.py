"""Checks on the calculators' arguments. Each returns the value in one plain type."""

import math
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
from scipy import sparse

from errorfloor.core.arrays import Array
from errorfloor.core.errors import Option, OptionError

# Beyond this, n times a divergence of order 1/n would lose digits to underflow.
LARGEST_COUNT = 10**250


def _is_finite(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return isinstance(value, Integral) or math.isfinite(value)


def require(holds: bool, name: str, requirement: str, value: object) -> None:
    if not holds:
        raise OptionError(Option(name), f" must {requirement}, got {value!r}.")


def count(name: str, value: Any, least: int = 1) -> int:
    """A whole number, which may be written as a float such as 1e12."""
    whole = _is_finite(value) and value == int(value) and least <= int(value) <= LARGEST_COUNT
    require(whole, name, f"be a whole number from {least} to 1e250", value)
    return int(Decimal(str(value)))  # int(1e24) is not 10**24


def positive(name: str, value: Any) -> float:
    require(_is_finite(value) and value > 0, name, "be a finite number above 0", value)
    return float(value)


def at_least(name: str, value: Any, least: float = 0) -> float:
    enough = _is_finite(value) and value >= least
    require(enough, name, f"be a finite number of at least {least:g}", value)
    return float(value)


def curvature(value: Any) -> float:
    if at_least("curvature", value) > 1e150:  # its square would overflow
        raise OptionError(Option("curvature"), " must be at most 1e150. Rescale the data.")
    return float(value)


def fraction(name: str, value: Any, below: float = 1) -> float:
    inside = _is_finite(value) and 0 < value < below
    require(inside, name, f"lie strictly between 0 and {below:g}", value)
    return float(value)


def option(name: str, value: Any, literal: Any) -> None:
    allowed = get_args(literal)
    known = isinstance(value, str) and value in allowed
    require(known, name, f"be one of {', '.join(map(repr, allowed))}", value)


def matrix(name: str, value: Any) -> sparse.csr_array:
    """A dense or sparse matrix, as a sparse one."""
    value = value if sparse.issparse(value) else np.asarray(value, dtype=float)
    require(value.ndim == 2, name, "have a two-dimensional shape", value.shape)
    checked = sparse.csr_array(value, dtype=float)
    if not np.isfinite(checked.data).all():
        raise OptionError(Option(name), " holds NaN or infinite entries. Remove or replace them.")
    return checked


def rows(name: str, value: Any) -> Array:
    """A table of numbers with at least two rows. A vector is one column."""
    try:
        x = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers only, with no gap and no factor.") from None
    if x.ndim not in (1, 2) or len(x) < 2 or x.size == 0 or not np.all(np.abs(x) < 1e150):
        raise ValueError(f"{name} must have two rows or more, and no NaN or value beyond 1e150.")
    return x.reshape(len(x), -1)
