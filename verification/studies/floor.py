"""How accurate is the floor, and do its intervals cover?"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gmean, norm

from verification.problems import draw_floor
from verification.problems.floors import CORE, HELD_OUT, TUNING, UNRESOLVED
from verification.studies.fitting import MODELS, fit, fit_all
from verification.studies.runner import Cell, Runner
from verification.studies.writing import figure, flagged, names, table, write

SETS = {"core": CORE, "tuning": TUNING, "held out": HELD_OUT}
SET_OF = {problem: name for name, problems in SETS.items() for problem in problems}
DEPENDENT = (("clusters_2", 1000), ("clusters_5", 1000), ("series_3", 2000))
NOISE = (("noise_10", 50), ("noise_40", 200), ("noise_40", 1000))
Z = norm.ppf(0.975)


def three_models(problem: str, n: int, seed: int) -> dict[str, Any]:
    sample = draw_floor(problem, n, seed)
    row = {"truth": sample.floor, "oracle": sample.oracle, "spread": np.std(sample.noise**2)}
    for model, results in fit_all(sample).items():
        low, high = results.conf_int().loc["floor"]
        row |= {model: results.floor, f"{model} low": low, f"{model} high": high}
    return row


def pure_noise(problem: str, n: int, seed: int) -> dict[str, Any]:
    sample = draw_floor(problem, n, seed)
    results = fit(sample)
    return {"error": results.floor - sample.oracle, "least": results.conf_int().loc["rsquared", 0]}


CELLS = [
    *(Cell(three_models, problem, 200, 12) for problem in SET_OF),
    *(Cell(three_models, problem, 1000, 8) for problem in SET_OF),
    *(Cell(three_models, problem, 20_000, 1) for problem in SET_OF),
    *(Cell(three_models, problem, n, 20) for problem, n in DEPENDENT),
    *(Cell(three_models, problem, 1000, 2) for problem in UNRESOLVED),
    *(Cell(pure_noise, problem, n, 60 if n < 1000 else 15) for problem, n in NOISE),
]


@cache
def oracle_error(problem: str, n: int) -> float:
    """The standard error of the mean squared noise."""
    if problem in dict(DEPENDENT):
        return float(np.std([draw_floor(problem, n, seed).oracle for seed in range(2000)]))
    return float(np.std(draw_floor(problem, 400_000, 0).noise ** 2) / n**0.5)


def scores(rows: pd.DataFrame, model: str) -> pd.DataFrame:
    """For each n and problem, the error ratio, coverage and width."""
    error = np.array([*map(oracle_error, rows["problem"], rows["n"])])
    low, high = rows[f"{model} low"], rows[f"{model} high"]
    each = pd.DataFrame(
        {
            "bias": (rows[model] - rows["oracle"]) / error,
            "ratio": 1 + ((rows[model] - rows["oracle"]) / error) ** 2,
            "coverage": (low <= rows["truth"]) & (rows["truth"] <= high),
            "oracle's coverage": abs(rows["oracle"] - rows["truth"])
            <= Z * rows["spread"] / rows["n"] ** 0.5,
            "width": (high - low) / (2 * Z * error),
        }
    ).groupby([rows["n"], rows["problem"]], sort=False)
    return each.mean().assign(ratio=each["ratio"].mean() ** 0.5, samples=each.size())


def headline(cells: pd.DataFrame) -> pd.Series:
    misses = ((1 - cells["coverage"]) * cells["samples"]).round()
    return pd.Series(
        {
            "samples": int(cells["samples"].sum()),
            "mean ratio": gmean(cells["ratio"]),
            "worst ratio": cells["ratio"].max(),
            "coverage": 1 - misses.sum() / cells["samples"].sum(),
            "mean width": cells["width"].mean(),
            "below 90%": names(flagged(misses, cells["samples"], 0.1).droplevel("n")),
        },
        dtype=object,
    )


def by_set(cells: pd.DataFrame) -> pd.DataFrame:
    sets = cells.index.get_level_values("problem").map(SET_OF).rename("problems")
    return cells.groupby([cells.index.get_level_values("n"), sets], sort=False).apply(headline)


def plot(by_model: dict[str, pd.DataFrame]) -> Figure:
    drawn = Figure(figsize=(11, 7), layout="constrained")
    left, right = drawn.subplots(1, 2, sharey=True)
    for (model, cells), marker in zip(by_model.items(), "osD", strict=True):
        at = cells.loc[1000]
        left.plot(at["ratio"], at.index, marker, label=model)
        right.plot(at["coverage"], at.index, marker, fillstyle="none")
    left.set(xscale="log", xlabel="error ratio (1 is the oracle)", title="Accuracy, n = 1000")
    right.set(xlim=(0.7, 1.01), xlabel="coverage of the 95% interval", title="Coverage, n = 1000")
    right.axvline(0.95, color="grey", linestyle=":")
    left.invert_yaxis()
    drawn.legend(loc="outside lower center", ncols=3)
    return drawn


def noise_table(rows: pd.DataFrame) -> pd.DataFrame:
    each = pd.DataFrame(
        {
            "bias": rows["error"] / (2 / rows["n"]) ** 0.5,
            "R² interval reaches 0": rows["least"] == 0,
        }
    ).groupby([rows["problem"], rows["n"]])
    return each.mean().assign(samples=each.size())


def main(runner: Runner) -> None:
    rows = runner.collect("floor", CELLS)
    fits = rows[rows["job"] == "three_models"]
    plain = {model: scores(fits[fits["problem"].isin(list(SET_OF))], model) for model in MODELS}
    dependent = fits[fits["problem"].isin(list(dict(DEPENDENT)))]
    unresolved = fits[fits["problem"].isin(list(UNRESOLVED))]
    published = {m: plain[m].groupby("n").apply(headline) for m in MODELS[1:]}
    write(
        "floor",
        "# Accuracy and coverage of the floor",
        "Written by `python -m verification floor`. The problems are in "
        "`verification/problems/floors.py`. No seed here was used in tuning, and the held-out "
        "problems were not either.",
        "The *oracle* sees the true noise and reports its mean square. The *error ratio* is "
        "sqrt(1 + mean((estimate - oracle)²) / Var(oracle)), so 1 is the limit; its mean over "
        "problems is geometric. *Bias* is in standard errors of the oracle, and *width* is "
        "relative to the oracle's Wald interval. *Below 90%* lists problems whose coverage is "
        "significantly lower than that, by exact binomial tests with Bonferroni's adjustment.",
        "## ErrorFloor",
        table(by_set(plain["ErrorFloor"]), 3),
        figure(plot(plain), "floor", "Error ratio and coverage of the three models"),
        "## LocalLinear and Partition",
        table(pd.concat(published, names=["model"])),
        "## Dependent rows",
        "Clusters are 100 groups of 10 rows, fitted with `groups=`. The series has AR(1) noise "
        "with coefficient 0.7, fitted with `time=` and the default gap.",
        table(
            pd.concat({m: scores(dependent, m) for m in MODELS}, names=["model"]).drop(
                columns="oracle's coverage"
            )
        ),
        "## Pure noise",
        "The number in each name is the number of columns.",
        table(noise_table(rows[rows["job"] == "pure_noise"]), 3),
        "## Where the assumption fails",
        "The lower limit assumes that the data resolve the mean. These means are finer than 1000 "
        "rows resolve, and look like noise. The upper limit still holds.",
        table(
            unresolved.groupby("problem")[
                ["truth", "ErrorFloor", "ErrorFloor low", "ErrorFloor high"]
            ].mean()
        ),
        "## ErrorFloor by problem",
        table(plain["ErrorFloor"]),
    )
