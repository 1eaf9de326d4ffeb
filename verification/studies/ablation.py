"""What does each part of the default estimator earn? Each is changed in turn, on the same rows."""

from contextlib import ExitStack
from time import process_time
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
from verification.problems.tables import whole_table
from verification.studies.floor import oracle_error
from verification.studies.runner import Cell, Runner
from verification.studies.writing import table, write

QUIET = "quiet half"  # the noise has 0.15 of its standard deviation in half of the rows
REAL = ("storms", "countries", "hotel")
PROBLEMS = {
    "simulated": ("steps_5", "index_8", "ishigami_3", "sparse_40", "edges_4", "levels_5", QUIET),
    "classes": ("nearly_separable", "jobs"),
    "planted": ("hotel trees", "diamonds network", "texas trees", "storms network"),
}
LONG = {
    "simulated": ("steps_5", "index_8", "linear_20"),
    "planted": ("hotel trees", "diamonds network", "deliveries trees", "storms network"),
    "real": REAL,
}
ROWS, LONG_ROWS = 600, 10_000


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
    "no relief for large effects on the noise": {"learning.NOISE_RELIEF": 0.0},
    "no haste for them": {"learning.NOISE_HASTE": 0.0},
    "half the steps": {"learning.STEPS": 3.75},
    "two covariances": {"crossfit.ENOUGH_TO_LEARN": 0},
    "no term for learning": {"bias.LEARNING": 0.0},
    "no term for drift": {"bias.DRIFT": 0.0},
    "no term for expected bias": {"bias.EXPECTED": 0.0},
    "no allowance for chance drift": {"bias.CHANCE_DRIFT": 1e-9},
}
LONG_CHANGES: dict[str, dict[str, Any]] = {
    "none": {},
    "four covariances": {"crossfit.ENOUGH_TO_LEARN": np.inf},
    "two additive fits": {"crossfit.ENOUGH_TO_FIT": 0},
    "additive blocks of 16": {"additive.BLOCK_ROWS": 16},
    "additive blocks of 256": {"additive.BLOCK_ROWS": 256},
    "additive fits to 0.03 standard errors": {"additive.TOLERANCE": 0.03},
    "no column or curve left out": {"covariance.IDLE": 0.0},
    "all blocks probed": {"crossfit.RAREST_PROBE": 1},
    "blocks twice as large": {"blocks.SMALLEST_BLOCK": 832},
    "a coarser start of the fine kernel": {"learning.FINE_START": 35.0},
}


def _draw(problem: str, n: int, seed: int) -> tuple[Any, Any, float, float]:
    """y, x, the oracle's estimate and its standard error. A real response has neither."""
    if problem == QUIET:
        rng = np.random.default_rng(seed)
        x = rng.random((n, 4))
        noise = np.where(x[:, 0] < 0.5, 0.15, 1.0) * rng.standard_normal(n)
        y = 2 * np.sin(3 * x[:, 0] * x[:, 1]) + x[:, 2] + noise
        return y, x, np.mean(noise**2), np.std(noise**2) / n**0.5
    if problem in REAL:
        y, x = whole_table(problem)
        rows = np.random.default_rng(seed).permutation(len(y))[:n]
        return y.iloc[rows], x.iloc[rows], 1.0, np.nan
    if " " in problem:
        y, x, _, oracle, error = draw_planted(*problem.split(), n, seed)
        return y, x, oracle, error
    if problem in PROBLEMS["classes"]:
        y, x, codes, chances = draw_classes(problem, n, seed)
        k = chances.shape[1]
        losses = np.sum((np.eye(k)[codes] - chances) ** 2, axis=1) / (1 if k > 2 else 2)
        return y, x, losses.mean(), losses.std() / n**0.5
    drawn = draw_floor(problem, n, seed)
    return drawn.y, drawn.x, drawn.oracle, oracle_error(problem, n)


def variants(problem: str, n: int, seed: int) -> dict[str, Any]:
    y, x, oracle, error = _draw(problem, n, seed)
    model, row = ef.ErrorFloor(y, x, independent=True, duplicates="keep"), {}
    model.fit(n_jobs=1)  # so that no time of loading counts
    for name, constants in (CHANGES if n == ROWS else LONG_CHANGES).items():
        with ExitStack() as stack:
            for constant, value in constants.items():
                stack.enter_context(mock.patch(f"errorfloor.estimators.kernel.{constant}", value))
            start, results = process_time(), model.fit(n_jobs=1)
        row[f"time: {name}"] = process_time() - start
        row[f"error: {name}"] = (results.floor - oracle) / error
        row[f"attained: {name}"] = results.attained / oracle
    return row


def scores(rows: pd.DataFrame, name: str, problems: dict[str, Any]) -> dict[str, Any]:
    ratios = (1 + rows[f"error: {name}"] ** 2).groupby(rows["problem"]).mean() ** 0.5
    attained = rows[f"attained: {name}"].groupby(rows["problem"]).mean()
    loss = attained / rows["attained: none"].groupby(rows["problem"]).mean()
    known = {kind: list(some) for kind, some in problems.items() if kind != "real"}
    return {f"error ratio, {kind}": gmean(ratios[some]) for kind, some in known.items()} | {
        "attained": gmean(loss),
        "attained, worst": f"{loss.max():.2f}, {loss.idxmax()}" if loss.max() > 1 else "",
        "time": gmean(rows[f"time: {name}"] / rows["time: none"]),
    }


def main(runner: Runner) -> None:
    parts = []
    for n, count, problems, changes in (
        (ROWS, 4, PROBLEMS, CHANGES),
        (LONG_ROWS, 3, LONG, LONG_CHANGES),
    ):
        names = [problem for some in problems.values() for problem in some]
        rows = runner.collect("ablation", [Cell(variants, name, n, count) for name in names])
        found = pd.DataFrame({name: scores(rows, name, problems) for name in changes}).T
        parts += [
            f"## {n:,} rows",
            f"{len(rows)} samples from {', '.join(names)}.",
            table(found.rename_axis("change")),
        ]
    write(
        "ablation",
        "# What each part of the default estimator earns",
        "Written by `python -m verification ablation`. Every change is fitted to the same samples "
        "of tuning problems. So few samples show large effects only: error ratios within about "
        "0.15 of each other are not told apart.",
        "The error ratio is that of [the floor study](floor.md). *Attained* is the error of the "
        "predictor over that without the change, in geometric mean and on the problem where it "
        "rises most. *Time* is the processor's, over that without the change.",
        *parts,
    )
