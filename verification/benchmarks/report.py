"""The measurements as Markdown."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from verification.benchmarks.jobs import CORES, WORKER_MEMORY, Job
from verification.benchmarks.measure import Measurement
from verification.benchmarks.plan import MAX_GROWTH, Growth, Race, Row

PACKAGES = ["numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "hidimstat", "dask"]
ABOUT = """# Speed

`python -m verification.benchmarks` writes this page. Each job ran in a fresh process on {cores}
cores, after its imports and a small warm-up. A time under half a second is the best of three runs;
others are of one run. Memory is the peak of the process, with its imports and its input.

Machine: {machine}, Python {python}, {packages}.
"""
SECTIONS = {
    "targets": "## Targets\n\nThe table is `friedman_10`. Every time includes building the model. "
    "`ErrorFloor` includes its interval, and the tests include the fit. `LocalLinear` and "
    "`Partition` are point estimates. Boosting is 5-fold, also within hidimstat's LOCOCV.",
    "start-up": "## Start-up\n\n`errorfloor report` on a CSV file, from start to its exit, "
    "against `import statsmodels.api`. Both find their bytecode compiled.",
    "scaling": f"## Ten times the rows\n\nTime and memory may grow {MAX_GROWTH}-fold.",
    "shapes": "## Other shapes\n\n`ErrorFloor` with its interval, from arrays, a formula or the "
    "command. Only the command's time includes reading a CSV file. Tied columns "
    "have five values. In a categorical table, every other column has eight labels.",
    "dask": f"## Larger than memory\n\n`ErrorFloor` on {CORES} Dask workers. The time includes "
    "starting them and drawing the rows in every pass.",
}

Measured = Mapping[Job, Measurement]


def render(plan: Mapping[str, list[Row]], measured: Measured) -> str:
    """One table for each section. Rows that lack a measurement are counted, not shown."""
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    python = platform.python_version()
    parts = [ABOUT.format(cores=CORES, machine=_processor(), python=python, packages=packages)]
    for section, rows in plan.items():
        done = [_cells(row, measured) for row in rows if all(j in measured for j in row.jobs)]
        parts.append(SECTIONS[section] + "\n")
        if done:
            lines = [done[0].keys(), ["---"] * len(done[0]), *(cells.values() for cells in done)]
            parts.append("".join(f"| {' | '.join(line)} |\n" for line in lines))
        if len(done) < len(rows):
            parts.append(f"Not measured: {len(rows) - len(done)} of {len(rows)} rows.\n")
    return "\n".join(parts)


def _processor() -> str:
    listing = Path("/proc/cpuinfo")  # only Linux has it
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if "model name" in line]
    return names[0] if names else platform.machine()


def _cells(row: Row, measured: Measured) -> dict[str, str]:
    job, own = row.job, measured[row.job]
    cells = {"Job": job.name, "n": f"{job.nobs:,}", "d": str(job.dim), "Data": job.kind}
    cells |= {"Seconds": f"{own.seconds:.3g}", "MB": f"{own.megabytes:,.0f}"}
    if isinstance(row, Race):
        peer = min(row.jobs[1:], key=lambda other: measured[other].seconds)
        ratio, limit = measured[peer].seconds / own.seconds, row.max_megabytes
        return cells | {
            "Against": peer.name,
            "Its seconds": f"{measured[peer].seconds:.3g}",
            "Its MB": f"{measured[peer].megabytes:,.0f}",
            "Speed-up": f"{ratio:.3g}",
            "Target": f"{row.target:g}" + (f", under {limit:,.0f} MB" if limit else ""),
            "Met": _verdict(ratio >= row.target and (limit is None or own.megabytes < limit)),
        }
    if isinstance(row, Growth):
        larger = measured[row.jobs[1]]
        time, memory = larger.seconds / own.seconds, larger.megabytes / own.megabytes
        return cells | {
            "Seconds at 10 n": f"{larger.seconds:.3g}",
            "MB at 10 n": f"{larger.megabytes:,.0f}",
            "Time ratio": f"{time:.3g}",
            "Memory ratio": f"{memory:.3g}",
            "Met": _verdict(max(time, memory) <= MAX_GROWTH),
        }
    return cells | {
        "Table, MB": f"{8e-6 * job.nobs * (job.dim + 1):,.0f}",
        "Workers' limit in all, MB": f"{CORES * WORKER_MEMORY / 1e6:,.0f}",
    }


def _verdict(met: bool) -> str:
    return "yes" if met else "**no**"
