"""A report as one self-contained HTML page."""

import re
import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from io import BytesIO
from typing import Any

import pandas as pd

from errorfloor.core.records import Record
from errorfloor.inference.parameters import LEAK
from errorfloor.reporting import plots, wording
from errorfloor.reporting.canvas import lines_height
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.fit_summary import is_wide
from errorfloor.reporting.hypothesis_summaries import verdict
from errorfloor.reporting.rounding import Scale, shares
from errorfloor.reporting.segment_summary import MISSING, OTHERS, segment_words
from errorfloor.reporting.sources import Fit

# Text stays text in the SVG, so that the browser finds a font for any script.
SVG_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "errorfloor", "font.size": 10.5}
INCHES = 4.9  # narrow, so that the lettering can be read on a phone
LITTLE_GAIN = 10  # percent of a model's error
ABOUT_OPTIONS = re.compile(r"\w=|\s--\w")


def html_page(findings: Findings, *, title: str | None = None, units: str | None = None) -> str:
    """Write the answer in plain words, then the pictures, then an appendix of every summary.

    Parameters
    ----------
    findings : Findings
        The fit and its tests. A section appears for each test that is there.
    title : str, optional
        The heading.
    units : str, optional
        The units of the response, which follow its figures.

    Returns
    -------
    str
        A page that needs no other file and no script. Save it as UTF-8.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    results, alpha, fit = findings.results, findings.alpha, findings.to_dict()
    scale, features = Scale(fit), lines_height(len(fit["features"]))
    if units and scale.is_brier:
        raise ValueError("A class target is judged by the Brier score, which has no units.")
    draw = {
        "variance": (partial(plots.plot_variance, results, findings.lack_of_fit, alpha=alpha), 2.0),
        "convergence": (partial(plots.plot_convergence, results, alpha=alpha), 2.7),
    }
    if findings.shapley is not None:
        draw["shapley"] = partial(plots.plot_shapley, findings.shapley), features
    elif findings.terms is not None:
        draw["terms"] = partial(plots.plot_terms, findings.terms, results), features
    if (by := findings.by) is not None:
        draw["by"] = partial(plots.plot_by, by, results, alpha=alpha), lines_height(len(by))
    elif fit["columns"] and fit["attained"]:
        draw["by"] = partial(plots.plot_noise, results, alpha=alpha), 3.0

    templates = Environment(
        loader=PackageLoader("errorfloor.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=wording.percent, listing=wording.listing, verdict=verdict)
    return templates.get_template("page.html").render(
        fit=fit,
        title=title,
        units=f" {units}" if units else "",
        scale=scale,
        shares=shares,
        at_most=is_wide(fit) and not fit["dependence"]["seen"],  # else it holds two floors
        leaks=fit["attained"] is not None
        and min(fit["attained"], fit["floor"]) < LEAK * fit["variance"],
        little_gain=LITTLE_GAIN,
        accuracy=findings.accuracy,
        spot=_hot_spot(findings),
        extremes=_extremes(findings.by),
        rows_needed=_rows_needed(results, fit),
        notes=[_without_options(note) for note in fit["notes"]],
        pictures={name: _picture(*how) for name, how in draw.items()},
        summaries=findings.summaries(),
        version=version("errorfloor"),
    )


def _where(by: pd.DataFrame, segment: object) -> str:
    """A clause such as "size is over 2,500"."""
    words = {MISSING: "missing", OTHERS: "one of its rarer values"}.get(str(segment))
    return f"{by.index.name} is {words or segment_words(segment)}"


def _hot_spot(findings: Findings) -> Record | None:
    if (spot := findings.hot_spot) is None or findings.by is None:
        return None
    return spot | {"where": _where(findings.by, spot["segment"])}


def _extremes(by: pd.DataFrame | None) -> list[str]:
    """Where the floor is highest and where lowest, if the two intervals do not meet."""
    if by is None or (judged := by.dropna()).empty:
        return []
    high, low = judged.iloc[judged["floor"].argmax()], judged.iloc[judged["floor"].argmin()]
    return [_where(by, high.name), _where(by, low.name)] * bool(high.ci_lower > low.ci_upper)


def _rows_needed(results: Fit, fit: Record) -> int | None:
    """The rows that would halve the floor's interval, if this fit can tell."""
    low, high = fit["conf_int"]["floor"]
    try:
        width = (high - low) / fit["floor"] / 2 if high and fit["floor"] else None
        return results.rows_needed(width=width, alpha=fit["alpha"]) if width else None
    except ValueError:
        return None


def _without_options(note: str) -> str:
    """A note without the later sentences that name an option. The appendix has it whole."""
    first, *rest = re.split(r"(?<=\.) ", note)
    return " ".join([first, *(text for text in rest if not ABOUT_OPTIONS.search(text))])


def _picture(draw: Callable[..., object], height: float) -> dict[str, str]:
    """The address of an image that holds a plot, and the plot's description in words."""
    from matplotlib import style
    from matplotlib.figure import Figure

    svg = BytesIO()
    # The user's own settings, such as text.usetex, must not reach the page.
    with style.context(["default", SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(INCHES, height), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    address = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
    return {"address": address, "description": str(figure.axes[0].get_label())}
