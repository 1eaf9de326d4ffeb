"""Do the defaults find rows that share noise, and only those? Do limits hold for heavy tails?"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import errorfloor as ef
from errorfloor.data.shared_noise import suspects
from errorfloor.inference.parameters import FLOOR
from verification.problems.floors import DEPENDENT, FLOORS, draw_floor
from verification.problems.planted import draw_planted
from verification.problems.shared_noise import DESIGNS, SHARED, TAILS, curve
from verification.problems.tables import FROZEN, TABLES, whole_table
from verification.studies.runner import Cell, Runner
from verification.studies.writing import table, write

ROWS = 500
SAMPLE_ROWS = 1000
CHECKS = {
    "hotel": "Right: bookings for one date share a rate",
    "flights": "Right: the flights of one day share its delays",
    "computers": "Doubtful: disks of one size in one month's price list",
    "texas": "Right: a monthly series for each city",
    "storms": "Right: readings of one storm, hours apart",
    "countries": "Right: a yearly series for each country",
    "houses": "Doubtful: equal areas, mostly in different neighbourhoods",
    "weather": "Right: hourly readings",
    "baseball": "Right: seasons, with players left unnamed",
    "rodents": "Right: animals trapped on one night",
}


def _outcome(y: Any, x: Any, always_fit: bool = False, **options: Any) -> dict[str, Any]:
    """What the defaults do. Without a sign of shared noise, no fit is needed to know that."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ef.DataWarning)
        try:
            model = ef.ErrorFloor(y, x, sentinels="keep", **options)
        except ValueError as error:
            if "exact copies" in str(error):
                return _outcome(y, x, always_fit, duplicates="keep")
            if "near copies" in str(error):
                return {"stops": True, "refits": False, "fires": True}
            raise
    found = {"stops": False, "refits": bool(suspects(model.sample)), "fires": False}
    if not (found["refits"] or always_fit):
        return found
    results = model.fit(n_jobs=1)
    low, high = results.conf_int().loc["floor"]
    found |= {"floor": results.floor, "low": low, "high": high, "stretch": _stretch(results)}
    unseen = {kind: new for kind, new in results.to_dict()["unseen"].items() if kind != "levels"}
    if unseen:
        shown = "; ".join(f"{kind}: {', '.join(new['columns'])}" for kind, new in unseen.items())
        highest = max(new["floor"] for new in unseen.values())
        found |= {"fires": True, "shown": shown, "ratio": highest / results.floor}
    return found


def _plain_limits(results: Any) -> tuple[float, float]:
    return replace(results.analysis.parameters, tail=1.0).conf_int(
        FLOOR, 0.05, "two-sided", "honest"
    )


def _stretch(results: Any) -> float:
    """The width of the interval, over what it would be with no allowance for a heavy tail."""
    limits = results.analysis.parameters.conf_int(FLOOR, 0.05, "two-sided", "honest")
    return float(np.ptp(limits) / np.ptp(_plain_limits(results)))


def shared(problem: str, n: int, seed: int) -> dict[str, Any]:
    y, x, floors, options = SHARED[problem](np.random.default_rng(seed), n)
    found = _outcome(y, x, True, **options or {})
    if found["stops"]:
        found = _outcome(y, x, True, duplicates="drop") | {"stops": True, "fires": True}
    holds = found["low"] <= min(floors) and max(floors) <= found["high"]
    return found | {"covers": float(holds), "upper": found["high"] / max(floors)}


def simulated(problem: str, n: int, seed: int) -> dict[str, Any]:
    drawn = draw_floor(problem, n, seed)
    return _outcome(drawn.y, drawn.x)


def designed(problem: str, n: int, seed: int) -> dict[str, Any]:
    return _outcome(*DESIGNS[problem](np.random.default_rng(seed), n)[:2])


def planted(problem: str, n: int, seed: int) -> dict[str, Any]:
    return _outcome(*draw_planted(problem, "trees", n, seed)[:2])


def real(problem: str, n: int, seed: int) -> dict[str, Any]:
    y, x = whole_table(problem)
    rows = np.random.default_rng(seed).choice(len(y), n or len(y), replace=False)
    return _outcome(y.iloc[rows], x.iloc[rows], always_fit=bool(n))


def tailed(problem: str, n: int, seed: int) -> dict[str, Any]:
    (noise, floor), rng = TAILS[problem], np.random.default_rng(seed)
    mean, x = curve(rng, n)
    results = ef.ErrorFloor(mean + noise(rng, n), x, sentinels="keep").fit(n_jobs=1)
    (low, high), (_, plain) = results.conf_int().loc["floor"], _plain_limits(results)
    return {
        "covers": float(low <= floor <= high),
        "plain": float(low <= floor <= plain),
        "infinite": float(high == np.inf),
        "stretch": _stretch(results),
    }


def main(runner: Runner) -> None:
    independent = [name for name in FLOORS if name not in DEPENDENT]
    cells = [Cell(shared, name, ROWS, 15) for name in SHARED]
    cells += [Cell(simulated, name, n, 5) for name in independent for n in (200, 1000)]
    cells += [Cell(designed, name, n, 8) for name in DESIGNS for n in (200, 1000)]
    cells += [Cell(planted, name, SAMPLE_ROWS, 3) for name in TABLES]
    cells += [Cell(real, name, n, k) for name in TABLES for n, k in [(0, 1), (SAMPLE_ROWS, 5)]]
    cells += [Cell(tailed, name, ROWS, 40) for name in TAILS]
    rows = runner.collect("shared_noise", cells)
    flags = ["stops", "refits", "fires"]
    jobs = dict(iter(rows.astype(dict.fromkeys(flags, float)).groupby("job")))
    write(
        "shared_noise",
        "# Rows that share noise, and heavy tails",
        "Written by `python -m verification shared_noise`, from "
        "`verification/problems/shared_noise.py`. The check *fires* if the model stops on near "
        "copies, or gives a floor for new subjects or periods.",
        *_coverage(jobs["shared"]),
        *_false_alarms(pd.concat(jobs[job] for job in ("simulated", "designed", "planted"))),
        *_real_tables(jobs["real"]),
        *_tails(jobs["tailed"], jobs["real"].query("n > 0")),
    )


def _coverage(rows: pd.DataFrame) -> list[str]:
    summary = rows.groupby("problem", sort=False).agg(
        samples=("covers", "size"),
        fires=("fires", "mean"),
        coverage=("covers", "mean"),
        upper=("upper", "median"),
    )
    return [
        "## Coverage",
        f"Each sample has {ROWS} rows. Near copies are fitted with `duplicates='drop'` after the "
        "stop. A panel's interval must hold both floors, and that of a series the floor for new "
        "periods; its number is the correlation of adjacent rows' shared noise. The last three "
        "kinds are declared, with the default gap. *Upper* is the median upper limit over the "
        f"highest floor. In all, {rows['covers'].mean():.1%} of {len(rows)} intervals cover.",
        table(summary),
    ]


def _false_alarms(rows: pd.DataFrame) -> list[str]:
    def summary(some: pd.DataFrame) -> dict[str, Any]:
        counts = some.groupby("problem")["fires"].agg(["sum", "size"]).query("sum > 0")
        where = ", ".join(f"{name} {k:.0f}/{size}" for name, k, size in counts.itertuples())
        rates = {"second fit": some["refits"].mean(), "fires": some["fires"].mean()}
        return {"samples": len(some), **rates, "where": where or "none"}

    sets = {job: summary(some) for job, some in rows.groupby("job", sort=False)}
    return [
        "## False alarms",
        "The noise is independent in all of these. *Simulated* are the problems of "
        "[the floor study](floor.md), and *designed* have replicates, grids, doses or a counter, "
        "both at 200 and 1000 rows. *Planted* are [real features with a boosted mean](planted.md), "
        "at 1000 rows. A teacher learns the shocks of real periods, which then are rough "
        "functions of the date: no test can tell those from shared noise.",
        table(pd.DataFrame(sets.values(), pd.Index(sets, name="set")), 3),
    ]


def _real_tables(rows: pd.DataFrame) -> list[str]:
    found, quiet = {}, []
    for name, some in rows.groupby("problem", sort=False):
        whole, samples, fired = some.query("n == 0"), some.query("n > 0"), some.query("fires > 0")
        if fired.empty:
            quiet.append(f"`{name}`")
            continue
        found[name] = {
            "set": "frozen" if name in FROZEN else "tuning",
            "whole": "yes" if whole["fires"].any() else "no",
            "samples": f"{samples['fires'].sum():.0f} of {len(samples)}",
            "lower limit 0": int((samples["low"] == 0).sum()),
            "new / seen": fired["ratio"].median(),
            "shown by": fired["shown"].fillna("near copies").mode()[0],
            "check": CHECKS.get(name, "not checked"),
        }
    return [
        "## Real tables",
        f"Each table is fitted whole, and in samples of {SAMPLE_ROWS} rows. *New / seen* is the "
        "median ratio of the two floors, and *shown by* the commonest finding. The checks are a "
        f"model's reading of each table. It never fires on {', '.join(quiet)}.",
        table(pd.DataFrame(found.values(), pd.Index(found, name="table"))),
    ]


def _tails(rows: pd.DataFrame, tables: pd.DataFrame) -> list[str]:
    summary = rows.groupby("problem", sort=False).agg(
        samples=("covers", "size"),
        coverage=("covers", "mean"),
        without=("plain", "mean"),
        infinite=("infinite", "mean"),
        widening=("stretch", "median"),
    )
    gaussian = rows.query("problem == 'Gaussian'")["stretch"].max()
    widened = tables.groupby("problem")["stretch"].median()
    most = ", ".join(f"`{name}` {ratio:.2f}" for name, ratio in widened[widened > 1.1].items())
    return [
        "## Heavy tails",
        f"Each sample has {ROWS} rows. *Without* is the coverage with no allowance for the tail, "
        "and *widening* the median ratio of the two widths. Claims are lognormal with a spread of "
        f"1.5 in a tenth of the rows, and 0 elsewhere. "
        f"The most widening for Gaussian noise is {gaussian:.3f}.",
        table(summary.rename_axis("noise")),
        f"On the {len(tables)} samples of real tables, the median widening is "
        f"{tables['stretch'].median():.2f}, and {np.isinf(tables['stretch']).sum()} limits are "
        f"infinite. The tables with a median above 1.1 are: {most or 'none'}.",
    ]
