"""What the studies' sections of the report have in common."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from errorfloor.core.arrays import Array


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    table: str
    figure_name: str
    figure: Figure


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
        escaped = (text.replace("|", r"\|").replace("*", r"\*") for text in texts)
        return "| " + " | ".join(escaped) + " |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def panels(rows: int, columns: int, height: float = 3.4, **shared: bool) -> tuple[Figure, Array]:
    figure = Figure(figsize=(11, height * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **shared).ravel()
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def normal_quantile_plot(axis: Axes, scores: Array, title: str) -> None:
    expected, observed = stats.probplot(scores, fit=False)
    axis.axline((0, 0), slope=1, color="0.6", linewidth=1)
    axis.plot(expected, observed, ".", markersize=3)
    axis.set(title=title, xlabel="standard normal quantile")


def variance_with_error(values: Array) -> tuple[float, float]:
    """The sample variance and its Monte Carlo standard error."""
    squares = (values - np.mean(values)) ** 2
    return float(np.var(values, ddof=1)), float(stats.sem(squares))
