"""Do the intervals hold the population's floor under informative sampling weights?"""

from itertools import product
from typing import Any

import pandas as pd

import errorfloor as ef
from verification.problems.surveys import CLUSTER_ROWS, DESIGNS, RATIO, draw_survey
from verification.studies.runner import Cell, Runner
from verification.studies.writing import flagged, names, table, write

TABLES = ("simulated", "wages", "earnings")
SAMPLES = {500: 16, 2500: 3}


def weighted_fit(problem: str, n: int, seed: int) -> dict[str, Any]:
    name, design, units = problem.split()
    y, x, weights, groups, floor, oracle = draw_survey(name, design, units == "clusters", n, seed)
    model = ef.ErrorFloor(y, x, weights=weights, groups=groups, independent=groups is None)
    results = model.fit(n_jobs=1)
    low, high = results.conf_int().loc["floor"]
    return {
        "coverage": float(low <= floor <= high),
        "estimate / oracle": results.floor / oracle,
        "lower limit / floor": low / floor,
        "upper limit / floor": min(high / floor, 1e9),
    }


def scores(rows: pd.DataFrame) -> pd.Series:
    misses = (1 - rows["coverage"]).groupby(rows["problem"])
    found = {"samples": len(rows), "coverage": rows["coverage"].mean()}
    flags = names(flagged(misses.sum(), misses.size(), 0.07))
    return pd.Series(found | {**rows.filter(like=" / ").median(), "flagged": flags})


def main(runner: Runner) -> None:
    problems = map(" ".join, product(TABLES, DESIGNS, ["rows", "clusters"]))
    cells = [Cell(weighted_fit, p, n, count) for p in problems for n, count in SAMPLES.items()]
    rows = runner.collect("weights", cells)
    rows[["table", "design", "units"]] = rows["problem"].str.split(expand=True)
    write(
        "weights",
        "# Sampling weights",
        f"Written by `python -m verification weights`. Rows, or clusters of {CLUSTER_ROWS} rows, "
        f"are drawn with chances that differ {RATIO}-fold. The chance falls with the noise's "
        "spread (*features*), with y (*response*) or with the size of the row's own noise "
        "(*size*), so an unweighted fit would be wrong. The populations are one simulated table "
        "and floors planted on `wages` and `earnings`. The oracle is the weighted mean square of "
        "the true noise. Ratios are medians. A problem is flagged if it covers significantly less "
        "than 93% of the time. The [subset study](subsets.md) has the level of the test.",
        table(rows.groupby(["n", "units"]).apply(scores), 3),
        table(rows.groupby(["n", "design"]).apply(scores), 3),
    )
