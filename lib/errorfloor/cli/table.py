"""Which column of a file plays which part in the analysis."""

import re
import shlex
from argparse import Namespace
from dataclasses import dataclass, field

import duckdb
import numpy as np
import pandas as pd

from errorfloor.cli.cells import Cells, Notation
from errorfloor.cli.files import load
from errorfloor.cli.sheet import OPEN_QUOTE, TOTAL_REMEDY, rows_phrase, spelling
from errorfloor.core.validation import suggestion
from errorfloor.data.limits import check_size
from errorfloor.reporting.wording import listing

ROLES = ["target", "groups", "time", "predictions", "folds"]
UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")  # what pandas and R call row labels


@dataclass(frozen=True)
class Table:
    """The columns of an analysis, and notes on how they were read."""

    source: str
    target: pd.Series
    features: pd.DataFrame
    groups: pd.Series | None = None
    time: pd.Series | None = None
    predictions: pd.Series | None = None
    folds: pd.Series | None = None
    notes: list[str] = field(default_factory=list)


def read_table(options: Namespace) -> Table:
    options.file.stat()  # a missing file is the first thing to say
    notation = Notation.from_options(options)
    with duckdb.connect(config={"temp_directory": ""}) as database:
        database.execute("SET enable_progress_bar = false")
        sheet = load(options, notation.decimal, database)
        notes = list(sheet.notes)
        try:
            roles = _roles(sheet.names, options)
        except ValueError as error:  # the column may be on a sheet or in a row that was skipped
            raise ValueError(" ".join([str(error), *notes])) from error
        features = choose_features(sheet.names, roles, options, notes)
        factors = [find_column(sheet.names, name, "--factor") for name in options.factor or []]
        for unused in set(factors) - {*features, *roles.values()}:
            raise ValueError(f"--factor names {sheet.names[unused]!r}, which is not in use.")
        rows = sheet.body.shape[0]
        if not rows:
            raise ValueError(f"{options.file} has a header but no rows.")
        check_size(rows, len(features))

        def read(position: int, role: str = "feature") -> pd.Series:
            cells = Cells(sheet, position, notation, notes)
            if position in factors or role in ("groups", "folds"):
                return cells.labels(as_written=position in factors)
            if role == "time" and notation.date_format:
                return cells.dates()
            return cells.numbers() if role == "predictions" else cells.values(role == "target")

        special = {role: read(position, role) for role, position in roles.items()}
        for role, column in special.items():
            if not column.count():
                raise ValueError(f"{column.name!r}, the column for --{role}, is empty.")
        columns = [read(position) for position in features]
    if notation.date_format and all(c.dtype.kind != "M" for c in [*special.values(), *columns]):
        raise ValueError("--date-format does not apply: no column in use holds dates.")
    if options.skip_footer is None:
        _refuse_total(special["target"])
    frame = _screen(columns, options.features is not None, notes)
    return Table(options.file.name, features=frame, notes=notes, **special)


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
    if any("\0" in name for name in names):
        return " The file is not UTF-8 text: give its --encoding, such as utf-16-le."
    if pd.to_numeric(pd.Series(names), errors="coerce").notna().mean() >= 0.5:
        return f" The first row holds {listed}. Add a header row, or check --skip-rows."
    if "," in wanted and set(wanted.split(",")) <= set(names):
        return " Separate names by spaces, not commas."
    return suggestion(wanted, names) or f" The names are {listed}."


def _roles(names: list[str], options: Namespace) -> dict[str, int]:
    roles: dict[str, int] = {}
    for role in ROLES:
        if (wanted := getattr(options, role)) is None:
            continue
        position = find_column(names, wanted, f"--{role}")
        for other in roles:
            # Leave-one-group-out folds are the groups.
            if roles[other] == position and (other, role) != ("groups", "folds"):
                raise ValueError(f"{wanted!r} cannot be both --{other} and --{role}.")
        roles[role] = position
    return roles


def choose_features(
    names: list[str], roles: dict[str, int], options: Namespace, notes: list[str]
) -> list[int]:
    if options.features is not None:
        chosen = [find_column(names, name, "--features") for name in options.features]
        if roles["target"] in chosen:
            raise ValueError(f"{options.target!r} is the target, so it cannot be a feature.")
        return list(dict.fromkeys(chosen))
    excluded = {find_column(names, name, "--exclude") for name in options.exclude or []}
    others = [j for j in range(len(names)) if j not in {*excluded, *roles.values()}]
    unnamed = [j for j in others if UNNAMED.fullmatch(names[j])]
    if unnamed:
        places = listing([j + 1 for j in unnamed])
        notes.append(f"Columns without a name were left out: number {places}.")
    named = [j for j in others if j not in unnamed]
    check_size(0, len(named))
    return [find_column(names, names[j], "--features") for j in named]  # refuses repeated names


def _refuse_total(target: pd.Series) -> None:
    if target.dtype.kind not in "iuf" or target.count() < 10:
        return
    last, others = target.iloc[-1], target.iloc[:-1].dropna()
    if pd.notna(last) and abs(last - others.sum()) < 1e-3 * (abs(last) - 2 * others.abs().max()):
        raise ValueError(
            f"The last row looks like a row of totals: its {target.name!r}, {last:g}, is the sum "
            f"of all the others. {TOTAL_REMEDY}"
        )


def _screen(columns: list[pd.Series], chosen: bool, notes: list[str]) -> pd.DataFrame:
    """The features, with a word on those that the user may not have meant."""
    kept = []
    for column in columns:
        name = str(column.name)
        if not chosen and not column.count():
            notes.append(f"{name!r} is empty, so it was left out.")
            continue
        kept.append(column)
        if not chosen and column.dtype.kind in "iuf" and _counts_rows(column):
            notes.append(
                f"{name!r} counts the rows and was used as a feature. If it is only a row number, "
                f"give --exclude {shlex.quote(name)}; if it is time, give it as --time."
            )
    if not kept:
        raise ValueError("There is no column left to predict the target from.")
    factors = [
        f"{column.name} ({column.nunique():,} levels)"
        for column in kept
        if isinstance(column.dtype, pd.CategoricalDtype)
    ]
    if factors:
        notes.append(f"Read as labels: {listing(factors)}.")
    return pd.concat(kept, axis=1)


def _counts_rows(column: pd.Series) -> bool:
    return bool((np.diff(column.to_numpy(float, na_value=np.nan)) == 1).all())


def describe_missing(table: Table, drop_any_share: bool) -> list[str]:
    """Which columns cost rows. One nearly empty column must not quietly take most of them."""
    parts = [table.target, table.features, table.groups, table.time]
    missing = pd.concat([part.isna() for part in parts if part is not None], axis=1)
    lost, counts = int(missing.any(axis=1).sum()), missing.sum().sort_values(ascending=False)
    if not lost:
        return []
    where = listing([f"{count:,} in {name!r}" for name, count in counts.items() if count], 6)
    found = f"{rows_phrase(lost)} of {len(missing):,} for missing values: {where}"
    if lost > len(missing) / 2 and not drop_any_share:
        raise ValueError(
            f"This would drop {found}. Leave the emptiest columns out with --exclude, or accept "
            "the loss with --missing drop."
        )
    return [f"Dropped {found}."]
