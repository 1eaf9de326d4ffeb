"""The table of `FloorResults.by` as a record and as a summary, and its labels in words."""

import numpy as np
import pandas as pd

from errorfloor.core.records import Record, plain
from errorfloor.reporting.document import Cell, Summary, Table
from errorfloor.reporting.wording import percent

OTHERS, MISSING = "(all others)", "(missing)"


def segment_words(label: object) -> str:
    """A level as it is, and a range as "up to 5", "5 to 8" or "over 8"."""
    if isinstance(label, pd.Interval):
        low, high = segment_words(label.left), segment_words(label.right)
        if label.left == -np.inf:
            return f"up to {high}"
        return f"over {low}" if label.right == np.inf else f"{low} to {high}"
    if isinstance(label, pd.Timestamp):
        return str(label.date() if label == label.normalize() else label)
    if isinstance(label, bool) or not isinstance(label, int | float):
        return str(label)
    return f"{label:,.15g}" if abs(label) >= 1e4 else f"{label:.15g}"  # a year takes no comma


def segment_record(table: pd.DataFrame, response: str, alpha: float) -> Record:
    """`table` as JSON data."""
    rows = table.rename(index=segment_words).rename_axis("segment").reset_index()
    about = {"response": response, "feature": table.index.name, "alpha": alpha}
    return dict(plain(about | {"segments": rows.to_dict("records")}))


def segment_summary(record: Record) -> Summary:
    """Lay out `segment_record`."""
    model = [key for key in ("mse", "room") if key in record["segments"][0]]
    rows: list[list[Cell]] = [
        [
            row["segment"],
            f"{row['nobs']:,}",
            row["floor"],
            None if row["ci_lower"] is None else [row["ci_lower"], row["ci_upper"]],
            *(row[key] for key in model),
        ]
        for row in record["segments"]
    ]
    header = [record["feature"], "Rows", "Floor (MSE)", f"{percent(1 - record['alpha'])} interval"]
    header += ["Model's MSE", "Room"][: len(model)]
    note = (
        "Each floor is that of all the features, on the rows of one segment. A range includes its "
        "upper end. Each interval holds for its own segment, not for all at once."
    )
    title = f"Error floor of {record['response']} by {record['feature']}"
    return Summary(title, [Table(rows, header), note])
