"""On real tables: is the floor below boosting's error, and does added noise raise it in step?"""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.datasets
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, KFold

import errorfloor as ef
from verification.studies.runner import Cell, Runner
from verification.studies.writing import table, write

TABLES = ("anes96", "engel", "fair", "star98", "diabetes")
GRID = {"max_depth": [1, 2, 4], "max_iter": [40, 120], "min_samples_leaf": [5, 20]}


def load(name: str) -> tuple[pd.Series, pd.DataFrame]:
    if name == "diabetes":
        return load_diabetes(return_X_y=True, as_frame=True)[::-1]
    table = getattr(statsmodels.datasets, name).load_pandas()
    if name == "engel":
        return table.data["foodexp"], table.data[["income"]]
    if name == "star98":  # the share of pupils above the national median
        return table.endog["NABOVE"] / table.endog.sum(axis=1), table.exog
    return table.endog, table.exog


def against_boosting(problem: str, n: int, seed: int) -> dict[str, Any]:
    y, x = load(problem)
    results = ef.ErrorFloor(y, x).fit(n_jobs=1)
    model, folds = HistGradientBoostingRegressor(), KFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(model, GRID, scoring="neg_mean_squared_error", cv=folds, refit=False)
    return {
        "rows": len(y),
        "floor": results.floor,
        "standard error": results.bse["floor"],
        "boosting": -search.fit(x, y).best_score_,
    }


def with_noise(problem: str, n: int, seed: int) -> dict[str, Any]:
    y, x = load(problem)
    noise = np.random.default_rng(seed).standard_normal(len(y)) * y.std() / 2
    return {"noisy": ef.ErrorFloor(y + noise, x).fit(n_jobs=1).floor, "added": y.var() / 4}


def main(runner: Runner) -> None:
    jobs = (against_boosting, 1), (with_noise, 20)
    rows = runner.collect("real", [Cell(job, t, 0, count) for t in TABLES for job, count in jobs])
    base = rows[rows["job"] == "against_boosting"].set_index("problem")
    noisy = rows[rows["job"] == "with_noise"]
    rise = ((noisy["noisy"] - noisy["problem"].map(base["floor"])) / noisy["added"]).groupby(
        noisy["problem"]
    )
    summary = base[["floor", "standard error", "boosting"]].map("{:.4g}".format)
    summary.insert(0, "rows", base["rows"].astype(int))
    write(
        "real",
        "# The floor of real tables",
        "Written by `python -m verification real`. The tables ship with statsmodels, and diabetes "
        "with scikit-learn; their sources and terms are in those packages.",
        "*Boosting* is the lowest 5-fold error of `HistGradientBoostingRegressor` over 12 "
        "settings. The same folds choose and score the setting, which favours boosting. *Rise* is "
        "how far the floor rises when Gaussian noise with a quarter of the variance of y is added, "
        "as a share of that variance, averaged over 20 draws. It should be 1.",
        table(
            summary.assign(rise=rise.mean(), **{"its standard error": rise.sem()}).rename_axis(
                "table"
            )
        ),
    )
