"""The command on a folder of Parquet files."""

import json

import numpy as np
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
    expected = ef.ErrorFloor.from_formula("y ~ a + C(code) + site", rows).fit()
    assert (found["nobs"], found["dropped_missing"]) == (300, 0)
    assert found["floor"] == pytest.approx(expected.floor, rel=1e-4)
    assert "Read as labels: code and site." in found["notes"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--terms", "--method", "partition"], "only the default --method gives --terms"),
        (["--groups", "site"], "which --groups would need"),
        (["--format", "html", "--method", "partition"], "an HTML report"),
        (["--method", "local-linear"], "--method local-linear"),
        (["--decimal", ","], "--decimal does not apply"),
        (["--duplicates", "drop"], "--duplicates drop cannot run"),
        (["--missing", "raise"], "60 of 100 rows"),
    ],
)
def test_what_a_folder_cannot_do_is_refused(options, words, report, rows, spread, tmp_path):
    spread(rows.assign(a=rows["a"].where(rows.index >= 60))[:100], 2).to_parquet(tmp_path)
    assert words in report(*options)


def test_an_empty_folder_is_refused(report):
    assert "without Parquet files" in report()


def test_all_parts_are_read_and_no_leftovers(report, rows, spread, tmp_path):
    rows = rows[:90].set_index("a")
    spread(rows.iloc[:30].reset_index(), 1).to_parquet(tmp_path, write_metadata_file=True)
    rows.iloc[30:60].to_parquet(tmp_path / "later.parquet")
    rows.iloc[60:].to_parquet(tmp_path / "B.PARQUET")
    (tmp_path / "._later.parquet").write_text("resource fork")
    (tmp_path / "_delta_log").mkdir()
    rows.to_parquet(tmp_path / "_delta_log" / "checkpoint.parquet")
    found = report("--format", "json")
    assert (found["nobs"], sorted(found["features"])) == (90, ["a", "hidden", "site"])


def test_a_null_partition_is_a_missing_label(report, rows, tmp_path):
    rows = rows[:90].assign(site=rows["site"].where(rows["site"] != "west"))
    rows.to_parquet(tmp_path, partition_cols=["site"], index=False)
    expected = ef.ErrorFloor(rows["y"], rows[["a", "hidden", "site"]]).fit()
    assert report("--format", "json")["floor"] == pytest.approx(expected.floor, rel=1e-4)


def test_a_faulty_part_is_named(report, rows, tmp_path):
    rows[:30].to_parquet(tmp_path / "a.parquet")
    rows[30:60].drop(columns="hidden").to_parquet(tmp_path / "b.parquet")
    assert "b.parquet lacks the column 'hidden'" in report()
    assert report("--exclude", "hidden", "--format", "json")["nobs"] == 60
    (tmp_path / "c.parquet").write_text("cut short")
    assert "c.parquet cannot be read as Parquet" in report()


def test_a_folder_is_screened_like_a_file(report, rows, tmp_path):
    rows = rows[:100].assign(y=np.where(rows.index[:100] % 10, rows["y"][:100], -200))
    rows.assign(twice=2 * rows["y"]).to_parquet(tmp_path / "a.parquet")
    assert "--exclude twice" in report()
    assert report("--exclude", "twice", "--na=-200", "--format", "json")["nobs"] == 90


def test_a_report_does_not_replace_a_part(report, rows, tmp_path):
    rows[:30].to_parquet(part := tmp_path / "a.parquet")
    assert "overwrite its data" in report("-o", str(part), "--format", "json")


def test_weights_and_a_positive_class_are_those_of_memory(report, rows, spread, tmp_path):
    rows = rows[:200].assign(y=rows["site"], w=rows["a"] + 0.1).drop(columns="site")
    spread(rows, 2).to_parquet(tmp_path)
    found = report("--weights", "w", "--positive", "west", "--format", "json")
    expected = ef.ErrorFloor.from_formula("y ~ a + hidden", rows, weights="w", positive="west")
    assert found["features"] == ["a", "hidden"]
    assert found["metrics"]["auc"] == pytest.approx(
        expected.fit().to_dict()["metrics"]["auc"], 1e-3
    )
