"""What is timed. Each job prepares its input, puts a call on the clock, and returns the reading."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import errorfloor as ef
from verification.benchmarks.clock import CORES, Measurement, clock, peak_megabytes
from verification.benchmarks.data import as_array

FILES = 20

Timer = Callable[[pd.Series, pd.DataFrame], Measurement]


def _feature(
    then: Callable[[Any], Any],
    y: pd.Series,
    x: pd.DataFrame,
    model: Any = ef.ErrorFloor,
    **roles: Any,
) -> Measurement:
    return clock(lambda: then(model(y, x, **roles).fit(n_jobs=CORES)))


def _interval(fit: Any) -> Any:
    return fit.conf_int()


def _with(role: str, y: pd.Series, x: pd.DataFrame) -> Measurement:
    rows = np.arange(len(y))
    values = {"weights": 1 + rows % 20, "groups": rows // 10, "time": rows}
    return _feature(_interval, y, x, **{role: values[role]})


def _metrics(y: pd.Series, x: pd.DataFrame) -> Measurement:
    labels = y if y.dtype == "category" else y > y.median()
    return _feature(lambda fit: fit.metrics(), labels, x)


def _lack_of_fit(y: pd.Series, x: pd.DataFrame) -> Measurement:
    guess = np.full(len(y), y.mean())
    return _feature(lambda fit: fit.lack_of_fit(predictions=guess).pvalue, y, x)


def _arrays(y: pd.Series, x: pd.DataFrame) -> Measurement:
    return _feature(_interval, y.to_numpy(), as_array(x))


def _formula(y: pd.Series, x: pd.DataFrame) -> Measurement:
    formula, frame = "y ~ " + " + ".join(x.columns), x.assign(y=y)
    return clock(lambda: ef.ErrorFloor.from_formula(formula, frame).fit(n_jobs=CORES).conf_int())


def _command(start: str, y: pd.Series, x: pd.DataFrame) -> Measurement:
    """From a CSV file to the report: in this process, in a new one, or with nothing compiled."""
    from errorfloor.cli import main

    with TemporaryDirectory() as scratch:
        x.assign(y=y).to_csv(table := f"{scratch}/table.csv", index=False)
        line = ["report", table, "--target", "y", "--jobs", str(CORES), "-o", f"{scratch}/r.txt"]
        if start == "running":
            return clock(partial(main, [*line, "--traceback"]))
        env = os.environ | ({"NUMBA_CACHE_DIR": scratch} if start == "first" else {})
        run = partial(subprocess.run, env=env, check=True, capture_output=True)
        return clock(partial(run, [sys.executable, "-m", "errorfloor", *line]))


def _dask(y: pd.Series, x: pd.DataFrame) -> Measurement:
    """From Parquet files, on workers that are already warm. Memory is the larger worker's."""
    import dask.dataframe as dd
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        TemporaryDirectory() as scratch,
        Client(n_workers=CORES, threads_per_worker=1, **local) as client,
    ):
        for number, rows in enumerate(np.array_split(np.arange(len(y)), FILES)):
            x.iloc[rows].assign(y=y).to_parquet(Path(scratch) / f"{number}.parquet")
        table = dd.read_parquet(scratch)
        some = table.partitions[: FILES // 5]  # a piece for each worker, to warm it
        _feature(_interval, some["y"], some.drop(columns="y"))
        reading = _feature(_interval, table["y"], table.drop(columns="y"))
        return replace(reading, megabytes=max(client.run(peak_megabytes).values()))


def _page(fit: Any) -> None:
    with TemporaryDirectory() as scratch:
        fit.report(Path(scratch) / "page.html")


OURS: dict[str, Timer] = {
    "fit": partial(_feature, _interval),
    "subset_test": partial(_feature, lambda fit: fit.subset_test(drop=[-1]).pvalue),
    "wald_test_terms": partial(_feature, lambda fit: fit.wald_test_terms()),
    "select": partial(_feature, lambda fit: fit.select()),
    "shapley": partial(_feature, lambda fit: fit.shapley()),
    "by": partial(_feature, lambda fit: fit.by("x0")),
    "page": partial(_feature, _page),
    "metrics": _metrics,
    "lack_of_fit": _lack_of_fit,
    **{role: partial(_with, role) for role in ("weights", "groups", "time")},
    "LocalLinear": partial(_feature, _interval, model=ef.LocalLinear),
    "Partition": partial(_feature, _interval, model=ef.Partition),
    "arrays": _arrays,
    "formula": _formula,
    "command": partial(_command, "running"),
    "command with start-up": partial(_command, "new"),
    "command on its first run": partial(_command, "first"),
    "Dask": _dask,
}
# These start processes of their own, which a warm-up here cannot reach.
COLD = {"Dask", "command with start-up", "command on its first run"}
