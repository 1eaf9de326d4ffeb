"""Do the intervals of segments cover, and does `rows_needed` give the rows that are needed?"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import ndtri

import errorfloor as ef
from errorfloor.reporting.segment_summary import MISSING, OTHERS
from verification.problems.planted import TEACHERS
from verification.problems.segments import HELD_OUT, TUNING, draw_known, known
from verification.problems.tables import FROZEN, TABLES
from verification.studies.runner import Cell, Runner
from verification.studies.writing import names, table, write

SAMPLES = {300: 4, 1000: 4, 3000: 3}
FIRST = 10  # earlier samples met an earlier estimator
TARGET = 3000  # pilots plan for the width that so many rows give
WIDTHS = np.geomspace(0.05, 5, 12)
MOST_FEATURES = 12
FACTOR = 1.5

# Shapes of variance 1 in a standard normal z, given the kept column a.
SHAPES = {
    "line": lambda z, a: z,
    "bend": lambda z, a: (z**2 - 1) / 2**0.5,
    "wave": lambda z, a: 2**0.5 * np.sin(2.5 * z),
    "product": lambda z, a: z * a / a.std(),
}
EFFECT_PROBLEMS = ("simulated", "wages trees", "computers trees")
EFFECT, POWER, TRIALS = 0.04, 0.8, 8
TRIED_ROWS = (450, 900)


def inside(column: pd.Series, label: Any, labels: pd.Index) -> pd.Series:
    """The rows of a population that belong under one of a table's `labels`."""
    if isinstance(label, pd.Interval):
        return column.between(label.left, label.right, "right")
    if label == OTHERS:
        return column.notna() & ~column.isin(labels)
    return column.isna() if label == MISSING else column == label


def segment_fit(problem: str, n: int, seed: int) -> dict[str, Any]:
    population, (y, x, groups, weights) = known(problem), draw_known(problem, n, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ef.DataWarning)
        model = ef.ErrorFloor(
            y, x, groups=groups, weights=weights, independent=groups is None, duplicates="keep"
        )
        results = model.fit(n_jobs=1)
    segments = []
    for name in x.columns[:MOST_FEATURES]:
        found = results.by(x[name])
        for label, (nobs, _, low, high) in found.dropna().iterrows():
            truth = population.variance[inside(population.x[name], label, found.index)].mean()
            segments.append([nobs, truth / population.variance.mean(), low / truth, high / truth])
    low, high = results.conf_int().loc["floor"]
    refused = low == 0 or high == np.inf
    planned = None if refused else [results.rows_needed(width=width) for width in WIDTHS]
    return {"segments": segments, "width": (high - low) / results.floor, "planned": planned}


def effect_test(problem: str, n: int, seed: int) -> dict[str, Any]:
    base, shape = problem.split(": ")
    rng = np.random.default_rng([seed, 1])
    if base == "simulated":
        x, floor = pd.DataFrame(rng.standard_normal((n, 4)), columns=list("abcd")), 1.0
        y = 2 * np.sin(1.5 * x["a"]) + x["b"] * x["c"] + rng.standard_normal(n)
    else:
        (y, x, *_), floor = draw_known(base, n, seed), known(base).variance.mean()
    z, ranks = rng.standard_normal(n), x.iloc[:, 0].rank().to_numpy()
    y = y + (EFFECT * floor) ** 0.5 * SHAPES[shape](z, ranks - ranks.mean())
    results = ef.ErrorFloor(y, x.assign(z=z), independent=True).fit(n_jobs=1)
    planned = results.rows_needed(effect=EFFECT, power=POWER)
    return {"rejected": results.subset_test("z").pvalue < 0.05, "planned": planned}


def coverage(rows: pd.DataFrame) -> pd.Series:
    scores = {
        "fits": rows["fit"].nunique(),
        "segments": len(rows),
        "coverage": rows["covered"].mean(),
        "truth below": (rows["low"] > 1).mean(),
        "truth above": (rows["high"] < 1).mean(),
        "width": (rows["high"] - rows["low"]).median(),
    }
    return pd.Series(scores, dtype=object)


def segment_tables(fits: pd.DataFrame) -> list[str]:
    rows = fits.explode("segments").rename_axis("fit").reset_index()
    rows[["rows", "noise", "low", "high"]] = rows["segments"].tolist()
    rows["covered"] = (rows["low"] <= 1) & (rows["high"] >= 1)
    rows["rows in the segment"] = pd.cut(rows["rows"], [4, 19, 99, np.inf], precision=0)
    rows["its floor / the whole"] = pd.cut(rows["noise"], [0, 0.2, 0.5, 2, np.inf])
    pooled = pd.concat([rows.assign(set="all"), rows])
    by_problem = rows.groupby("problem")["covered"].mean()
    return [
        *(
            table(part.groupby(key, observed=True).apply(coverage), 3)
            for part, key in [
                (pooled, "set"),
                *((rows, key) for key in ["n", "rows in the segment", "its floor / the whole"]),
            ]
        ),
        f"The lowest coverage of a problem is {by_problem.min():.3f}, on {by_problem.idxmin()}. "
        f"Problems below 0.90: {names(by_problem < 0.9)}.",
    ]


def within(ratios: pd.Series) -> float:
    return float(ratios.dropna().between(1 / FACTOR, FACTOR).mean())


def width_table(fits: pd.DataFrame) -> str:
    reached = fits[fits["n"] == TARGET].groupby("problem")["width"].median()
    reached = reached[np.isfinite(reached)]
    pilots = fits[(fits["n"] < TARGET) & fits["problem"].isin(reached.index)]

    def ratio(pilot: pd.Series) -> float:
        if not isinstance(pilot["planned"], list):
            return np.nan
        at = np.log(reached[pilot["problem"]])
        return float(np.exp(np.interp(at, np.log(WIDTHS), np.log(pilot["planned"])))) / TARGET

    def scores(rows: pd.DataFrame) -> pd.Series:
        found = {
            "pilots": len(rows),
            "refused": int(rows["ratio"].isna().sum()),
            "planned / needed": rows["ratio"].median(),
            "10%": rows["ratio"].quantile(0.1),
            "90%": rows["ratio"].quantile(0.9),
            "pilots within 1.5": within(rows["ratio"]),
            "problems within 1.5": within(rows.groupby("problem")["ratio"].median()),
        }
        return pd.Series(found, dtype=object)

    return table(pilots.assign(ratio=pilots.apply(ratio, axis=1)).groupby("n").apply(scores))


def needed(rows: pd.DataFrame) -> pd.Series:
    """The rows for `POWER`, from a probit of the rejections that starts at the test's level."""
    family, start = sm.families.Binomial(sm.families.links.Probit()), ndtri(0.05)
    offset = np.full(len(rows), start)
    fit = sm.GLM(rows["rejected"].astype(float), np.sqrt(rows[["n"]]), family, offset=offset).fit()
    slope, planned = fit.params.iloc[0], rows["planned"].median()
    simulated = ((ndtri(POWER) - start) / slope) ** 2
    found = {"samples": len(rows), "planned": round(planned), "needed": round(simulated)}
    found["its s.e."] = round(2 * simulated * fit.bse.iloc[0] / slope)
    return pd.Series(found | {"planned / needed": planned / simulated}, dtype=object)


def kind(problem: str) -> str:
    if problem in TUNING + HELD_OUT:
        return "simulated, held out" if problem in HELD_OUT else "simulated, tuning"
    return "tables, frozen" if problem.split()[0] in FROZEN else "tables, tuning"


def main(runner: Runner) -> None:
    teachers = list(TEACHERS)  # each tuning table gets the one that tuning did not use
    tables = [f"{name} {teachers[1 - k % 2]}" for k, name in enumerate(TABLES)]
    cells = [
        Cell(segment_fit, problem, n, samples, FIRST)
        for n, samples in SAMPLES.items()
        for problem in [*tables, *TUNING, *HELD_OUT]
        if n < TARGET or problem != "houses network"  # which has fewer rows
    ]
    fits = runner.collect("room", cells)
    fits["set"] = fits["problem"].map(kind)
    effects = [f"{base}: {shape}" for base in EFFECT_PROBLEMS for shape in SHAPES]
    cells = [Cell(effect_test, problem, n, TRIALS) for problem in effects for n in TRIED_ROWS]
    tests = runner.collect("room", cells)
    parts = tests["problem"].str.split(": ")
    groups = [tests.assign(effect=key) for key in ["all", parts.str[0], parts.str[1]]]
    write(
        "room",
        "# Segments and planning",
        "Written by `python -m verification room`. The problems are the real tables with a "
        "[planted floor](planted.md), and simulated ones with uneven noise from "
        "`verification/problems/segments.py`. No seed here was used in tuning, and the frozen "
        "tables and held-out problems were not either.",
        "## The 95% intervals of `by`",
        f"Each fit is split by each of its first {MOST_FEATURES} features. The truth is the mean "
        "noise variance of the population's rows in the segment. *Width* is a median, as a share "
        "of the truth. The segments of one fit share their errors.",
        *segment_tables(fits),
        "## `rows_needed(width=)`",
        f"Each pilot of n rows plans for the median width of {SAMPLES[TARGET]} fits to {TARGET:,} "
        "rows of its problem, so the ratios hold the error of that median too. *Planned / needed* "
        "is a median, followed by two quantiles. A problem counts by its median pilot. A pilot is "
        "refused if its interval reaches to 0 or to infinity.",
        width_table(fits),
        "The plan is no better than the pilot's own width, which varies between small samples. "
        "Where more rows keep revealing structure, the width falls more slowly than planned.",
        "## `rows_needed(effect=)`",
        f"A new column adds {EFFECT:.0%} of the floor to the mean. The rows needed for a power of "
        f"{POWER} come from a probit of the subset test's rejections at {TRIED_ROWS[0]} and "
        f"{TRIED_ROWS[1]} rows, pooled by problem and by shape.",
        table(pd.concat(groups, ignore_index=True).groupby("effect", sort=False).apply(needed)),
    )
