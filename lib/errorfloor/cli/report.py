"""`errorfloor report`."""

import json
import warnings
from argparse import Namespace
from collections.abc import Callable

import errorfloor
from errorfloor.cli.arguments import METHODS
from errorfloor.cli.output import check_destination, choose_format, write
from errorfloor.cli.table import Table, describe_missing, find_column, read_table
from errorfloor.core.parallel import show_progress
from errorfloor.core.validation import check_alpha, check_jobs, check_positive
from errorfloor.data.encoding import DataWarning
from errorfloor.reporting.findings import Findings

EXCLUSIVE = [("features", "exclude"), ("test_drop", "test_keep"), ("groups", "time")]
NEEDS = {
    "gap": ["time"],
    "folds": ["predictions"],
    "margin": ["test_drop", "test_keep", "predictions"],
}


def run(options: Namespace) -> None:
    _check_options(options)
    form = choose_format(options)
    report = _report_folder if options.file.is_dir() else _report_file
    write(report(options, form), options.output)


def _report_file(options: Namespace, form: str) -> str:
    if options.scheduler is not None:
        raise ValueError(f"--scheduler needs a folder of Parquet files, not {options.file}.")
    table = read_table(options)
    check_destination(options.output, options.file)
    return make_report(table, options, form)


def _report_folder(options: Namespace, form: str) -> str:
    try:
        from errorfloor.cli.folder import analyse_folder
    except ImportError as error:
        raise ValueError(
            "A folder needs Dask: pip install 'dask[dataframe,distributed]'."
        ) from error
    check_destination(options.output)
    return _render(lambda: analyse_folder(options, form), form)


def make_report(table: Table, options: Namespace, form: str) -> str:
    return _render(lambda: _analyse(table, options, form == "html"), form)


def _render(analyse: Callable[[], Findings], form: str) -> str:
    with show_progress(), warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # each is also a note in the report
        findings = analyse()
        if form == "html":
            from errorfloor.reporting.page import html_page

            return html_page(findings)
    if form == "json":
        return json.dumps(findings.to_dict(), indent=2, allow_nan=False)
    return "\n\n".join(getattr(summary, f"as_{form}")() for summary in findings.summaries())


def _check_options(options: Namespace) -> None:
    def flag(name: str) -> str:
        return f"--{name.replace('_', '-')}"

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


def _analyse(table: Table, options: Namespace, terms_by_default: bool) -> Findings:
    names = list(table.features.columns)
    subset = {
        side: [names[find_column(names, name, f"--test-{side}", "feature")] for name in wanted]
        for side, wanted in [("drop", options.test_drop), ("keep", options.test_keep)]
        if wanted is not None
    }
    notes = [*table.notes, *describe_missing(table, options.missing is not None)]
    model = getattr(errorfloor, METHODS[options.method])(
        table.target,
        table.features,
        groups=table.groups,
        time=table.time,
        gap=_gap(options.gap),
        missing=options.missing or "drop",
        duplicates=options.duplicates,
    )
    results, alpha, margin = model.fit(n_jobs=options.jobs), options.alpha, options.margin
    misfit = None
    if table.predictions is not None:
        misfit = results.lack_of_fit(
            predictions=table.predictions, folds=table.folds, margin=margin
        )
        if (judged := table.predictions[model.data.row_labels].count()) < results.nobs:
            notes.append(f"The predictions were judged on the {judged:,} rows that have one.")
    wants_terms = terms_by_default if options.terms is None else options.terms
    return Findings(
        results,
        lack_of_fit=misfit,
        subset_test=results.subset_test(**subset, margin=margin) if subset else None,
        terms=results.wald_test_terms(alpha) if wants_terms else None,
        selection=results.select(alpha) if options.select else None,
        alpha=alpha,
        source=table.source,
        notes=notes,
    )


def _gap(text: str | None) -> float | str | None:
    """A number, or a duration such as '7 days'."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
