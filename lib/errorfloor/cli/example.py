"""`errorfloor example`."""

from argparse import Namespace

from statsmodels.datasets import anes96

from errorfloor.cli.arguments import build_parser
from errorfloor.cli.output import check_destination, choose_format, write
from errorfloor.cli.report import make_report
from errorfloor.cli.table import Table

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
    check_destination(options.save)
    survey = anes96.load_pandas().data[list(COLUMNS)].rename(columns=COLUMNS).astype(int)
    table = Table("the 1996 ANES survey", survey["party"], survey.iloc[:, 1:], notes=[ABOUT])
    defaults = build_parser().parse_args(["report", "survey", "--target", "party"])
    report = make_report(table, defaults, form)
    if options.save is not None:
        write(survey.to_csv(index=False, lineterminator="\n").rstrip(), options.save)
    write(report, options.output)
