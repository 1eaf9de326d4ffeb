"""Do the intervals cover, and the tests hold their level, on Parquet files and a Dask cluster?"""

import warnings
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import errorfloor as ef
from errorfloor.distributed import pieces
from errorfloor.distributed import table as dask_table
from verification.problems import classes
from verification.problems.floors import FLOORS, draw_floor
from verification.problems.planted import draw_planted
from verification.problems.surveys import draw_survey
from verification.studies.runner import Cell, Runner
from verification.studies.writing import flagged, names, table, write

FILES, PIECE_ROWS, SAMPLE_ROWS = 5, 800, 400
PROBLEMS = ("uneven_noise_3", "mixed_6", "wages", "flights", "weights", "classes")
ORDERS = ("shuffled", "sorted by a feature", "sorted by y", "sorted by a weak cause")
WEAK = 0.05  # the share of the noise's variance that the weak cause explains
TESTED = 3  # one sample in so many is also tested


def draw(problem: str, n: int, seed: int) -> tuple[pd.DataFrame, float, dict[str, Any]]:
    """The features and y, the floor, and any further columns."""
    if problem in FLOORS:
        sample = draw_floor(problem, n, seed)
        rows = pd.DataFrame(sample.x).add_prefix("x").assign(y=sample.y)
        return rows, sample.floor, {"mean": sample.y - sample.noise}
    if problem == "weights":
        survey = draw_survey("wages", "response", False, n, seed)
        return survey.x.assign(y=survey.y), survey.floor, {"w": survey.weights}
    if problem == "classes":
        labelled = classes.draw_classes("five_classes", n, seed)
        return labelled.x.assign(y=labelled.y), classes.best("five_classes")["brier"], {}
    planted = draw_planted(problem, "trees", n, seed)
    return planted.x.assign(y=planted.y), planted.floor, {}


def arranged(rows: pd.DataFrame, order: str, rng: np.random.Generator) -> pd.DataFrame:
    if order == "sorted by a weak cause":
        y = rows["y"] - rows["mean"] if "mean" in rows else rows["y"].rank()
        key = WEAK**0.5 * y / y.std() + (1 - WEAK) ** 0.5 * rng.standard_normal(len(rows))
        return rows.loc[key.sort_values().index]
    by = {"shuffled": [], "sorted by a feature": [rows.columns[0]], "sorted by y": ["y"]}[order]
    return rows.sort_values(by)


def on_cluster(address: str, cell: str, n: int, seed: int) -> dict[str, Any]:
    problem, order = cell.split(", ")
    (rows, floor, further), rng = draw(problem, n, seed), np.random.default_rng([seed, 1])
    rows = rows.assign(idle=rng.random(n))
    features = rows.columns.drop("y").tolist()
    rows = arranged(rows.assign(**further), order, rng).reset_index(drop=True)
    with (
        Client(address),
        TemporaryDirectory() as folder,
        patch.object(pieces, "PIECE_ROWS", PIECE_ROWS),
        patch.object(dask_table, "SAMPLE_ROWS", SAMPLE_ROWS),
        warnings.catch_warnings(action="ignore", category=ef.DataWarning),
    ):
        for k, part in enumerate(np.array_split(np.arange(n), FILES)):
            rows.iloc[part].to_parquet(f"{folder}/{k}.parquet")
        data = dd.read_parquet(folder)
        weights = data["w"] if "w" in further else None
        model = ef.ErrorFloor(data["y"], data[features], weights=weights, independent=True)
        fit = model.fit(n_jobs=1)
        low, high = fit.conf_int().loc["floor"] / floor
        found = {"estimate": fit.floor / floor, "low": low, "high": high, "pooled": fit.nobs == n}
        if seed % TESTED == 0:
            found["subset_test"] = fit.subset_test(drop="idle").pvalue
            if "mean" in further:
                found["lack_of_fit"] = fit.lack_of_fit(predictions=data["mean"]).pvalue
    return found


def coverage(rows: pd.DataFrame, by: Any) -> pd.DataFrame:
    groups = rows.groupby(by, sort=False)
    columns = {
        "samples": groups.size(),
        "coverage": groups["covered"].mean(),
        "used all rows": groups["pooled"].mean(),
        "estimate / floor": groups["estimate"].median(),
        "width / floor": groups["width"].median(),
    }
    return pd.DataFrame(columns)


def main(runner: Runner) -> None:
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        address = cluster.scheduler_address

        def job(cell: str, n: int, seed: int) -> dict[str, Any]:
            return on_cluster(address, cell, n, seed)

        cells = [
            Cell(job, f"{problem}, {order}", FILES * PIECE_ROWS, 12)
            for problem in PROBLEMS
            for order in ORDERS
        ]
        rows = runner.collect("large", cells)
    rows[["table", "order"]] = rows["problem"].str.split(", ", expand=True)
    rows["covered"], rows["width"] = (rows.low <= 1) & (rows.high >= 1), rows.high - rows.low
    each = rows.groupby("problem")["covered"]
    tests = rows[["subset_test", "lack_of_fit"]]
    levels = pd.DataFrame({"samples": tests.count(), "level": (tests < 0.05).sum() / tests.count()})
    write(
        "large",
        "# Coverage on a Dask cluster",
        "Written by `python -m verification large`. Each sample is written to "
        f"{FILES} Parquet files and fitted on a `LocalCluster` of two workers. To afford enough "
        f"samples, the sizes are scaled down: pieces have {PIECE_ROWS} rows and settings are "
        f"learnt from {SAMPLE_ROWS}, in place of {pieces.PIECE_ROWS:,} and "
        f"{dask_table.SAMPLE_ROWS:,}. Coverage at the full sizes was not measured.",
        f"The 95% interval for the floor covered in {rows['covered'].mean():.1%} of {len(rows)} "
        "samples; the target is 93%. Cells that miss too often, by exact binomial tests: "
        f"{names(flagged(each.size() - each.sum(), each.size(), 0.07))}.",
        "## By the order of the rows",
        f"The weak cause is not a feature. It explains {WEAK:.0%} of the variance of the noise or, "
        "where that is not known, of the ranks of y. Where the order is found to matter, only the "
        "sample is used. Estimates and widths are medians.",
        table(coverage(rows, "order"), 3),
        "## By table",
        "`wages` and `flights` are floors planted on real tables. `weights` is a survey of `wages` "
        "whose weights go with y and differ 20-fold. `classes` is a mixture of five.",
        table(coverage(rows, "table"), 3),
        "## Tests of true nulls, at 5%",
        "`subset_test` drops a column of noise, and `lack_of_fit` judges the true mean.",
        table(levels.rename_axis("test"), 3),
    )
