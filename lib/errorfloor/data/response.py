"""The response: numbers, or class labels and the one that is coded 1."""

from typing import Any

import numpy as np
import pandas as pd

from errorfloor.core.errors import Option, OptionError
from errorfloor.data.columns import FEW_LEVELS, Column, as_factor, refuse_disguised
from errorfloor.data.features import is_constant, same_values
from errorfloor.data.limits import MAX_CLASSES, MAX_SPREAD

REST = "(any other)"


def with_positive(response: Column, positive: Any) -> Column:
    """The response as two classes, of which `positive` is the second and so is coded 1."""
    if positive is None:
        return response
    if response.levels is None:
        response = as_factor(response.name, pd.Series(response.values))
    assert response.levels is not None
    labels = response.levels
    if len(labels) > MAX_CLASSES or (code := _find_label(labels, positive)) is None:
        listed = ", ".join(map(repr, labels[:8].tolist())) + ", ..." * (len(labels) > 8)
        raise OptionError(
            Option("positive", positive),
            f" must be one of at most {MAX_CLASSES} classes, but {response.name!r} holds {listed}.",
        )
    other = labels[1 - code] if len(labels) == 2 else REST
    values = np.where(np.isnan(response.values), np.nan, response.values == code)
    return Column(response.name, values, "factor", pd.Index([other, labels[code]], dtype=object))


def _find_label(labels: pd.Index, wanted: Any) -> int | None:
    """The position of a label, which may be spelt as the command line would give it."""

    def loosely(label: Any) -> Any:
        number = pd.to_numeric(str(label), errors="coerce")
        return " ".join(str(label).casefold().split()) if pd.isna(number) else number

    for form in (lambda label: label, loosely):
        found = [code for code, label in enumerate(labels) if form(label) == form(wanted)]
        if len(found) == 1:
            return found[0]
    return None


def check_response(response: Column, features: list[Column]) -> list[str]:
    """Notes on how the response was read. One that cannot be used raises."""
    name, labels = response.name, response.levels
    if response.kind in ("date", "duration"):
        raise ValueError(
            f"The response {name!r} holds times. Convert it to numbers in the unit you want."
        )
    if response.n_levels > min(MAX_CLASSES, max(len(response.values) / 2, 2)):
        raise ValueError(
            f"The response {name!r} has {response.n_levels:,} different labels. It must hold "
            f"numbers, or at most {MAX_CLASSES} classes that repeat: merge the rare ones."
        )
    if response.n_levels > 2 and not response.declared:
        refuse_disguised(response)
    if is_constant(response):
        return [
            f"The response {name!r} is constant, so there is nothing to predict: in these rows "
            "the floor is 0 and R-squared has no meaning."
        ]
    spread = float(response.values.max()) - float(response.values.min())
    if not 1 / MAX_SPREAD < spread < MAX_SPREAD:
        raise ValueError(f"The response {name!r} spans {spread:.3g}. Rescale it nearer to 1.")
    notes = [
        f"The feature {column.name!r} equals the response, so the true floor is 0."
        for column in features
        if same_values(column, response)
    ]
    if labels is None:
        return notes + _code_notes(response)
    if len(labels) == 2 and labels.tolist() not in ([0, 1], ["0", "1"]):
        notes.append(f"{name!r} was coded 0 for {str(labels[0])!r} and 1 for {str(labels[1])!r}.")
    return notes


def _code_notes(response: Column) -> list[str]:
    """A note if the numbers may be the codes of classes."""
    if len(pd.unique(response.values[:1000])) > FEW_LEVELS:
        return []
    values = pd.unique(response.values)
    few = len(values) <= min(FEW_LEVELS, len(response.values) / 5) and not np.any(values % 1)
    return [
        f"{response.name!r} has only {len(values)} different values, and was used as a number. If "
        "they are codes of classes, make it a category (--factor)."
    ] * bool(few and set(values) != {0, 1})
