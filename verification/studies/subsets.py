"""Do subset tests hold their level, how powerful are they, and do effect intervals cover?"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from verification.problems import SUBSETS, draw_floor, draw_subset
from verification.problems.subsets import CORE, EFFECTS, HELD_OUT
from verification.studies.fitting import MODELS, fit, fit_all
from verification.studies.runner import Cell, Runner
from verification.studies.writing import figure, flagged, names, table, write

NULLS = [name for name in SUBSETS if name.startswith("null_")]
ALTERNATIVES = [name for name in SUBSETS if name.startswith("alt_")]
BIAS_PRONE = ("null_proxy", "null_steps", "null_ratio", "null_noisy_index")
RERUN = 100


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


def selection(problem: str, n: int, seed: int) -> dict[str, Any]:
    return {"kept": " ".join(fit(draw_floor(problem, n, seed)).select().kept)}


def cells(problems: Any, n: int, all_three: int, samples: int) -> list[Cell]:
    """`samples` for ErrorFloor, of which the first `all_three` also serve the other models."""
    parts = (three_models, all_three, 0), (default, samples - all_three, all_three)
    return [Cell(job, p, n, count, first) for p in problems for job, count, first in parts]


CELLS = [
    *cells(NULLS, 200, 8, 8),
    *cells(NULLS, 500, 3, 15),
    *cells(BIAS_PRONE, 5000, 0, 2),
    *cells(ALTERNATIVES, 500, 2, 12),
    *cells(EFFECTS, 500, 1, 5),
    Cell(selection, "friedman_10", 1000, 2),
]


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
    held_out = {name: f"{name} (held out)" for name in HELD_OUT}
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


def main(runner: Runner) -> None:
    rows = runner.collect("subsets", CELLS)
    tests = stacked(rows)
    nulls, alternatives = (tests[tests["problem"].isin(part)] for part in (NULLS, ALTERNATIVES))
    flags = nulls.groupby(["model", "n"]).apply(over_the_limit, include_groups=False)
    flags = flags.stack() if isinstance(flags, pd.DataFrame) else flags
    again = [
        Cell(default if model == "ErrorFloor" else three_models, problem, n, RERUN, RERUN)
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
        "problems were not either. [Other tools](peers.md) ran on the same samples.",
        "## Level",
        "Rejections pooled over the true nulls. A null is flagged if it rejects significantly more "
        "than 5% of the time, by exact binomial tests with Bonferroni's adjustment.",
        table(nulls.groupby(["model", "n"]).apply(level), 4),
        figure(plot(nulls), "subsets", "The distribution of p-values under true nulls"),
        "Rejections at 5% by null, model and n, with the number of samples:",
        table(rates(nulls)),
        *(
            ["Flagged nulls, on fresh samples:", table(rates(stacked(reruns)))]
            if len(reruns)
            else []
        ),
        "## Power",
        "Mean power over the seven core alternatives, at n = 500:",
        table(power.mean().to_frame("power"), 3),
        table(rates(alternatives)),
        "## The interval for the effect",
        "At n = 500. *Low* and *high* are the mean limits of the 95% interval.",
        table(coverage(tests), 3),
        "## Selection",
        "What `select()` keeps on `friedman_10` at n = 1000, where x1 to x5 are active:",
        table(kept.value_counts().to_frame("samples")),
    )
