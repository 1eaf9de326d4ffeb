"""One column of text, as numbers, dates or labels. What could be two of them is refused."""

import re
import shlex
from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pandas as pd

from errorfloor.cli.sheet import BLANKS, Sheet, spelling
from errorfloor.data.columns import DATE_TEXT, FEW_LEVELS

MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null"]
MARKED_DIGITS = r"[-+\u2212]?[.,]?\d[\d.,'\u2019\s]*(e[-+]?\d+)?"
AMOUNT = rf"[-(<>='\"]{{0,2}}\s*[$€£¥]?\s*{MARKED_DIGITS}\s*[%$€£¥)\"-]?"
AMOUNT_WITH_UNIT = rf"([a-z]{{3}}\s)?{AMOUNT}\s*[^\d\s]{{0,6}}"
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = "|".join(
    [
        DATE_TEXT,
        r"\d{4}[-/](0\d|1[012])|\d{4}\.\d\d\.\d\d|\d\d?[-/.]\d\d?[-/.]\d\d( \d.*)?",
        rf"(\w+,? )?(\d\d?\.?[- ]?)?{MONTH}[- ]?\d.*",
        r"\d\d?:\d\d.*",
    ]
)


@dataclass(frozen=True)
class Notation:
    """How a file writes its values."""

    decimal: str
    thousands: str
    marks_given: bool
    missing: list[str]
    date_format: str | None

    @classmethod
    def from_options(cls, options: Namespace) -> "Notation":
        thousands = options.thousands or ""
        decimal = options.decimal or ("," if thousands == "." else ".")
        if thousands == decimal or len(thousands) > 1 or thousands.isalnum():
            raise ValueError("--thousands takes one mark, which must differ from --decimal.")
        missing = [*MISSING, *(word.strip().lower() for word in options.na or [])]
        given = bool(options.decimal or thousands)
        return cls(decimal, thousands, given, missing, options.date_format)

    @property
    def number(self) -> str:
        """A thousands mark must be followed by three digits, so 28,56 is never 2856."""
        point, whole = f"[{self.decimal}]", r"\d+"
        if self.thousands:
            whole = rf"(\d+|[1-9]\d?\d?(\x{{{ord(self.thousands):x}}}\d\d\d)+)"
        return rf"(?i)[-+]?(({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?|inf|infinity)"


class Cells:
    """A column of a sheet. Its methods return a Series indexed by data row, from 1."""

    def __init__(self, sheet: Sheet, position: int, notation: Notation, notes: list[str]) -> None:
        self.sheet, self.notation, self.notes = sheet, notation, notes
        self.position, self.name = position, sheet.names[position]
        self._as_labels = f"If the column holds labels, give --factor {shlex.quote(self.name)}."

    def values(self, unit_matters: bool = False) -> pd.Series:
        """Numbers or dates if that is what most cells hold, and otherwise labels."""
        kind = self.sheet.body.types[self.position].id
        if kind != "varchar":
            return self._typed(kind)
        cells = self._numbers()
        numbers, words = cells["number"].rename(self.name), cells["word"].dropna()
        if words.empty:
            self._check_dots(cells, unit_matters)
            if cells["padded"].any():
                self.notes.append(
                    f"{self.name!r} has leading zeros, and was read as numbers. {self._as_labels}"
                )
            return self._without_codes(numbers)
        distinct = pd.Series(words.unique(), dtype=object)
        if _matches(distinct, DATE).mean() > 0.5 and len(words) > numbers.count():
            return self.dates()
        many = len(distinct) > FEW_LEVELS
        amounts = distinct[_matches(distinct, AMOUNT_WITH_UNIT if many else AMOUNT)]
        by_rows = (numbers.count() + words.isin(amounts).sum()) / (numbers.count() + len(words))
        by_values = (numbers.nunique() + len(amounts)) / (numbers.nunique() + len(distinct))
        if max(by_rows, by_values) > 0.5:
            raise ValueError(self._not_a_number(words))
        return self.labels()

    def numbers(self) -> pd.Series:
        values = self.values()
        if values.dtype.kind not in "iufb":
            row = values.first_valid_index()
            raise ValueError(f"{self._cell(row, str(values[row]))}, and it must hold numbers.")
        return values

    def dates(self) -> pd.Series:
        text, given = self.text(), self.notation.date_format
        dates = pd.to_datetime(text, format=given or "ISO8601", errors="coerce", utc=True)
        for row, cell in text[dates.isna()].dropna().head(1).items():
            raise ValueError(
                f"{self._cell(row, cell)}, which is not a date in the form {given or '2024-01-31'}."
                " Correct the cell, give the form with --date-format (such as %d/%m/%Y or "
                f"%m/%d/%Y), or leave the column out. {self._as_labels}"
            )
        return dates

    def labels(self, as_written: bool = False) -> pd.Series:
        """Unless `as_written`, labels that differ only in letter case or spacing are one."""
        text = self.text()
        ordered = sorted(text.dropna().unique(), key=lambda label: (spelling(label), label))
        first: dict[str, str] = {}
        merged = {
            label: first.setdefault(label if as_written else spelling(label), label)
            for label in ordered
        }
        twins = [(label, twin) for label, twin in merged.items() if label != twin]
        for label, twin in twins[:1]:
            found = f"Column {self.name!r} has labels that differ only in case or spacing"
            found += f", such as {twin!r} and {label!r}."
            keep = f"--factor {shlex.quote(self.name)} keeps them apart."
            if max(map(len, ordered)) <= 2:  # codes such as the genotypes AA, Aa and aa
                raise ValueError(f"{found} If they mean the same, spell them alike; {keep}")
            self.notes.append(f"{found} They were merged; {keep}")
        return text.map(merged).astype(pd.CategoricalDtype(list(first.values())))

    def text(self) -> pd.Series:
        return self._query("SELECT text FROM cells")["text"].rename(self.name)

    def _typed(self, kind: str) -> pd.Series:
        if kind in ("list", "array", "struct", "map", "blob"):
            raise ValueError(f"Column {self.name!r} holds nested or binary data: leave it out.")
        values = self.sheet.body.project(f"c{self.position}").df().iloc[:, 0]
        values.index += 1
        values.name = self.name
        return self._without_codes(values) if values.dtype.kind in "iuf" else values

    def _without_codes(self, numbers: pd.Series) -> pd.Series:
        """Apply --na=-999 to -999.0 too, and point out such a code if it was not given."""
        numbers = numbers.mask(numbers.isin(pd.to_numeric(self.notation.missing, "coerce")))
        for code in {numbers.min(), numbers.max()} if numbers.count() else ():
            if re.fullmatch("-?99+", f"{code:.15g}"):
                others = numbers[numbers != code].dropna()
                if others.nunique() > 1 and abs(code - others.median()) > 3 * np.ptp(others):
                    self.notes.append(
                        f"{self.name!r} holds {code:.0f}, far from its other values, and it was "
                        f"used as a number. If it means a missing value, give --na={code:.0f}."
                    )
        return numbers

    def _query(self, select: str, **values: str) -> pd.DataFrame:
        column = f"c{self.position}::VARCHAR"
        cells = f"""
            SELECT if(list_contains($missing, lower(bare)), NULL, bare) AS text
            FROM (SELECT regexp_replace({column}, $edges, '', 'g') AS bare FROM body)
        """
        shared = {"edges": f"^[{BLANKS}]+|[{BLANKS}]+$", "missing": self.notation.missing}
        frame = self.sheet.database.execute(
            f"WITH cells AS ({cells}) {select}", shared | values
        ).df()
        frame.index += 1
        return frame

    def _numbers(self) -> pd.DataFrame:
        """Only the cells that are not numbers leave DuckDB as text, which keeps this fast."""
        return self._query(
            r"""
            SELECT
                if(regexp_full_match(plain, $number),
                   try_cast(replace(replace(plain, $thousands, ''), $decimal, '.') AS DOUBLE),
                   NULL) AS number,
                if(number IS NULL, text, NULL) AS word,
                coalesce(regexp_full_match(plain, '-?[1-9]\d?\d?\.\d\d\d'), false) AS thousands,
                coalesce(regexp_full_match(plain, '0\d\d+'), false) AS padded,
                coalesce(contains(plain, '.'), false) AS dotted
            FROM (SELECT text, replace(replace(replace(text, chr(8722), '-'), chr(160), ' '),
                                       chr(8239), ' ') AS plain FROM cells)
            """,
            number=self.notation.number,
            thousands=self.notation.thousands,
            decimal=self.notation.decimal,
        )

    def _check_dots(self, cells: pd.DataFrame, unit_matters: bool) -> None:
        """Among 850 and 990, is 1.200 a little above 1 or a thousand times that?"""
        dotted = cells["dotted"]
        if self.notation.marks_given or not dotted.any() or not cells["thousands"][dotted].all():
            return
        row = dotted.idxmax()
        found = self._cell(row, f"{cells['number'][row]:.3f}")
        if 100 <= np.abs(cells["number"][~dotted]).max() < 1000:
            raise ValueError(
                f"{found}, where the dot may mark thousands or decimals. "
                "Give --thousands . or --decimal . to say which."
            )
        if unit_matters:
            self.notes.append(f"{found}, read as a decimal. For thousands, give --thousands .")

    def _cell(self, row: object, text: str) -> str:
        return f"Column {self.name!r} has {text!r} in data row {row:,}"

    def _not_a_number(self, words: pd.Series) -> str:
        word = words.iloc[0]
        remedy = f"Correct it, or give --na={shlex.quote(word)} if it means a missing value."
        if re.fullmatch(MARKED_DIGITS, word, re.IGNORECASE) and re.search("[0-9]", word):
            remedy = (
                "Give the file's marks: --decimal , for 1234,5; --thousands , for 1,234.5; "
                "--thousands . for 1.234,5; --thousands ' ' for 1 234."
            )
        elif word == self.name:
            remedy = "Remove the repeated header."
        elif re.fullmatch(AMOUNT_WITH_UNIT, word, re.IGNORECASE):
            remedy = "Save the column as plain numbers such as -1234.5, without units."
        elif list(words.index) == [1]:
            remedy += " If that row holds units or a second header, remove it."
        others = "" if len(words) == 1 else f" (nor are {len(words) - 1:,} other cells)"
        found = f"{self._cell(words.index[0], word)}, which is not a number{others}."
        return f"{found} {remedy} {self._as_labels}"


def _matches(words: pd.Series, pattern: str) -> pd.Series:
    return words.str.fullmatch(pattern, case=False).astype(bool)
