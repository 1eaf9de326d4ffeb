import re
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context

import errorfloor as ef
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.page import html_page
from errorfloor.reporting.rounding import Scale, shares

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
    fit = ef.ErrorFloor(1e5 * y, x).fit(n_jobs=1)
    return Findings(
        fit,
        lack_of_fit=fit.lack_of_fit(predictions=np.zeros(100)),
        subset_test=fit.subset_test(NAMES[0]),
        terms=fit.wald_test_terms(0.1),
        selection=fit.select(0.1),
        alpha=0.1,
        source="<u>data</u>.csv",
        notes=["<script>alert(1)</script> is odd. Pass groups= for it."],
    )


@pytest.fixture(scope="module")
def html(findings):
    return html_page(findings, title="<u>Prices</u>", units="<i>€</i>")


def opening(html):
    return Page(html[: html.index("<img")]).text


def figures(pattern, text):
    return [float(found.replace(",", "")) for found in re.search(pattern, text).groups()]


def test_the_page_opens_with_the_errors_in_the_targets_units(findings, html):
    text, fit = opening(html), findings.results
    yours, best, low, high, attained = figures(
        r"miss by about (\S+) <i>€</i>\. The best .* about (\S+) <i>€</i> \((\S+) to (\S+)\)\. "
        r"A model built for this report has reached (\S+)",
        text,
    )
    exact = np.sqrt([np.mean(fit.model.sample.y**2), fit.floor, fit.attained])
    assert [yours, best, attained] == pytest.approx(exact, abs=500) and best % 1000 == 0
    limits = np.sqrt(fit.conf_int(0.1).loc["floor"])
    assert low <= limits[0] < low + 1000 and high - 1000 < limits[1] <= high
    gain = figures(r"Improve the model\. .* by about (\d+)%", text)
    assert gain == pytest.approx([100 * (1 - exact[1] / exact[0])], abs=0.51)
    assert text.startswith("<u>Prices</u>") and "largest effect first: <b>x</b>." in text
    assert "is odd." in text and "groups=" not in text and "groups=" in html


def test_a_model_at_the_floor_is_not_told_to_improve(findings):
    fit = findings.results
    test = fit.lack_of_fit(predictions=1e5 * np.sin(6 * fit.model.sample.x[:, 0]))
    text = opening(html_page(replace(findings, lack_of_fit=test, terms=None)))
    (most,) = figures(r"could fall by at most (\d+)%", text)
    assert most == np.ceil(100 * (1 - np.sqrt(1 - test.conf_int(0.1)[1] / test.mse)))
    assert "Improve the model" not in text


@pytest.mark.parametrize(
    ("errors", "written"),
    [
        ([23_400, 26_708, 28_100], ["23,000", "27,000", "29,000"]),
        ([26_580, 26_708, 26_910], ["26,500", "26,700", "27,000"]),
        ([1e-6, 0.0213, 0.0761], ["0", "0.021", "0.077"]),
    ],
)
def test_figures_are_as_precise_as_the_interval_and_limits_round_outwards(errors, written):
    squares = np.square(errors).tolist()
    scale = Scale({"response_type": "continuous", "conf_int": {"floor": squares[::2]}})
    assert list(map(scale.write, squares, [-1, 0, 1])) == written


def test_a_leak_is_the_only_advice():
    x = np.random.default_rng(0).random((40, 2))
    with pytest.warns(ef.DataWarning):
        text = opening(html_page(Findings(ef.ErrorFloor(x.sum(axis=1), x).fit())))
    assert "Check for a leak" in text and "Collect more rows" not in text


def test_shares_get_decimals_only_from_a_narrow_interval():
    assert shares(0.951, 0.926, 0.972) == ["95%", "92%", "98%"]
    assert shares(0.9951, 0.9926, 0.9972) == ["99.5%", "99.2%", "99.8%"]


def test_pictures_have_plain_axes_and_say_what_they_show(html):
    for address in Page(html).addresses:
        svg = ElementTree.fromstring(b64decode(address.partition(",")[2]))
        assert not re.search(r"\de[-+\u2212]?\d", " ".join(svg.itertext()))
    descriptions = re.findall(r'alt="([^"]+)"', html)
    assert len(descriptions) == 4 and "largest first: &lt;b&gt;x" in descriptions[0]


def test_python_writes_the_page_in_one_call(findings, tmp_path):
    fit, path = findings.results, tmp_path / "page.html"
    fit.report(path, predictions=np.zeros(100), title="価格", units="¥", terms=False)
    text = opening(path.read_text(encoding="utf-8"))
    assert text.startswith("価格") and re.search(r"miss by about \S+ ¥", text)
    assert "Which features" not in text
    fit.report(path)
    shares, text = fit.shapley().table["share"], Page(path.read_text(encoding="utf-8")).text
    said = figures(r"<b>x</b> explains about (\d+)% of the variance", text)
    assert said == [round(100 * shares[NAMES[0]])] and "What each term tells" not in text
    with pytest.raises(ValueError, match=r"must end in \.html"):
        fit.report(tmp_path / "page.pdf")


def test_a_notebook_shows_the_summary_of_a_fit(findings):
    assert "<h2>Error floor of &lt;i&gt;y" in findings.results._repr_html_()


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
    terms = ElementTree.fromstring(b64decode(page.addresses[0].partition(",")[2]))
    assert {"<b>x</b>", "$x$ & 価格"} <= {text.strip() for text in terms.itertext()}


def test_a_few_rows_of_noise_promise_nothing_and_the_page_is_reproducible():
    rng = np.random.default_rng(0)
    findings = Findings(ef.ErrorFloor(rng.random(20) < 0.5, rng.random(20)).fit())
    html = html_page(findings)
    page = Page(html)
    assert "do not pin down" in page.text and "a Brier score of" in page.text
    with pytest.raises(ValueError, match="no units"):
        html_page(findings, units="kg")
    assert len(page.addresses) == 3
    with rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert html == html_page(findings)


def written(fit, tmp_path, **options):
    fit.report(tmp_path / "page.html", terms=False, **options)
    return Page((tmp_path / "page.html").read_text(encoding="utf-8")).text


def test_the_page_says_where_the_room_is_and_what_more_rows_would_do(tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"age": rng.random(300), "<b>size": 4000 * rng.random(300)})
    fit = ef.ErrorFloor(x["age"].to_numpy() + rng.normal(0, 0.3, 300), x).fit(n_jobs=1)
    edge = fit.by("<b>size").index[-1].left
    text = written(fit, tmp_path, predictions=x["age"] + (x["<b>size"] > edge))
    assert f"Most of the room for improvement is where <b>size is over {edge}." in text
    rows, halved = figures(r"are (\d+)% of all, and hold nearly all .* roughly (\S+) rows", text)
    assert rows == round(100 * np.mean(x["<b>size"] > edge)) and 900 < halved < 1500
    even = written(fit, tmp_path, predictions=x["age"] + 0.5, by="age")
    assert "no part stands out" in even and "Error floor of y by age" in even


def test_a_tail_without_an_upper_limit_gets_none_on_the_page(tmp_path):
    rng = np.random.default_rng(0)
    fit = ef.ErrorFloor(rng.pareto(1.0, 300), rng.random(300)).fit(n_jobs=1)
    assert fit.conf_int().loc["floor", 1] == np.inf
    text = written(fit, tmp_path, predictions=np.ones(300))
    assert "may make it far larger" in text and "to halve the range" not in text
    with pytest.raises(ValueError, match="to infinity"):
        fit.rows_needed(width=0.5)


@pytest.mark.filterwarnings("ignore")
def test_both_floors_are_on_the_first_screen(tmp_path):
    rng, subject = np.random.default_rng(0), np.arange(200) // 5
    y = rng.standard_normal(40)[subject] + rng.normal(0, 0.2, 200)
    fit = ef.ErrorFloor(y, np.column_stack([rng.random((40, 2))[subject], rng.random(200)])).fit()
    text = written(fit, tmp_path).partition("What to do next")[0]
    seen, new = figures(
        r"about (\S+) for the subjects seen .* new subjects, .*? about (\S+),", text
    )
    assert [seen, new] == pytest.approx([0.2, 1], rel=0.3) and "at most" not in text
    with pytest.raises(ValueError, match="two floors"):
        fit.rows_needed(width=0.5)


def test_a_weighted_page_for_classes_leads_with_accuracy(tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"dose": rng.random(500)})
    y = np.where(x["dose"] < 0.5, 0, rng.random(500) < 0.6)
    weights = pd.Series(1 + 4 * y, name="<b>w")
    fit = ef.ErrorFloor(y, x, weights=weights).fit(n_jobs=1)
    text = written(fit, tmp_path, predictions=np.full(500, 0.4))
    yours, best, guess = figures(
        r"weighted by <b>w.* get (\d+)% of .* accuracy .*? about (\d+)% .*? class gets (\d+)%", text
    )
    ones, error = np.average(y, weights=weights), fit.metrics().loc["error_rate", "estimate"]
    assert [yours, best, guess] == pytest.approx(
        100 * np.array([1 - ones, 1 - error, ones]), abs=0.5
    )
    assert re.search(
        r"hardest where dose is .*, and easiest where dose is up", written(fit, tmp_path)
    )
