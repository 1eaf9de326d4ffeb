"""Does the lack-of-fit test hold its level, and beat the classical tests?"""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from numpy import exp, sin
from scipy.special import softmax
from statsmodels.stats.diagnostic import linear_rainbow, linear_reset

import errorfloor as ef
from verification.problems.parts import correlated
from verification.problems.subsets import draw_subset
from verification.problems.tables import population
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
    chances = softmax(np.c_[index, -x[:, 1], np.zeros(2 * n)], axis=1)
    y, model = {
        "OLS": (index + rng.standard_normal(2 * n), sm.OLS),
        "OLS, uneven noise": (index + (0.4 + abs(x[:, 0])) * rng.standard_normal(2 * n), sm.OLS),
        "logit": (1.0 * (rng.logistic(size=2 * n) < index), sm.Logit),
        "Poisson": (rng.poisson(exp(0.5 + index / 2)), sm.Poisson),
        "three classes": (
            (rng.random((2 * n, 1)) > chances.cumsum(axis=1)).sum(axis=1),
            sm.MNLogit,
        ),
    }[problem]

    def fitted(rows: Any) -> Any:
        return model(y[rows], design[rows]).fit(disp=False)

    response = pd.Categorical(y[:n]) if model is sm.MNLogit else y[:n]
    results, folds = ef.ErrorFloor(response, x[:n]).fit(n_jobs=1), np.arange(n) % 5
    held_out = fitted(slice(n, None)).predict(design[:n])
    crossed = np.empty_like(held_out)
    for k in range(5):
        crossed[folds == k] = fitted(np.flatnonzero(folds != k)).predict(design[:n][folds == k])
    return {
        "fitted results": results.lack_of_fit(fitted(slice(n))).pvalue,
        "held-out predictions": results.lack_of_fit(predictions=held_out).pvalue,
        "5-fold predictions": results.lack_of_fit(predictions=crossed, folds=folds).pvalue,
    }


def correct_line(problem: str, n: int, seed: int) -> dict[str, Any]:
    """A linear mean, on the columns of a real table or in a survey with informative weights."""
    rng, options = np.random.default_rng(seed), {}
    if problem.startswith("weights"):
        drawn = draw_subset(f"null_{problem.replace(', ', '_')}", n, seed)
        x, options = pd.DataFrame(drawn.x), {"weights": drawn.weights, "groups": drawn.groups}
        noise = drawn.y - 2 * sin(4 * x[0]) - x[1]
    else:
        x = population(problem)[1].sample(n, random_state=rng).reset_index(drop=True)
        noise = (rng.exponential(size=n) - 1) * (
            0.5 + x.select_dtypes("number").iloc[:, 0].rank() / n
        )
    design = pd.get_dummies(x, drop_first=True, dtype=float).to_numpy(float)
    y = design @ (1 / (1 + 3 * design.std(axis=0))) + noise.to_numpy()
    results = ef.ErrorFloor(y, x, **options).fit(n_jobs=1)
    line = sm.WLS(y, sm.add_constant(design), options.get("weights", 1.0)).fit()
    return {"fitted results": results.lack_of_fit(line).pvalue}


def pure_error(problem: str, n: int, seed: int) -> dict[str, Any]:
    """Small designs with replicates. In a name that starts with "null" the model is right."""
    rng, wrong = np.random.default_rng(seed), not problem.startswith("null")
    if "composite" in problem:
        angles = np.pi / 4 * np.arange(8)
        x = np.vstack([2**0.5 * np.c_[np.cos(angles), sin(angles)], np.zeros((5, 2))]).round(6)
        a, b = x.T
        second = "quadratic" in problem
        design = np.c_[np.ones(n), x, a * b, x**2] if second else np.c_[np.ones(n), x]
        y = 2 * a - b + wrong * (3 * a * b**2 if second else 2 * a**2 + a * b)
    else:
        x = np.arange(n)[:, None] % 8
        design = np.c_[np.ones(n), x]
        y = x[:, 0] + wrong * 4 * n**-0.5 * rng.standard_normal(8)[x[:, 0]]
    y = y + rng.standard_normal(n)
    cells = pd.get_dummies(np.unique(x, axis=0, return_inverse=True)[1], dtype=float)
    line, means = sm.OLS(y, design).fit(), sm.OLS(y, cells).fit()
    return {
        "lack_of_fit": ef.ErrorFloor(y, x).fit(n_jobs=1).lack_of_fit(line).pvalue,
        "F test": means.compare_f_test(line)[1],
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


CORRECT = "OLS", "OLS, uneven noise", "logit", "Poisson", "three classes"
LINES = "wages", "computers", "diamonds", "weights", "weights, clusters"
DESIGNS = ("composite, line", 13), ("composite, quadratic", 13), ("24 runs", 24), ("96 runs", 96)
CELLS = [
    *(Cell(correct_model, problem, 300, 12) for problem in CORRECT),
    *(Cell(correct_line, problem, 300, 12) for problem in LINES),
    *(Cell(wrong_model, problem, 300, 6) for problem in MISFITS),
    *(Cell(pure_error, null + name, n, 30) for null in ("", "null ") for name, n in DESIGNS),
]


def rejections(rows: pd.DataFrame, job: str) -> pd.DataFrame:
    rows = rows[rows["job"] == job].dropna(axis=1)
    rejected = rows.drop(columns=["job", "problem", "n", "number"]) < 0.05
    problems = pd.concat([rows["problem"], rows["problem"].map(lambda _: "all")])
    groups = pd.concat([rejected, rejected]).groupby(problems.to_numpy(), sort=False)
    return groups.mean().assign(samples=groups.size()).rename_axis("problem")


def main(runner: Runner) -> None:
    rows = runner.collect("misfit", CELLS)
    is_null = rows["problem"].str.startswith("null")
    write(
        "misfit",
        "# Level and power of the lack-of-fit test",
        "Written by `python -m verification misfit`. Rejections at the 5% level, with n = 300 and "
        "four correlated features, of which the model uses three.",
        "## Correct models",
        table(rejections(rows, "correct_model"), 3),
        "A correct line on the columns of real tables, with skewed and uneven noise, and in "
        "surveys with informative weights:",
        table(rejections(rows, "correct_line"), 3),
        "## Designs with replicates",
        "Against the pure-error F test, in a central composite design of 13 runs and at 8 doses. "
        "First wrong models, then correct ones.",
        table(rejections(rows[~is_null], "pure_error")),
        table(rejections(rows[is_null], "pure_error"), 3),
        "## A straight line that is wrong",
        "RESET and the rainbow test (rows ordered by distance from the centre) are statsmodels'.",
        table(rejections(rows, "wrong_model")),
    )
