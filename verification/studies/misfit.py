"""Does the lack-of-fit test hold its level, and beat the classical tests?"""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from numpy import exp, sin
from statsmodels.stats.diagnostic import linear_rainbow, linear_reset

import errorfloor as ef
from verification.problems.parts import correlated
from verification.studies.runner import Cell, Runner
from verification.studies.writing import table, write

SLOPES = np.array([0.8, -0.5, 0.3, 0.0])
MISFITS = {
    "square": lambda a, b, c, d: 0.17 * b**2,
    "interaction": lambda a, b, c, d: 0.25 * a * c,
    "bent link": lambda a, b, c, d: 0.45 * exp(0.8 * a - 0.5 * b + 0.3 * c) / 1.3,
    "wave": lambda a, b, c, d: 0.4 * sin(3 * a),
    "step": lambda a, b, c, d: 0.9 * (b > 0.5),
    "kink": lambda a, b, c, d: 0.4 * np.abs(a),
    "bump": lambda a, b, c, d: 1.2 * exp(-2 * ((a - 0.5) ** 2 + c**2)),
    "omitted column": lambda a, b, c, d: 0.25 * d,
}


def correct_model(problem: str, n: int, seed: int) -> dict[str, Any]:
    """Each model is right. The features hold one more column than it uses."""
    rng = np.random.default_rng(seed)
    x = correlated(rng, 2 * n, 4, 0.3)
    index, design = x @ SLOPES, sm.add_constant(x[:, :3])
    y, model = {
        "OLS": (index + rng.standard_normal(2 * n), sm.OLS),
        "OLS, uneven noise": (index + (0.4 + abs(x[:, 0])) * rng.standard_normal(2 * n), sm.OLS),
        "logit": (1.0 * (rng.logistic(size=2 * n) < index), sm.Logit),
        "Poisson": (rng.poisson(exp(0.5 + index / 2)), sm.Poisson),
    }[problem]

    def fitted(rows: Any) -> Any:
        return model(y[rows], design[rows]).fit(disp=False)

    results, folds = ef.ErrorFloor(y[:n], x[:n]).fit(n_jobs=1), np.arange(n) % 5
    crossed = np.empty(n)
    for k in range(5):
        crossed[folds == k] = fitted(np.flatnonzero(folds != k)).predict(design[:n][folds == k])
    held_out = fitted(slice(n, None)).predict(design[:n])
    return {
        "fitted results": results.lack_of_fit(fitted(slice(n))).pvalue,
        "held-out predictions": results.lack_of_fit(predictions=held_out).pvalue,
        "5-fold predictions": results.lack_of_fit(predictions=crossed, folds=folds).pvalue,
    }


def wrong_model(problem: str, n: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    x = correlated(rng, n, 4, 0.3)
    y = x @ SLOPES + MISFITS[problem](*x.T) + rng.standard_normal(n)
    line = sm.OLS(y, sm.add_constant(x[:, :3])).fit()
    return {
        "lack_of_fit": ef.ErrorFloor(y, x).fit(n_jobs=1).lack_of_fit(line).pvalue,
        "RESET": float(linear_reset(line, use_f=True).pvalue),
        "rainbow": linear_rainbow(line, use_distance=True)[1],
    }


CELLS = [
    *(Cell(correct_model, p, 300, 40) for p in ("OLS", "OLS, uneven noise", "logit", "Poisson")),
    *(Cell(wrong_model, problem, 300, 12) for problem in MISFITS),
]


def rejections(rows: pd.DataFrame, job: str) -> pd.DataFrame:
    rows = rows[rows["job"] == job].dropna(axis=1)
    rejected = rows.drop(columns=["job", "problem", "n", "number"]) < 0.05
    problems = pd.concat([rows["problem"], rows["problem"].map(lambda _: "all")])
    groups = pd.concat([rejected, rejected]).groupby(problems.to_numpy(), sort=False)
    return groups.mean().assign(samples=groups.size()).rename_axis("problem")


def main(runner: Runner) -> None:
    rows = runner.collect("misfit", CELLS)
    write(
        "misfit",
        "# Level and power of the lack-of-fit test",
        "Written by `python -m verification misfit`. Rejections at the 5% level, with n = 300 and "
        "four correlated features, of which the model uses three.",
        "## Correct models",
        table(rejections(rows, "correct_model"), 3),
        "## A straight line that is wrong",
        "RESET and the rainbow test (rows ordered by distance from the centre) are statsmodels'.",
        table(rejections(rows, "wrong_model")),
    )
