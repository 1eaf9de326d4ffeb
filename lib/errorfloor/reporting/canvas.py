"""What all plots share: colours, axes, ticks and names that stay text."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from errorfloor.reporting.document import CONTROL_CHARACTERS
from errorfloor.reporting.wording import EVERYDAY

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

BLUE, PALE, ORANGE, GREY, INK = "#2f6fad", "#a9c6e4", "#e69f00", "#b4bcc6", "#1c2733"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # so that $x$ stays text
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small", "ncols": 2, "borderaxespad": 0}
LONGEST_NAME = 26
MOST_LINES = 25


def lines_height(count: int) -> float:
    """The inches that a plot with one line for each of `count` names needs."""
    return 1.2 + 0.28 * min(count, MOST_LINES)


def named_lines(names: list[Any], ax: "Axes | None") -> "Axes":
    """Axes with the names down their left side, at the heights 0, 1, ..."""
    ax = new_axes(ax, lines_height(len(names)))
    ax.set_yticks(range(len(names)), [short_name(name) for name in names], **LITERAL)
    ax.set_ylim(len(names) - 0.4, -0.6)
    plain_ticks(ax.xaxis)
    return ax


def to_edge(table: pd.DataFrame, upper: str) -> pd.Series:
    """The upper limits, with those that are absent or infinite drawn well beyond all else."""
    finite = table.where(np.isfinite(table))
    return finite[upper].fillna(1.3 * finite.max(axis=None))


def short_name(label: object) -> str:
    """Long names lose their middle, since they often differ only at one end."""
    text, half = CONTROL_CHARACTERS.sub(" ", str(label)), LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def new_axes(ax: "Axes | None", height: float = 3.2) -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def from_zero(ax: "Axes") -> None:
    """Start the y axis at 0, so that small wobbles look small."""
    ax.set_ylim(0, 1.05 * ax.get_ylim()[1])
    plain_ticks(ax.yaxis)


def plain_ticks(axis: "Axis") -> None:
    """Few ticks, written without an offset or a shared power of ten."""
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(_tick)


def _tick(value: float, _position: float) -> str:
    for size, letter in [(1e12, "T"), (1e9, "B"), (1e6, "M")]:
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.12g}{letter}"
    if 10.0**EVERYDAY.start <= abs(value) < 1e4:  # a year takes no comma
        return np.format_float_positional(value, 12, fractional=False, trim="-")
    return f"{value + 0.0:,.12g}"


def finish(ax: "Axes", description: str, **legend: Any) -> "Figure":
    """The figure, with the legend above the axes and the description as their label."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1.02), **LEGEND, **legend)
    ax.set_label(description)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure
