"""The command's options. Nothing heavy may be imported here."""

from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any, NoReturn

METHODS = {"errorfloor": "ErrorFloor", "local-linear": "LocalLinear", "partition": "Partition"}
FORMATS = {".txt": "text", ".json": "json", ".md": "markdown", ".tex": "latex", ".html": "html"}
PARQUET = (".parquet", ".parq", ".pq")
COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"errorfloor: error: {message}. See '{self.prog} --help'.\n")


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from errorfloor import __version__

        print(f"errorfloor {__version__}")
        parser.exit()


def count(text: str) -> int:
    """A whole number, which may be written as 1e12."""
    value = float(text)
    if not value.is_integer() or value < 0:
        raise ArgumentTypeError(f"expected a whole number of 0 or more, not {text!r}")
    return int(value)


def gap(text: str) -> float | str:
    """A number, or a duration such as '7 days'."""
    try:
        return float(text)
    except ValueError:
        return text


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="errorfloor",
        description="How low can the mean squared error of any predictor go on these features?",
        epilog="Try 'errorfloor example', then 'errorfloor report FILE --target COLUMN'.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, purpose, add_options in [
        ("report", "estimate the error floor of a column in a file", _report),
        ("example", "do the same for a survey that statsmodels ships", _example),
        ("bounds", "compute the error that no estimator of the floor can avoid", _bounds),
    ]:
        command = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        add_options(command)
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return parser


def _report(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COLUMN [options]"
    kinds = "a CSV, TSV, xlsx or Parquet file, a Parquet folder, or - for standard input"
    parser.add_argument("file", type=Path, metavar="FILE", help=kinds)
    _columns(parser)
    _analysis(parser)
    _reading(parser)
    _output(parser)


def _columns(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("columns").add_argument
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--features", **COLUMNS, help="what to predict it from (default: all other columns)")
    add("--exclude", **COLUMNS, help="columns to leave out of the default features")
    add("--include", **COLUMNS, default=[], help="columns to use though they seem not to be data")
    add("--factor", **COLUMNS, default=[], help="columns to take as labels, exactly as written")
    add("--positive", metavar="LABEL", help="the class of the target to code 1, against all others")
    add("--weights", metavar="COLUMN", help="the sampling weight of each row")
    add("--groups", metavar="COLUMN", help="the subject of each row, if subjects have several")
    add("--time", metavar="COLUMN", help="the time of each row, for a time series")
    add(
        "--gap", type=gap, help="how far apart in time rows are independent, such as 12 or '7 days'"
    )
    add("--independent", action="store_true", help="rows share no noise, whatever features suggest")


def _analysis(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("analysis").add_argument
    add("--method", choices=METHODS, default="errorfloor", help="(default: %(default)s)")
    add("--alpha", type=float, default=0.05, help="1 - confidence level (default: %(default)s)")
    add("--terms", action=BooleanOptionalAction, help="test each feature")
    add("--shapley", action=BooleanOptionalAction, help="share out R-squared (default: for HTML)")
    add("--by", metavar="COLUMN", help="give the floor for each level or range of this column")
    add("--select", action="store_true", help="find a small set of features that suffices")
    add("--test-drop", **COLUMNS, help="test whether these features can be dropped")
    add("--test-keep", **COLUMNS, help="test whether these features suffice")
    add("--predictions", metavar="COLUMN", help="held-out predictions to judge against the floor")
    add("--folds", metavar="COLUMN", help="the fold of each cross-validated prediction")
    add("--margin", type=float, metavar="MSE", help="test instead that the loss is below this")
    add("--missing", choices=["keep", "drop", "raise"], default="keep", help="(default: keep)")
    add("--duplicates", choices=["keep", "drop"], help="(default: stop if copies look accidental)")
    add("--sentinels", choices=["keep"], default="raise", help="use a -999 in the target as it is")
    add("--jobs", type=int, default=-1, metavar="N", help="threads (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="the Dask cluster for a folder (default: threads)")


def _reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the file").add_argument
    add("--sep", metavar="CHAR", help=r"the separator, \t for a tab (default: , ; | tab or spaces)")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="the decimal mark (default: .)")
    add("--thousands", metavar="CHAR", help="the thousands mark (default: none)")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--na", **SEVERAL, metavar="WORD", help="more words for a missing value, or COLUMN=WORD")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y (default: ISO 8601)")
    add("--skip-rows", type=count, metavar="N", help="lines to skip above the header")
    add("--skip-footer", type=count, metavar="N", help="rows to skip at the end, such as totals")
    add("--no-header", action="store_true", default=None, help="name the columns 1, 2, ...")
    add("--drop-rows", **SEVERAL, type=count, metavar="N", help="data rows to skip, from 1")
    add("--totals", choices=["keep", "drop"], help="rows that sum up others (default: stop)")
    add("--sheet", metavar="NAME", help="the sheet of an xlsx file (default: the first shown)")
    add("--hidden-rows", choices=["keep", "drop"], help="of an xlsx file (default: stop)")


def _output(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--format", choices=FORMATS.values(), help="(default: by --output's suffix, or text)")
    add("-o", "--output", type=Path, metavar="FILE", help="write the report here")
    add("--title", metavar="TEXT", help="the heading of an HTML page")
    add("--units", metavar="TEXT", help="the target's units on an HTML page, such as USD")


def _example(parser: ArgumentParser) -> None:
    parser.add_argument("--save", type=Path, metavar="FILE", help="also write the data, as CSV")
    _output(parser)


def _bounds(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--nobs", type=count, metavar="N", help="give the least worst-case error with N rows")
    add("--error", type=float, help="give the rows needed to reach this worst-case error")
    add = parser.add_argument
    add("--dim", type=count, required=True, metavar="D", help="the number of features")
    add("--design", choices=["random", "grid"], default="random", help="(default: %(default)s)")
    add("--variance", type=float, default=1.0, help="the largest noise variance (default: 1)")
    add("--curvature", type=float, metavar="L", help="the L of the function class, for a grid")
    losses, classes = ["absolute", "squared", "deviation"], ["uniform", "average"]
    add("--loss", choices=losses, default="absolute", help="(default: %(default)s)")
    add("--function-class", choices=classes, default="uniform", help="(default: %(default)s)")
    add("--probability", type=float, help="for the deviation loss (default: 0.05)")
    add("--format", choices=["text", "json"], default="text", help="(default: %(default)s)")
