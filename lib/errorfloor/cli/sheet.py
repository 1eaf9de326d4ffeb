"""The table within a file: its header, its rows, and what stood around them."""

import re
from dataclasses import dataclass
from typing import Self
from unicodedata import normalize

from duckdb import DuckDBPyConnection, DuckDBPyRelation

BLANKS = " \t\n\xa0\u202f\u200b\ufeff"
EDGE_ROWS = 50  # how far from the top a header, and from the bottom a footnote, may be
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
OPEN_QUOTE = 'a quote (") that is never closed'
TOTAL_REMEDY = "Leave it out with --skip-footer 1, or keep it with --skip-footer 0."

Row = tuple[int, list[str]]  # its place in the grid, and its cells


def spelling(text: str) -> str:
    """What remains of a name or label when letter case and spacing do not count."""
    return " ".join(normalize("NFKC", text).casefold().split())


def rows_phrase(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


@dataclass(frozen=True)
class Sheet:
    """A table that stays in DuckDB, as the view `body` with the columns c0, c1, ...

    Attributes
    ----------
    names : list of str
        The header. A column without a name has ''.
    notes : list of str
        What was skipped.
    """

    database: DuckDBPyConnection
    names: list[str]
    notes: list[str]

    @property
    def body(self) -> DuckDBPyRelation:
        return self.database.view("body")

    @classmethod
    def from_records(cls, database: DuckDBPyConnection, records: DuckDBPyRelation) -> Self:
        """From a file that knows its own names and types."""
        numbered = ", ".join(f"#{j + 1} AS c{j}" for j in range(len(records.columns)))
        records.project(numbered).create_view("body")
        return cls(database, records.columns, [])

    @classmethod
    def from_grid(
        cls, database: DuckDBPyConnection, target: str, footer: int | None, notes: list[str]
    ) -> Self:
        """From the table `grid`, which holds every line of a file as text."""
        grid = _Grid(database)
        empty = grid.delete_empty_rows()
        top = grid.rows(limit=EDGE_ROWS)
        if not top:
            raise ValueError("The file is empty.")
        header = _header(top, target)
        start, names = header
        below = grid.rows(f"rowid > {start}", "DESC", footer or EDGE_ROWS)
        skipped = below if footer else [] if footer == 0 else _footnotes(below, names)
        end = min((place for place, _ in skipped), default=None)
        inside = f"rowid > {start}" + ("" if end is None else f" AND rowid < {end}")

        notes = list(notes)
        for rows, where in [(top[: top.index(header)], "above"), (skipped[::-1], "below")]:
            if rows:
                notes.append(
                    f"Skipped {rows_phrase(len(rows))} {where} the table: {_quote(rows[0][1])}."
                )
        if empty:
            notes.append(f"Skipped {rows_phrase(empty)} with nothing in any cell.")
        width = max(j + 1 for j, name in enumerate(names) if name)
        if _names(header, target):  # otherwise the missing target is the first thing to say
            grid.refuse_long_rows(inside, width)
            grid.refuse_swallowed_rows(inside, width)
        notes += grid.make_body(inside, width)
        return cls(database, names[:width], notes)


class _Grid:
    def __init__(self, database: DuckDBPyConnection) -> None:
        self.database = database
        self.columns = [f'"{name}"' for name in database.table("grid").columns]

    def _filled(self, columns: list[str]) -> str:
        return f"regexp_matches(concat({', '.join(columns)}), '[^{BLANKS}]')"

    def _count(self, query: str) -> int:
        return int(self.database.execute(query).fetchall()[0][0])

    def rows(self, where: str = "true", order: str = "ASC", limit: int = 1) -> list[Row]:
        query = f"SELECT rowid, * FROM grid WHERE {where} ORDER BY rowid {order} LIMIT {limit}"
        return [
            (place, [cell.strip(BLANKS) for cell in cells if cell is not None])
            for place, *cells in self.database.execute(query).fetchall()
        ]

    def delete_empty_rows(self) -> int:
        return self._count(f"DELETE FROM grid WHERE NOT {self._filled(self.columns)}")

    def refuse_long_rows(self, inside: str, width: int) -> None:
        beyond = self.columns[width:]
        for place, cells in self.rows(f"{inside} AND {self._filled(beyond)}") if beyond else []:
            raise ValueError(
                f"Data row {self._number(inside, place):,} has more cells than the {width} that "
                f"the header names: {_quote(cells)}. Name every column, and put quotes around "
                "cells that hold the separator. If the separator or the header is wrong, give "
                "--sep or --skip-rows."
            )

    def refuse_swallowed_rows(self, inside: str, width: int) -> None:
        """A stray quote turns the rows up to the next one into a single cell."""
        joined = f"concat_ws(',', {', '.join(self.columns)})"
        marks = rf"string_split(regexp_replace({joined}, '[^\n,;|\t]', '', 'g'), chr(10))"
        # Text of several lines is no sign of that, unless two lines split as rows do.
        two_rows = f"len({marks}[1]) = {width - 1} AND len({marks}[2]) = {width - 1}"
        # CASE spares ordinary rows the costly test; AND would not.
        swallows = f"CASE WHEN contains({joined}, chr(10)) THEN {two_rows} END"
        for place, _ in self.rows(f"{inside} AND {swallows}"):
            raise ValueError(
                f"A cell in data row {self._number(inside, place):,} holds the rows below it. "
                f"Look there for {OPEN_QUOTE}."
            )

    def _number(self, inside: str, place: int) -> int:
        return self._count(f"SELECT count(*) FROM grid WHERE {inside} AND rowid <= {place}")

    def make_body(self, inside: str, width: int) -> list[str]:
        """Nothing tells which cell a short row lacks, so none of its cells can be trusted."""
        whole = f"{self.columns[width - 1]} IS NOT NULL"
        cells = [f"if({whole}, {name}, '') AS c{j}" for j, name in enumerate(self.columns[:width])]
        self.database.execute(
            f"CREATE VIEW body AS SELECT {', '.join(cells)} FROM grid WHERE {inside}"
        )
        short = self._count(f"SELECT count(*) FROM grid WHERE {inside} AND NOT {whole}")
        return [
            f"Took {rows_phrase(short)} with fewer cells than the header for missing: "
            f"{_quote(cells)}."
            for _, cells in self.rows(f"{inside} AND NOT {whole}")
        ]


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _quote(cells: list[str]) -> str:
    text = " | ".join(cells).rstrip(" |")
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def _header(top: list[Row], target: str) -> Row:
    """The first row that is as wide as a table's and names the target. Titles may precede it."""
    usual = sorted(_filled(cells) for _, cells in top)[len(top) // 2]
    wide = [row for row in top if _filled(row[1]) > usual / 2]
    return next((row for row in wide if _names(row, target)), wide[0])


def _names(row: Row, target: str) -> bool:
    return spelling(target) in map(spelling, row[1])


def _footnotes(last_first: list[Row], names: list[str]) -> list[Row]:
    """The last rows that hold only a remark in their first cell."""
    first = next(j for j, name in enumerate(names) if name)
    for count, (_, cells) in enumerate(last_first):
        text = next(filter(None, cells))
        if TOTAL.fullmatch(text):
            remedy = TOTAL_REMEDY.replace("1", str(count + 1))
            raise ValueError(f"The table ends in a row of totals: {_quote(cells)}. {remedy}")
        is_remark = not any(cells[first + 1 :]) and any(map(str.isalpha, text))
        if not is_remark or _filled(names) == 1:
            return last_first[:count]
    return []
