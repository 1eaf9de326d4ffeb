"""Four pictures of a fit. Each draws on `ax`, or on a new pyplot figure, and returns the figure.

The label of the axes describes the picture in words, for use as alternative text.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from errorfloor.reporting.document import CONTROL_CHARACTERS
from errorfloor.reporting.sources import Fit, Test, Tests
from errorfloor.reporting.wording import EVERYDAY, listing, number, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY, INK = "#2f6fad", "#e69f00", "#b4bcc6", "#1c2733"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # so that $x$ stays text
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small", "ncols": 2, "borderaxespad": 0}
PARTS = {
    "floor": ("Floor: noise", GREY),
    "explainable": ("Explainable", BLUE),
    "room": ("Room left", ORANGE),
    "explained": ("The model explains", BLUE),
}
MOST_TERMS = 25
LONGEST_NAME = 26


def variance_parts(results: Fit, lack_of_fit: Test | None = None) -> pd.DataFrame:
    """The numbers behind `plot_variance`.

    Parameters
    ----------
    results, lack_of_fit
        As in `plot_variance`.

    Returns
    -------
    DataFrame
        The columns mse and share (of the variance of y). The rows are floor and explainable or,
        with a model, floor, room and explained.
    """
    if lack_of_fit is not None and not getattr(lack_of_fit, "title", "").startswith("Lack-of-fit"):
        raise TypeError("To show a model, pass the test that lack_of_fit() returned for it.")
    fit = results.to_dict()
    parts = {"floor": fit["floor"]}
    if lack_of_fit is not None:
        parts["room"] = lack_of_fit.to_dict()["effect"]
    rest = max(fit["variance"] - sum(parts.values()), 0)
    mse = pd.Series(parts | {"explainable" if lack_of_fit is None else "explained": rest})
    return pd.DataFrame({"mse": mse, "share": mse / (fit["variance"] or np.inf)})


def plot_variance(
    results: Fit,
    lack_of_fit: Test | None = None,
    *,
    alpha: float = 0.05,
    ax: "Axes | None" = None,
) -> "Figure":
    """Split the variance of y into the floor, the room left and what a model explains.

    Parameters
    ----------
    results : FloorResults
    lack_of_fit : HypothesisTest, optional
        What ``results.lack_of_fit`` returned for the model. Without it there are two parts: the
        floor, and what the features can explain.
    alpha : float
        One minus the confidence level of the floor's interval.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    parts, fit = variance_parts(results, lack_of_fit), results.to_dict(alpha)
    ax, start, variance = _axes(ax, height=2.2), 0.0, fit["variance"]
    for part, width, share in parts.itertuples():
        label, colour = PARTS[part]
        legend = f"{label} ({share:.0%})"
        ax.barh(0, width, 0.8, left=start, color=colour, edgecolor="white", label=legend)
        start += width
    low, high = fit["conf_int"]["floor"]
    interval = f"{percent(1 - alpha)} interval of the floor"
    marks = ax.plot([low, high], [0, 0], "|-", color=INK, ms=10, label=interval, clip_on=False)
    if start > variance * (1 + 1e-9):
        marks += ax.plot([variance] * 2, [-0.5, 0.5], ":", color=INK, label="Predicting the mean")
    ax.set(xlim=(0, max(start, high) or 1), ylim=(-0.5, 0.5), yticks=[])
    ax.spines["left"].set_visible(False)
    name = _name(fit["response"])
    ax.set_xlabel(f"Mean squared error in {name}", **LITERAL)
    _plain_ticks(ax.xaxis)
    handles = [*ax.containers[-len(parts) :], *marks]
    split = listing([bar.get_label() for bar in ax.containers[-len(parts) :]])
    return _finish(ax, f"A bar that splits the variance of {name} into: {split}.", handles=handles)


def plot_terms(tests: Tests, *, ax: "Axes | None" = None) -> "Figure":
    """Show what dropping each term costs, with its interval. The 25 largest are drawn.

    Parameters
    ----------
    tests : TermTests
        What ``results.wald_test_terms`` returned.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    record = tests.to_dict()
    every, alpha = pd.DataFrame(record["terms"]).set_index("term"), record["alpha"]
    table = every.sort_values("effect", ascending=False, kind="stable").head(MOST_TERMS)
    ax = _axes(ax, height=terms_height(tests))
    places, shown = np.arange(len(table)), table["pvalue_adjusted"].to_numpy() < alpha
    ax.axvline(0, color=GREY, linewidth=1)
    ax.hlines(places, table["ci_lower"], table["ci_upper"], BLUE)
    level = f"{alpha:g}"
    for rows, face, label in [(shown, BLUE, f"< {level}"), (~shown, "white", f"≥ {level}")]:
        if rows.any():
            effects = table["effect"].to_numpy()[rows]
            ax.plot(effects, places[rows], "o", color=BLUE, mfc=face, label=f"Adjusted p {label}")
    ax.set_yticks(places, [_name(term) for term in table.index], **LITERAL)
    ax.set_ylim(len(table) - 0.4, -0.6)
    label = f"Rise in mean squared error without\nthe feature ({percent(1 - alpha)} interval)"
    if len(table) < len(every):
        label += f"\n(the {len(table)} largest of {len(every)})"
    ax.set_xlabel(label, **LITERAL)
    _plain_ticks(ax.xaxis)
    order = listing(list(table.index))
    return _finish(ax, f"The loss from dropping each feature, largest first: {order}.")


def terms_height(tests: Tests) -> float:
    """The inches that `plot_terms` needs."""
    return 1.2 + 0.28 * min(len(tests.to_dict()["terms"]), MOST_TERMS)


def plot_convergence(results: Fit, *, alpha: float = 0.05, ax: "Axes | None" = None) -> "Figure":
    """Show the estimate against the number of rows, to see whether it has settled.

    The model is fitted again to a half, a quarter and an eighth of the rows, as far as they
    suffice. Groups and stretches of time are kept whole. An estimate that still falls as rows
    are added holds structure that the data do not yet resolve.

    Parameters
    ----------
    results : FloorResults
    alpha : float
        One minus the confidence level of the intervals.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    curve = results.floor_by_size(alpha)
    ax = _axes(ax)
    ax.axhline(
        curve["floor"].iloc[-1], color=GREY, linestyle="dashed", label="Estimate from all rows"
    )
    interval = f"{percent(1 - alpha)} interval"
    ax.vlines(curve.index, curve["low"], curve["high"], BLUE, label=interval)
    ax.plot(curve.index, curve["floor"], "o-", color=BLUE)
    ax.set_xscale("log")
    ax.set_xticks(curve.index, [f"{nobs:,}" for nobs in curve.index])
    ax.minorticks_off()
    ax.set_xlim(curve.index[0] / 1.2, curve.index[-1] * 1.2)
    ax.set_xlabel("Rows used" if len(curve) > 1 else "Rows used (too few to halve)")
    ax.set_ylabel("Floor (mean squared error)")
    _from_zero(ax)
    points = [f"{number(floor, 2)} from {nobs:,} rows" for nobs, floor in curve["floor"].items()]
    return _finish(ax, f"The estimated floor, as a mean squared error: {listing(points)}.")


def plot_noise(
    results: Fit, feature: Any = None, *, alpha: float = 0.05, ax: "Axes | None" = None
) -> "Figure":
    """Show the noise level against one feature, to see where the data are noisy.

    Each point is the root mean square of the pseudo-residuals in a bin of the feature, or at one
    of a factor's ten commonest levels. Levels of under five rows are pooled, and a point that
    still has so few is a cross. The intervals are rough: they hold sampling error only.

    Parameters
    ----------
    results : FloorResults
    feature : label or int, optional
        A name, formula term or position. By default, the one along which the noise differs most.
    alpha : float
        One minus the confidence level of the intervals.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    bins, fit = results.noise_by_feature(feature, alpha), results.to_dict(alpha)
    ax, at = _axes(ax), bins.index
    if at.hasnans:  # rows without a value have no place on the axis
        label = "Where missing" + " (too few rows)" * bool(np.isnan(bins["low"].iloc[-1]))
        ax.axhline(bins["noise"].iloc[-1], color=ORANGE, linestyle="dotted", label=label)
    if at.dtype.kind != "f":
        at, names = np.arange(len(bins)), [_name(level) for level in at]
        crowded = len(names) * max(map(len, names)) > 45
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
        ax.set_xticks(at, names, **slant, **LITERAL)
        ax.set_xlim(-0.5, len(names) - 0.5)
    else:
        _plain_ticks(ax.xaxis)
    ax.axhline(fit["rmse"], color=GREY, linestyle="dashed", label="All rows")
    ax.vlines(at, bins["low"], bins["high"], BLUE, label=f"Rough {percent(1 - alpha)} interval")
    thin = bins["low"].isna().to_numpy() & (bins["noise"] > 0).to_numpy()
    ax.plot(at[~thin], bins["noise"][~thin], "o", color=BLUE)
    if thin.any():
        ax.plot(at[thin], bins["noise"][thin], "x", color=INK, label="Too few rows to judge")
    ax.set_xlabel(_name(bins.index.name), **LITERAL)
    ax.set_ylabel(f"Least typical miss (noise s.d.)\nin {_name(fit['response'])}", **LITERAL)
    _from_zero(ax)
    noise = bins["noise"][~thin].agg(["min", "max"]).dropna()
    span = " to ".join(number(end, 2) for end in noise) or "too few rows to judge"
    return _finish(ax, f"The noise in {fit['response']} against {bins.index.name}: {span}.")


def _name(label: object) -> str:
    """Long names lose their middle, since they often differ only at one end."""
    text, half = CONTROL_CHARACTERS.sub(" ", str(label)), LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def _axes(ax: "Axes | None", height: float = 3.2) -> "Axes":
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _from_zero(ax: "Axes") -> None:
    """Start the y axis at 0, so that small wobbles look small."""
    ax.set_ylim(0, 1.05 * ax.get_ylim()[1])
    _plain_ticks(ax.yaxis)


def _plain_ticks(axis: "Axis") -> None:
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


def _finish(ax: "Axes", description: str, **legend: Any) -> "Figure":
    """The figure, with the legend above the axes and the description as their label."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1.02), **LEGEND, **legend)
    ax.set_label(description)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure
