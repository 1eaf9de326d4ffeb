"""`errorfloor report`."""

import json
import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from errorfloor.cli.files import load, read_bytes
from errorfloor.cli.output import check_destination, choose_format, write
from errorfloor.cli.problems import Log, flag, with_all_problems
from errorfloor.cli.table import Table, build_model, find_column, read_table
from errorfloor.core.parallel import show_progress
from errorfloor.core.validation import check_alpha, check_jobs, check_positive
from errorfloor.data.encoding import DataWarning
from errorfloor.reporting.findings import Findings
from errorfloor.reporting.page import html_page

EXCLUSIVE = [("features", "exclude"), ("test_drop", "test_keep")]
NEEDS = {
    "gap": ["time"],
    "folds": ["predictions"],
    "margin": ["test_drop", "test_keep", "predictions"],
}


def run(options: Namespace) -> None:
    _check_options(options)
    form = choose_format(options)
    check_destination(options.output, options.file)
    if options.file.is_dir():
        report = render(lambda: _analyse_folder(options, form), options, form)
    elif options.scheduler is not None:
        raise ValueError(f"--scheduler needs a folder of Parquet files, not {options.file}.")
    else:
        source = "standard input" if str(options.file) == "-" else options.file.name
        read = partial(read_bytes, options.file)
        report = render(lambda: analyse(read, source, options, form), options, form)
    write(report, options.output, form)


def render(find: Callable[[], Findings], options: Namespace, form: str) -> str:
    """The findings of an analysis, as the text of a report."""
    if form != "html" and (options.title or options.units):
        raise ValueError("--title and --units are for an HTML page. Give -o report.html.")
    with show_progress(), warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # each is also a note in the report
        findings = find()
        if form == "html":
            return html_page(findings, title=options.title, units=options.units)
    if form == "json":
        return json.dumps(findings.to_dict(), indent=2, allow_nan=False)
    return "\n\n".join(getattr(summary, f"as_{form}")() for summary in findings.summaries())


def _check_options(options: Namespace) -> None:
    given = {name for name, value in vars(options).items() if value is not None}
    for first, second in EXCLUSIVE:
        if {first, second} <= given:
            raise ValueError(f"Give {flag(first)} or {flag(second)}, not both.")
    for name, needed in NEEDS.items():
        if name in given and given.isdisjoint(needed):
            raise ValueError(f"{flag(name)} needs {' or '.join(map(flag, needed))}.")
    check_alpha(options.alpha)
    check_jobs(options.jobs)
    if options.margin is not None:
        check_positive("margin", options.margin)


def _prepare(data: bytes, options: Namespace, log: Log) -> tuple[Table, Any, list[str]]:
    """The table, its model and the notes on reading it. Whatever the data lack shows here."""
    table = read_table(load(data, options, log), options, log)
    if any(problem.fix for problem in log.problems):  # it is judged once they are fixed
        return table, None, log.notes
    return table, build_model(table, options), log.notes


def analyse(read: Callable[[], bytes], source: str, options: Namespace, form: str) -> Findings:
    """The fit and the tests that the options ask for, on the contents that `read` gives."""
    # The contents are let go before the fit: as text, they are larger than the table.
    return _find(*with_all_problems(partial(_prepare, read()), options), source, options, form)


def _analyse_folder(options: Namespace, form: str) -> Findings:
    try:
        from errorfloor.cli.folder import open_folder
    except ImportError as error:
        raise ValueError(
            "A folder needs Dask: pip install 'dask[dataframe,distributed]'."
        ) from error
    with open_folder(options, form) as opened:
        return _find(*opened, options.file.resolve().name, options, form)


def _find(
    table: Table, model: Any, notes: list[str], source: str, options: Namespace, form: str
) -> Findings:
    names = list(table.features.columns)
    subset = {
        side: [names[find_column(names, name, f"--test-{side}", "feature")] for name in wanted]
        for side, wanted in [("drop", options.test_drop), ("keep", options.test_keep)]
        if wanted is not None
    }
    results, alpha, margin = model.fit(n_jobs=options.jobs), options.alpha, options.margin
    findings = results._findings(
        None,
        table.predictions,
        table.folds,
        by=table.by,
        terms=options.terms,
        shapley=options.shapley,
        is_page=form == "html",
        alpha=alpha,
        margin=margin,
    )
    if isinstance(table.predictions, pd.Series):  # the test of a Dask column says so itself
        judged = table.predictions[model.data.row_labels].count()
        if judged < results.nobs:
            notes.append(f"The predictions were judged on the {judged:,} rows that have one.")
    return replace(
        findings,
        subset_test=results.subset_test(**subset, margin=margin) if subset else None,
        selection=results.select(alpha) if options.select else None,
        source=source,
        notes=notes,
    )
