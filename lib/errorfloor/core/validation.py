"""Checks of the options that several calls share."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Literal

from errorfloor.core.errors import Option, OptionError, invalid

Alternative = Literal["two-sided", "larger", "smaller"]

SIDES: dict[str, Alternative] = {
    "two-sided": "two-sided",
    "larger": "larger",
    "greater": "larger",
    "smaller": "smaller",
    "less": "smaller",
}


def suggestion(word: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known word, or nothing."""
    nearest = get_close_matches(str(word), [str(other) for other in known], n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def check_choice(name: str, value: object, allowed: Iterable[str | None]) -> None:
    choices = list(allowed)
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise invalid(name, f"one of {', '.join(map(repr, choices))}", value)


def check_alpha(alpha: float) -> None:
    if not isinstance(alpha, Real) or not 0 < alpha <= 0.5:
        raise OptionError(
            Option("alpha"),
            f" must be above 0 and at most 0.5, not {alpha!r}. It is the error rate: ",
            Option("alpha", 0.05),
            " gives 95% confidence.",
        )


def check_kind(kind: str) -> None:
    check_choice("kind", kind, ["honest", "sampling"])


def check_positive(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1e308:
        raise invalid(name, "a positive number", value)


def check_flag(name: str, value: object) -> None:
    if value not in (True, False):
        raise invalid(name, "True or False", value)


def check_jobs(n_jobs: int) -> None:
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise invalid("n_jobs", "a number of threads, or -1 for all", n_jobs)


def side(alternative: str) -> Alternative:
    """The alternative in statsmodels' words, given in those or in scipy's."""
    check_choice("alternative", alternative, SIDES)
    return SIDES[alternative]
