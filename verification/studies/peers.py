"""Other tools, on the problems of the subset study. Needs the `peers` extra."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold

from verification.problems import draw_subset, subsets
from verification.studies.runner import Cell, Runner
from verification.studies.writing import table, write

FOLDS = KFold(5, shuffle=True, random_state=0)


def pvalues(problem: str, n: int, seed: int) -> dict[str, Any]:
    from causallearn.utils.cit import CIT
    from hidimstat import LOCOCV
    from vimpy import cv_vim

    warnings.simplefilter("ignore")
    np.random.seed(seed % 2**32)  # noqa: NPY002  (the peers draw from the global state)
    sample = draw_subset(problem, n, seed)
    x, y, drop = sample.x, sample.y, sample.drop
    keep = [j for j in range(x.shape[1]) if j not in drop]
    loco = LOCOCV(HistGradientBoostingRegressor(), cv=FOLDS, features_groups={"dropped": drop})
    loco.fit_importance(x, y)
    vim = cv_vim(y, x, drop, "r_squared", pred_func=HistGradientBoostingRegressor(), V=5)
    for step in (vim.get_point_est, vim.get_influence_function, vim.get_se, vim.hypothesis_test):
        step()
    return {
        "hidimstat LOCOCV": float(loco.pvalues_[0]),
        "vimpy": float(np.ravel(vim.p_value_)[0]),
        "RCIT": float(CIT(np.column_stack([x, y]), "rcit")(drop, [x.shape[1]], keep)),
    }


def main(runner: Runner) -> None:
    rows = runner.collect("peers", [Cell(pvalues, problem, 500, 50) for problem in subsets.CORE])
    tests = rows.set_index("problem").drop(columns=["job", "n", "number"])
    rates = (tests < 0.05).groupby("problem", sort=False).mean()
    null = rates.index.str.startswith("null_")
    overall = {
        "mean over nulls": rates[null].mean(),
        "worst null": rates[null].max(),
        "mean power": rates[~null].mean(),
    }
    write(
        "peers",
        "# Other tests of a subset, on the same problems",
        "Written by `python -m verification peers`. Rejections at the 5% level at n = 500, from "
        f"{len(tests) // len(rates)} samples a problem: read these as sizes, not digits. "
        "[The subset study](subsets.md) has `ErrorFloor` on these problems.",
        "hidimstat and vimpy use `HistGradientBoostingRegressor`. RCIT (causal-learn) tests full "
        "conditional independence, so `null_variance_only` is no null of its own.",
        table(pd.concat([rates, pd.DataFrame(overall).T]).rename_axis("problem")),
    )
