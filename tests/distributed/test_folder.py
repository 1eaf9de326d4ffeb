"""The command on a folder of Parquet files."""

import json

import pytest

import errorfloor as ef
from errorfloor.cli import main


@pytest.fixture
def report(tmp_path, capsys):
    def run(*options):
        status = main(["report", str(tmp_path), "--target", "y", *options])
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return run


def test_a_folder_split_by_a_column_gives_the_floor_of_all_its_rows(report, rows, spread, tmp_path):
    rows = rows[:300].assign(a=rows["a"].where(rows.index >= 20), code=rows.index[:300] % 3)
    spread(rows, 2).to_parquet(tmp_path, partition_on="site")
    found = report("--exclude", "hidden", "--factor", "code", "--format", "json")
    expected = ef.ErrorFloor.from_formula("y ~ a + C(code) + site", rows, missing="drop").fit()
    assert (found["nobs"], found["dropped_missing"]) == (280, 20)
    assert found["floor"] == pytest.approx(expected.floor, rel=1e-4)
    assert "Read as labels: code and site." in found["notes"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--terms"], "which --terms would need"),
        (["--groups", "site"], "which --groups would need"),
        (["--format", "html"], "an HTML report"),
        (["--method", "local-linear"], "--method local-linear"),
        (["--na", "x"], "--na does not apply"),
        (["--duplicates", "drop"], "--duplicates drop cannot run"),
        ([], "would drop 60 of 100 rows"),
    ],
)
def test_what_a_folder_cannot_do_is_refused(options, words, report, rows, spread, tmp_path):
    spread(rows.assign(a=rows["a"].where(rows.index >= 60))[:100], 2).to_parquet(tmp_path)
    assert words in report(*options)


def test_an_empty_folder_is_refused(report):
    assert "without Parquet files" in report()
