"""`errorfloor example`."""

from argparse import Namespace
from dataclasses import replace

from statsmodels.datasets import anes96

from errorfloor.cli.arguments import build_parser
from errorfloor.cli.output import check_destination, choose_format, write
from errorfloor.cli.report import analyse, render
from errorfloor.reporting.findings import Findings

COLUMNS = {
    "PID": "party",
    "selfLR": "own_views",
    "ClinLR": "clinton_views",
    "DoleLR": "dole_views",
    "age": "age",
    "educ": "education",
    "income": "income",
    "TVnews": "tv_news",
}
ABOUT = (
    "The data are from the American National Election Studies of 1996 (public domain), one "
    "respondent a row. party runs from 0, strong Democrat, to 6, strong Republican. The views "
    "place the respondent and the two candidates on a scale from liberal to conservative."
)


def run(options: Namespace) -> None:
    form = choose_format(options)
    check_destination(options.output)
    survey = anes96.load_pandas().data[list(COLUMNS)].rename(columns=COLUMNS).astype(int)
    text = survey.to_csv(index=False, lineterminator="\n")
    if options.save is not None:
        check_destination(options.save)
        check_destination(options.output, options.save)
        if options.save.exists() and options.save.read_bytes().split() != text.encode().split():
            raise ValueError(f"{options.save} exists. Remove it, or give --save another name.")
    defaults = build_parser().parse_args(["report", "survey.csv", "--target", "party"])

    def find() -> Findings:
        findings = analyse(text.encode, "the 1996 ANES survey", defaults, form)
        return replace(findings, notes=[ABOUT])

    report = render(find, options, form)
    if options.save is not None:
        write(text.rstrip(), options.save, "text")
    write(report, options.output, form)
