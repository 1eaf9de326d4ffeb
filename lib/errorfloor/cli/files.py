"""A file as a `Sheet`, by one library call for each format."""

import io
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pandas.io.common import get_handle, infer_compression
from pyarrow import feather, parquet

from errorfloor.cli.arguments import PARQUET
from errorfloor.cli.problems import Log, flag
from errorfloor.cli.sheet import Sheet
from errorfloor.cli.text import read_text
from errorfloor.cli.workbook import read_workbook

FEATHER = (".feather", ".arrow")
UNREADABLE = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".dta", ".sav", ".rds"}
FOR_GRIDS = ["skip_rows", "skip_footer", "no_header", "drop_rows"]
FOR_TEXT, FOR_WORKBOOKS = ["sep", "encoding"], ["sheet", "hidden_rows"]


def read_bytes(path: Path) -> bytes:
    """The contents of a file, decompressed as its suffix says; those of standard input for -."""
    if str(path) == "-":
        return sys.stdin.buffer.read()
    if path.suffix.lower() in UNREADABLE:
        raise ValueError(f"Cannot read {path.suffix} files. Save {path} as CSV, xlsx or Parquet.")
    packing = infer_compression(path, "infer")
    with (
        path.open("rb") as file,
        naming_damage(path, packing),
        get_handle(file, "rb", compression=packing, is_text=False) as unpacked,
    ):
        return bytes(unpacked.handle.read())


def load(data: bytes, options: Namespace, log: Log) -> Sheet:
    """The table in the contents of `options.file`, whose suffix tells the format."""
    path, suffix = options.file, options.file.suffix.lower()
    if suffix in PARQUET + FEATHER:
        kind, reader = ("Parquet", parquet) if suffix in PARQUET else ("Feather", feather)
        refuse_options(options, kind, *FOR_GRIDS, *FOR_TEXT, *FOR_WORKBOOKS)
        with naming_damage(path, kind):
            table = reader.read_table(pa.BufferReader(data))
        # Without pandas' metadata, a stored index is a column like any other.
        body = table.to_pandas(
            ignore_metadata=True, integer_object_nulls=True, date_as_object=False
        )
        body.columns, body.index = pd.RangeIndex(body.shape[1]), pd.RangeIndex(1, len(body) + 1)
        return Sheet(table.column_names, body, "typed")
    if suffix in (".xlsx", ".xlsm"):
        from openpyxl import load_workbook

        refuse_options(options, "xlsx", *FOR_TEXT)
        with naming_damage(path, "xlsx"):
            values = load_workbook(io.BytesIO(data), data_only=True)
            formulas = load_workbook(io.BytesIO(data), read_only=True)
        return read_workbook(values, formulas, options, log)
    refuse_options(options, "text", *FOR_WORKBOOKS)
    return read_text(data, options, log)


def refuse_options(options: Namespace, kind: str, *names: str) -> None:
    for name in names:
        if getattr(options, name) not in (None, []):
            raise ValueError(f"{flag(name)} does not apply to {kind} files.")


@contextmanager
def naming_damage(path: Path, kind: str | None) -> Iterator[None]:
    """Name the file in whatever a format's library raises; they share no class of error."""
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(
            f"{path} cannot be read as {kind or 'a file'} ({cause}). Save it again."
        ) from error
