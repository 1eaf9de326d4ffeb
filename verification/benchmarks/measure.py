"""Time one job in a fresh process. Needs Linux, to pin the cores and read the peak memory."""

import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from verification.benchmarks.jobs import COLD, CORES, JOBS, Job

ROOT = Path(__file__).parents[2]
WARM_UP = {"nobs": 60, "dim": 2}
PATIENCE = 600  # seconds
BRIEF = 0.5  # seconds; a job this short runs three times, and its best time counts


@dataclass(frozen=True)
class Measurement:
    """Seconds, and the peak memory of the largest process, with its imports and its input."""

    seconds: float
    megabytes: float


def measure(job: Job, saved: Path) -> None:
    """Run `job`, and write its `Measurement` to `saved`."""
    cores = sorted(os.sched_getaffinity(0))[:CORES]
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            f"from {__name__} import serve; serve()",
            json.dumps(asdict(job)),
            str(saved),
        ],
        cwd=ROOT,
        env=os.environ | {"OMP_NUM_THREADS": str(CORES), "OPENBLAS_NUM_THREADS": str(CORES)},
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    if done.returncode:
        raise RuntimeError(f"{job.key} failed:\n{done.stderr}")


def load(saved: Path) -> Measurement:
    return Measurement(**json.loads(saved.read_text()))


def _time(job: Job, folder: Path) -> Measurement:
    if job.name not in COLD:
        JOBS[job.name](replace(job, **WARM_UP), folder)()
    call, times = JOBS[job.name](job, folder), list[float]()
    while not times or (times[0] < BRIEF and len(times) < 3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    # getrusage would count the memory of whatever started this process as its own.
    own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return Measurement(min(times), (children if job.name in COLD else own) * 1024 / 1e6)


def serve() -> None:
    """The fresh process: its arguments are the job and where to save the measurement."""
    with TemporaryDirectory() as scratch:
        measurement = _time(Job(**json.loads(sys.argv[1])), Path(scratch))
    Path(sys.argv[2]).write_text(json.dumps(asdict(measurement)))
