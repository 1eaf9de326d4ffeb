"""The measurements as Markdown."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from verification.benchmarks.clock import CORES, Measurement
from verification.benchmarks.plan import MAX_GROWTH, Growth, Job, Race

PACKAGES = ["numpy", "scipy", "numba", "scikit-learn", "lightgbm", "hidimstat", "dask"]
ABOUT = """# Speed

`python -m verification.benchmarks` writes this page, and resumes from saved measurements.
Machine: {cores} cores of {machine}, Python {python}, {packages}.

## Targets

A speed-up is the peer's time over the library's, in geometric mean over the tables.
"""
METHOD = """## What is timed

- Each time is of one run, after imports and a small warm-up. The library's times include building
  the model and fitting it, with default settings. A fit includes its interval.
- Every peer is 5-fold. "Boosting" is LightGBM at rate 0.07 with 31 leaves, for up to 1000 rounds,
  stopped after 20 without gain; for classes it uses log-loss. hidimstat's LOCOCV wraps default
  HistGradientBoosting.
- Two peers' times are scaled up. LOCOCV of all columns is timed on two columns, and boosting on
  four of the subsets that `shapley` fits.
- Real tables have their real responses, at most 20,000 rows, and no exact copies. Factors are
  codes in "arrays", and for LOCOCV, which takes no frame.
- Memory is the peak of the process, with its imports and its input. A million rows get a process
  of their own; smaller jobs share one with their peers. For Dask it is that of the larger worker.
- Dask's workers are warm when the clock starts, and read 20 Parquet files. Their peer is the same
  fit in memory, so the speed-up is the ratio of rows per second.
- The command reads a CSV file and writes a text report. Its first run compiles the numba loops.

## Each table
"""
GROWTH = f"""## Ten times the rows

Time and memory may grow {MAX_GROWTH}-fold. Memory is what the job adds to the process.
"""
MISSING = "not measured"

Measured = Mapping[Job, Measurement]
Cells = dict[str, str]


def render(rows: Sequence[Race | Growth], measured: Measured) -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    python = platform.python_version()
    races = [row for row in rows if isinstance(row, Race)]
    growths = [pair for row in rows if isinstance(row, Growth) for pair in row.pairs]
    parts = [
        ABOUT.format(cores=CORES, machine=_processor(), python=python, packages=packages),
        _table([_verdict(race, measured) for race in races]),
        METHOD,
        _table([_race(*pair, measured) for race in races for pair in race.pairs]),
        GROWTH,
        _table([_growth(*pair, measured) for pair in growths]),
    ]
    return "\n".join(parts)


def _processor() -> str:
    listing = Path("/proc/cpuinfo")  # only Linux has it
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if "model name" in line]
    return names[0] if names else platform.machine()


def _table(rows: list[Cells]) -> str:
    names = list(max(rows, key=len))
    lines = [names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _verdict(race: Race, measured: Measured) -> Cells:
    done = [(measured[a], measured[b]) for a, b in race.pairs if a in measured and b in measured]
    target = [f"{race.target:g}"] if race.target else []
    target += [f"each {race.least:g}"] * bool(race.least)
    target += [f"under {race.max_megabytes:,.0f} MB"] if race.max_megabytes else []
    cells = {"Job": race.title, "Against": race.peer, "Target": ", ".join(target)}
    if not done:
        return cells | {"Speed-up": MISSING}
    ratios = [peer.seconds / own.seconds for own, peer in done]
    mean, memory = geometric_mean(ratios), max(own.megabytes for own, _ in done)
    whole = len(done) == len(race.jobs)
    met = mean >= (race.target or 0) and min(ratios) >= race.least
    met &= race.max_megabytes is None or memory < race.max_megabytes
    return cells | {
        "Speed-up": f"{mean:.3g}",
        "Least": f"{min(ratios):.3g}",
        "Tables": str(len(done)) if whole else f"{len(done)} of {len(race.jobs)}",
        "Most MB": f"{memory:,.0f}" if race.max_megabytes else "",
        "Met": _yes(met) if race.target and whole else "",
    }


def _race(job: Job, other: Job, measured: Measured) -> Cells:
    cells = {"Job": job.name, "Table": job.table}
    if job not in measured or other not in measured:
        return cells | {"Rows": f"{job.nobs:,}" if job.nobs else "all", "Seconds": MISSING}
    own, peer = measured[job], measured[other]
    return cells | {
        "Rows": f"{own.shape[0]:,}",
        "Columns": str(own.shape[1]),
        "Seconds": f"{own.seconds:.3g}",
        "MB": "" if job.name.startswith("command ") else f"{own.megabytes:,.0f}",
        "Peer's seconds": f"{peer.seconds:.3g}",
        "Speed-up": f"{peer.seconds / own.seconds:.3g}",
    }


def _growth(job: Job, other: Job, measured: Measured) -> Cells:
    cells = {"Job": job.name, "Table": job.table, "Rows": f"{job.nobs:,} and {other.nobs:,}"}
    if job not in measured or other not in measured:
        return cells | {"Seconds": MISSING}
    small, large = measured[job], measured[other]
    time, memory = large.seconds / small.seconds, large.added / max(small.added, 1)
    return cells | {
        "Seconds": f"{small.seconds:.3g} and {large.seconds:.3g}",
        "MB": f"{small.added:,.0f} and {large.added:,.0f}",
        "Time ratio": f"{time:.3g}",
        "Memory ratio": f"{memory:.3g}",
        "Met": _yes(max(time, memory) <= MAX_GROWTH),
    }


def _yes(met: bool) -> str:
    return "yes" if met else "**no**"
