"""Do the intervals of the best error rate, log-loss and AUC cover, and how accurate are they?"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.neighbors import NearestNeighbors

import errorfloor as ef
from errorfloor.core.arrays import Array
from verification.problems.classes import HELD_OUT, TABLES, TUNING, Labelled, best, draw_classes
from verification.studies.runner import Cell, Runner
from verification.studies.writing import flagged, names, table, write

SAMPLES = {500: 16, 2000: 6}
COMPARED = 2000
LEAVES = (4, 12, 31)
METRICS = ("brier", "error_rate", "log_loss", "auc")


def losses(chances: Array, codes: Array) -> dict[str, Array]:
    own = chances[np.arange(len(codes)), codes]
    return {"error_rate": 1.0 * (chances.argmax(axis=1) != codes), "log_loss": -np.log(own)}


def boosting(drawn: Labelled) -> dict[str, float]:
    """The least cross-validated losses of early-stopped LightGBM, over three sizes of tree."""
    import lightgbm

    x = drawn.x.set_axis([f"c{j}" for j in range(drawn.x.shape[1])], axis=1)
    k, fold = drawn.chances.shape[1], np.arange(len(x)) % 5
    folds = [(np.flatnonzero(fold != j), np.flatnonzero(fold == j)) for j in range(5)]
    goal = {"objective": "multiclass", "num_class": k} if k > 2 else {"objective": "binary"}
    fixed = goal | {"learning_rate": 0.07, "verbose": -1, "num_threads": 1}
    runs = [
        lightgbm.cv(
            fixed | {"num_leaves": leaves, "metric": ["multi_logloss", "multi_error"] if k > 2
                     else ["binary_logloss", "binary_error"]},
            lightgbm.Dataset(x, drawn.codes), 1000, folds,
            callbacks=[lightgbm.early_stopping(15, first_metric_only=True, verbose=False)],
        )
        for leaves in LEAVES
    ]  # fmt: skip
    ends = [[curve[-1] for name, curve in run.items() if "mean" in name] for run in runs]
    return dict(zip(["log_loss", "error_rate"], min(ends), strict=True))


def bracket_width(drawn: Labelled) -> float:
    """Cover and Hart's bracket, from the nearest neighbour on standardised columns."""
    numbers = drawn.x.select_dtypes("number")
    numbers = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    x = pd.get_dummies(drawn.x.assign(**numbers)).to_numpy(float)
    nearest = NearestNeighbors(n_neighbors=1).fit(x).kneighbors(return_distance=False)[:, 0]
    error, top = np.mean(drawn.codes[nearest] != drawn.codes), 1 - 1 / drawn.chances.shape[1]
    return float(error - top * (1 - max(1 - error / top, 0) ** 0.5))


def metrics(problem: str, n: int, seed: int) -> dict[str, Any]:
    drawn, truth = draw_classes(problem, n, seed), best(problem)
    found = ef.ErrorFloor(drawn.y, drawn.x, independent=True).fit(n_jobs=1).metrics()
    row = {name: float(low <= truth[name] <= high) for name, _, low, high, _ in found.itertuples()}
    if n == COMPARED:
        row["width"] = found.loc["error_rate", "ci_upper"] - found.loc["error_rate", "ci_lower"]
        row["bracket"], peer = bracket_width(drawn), boosting(drawn)
        for name, oracle in losses(drawn.chances, drawn.codes).items():
            row[f"{name}, ours"] = found.loc[name, "estimate"] - oracle.mean()
            row[f"{name}, LightGBM"] = peer[name] - oracle.mean()
    return row


def coverage(rows: pd.DataFrame) -> pd.Series:
    misses = (1 - rows.set_index("problem")[list(METRICS)]).stack().dropna().groupby(level=[0, 1])
    flags = flagged(misses.sum(), misses.size(), 0.07)
    flags.index = flags.index.map(" ".join)
    return pd.Series({"samples": len(rows), **rows[list(METRICS)].mean(), "flagged": names(flags)})


def main(runner: Runner) -> None:
    cells = [Cell(metrics, p, n, count) for n, count in SAMPLES.items() for p in TUNING + HELD_OUT]
    rows = runner.collect("classes", cells)
    rows["set"] = np.where(rows["problem"].isin(HELD_OUT), "held out", "tuning")
    both = pd.concat([rows.assign(set="all"), rows])
    large = rows[rows["n"] == COMPARED]
    errors = (large.filter(like=", ") ** 2).groupby(large["problem"], sort=False).mean() ** 0.5
    each = large.groupby("problem", sort=False)[["width", "bracket"]].mean().join(errors)
    ratios = {"width / bracket": each["width"] / each["bracket"]} | {
        f"{name}, ours / LightGBM": each[f"{name}, ours"] / each[f"{name}, LightGBM"]
        for name in METRICS[1:3]
    }
    sets = {"all": each.index, "real tables": list(TABLES), "held out": list(HELD_OUT)}
    means = {key: pd.DataFrame(ratios).loc[index].apply(gmean) for key, index in sets.items()}
    each.insert(0, "Bayes error", [best(name)["error_rate"] for name in each.index])
    write(
        "classes",
        "# The best error rate, log-loss and AUC",
        "Written by `python -m verification classes`. On eight real tables, boosted trees fitted "
        "to the real labels give the true probabilities. The other eight problems are Gaussian "
        "mixtures. All are in `verification/problems/classes.py`. No seed here was used in tuning, "
        f"and {', '.join(HELD_OUT)} were not either.",
        "## Coverage of the 95% intervals",
        "A problem's metric is flagged if it covers significantly less than 93% of the time, with "
        "Bonferroni's adjustment.",
        table(both.groupby(["n", "set"]).apply(coverage), 3),
        f"## Width and error at n = {COMPARED}",
        "*Width* is that of the error rate's interval. *Bracket* is that of Cover and Hart's "
        "bounds at the nearest neighbour's error, with nothing added for sampling. The "
        "errors are root mean squared differences from the loss of the true probabilities on the "
        "same rows. LightGBM is 5-fold, stopped early, with the best of "
        f"{', '.join(map(str, LEAVES))} leaves. The ratios are geometric means over problems.",
        table(pd.DataFrame(means).T.rename_axis("problems")),
        table(each, 4),
    )
