"""Tables whose rows share noise, designs whose rows do not, and noise with heavy tails."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from errorfloor.core.arrays import Array


class Drawn(NamedTuple):
    """A sample, the floors that its interval should hold, and the options that the user gives."""

    y: Array
    x: Array
    floors: tuple[float, ...]
    options: dict[str, Any] | None = None


def memory(rng: Generator, correlation: float, n: int) -> Array:
    """A stationary autoregression of variance 1."""
    return lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], rng.normal(size=n + 2000))[-n:]


def curve(rng: Generator, n: int) -> tuple[Array, Array]:
    x = rng.random((n, 2))
    return np.sin(5 * x[:, 0]) + x[:, 0] * x[:, 1], x


def near_copies(rng: Generator, n: int, how: str) -> Drawn:
    mean, x = curve(rng, n // 2)
    y = np.tile(mean + rng.normal(size=n // 2), 2)
    if how == "join":
        return Drawn(y, np.c_[np.r_[x, x], rng.random(n)], (1,))
    return Drawn(y, np.c_[np.r_[x, x.round(3)], np.arange(n)], (1,))


def panel(rng: Generator, n: int, shown_by: str, visits: int = 5, shared: float = 1) -> Drawn:
    (mean, x), subject, count = curve(rng, n), np.arange(n) // visits, -(-n // visits)
    features = {
        "id": np.arange(count),
        "continuous": rng.random((count, 2)),
        "rounded": rng.normal(50, 8, (count, 3)).round(),
    }[shown_by]
    y = mean + rng.normal(0, shared**0.5, count)[subject] + rng.normal(0, 0.5, n)
    return Drawn(y, np.c_[features[subject], x], (0.25, 0.25 + shared))


def series(
    rng: Generator, n: int, correlation: float, even: bool = True, told: bool = False
) -> Drawn:
    """Given its time, a single row's noise cannot be told from the mean, so one floor is known."""
    (mean, x), time = curve(rng, n), np.arange(n) if even else rng.exponential(size=n).cumsum()
    y = mean + memory(rng, correlation, n) + rng.normal(0, 0.3, n)
    return Drawn(y, np.c_[time, x], (1.09,), {"time": time} if told else None)


def five_groups(rng: Generator, n: int) -> Drawn:
    (mean, x), group = curve(rng, n), np.arange(n) % 5
    y = mean + rng.normal(size=5)[group] + rng.normal(0, 0.5, n)
    return Drawn(y, np.c_[rng.random(5)[group], x], (1.25,), {"groups": group})


def period_shocks(rng: Generator, n: int) -> Drawn:
    (mean, x), (subject, period) = curve(rng, n), np.divmod(np.arange(n), 20)
    y = mean + rng.normal(size=n)[subject] + rng.normal(size=20)[period] + rng.normal(0, 0.5, n)
    x = np.c_[rng.random(n)[subject], rng.random(20)[period], x]
    return Drawn(y, x, (2.25,), {"groups": subject, "time": period})


SHARED = {
    "one-to-many join": partial(near_copies, how="join"),
    "appended again, rounded, with an ID": partial(near_copies, how="export"),
    "panel, numeric ID": partial(panel, shown_by="id"),
    "panel, continuous columns": partial(panel, shown_by="continuous"),
    "panel, rounded columns": partial(panel, shown_by="rounded"),
    "panel, two visits": partial(panel, shown_by="continuous", visits=2),
    "panel, a quarter shared": partial(panel, shown_by="id", shared=1 / 12),
    "series, counter, 0.5": partial(series, correlation=0.5),
    "series, counter, 0.9": partial(series, correlation=0.9),
    "series, uneven times, 0.9": partial(series, correlation=0.9, even=False),
    "time=, 0.98": partial(series, correlation=0.98, told=True),
    "groups=, five": five_groups,
    "groups= and time=": period_shocks,
}


def design(rng: Generator, n: int, kind: str) -> Drawn:
    """Independent noise at settings that repeat or count."""
    side = round(n**0.5)
    x = {
        "replicates": rng.random((n // 4, 3)).repeat(4, axis=0),
        "grid": np.indices((side, side)).reshape(2, -1).T / side,
        "factorial": rng.integers(4, size=(n, 4)) / 3,
        "doses": np.c_[np.arange(n) % 25 / 24, rng.random(n)],
        "counter": np.c_[np.arange(n) / n, rng.random(n)],
        "cycle in a counter": np.c_[np.arange(n), rng.random(n)],
        "rounded": rng.random((n, 3)).round(2),
    }[kind]
    wave = np.sin(x[:, 0] * (np.pi / 12 if "cycle" in kind else rng.uniform(3, 15)))
    return Drawn(wave + 2 * x[:, 1] * wave + rng.normal(0, 0.3, len(x)), x, (0.09,))


DESIGNS = {
    kind: partial(design, kind=kind)
    for kind in (
        "replicates",
        "grid",
        "factorial",
        "doses",
        "counter",
        "cycle in a counter",
        "rounded",
    )
}


def lognormal_variance(spread: float, chance: float = 1) -> float:
    return chance * np.exp(2 * spread**2) - chance**2 * np.exp(spread**2)


TAILS = {
    "Gaussian": (lambda rng, n: rng.normal(size=n), 1),
    "Student, 3": (lambda rng, n: rng.standard_t(3, n), 3),
    "lognormal, 1": (lambda rng, n: rng.lognormal(0, 1, n), lognormal_variance(1)),
    "lognormal, 2": (lambda rng, n: rng.lognormal(0, 2, n), lognormal_variance(2)),
    "Pareto, 2.5": (lambda rng, n: rng.pareto(2.5, n), 2.5 / 1.5**2 / 0.5),
    "Pareto, 3": (lambda rng, n: rng.pareto(3, n), 0.75),
    "claims": (
        lambda rng, n: (rng.random(n) < 0.1) * rng.lognormal(0, 1.5, n),
        lognormal_variance(1.5, 0.1),
    ),
}
