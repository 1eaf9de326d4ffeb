"""Tables for papers: their options, and what pdflatex makes of them."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import errorfloor as ef
from errorfloor.reporting.document import Table
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.latex_text import ESCAPES, escape, foreign_scripts
from errorfloor.reporting.wording import PValue

NAMES = ["ΔT μg CO₂ ≥65 Wałęsa", r"[a]_b% {$^~\}& \input{x} #1", "W" * 70]
SMALL = ef.Summary(
    "Title", ["Words.", Table([["a", -1234.5, [2e-9, None], PValue(0.01234)]], [*"wxyz"])]
)


@pytest.fixture(scope="module")
def summaries():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((60, 3)), columns=NAMES)
    y = 1e5 * (3 * x[NAMES[0]] + rng.normal(0, 0.3, 60)).rename(f"é {NAMES[2]}")
    fit = ef.ErrorFloor(y, x).fit(n_jobs=1)
    tests = [
        fit.lack_of_fit(predictions=np.zeros(60)),
        fit.subset_test(NAMES[1], margin=1e9),
        fit.wald_test("floor = 1e9, rsquared = 0.5", kind="sampling"),
    ]
    alphabet = [*ESCAPES, *map(chr, range(0x20, 0x2000)), *"₂⁻℃"]
    known = " ".join(c for c in alphabet if not foreign_scripts(escape(c)))
    rows = [[f"term {j}", j / 7, [1e-9, 1e15]] for j in range(80)]
    labels = [pd.qcut(y, k, NAMES[:k]) for k in (2, 3)]
    weights = (1 + x[NAMES[1]]).rename(NAMES[0])
    return [
        *(ef.ErrorFloor(each, x, weights=weights).fit(n_jobs=1).summary() for each in labels),
        *(result.summary() for result in [fit, *tests, fit.wald_test_terms(), fit.select()]),
        fit.shapley().summary(),
        Findings(fit, by=fit.by(NAMES[2], predictions=np.zeros(60))).summaries()[1],
        ef.summary_col([fit] * 9, NAMES * 3),
        ef.summary_col(tests, NAMES),
        ef.Summary("Long", [known, Table(rows, ["", "a", "b"]), Table([["All", known]])]),
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(
    ("size", "options"),
    [(10, {}), (12, {"digits": 6, "caption": " ".join(NAMES), "booktabs": True})],
)
def test_every_kind_of_summary_compiles_and_fits_the_page(summaries, size, options, tmp_path):
    found = subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).stdout
    options = options | {"booktabs": bool(found and options)}
    body = "\n\n".join(summary.as_latex(**options) for summary in summaries)
    start = rf"\documentclass[{size}pt]{{article}}" + r"\usepackage{booktabs}" * options["booktabs"]
    source = f"{start}\\begin{{document}}\n{body}\n\\end{{document}}"
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert not re.findall("^!.*|Overfull.*|Float too large.*|Missing character.*", log, re.M)
    assert done.returncode == 0 and "XeLaTeX" not in body


def test_a_long_table_keeps_every_row_and_repeats_its_header(summaries):
    latex = summaries[-1].as_latex(bare=True, caption="50%", label="tab:long")
    assert re.findall(r"^term (\d+) ", latex, re.M) == [str(j) for j in range(80)]
    assert latex.count(" & a & b") == 3 and latex.count("(continued)") == 2
    assert latex.count(r"\caption{50\%}\label{tab:long}") == 1


def test_digits_change_the_numbers_but_not_the_pvalues():
    minus, times = r"\ensuremath{\mathord{-}}", r"\ensuremath{\times}"
    assert f"a & {minus}1,200 & {{[}}2.0{times}10" in SMALL.as_latex(digits=2)
    assert r"\ensuremath{\infty}) & 0.0123 \\" in SMALL.as_latex(digits=2)
    assert "1,234.50" in SMALL.as_latex(digits=6)


def test_the_bare_table_has_no_words_and_booktabs_is_announced():
    latex = SMALL.as_latex(bare=True, booktabs=True)
    assert latex.startswith(r"% Needs \usepackage{booktabs}") and r"\midrule" in latex
    assert not re.search("Title|Words|hline|{table}", latex)


def test_other_scripts_name_the_engine():
    first, rest = ef.Summary("価格 цена", []).as_latex().split("\n", 1)
    assert "XeLaTeX" in first and "CJK, CYRILLIC" in first and "価格 цена" in rest


def test_letters_and_signs_keep_their_meaning():
    assert escape("ΦΩ") == r"\ensuremath{\Phi}\ensuremath{\Omega}"
    assert escape("O₂ m² \u00b5") == r"O\textsubscript{2} m\textsuperscript{2} \ensuremath{\mu}"
    assert escape("e\u0301š a--b") == r"\'{e}\v{s} a-{}-b"


@pytest.mark.parametrize(
    "options", [{"digits": 0}, {"digits": 2.5}, {"label": "a"}, {"caption": "a", "label": "}%"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        SMALL.as_latex(**options)
