"""Run the tests against each planted fault, and write `reports/faults.md`."""

import os
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

from verification.faults.catalogue import FAULTS, LIBRARY, Fault
from verification.studies.writing import table, write

ROOT = Path(__file__).parents[2]
SURVIVED = "**none**"
# Each run needs a fresh import of the library, but may inherit these, which take seconds.
PRELOADED = ["pytest", "statsmodels.formula.api", "sklearn.linear_model", "numba"]


class _Plugin:
    failure: str | None = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.failure = report.nodeid.removeprefix("tests/")


def _run_tests(lib: Path, tests: Sequence[str]) -> str | None:
    os.chdir(ROOT)
    sys.path.insert(0, str(lib))
    os.environ["PYTHONPATH"] = str(lib)  # for the processes that tests start
    plugin, output = _Plugin(), StringIO()
    with redirect_stdout(output):
        status = pytest.main(["-qx", "--tb=line", "-p", "no:cacheprovider", *tests], [plugin])
    if status and plugin.failure is None:
        raise RuntimeError(f"The tests could not run:\n{output.getvalue()}")
    if not Path(sys.modules["errorfloor"].__path__[0]).is_relative_to(lib):
        raise RuntimeError("The tests did not import the copy of the library.")
    return plugin.failure


def first_failure(lib: Path, tests: Sequence[str]) -> str | None:
    """The first of `tests` that fails with the library in `lib`, or None if all pass."""
    context = get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_run_tests, lib, tests).result()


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
        f"**{len(FAULTS) - survivors} of {len(FAULTS)} faults were caught.** "
        "The faults and the tests were "
        "written together, and tests were added for faults that first survived. The table shows "
        "that these mistakes cannot return unnoticed, not what share of others would be caught.",
        table(pd.DataFrame(rows, pd.Index([fault.name for fault in FAULTS], name="Fault"))),
    )
    if survivors:
        raise SystemExit(f"{survivors} planted faults survived.")
