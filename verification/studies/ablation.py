"""What does each part of the default estimator earn? Each is changed in turn, on the same rows."""

from contextlib import ExitStack
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy.stats import gmean

import errorfloor as ef
from errorfloor.estimators.kernel.learning import SPEEDS
from verification.problems import draw_floor
from verification.problems.classes import draw_classes
from verification.problems.planted import draw_planted
from verification.studies.floor import oracle_error
from verification.studies.runner import Cell, Runner
from verification.studies.writing import table, write

PROBLEMS = {
    "simulated": ("steps_5", "index_8", "ishigami_3", "sparse_40", "edges_4", "levels_5"),
    "classes": ("nearly_separable", "jobs"),
    "planted": ("hotel trees", "diamonds network", "texas trees", "storms network"),
}
ROWS = 600


def _frozen(*parts: str) -> dict[str, Any]:
    return {"learning.SPEEDS": SPEEDS | dict.fromkeys(parts, 0.0)}


CHANGES: dict[str, dict[str, Any]] = {
    "none": {},
    "no warps": _frozen("warps"),
    "no projections": {"parameters.PROJECTIONS": 1, "learning.LOADING_SPARSITY": 1e6},
    "no blends": _frozen("blends"),
    "no curves": {"covariance.SPECTRUM": np.eye(9)[0]},
    "no fine kernel": {"learning.FINE_SPARSITY": 1e6},
    "no extra penalty on the fine kernel": {"learning.FINE_SPARSITY": 0.2},
    "even noise": _frozen("noise_waves", "noise_levels"),
    "even height of the trees": {"stack.HEIGHT_POWER": 0.0},
    "no sparsity penalty": {"learning.SPARSITY": 0.0},
    "no preference for noise": {"learning.NOISE_PREFERENCE": 0.0},
    "no dither": {"design.DITHER": (1.0, 0.0)},
    "half the steps": {"learning.STEPS": 3.75},
    "two folds": {"crossfit.FOLDS": 2},
    "no term for learning": {"bias.LEARNING": 0.0},
    "no term for drift": {"bias.DRIFT": 0.0},
    "no term for expected bias": {"bias.EXPECTED": 0.0},
    "no allowance for chance drift": {"bias.CHANCE_DRIFT": 1e-9},
}


def variants(problem: str, n: int, seed: int) -> dict[str, Any]:
    if problem in PROBLEMS["planted"]:
        y, x, _, oracle, error = draw_planted(*problem.split(), n, seed)
    elif problem in PROBLEMS["classes"]:
        y, x, codes, chances = draw_classes(problem, n, seed)
        k = chances.shape[1]
        losses = np.sum((np.eye(k)[codes] - chances) ** 2, axis=1) / (1 if k > 2 else 2)
        oracle, error = losses.mean(), losses.std() / n**0.5
    else:
        drawn = draw_floor(problem, n, seed)
        y, x, oracle, error = drawn.y, drawn.x, drawn.oracle, oracle_error(problem, n)
    row = {}
    for name, constants in CHANGES.items():
        with ExitStack() as stack:
            for constant, value in constants.items():
                stack.enter_context(mock.patch(f"errorfloor.estimators.kernel.{constant}", value))
            results = ef.ErrorFloor(y, x, independent=True).fit(n_jobs=1)
        row[f"error: {name}"] = (results.floor - oracle) / error
        row[f"attained: {name}"] = results.attained / oracle
    return row


def scores(rows: pd.DataFrame, name: str) -> dict[str, Any]:
    ratios = (1 + rows[f"error: {name}"] ** 2).groupby(rows["problem"]).mean() ** 0.5
    attained = rows[f"attained: {name}"].groupby(rows["problem"]).mean()
    loss = attained / rows["attained: none"].groupby(rows["problem"]).mean()
    kinds = {f"error ratio, {kind}": gmean(ratios[list(some)]) for kind, some in PROBLEMS.items()}
    worst = f"{loss.max():.2f}, {loss.idxmax()}" if loss.max() > 1 else ""
    return kinds | {"attained": gmean(loss), "attained, worst": worst}


def main(runner: Runner) -> None:
    problems = [problem for some in PROBLEMS.values() for problem in some]
    rows = runner.collect("ablation", [Cell(variants, problem, ROWS, 2) for problem in problems])
    found = pd.DataFrame({name: scores(rows, name) for name in CHANGES}).T
    write(
        "ablation",
        "# What each part of the default estimator earns",
        f"Written by `python -m verification ablation`. Every change is fitted to the same "
        f"{len(rows)} samples of {ROWS} rows, from these tuning problems: {', '.join(problems)}. "
        "So few samples show large effects only: error ratios within about 0.15 of each other are "
        "not told apart.",
        "The error ratio is that of [the floor study](floor.md). *Attained* is the error of the "
        "predictor over that without the change, in geometric mean and on the problem where it "
        "rises most.",
        table(found.rename_axis("change")),
    )
