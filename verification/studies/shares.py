"""Do the intervals of effects and Shapley shares cover, and are the estimates steady?"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

import errorfloor as ef
from errorfloor.inference.shapley import Regression
from verification.problems.shares import GAMES, game, true_effects, true_shares
from verification.problems.tables import population
from verification.studies.real import boosting_error
from verification.studies.runner import Cell, Runner
from verification.studies.writing import table, write

ROWS = 1000
SMALL = [name for name in GAMES if name not in ("mixed_8", "blocks_20")]
REAL = ("diamonds", "wages", "computers", "houses", "baseball")


def covered(found: pd.DataFrame, truth: np.ndarray) -> float:
    return float(np.mean((found["ci_lower"] <= truth) & (truth <= found["ci_upper"])))


def intervals(problem: str, n: int, seed: int) -> dict[str, Any]:
    y, x, _ = game(problem).draw(np.random.default_rng(seed), n)
    results = ef.ErrorFloor(y, x).fit(n_jobs=1)
    shares, effects = results.shapley().table, results.wald_test_terms().table
    truth = true_effects(problem)
    large = truth > 0.1 * game(problem).noise
    return {
        "shares covered": covered(shares, true_shares(problem)),
        "width of shares": (shares["ci_upper"] - shares["ci_lower"]).mean(),
        "effects covered": covered(effects, truth),
        "lower limit / large effect": (effects["ci_lower"][large] / truth[large]).mean(),
    }


def accuracy(problem: str, n: int, seed: int) -> dict[str, Any]:
    y, x, mean = game(problem).draw(np.random.default_rng(seed), n)
    regression = Regression(x.shape[1])
    subsets = [tuple(np.flatnonzero(kept)) for kept in [*regression.subsets, [1] * x.shape[1]]]

    def shares(errors: list[float]) -> np.ndarray:
        worths = 1 - np.array(errors) / y.var()
        return regression.map @ worths[:-1] + regression.of_all * worths[-1]

    oracle = shares([np.mean((y - mean(kept)) ** 2) for kept in subsets])
    found = {
        "ours": ef.ErrorFloor(y, x).fit(n_jobs=1).shapley().table["share"].to_numpy(),
        "boosting": shares(
            [boosting_error(pd.Series(y), x.iloc[:, list(kept)]) for kept in subsets]
        ),
    }
    row = {name: np.mean((each - true_shares(problem)) ** 2) for name, each in found.items()}
    row["oracle"] = np.mean((oracle - true_shares(problem)) ** 2)
    return row | {f"{name}, from oracle": np.mean((v - oracle) ** 2) for name, v in found.items()}


def useless(problem: str, n: int, seed: int) -> dict[str, Any]:
    (y, x), rng = population(problem), np.random.default_rng(seed)
    rows = rng.choice(len(y), n, replace=False)
    y, x = y.iloc[rows], x.iloc[rows]
    before, after = (
        ef.ErrorFloor(y, each, independent=True).fit(n_jobs=1).wald_test_terms().table
        for each in (x, x.assign(useless=rng.permutation(n)))
    )
    others = after.drop("useless")
    significant = others["effect"][others["pvalue"] < 0.05]
    return {
        "largest move": (others["effect"] - before["effect"]).abs().max() / before["effect"].max(),
        "significant terms": len(significant),
        "of which below it": int(np.sum(significant <= after.loc["useless", "effect"])),
    }


def main(runner: Runner) -> None:
    cells = [Cell(intervals, p, ROWS, 8 if p in SMALL else 2) for p in GAMES]
    cells += [Cell(accuracy, p, ROWS, 3) for p in SMALL] + [Cell(useless, p, 2000, 1) for p in REAL]
    rows = runner.collect("shares", cells)
    jobs = {job: part.dropna(axis=1, how="all") for job, part in rows.groupby("job")}
    each = {job: part.drop(columns=["job", "n", "number"]) for job, part in jobs.items()}
    groups = pd.concat([each["intervals"], each["intervals"].assign(problem="pooled")]).groupby(
        "problem", sort=False
    )
    errors = each["accuracy"].groupby("problem", sort=False).mean() ** 0.5
    errors.loc["geometric mean"] = errors.apply(gmean)
    write(
        "shares",
        "# Effects and Shapley shares",
        "Written by `python -m verification shares`. In `verification/problems/shares.py`, the "
        "floor of every subset is known: from closed forms for lines and products of correlated "
        "Gaussian columns, and from the cells of five discrete columns of `wages` and `computers`. "
        "No seed here was used in tuning. The problems were.",
        f"## The 95% intervals, at n = {ROWS}",
        "Coverage is over all terms. A large effect is over a tenth of the floor. The shares of "
        "`blocks_20` come from sampled subsets.",
        table(groups.mean().assign(samples=groups.size()), 3),
        "## The error of the shares",
        "Root mean squared errors, in R², over three samples of each problem. Boosting is the "
        "5-fold error of [early-stopped LightGBM](real.md) on every subset. The oracle knows the "
        "true mean given every subset, so its error is that of sampling alone.",
        table(errors, 4),
        "## A useless column",
        "A shuffled row number is added to 2000 rows of a real table, with its real response. "
        "*Largest move* is the largest change in an effect, over the largest effect.",
        table(each["useless"].set_index("problem"), 3),
    )
