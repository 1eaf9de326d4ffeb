import re
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context

import errorfloor as ef
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.page import html_page
from errorfloor.reporting.wording import number

NAMES = ["<b>x</b>", "$x$ & 価格\x07"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(re.sub("<style>.*</style>", "", html, flags=re.DOTALL))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def findings():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((100, 2)), columns=NAMES)
    y = pd.Series(np.sin(6 * x[NAMES[0]]) + rng.normal(0, 0.3, 100), name="<i>y</i>")
    fit = ef.ErrorFloor(y, x).fit(n_jobs=1)
    return Findings(
        fit,
        lack_of_fit=fit.lack_of_fit(predictions=np.zeros(100)),
        subset_test=fit.subset_test(NAMES[0]),
        terms=fit.wald_test_terms(0.1),
        selection=fit.select(0.1),
        alpha=0.1,
        source="<u>data</u>.csv",
        notes=["<script>alert(1)</script>"],
    )


@pytest.fixture(scope="module")
def html(findings):
    return html_page(findings)


def test_the_page_opens_with_the_answer_its_interval_and_its_assumptions(findings, html):
    opening, fit = Page(html[: html.index("<img")]).text, findings.results
    low, high = map(number, fit.conf_int(0.1).loc["floor"])
    assert f"explain about {fit.rsquared:.1%} of the variance of <i>y</i> (90% interval" in opening
    assert f"about {number(fit.floor)} ({low} to {high})" in opening
    assert "largest effect first: <b>x</b>." in opening
    room = number(findings.lack_of_fit.effect)
    assert f"about {room} above the floor. At the 10% level, the data show that" in opening
    assert "Rows are assumed independent" in opening


def test_the_page_holds_every_summary(findings, html):
    summaries = findings.summaries()
    assert len(summaries) == 5
    assert all(summary.as_html() in html for summary in summaries)


def test_the_page_needs_nothing_else(html):
    assert [address[:19] for address in Page(html).addresses] == ["data:image/svg+xml;"] * 4
    assert "url(" not in html and "@import" not in html


def test_names_stay_text_on_the_page_and_in_its_pictures(html):
    page = Page(html)
    assert page.tags.isdisjoint({"b", "i", "u", "script"})
    assert "<u>data</u>.csv" in page.text and "<script>alert(1)</script>" in page.text
    terms = ElementTree.fromstring(b64decode(page.addresses[1].partition(",")[2]))
    assert {"<b>x</b>", "$x$ & 価格"} <= {text.strip() for text in terms.itertext()}


def test_a_few_rows_of_noise_promise_nothing_and_the_page_is_reproducible():
    rng = np.random.default_rng(0)
    findings = Findings(ef.ErrorFloor(rng.random(20) < 0.5, rng.random(20)).fit())
    html = html_page(findings)
    page = Page(html)
    assert "do not pin down" in page.text and "Lowest Brier score" in page.text
    assert len(page.addresses) == 3
    with rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert html == html_page(findings)
