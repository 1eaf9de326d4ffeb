import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import errorfloor as ef
from errorfloor.cli import main
from errorfloor.cli.arguments import METHODS
from errorfloor.cli.output import write
from errorfloor.cli.problems import flag

FEATURES = ["area", "district", "slope"]


@pytest.fixture(autouse=True)
def saved(houses, in_empty_folder):
    houses.to_csv("houses.csv", index=False)


@pytest.mark.parametrize("method", METHODS)
def test_the_report_is_the_librarys_fit(houses, command, method):
    fit = getattr(ef, METHODS[method])(houses["price"], houses[FEATURES]).fit()
    report = command.report("--method", method, "--alpha", "0.1", "--jobs", "1")
    assert (report["nobs"], report["floor"], report["rsquared"]) == (60, fit.floor, fit.rsquared)
    assert report["conf_int"]["floor"] == fit.conf_int(0.1).loc["floor"].tolist()


def test_the_tests_are_the_librarys_also_after_rows_are_dropped(houses, command):
    data = houses.assign(guess=11 * houses["area"], fold=houses.index % 3)
    data.loc[2, "slope"] = data.loc[5, "guess"] = np.nan
    data.to_csv("houses.csv", index=False)
    fit = ef.ErrorFloor(data["price"], data[FEATURES]).fit()
    options = "--predictions guess --folds fold --test-drop SLOPE --terms --select"
    report = command.report(*options.split())
    misfit = fit.lack_of_fit(predictions=data["guess"], folds=data["fold"])
    assert report["features"] == FEATURES
    assert report["lack_of_fit"]["conf_int"] == pytest.approx(misfit.to_dict()["conf_int"])
    assert report["subset_test"] == fit.subset_test("slope").to_dict()
    assert report["term_tests"] == fit.wald_test_terms().to_dict()
    assert report["selection"] == fit.select().to_dict()
    assert "The predictions were judged on the 59 rows that have one." in report["notes"]


def test_keep_and_margin_reach_the_subset_test(command):
    test = command.report("--test-keep", "area", "district", "--margin", "5000")["subset_test"]
    assert (test["loss"], test["margin"]) == ("dropping slope", 5000)


def test_groups_and_time_are_passed_on_and_are_not_features(houses, command):
    data = houses.assign(street=houses.index // 2, sold=pd.date_range("2024-01-01", periods=60))
    data.to_csv("houses.csv", index=False)
    assert "give the column as --time" in command.refusal()
    grouped = command.report("--groups", "street", "--exclude", "sold")
    assert (grouped["dependence"]["count"], grouped["features"]) == (30, FEATURES)
    dated = command.report("--time", "sold", "--gap", "3 days", "--exclude", "street")
    assert (dated["dependence"]["gap"], dated["features"]) == (3, FEATURES)
    assert command.report("--time=street", "--gap=2", "--features=area")["dependence"]["gap"] == 2


def test_dropped_rows_are_counted(houses, command):
    houses.assign(price=houses["price"].mask(houses.index < 3)).to_csv("houses.csv", index=False)
    text = command("report", "houses.csv", "--target", "price")
    assert "57 used, 3 dropped" in text and "3 in 'price'" in text
    assert "--missing drop" in command.refusal("--missing", "raise")


def test_gaps_in_features_cost_no_rows_unasked(houses, command):
    data = houses.assign(area=houses["area"].mask(houses.index < 35), comment=["ok", ""] * 30)
    data.to_csv("houses.csv", index=False)
    assert command.report()["nobs"] == 60
    assert command.report("--missing", "drop", "--exclude", "comment")["nobs"] == 25


def test_copied_rows_need_a_decision(houses, command):
    pd.concat([houses, houses[:20]]).to_csv("houses.csv", index=False)
    assert command.corrected() == ["--target", "price", "--duplicates", "drop"]
    report = command.report("--duplicates", "drop")
    assert (report["nobs"], report["dropped_copies"]) == (60, 20)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--features arae", "Did you mean 'area'?"),
        ("--features area,slope", "spaces, not commas"),
        ("--features price", "is the target"),
        ("--features area --exclude slope", "not both"),
        ("--features area --test-drop slope", "no feature 'slope'"),
        ("--features area --factor slope", "not in use"),
        ("--exclude area district slope", "no column left"),
        ("--groups price", "both --target and --groups"),
        ("--predictions district", "must hold numbers"),
        ("--drop-rows 61", "1 to 60"),
        ("--gap 3", "--gap needs --time"),
        ("--folds slope", "--folds needs --predictions"),
        ("--margin 1", "--margin needs"),
        ("--alpha 0.95", "--alpha 0.05 gives"),
        ("--jobs 0", "--jobs must be"),
        ("--encoding klingon", "is unknown"),
        ("--thousands , --decimal ,", "must differ"),
        ("--date-format %Y", "--date-format does not apply"),
        ("--output report.pdf", "give --format"),
        ("--units USD", "for an HTML page"),
        ("--output nowhere/report.txt", "folder is missing"),
        ("--output houses.csv --format text", "overwrite its data"),
    ],
)
def test_wrong_options_are_refused(command, options, phrase):
    assert phrase in command.refusal(*options.split())


def test_a_missing_file_is_named(command):
    assert "absent.csv: No such file" in command.refusal(file="absent.csv")


def test_wrong_usage_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["report", "houses.csv"])
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("r.txt", "<b>x</b>, a_b% and =1+1"),
        ("r.json", '"<b>x</b>"'),
        ("r.md", r"\<b\>x\</b\>, a\_b% and =1+1"),
        ("r.tex", r"a\_b\% and =1+1"),
        ("r.html", "&lt;b&gt;x&lt;/b&gt;, a_b% and =1+1"),
    ],
)
def test_the_suffix_chooses_the_format_and_names_stay_text(houses, command, name, expected):
    houses.set_axis(["<b>x</b>", "a_b%", "=1+1", "price"], axis=1).to_csv("h.csv", index=False)
    assert command("report", "h.csv", "--target", "price", "-o", name) == ""
    text = Path(name).read_text(encoding="utf-8")
    assert expected in text
    assert ("Shapley shares of" in text) == (name == "r.html")


@pytest.mark.parametrize(
    ("failure", "status", "line"),
    [
        (KeyboardInterrupt(), 130, "errorfloor: interrupted\n"),
        (MemoryError(), 1, "errorfloor: error: There is not enough memory."),
        (IndexError("oops"), 1, "errorfloor: error: Unexpected IndexError: oops."),
    ],
)
def test_a_failed_run_says_one_line_and_keeps_the_old_report(
    monkeypatch, capsys, failure, status, line
):
    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(ef.ErrorFloor, "fit", fail)
    Path("r.txt").write_text("old")
    assert main(["report", "houses.csv", "--target", "price", "-o", "r.txt"]) == status
    err = capsys.readouterr().err
    assert err.startswith(line) and err.count("\n") == 1
    assert Path("r.txt").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["houses.csv", "r.txt"]


def test_help_imports_nothing_heavy():
    argv = [sys.executable, "-X", "importtime", "-m", "errorfloor", "report", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert "--target" in done.stdout and "errorfloor.cli" in done.stderr
    assert not any(name in done.stderr for name in ["numpy", "pyarrow", "matplotlib"])


def test_segments_of_a_column_that_is_no_feature_and_shares(houses, command):
    houses.assign(side=["odd", "even"] * (len(houses) // 2), guess=0).to_csv("h.csv", index=False)
    options = ["--by=side", "--exclude=side", "--predictions=guess", "--shapley", "--format=json"]
    found = json.loads(command("report", "h.csv", "--target=price", *options))
    even, odd = found["by"]["segments"]
    assert (even["segment"], odd["segment"]) == ("even", "odd") and "side" not in found["features"]
    assert odd["mse"] == pytest.approx((houses["price"][::2] ** 2).mean())
    assert sum(t["share"] for t in found["shapley"]["terms"]) == pytest.approx(found["rsquared"])


def test_a_page_takes_a_title_and_units(houses, command):
    options = ["--format=html", "--no-terms", "--title=Homes", "--units=USD"]
    page = command("report", "houses.csv", "--target=price", *options)
    assert "<h1>Homes</h1>" in page and " USD</strong>" in page


def test_the_example_is_the_report_of_the_data_it_saves(command):
    example = json.loads(command("example", "--format", "json", "--save", "survey.csv"))
    report = json.loads(command("report", "survey.csv", "--target", "party", "--format", "json"))
    assert example["nobs"] == 944 and 0.5 < example["rsquared"] < 0.7
    assert example["floor"] == report["floor"]


def test_the_example_does_not_replace_a_file(command):
    before = Path("houses.csv").read_bytes()
    assert "houses.csv exists" in command.error("example", "--save", "houses.csv")
    assert "overwrite" in command.error("example", "--save", "a.txt", "-o", "a.txt")
    assert Path("houses.csv").read_bytes() == before


def test_a_report_does_not_replace_its_standard_input():
    argv = [sys.executable, "-m", "errorfloor", "report", "-", "--target=price", "--format=text"]
    with Path("houses.csv").open() as file:
        done = subprocess.run([*argv, "-o", "houses.csv"], stdin=file, capture_output=True)
    assert b"overwrite its data" in done.stderr


@pytest.mark.parametrize(("form", "expected"), [("html", "ΔT\n".encode()), ("text", b"\\u0394T\n")])
def test_only_a_page_is_printed_as_utf8_in_any_locale(monkeypatch, form, expected):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\n"))
    write("ΔT", None, form)
    assert sys.stdout.buffer.getvalue() == expected


def test_hints_are_quoted_for_the_systems_shell(monkeypatch):
    assert flag("na", ["-9", "n a"]) == "--na=-9 --na='n a'"
    monkeypatch.setattr(sys, "platform", "win32")
    assert flag("factor", "Lot Area") == '--factor "Lot Area"'


def test_bounds_are_the_calculators(command):
    grid = {"design": "grid", "curvature": 10, "variance": 2, "loss": "squared"}
    options = [f"--{name}={value}" for name, value in grid.items()]
    printed = command("bounds", "--nobs", "1e12", "--dim", "12", *options)
    assert printed == f"{ef.bounds.minimax_lower_bound(10**12, 12, **grid)}\n"
    size = json.loads(command("bounds", "--error", "0.01", "--dim", "5", "--format", "json"))
    assert size["value"] == ef.bounds.necessary_sample_size(0.01, 5).value
    assert "curvature" in command.error("bounds", "--nobs=100", "--dim=2", "--design=grid")
