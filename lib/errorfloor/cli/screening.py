"""Rows and columns of a file that are not data, and what the command does about each."""

from argparse import Namespace

import numpy as np
import pandas as pd

from errorfloor.cli.problems import Log, flag
from errorfloor.cli.sheet import Sheet, quote, rows_phrase, spelling
from errorfloor.cli.totals import summary_rows
from errorfloor.data.artefacts import counts_rows, follows_order, rounding_step
from errorfloor.data.leaks import computed_from
from errorfloor.reporting.wording import listing


def screen_rows(
    target: pd.Series, features: list[pd.Series], sheet: Sheet, options: Namespace, log: Log
) -> list[int]:
    """The rows to leave out as sums or averages of others."""
    if options.totals == "keep" or (options.totals is None and options.skip_footer == 0):
        return []
    if rows := target.index[summary_rows(target, features)].tolist():
        found = f"data row {listing(rows, 6)}, such as {quote(sheet.body.loc[rows[0]])}"
        log.notes.append(f"Skipped {rows_phrase(len(rows))} of sums or averages: {found}.")
        if options.totals is None:
            log.refuse(
                f"Some rows are sums or averages of others: {found}. Leave them out with "
                "--totals drop, or give --totals keep if they are data.",
                totals="drop",
            )
    return rows


def screen_features(
    target: pd.Series, columns: list[pd.Series], options: Namespace, log: Log
) -> pd.DataFrame:
    """The features to use. Those that the options name are taken at their word."""
    named = {spelling(name) for name in [*(options.features or []), *options.include]}
    y = _numbers(target)
    kept = {}
    for column in columns:
        name = str(column.name)
        if spelling(name) in named or _is_data(column, y, len(columns) == 1, log):
            kept[name] = column
    if not kept:
        raise ValueError("There is no column left to predict the target from.")
    labels = {
        name: f"{name} ({len(column.cat.categories):,} levels)"
        for name, column in kept.items()
        if column.dtype == "category"
    }
    if labels:
        log.notes.append(f"Read as labels: {listing(list(labels.values()))}.")

    names = list(kept)
    leak = computed_from(
        y, [_numbers(kept[name]) for name in names], [name in labels for name in names]
    )
    involved = [names[j] for j in leak]
    if involved and len(names) > 1 and named.isdisjoint(map(spelling, involved)):
        # What was computed tends to have the most decimals, and to be added last.
        suspect = min(involved[::-1], key=lambda name: min(1, rounding_step(_numbers(kept[name]))))
        log.refuse(
            f"{target.name!r} can be worked out from {listing(list(map(repr, involved)))}, so the "
            "floor would be far too low. Leave out whatever was computed from the target with "
            f"--exclude, or give {flag('include', suspect)} if it is known beforehand.",
            exclude=[suspect],
        )
    return pd.concat(kept.values(), axis=1)


def _is_data(column: pd.Series, y: np.ndarray, is_alone: bool, log: Log) -> bool:
    name = str(column.name)
    if not column.count():
        log.notes.append(f"{name!r} is empty, so it was left out.")
        return False
    if is_alone or column.dtype.kind not in "iuf" or not counts_rows(counter := _numbers(column)):
        return True
    order = follows_order(y[np.argsort(counter)])
    # A count that starts elsewhere, as years do, is a feature unless it ranks the target.
    if order != "sorted" and column.min() not in (0, 1):
        return True
    if order == "none":
        log.notes.append(
            f"{name!r} only counts the rows, so it was left out; {flag('include', name)} uses it."
        )
    else:
        log.refuse(
            f"{name!r} counts the rows, whose order tells about the target. If it is a row number, "
            f"leave it out with --exclude; if it is time, give it as --time; if it is a feature, "
            f"give {flag('include', name)}.",
            exclude=[name],
        )
    return False


def _numbers(column: pd.Series) -> np.ndarray:
    """Numbers or the codes of labels, and NaN for what is missing or neither."""
    if column.dtype == "category":
        column = column.cat.codes.where(column.notna())
    if column.dtype.kind not in "iufb":
        return np.full(len(column), np.nan)
    return column.to_numpy(float, na_value=np.nan)
