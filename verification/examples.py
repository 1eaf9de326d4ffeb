"""Two worked analyses of public data: ``python -m verification.examples``.

Every number and every verdict in the text is taken from the fits.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from statsmodels.datasets import anes96, engel

import errorfloor as ef
from errorfloor.reporting import plots
from errorfloor.reporting.wording import interval, listing, number, pvalue

REPORTS = Path(__file__).parents[1] / "reports"
ALPHA = 0.05
WRITTEN_BY = (
    "Written by `python -m verification.examples`; [the code](../verification/examples.py)."
)

Picture = Callable[..., str]


def picture(reports: Path, page: str, name: str, draw: Callable[..., object], height=3.2) -> str:
    figure, path = Figure(figsize=(7.5, height), layout="constrained"), f"figures/{page}_{name}.png"
    draw(ax=figure.subplots())
    figure.savefig(reports / path, dpi=110)
    return f"![{name} plot]({path})"


def judged(model: str, test: ef.HypothesisTest) -> str:
    finding = "is shown to fall short of" if test.pvalue < ALPHA else "cannot be told apart from"
    return (
        f"{model} {finding} the best predictor (p-value {pvalue(test.pvalue)}). The room left is "
        f"{number(test.effect)}, with the interval {interval(test.conf_int(ALPHA))}."
    )


def noise_range(fit: ef.FloorResults, feature: str) -> str:
    noise = fit.noise_by_feature(feature)["noise"]
    return f"from {number(noise.min())} to {number(noise.max())}"


def food_spending(show: Picture) -> list[str]:
    data = engel.load_pandas().data
    fit = ef.ErrorFloor.from_formula("foodexp ~ income", data, duplicates="drop").fit()
    data = data.loc[fit.resid.index]
    line = fit.lack_of_fit(smf.ols("foodexp ~ income", data).fit())
    logged = "np.log(foodexp) ~ np.log(income)"
    log_fit = ef.ErrorFloor.from_formula(logged, data).fit()
    power_law = log_fit.lack_of_fit(smf.ols(logged, data).fit())
    return [
        "# How well does income predict spending on food?",
        WRITTEN_BY,
        "**Data.** Engel's annual incomes and food expenditures of Belgian households, in francs, "
        "as used by Koenker and Bassett (1982), *Robust tests for heteroscedasticity based on "
        "regression quantiles*, Econometrica 50, 43-61, and distributed with R's quantreg. "
        "statsmodels ships them as `engel` and declares them public domain.",
        "Each row is a household, so the rows are taken to be independent. "
        f"{fit.model.data.dropped_copies} rows repeat another in both columns to the last decimal. "
        "Such a copy would predict its original perfectly, so they are dropped.",
        fit.summary(ALPHA).as_markdown(),
        "## Is a straight line enough?",
        judged("The least-squares line", line),
        show("variance", partial(plots.plot_variance, fit, line), 2.2),
        "## Where are the data noisy?",
        "The floor is an average over households. Across bins of income, the noise's standard "
        f"deviation runs {noise_range(fit, 'income')} francs, against {number(fit.rmse)} overall. "
        "The noisiest households dominate the floor and the width of its interval.",
        show("noise", partial(plots.plot_noise, fit, "income")),
        "## On the log scale",
        "The floor belongs to a loss, and so to the scale of the response. For the logarithm of "
        f"spending it is {number(log_fit.floor)}, with the interval "
        f"{interval(log_fit.conf_int(ALPHA).loc['floor'])}: a typical error of about "
        f"{np.expm1(log_fit.rmse):.0%} of spending. Across bins, the noise there runs "
        f"{noise_range(log_fit, 'np.log(income)')}.",
        judged("A power law, which is a line in the logarithms,", power_law),
        show("log_noise", partial(plots.plot_noise, log_fit, "np.log(income)")),
        "## Has the estimate settled?",
        "This is the floor of the logarithm on random parts of the data. A fall beyond the "
        "intervals would mean that more households would reveal more structure.",
        show("convergence", partial(plots.plot_convergence, log_fit)),
    ]


def election(show: Picture) -> list[str]:
    data = anes96.load_pandas().data
    views, background = ["selfLR", "ClinLR", "DoleLR"], ["age", "educ", "income"]
    features = ["PID", *views, *background]
    fit = ef.ErrorFloor(data["vote"], data[features]).fit()
    logit = fit.lack_of_fit(smf.logit(f"vote ~ {' + '.join(features)}", data).fit(disp=False))
    terms, selection = fit.wald_test_terms(ALPHA), fit.select(ALPHA)
    fewer = {
        "Background": ef.ErrorFloor(data["vote"], data[background]).fit(),
        "Party": ef.ErrorFloor(data["vote"], data[["PID"]]).fit(),
    }
    return [
        "# How well can a vote be predicted?",
        WRITTEN_BY,
        "**Data.** The 1996 survey of the [American National Election Studies]"
        "(https://electionstudies.org/). statsmodels ships this extract as `anes96` and declares "
        "it public domain. Each row is one respondent. The extract has neither survey weights nor "
        "sampling clusters, so the rows are taken to be independent, and the results describe "
        "respondents like these and not the electorate.",
        "`vote` is 1 for an expected vote for Dole and 0 for Clinton, so the floor is the best "
        "Brier score. `PID` is party identification, from strong Democrat to strong Republican. "
        "`selfLR`, `ClinLR` and `DoleLR` place the respondent and the candidates from liberal to "
        "conservative. `age`, `educ` and `income` are the background.",
        fit.summary(ALPHA).as_markdown(),
        "## Is logistic regression at the floor?",
        judged("A logit that is linear in all the features", logit),
        show("variance", partial(plots.plot_variance, fit, logit), 2.2),
        terms.summary().as_markdown(),
        show("terms", partial(plots.plot_terms, terms)),
        "## Which questions would a shorter survey need?",
        f"Selection keeps {listing(selection.kept) or 'nothing'}. As a pair of extremes, here are "
        "the floors from the background alone and from party identification alone.",
        ef.summary_col({**fewer, "All": fit}).as_markdown().partition("\n\n")[2],
        "## Whose vote is hard to predict?",
        "For a 0/1 response the noise's standard deviation is at most 0.5, for a coin toss. Across "
        f"party identification it runs {noise_range(fit, 'PID')}.",
        show("noise", partial(plots.plot_noise, fit, "PID")),
        "## Has the estimate settled?",
        "A fall beyond the intervals would mean that more respondents would reveal more structure.",
        show("convergence", partial(plots.plot_convergence, fit)),
    ]


def main(reports: Path = REPORTS) -> None:
    """Rewrite both analyses and their figures."""
    (reports / "figures").mkdir(parents=True, exist_ok=True)
    for page, analysis in [("example_engel", food_spending), ("example_election", election)]:
        parts = analysis(partial(picture, reports, page))
        (reports / f"{page}.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
