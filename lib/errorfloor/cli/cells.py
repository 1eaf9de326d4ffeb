"""One column of cells, as numbers, dates or labels. What could be two of them is refused."""

import re
import warnings
from argparse import Namespace
from collections.abc import Iterable
from datetime import time, timedelta
from numbers import Number

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from errorfloor.cli.problems import Log, Problem, flag
from errorfloor.cli.sheet import BLANKS, UNCOMPUTED, Sheet, spelling
from errorfloor.data.columns import DATE_TEXT, FEW_LEVELS

MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null"]
DIGITS = r"[-+]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?"
AMOUNT = rf"[-(<>='\"]{{0,2}}\s*[$€£¥]?\s*{DIGITS}\s*[%$€£¥)\"-]?"
AMOUNT_WITH_UNIT = rf"([a-z]{{3}}\s)?{AMOUNT}\s*[^\d\s]{{0,6}}"
CURRENCY = r"[$€£¥]|^[A-Z]{3}(?= )"
UNIT = rf" ?({CURRENCY}|(?:(?<=\d)|(?<=\d ))[^\d\s.,()'\"-]{{1,6}}$) ?"
TEXT = "string[pyarrow]"
PADDED = r"0\d\d+"
MARKS = [(".", ","), (",", None), (",", "."), (".", " "), (",", " "), (".", "'")]
TYPESET = str.maketrans("\u2212\xa0\u202f\u2019", "-  '")
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = (
    rf"{DATE_TEXT}|\d{{4}}[-/](0\d|1[012])|\d{{4}}\.\d\d\.\d\d|\d\d?[-/.]\d\d?[-/.]\d\d( \d.*)?"
    rf"|(\w+,? )?(\d\d?\.?[- ]?)?{MONTH}[- ]?\d.*|\d\d?:\d\d.*"
)


def decimal_mark(options: Namespace) -> str:
    return options.decimal or ("," if options.thousands == "." else ".")


def is_plain(cells: str) -> bool:
    """Whether lines hold only numbers, whose spelling tells nothing that their values do not."""
    text = [cell for cell in cells.lower().split() if cell not in MISSING]
    numbers = all(map(re.compile(f"(?!{PADDED}$){DIGITS}").fullmatch, text))
    return bool(text) and numbers and not _dots_may_group(text)


class Cells:
    """A column of a sheet. Each distinct cell is judged once; results are indexed by data row."""

    def __init__(self, sheet: Sheet, position: int, options: Namespace, log: Log) -> None:
        self.sheet, self.options, self.log = sheet, options, log
        self.cells, self.name = sheet.body[position], sheet.names[position]
        self.na = [word.removeprefix(f"{self.name}=").strip().lower() for word in options.na]
        self._as_labels = f"If the column holds labels, give {flag('factor', self.name)}."

    def values(self, role: str) -> pd.Series:
        """Numbers or dates if that is what most cells hold, and otherwise labels."""
        dated = role == "time" and self.options.date_format
        if self.cells.dtype.kind in "bmM" or (self.cells.dtype.kind in "iuf" and not dated):
            return self._without_codes(self.cells.rename(self.name))
        if isinstance(self.cells.dtype, pd.CategoricalDtype):
            return self.labels(role, as_written=True)
        cells = self._distinct(MISSING)
        typed = cells.map(lambda cell: isinstance(cell, Number) and not isinstance(cell, bool))
        typed = typed.astype(bool)
        if dated:
            return self._dates(cells.mask(typed, cells[typed].map("{:.0f}".format)))
        text = cells[~typed].map(lambda cell: str(cell).translate(TYPESET)).astype(TEXT)
        numbers = self._parse(text).reindex(cells.index).fillna(cells[typed].astype(float))
        words = text[numbers[~typed].isna()]
        if words.empty:
            self._check_spelling(text, numbers, role)
            return self._without_codes(self._spread(numbers))
        counts = pd.Series(np.bincount(self.codes + 1)[1:])[cells.index]
        if _matches(words, DATE).mean() > 0.5 and counts[words.index].sum() > counts.sum() / 2:
            return self._dates(cells)
        labels = words.index[
            ~_matches(words, AMOUNT_WITH_UNIT if len(words) > FEW_LEVELS else AMOUNT)
        ]
        if min(len(labels) / len(cells), counts[labels].sum() / counts.sum()) >= 0.5:
            return self.labels(role)
        return self._without_codes(self._spread(numbers.fillna(self._amounts(words, numbers))))

    def labels(self, role: str, as_written: bool = False) -> pd.Series:
        """Unless `as_written`, labels that differ only in letter case or spacing are one."""
        # In a text file, or in a target that was typed into a sheet, NA means a missing label.
        literal = self.sheet.kind == "typed" or (self.sheet.kind == "xlsx" and role != "target")
        text = self._distinct([""] if as_written or literal else MISSING).map(str)
        ordered = sorted(set(text), key=lambda label: (spelling(label), label))
        first: dict[str, str] = {}
        merged = {
            each: first.setdefault(each if as_written else spelling(each), each) for each in ordered
        }
        for label, twin in [pair for pair in merged.items() if pair[0] != pair[1]][:1]:
            found = f"Column {self.name!r} has labels that differ only in case or spacing"
            found += f", such as {twin!r} and {label!r}."
            keep = f"{flag('factor', self.name)} keeps them apart."
            if max(map(len, ordered)) <= 2:  # codes such as the genotypes AA, Aa and aa
                raise Problem(
                    f"{found} If they mean the same, spell them alike; {keep}", factor=[self.name]
                )
            self.log.notes.append(f"{found} They were merged; {keep}")
        return self._spread(text.map(merged).astype(pd.CategoricalDtype(list(first.values()))))

    def _distinct(self, missing: list[str]) -> pd.Series:
        """The cells that are not missing, trimmed, and indexed by their value in `self.codes`."""
        if any(
            isinstance(cell, np.ndarray | list | dict | bytes)
            for cell in self.cells.dropna().head(1)
        ):
            raise Problem(
                f"Column {self.name!r} holds nested or binary data: leave it out.",
                exclude=[self.name],
            )
        self.codes, distinct = pd.factorize(self.cells)
        cells = {
            code: cell.strip(BLANKS) if isinstance(cell, str) else cell
            for code, cell in enumerate(distinct.tolist())
        }
        if UNCOMPUTED in cells.values():
            raise Problem(
                f"Column {self.name!r} holds formulas that were saved without their values. "
                "Open the file in a spreadsheet program and save it again."
            )
        absent = {*missing, *self.na}
        return pd.Series(
            {k: c for k, c in cells.items() if str(c).lower() not in absent}, dtype=object
        )

    def _spread(self, distinct: pd.Series) -> pd.Series:
        return distinct.reindex(self.codes).set_axis(self.cells.index).rename(self.name)

    def _found(self, cells: pd.Series) -> str:
        row = self.cells.index[np.argmax(self.codes == cells.index[0])]
        return f"Column {self.name!r} has {str(cells.iloc[0])!r} in data row {row:,}"

    def _parse(self, text: pd.Series, marks: tuple[str, str | None] | None = None) -> pd.Series:
        """Numbers, or NaN. A thousands mark needs three digits after it, so 28,56 is not 2856."""
        decimal, thousands = marks or (decimal_mark(self.options), self.options.thousands)
        thousands = (thousands or "").translate(TYPESET)
        whole = rf"(\d+|[1-9]\d?\d?([{thousands}]\d\d\d)+)" if thousands else r"\d+"
        number = rf"[-+]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)"
        valid = text[_matches(text, number)].str.replace(thousands or "_", "")
        return valid.str.replace(decimal, ".").astype(float).reindex(text.index)

    def _without_codes(self, column: pd.Series) -> pd.Series:
        """The column with --na=-999 applied to -999.0 too."""
        codes = pd.to_numeric(pd.Series([word.replace(",", ".") for word in self.na]), "coerce")
        return column.mask(column.isin(codes)) if self.na and column.dtype.kind in "iuf" else column

    def _check_spelling(self, text: pd.Series, numbers: pd.Series, role: str) -> None:
        if _matches(text, PADDED).any():
            self.log.notes.append(
                f"{self.name!r} has leading zeros, and was read as numbers. {self._as_labels}"
            )
        if self.options.decimal or self.options.thousands or not _dots_may_group(text):
            return
        # Among 850 and 990, is 1.200 a little above 1 or a thousand times that?
        dotted = text[text.str.contains(".", regex=False)]
        if 100 <= numbers.drop(dotted.index).abs().max() < 1000:
            raise Problem(
                f"{self._found(dotted)}, where the dot may mark thousands or decimals. "
                "Give --thousands . or --decimal . to say which.",
                thousands=".",
            )
        if role == "target":
            self.log.notes.append(
                f"{self._found(dotted)}, read as a decimal. For thousands, give --thousands ."
            )

    def _amounts(self, words: pd.Series, numbers: pd.Series) -> pd.Series:
        """The words among numbers, as numbers if one unit is all that sets them apart."""
        bare, units = words, set(words.astype(object).str.extract(UNIT)[0].dropna())
        # Beside 5%, a bare 0.05 may be in another unit; beside $5 it is not.
        if len(units) == 1 and (re.match(CURRENCY, f"{min(units)} ") or not numbers.any()):
            bare = words.astype(object).str.replace(UNIT, "", regex=True).astype(TEXT)
            self.log.notes.append(f"{self.name!r} was read without its unit, {min(units)}.")
        amounts = self._parse(bare)
        if amounts.isna().any():
            raise self._not_numbers(words[amounts.isna()], bare)
        return amounts

    def _not_numbers(self, words: pd.Series, bare: pd.Series) -> Problem:
        strays, marked = words[_matches(words, r"\D+|#.*")], bare[_matches(bare, DIGITS)]
        found = f"{self._found(strays if len(strays) else words)}, which is not a number."
        row = self.sheet.body.iloc[0]
        if self.codes[0] in words.index and not any(re.fullmatch(DIGITS, str(c)) for c in row):
            remedy = "If that row holds units or a second header, give --drop-rows."
            return Problem(f"{found} {remedy}", drop_rows=[row.name])
        if len(strays):
            remedy = (
                f"Correct it, or give {flag('na', strays.iloc[0])} if it means a missing value."
            )
            fix = {"na": [f"{self.name}={word}" for word in strays]} if len(strays) <= 5 else {}
            return Problem(f"{found} {remedy} {self._as_labels}", **fix)
        for marks in MARKS if len(marked) == len(bare) else []:
            if self._parse(marked, marks).notna().all():
                return Problem(
                    f"{found} Give the file's marks: --decimal , for 1234,5; --thousands , for "
                    "1,234.5; --thousands . for 1.234,5; --thousands ' ' for 1 234.",
                    decimal=marks[0],
                    thousands=marks[1],
                )
        remedy = "Save the column as plain numbers such as -1234.5, in one unit."
        fix = {"factor": [self.name]} if self.codes.max() < FEW_LEVELS else {}  # such as <40, >60
        return Problem(f"{found} {remedy} {self._as_labels}", **fix)

    def _dates(self, cells: pd.Series) -> pd.Series:
        if all(isinstance(cell, time | timedelta) for cell in cells):  # typed times of day
            return self._spread(pd.to_timedelta(cells.map(str)))
        given = self.options.date_format
        dates = pd.to_datetime(cells, format=given or "ISO8601", errors="coerce", utc=True)
        if (wrong := cells[dates.isna()]).empty:
            return self._spread(dates)
        with warnings.catch_warnings(action="ignore"):  # that the day does not come first
            forms = [guess_datetime_format(str(wrong.iloc[0]), first) for first in (True, False)]
        forms = [
            f
            for f in forms
            if f and pd.to_datetime(cells, format=f, errors="coerce", utc=True).notna().all()
        ]
        raise Problem(
            f"{self._found(wrong)}, which is not a date in the form {given or '2024-01-31'}. "
            "Correct the cell, give the form with --date-format (such as %d/%m/%Y or %m/%d/%Y), "
            f"or leave the column out. {self._as_labels}",
            **({"date_format": forms[0]} if forms and not given else {}),
        )


def _matches(text: pd.Series, pattern: str) -> pd.Series:
    return text.str.fullmatch(f"(?:{pattern})", case=False).astype(bool)


def _dots_may_group(text: Iterable[str]) -> bool:
    """Whether there are dots, and each could mark thousands."""
    dotted = [cell for cell in text if "." in cell]
    return bool(dotted) and all(re.fullmatch(r"-?[1-9]\d?\d?\.\d\d\d", cell) for cell in dotted)
