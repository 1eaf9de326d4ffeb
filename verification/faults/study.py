"""Run the tests against each planted fault, and write `reports/faults.md`."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd

from verification.faults.catalogue import FAULTS, LIBRARY, Fault
from verification.studies.writing import table, write

ROOT = Path(__file__).parents[2]
SURVIVED = "**none**"


def first_failure(lib: Path, tests: Sequence[str]) -> str | None:
    """The first of `tests` that fails with the library in `lib`, or None if all pass."""
    command = [sys.executable, "-m", "pytest", "-qx", "--tb=no", "-p", "no:cacheprovider", *tests]
    settings = os.environ | {"PYTHONPATH": str(lib), "COLUMNS": "300", "OPENBLAS_NUM_THREADS": "1"}
    run = subprocess.run(command, cwd=ROOT, env=settings, capture_output=True, text=True)
    if run.returncode == 0:
        return None
    if failed := re.search(r"^FAILED tests/(.+?)(?: - |$)", run.stdout, re.MULTILINE):
        return failed[1]
    raise RuntimeError(f"The tests could not run:\n{run.stdout}{run.stderr}")


def catcher(fault: Fault, lib: Path) -> str:
    """The test that catches `fault`: one of those that it names, or else any."""
    path = lib / "errorfloor" / fault.module
    sound = path.read_text(encoding="utf-8")
    path.write_text(fault.planted(), encoding="utf-8")
    try:
        return first_failure(lib, [fault.tests]) or first_failure(lib, ["tests"]) or SURVIVED
    finally:
        path.write_text(sound, encoding="utf-8")


def catchers(faults: Sequence[Fault]) -> list[str]:
    """For each fault, a test that fails with it and passes without it."""
    with TemporaryDirectory() as folder:
        lib, found = Path(folder), []
        shutil.copytree(LIBRARY, lib / "errorfloor")
        for fault in faults:
            found.append(catcher(fault, lib))
            print(f"{fault.name}: {found[-1]}", flush=True)
        used = sorted({f"tests/{test}" for test in found if test != SURVIVED})
        if used and (failing := first_failure(lib, used)):
            raise RuntimeError(f"{failing} fails without any fault, so it proves nothing.")
    return found


def main() -> None:
    start = perf_counter()
    found = catchers(FAULTS)
    rows = {
        "Module": [f"`{fault.module}`" for fault in FAULTS],
        "Caught by": [test if test == SURVIVED else f"`{test}`" for test in found],
    }
    survivors = found.count(SURVIVED)
    write(
        "faults",
        "# Planted faults",
        "Written by `python -m verification faults`. Each fault changes one expression in a copy "
        "of the library. The tests that it names run first, then all of `tests/`, until one fails. "
        "Every test listed passes without the faults.",
        f"**{len(FAULTS) - survivors} of {len(FAULTS)} faults were caught**, in "
        f"{(perf_counter() - start) / 60:.0f} minutes on one core. The faults and the tests were "
        "written together, and tests were added for faults that first survived. The table shows "
        "that these mistakes cannot return unnoticed, not what share of others would be caught.",
        table(pd.DataFrame(rows, pd.Index([fault.name for fault in FAULTS], name="Fault"))),
    )
    if survivors:
        raise SystemExit(f"{survivors} planted faults survived.")
