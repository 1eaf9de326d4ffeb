"""Which jobs are compared, and the target of each comparison."""

from dataclasses import dataclass, replace

from verification.benchmarks.jobs import Job

BOOSTING = ("LightGBM", "HistGradientBoosting")
MAX_GROWTH = 12


@dataclass(frozen=True)
class Race:
    """`job` must be `target` times as fast as the fastest of `peers` on the same table."""

    job: Job
    peers: tuple[str, ...]
    target: float
    max_megabytes: float | None = None

    @property
    def jobs(self) -> list[Job]:
        return [self.job, *(replace(self.job, name=peer) for peer in self.peers)]


@dataclass(frozen=True)
class Growth:
    """Ten times the rows of `job` may cost `MAX_GROWTH` times its time and memory."""

    job: Job

    @property
    def jobs(self) -> list[Job]:
        return [self.job, replace(self.job, nobs=10 * self.job.nobs)]


@dataclass(frozen=True)
class Completion:
    """`job` must finish, although its table is larger than the memory of its workers."""

    job: Job

    @property
    def jobs(self) -> list[Job]:
        return [self.job]


Row = Race | Growth | Completion


def _shape(name: str, nobs: int, dim: int, kind: str) -> Race:
    """Half the speed-up that is asked for on `friedman_10`."""
    job = Job(name, nobs, dim, kind)
    return Race(job, BOOSTING[1:], 0.5) if nobs < 100_000 else Race(job, BOOSTING, 1)


PLAN: dict[str, list[Row]] = {
    "targets": [
        Race(Job("ErrorFloor", 1000), ("Gaussian process",), 20),
        Race(Job("ErrorFloor", 1000), ("HistGradientBoosting",), 1),
        Race(Job("ErrorFloor", 100_000), BOOSTING, 2),
        Race(Job("ErrorFloor", 1_000_000), BOOSTING, 3, max_megabytes=1000),
        Race(Job("subset_test", 1000), ("LOCOCV, one column",), 2),
        Race(Job("subset_test", 100_000), ("LOCOCV, one column",), 2),
        Race(Job("wald_test_terms", 10_000), ("LOCOCV, all columns",), 3),
        Race(Job("LocalLinear", 100_000), ("KDTree",), 1.5),
        Race(Job("Partition", 10_000_000, 3), ("group-by",), 2),
    ],
    "start-up": [Race(Job("whole command", 1000), ("import statsmodels",), 1 / 5)],
    "scaling": [
        Growth(Job(name, nobs, dim, kind))
        for name, nobs, dim in [
            ("ErrorFloor", 100_000, 10),
            ("Partition", 1_000_000, 3),
            ("subset_test", 10_000, 10),
        ]
        for kind in ("continuous", "tied")
    ]
    + [Growth(Job("wald_test_terms", 1000))],
    "shapes": [
        _shape(name, nobs, dim, kind)
        for nobs in (1000, 100_000)
        for name, dim, kind in [
            ("ErrorFloor", 1, "continuous"),
            ("ErrorFloor", 100 if nobs == 1000 else 30, "continuous"),
            ("ErrorFloor", 3, "tied"),
            ("ErrorFloor", 10, "categorical"),
            ("formula", 10, "categorical"),
            ("command", 10, "continuous"),
        ]
    ]
    + [_shape("ErrorFloor", 10_000, 100, "continuous")],
    "dask": [Completion(Job("Dask", 13_000_000))],
}
