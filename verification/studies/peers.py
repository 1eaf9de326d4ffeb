"""Other tools, on the first samples of the floor and subset studies. Needs the `peers` extra."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import scale

from verification.problems import draw_floor, draw_subset, floors, subsets
from verification.studies.fitting import fit
from verification.studies.floor import oracle_error
from verification.studies.runner import Cell, Runner
from verification.studies.writing import table, write

FOLDS = KFold(5, shuffle=True, random_state=0)


def estimates(problem: str, n: int, seed: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    sample = draw_floor(problem, n, seed)
    x, y = scale(sample.x), sample.y
    kernel = 1.0 * Matern(np.ones(x.shape[1]), nu=2.5) + WhiteKernel(0.1)
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y)
    boosted = cross_val_predict(HistGradientBoostingRegressor(), x, y, cv=FOLDS)
    found = {
        "ErrorFloor": fit(sample).floor,
        "Gaussian process": process.kernel_.k2.noise_level * y.var(),
        "5-fold boosting": np.mean((y - boosted) ** 2),
    }
    return {name: (v - sample.oracle) / oracle_error(problem, n) for name, v in found.items()}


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
        "ErrorFloor": fit(sample).subset_test(drop).pvalue,
        "hidimstat LOCOCV": float(loco.pvalues_[0]),
        "vimpy": float(np.ravel(vim.p_value_)[0]),
        "RCIT": float(CIT(np.column_stack([x, y]), "rcit")(drop, [x.shape[1]], keep)),
    }


def main(runner: Runner) -> None:
    cells = [Cell(estimates, problem, 1000, 1) for problem in floors.CORE]
    cells += [Cell(pvalues, problem, 500, 20) for problem in subsets.CORE]
    rows = runner.collect("peers", cells).set_index("problem")
    errors, tests = (
        rows[rows["job"] == job].drop(columns=["job", "n", "number"]).dropna(axis=1, how="all")
        for job in ("estimates", "pvalues")
    )
    ratios = (1 + errors**2).groupby("problem").mean() ** 0.5
    rates = (tests < 0.05).groupby("problem", sort=False).mean()
    null = rates.index.str.startswith("null_")
    overall = pd.DataFrame({"worst null": rates[null].max(), "mean power": rates[~null].mean()}).T
    write(
        "peers",
        "# Other tools on the same samples",
        "Written by `python -m verification peers`. The samples are few: read these as sizes.",
        "## Estimating the floor",
        f"Error ratios, as defined in [the floor study](floor.md), over the {len(ratios)} core "
        f"problems at n = 1000, from {len(errors)} samples in all. The Gaussian process is "
        "scikit-learn's, with a Matern 5/2 length for each column and white noise.",
        table(
            pd.DataFrame({"mean": ratios.apply(gmean), "worst": ratios.max()}).rename_axis("method")
        ),
        "## Testing a subset",
        f"Rejections at the 5% level at n = 500, from {len(tests) // len(rates)} samples a "
        "problem. hidimstat and vimpy use `HistGradientBoostingRegressor`. RCIT (causal-learn) "
        "tests full conditional independence, so `null_variance_only` is no null of its own.",
        table(pd.concat([rates, overall]).rename_axis("problem")),
    )
