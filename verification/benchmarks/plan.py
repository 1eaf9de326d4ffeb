"""Which jobs are compared, and the target of each comparison. The most important come first."""

from dataclasses import dataclass
from typing import NamedTuple

from verification.benchmarks.data import NOT_TUNED, SIMULATED, TUNED

MAX_GROWTH = 12
GIGABYTE = 1000


class Job(NamedTuple):
    """A timer on a table, or on some of its rows and its first columns."""

    name: str
    table: str
    nobs: int | None = None
    dim: int | None = None

    @property
    def key(self) -> str:
        return "-".join(map(str, self))


@dataclass(frozen=True)
class Race:
    """`jobs` must be `target` times as fast as `peer` in geometric mean, and each `least` times."""

    title: str
    jobs: list[Job]
    peer: str
    target: float | None
    least: float = 0
    max_megabytes: float | None = None

    @property
    def pairs(self) -> list[tuple[Job, Job]]:
        return [(job, job._replace(name=self.peer)) for job in self.jobs]


@dataclass(frozen=True)
class Growth:
    """Ten times the rows of each job may cost `MAX_GROWTH` times its time and memory."""

    jobs: list[Job]

    @property
    def pairs(self) -> list[tuple[Job, Job]]:
        return [(job, job._replace(nobs=10 * (job.nobs or 0))) for job in self.jobs]


def _on(name: str, tables: tuple[str, ...], nobs: int | None = None) -> list[Job]:
    return [Job(name, table, nobs) for table in tables]


def _simulated(nobs: int, target: float) -> Race:
    title = f"Fit, simulated, {nobs:,} rows"
    return Race(title, _on("fit", SIMULATED, nobs), "default LightGBM", target, 0, GIGABYTE)


REAL = {"tuned on": TUNED, "not tuned on": NOT_TUNED}
TESTED = ("computers", "flights", "food", "women")
FEATURES = ["fit", "subset_test", "lack_of_fit", "by", "metrics", "weights", "groups", "time"]
FEATURES += ["LocalLinear", "Partition", "formula", "command"]
REFITTING = ["wald_test_terms", "select", "shapley", "page"]
ENTRIES = ["arrays", "formula", "command", "command with start-up", "command on its first run"]

PLAN: dict[str, list[Race | Growth]] = {
    "real": [
        Race(f"Fit, real tables {how}", _on("fit", tables), "boosting", 2, least=0.5)
        for how, tables in REAL.items()
    ],
    "small": [
        Race(
            f"Fit, 1,000 rows of tables {how}",
            _on("fit", tables, 1000),
            "default HistGradientBoosting",
            1,
        )
        for how, tables in REAL.items()
    ],
    "large": [_simulated(100_000, 2)],
    "factors": [
        Race(
            "Fit, five factors of 1,000 levels",
            [Job("fit", "factors", nobs) for nobs in (10_000, 100_000)],
            "boosting",
            1,
            max_megabytes=GIGABYTE,
        )
    ],
    "subset": [
        Race("`subset_test`, real tables", _on("subset_test", TESTED), "LOCOCV", 2),
        Race(
            "`subset_test`, 100,000 rows", _on("subset_test", SIMULATED[:2], 100_000), "LOCOCV", 2
        ),
    ],
    "metrics": [
        Race("`metrics`, 2 and 5 classes", _on("metrics", ("churn", "cut"), 5000), "boosting", 1)
    ],
    "shapley": [
        Race(
            "`shapley`, 8 and 20 terms",
            [Job("shapley", "diamonds", 2000, 8), Job("shapley", "hotel", 2000, 20)],
            "boosting on the subsets",
            10,
        )
    ],
    "terms": [
        Race(f"`{name}`", _on(name, (*TESTED, "ames")), "LOCOCV of all columns", 5)
        for name in ("wald_test_terms", "select")
    ],
    "dask": [Race("Fit on two Dask workers", _on("Dask", SIMULATED[:1], 1_000_000), "fit", 0.7)],
    "million": [_simulated(1_000_000, 3)],
    "entries": [Race(f"Fit by {name}", [Job(name, "wages")], "boosting", None) for name in ENTRIES],
    "growth": [
        Growth(
            [Job(name, "steps_5", 5000) for name in FEATURES]
            + [Job(name, "steps_5", 2000, 4) for name in REFITTING]
        )
    ],
}
