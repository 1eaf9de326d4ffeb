"""What summaries say, and that names stay text in every format."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.iolib import summary2

import errorfloor as ef
from errorfloor.reporting.wording import number

HOSTILE = "<b>x</b> a_b% |{$^~\\}& [l](u) *\x1b\n=1+1"
SHOWN = HOSTILE.replace("\x1b\n", "  ")


def flowing(summary):
    return " ".join(summary.as_text().split())


@pytest.fixture(scope="module")
def hostile_results():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({HOSTILE: rng.normal(size=60), "z": rng.normal(size=60)})
    y = (3 * x[HOSTILE] + rng.normal(size=60)).rename(HOSTILE)
    fit = ef.ErrorFloor(y, x, groups=pd.Series(np.arange(60) // 2, name=HOSTILE)).fit()
    return [
        fit,
        fit.subset_test(HOSTILE),
        fit.t_test("floor=1"),
        fit.wald_test_terms(),
        fit.select(),
    ]


@pytest.fixture(scope="module")
def summaries(hostile_results):
    return [ef.summary_col({HOSTILE: hostile_results[0]})] + [r.summary() for r in hostile_results]


def test_names_stay_text_in_html(summaries):
    for summary in summaries:
        page = ElementTree.fromstring(summary.as_html())
        assert page.find(".//b") is None
        assert SHOWN in "".join(page.itertext())


def test_names_stay_text_in_latex(summaries):
    escaped = (
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{} a\_b\% \textbar{}\{\$"
        r"\textasciicircum{}\textasciitilde{}\textbackslash{}\}\& {[}l{]}(u) {*}  =1+1"
    )
    for summary in summaries:
        # A table may wrap the name at any of its spaces.
        assert all(word in summary.as_latex() for word in escaped.split())
        assert not re.search(r"(?<!\\)[_%$#^~<>|]", summary.as_latex())


def test_names_stay_text_in_markdown_and_on_a_terminal(summaries):
    escaped = r"\<b\>x\</b\> a\_b% \|{\$^\~\\}\& \[l\](u) \*  =1+1"
    for summary in summaries:
        assert escaped in summary.as_markdown()
        assert "<b>" not in summary.as_markdown()
        assert "\x1b" not in summary.as_text()


def test_every_result_is_plain_json(hostile_results):
    for result in hostile_results:
        record = result.to_dict()
        assert json.loads(json.dumps(record, allow_nan=False)) == record


def test_the_summary_shows_errors_apart_with_meaning_and_assumptions(fitted):
    text = flowing(fitted.summary(0.1))
    low, high = map(number, fitted.conf_int(0.1).loc["floor"])
    figures = [fitted.floor, fitted.bse["floor"], fitted.bias_allowance["floor"]]
    assert f"Floor (MSE) {' '.join(map(number, figures))} [{low}, {high}]" in text
    assert f"squared error of about {number(fitted.floor)} (90% interval: {low} to {high})" in text
    assert "Rows are assumed independent" in text and "resolve the mean" in text
    share = ef.bounds.minimax_lower_bound(150, 3).value
    assert f"off by at least {share:.1%} on average in the worst case" in text
    assert "sampling error only" not in text
    assert "sampling error only" in flowing(fitted.summary(kind="sampling"))


def test_a_binary_response_has_a_brier_score_and_no_gaussian_bound(wages):
    text = flowing(ef.LocalLinear(wages["wage"] > 1, wages["age"]).fit().summary())
    assert "Brier score" in text and "minimax" not in text


def test_dependent_rows_get_no_minimax_bound(wages):
    results = ef.LocalLinear(
        wages["wage"], wages["age"], groups=wages.reset_index().index // 2
    ).fit()
    assert results.to_dict()["minimax_lower_bound"] is None
    assert "minimax" not in flowing(results.summary())


def test_a_test_states_the_most_that_is_lost(fitted):
    test = fitted.subset_test(drop="luck")
    assert f"Dropping luck costs at most {number(test.conf_int()[1])}" in flowing(test.summary())


def test_fits_side_by_side(fitted, wages):
    other = ef.Partition(wages["wage"], wages["age"]).fit()
    text = flowing(ef.summary_col([fitted, other], ["all", "age only"]))
    assert f"Floor (MSE) {number(fitted.floor)} {number(other.floor)}" in text
    assert "all age only" in text
    assert f"{other.floor:.4f}" in str(summary2.summary_col([fitted, other]))
    with pytest.raises(ValueError, match="2 results, but 1"):
        ef.summary_col([fitted, other], ["all"])


def test_several_models_stand_against_one_floor(fitted, wages):
    ols = smf.ols("wage ~ age", wages).fit()
    line, zero = fitted.lack_of_fit(ols), fitted.lack_of_fit(predictions=np.zeros(150))
    text = flowing(ef.summary_col({"line": line, "zero": zero}, alpha=0.1))
    assert f"Model (MSE) {number(ols.scale)} {number((wages['wage'] ** 2).mean())}" in text
    assert f"Floor (MSE) {number(fitted.floor)} {number(fitted.floor)}" in text
    assert f"90% interval [{number(line.conf_int(0.1)[0])}," in text
    assert "Null for line and zero: the model's misfit costs nothing" in text
    with pytest.raises(TypeError, match="fits, or tests"):
        ef.summary_col([fitted, line])
    with pytest.raises(ValueError, match="Leave kind out"):
        ef.summary_col([line], kind="sampling")


@pytest.mark.parametrize(
    ("value", "text"),
    [(1e-6, "1.000e-06"), (0.5, "0.5000"), (999.96, "1,000"), (7.1334e8, "713,300,000"), (0, "0")],
)
def test_numbers_keep_their_digits_at_any_scale(value, text):
    assert number(value) == text
