"""Figures and phrases that several summaries share."""

from collections.abc import Sequence

from errorfloor.core.records import Record

EVERYDAY = range(-5, 12)  # the powers of ten that are written out


class PValue(float):
    """A cell of a table that is written by `pvalue`."""


def number(value: float | None, digits: int = 4) -> str:
    """So many significant digits, with an exponent only outside everyday magnitudes."""
    if not value:
        return "-" if value is None else "0"
    rounded = f"{value:.{digits - 1}e}"
    power = rounded.partition("e")[2]
    if not power or int(power) not in EVERYDAY:
        return rounded
    return f"{float(rounded):,.{max(digits - 1 - int(power), 0)}f}"


def pvalue(value: float) -> str:
    # So far out, the digits reflect the normal approximation more than the data.
    return "<1e-15" if value < 1e-15 else f"{value:.3g}"


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def interval(limits: Sequence[float | None], digits: int = 4) -> str:
    low, high = limits
    opening = "(-inf" if low is None else f"[{number(low, digits)}"
    return f"{opening}, inf)" if high is None else f"{opening}, {number(high, digits)}]"


def listing(names: Sequence[object], most: int = 12) -> str:
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def assumptions(dependence: Record) -> str:
    rows = "Rows are assumed independent"
    if dependence["kind"] == "groups":
        rows = f"Rows in different groups of {dependence['name']} are assumed independent"
    elif dependence["gap"] is not None:
        rows = (
            f"Rows in different groups of {dependence['groups']} and"
            if dependence["groups"]
            else "Rows"
        )
        rows += f" more than {gap(dependence)} apart in {dependence['name']} are assumed "
        rows += "independent"
    elif seen := dependence["seen"]:
        rows = f"Estimates, effects and tests concern the floor for the {seen} seen, not for new "
        rows += "ones: given the features, rows are assumed independent"
    return (
        f"{rows}. Structure finer than the data resolve counts as noise: the floor's upper limit "
        "allows for that, while its lower limit and all p-values assume that the data resolve "
        "the mean."
    )


def gap(dependence: Record) -> str:
    return f"{dependence['gap']:.4g} {dependence['gap_unit'] or ''}".strip()
