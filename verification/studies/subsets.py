"""Do subset tests hold their level, how powerful are they, and do effect intervals cover?"""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from scipy import stats

from verification.problems import SUBSETS, draw_floor, draw_subset
from verification.problems.subsets import (
    CORE,
    DERIVED,
    EFFECTS,
    FACTOR_DESIGNS,
    FACTOR_NULLS,
    HELD_OUT,
    PLANTED,
    SURVEYS,
    SubsetSample,
)
from verification.problems.tables import FROZEN
from verification.studies.fitting import MODELS, fit, fit_all
from verification.studies.runner import Cell, Runner
from verification.studies.writing import figure, flagged, names, table, write

NULLS = [name for name in SUBSETS if name.startswith("null_")]
ALTERNATIVES = [name for name in SUBSETS if name.startswith("alt_")]
BIAS_PRONE = ("null_proxy", "null_steps", "null_ratio", "null_noisy_index")
FAMILIES = {
    "simulated": NULLS,
    "derived columns": DERIVED,
    "real tables": list(PLANTED),
    "factors": FACTOR_NULLS,
    "weights": SURVEYS[:2],
}
FAMILY = {problem: family for family, problems in FAMILIES.items() for problem in problems}
UNSEEN = [*HELD_OUT, *(name for name, source in PLANTED.items() if source[0] in FROZEN)]
LARGEST = (
    *BIAS_PRONE[:2], "null_flag", "null_checkerboard", "null_faint_flag", "null_blurred_flag",
    "null_noisy_product", "null_blurred_band", "null_storms",
    "null_diamonds_factor",
)  # fmt: skip
RERUN = 6000  # rows in all


def outcome(model: str, test: Any) -> dict[str, Any]:
    low, high = test.conf_int()
    return {model: test.pvalue, f"{model} low": low, f"{model} high": high}


def default(problem: str, n: int, seed: int) -> dict[str, Any]:
    sample = draw_subset(problem, n, seed)
    return outcome("ErrorFloor", fit(sample).subset_test(sample.drop))


def three_models(problem: str, n: int, seed: int) -> dict[str, Any]:
    sample, row = draw_subset(problem, n, seed), {}
    for model, results in fit_all(sample).items():
        row |= outcome(model, results.subset_test(sample.drop))
    return row


def classical_pvalue(sample: SubsetSample) -> float:
    """Pearson's chi-square for classes, and otherwise the F test of the factor."""
    frame = pd.DataFrame(sample.x).assign(y=sample.y)
    if frame["y"].nunique() <= 3:
        return float(stats.chi2_contingency(pd.crosstab(frame["y"], frame["level"])).pvalue)
    kept = " + ".join(["1", *frame.columns[:-2]])
    small, large = (smf.ols(f"y ~ {kept}{more}", frame).fit() for more in ("", " + level"))
    return float(large.compare_f_test(small)[1])


def beside_classical(problem: str, n: int, seed: int) -> dict[str, Any]:
    return default(problem, n, seed) | {
        "classical": classical_pvalue(draw_subset(problem, n, seed))
    }


def selection(problem: str, n: int, seed: int) -> dict[str, Any]:
    return {"kept": " ".join(fit(draw_floor(problem, n, seed)).select().kept)}


def cells(problems: Any, n: int, all_three: int, samples: int) -> list[Cell]:
    """`samples` for ErrorFloor, of which the first `all_three` also serve the other models."""
    parts = (three_models, all_three, 0), (default, samples - all_three, all_three)
    return [Cell(job, p, n, count, first) for p in problems for job, count, first in parts]


CELLS = [
    *cells([name for name in NULLS if name != "null_series"], 500, 2, 5),
    *cells(["null_series", *DERIVED, *PLANTED], 500, 0, 4),
    *(Cell(beside_classical, problem, 500, 4) for problem in FACTOR_NULLS),
    *cells(SURVEYS[:2], 500, 0, 40),
    *cells([*BIAS_PRONE, *DERIVED, *PLANTED, *SURVEYS[:2]], 5000, 0, 6),
    *cells(LARGEST, 50_000, 0, 5),
    *cells([name for name in ALTERNATIVES if name in CORE], 500, 2, 20),
    *cells([name for name in ALTERNATIVES if name not in CORE], 500, 0, 8),
    *cells(SURVEYS[2:], 500, 0, 4),
    *(Cell(beside_classical, problem, n, 36 if n < 500 else 5) for problem, n in FACTOR_DESIGNS),
    *cells(EFFECTS, 500, 1, 3),
    Cell(selection, "friedman_10", 1000, 1),
]
# Earlier seeds shaped the test.
CELLS = [cell._replace(first=cell.first + (100 if cell.n < 50_000 else 300)) for cell in CELLS]


def stacked(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each sample and model."""
    frames = [
        rows[["problem", "n"]].assign(
            model=model, p=rows[model], low=rows[f"{model} low"], high=rows[f"{model} high"]
        )
        for model in MODELS
        if model in rows
    ]
    return pd.concat(frames).dropna()


def over_the_limit(tests: pd.DataFrame) -> pd.Series:
    rejected = (tests["p"] < 0.05).groupby(tests["problem"])
    return flagged(rejected.sum(), rejected.size(), 0.05)


def level(tests: pd.DataFrame) -> pd.Series:
    return pd.Series(
        {
            "samples": len(tests),
            "at 5%": np.mean(tests["p"] < 0.05),
            "at 1%": np.mean(tests["p"] < 0.01),
            "flagged": names(over_the_limit(tests)),
        },
        dtype=object,
    )


def rates(tests: pd.DataFrame) -> pd.DataFrame:
    """Rejections at 5% and samples, for each problem, model and n."""
    heading = tests["model"] + ", " + tests["n"].astype(str)
    rejected = (tests["p"] < 0.05).groupby([tests["problem"], heading], sort=False)
    text = rejected.mean().map("{:.3f}".format) + " (" + rejected.size().astype(str) + ")"
    held_out = {name: f"{name} (held out)" for name in UNSEEN}
    return text.unstack(sort=False).fillna("").rename(held_out)


def plot(nulls: pd.DataFrame) -> Figure:
    drawn = Figure(figsize=(11, 4), layout="constrained")
    for axis, model in zip(drawn.subplots(1, 3, sharey=True), MODELS, strict=True):
        for n, tests in nulls[nulls["model"] == model].groupby("n"):
            axis.ecdf(tests["p"].clip(1e-4), label=f"n = {n}")
        axis.plot([1e-3, 1], [1e-3, 1], ":", color="grey", label="exact level")
        axis.set(xscale="log", yscale="log", xlim=(1e-3, 1), ylim=(1e-4, 1), title=model)
        axis.set_xlabel("level")
    drawn.axes[0].set_ylabel("share of true nulls rejected")
    drawn.axes[0].legend()
    return drawn


def coverage(tests: pd.DataFrame) -> pd.DataFrame:
    tests = tests[tests["problem"].isin(list(EFFECTS))]
    truth = tests["problem"].map(EFFECTS)
    each = tests.assign(
        effect=truth,
        coverage=(tests["low"] <= truth) & (truth <= tests["high"]),
        power=tests["p"] < 0.05,
    )
    pooled = pd.concat([each, each.assign(problem="pooled", effect=np.nan)])
    groups = pooled.groupby(["model", "problem"])
    return (
        groups[["effect", "low", "high", "power", "coverage"]].mean().assign(samples=groups.size())
    )


def against_classical(rows: pd.DataFrame) -> pd.DataFrame:
    """Rejections at 5% on the factor designs, and the ratio to those of the classical test."""
    rejected = rows[["ErrorFloor", "classical"]] < 0.05
    groups = rejected.groupby([rows["problem"], rows["n"]], sort=False)
    rates = groups.mean().assign(samples=groups.size())
    rates.loc[("mean", ""), :] = [*rates.mean().iloc[:2], len(rows)]
    return rates.assign(ratio=rates["ErrorFloor"] / rates["classical"]).astype({"samples": int})


def main(runner: Runner) -> None:
    rows = runner.collect("subsets", CELLS)
    tests = stacked(rows)
    nulls = tests.assign(family=tests["problem"].map(FAMILY)).dropna()
    alternatives = tests[tests["problem"].isin([*ALTERNATIVES, *SURVEYS[2:]])]
    ours, designs = nulls[nulls["model"] == MODELS[0]], rows.dropna(subset="classical")
    is_null = designs["problem"].isin(FACTOR_NULLS)
    flags = nulls.groupby(["model", "n"]).apply(over_the_limit, include_groups=False)
    flags = flags.stack() if isinstance(flags, pd.DataFrame) else flags
    again = [
        Cell(
            default if model == "ErrorFloor" else three_models, problem, n, max(RERUN // n, 3), 1000
        )
        for model, n, problem in flags.index[flags]
    ]
    reruns = runner.collect("subsets", again)
    core = alternatives[alternatives["problem"].isin(CORE) & (alternatives["n"] == 500)]
    power = (core["p"] < 0.05).groupby([core["model"], core["problem"]]).mean().groupby("model")
    kept = rows.loc[rows["job"] == "selection", "kept"]
    write(
        "subsets",
        "# Level and power of subset tests",
        "Written by `python -m verification subsets`. The problems are in "
        "`verification/problems/subsets.py`. No seed here was used in tuning, and the held-out "
        "problems were not either. [Other tools](peers.md) ran on the core problems.",
        "## Level",
        "Rejections pooled over the true nulls. A null is flagged if it rejects significantly more "
        "than 5% of the time, by exact binomial tests with Bonferroni's adjustment.",
        table(nulls.groupby(["model", "n"]).apply(level), 4),
        "`ErrorFloor` by family of nulls. Tables of under n rows are drawn with replacement.",
        table(ours.groupby(["family", "n"]).apply(level), 4),
        figure(plot(nulls), "subsets", "The distribution of p-values under true nulls"),
        "Rejections at 5% by null and n, with the number of samples:",
        table(rates(ours)),
        *(
            ["Flagged nulls, on fresh samples:", table(rates(stacked(reruns)))]
            if len(reruns)
            else []
        ),
        "## Power",
        "Mean power over the seven core alternatives, at n = 500:",
        table(power.mean().to_frame("power"), 3),
        table(rates(alternatives)),
        "## Factors",
        "Against the F test, or Pearson's chi-square for classes, on the same samples. First the "
        "power, then the level, which the classical test need not hold.",
        table(against_classical(designs[~is_null])),
        table(against_classical(designs[is_null]).drop(columns="ratio")),
        "## The interval for the effect",
        "At n = 500. *Low* and *high* are the mean limits of the 95% interval.",
        table(coverage(tests), 3),
        "## Selection",
        "What `select()` keeps on `friedman_10` at n = 1000, where x1 to x5 are active:",
        table(kept.value_counts().to_frame("samples")),
    )
