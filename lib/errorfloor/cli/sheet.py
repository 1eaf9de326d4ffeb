"""The table within a file: its header, its rows, and what stood around them."""

import re
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median_high
from typing import Any, Literal
from unicodedata import normalize

import numpy as np
import pandas as pd

from errorfloor.cli.problems import Log, Problem
from errorfloor.reporting.wording import listing

BLANKS = " \t\n\xa0\u202f\u200b\ufeff"
EDGE_ROWS = 50  # how far from the top a header, and from the bottom a footnote, may be
HEAD = 200  # the rows from which a file's layout is judged
OPEN_QUOTE = 'a quote (") that is never closed'
UNCOMPUTED = "=(not computed)"  # stands for a formula that was saved without its value


@dataclass(frozen=True)
class Sheet:
    """A table whose cells are as the file holds them.

    Attributes
    ----------
    names : list of str
        The header. A column without a name has ''.
    body : DataFrame
        With columns by position, and rows by their number among the data rows, from 1.
    hidden : sequence of int
        The columns that a workbook does not show.
    """

    names: list[str]
    body: pd.DataFrame
    kind: Literal["text", "xlsx", "typed"]
    hidden: Sequence[int] = ()


def cut_body(
    names: list[str], body: pd.DataFrame, odd: dict[int, list[str]], options: Namespace, log: Log
) -> pd.DataFrame:
    """The data among the rows below the header. `odd` has the cells of rows that may not fit it."""
    blank = body
    for j in body.select_dtypes("number"):  # these settle it for most rows, and quickly
        blank = blank[blank[j].isna()] if len(blank) else blank
    empty = [k for k, *cells in blank.itertuples() if not any(map(_text, odd.get(k, cells)))]
    if count := sum(len(odd.get(k, names)) > 1 for k in empty):
        log.notes.append(f"Skipped {rows_phrase(count)} with nothing in any cell.")
    body = body.drop(empty) if empty else body
    footer = _footnotes(body, names) if options.skip_footer is None else options.skip_footer
    if below := min(footer, len(body)):
        first = quote(body.iloc[-below])
        log.notes.append(f"Skipped {rows_phrase(below)} below the table: {first}.")
    body = body.iloc[: len(body) - below, : len(names)]
    odd = {body.index.get_loc(k) + 1: cells for k, cells in odd.items() if k in body.index}
    body.index = pd.RangeIndex(1, len(body) + 1)
    if rows := sorted(set(options.drop_rows)):
        if not 1 <= rows[0] <= rows[-1] <= len(body):
            raise ValueError(f"--drop-rows takes the numbers of data rows, 1 to {len(body):,}.")
        log.notes.append(f"Skipped by --drop-rows: data row {listing(rows)}.")
        body, odd = body.drop(rows), {row: odd[row] for row in odd if row not in rows}
    if names_target(names, options.target):  # otherwise that is the first thing to say
        body = _without_ragged_rows(body, odd, log)
        _check_header(names, body, options, log)
    return body


def find_header(top: list[list[str]], options: Namespace, log: Log) -> tuple[int, list[str]]:
    """The place of the first data row, and the names of the columns.

    The header is the first row that is as wide as the table and names the target.
    """
    filled = (place for place, row in enumerate(top) if "".join(row).strip(BLANKS))
    rows = {k: [cell.strip(BLANKS) for cell in top[k]] for k in islice(filled, EDGE_ROWS)}
    if not rows:
        raise ValueError(" ".join(["The table is empty.", *log.notes]))
    usual = median_high(sum(map(bool, row)) for row in rows.values())
    wide = [place for place, row in rows.items() if sum(map(bool, row)) > usual / 2]
    named = [place for place in wide if names_target(rows[place], options.target)]
    header = named[0] if named and not options.no_header else wide[0]
    while header + 1 in named and header in named:  # a name that is merged over two rows
        header += 1
    if above := [row for place, row in rows.items() if place < header]:
        log.notes.append(f"Skipped {rows_phrase(len(above))} above the table: {quote(above[0])}.")
    if options.no_header:
        return header, [str(j + 1) for j in range(len(rows[header]))]
    return header + 1, rows[header][: max(j + 1 for j, name in enumerate(rows[header]) if name)]


def spelling(text: str) -> str:
    """What remains of a name or label when letter case and spacing do not count."""
    return " ".join(normalize("NFKC", text).casefold().split())


def names_target(cells: list[str], target: str) -> bool:
    return spelling(target) in map(spelling, cells)


def rows_phrase(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def quote(cells: Iterable[Any]) -> str:
    """The start of a row, for a message."""
    text = " | ".join(map(_text, cells)).rstrip(" |")
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else str(cell).strip(BLANKS)


def _filled(cells: Iterable[Any]) -> int:
    return sum(bool(_text(cell)) for cell in cells)


def _footnotes(body: pd.DataFrame, names: list[str]) -> int:
    """How many of the last rows hold only a remark in their first cell."""
    first = next(j for j, name in enumerate(names) if name)
    for count, cells in enumerate(body.tail(EDGE_ROWS).to_numpy()[::-1]):
        has_words = not re.fullmatch(r"[\d.,+-]*", "".join(map(_text, cells)))
        if _filled(cells[first + 1 :]) or not has_words or _filled(names) == 1:
            return count
    return 0


def _without_ragged_rows(body: pd.DataFrame, odd: dict[int, list[str]], log: Log) -> pd.DataFrame:
    """The body, with short rows emptied: nothing tells which cell such a row lacks."""
    width = body.shape[1]
    for row, cells in odd.items():
        # Text of several lines is no sign of a stray quote, unless two lines split as rows do.
        marks = re.sub(r"[^\n,;|\t]", "", ",".join(cells)).split("\n")
        if list(map(len, marks[:2])) == [width - 1] * 2:
            raise ValueError(
                f"A cell in data row {row:,} holds the rows below it. Look there for {OPEN_QUOTE}."
            )
    if long := [row for row, cells in odd.items() if _filled(cells[width:])]:
        message = (
            f"Data row {long[0]:,} has more cells than the {width} that the header names: "
            f"{quote(odd[long[0]])}. Name every column, and put quotes around cells that hold "
            "the separator. If the separator or the header is wrong, give --sep or --skip-rows."
        )
        if len(long) > 10:
            raise ValueError(f"{message} There are {len(long):,} such rows.")
        log.refuse(f"{message} To do without such rows, give --drop-rows.", drop_rows=long)
    if short := [row for row, cells in odd.items() if len(cells) < width]:
        log.notes.append(
            f"Took {rows_phrase(len(short))} with fewer cells than the header for missing: "
            f"{quote(odd[short[0]])}."
        )
    return body.drop(short + long).reindex(body.index).drop(long) if short or long else body


def _check_header(names: list[str], body: pd.DataFrame, options: Namespace, log: Log) -> None:
    """Refuse a header that is like the rows below it, and its repeats among them."""
    place = list(map(spelling, names)).index(spelling(options.target))
    same = body[body[place] == names[place]] if body[place].dtype.kind == "O" else body[:0]
    repeats = [row for row, *cells in same.itertuples() if list(map(_text, cells)) == names]
    if repeats and not options.no_header:
        message = f"Data row {repeats[0]:,} repeats the header. Leave it out with --drop-rows."
        raise Problem(message, drop_rows=repeats)
    numbers = pd.to_numeric(pd.Series(names), errors="coerce")
    if options.no_header or options.skip_rows is not None or numbers.diff()[1:].eq(1).all():
        return
    alike = 0
    for name, number, cells in zip(names, numbers, body.head(HEAD).to_numpy(object).T, strict=True):
        values = pd.to_numeric(cells, errors="coerce") if pd.notna(number) else np.empty(0)
        alike += name in list(cells) or ((values <= number).any() and (values >= number).any())
    if alike > len(names) / 2:
        raise Problem(
            f"The row that was taken for the header looks like data: {quote(names)}. If the file "
            "has no header, give --no-header and name the columns by number, from 1. If that row "
            "is the header, say how many lines stand above it, with --skip-rows.",
            no_header=True,
            target=str(place + 1),
        )
