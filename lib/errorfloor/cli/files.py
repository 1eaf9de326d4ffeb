"""A file, loaded into DuckDB by one library call for each kind of file."""

import glob
from argparse import Namespace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile

import duckdb
import pandas as pd

from errorfloor.cli.sheet import OPEN_QUOTE, Sheet
from errorfloor.core.validation import suggestion

UNREADABLE = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".gz", ".zip", ".dta", ".sav"}


def load(options: Namespace, decimal: str, database: duckdb.DuckDBPyConnection) -> Sheet:
    path, suffix = options.file, options.file.suffix.lower()
    if suffix in UNREADABLE:
        raise ValueError(f"Cannot read {suffix} files. Save {path} as CSV, xlsx or Parquet.")
    if suffix in (".parquet", ".pq"):
        refuse_options(options, "Parquet", "sep", "encoding", "sheet", "skip_rows", "skip_footer")
        return Sheet.from_records(database, _parquet(path, database))
    notes: list[str] = []
    if suffix in (".xlsx", ".xlsm"):
        refuse_options(options, "xlsx", "sep", "encoding")
        notes = _load_workbook(options, decimal, database)
    else:
        refuse_options(options, "text", "sheet")
        _load_text(options, database)
    return Sheet.from_grid(database, options.target, options.skip_footer, notes)


def refuse_options(options: Namespace, kind: str, *names: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {kind} files.")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _parquet(path: Path, database: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
    try:
        # DuckDB takes a path for a pattern.
        return database.read_parquet(glob.escape(str(path.resolve())), hive_partitioning=False)
    except duckdb.Error as error:
        raise ValueError(f"{path} is not a valid Parquet file ({_first_line(error)}).") from error


def _load_workbook(
    options: Namespace, decimal: str, database: duckdb.DuckDBPyConnection
) -> list[str]:
    try:
        workbook = pd.ExcelFile(options.file, engine="openpyxl")
    except (BadZipFile, KeyError) as error:
        raise ValueError(f"{options.file} is not a valid xlsx file. Save it again.") from error
    with workbook:
        names = workbook.sheet_names
        name = options.sheet or names[0]
        if name not in names:
            hint = suggestion(name, names) or f" The sheets are {', '.join(map(repr, names))}."
            raise ValueError(f"{options.file} has no sheet {name!r}.{hint}")
        grid = pd.read_excel(
            workbook, name, header=None, dtype=object, na_filter=False, skiprows=options.skip_rows
        )
    if grid.empty:
        raise ValueError(f"The sheet {name!r} is empty. Choose another with --sheet.")

    def as_text(cell: object) -> str:
        return str(cell).replace(".", decimal if isinstance(cell, float) else ".")

    database.from_df(grid.map(as_text)).create("grid")
    if options.sheet or len(names) == 1:
        return []
    return [f"Only {name!r}, the first of {len(names)} sheets, was read. --sheet chooses another."]


def _load_text(options: Namespace, database: duckdb.DuckDBPyConnection) -> None:
    path, encoding = options.file, options.encoding or "utf-8"
    with TemporaryDirectory() as folder:
        # DuckDB reads only UTF-8 with one kind of line end.
        copy = Path(folder, "table.csv")
        try:
            with path.open(encoding=encoding) as lines, copy.open("w", encoding="utf-8") as out:
                out.writelines(islice(lines, options.skip_rows, None))
        except LookupError as error:
            raise ValueError(f"--encoding {encoding} is unknown. Try cp1252 or utf-16.") from error
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not {encoding} text. Give its --encoding: Excel on Windows saves CSV "
                "as cp1252, and 'Unicode text' as utf-16."
            ) from error
        try:
            # Every cell stays text and every line stays a row, so that the reader guesses
            # nothing but the separator. An empty cell is '', and a cell that a row lacks is NULL.
            database.read_csv(
                str(copy),
                sep=options.sep,
                header=False,
                all_varchar=True,
                na_values=["\x01"],
                null_padding=True,
                strict_mode=False,
                comment="",
                quotechar='"',
                escapechar='"',
                sample_size=-1,
                parallel=False,
            ).create("grid")
        except (duckdb.InvalidInputException, duckdb.BinderException) as error:
            raise ValueError(
                f"{path} cannot be split into rows and columns. Check --sep, and look for "
                f"{OPEN_QUOTE}."
            ) from error
