"""Measure the chosen sections, and write the report from everything that is saved."""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from verification.benchmarks.jobs import Job
from verification.benchmarks.measure import ROOT, load, measure
from verification.benchmarks.plan import PLAN, Row
from verification.benchmarks.report import render

SMOKE_ROWS = 200


def main(argv: Sequence[str] = ()) -> None:
    """Run the benchmark. The arguments are those of the command line."""
    parser = ArgumentParser(prog="python -m verification.benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"sections ({', '.join(PLAN)}) or jobs (default: all)")
    add("--resume", action="store_true", help="keep the measurements that are saved")
    add("--smoke", action="store_true", help="use tiny tables, and write no report to reports/")
    options = parser.parse_args(argv)
    known = {*PLAN, *(row.job.name for rows in PLAN.values() for row in rows)}
    for name in set(options.names) - known:
        parser.error(f"{name!r} is not one of {', '.join(sorted(known))}")

    plan = {s: [_tiny(r) if options.smoke else r for r in rows] for s, rows in PLAN.items()}
    folder = ROOT / ".studies" / ("speed-smoke" if options.smoke else "speed")
    folder.mkdir(parents=True, exist_ok=True)

    def saved(job: Job) -> Path:
        return folder / f"{job.key}.json"

    chosen = [
        job
        for section, rows in plan.items()
        for row in rows
        if not options.names or {section, row.job.name} & set(options.names)
        for job in row.jobs
    ]
    for job in dict.fromkeys(chosen):
        if not (options.resume and saved(job).exists()):
            measure(job, saved(job))
        print(f"{job.key}: {load(saved(job)).seconds:.3g} s", flush=True)

    jobs = {job for rows in plan.values() for row in rows for job in row.jobs}
    page = (folder if options.smoke else ROOT / "reports") / "speed.md"
    page.write_text(render(plan, {job: load(saved(job)) for job in jobs if saved(job).exists()}))
    print(f"Wrote {page}")


def _tiny(row: Row) -> Row:
    return replace(row, job=replace(row.job, nobs=SMOKE_ROWS, dim=min(row.job.dim, 3)))
