"""A report on a folder of Parquet files, which Dask reads a few at a time."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client
from pyarrow import parquet

from errorfloor.cli.arguments import PARQUET
from errorfloor.cli.files import FOR_GRIDS, FOR_TEXT, FOR_WORKBOOKS, naming_damage, refuse_options
from errorfloor.cli.problems import Log, flag, with_all_problems
from errorfloor.cli.screening import screen_features
from errorfloor.cli.sheet import Sheet
from errorfloor.cli.table import Table, build_model, choose_columns
from errorfloor.core.parallel import thread_count
from errorfloor.reporting.wording import listing

NEED_ROWS = ["groups", "time", "folds"]
NEED_KERNEL = ["by", "shapley", "terms", "select", "test_drop", "test_keep", "predictions"]
FOR_CELLS = ["decimal", "thousands", "date_format", "totals"]
PARTITION_BYTES = 256 << 20
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Part = tuple[Path, list[int], dict[str, str | None]]  # a file, its row groups, its folders' labels


@contextmanager
def open_folder(options: Namespace, form: str) -> Iterator[tuple[Table, Any, list[str]]]:
    """The table of all Parquet files in and below a folder, its model, and the notes on reading it.

    Within the block, work runs on the scheduler that the options name.
    """
    asked = [flag(name) for name in NEED_ROWS if getattr(options, name)]
    if asked := asked + ["--method local-linear"] * (options.method == "local-linear"):
        raise ValueError(
            f"A folder is never read into memory, which {listing(asked)} would need. "
            "Use one file that holds a random sample of the rows."
        )
    asked = [flag(name) for name in NEED_KERNEL if getattr(options, name)]
    if options.method == "partition" and (asked := asked + ["an HTML report"] * (form == "html")):
        raise ValueError(f"For a folder, only the default --method gives {listing(asked)}.")
    refuse_options(
        options, "a folder of Parquet", *FOR_TEXT, *FOR_WORKBOOKS, *FOR_GRIDS, *FOR_CELLS
    )
    table, notes = with_all_problems(_open, options)
    threads = {"num_workers": thread_count(options.jobs)}
    with Client(options.scheduler) if options.scheduler else dask.config.set(threads):
        model = build_model(table, options)
        if model.data.levels:
            notes.append(f"Read as labels: {listing(list(model.data.levels))}.")
        yield table, model, notes


def _open(options: Namespace, log: Log) -> tuple[Table, list[str]]:
    """The target and the features as Dask objects, and the notes on reading it."""
    folder = options.file.resolve()  # the workers have their own working directories
    parts: list[Part] = []
    columns: dict[Path, list[str]] = {}
    for path in sorted(folder.rglob("*")):
        steps = path.relative_to(folder).parts
        # Writers mark their logs and unfinished files with a leading dot or underscore.
        leftover = any(step[0] in "._" and "=" not in step for step in steps)
        if leftover or path.suffix.lower() not in PARQUET or path.is_dir():
            continue
        pairs = [unquote(step).split("=", 1) for step in steps[:-1] if "=" in step]
        labels = {name: None if label == NULL_PARTITION else label for name, label in pairs}
        with naming_damage(path, "Parquet"), parquet.ParquetFile(path) as file:
            columns[path] = [*file.schema_arrow.names, *labels]
            groups = [file.metadata.row_group(k) for k in range(file.num_row_groups)]
        batch = np.cumsum([group.total_byte_size for group in groups]) // PARTITION_BYTES
        if any(group.num_rows for group in groups):
            parts += [(path, np.flatnonzero(batch == k).tolist(), labels) for k in np.unique(batch)]
    if not parts:
        raise ValueError(
            f"{options.file} is a folder without Parquet files that hold rows. Name one CSV, TSV, "
            "xlsx or Parquet file, or a folder of files that end in .parquet."
        )
    names = list(dict.fromkeys(name for held in columns.values() for name in held))
    roles, features, factors = choose_columns(Sheet(names, pd.DataFrame(), "typed"), options, log)
    used = [names[j] for j in dict.fromkeys([*roles.values(), *features])]
    for name in used:
        if lacking := [path for path, _, _ in parts if name not in columns[path]]:
            log.refuse(
                f"{lacking[0]} lacks the column {name!r}. Remove the file, or give --exclude.",
                **({} if names.index(name) in roles.values() else {"exclude": [name]}),
            )
    if log.problems:
        raise log.problems.pop()
    read = partial(_read, used=used, factors=[names[j] for j in factors], na=options.na)
    first = read(max(parts, key=lambda part: part[0].stat().st_size))
    # One part can show a column that gives the target away, but not that a column is useless.
    screen_features(
        first[used[0]], [first[names[j]] for j in features], options, Log(problems=log.problems)
    )
    table = dd.from_map(read, parts, meta=first[:0], enforce_metadata=False)
    special = {role: table[names[j]] for role, j in roles.items()}
    return Table(features=table[[names[j] for j in features]], **special), log.notes


def _read(part: Part, used: list[str], factors: list[str], na: list[str]) -> pd.DataFrame:
    path, groups, labels = part
    with naming_damage(path, "Parquet"), parquet.ParquetFile(path) as file:
        stored = file.read_row_groups(groups, [name for name in used if name not in labels])
    frame = stored.to_pandas(ignore_metadata=True, integer_object_nulls=bool(factors))
    for name, label in labels.items():
        frame[name] = pd.Series(label, frame.index, object)
    for name in used if na else []:
        words = [word.removeprefix(f"{name}=") for word in na]
        codes = pd.to_numeric(pd.Series(words), "coerce").dropna()
        frame[name] = frame[name].mask(frame[name].isin([*words, *codes]))
    return frame[used].astype({name: "category" for name in used if name in [*factors, *labels]})
