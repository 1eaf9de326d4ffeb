"""How accurate is the floor on real tables, and do its intervals cover?"""

from typing import Any

import pandas as pd
from scipy.stats import gmean

import errorfloor as ef
from verification.problems.planted import TEACHERS, draw_planted
from verification.problems.tables import FROZEN, TABLES, population
from verification.studies.floor import Z
from verification.studies.runner import Cell, Runner
from verification.studies.writing import flagged, names, table, write

SAMPLES = {300: 10, 1000: 8, 5000: 2}  # for each table and teacher
FIRST = 100  # earlier samples shaped the estimator


def planted_fit(problem: str, n: int, seed: int) -> dict[str, Any]:
    name, teacher = problem.split()
    drawn = draw_planted(name, teacher, n, seed)
    results = ef.ErrorFloor(drawn.y, drawn.x, independent=True).fit(n_jobs=1)
    low, high = results.conf_int().loc["floor"]
    return {
        "error": (results.floor - drawn.oracle) / drawn.oracle_sd,
        "relative": results.floor / drawn.oracle,
        "covered": bool(low <= drawn.floor <= high),
        "width": (high - low) / (2 * Z * drawn.oracle_sd),
    }


def error_ratio(rows: pd.DataFrame) -> float:
    """The geometric mean of the error ratios of the problems in `rows`."""
    return float(gmean((1 + rows["error"] ** 2).groupby(rows["problem"]).mean() ** 0.5))


def scores(rows: pd.DataFrame) -> pd.Series:
    return pd.Series(
        {
            "samples": len(rows),
            "error ratio": error_ratio(rows),
            "estimate / oracle": rows["relative"].median(),
            "coverage": rows["covered"].mean(),
            "width": rows["width"].mean(),
        },
        dtype=object,
    )


def headline(rows: pd.DataFrame) -> pd.Series:
    misses = (~rows["covered"]).groupby(rows["table"])
    below = names(flagged(misses.sum(), misses.size(), 0.15))
    return pd.Series({**scores(rows), "below 85%": below})


def main(runner: Runner) -> None:
    cells = [
        Cell(planted_fit, f"{name} {teacher}", n, samples, FIRST)
        for n, samples in SAMPLES.items()
        for name in TABLES
        if n <= len(population(name)[0])
        for teacher in TEACHERS
    ]
    rows = runner.collect("planted", cells)
    rows["table"] = rows["problem"].str.split().str[0]
    complete = rows["table"].map(lambda name: TABLES[name].complete)
    frozen = rows["table"].isin(list(FROZEN))
    sets = {
        "all": rows,
        "tuning, complete": rows[complete],
        "tuning, other": rows[~complete & ~frozen],
        "frozen": rows[frozen],
    }
    by_set = pd.concat(sets, names=["set"]).reset_index("set")
    write(
        "planted",
        "# Known floors on real tables",
        "Written by `python -m verification planted`. A teacher, boosted trees or a neural "
        "network, is fitted to a table's real response and becomes the true mean. The noise has "
        "the spread and the shape of its residuals. The tables are those of "
        "`verification/problems/tables.py`. Eight are cut to their complete rows; the others have "
        "gaps, factors of up to 2,331 levels, or coordinates. No seed here was used in tuning, and "
        "the frozen tables were not either. The planted noise is independent, and the fits are "
        "told so.",
        "The error ratio and the width are defined as in [the floor study](floor.md), for each "
        "table and teacher. *Estimate / oracle* is a median. *Below 85%* lists tables whose "
        "coverage is significantly lower than that, with Bonferroni's adjustment.",
        table(by_set.groupby(["n", "set"]).apply(headline), 3),
        "## By table",
        table(rows.groupby(["n", "table"], sort=False).apply(scores).sort_index(level="n")),
    )
