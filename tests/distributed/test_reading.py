"""The data rules hold for a Dask table, and what needs the rows is refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import errorfloor as ef
from errorfloor.distributed import draw, survey
from errorfloor.distributed.frames import compute
from errorfloor.reporting import plots

FEATURES = ["a", "site"]


@pytest.fixture
def piece_rows():
    return 3000


@pytest.fixture
def rows(make_rows):
    return make_rows(12_000)


def build(data, features=FEATURES, **options):
    return ef.ErrorFloor(data["y"], data[features], **options)


def encoded_rows(model):
    """All the rows that a fit would see, sorted."""
    samples = [model.sample] if model._table is None else compute(model._table.pieces)
    rows = np.vstack([np.column_stack([sample.y, sample.x]) for sample in samples])
    return rows[np.lexsort(rows.T)]


def message(data, features=FEATURES):
    with pytest.raises(ValueError) as caught:
        build(data, features, missing="raise")
    return str(caught.value)


@pytest.mark.parametrize("dtype", ["string", "category", object])
def test_every_complete_row_is_encoded_as_in_memory(dtype, rows, spread):
    rows = rows.sort_values("site").assign(
        flat=1.0, twin=lambda f: f["a"], big=lambda f: f["a"] > 0.9
    )
    rows.iloc[:3000, 0] = np.nan  # whole partitions
    rows.iloc[-7:, 1] = None
    features = ["a", "site", "flat", "twin", "big"]
    table = spread(rows, 40).astype({"site": dtype})
    model, expected = (build(data, features, missing="drop") for data in (table, rows))
    assert_array_equal(encoded_rows(model), encoded_rows(expected))
    assert (model.nobs, model.data.dropped_missing) == (8993, 3007)
    assert (model.terms, model.data.notes) == (expected.terms, expected.data.notes)
    assert len(model._table.sizes) == 2 and min(model._table.sizes) >= 3000


def test_columns_that_differ_in_one_row_are_kept(make_rows, spread):
    rows = make_rows(60_000).assign(rare=0.0, twin=lambda f: f["a"])
    rows.loc[777, "rare"], rows.loc[55_555, "twin"] = 1.0, 2.0
    assert build(spread(rows), ["a", "rare", "twin"]).exog_names == ["a", "rare", "twin"]


def test_parquet_files_are_paired_row_by_row(rows, spread, tmp_path):
    spread(rows.assign(unused="x" * 100), 12).to_parquet(tmp_path, write_index=False)
    table = dd.read_parquet(tmp_path)
    table, rows = table[table["hidden"] > -1], rows[rows["hidden"] > -1]
    assert_array_equal(encoded_rows(build(table)), encoded_rows(build(rows)))


def test_a_formula_may_name_columns(rows, spread):
    rows = rows.assign(code=np.sort(rows.index % 12)).rename(columns={"a": "a b"})
    formula = "y ~ Q('a b') + C(code) + site"
    model, expected = (ef.Partition.from_formula(formula, data) for data in (spread(rows), rows))
    assert_array_equal(encoded_rows(model), encoded_rows(expected))
    assert model.terms == expected.terms


def test_two_labels_are_a_response_even_if_no_partition_has_both(rows, spread):
    rows["y"] = np.repeat(["yes", "no"], len(rows) // 2)
    assert_array_equal(encoded_rows(build(spread(rows))), encoded_rows(build(rows)))


FAULTS = {
    "missing": lambda f: f.assign(a=f["a"].where(f.index % 50 > 0)),
    "all missing": lambda f: f.assign(a=np.nan),
    "infinite": lambda f: f.assign(a=f["a"].where(f.index != 9000, np.inf)),
    "numbers as text": lambda f: f.assign(site=(f.index // 600).astype(str)),
    "dates": lambda f: f.assign(a=pd.Timestamp("2024") + pd.to_timedelta(f.index, "h")),
    "too many labels": lambda rows: rows.assign(y="class " + (rows.index % 60).astype(str)),
    "few rows": lambda f: f[:5],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_data_get_the_same_error_as_in_memory(fault, rows, spread):
    rows = FAULTS[fault](rows)
    assert message(spread(rows)) == message(rows)


@pytest.mark.parametrize("tally_rows", [2000, 200_000])
@pytest.mark.parametrize("features", [["a", "site"], ["site"]], ids=str)
def test_copies_in_other_partitions_stop(tally_rows, features, rows, spread, monkeypatch):
    monkeypatch.setattr(draw, "TALLY_ROWS", tally_rows)
    table = spread(pd.concat([rows, rows[:1200]]))
    count = "^1,200" if tally_rows > len(rows) else r"^About 1,\d\d\d"
    with pytest.raises(ValueError, match=f"{count} of 13,200 rows are exact copies.*drop_dupl"):
        build(table, features)
    kept = build(table, features, duplicates="keep")
    assert kept.data.kept_copies == (1200 if tally_rows > len(rows) else None)


HONEST_TIES = {
    "rounded replicates": lambda r, n: (
        x := np.repeat(r.random(n // 4), 4),
        np.round(99 * x + r.normal(size=n)),
    ),
    "binary replicates": lambda r, n: (x := np.tile(r.random(n // 2), 2), r.random(n) < x),
    "counts": lambda r, n: (x := r.integers(0, 6, n), r.poisson(np.exp(x / 2))),
    "prices in large cells": lambda r, n: (
        r.integers(0, 3, n),
        r.choice(r.lognormal(size=9000), n),
    ),
}


@pytest.mark.parametrize("name", HONEST_TIES)
def test_honest_ties_pass(name, spread, monkeypatch):
    monkeypatch.setattr(draw, "TALLY_ROWS", 2000)
    x, y = HONEST_TIES[name](np.random.default_rng(0), 12_000)
    assert build(spread(pd.DataFrame({"a": x, "y": y})), ["a"]).nobs == 12_000


def test_a_table_that_changes_between_passes_is_refused(rows):
    sizes = iter([5000, 4999])
    table = dd.from_map(lambda _: rows[: next(sizes, 4999)], [0], meta=rows[:0])
    assert "must not change" in message(table)


def unreadable(_):
    raise AssertionError("The table was read.")


REFUSED_UNREAD = {
    "LocalLinear cannot": lambda t: ef.LocalLinear(t["y"], t[FEATURES]),
    "groups cannot": lambda t: build(t, groups=t["site"]),
    "time cannot": lambda t: ef.Partition.from_formula("y ~ a", t, time="hidden"),
    "takes a shuffle": lambda t: build(t, duplicates="drop"),
    "subset cannot": lambda t: ef.ErrorFloor.from_formula("y ~ a", t, t["a"] > 0),
    r"not 'center\(a\)'": lambda t: ef.ErrorFloor.from_formula("y ~ center(a)", t),
    "not 'a:site'": lambda t: ef.ErrorFloor.from_formula("y ~ a:site", t),
    "Did you mean 'site'": lambda t: ef.ErrorFloor.from_formula("y ~ C(sit)", t),
    "from one Dask DataFrame": lambda t: ef.ErrorFloor(np.ones(30), t[FEATURES]),
    "cannot be paired": lambda t: ef.ErrorFloor(t["y"].repartition(npartitions=1), t[FEATURES]),
    "Compute it first": lambda t: ef.ErrorFloor(np.arange(30), np.arange(30), groups=t["site"]),
}


@pytest.mark.parametrize("words", REFUSED_UNREAD)
def test_refusals_come_before_any_reading(words, rows):
    with pytest.raises((ValueError, TypeError), match=words):
        REFUSED_UNREAD[words](dd.from_map(unreadable, [0, 1], meta=rows[:0]))


def test_what_needs_the_rows_is_refused(rows, spread):
    model = ef.Partition.from_formula("y ~ a", spread(rows[:100]))
    results = model.fit()
    for attempt in [
        lambda: model.endog,
        lambda: model.fit(estimate="knn"),
        lambda: model.fit(train=np.arange(100) < 50),
        lambda: results.resid,
        lambda: results.theorem1_variance,
        lambda: results.subset_test(drop="a"),
        lambda: results.lack_of_fit(predictions=np.zeros(100)),
        lambda: plots.plot_convergence(results),
        lambda: plots.plot_noise(results),
        results.wald_test_terms,
        results.select,
    ]:
        with pytest.raises(ValueError, match="cannot run on a Dask table"):
            attempt()


def test_cells_that_the_sample_cannot_fill_are_refused(rows, spread):
    with pytest.raises(ValueError, match=r"too fine.*larger cell_size"):
        ef.Partition.from_formula("y ~ a + hidden", spread(rows)).fit(0.01)


def test_too_many_levels_are_refused_without_collecting_them(rows, spread, monkeypatch):
    monkeypatch.setattr(survey, "MAX_LEVELS", 1000)
    rows["site"] = [f"p{row}" for row in rows.index]
    assert "'site' has more than 1,000 levels" in message(spread(rows))


def test_an_identifier_is_judged_by_all_rows_and_hides_no_copies(rows, spread):
    rows = pd.concat([rows, rows[:1200]], ignore_index=True)
    rows["id"], rows["pair"] = "p" + rows.index.astype(str), "q" + (rows.index % 6000).astype(str)
    with pytest.warns(ef.DataWarning, match="'id'.*identifier"):
        model = build(spread(rows), ["a", "id", "pair"], duplicates="keep")
    assert (model.exog_names, model.data.kept_copies) == (["a", "pair"], 1200)


@pytest.mark.parametrize("dtype", ["string", "category"])
def test_missing_features_are_kept_as_in_memory(dtype, rows, spread):
    rows.loc[:3000, "site"] = None  # whole partitions
    rows.loc[2000:5000, "a"] = np.nan
    rows = rows.assign(twin=rows["a"], empty=np.nan)
    features = ["a", "site", "twin", "empty"]
    model = build(spread(rows, 40).astype({"site": dtype}), features)
    expected = build(rows, features)
    assert_array_equal(encoded_rows(model), encoded_rows(expected))
    assert (model.terms, model.data.notes) == (expected.terms, expected.data.notes)
    assert model.data.levels["site"].equals(expected.data.levels["site"])
    assert model.data.kept_missing == expected.data.kept_missing == len(rows)


def test_all_pieces_fill_and_flag_gaps_alike_however_rare(make_rows, spread):
    rows = make_rows(60_000).sort_values("a", ignore_index=True).assign(b=lambda f: f["a"] ** 2)
    rows.loc[::7, ["a", "b"]] = np.nan
    rows.loc[778, "b"], rows.loc[55_555, "hidden"] = np.nan, np.nan
    table = build(spread(rows), ["a", "b", "hidden"])._table.completed()
    x = np.vstack([piece.x for piece in compute(table.pieces)])
    assert x[:, 3:].sum(axis=0).tolist() == rows[["a", "b", "hidden"]].isna().sum().tolist()
    assert len(np.unique(x[x[:, 3] == 1, 0])) == 1 and not np.isnan(x).any()
