"""Populations in which each row's mean and noise variance are known, and so each segment's floor.

`TUNING` shaped the segments' intervals. `HELD_OUT` did not: keep it that way.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy import exp, sin

from errorfloor.core.arrays import Array, IntArray
from verification.problems.parts import friedman
from verification.problems.planted import truth
from verification.problems.tables import population

ROWS = 50_000
TUNING = ("quiet_half", "fan", "rough_corner", "plants", "rare_events", "heavy_tails")
HELD_OUT = ("quiet_band", "counts", "skewed_costs", "schools", "survey")


class Population(NamedTuple):
    x: pd.DataFrame
    mean: Array
    variance: Array
    noises: Array | None = None  # standardised ones to draw from; else `y` is each row's own
    y: Array | None = None
    groups: IntArray | None = None
    weights: Array | None = None  # rows are drawn in inverse proportion


class Drawn(NamedTuple):
    y: Array
    x: pd.DataFrame
    groups: IntArray | None
    weights: Array | None


@cache
def known(problem: str) -> Population:
    """A simulated population, or a real table and its teacher, such as "wages trees"."""
    if problem not in TUNING + HELD_OUT:
        name, teacher = problem.split()
        mean, spread, shape = truth(name, teacher, ())
        return Population(population(name)[1], mean, spread**2, shape)
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((ROWS, 5)), columns=list("abcde"))
    (a, b, c, _, _), noises = x.to_numpy().T, rng.standard_normal(ROWS)
    mean = friedman(x.to_numpy()) / 5
    match problem:
        case "quiet_half":
            spread = np.where(a < 0.5, 0.15, 1.0)
        case "fan":
            spread = 0.1 + b**2
        case "rough_corner":  # even noise, and all that is hard to learn in one place
            mean, spread = mean + (a > 0.7) * sin(15 * b) * sin(12 * c), np.full(ROWS, 0.4)
        case "plants":  # a factor with rare levels, each with its own noise
            plant = np.minimum(rng.geometric(0.2, ROWS), 15) - 1
            x["e"] = pd.Categorical(plant)
            mean, spread = mean + sin(plant), 0.5 * exp(sin(2.5 * plant))
        case "rare_events":
            p = 1 / (1 + exp(6 - 6 * a - 2 * b * c))
            return Population(x, p, p * (1 - p), y=1.0 * (rng.random(ROWS) < p))
        case "heavy_tails":
            spread, noises = 0.3 + a * b, rng.standard_t(5, ROWS) / (5 / 3) ** 0.5
        case "quiet_band":
            spread = np.where(np.abs(c - 0.5) < 0.2, 0.2, 0.8)
        case "counts":
            rate = exp(3 * a * b + c - 1)
            return Population(x, rate, rate, y=1.0 * rng.poisson(rate))
        case "skewed_costs":
            mean = exp(mean / 2)
            spread, noises = 0.4 * mean, (rng.gamma(3, size=ROWS) - 3) / 3**0.5
        case "survey":  # large noises and small b are drawn more often
            spread, weights = 0.3 + b, (1 + 4 * b) * np.where(np.abs(noises) > 1, 1, 4)
            return Population(x, mean, spread**2, y=mean + spread * noises, weights=weights)
        case _:  # pupils share a school's first feature and a third of their noise
            groups = np.arange(ROWS) // 5
            x["a"] = a[groups]
            mean, spread = friedman(x.to_numpy()) / 5, 0.3 + 0.7 * a[groups]
            y = mean + spread * (rng.standard_normal(ROWS)[groups] + 2**0.5 * noises) / 3**0.5
            return Population(x, mean, spread**2, y=y, groups=groups)
    return Population(x, mean, spread**2, noises)


def draw_known(problem: str, n: int, seed: int) -> Drawn:
    """A sample of `n` rows, or of whole groups that hold as many."""
    x, mean, variance, noises, y, groups, weights = known(problem)
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(mean), n, replace=False)
    if weights is not None:
        rows = rng.choice(len(mean), n, replace=False, p=1 / weights / np.sum(1 / weights))
    if groups is not None:
        chosen = rng.choice(groups[-1] + 1, n * (groups[-1] + 1) // len(mean), replace=False)
        rows = np.flatnonzero(np.isin(groups, chosen))
    y = mean[rows] + variance[rows] ** 0.5 * rng.choice(noises, n) if y is None else y[rows]
    return Drawn(y, x.iloc[rows], *(None if a is None else a[rows] for a in (groups, weights)))
