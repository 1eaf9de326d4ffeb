"""Time jobs one after another in a fresh process, saving each measurement as it is made."""

import json
import os
import subprocess
import sys
import traceback
import warnings
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path

from verification.benchmarks.clock import CORES, Measurement
from verification.benchmarks.data import load
from verification.benchmarks.plan import Job

ROOT = Path(__file__).parents[2]
# These have factors, several blocks, shared noise and little noise, so nothing is left to compile.
EVERY_LOOP = ("texas", 2500), ("countries", 2500)
OWN_PROCESS = 10**6  # rows from which what earlier jobs left in memory would count
WARM_UP = ("steps_5", 120, 3)


def saved(job: Job, folder: Path) -> Path:
    return folder / f"{job.key}.json"


def read(path: Path) -> Measurement:
    return Measurement(**json.loads(path.read_text()))


def measure(jobs: list[Job], folder: Path) -> bool:
    """Run `jobs`, and tell whether all of them ended well."""
    large = [[job] for job in jobs if (job.nobs or 0) >= OWN_PROCESS]
    small = [job for job in jobs if [job] not in large]
    return all([_in_one_process(some, folder) for some in [small, *large] if some])


def _in_one_process(jobs: list[Job], folder: Path) -> bool:
    cores = sorted(os.sched_getaffinity(0))[:CORES]
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(CORES))
    done = subprocess.run(
        [sys.executable, "-c", f"import {__name__} as m; m.serve()", json.dumps(jobs), str(folder)],
        cwd=ROOT,
        env=os.environ | threads | {"TQDM_DISABLE": "1"},
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return not done.returncode


def serve() -> None:
    """The fresh process: its arguments are the jobs and the folder of measurements."""
    from verification.benchmarks.jobs import COLD, OURS

    warnings.simplefilter("ignore")
    for table in EVERY_LOOP:
        OURS["fit"](*load(*table))
    warm, failed = set(COLD), False
    for job in map(Job._make, json.loads(sys.argv[1])):
        # The peers' imports would count as the library's memory.
        timer = OURS.get(job.name) or import_module("verification.benchmarks.peers").PEERS[job.name]
        try:
            if job.name not in warm:
                timer(*load(*WARM_UP))
                warm.add(job.name)
            y, x = load(*job[1:])
            reading = replace(timer(y, x), shape=x.shape)
        except Exception:  # the other jobs are still worth having
            print(f"{job.key} failed:\n{traceback.format_exc()}", file=sys.stderr)
            failed = True
            continue
        saved(job, Path(sys.argv[2])).write_text(json.dumps(asdict(reading)))
        print(f"{job.key}: {reading.seconds:.3g} s, {reading.megabytes:.0f} MB", flush=True)
    sys.exit(failed)
