"""Run seeded simulations in parallel, saving each sample so that a study can resume."""

import json
import os
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from verification.problems.tables import SAVED

# Tuning used seeds below this. Every cell has its own range above it.
FIRST_SEED = 2 * 10**6 + 1

Job = Callable[[str, int, int], dict[str, Any]]


class Cell(NamedTuple):
    """`samples` runs of `job(problem, n, seed)`."""

    job: Job
    problem: str
    n: int
    samples: int
    first: int = 0


@dataclass(frozen=True)
class Runner:
    """`share` is the part of each cell to run. With 0, only saved samples are reported."""

    share: float = 1.0

    def collect(self, study: str, cells: Iterable[Cell]) -> pd.DataFrame:
        """One row a sample, with the columns job, problem, n, number and the job's own."""
        path = SAVED / f"{study}.jsonl"
        SAVED.mkdir(exist_ok=True)
        path.touch()
        saved = {_key(row): row for row in map(json.loads, path.read_text().splitlines())}
        wanted = {
            (cell.job.__name__, cell.problem, cell.n, cell.first + k): (k / cell.samples, cell)
            for cell in cells
            for k in range(cell.samples)
        }
        # The cells advance together, so a study that is cut short is still balanced.
        missing = [key for key in wanted if key not in saved and wanted[key][0] < self.share]
        missing.sort(key=lambda key: wanted[key][0])
        pool = Parallel(n_jobs=os.cpu_count(), return_as="generator_unordered", batch_size=4)
        rows = pool(delayed(_run)(wanted[key][1], key[3]) for key in missing)
        with path.open("a", buffering=1) as file:
            for row in tqdm(rows, study, len(missing), disable=None):
                saved[_key(row)] = row
                print(json.dumps(row, default=float), file=file)
        return pd.DataFrame([saved[key] for key in wanted if key in saved])


def _key(row: dict[str, Any]) -> tuple[str, str, int, int]:
    return row["job"], row["problem"], row["n"], row["number"]


def _run(cell: Cell, number: int) -> dict[str, Any]:
    seed = FIRST_SEED * (1 + zlib.crc32(f"{cell.problem} {cell.n}".encode())) + number
    with threadpool_limits(1):
        outcome = cell.job(cell.problem, cell.n, seed)
    return {
        "job": cell.job.__name__,
        "problem": cell.problem,
        "n": cell.n,
        "number": number,
    } | outcome
