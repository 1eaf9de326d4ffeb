"""A report as one self-contained HTML page."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from io import BytesIO
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from errorfloor.reporting import plots, wording
from errorfloor.reporting.document import Summary
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.fit_summary import is_wide, reached
from errorfloor.reporting.hypothesis_summaries import verdict

# Text stays text in the SVG, so that the browser finds a font for any script.
SVG_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "errorfloor", "font.size": 10.5}


def html_page(findings: Findings) -> str:
    """Write the answer in plain words, then the pictures, then every summary in full.

    Parameters
    ----------
    findings : Findings
        The fit and its tests. A section appears for each test that is there.

    Returns
    -------
    str
        A page that needs no other file and no script. Save it as UTF-8.
    """
    results, alpha, terms = findings.results, findings.alpha, findings.terms
    variance = partial(plots.plot_variance, results, findings.lack_of_fit, alpha=alpha)
    pictures = {
        "variance": _picture(variance, 2.0),
        "convergence": _picture(partial(plots.plot_convergence, results, alpha=alpha), 3.0),
    }
    if terms is not None:
        pictures["terms"] = _picture(partial(plots.plot_terms, terms), plots.terms_height(terms))
    fit = findings.to_dict()
    if fit["columns"]:
        pictures["noise"] = _picture(partial(plots.plot_noise, results, alpha=alpha), 3.0)

    templates = Environment(
        loader=PackageLoader("errorfloor.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        number=wording.number,
        percent=wording.percent,
        pvalue=wording.pvalue,
        listing=wording.listing,
        assumptions=wording.assumptions,
        share="{:.1%}".format,
        count="{:,}".format,
        verdict=verdict,
        reached=reached,
        as_html=Summary.as_html,
    )
    return templates.get_template("page.html").render(
        fit=fit,
        at_most=is_wide(fit),
        pictures=pictures,
        summaries=findings.summaries(),
        version=version("errorfloor"),
    )


def _picture(draw: Callable[..., object], height: float) -> str:
    """A plot as the address of an image that holds it."""
    from matplotlib import style
    from matplotlib.figure import Figure

    svg = BytesIO()
    # The user's own settings, such as text.usetex, must not reach the page.
    with style.context(["default", SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(7.5, height), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
