"""The pictures of a fit. Each draws on `ax`, or on a new pyplot figure, and returns the figure.

The label of the axes describes the picture in words, for use as alternative text.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from errorfloor.reporting.canvas import (
    BLUE,
    GREY,
    INK,
    LITERAL,
    MOST_LINES,
    ORANGE,
    PALE,
    finish,
    from_zero,
    named_lines,
    new_axes,
    plain_ticks,
    short_name,
    to_edge,
)
from errorfloor.reporting.rounding import Scale
from errorfloor.reporting.segment_summary import segment_words
from errorfloor.reporting.sources import Fit, Test, Tests
from errorfloor.reporting.wording import listing, number, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PARTS = {
    "floor": ("Floor: noise", GREY),
    "explainable": ("Explainable", BLUE),
    "room": ("Room left", ORANGE),
    "explained": ("The model explains", BLUE),
}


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
    ax, start, variance = new_axes(ax, height=2.2), 0.0, fit["variance"]
    for part, width, share in parts.itertuples():
        label, colour = PARTS[part]
        legend = f"{label} ({share:.0%})"
        ax.barh(0, width, 0.8, left=start, color=colour, edgecolor="white", label=legend)
        start += width
    low, high = fit["conf_int"]["floor"]
    ends = "|-" if high is not None else "-"
    high = max(start, variance) if high is None else high  # it runs to the edge
    interval = f"{percent(1 - alpha)} interval of the floor"
    marks = ax.plot([low, high], [0, 0], ends, color=INK, ms=10, label=interval, clip_on=False)
    if start > variance * (1 + 1e-9):
        marks += ax.plot([variance] * 2, [-0.5, 0.5], ":", color=INK, label="Predicting the mean")
    ax.set(xlim=(0, max(start, high) or 1), ylim=(-0.5, 0.5), yticks=[])
    ax.spines["left"].set_visible(False)
    name = short_name(fit["response"])
    ax.set_xlabel(f"Mean squared error in {name}", **LITERAL)
    plain_ticks(ax.xaxis)
    handles = [*ax.containers[-len(parts) :], *marks]
    split = listing([bar.get_label() for bar in ax.containers[-len(parts) :]])
    return finish(ax, f"A bar that splits the variance of {name} into: {split}.", handles=handles)


def plot_terms(tests: Tests, results: Fit | None = None, *, ax: "Axes | None" = None) -> "Figure":
    """Show what dropping each term costs, with its interval. The 25 largest are drawn.

    Parameters
    ----------
    tests : TermTests
        What ``results.wald_test_terms`` returned.
    results : FloorResults, optional
        With it, the cost is the rise in the root of the floor, in the units of the response.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    record = tests.to_dict()
    every, alpha = pd.DataFrame(record["terms"]).set_index("term"), record["alpha"]
    table = every.sort_values("effect", ascending=False, kind="stable").head(MOST_LINES)
    rises, error = table[["effect", "ci_lower", "ci_upper"]].astype(float), "mean squared error"
    if results is not None:
        scale = Scale(fit := results.to_dict())
        rises = (fit["floor"] + rises).map(scale.error) - scale.error(fit["floor"])
        error = f"the best {scale.name}"
    ax = named_lines(list(table.index), ax)
    places, shown = np.arange(len(table)), table["pvalue_adjusted"].to_numpy() < alpha
    ax.axvline(0, color=GREY, linewidth=1)
    ax.hlines(places, rises["ci_lower"], to_edge(rises, "ci_upper"), BLUE)
    level = f"{alpha:g}"
    for rows, face, label in [(shown, BLUE, f"< {level}"), (~shown, "white", f"≥ {level}")]:
        if rows.any():
            effects = rises["effect"].to_numpy()[rows]
            ax.plot(effects, places[rows], "o", color=BLUE, mfc=face, label=f"Adjusted p {label}")
    label = f"Rise in {error} without\nthe feature ({percent(1 - alpha)} interval)"
    ax.set_xlabel(label + _largest(table, every), **LITERAL)
    order = listing(list(table.index))
    return finish(ax, f"The loss from dropping each feature, largest first: {order}.")


def plot_shapley(shares: Tests, *, ax: "Axes | None" = None) -> "Figure":
    """Show each term's share of the best R-squared, with its interval. The 25 largest are drawn.

    Parameters
    ----------
    shares : ShapleyShares
        What ``results.shapley`` returned.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    record = shares.to_dict()
    every = pd.DataFrame(record["terms"]).set_index("term").astype(float)
    table = every.sort_values("share", ascending=False, kind="stable").head(MOST_LINES)
    ax, places = named_lines(list(table.index), ax), np.arange(len(table))
    ax.barh(places, table["share"], 0.65, color=PALE, label="Shapley share")
    interval = f"{percent(1 - record['alpha'])} interval"
    ax.hlines(places, table["ci_lower"], table["ci_upper"], BLUE, label=interval)
    ax.xaxis.set_major_formatter(lambda share, _: percent(share))
    label = f"Share of the variance\nof {short_name(record['response'])} explained"
    ax.set_xlabel(label + _largest(table, every), **LITERAL)
    parts = listing([f"{term} ({share:.0%})" for term, share in table["share"].items()])
    return finish(ax, f"Each feature's share of the variance, largest first: {parts}.")


def plot_by(
    table: pd.DataFrame, results: Fit, *, alpha: float = 0.05, ax: "Axes | None" = None
) -> "Figure":
    """Show the best possible error in each segment, beside a model's. The 25 largest are drawn.

    Parameters
    ----------
    table : DataFrame
        What ``results.by`` returned.
    results : FloorResults
    alpha : float
        That of `table`.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    scale, name = Scale(fit := results.to_dict()), table.index.name
    drawn = table[table["nobs"].rank(method="first", ascending=False).to_numpy() <= MOST_LINES]
    errors, words = drawn.map(scale.error), [segment_words(label) for label in drawn.index]
    ax, places, thin = named_lines(words, ax), np.arange(len(drawn)), drawn["ci_lower"].isna()
    ax.hlines(places, errors["ci_lower"], to_edge(errors.drop(columns="nobs"), "ci_upper"), BLUE)
    best = f"Best possible ({percent(1 - alpha)} interval)"
    ax.plot(errors["floor"].mask(thin), places, "o", color=BLUE, label=best)
    if thin.any():
        ax.plot(errors["floor"].where(thin), places, "x", color=INK, label="Too few rows to judge")
    said = [f"{at}: {number(error, 2)}" for at, error in zip(words, errors["floor"], strict=True)]
    if "mse" in errors:
        ax.plot(errors["mse"], places, "D", color=ORANGE, label="Your model", ms=5)
        pairs = zip(said, errors["mse"], strict=True)
        said = [f"{text} (the model {number(error, 2)})" for text, error in pairs]
    ax.set_xlim(left=0)
    ax.set_xlabel(_error_label(scale, fit["response"]) + _largest(drawn, table), **LITERAL)
    ax.set_ylabel(short_name(name), **LITERAL)
    return finish(ax, f"The best possible {scale.name} by {name}. {'; '.join(said)}.")


def plot_convergence(results: Fit, *, alpha: float = 0.05, ax: "Axes | None" = None) -> "Figure":
    """Show the floor and the attained error against the rows, to see whether more would help.

    The model is fitted again to a half, a quarter and an eighth of the rows, as far as they
    suffice. Groups and stretches of time are kept whole. An estimate that still falls as rows
    are added holds structure that the data do not yet resolve. The attained error can fall no
    further than to the floor.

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
    scale = Scale(fit := results.to_dict())
    curve, ax = results.floor_by_size(alpha).map(scale.error), new_axes(ax)
    ax.axhline(curve["floor"].iloc[-1], color=GREY, linestyle="dashed")
    ax.vlines(curve.index, curve["low"], to_edge(curve, "high"), BLUE)
    best = f"Best possible ({percent(1 - alpha)} interval)"
    ax.plot(curve.index, curve["floor"], "o-", color=BLUE, label=best)
    ax.plot(curve.index, curve["attained"], "s-", color=INK, ms=4, lw=1, label="Reached")
    ax.set_xscale("log")
    ax.set_xticks(curve.index, [f"{nobs:,}" for nobs in curve.index])
    ax.minorticks_off()
    ax.set_xlim(curve.index[0] / 1.2, curve.index[-1] * 1.2)
    ax.set_xlabel("Rows used" if len(curve) > 1 else "Rows used (too few to halve)")
    ax.set_ylabel(_error_label(scale, fit["response"], "\n"), **LITERAL)
    from_zero(ax)
    points = [
        f"{number(floor, 2)} ({number(attained, 2)} reached) from {nobs:,} rows"
        for nobs, floor, attained in curve[["floor", "attained"]].itertuples()
    ]
    return finish(ax, f"The best possible {scale.name}: {listing(points)}.")


def plot_noise(
    results: Fit, feature: Any = None, *, alpha: float = 0.05, ax: "Axes | None" = None
) -> "Figure":
    """Show the noise level against one feature, to see where the data are noisy.

    Each point is the root of the floor in a bin of the feature, or at one of a factor's ten
    commonest levels. Levels of under five rows are pooled, and a point that still has so few is a
    cross.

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
    ax, at = new_axes(ax), bins.index
    if at.hasnans:  # rows without a value have no place on the axis
        label = "Where missing" + " (too few rows)" * bool(np.isnan(bins["low"].iloc[-1]))
        ax.axhline(bins["noise"].iloc[-1], color=ORANGE, linestyle="dotted", label=label)
    if at.dtype.kind != "f":
        at, names = np.arange(len(bins)), [short_name(level) for level in at]
        crowded = len(names) * max(map(len, names)) > 45
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
        ax.set_xticks(at, names, **slant, **LITERAL)
        ax.set_xlim(-0.5, len(names) - 0.5)
    else:
        plain_ticks(ax.xaxis)
    ax.axhline(fit["rmse"], color=GREY, linestyle="dashed", label="All rows")
    ax.vlines(
        at,
        bins["low"],
        to_edge(bins.drop(columns="nobs"), "high"),
        BLUE,
        label=f"{percent(1 - alpha)} interval",
    )
    thin = bins["low"].isna().to_numpy() & (bins["noise"] > 0).to_numpy()
    ax.plot(at[~thin], bins["noise"][~thin], "o", color=BLUE)
    if thin.any():
        ax.plot(at[thin], bins["noise"][thin], "x", color=INK, label="Too few rows to judge")
    ax.set_xlabel(short_name(bins.index.name), **LITERAL)
    ax.set_ylabel(f"Least typical miss (noise s.d.)\nin {short_name(fit['response'])}", **LITERAL)
    from_zero(ax)
    noise = bins["noise"][~thin].agg(["min", "max"]).dropna()
    span = " to ".join(number(end, 2) for end in noise) or "too few rows to judge"
    return finish(ax, f"The noise in {fit['response']} against {bins.index.name}: {span}.")


def _error_label(scale: Scale, response: str, space: str = " ") -> str:
    return "Brier score" if scale.is_brier else f"Typical miss{space}in {short_name(response)}"


def _largest(drawn: pd.DataFrame, every: pd.DataFrame) -> str:
    return f"\n(the {len(drawn)} largest of {len(every):,})" * (len(drawn) < len(every))
