"""What is timed. Each job prepares its input, and returns the call to put on the clock."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from verification.benchmarks.data import as_frame, draw

CORES = 2
CELL_SIZE = 0.05
WORKER_MEMORY = 550_000_000  # a worker peaks near 350 MB, and Dask pauses it at 80% of this
PARTITION_ROWS = 100_000

Call = Callable[[], Any]


@dataclass(frozen=True)
class Job:
    """A function of this module on a table of some shape."""

    name: str
    nobs: int
    dim: int = 10
    kind: str = "continuous"

    @property
    def key(self) -> str:
        return f"{self.name}-{self.nobs}-{self.dim}-{self.kind}"

    def frame(self, seed: int = 0) -> pd.DataFrame:
        return as_frame(*draw(self.nobs, self.dim, self.kind, seed), self.kind)

    def arrays(self) -> tuple[Any, np.ndarray]:
        """x and y. Only a frame can hold categories."""
        x, y = draw(self.nobs, self.dim, self.kind)
        if self.kind == "categorical":
            return as_frame(x, y, self.kind).drop(columns="y"), y
        return x, y


def _library(model: str, then: Callable[[Any], Any], job: Job, _: Path, **options: Any) -> Call:
    import errorfloor

    x, y = job.arrays()
    return lambda: then(getattr(errorfloor, model)(y, x).fit(n_jobs=CORES, **options))


def _formula(job: Job, _: Path) -> Call:
    import errorfloor

    frame = job.frame()
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    return lambda: errorfloor.ErrorFloor.from_formula(formula, frame).fit(n_jobs=CORES).conf_int()


def _command_line(job: Job, folder: Path) -> list[str]:
    job.frame().to_csv(folder / "table.csv", index=False)
    return ["report", str(folder / "table.csv"), "--target", "y", "--jobs", str(CORES)]


def _command(job: Job, folder: Path) -> Call:
    """From reading the file to writing the report, without the interpreter's start."""
    from errorfloor.cli import main

    return partial(main, [*_command_line(job, folder), "-o", str(folder / "r.txt"), "--traceback"])


def _python(*arguments: str) -> Call:
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def _cross_validation(regressor: Any, job: Job) -> Call:
    from sklearn.model_selection import cross_val_predict

    return partial(cross_val_predict, regressor, *job.arrays(), cv=5)


def _boosting(job: Job, _: Path) -> Call:
    from sklearn.ensemble import HistGradientBoostingRegressor

    return _cross_validation(HistGradientBoostingRegressor(random_state=0), job)


def _lightgbm(job: Job, _: Path) -> Call:
    from lightgbm import LGBMRegressor

    return _cross_validation(LGBMRegressor(n_jobs=CORES, verbose=-1), job)


def _gaussian_process(job: Job, _: Path) -> Call:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = 1.0 * kernels.Matern(np.ones(job.dim), nu=2.5) + kernels.WhiteKernel(0.1)
    return partial(GaussianProcessRegressor(kernel, normalize_y=True).fit, *job.arrays())


def _loco(columns: slice, job: Job, _: Path) -> Call:
    from hidimstat import LOCOCV
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import KFold

    groups = {str(j): [j] for j in range(job.dim)[columns]}
    test = LOCOCV(HistGradientBoostingRegressor(random_state=0), KFold(5), features_groups=groups)
    return partial(test.fit_importance, *job.arrays())


def _kd_tree(job: Job, _: Path) -> Call:
    from scipy.spatial import KDTree

    x = job.arrays()[0]
    return lambda: KDTree(x).query(x, job.dim + 2, workers=CORES)


def _group_by(job: Job, _: Path) -> Call:
    x, y = job.arrays()
    return lambda: pd.Series(y).groupby(list((x / CELL_SIZE).astype(int).T)).mean()


def _dask(job: Job, _: Path) -> Call:
    """Includes starting the workers and drawing the rows, which are never all in memory."""
    import dask.dataframe as dd
    from distributed import Client

    import errorfloor

    part = Job(job.name, min(job.nobs, PARTITION_ROWS), job.dim, job.kind)
    table = dd.from_map(part.frame, range(job.nobs // part.nobs), meta=part.frame()[:0])

    def fit() -> Any:
        with Client(
            n_workers=CORES,
            threads_per_worker=1,
            memory_limit=WORKER_MEMORY,
            host="127.0.0.1",
            dashboard_address=None,
        ):
            return errorfloor.ErrorFloor(table["y"], table.drop(columns="y")).fit().conf_int()

    return fit


JOBS: dict[str, Callable[[Job, Path], Call]] = {
    "ErrorFloor": partial(_library, "ErrorFloor", lambda fit: fit.conf_int()),
    "subset_test": partial(_library, "ErrorFloor", lambda fit: fit.subset_test(drop=[-1]).pvalue),
    "wald_test_terms": partial(_library, "ErrorFloor", lambda fit: fit.wald_test_terms()),
    "LocalLinear": partial(_library, "LocalLinear", lambda fit: fit.floor),
    "Partition": partial(
        _library, "Partition", lambda fit: fit.floor, cell_size=CELL_SIZE, standardize=False
    ),
    "formula": _formula,
    "command": _command,
    "Dask": _dask,
    "whole command": lambda job, folder: _python("-m", "errorfloor", *_command_line(job, folder)),
    "import statsmodels": lambda job, folder: _python("-c", "import statsmodels.api"),
    "HistGradientBoosting": _boosting,
    "LightGBM": _lightgbm,
    "Gaussian process": _gaussian_process,
    "LOCOCV, one column": partial(_loco, slice(-1, None)),
    "LOCOCV, all columns": partial(_loco, slice(None)),
    "KDTree": _kd_tree,
    "group-by": _group_by,
}
# These start processes of their own, which a warm-up cannot reach.
COLD = {"Dask", "whole command", "import statsmodels"}
