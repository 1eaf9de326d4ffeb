"""Measure what the chosen sections lack, and write the report from everything that is saved."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from dataclasses import replace

from verification.benchmarks.jobs import OURS
from verification.benchmarks.measure import ROOT, measure, read, saved
from verification.benchmarks.plan import PLAN, Growth, Job, Race
from verification.benchmarks.report import render

SMOKE_ROWS = 100


def main(argv: Sequence[str] = ()) -> None:
    """Run the benchmark. The arguments are those of the command line."""
    parser = ArgumentParser(prog="python -m verification.benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", help=f"{', '.join(PLAN)} (default: all, in this order)")
    add("--again", action="store_true", help="time the library again, but not its peers")
    add("--report", action="store_true", help="measure nothing")
    add("--smoke", action="store_true", help="use tiny tables, and write no report to reports/")
    options = parser.parse_args(argv)
    for name in set(options.sections) - set(PLAN):
        parser.error(f"{name!r} is not one of {', '.join(PLAN)}")

    plan = {s: [_tiny(r) if options.smoke else r for r in rows] for s, rows in PLAN.items()}
    rows = [row for section in plan.values() for row in section]
    folder = ROOT / ".studies" / ("speed-smoke" if options.smoke else "speed")
    folder.mkdir(parents=True, exist_ok=True)
    page = (folder if options.smoke else ROOT / "reports") / "speed.md"

    chosen = [] if options.report else [_jobs(plan[name]) for name in options.sections or plan]
    for job in {job for jobs in chosen for job in jobs if options.again and job.name in OURS}:
        saved(job, folder).unlink(missing_ok=True)
    sound = True
    for jobs in chosen or [[]]:
        if missing := [job for job in jobs if not saved(job, folder).exists()]:
            sound &= measure(missing, folder)
        paths = {job: saved(job, folder) for job in _jobs(rows)}
        page.write_text(render(rows, {j: read(path) for j, path in paths.items() if path.exists()}))
    print(f"Wrote {page}")
    if not sound:
        sys.exit("Some jobs failed.")


def _jobs(rows: Iterable[Race | Growth]) -> list[Job]:
    return list(dict.fromkeys(job for row in rows for pair in row.pairs for job in pair))


def _tiny(row: Race | Growth) -> Race | Growth:
    jobs = row.jobs if isinstance(row, Growth) else row.jobs[-1:]
    return replace(row, jobs=[job._replace(nobs=SMOKE_ROWS, dim=3) for job in jobs])
