"""A report as one self-contained HTML page."""

import re
import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from io import BytesIO
from typing import Any

from errorfloor.inference.parameters import LEAK
from errorfloor.reporting import plots, wording
from errorfloor.reporting.canvas import lines_height
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.fit_summary import is_wide
from errorfloor.reporting.hypothesis_summaries import verdict
from errorfloor.reporting.rounding import Scale, shares

# Text stays text in the SVG, so that the browser finds a font for any script.
SVG_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "errorfloor", "font.size": 10.5}
INCHES = 5.2  # narrow, so that the lettering can be read on a phone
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

    results, alpha, terms = findings.results, findings.alpha, findings.terms
    fit = findings.to_dict()
    scale = Scale(fit)
    if units and scale.is_brier:
        raise ValueError("A 0/1 target is judged by the Brier score, which has no units.")
    draw = {
        "variance": (partial(plots.plot_variance, results, findings.lack_of_fit, alpha=alpha), 2.0),
        "convergence": (partial(plots.plot_convergence, results, alpha=alpha), 2.7),
    }
    if terms is not None:
        draw["terms"] = (
            partial(plots.plot_terms, terms, results),
            lines_height(len(fit["features"])),
        )
    if fit["columns"]:
        draw["noise"] = partial(plots.plot_noise, results, alpha=alpha), 3.0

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
        at_most=is_wide(fit),
        leaks=fit["attained"] is not None
        and min(fit["attained"], fit["floor"]) < LEAK * fit["variance"],
        little_gain=LITTLE_GAIN,
        notes=[_without_options(note) for note in fit["notes"]],
        pictures={name: _picture(*how) for name, how in draw.items()},
        summaries=findings.summaries(),
        version=version("errorfloor"),
    )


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
