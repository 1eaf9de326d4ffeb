"""A report on a folder of Parquet files, which Dask reads a few at a time."""

from argparse import Namespace
from typing import Any

import dask
import dask.dataframe as dd
from distributed import Client
from joblib import effective_n_jobs

import errorfloor
from errorfloor.cli.arguments import METHODS
from errorfloor.cli.files import refuse_options
from errorfloor.cli.table import choose_features, find_column
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.wording import listing

NEED_ROWS = ["groups", "time", "terms", "select", "test_drop", "test_keep", "predictions"]
FOR_TEXT = ["sep", "decimal", "thousands", "encoding", "na", "date_format"]
FOR_SHEETS = ["skip_rows", "skip_footer", "sheet"]
SUFFIXES = (".parquet", ".parq", ".pq")


def analyse_folder(options: Namespace, form: str) -> Findings:
    _refuse_what_needs_rows(options, form)
    refuse_options(options, "a folder of Parquet", *FOR_TEXT, *FOR_SHEETS)
    notes: list[str] = []
    target, features = _read(options, notes)
    threads = {"num_workers": effective_n_jobs(options.jobs)}
    with Client(options.scheduler) if options.scheduler else dask.config.set(threads):
        model = getattr(errorfloor, METHODS[options.method])(
            target, features, missing=options.missing or "drop", duplicates=options.duplicates
        )
        if options.missing is None and (lost := model.data.dropped_missing) > model.nobs:
            raise ValueError(
                f"This would drop {lost:,} of {lost + model.nobs:,} rows for missing values. See "
                "where they are with --missing raise, or accept the loss with --missing drop."
            )
        results = model.fit(n_jobs=options.jobs)
    if model.data.levels:
        notes.append(f"Read as labels: {listing(list(model.data.levels))}.")
    return Findings(results, alpha=options.alpha, source=options.file.resolve().name, notes=notes)


def _refuse_what_needs_rows(options: Namespace, form: str) -> None:
    asked = [f"--{name.replace('_', '-')}" for name in NEED_ROWS if getattr(options, name)]
    asked += ["--method local-linear"] * (options.method == "local-linear")
    asked += ["an HTML report"] * (form == "html")
    if asked:
        raise ValueError(
            f"A folder is never read into memory, which {listing(asked)} would need. "
            "Use one file that holds a random sample of the rows."
        )


def _read(options: Namespace, notes: list[str]) -> tuple[Any, Any]:
    folder = options.file.resolve()  # the workers have their own working directories
    if not any(path.suffix in SUFFIXES for path in folder.rglob("*")):
        raise ValueError(
            f"{options.file} is a folder without Parquet files. Name one CSV, TSV, xlsx or Parquet "
            "file, or a folder of files that end in .parquet."
        )
    table = dd.read_parquet(folder, parquet_file_extension=SUFFIXES)
    names = list(table.columns)
    target = find_column(names, options.target, "--target")
    features = choose_features(names, {"target": target}, options, notes)
    if not features:
        raise ValueError("There is no column left to predict the target from.")
    factors = [find_column(names, name, "--factor") for name in options.factor or []]
    for unused in set(factors) - {target, *features}:
        raise ValueError(f"--factor names {names[unused]!r}, which is not in use.")
    table = table[[names[j] for j in [target, *features]]]
    table = table.astype({names[j]: "category" for j in factors})
    return table[names[target]], table.drop(columns=names[target])
