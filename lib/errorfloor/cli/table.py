"""Which column of a file plays which part in the analysis."""

import re
from argparse import Namespace
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import pandas as pd

import errorfloor
from errorfloor.cli.arguments import METHODS
from errorfloor.cli.cells import Cells, decimal_mark
from errorfloor.cli.problems import Log, Problem, flag
from errorfloor.cli.screening import screen_features, screen_rows
from errorfloor.cli.sheet import OPEN_QUOTE, Sheet, rows_phrase, spelling
from errorfloor.core.validation import suggestion
from errorfloor.data.limits import check_size
from errorfloor.reporting.wording import listing

ROLES = ["target", "groups", "time", "weights", "predictions", "folds"]
UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__|__null_dask_index__")  # row labels


@dataclass(frozen=True)
class Table:
    """The columns of an analysis."""

    target: pd.Series
    features: pd.DataFrame
    groups: pd.Series | None = None
    time: pd.Series | None = None
    predictions: pd.Series | None = None
    folds: pd.Series | None = None
    weights: pd.Series | None = None
    by: pd.Series | None = None


def read_table(sheet: Sheet, options: Namespace, log: Log) -> Table:
    """The columns that the options ask for. Those with a problem are logged and left out."""
    marks = (options.thousands or "", decimal_mark(options))
    if marks[0] == marks[1] or not re.fullmatch(r"[ .,_'\u2019\xa0\u202f]?", marks[0]):
        raise ValueError(
            "--thousands takes one mark, such as , . or ' ', which must differ from --decimal."
        )
    notes = list(log.notes)
    roles, features, factors = choose_columns(sheet, options, log)
    if sheet.body.empty:
        raise ValueError(f"{options.file} has a header but no rows.")
    check_size(len(sheet.body), len(features))

    def read(position: int, role: str = "feature") -> pd.Series | None:
        cells = Cells(sheet, position, options, log)
        try:
            if position in factors or role in ("groups", "folds"):
                return cells.labels(role, as_written=position in factors)
            return cells.values(role)
        except Problem as problem:
            log.problems.append(problem)
            return None

    read_features = {position: read(position) for position in features}
    parts = {
        role: read_features[position]
        if role == "by" and position in features
        else read(position, role)
        for role, position in roles.items()
    }
    columns = [column for column in read_features.values() if column is not None]
    special = {role: column for role, column in parts.items() if column is not None}
    for role, column in special.items():
        if not column.count():
            log.refuse(f"{column.name!r}, the column for --{role}, is empty.")
        elif role in ("predictions", "weights") and column.dtype.kind not in "iufb":
            log.refuse(f"{column.name!r}, the column for --{role}, must hold numbers.")
    if "target" not in special or (log.problems and not columns):
        raise log.problems.pop()
    dated = any(column.dtype.kind == "M" for column in [*special.values(), *columns])
    if options.date_format and not dated and not log.problems:
        raise ValueError("--date-format does not apply: no column in use holds dates.")

    if totals := screen_rows(special["target"], columns, sheet, options, log):
        # The labels of those rows are no levels, so the rest is read afresh.
        log.notes[:] = [*notes, log.notes[-1]]
        return read_table(replace(sheet, body=sheet.body.drop(totals)), options, log)
    table = Table(features=screen_features(special["target"], columns, options, log), **special)
    _note_missing(table, options, log)
    return table


def build_model(table: Table, options: Namespace) -> Any:
    """The model that the options ask for. Building it runs the library's own checks."""
    return getattr(errorfloor, METHODS[options.method])(
        table.target,
        table.features,
        groups=table.groups,
        time=table.time,
        gap=options.gap,
        weights=table.weights,
        positive=options.positive,
        independent=options.independent,
        missing=None if options.missing == "keep" else options.missing,
        duplicates=options.duplicates,
        sentinels=options.sentinels,
    )


def choose_columns(
    sheet: Sheet, options: Namespace, log: Log
) -> tuple[dict[str, int], list[int], list[int]]:
    """The positions of the column in each role, of the features, and of the factors."""
    names, unknown = sheet.names, {}
    found: dict[str, list[int]] = {}
    for option in [*ROLES, "by", "features", "exclude", "include", "factor"]:
        wanted = getattr(options, option)
        found[option] = []
        for name in [wanted] if isinstance(wanted, str) else wanted or []:
            try:
                found[option].append(find_column(names, name, flag(option)))
            except ValueError as error:  # it may be on a sheet or in a row that was skipped
                unknown[name] = Problem(" ".join([str(error), *log.notes]))
    if unknown:
        log.problems += unknown.values()
        raise log.problems.pop()
    roles = {role: found[role][0] for role in ROLES if found[role]}
    for first, second in combinations(roles, 2):
        # Leave-one-group-out folds are the groups.
        if roles[first] == roles[second] and (first, second) != ("groups", "folds"):
            raise ValueError(f"{names[roles[first]]!r} cannot be both --{first} and --{second}.")
    features = list(dict.fromkeys(found["features"]))
    if roles["target"] in features:
        raise ValueError(f"{options.target!r} is the target, so it cannot be a feature.")
    if options.features is None:
        others = [j for j in range(len(names)) if j not in {*found["exclude"], *roles.values()}]
        unnamed = [j for j in others if UNNAMED.fullmatch(names[j])]
        hidden = [j for j in others if j in sheet.hidden and j not in unnamed + found["include"]]
        if unnamed:
            places = listing([j + 1 for j in unnamed])
            log.notes.append(f"Columns without a name were left out: number {places}.")
        if hidden:
            include = flag("include", [names[j] for j in hidden])
            log.notes.append(f"Hidden columns were left out; {include} uses them.")
        check_size(0, len(others) - len(unnamed + hidden))
        # Looking the names up refuses those that are repeated.
        features = [find_column(names, names[j], "") for j in others if j not in unnamed + hidden]
    if found["by"]:  # it may play any other part too
        roles["by"] = found["by"][0]
    for unused in set(found["factor"]) - {*features, *roles.values()}:
        raise ValueError(f"--factor names {names[unused]!r}, which is not in use.")
    return roles, features, found["factor"]


def find_column(names: list[str], wanted: str, option: str, kind: str = "column") -> int:
    """The position of a name. Letter case and spacing count only where they tell names apart."""
    found = [j for j, name in enumerate(names) if name == wanted]
    found = found or [j for j, name in enumerate(names) if spelling(name) == spelling(wanted)]
    if len(found) > 1:
        places = listing([j + 1 for j in found])
        raise ValueError(f"Columns {places} are all named {wanted!r}. Give each its own name.")
    if not found:
        raise ValueError(f"There is no {kind} {wanted!r} for {option}.{_hint(names, wanted)}")
    return found[0]


def _hint(names: list[str], wanted: str) -> str:
    listed = listing([repr(name[:60]) for name in names])
    if len(names) == 1 and spelling(wanted) in spelling(names[0]):
        return (
            f" The header was read as the single column {listed}. Give the separator with --sep, "
            f"or look for {OPEN_QUOTE}."
        )
    if names[0] != "1" and pd.to_numeric(pd.Series(names), errors="coerce").notna().mean() >= 0.5:
        return f" The first row holds {listed}. Give --no-header and name the columns by number."
    if "," in wanted and set(wanted.split(",")) <= set(names):
        return " Separate names by spaces, not commas."
    return suggestion(wanted, names) or f" The names are {listed}."


def _note_missing(table: Table, options: Namespace, log: Log) -> None:
    """Say which columns cost rows."""
    parts = [table.target, table.groups, table.time] + [table.features] * (
        options.missing == "drop"
    )
    missing = pd.concat([part.isna() for part in parts if part is not None], axis=1)
    if lost := int(missing.any(axis=1).sum()):
        counts = missing.sum().sort_values(ascending=False)
        where = listing([f"{count:,} in {name!r}" for name, count in counts.items() if count], 6)
        log.notes.append(
            f"Dropped {rows_phrase(lost)} of {len(missing):,} for missing values: {where}."
        )
