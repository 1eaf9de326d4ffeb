"""Delimited text, parsed by pandas."""

import csv
import io
import re
import warnings
from argparse import Namespace
from collections import Counter
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from errorfloor.cli.cells import MISSING, decimal_mark, is_plain
from errorfloor.cli.problems import Log, Problem
from errorfloor.cli.sheet import (
    HEAD,
    OPEN_QUOTE,
    Sheet,
    cut_body,
    find_header,
    names_target,
    spelling,
)

SEPARATORS = "\t;|, "  # the likelier a mark is to stand within a cell, the later it comes


def read_text(data: bytes, options: Namespace, log: Log) -> Sheet:
    """The table in the text. Columns of plain numbers are numbers, and the rest stay text."""
    csv.field_size_limit(2**31 - 1)
    data = _as_utf8(data, options).split(b"\n", options.skip_rows or 0)[-1]
    if data[-2:].count(b"\n") != 1:
        data = data.rstrip(b"\n") + b"\n"
    lines = [line.decode() for line in islice(filter(bytes.strip, io.BytesIO(data)), HEAD // 2)]
    sep = options.sep or max(SEPARATORS, key=partial(_fit, lines, options.target))
    sep = sep.replace(r"\t", "\t")
    if len(sep.encode()) > 1:  # pandas' fast parser splits at one byte
        data, sep = data.replace(sep.encode(), b"\x1f"), "\x1f"
    # Two spaces enclose an empty cell, unless the first lines show that they pad the columns.
    aligned = sep == " " and not (
        len({x.count(" ") for x in lines}) == 1 and "  " not in f" {lines[0]}"
    )
    if aligned:
        data = re.sub(rb"(?m)^ +| +$", b"", data.replace(b"\t", b" "))
    dialect = {"delimiter": sep, "skipinitialspace": aligned or (sep != " " and b'"' in data)}

    stream = io.BytesIO(data)
    top = [(cells, stream.tell()) for cells in islice(_records(stream, dialect), HEAD)]
    first, names = find_header([cells for cells, _ in top], options, log)
    # The header, or the first row again, tells pandas how many columns there are.
    header = first if options.no_header else first - 1
    data = data[top[header - 1][1] if header else 0 :]
    raw = np.frombuffer(data, np.uint8)
    starts = np.r_[0, np.flatnonzero(raw == ord("\n"))[:-1] + 1]
    marks = np.add.reduceat((raw == ord(sep)).view(np.uint8), starts, dtype=np.uint8)
    even = (marks == (len(names) - 1) % 256).all()
    cut = {} if even else {"usecols": range(len(names))}
    body = _parse(data, names, [cells for cells, _ in top[first:]], dialect | cut, options)

    # pandas pads and cuts rows without a word, so a file with uneven lines is split again.
    even &= len(starts) == len(body) + first - header
    rows = [] if even else islice(_records(io.BytesIO(data), dialect), first - header, None)
    odd = {k: row for k, row in enumerate(rows) if len(row) != len(names) or "\n" in "".join(row)}
    return Sheet(names, cut_body(names, body, odd, options, log), "text")


def _as_utf8(data: bytes, options: Namespace) -> bytes:
    """The text in UTF-8, with one kind of line end and no byte-order mark."""
    encoding = options.encoding or "utf-8"
    try:
        if options.encoding or not data.isascii():
            data = data.decode(encoding).removeprefix("\ufeff").encode()
        if 0 not in data[:4]:
            return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
    except LookupError as error:
        raise ValueError(f"--encoding {encoding} is unknown. Try cp1252 or utf-16.") from error
    except UnicodeError:
        pass
    guess = "utf-16" if data[0] > 0xFD else "utf-16-le" if 0 in data[:4] else "cp1252"
    raise Problem(
        f"{options.file} is not {encoding} text. Give its --encoding: Excel on Windows saves CSV "
        "as cp1252, and 'Unicode text' as utf-16.",
        encoding=None if options.encoding else guess,
    )


def _records(stream: io.BytesIO, dialect: dict[str, Any]) -> Any:
    return csv.reader(map(bytes.decode, stream), **dialect)


def _fit(lines: list[str], target: str, sep: str) -> tuple[bool, bool, int]:
    """How well a separator cuts the first lines into equal rows, one of which names the target."""
    split = csv.reader((line.strip(" \n") for line in lines), delimiter=sep, skipinitialspace=True)
    rows = [row for row in split if len(row) > 1]
    agreeing = max(Counter(map(len, rows)).values(), default=0)
    named = agreeing > 1 and any(names_target(row, target) for row in rows)
    return named, agreeing > len(lines) / 2, agreeing


def _parse(
    data: bytes, names: list[str], top: list[list[str]], dialect: dict[str, Any], options: Namespace
) -> pd.DataFrame:
    """The rows below the header. The first few, `top`, show which columns are plain numbers."""
    columns = list(range(len(names)))
    verbatim = {spelling(name or "") for name in [options.groups, options.folds, *options.factor]}
    heads = ["\n".join(row[j] for row in top if j < len(row)) for j in columns]
    as_text = [j for j in columns if spelling(names[j]) in verbatim or not is_plain(heads[j])]

    def parse(as_text: list[int]) -> pd.DataFrame:
        missing = {j: [""] if j in as_text else [*MISSING, "NA", "NaN"] for j in columns}
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                io.BytesIO(data), header=None if options.no_header else 0,
                names=columns, index_col=False, dtype=dict.fromkeys(as_text, str),
                na_values=missing, keep_default_na=False, skip_blank_lines=False,
                decimal=decimal_mark(options), **dialect,
            )  # fmt: skip

    try:
        body = parse(as_text)
    except pd.errors.ParserError as error:
        raise ValueError(f"The rows cannot be told apart. Look for {OPEN_QUOTE}.") from error
    # Where the first fraction comes late, only its text tells 1.2 from 1.200.
    whole = [j for j in body.select_dtypes(float) if not re.search("[.,]", heads[j])]
    late = [j for j in whole if (body[j] > np.floor(body[j])).any()]
    return parse(as_text + late) if late else body
