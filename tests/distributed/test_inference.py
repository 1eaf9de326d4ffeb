"""Tests, segments and the page on a Dask table, against the same rows in memory."""

import json

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import errorfloor as ef
from errorfloor.cli import main
from errorfloor.distributed import pieces, table
from errorfloor.distributed.frames import compute

FORMULA = "y ~ a + site + hidden + idle"


def fit(data, formula=FORMULA, **options):
    return ef.ErrorFloor.from_formula(formula, data, **options).fit(n_jobs=1)


@pytest.fixture(scope="module")
def rows(make_rows):
    """`hidden` is worth 0.25. The model `rough` lacks it, in the south only."""
    rows, rng = make_rows(1600), np.random.default_rng(1)
    south = rows["site"] == "south"
    mean = 3 * np.sin(6 * rows["a"]) + 2 * south + rows["hidden"] / 2
    rough = mean - south * rows["hidden"]
    return rows.assign(idle=rng.random(len(rows)), mean=mean, rough=rough)


@pytest.fixture(scope="module")
def fits(rows, spread):
    """The Dask table, its fit in four pieces, and the fit in memory."""
    with pytest.MonkeyPatch.context() as patch, dask.config.set(scheduler="synchronous"):
        patch.setattr(table, "SAMPLE_ROWS", 400)
        patch.setattr(pieces, "PIECE_ROWS", 400)
        data = spread(rows.sort_values("a"), 4)
        return data, fit(data), fit(rows)


def test_subset_tests_use_all_rows(fits):
    _, results, expected = fits
    found, wanted = (each.subset_test(drop="hidden") for each in (results, expected))
    assert found.statistic > 0.75 * wanted.statistic  # the sample alone would give half
    low, high = found.conf_int()
    assert 0 < low < 0.25 < high
    assert found.effect == pytest.approx(wanted.effect, abs=0.05)
    assert results.subset_test(drop="idle").pvalue > 0.01


def test_sorting_by_the_dropped_column_does_not_hide_its_effect(rows, spread):
    results = fit(spread(rows[:1200].sort_values("hidden"), 2), "y ~ a + site + hidden")
    assert results.nobs == 1200
    assert results.subset_test(drop="hidden", margin=0.25).pvalue > 0.05
    assert results.subset_test(drop="hidden").pvalue < 0.001


def test_a_column_of_predictions_is_judged_on_all_rows(fits, rows):
    data, results, expected = fits
    found = results.lack_of_fit(predictions=data["rough"].repartition(npartitions=3))
    wanted = expected.lack_of_fit(predictions=rows["rough"])
    assert found.mse == pytest.approx(wanted.mse)
    assert found.statistic > 0.75 * wanted.statistic
    assert found.effect == pytest.approx(wanted.effect, abs=0.08)
    assert "hidden" in found.features


def test_pieces_without_predictions_are_left_out(fits, rows):
    data, results, _ = fits
    test = results.lack_of_fit(predictions=data["mean"].where(data["a"] > 0.6))
    judged = rows[rows["a"] > 0.6]
    assert test.mse == pytest.approx(np.mean((judged["y"] - judged["mean"]) ** 2))
    assert test.pvalue > 0.01
    assert f"the {len(judged)} rows" in test.notes[-1]


def test_segments_count_every_row(fits, rows):
    data, results, expected = fits
    found = results.by("site", predictions=data["rough"])
    wanted = expected.by("site", predictions=rows["rough"])
    assert_allclose(found[["nobs", "mse"]], wanted[["nobs", "mse"]])
    assert_allclose(found["floor"], wanted["floor"], rtol=0.1)
    labels = data["site"].mask(data["a"] == rows["a"][0], "zoo")
    counts = results.by(labels.mask(data["a"] < 0.3))["nobs"]
    assert counts[["(all others)", "(missing)"]].tolist() == [1, np.sum(rows["a"] < 0.3)]
    assert counts.sum() == len(rows)


def test_a_column_is_paired_with_the_usable_rows_of_files(rows, spread, tmp_path):
    rows = rows.assign(y=rows["y"].mask(rows.index % 7 == 0))
    spread(rows, 8).to_parquet(tmp_path)
    data = dd.read_parquet(tmp_path)
    model = ef.ErrorFloor.from_formula(FORMULA, data, missing="drop")
    sampled, parts = model._table.beside("feature", data["a"])
    assert_allclose(sampled, model._table.sample.x[:, 0])
    for part, piece in zip(*compute([parts, model._table.pieces]), strict=True):
        assert_allclose(part, piece.x[:, 0])


def test_what_cannot_be_paired_is_refused(fits, rows):
    data, results, _ = fits
    shifted = data["mean"].map_partitions(lambda part: part.set_axis(part.index + 1))
    for words, attempt in {
        "must be a Dask Series": lambda: results.by(rows["site"]),
        "has 1,600 rows, but": lambda: results.lack_of_fit(predictions=data["a"][data["a"] < 0.5]),
        "index of predictions differs": lambda: results.lack_of_fit(predictions=shifted),
        "cannot run on a Dask": lambda: results.lack_of_fit(predictions=data["mean"], folds=5),
        "Dask table": lambda: results.fittedvalues,
        "do not lower the bias": lambda: results.rows_needed(width=0.01),
    }.items():
        with pytest.raises((TypeError, ValueError), match=words):
            attempt()


def test_a_model_of_the_opposite_class_is_recognised_in_every_piece(rows, spread):
    rows = rows[:1200].assign(y=rows["y"] > 1, p=1 / (1 + np.exp(1.7 * (rows["mean"] - 1))))
    data = spread(rows.sort_values("site"), 2)
    findings = fit(data, "y ~ a + site + hidden")._judged(None, data["p"], None)
    assert findings.test.mse == pytest.approx(np.mean((rows["y"] - 1 + rows["p"]) ** 2))
    assert findings.accuracy["share"] == pytest.approx(np.mean((rows["p"] < 0.5) == rows["y"]))


@pytest.mark.parametrize("piece_rows", [200])
def test_the_command_writes_a_page_and_tests_for_a_folder(rows, spread, tmp_path, capsys):
    spread(rows[:400], 2).to_parquet(tmp_path / "rows")
    line = ["report", str(tmp_path / "rows"), "--target", "y", "--features", "a", "site"]
    assert main([*line, "--predictions", "rough", "-o", str(tmp_path / "page.html")]) == 0
    assert "2 of up to 200 rows" in (tmp_path / "page.html").read_text()
    capsys.readouterr()
    assert main([*line, "--terms", "--select", "--by", "idle", "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert all(term["pvalue"] < 0.001 for term in found["term_tests"]["terms"])
    assert found["selection"]["kept"] == ["a", "site"]
    assert sum(segment["nobs"] for segment in found["by"]["segments"]) == 400


def test_a_table_sorted_by_the_dropped_column_is_tested_on_the_sample_with_a_note(rows, spread):
    table = spread(rows.sort_values("hidden"))
    test = ef.ErrorFloor.from_formula("y ~ a + site + hidden", table).fit().subset_test("hidden")
    assert test.pvalue < 1e-6
    assert "only a random sample of 600 rows" in test.notes[0]
