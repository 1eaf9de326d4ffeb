"""One sheet of an xlsx workbook, as its user sees it."""

from argparse import Namespace
from typing import Any

import pandas as pd

from errorfloor.cli.problems import Log
from errorfloor.cli.sheet import HEAD, UNCOMPUTED, Sheet, cut_body, find_header, rows_phrase
from errorfloor.core.validation import suggestion
from errorfloor.reporting.wording import listing


def read_workbook(values: Any, formulas: Any, options: Namespace, log: Log) -> Sheet:
    """The table in an openpyxl workbook, opened once for its values and once for its formulas."""
    sheet = _choose_sheet(values, options, log)
    rows = [[_value(cell) for cell in row] for row in sheet.rows]
    if any(None in row for row in rows):
        for cell in (cell for row in formulas[sheet.title].rows for cell in row):
            # A formula that gave empty text has another type than "n".
            if cell.data_type == "f" and (shown := sheet[cell.coordinate]).data_type == "n":
                rows[cell.row - 1][cell.column - 1] = (
                    UNCOMPUTED if shown.value is None else shown.value
                )
    for merged in sheet.merged_cells.ranges:  # only downwards, so that a title stays one cell
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]

    skipped = options.skip_rows or 0
    top = [["" if cell is None else str(cell) for cell in row] for row in rows[skipped:][:HEAD]]
    first, names = find_header(top, options, log)
    body = pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype=object).iloc[skipped + first :]
    hidden = body.index.intersection([n for n, row in sheet.row_dimensions.items() if row.hidden])
    if len(hidden) and options.hidden_rows is None:
        log.refuse(
            f"The sheet has {rows_phrase(len(hidden))} hidden or filtered out, from row "
            f"{hidden.min()} on. Say whether they are data, with --hidden-rows keep or drop.",
            hidden_rows="drop",
        )
    if len(hidden) and options.hidden_rows != "keep":
        log.notes.append(f"Skipped {rows_phrase(len(hidden))} that the sheet hides.")
        body = body.drop(hidden)
    names += [""] * (max(body.columns[body.notna().any()], default=0) + 1 - len(names))
    spans = [span for span in sheet.column_dimensions.values() if span.hidden]
    columns = [j for span in spans for j in range(span.min - 1, span.max)]
    return Sheet(names, cut_body(names, body, {}, options, log), "xlsx", columns)


def _choose_sheet(workbook: Any, options: Namespace, log: Log) -> Any:
    names = [sheet.title for sheet in workbook.worksheets]
    visible = [name for name in names if workbook[name].sheet_state == "visible"]
    name = options.sheet or (visible or names)[0]
    listed = f"The sheets are {listing([repr(name) for name in names])}."
    if name not in names:
        raise ValueError(f"{options.file} has no sheet {name!r}.{suggestion(name, names)} {listed}")
    if not options.sheet and len(names) > 1:
        log.notes.append(f"Only the sheet {name!r} was read; --sheet chooses another. {listed}")
    return workbook[name]


def _value(cell: Any) -> Any:
    """A cell's value, with truth values as words: pandas would take True for 1."""
    return str(cell.value) if cell.data_type == "b" else cell.value
