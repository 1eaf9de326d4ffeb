"""Regression problems whose floor L* is known exactly.

`CORE` and `TUNING` shaped the default estimator. `HELD_OUT` did not: keep it that way.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy import cos, exp, pi, sin
from numpy.random import Generator
from scipy.special import ndtr

from verification.problems.parts import (
    FloorSample,
    autoregressive,
    clustered,
    correlated,
    friedman,
    gaussian,
    real_design,
    sample,
)

Problem = Callable[[Generator, int], FloorSample]


def chirp_1(rng: Generator, n: int) -> FloorSample:
    x = rng.random((n, 1))
    return gaussian(rng, x, sin(40 * x[:, 0] ** 2), 0.2)


def ripples_2(rng: Generator, n: int) -> FloorSample:
    x = rng.random((n, 2))
    return gaussian(rng, x, sin(9 * x[:, 0]) * cos(7 * x[:, 1]), 0.15)


def ishigami_3(rng: Generator, n: int) -> FloorSample:
    x = rng.uniform(-pi, pi, (n, 3))
    return gaussian(rng, x, sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * sin(x[:, 1]) ** 2, 1.0)


def friedman_10(rng: Generator, n: int) -> FloorSample:
    x = rng.random((n, 10))
    return gaussian(rng, x, friedman(x), 1.0)


def linear_20(rng: Generator, n: int) -> FloorSample:
    x = correlated(rng, n, 20, 0.6)
    return gaussian(rng, x, 50 + x @ np.linspace(1, -0.5, 20), 1.0)


def index_8(rng: Generator, n: int) -> FloorSample:
    x = rng.standard_normal((n, 8))
    u = x.sum(axis=1) / 8**0.5
    return gaussian(rng, x, 2 * np.tanh(2 * u) + 0.5 * u**2, 0.7)


def steps_5(rng: Generator, n: int) -> FloorSample:
    x = rng.random((n, 5))
    mean = 2.0 * (x[:, 0] > 0.4) + 3.0 * (x[:, 1] > 0.5) * (x[:, 2] < 0.7) + x[:, 3]
    return gaussian(rng, x, mean, 0.7)


def uneven_noise_3(rng: Generator, n: int) -> FloorSample:
    x = rng.random((n, 3))
    noise = (0.2 + x[:, 0]) * rng.laplace(scale=0.5**0.5, size=n)
    return sample(x, 3 * sin(4 * x[:, 0] * x[:, 1]) + 2 * x[:, 2] ** 2, noise, 0.04 + 0.2 + 1 / 3)


def fan_2(rng: Generator, n: int) -> FloorSample:
    """The noise is largest where the design is sparsest."""
    x = rng.exponential(size=(n, 2))
    spread = 0.2 + 0.5 * np.minimum(x[:, 0], 3)
    floor = 0.04 + 0.2 * (1 - exp(-3)) + 0.25 * (2 - 8 * exp(-3))
    return sample(
        x, 3 * np.sqrt(x[:, 0]) + sin(2 * x[:, 1]), spread * rng.standard_normal(n), floor
    )


def mixed_6(rng: Generator, n: int) -> FloorSample:
    """Two flags, a rating, a rounded age, a skewed income and a share, each in its own unit."""
    flags = rng.random((n, 2)) < [0.5, 0.15]
    rating, age = rng.integers(1, 6, n), rng.integers(18, 80, n)
    income, share = exp(10 + rng.standard_normal(n)), rng.random(n)
    mean = 2 * flags[:, 0] * share - 1.5 * flags[:, 1] + sin(rating) + ((age - 45) / 20) ** 2
    x = np.column_stack([flags, rating, age, income, share])
    return gaussian(rng, x, mean + np.log(income), 0.8)


def binary_4(rng: Generator, n: int) -> FloorSample:
    x = rng.random((n, 4))
    p = 0.5 + 0.45 * sin(2 * pi * x[:, 0]) * cos(pi * x[:, 1])
    return sample(x, p, (rng.random(n) < p) - p, 0.25 - 0.45**2 / 4)


def surface_12(rng: Generator, n: int) -> FloorSample:
    """Twelve columns that lie on a two-dimensional surface."""
    t = rng.random((n, 2))
    angles = np.arange(12) * pi / 12
    x = sin(2.5 * t @ np.array([cos(angles), sin(angles)]) + np.arange(12) % 3)
    return gaussian(rng, x, sin(6 * t[:, 0] + 3 * t[:, 1] ** 2) + t[:, 1], 0.2)


def no_signal_6(rng: Generator, n: int) -> FloorSample:
    return gaussian(rng, rng.standard_normal((n, 6)), np.full(n, 1000.0), 1.0)


def borehole_8(rng: Generator, n: int) -> FloorSample:
    """Water flow through a borehole, an engineering test function."""
    low = [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855]
    x = rng.uniform(low, [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045], (n, 8))
    well, reach, t_upper, h_upper, t_lower, h_lower, length, conductivity = x.T
    log_ratio = np.log(reach / well)
    drag = 1 + 2 * length * t_upper / (log_ratio * well**2 * conductivity) + t_upper / t_lower
    return gaussian(rng, x, 2 * pi * t_upper * (h_upper - h_lower) / (log_ratio * drag), 4.0)


def disc_3(rng: Generator, n: int) -> FloorSample:
    """A jump along a circle."""
    x = rng.random((n, 3))
    inside = np.hypot(x[:, 0] - 0.5, x[:, 1] - 0.45) < 0.33
    return gaussian(rng, x, 1.5 * inside + x[:, 2], 0.6)


def kinks_4(rng: Generator, n: int) -> FloorSample:
    x = rng.uniform(-1, 1, (n, 4))
    return gaussian(rng, x, 3 * np.abs(x[:, 0] - x[:, 1]) + 4 * np.maximum(x[:, 2] - 0.2, 0), 0.5)


def counts_5(rng: Generator, n: int) -> FloorSample:
    x = rng.random((n, 5))
    rate = exp(2 * x[:, 0] + x[:, 1]) * (1 + 0.8 * sin(2 * pi * x[:, 2]))
    return sample(x, rate, rng.poisson(rate) - rate, (exp(2) - 1) / 2 * (exp(1) - 1))


def sparse_40(rng: Generator, n: int) -> FloorSample:
    x = rng.standard_normal((n, 40))
    return gaussian(rng, x, 2 * sin(1.5 * x[:, 3]) + x[:, 17] * x[:, 30] + 0.5 * x[:, 8], 1.0)


def survey_5(rng: Generator, n: int) -> FloorSample:
    """The regressors of an election survey, with an invented mean."""
    x, u = real_design(rng, "anes96", n)
    return gaussian(rng, x, np.tanh(2 * u[:, 1]) * (1 + 0.4 * u[:, 3]) - 0.5 * u[:, 2] ** 2, 0.8)


def piston_7(rng: Generator, n: int) -> FloorSample:
    """The cycle time of a piston, an engineering test function."""
    low = [30, 0.005, 0.002, 1000, 90000, 290, 340]
    x = rng.uniform(low, [60, 0.02, 0.01, 5000, 110000, 296, 360], (n, 7))
    mass, area, volume, spring, pressure, ambient, gas = x.T
    force = pressure * area + 19.62 * mass - spring * volume / area
    work = pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * work) - force)
    return gaussian(rng, x, 2 * pi * np.sqrt(mass / (spring + area**2 * work / swept**2)), 0.03)


def coast_4(rng: Generator, n: int) -> FloorSample:
    """A jump along a sine curve."""
    x = rng.random((n, 4))
    ashore = x[:, 1] > 0.5 + 0.2 * sin(5 * x[:, 0])
    return gaussian(rng, x, 2.0 * ashore + 2 * x[:, 2] ** 2, 1.0)


def ridges_6(rng: Generator, n: int) -> FloorSample:
    """The largest of three planes."""
    x = rng.standard_normal((n, 6))
    planes = [x[:, 0] + x[:, 1], 1 - x[:, 1] + 0.5 * x[:, 2], -1.5 * x[:, 0]]
    return gaussian(rng, x, np.max(planes, axis=0), 0.5)


def overdispersed_4(rng: Generator, n: int) -> FloorSample:
    """Negative binomial counts."""
    x = rng.random((n, 4))
    rate = 1 + 12 * x[:, 0] * x[:, 1] ** 2
    return sample(x, rate, rng.poisson(rate * rng.gamma(8, 1 / 8, n)) - rate, 3 + 14.6 / 8)


def collinear_40(rng: Generator, n: int) -> FloorSample:
    x = correlated(rng, n, 40, 0.7)
    mean = np.log1p(x[:, 5] ** 2) * 2 + 2 * np.tanh(x[:, 20] - x[:, 33]) + cos(2 * x[:, 12])
    return gaussian(rng, x, mean, 0.8)


def households_8(rng: Generator, n: int) -> FloorSample:
    """The regressors of a household survey, with an invented mean."""
    x, u = real_design(rng, "fair", n)
    mean = exp(-0.5 * u[:, 0]) + sin(1.5 * u[:, 1]) * (x[:, 4] > 2) + 0.3 * u[:, 3] * u[:, 5]
    return gaussian(rng, x, mean, 0.7)


def circuit_6(rng: Generator, n: int) -> FloorSample:
    """The midpoint voltage of a push-pull circuit, an engineering test function."""
    x = rng.uniform([50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300], (n, 6))
    base_1, base_2, feedback, collector_1, collector_2, gain = x.T
    load = gain * (collector_2 + 9)
    drive = 12 * base_2 / (base_1 + base_2) + 0.74 + 0.74 * feedback / collector_1
    return gaussian(rng, x, (drive * load + 11.35 * feedback) / (load + feedback), 0.15)


def hinge_3(rng: Generator, n: int) -> FloorSample:
    """A kink along a hyperbola."""
    x = rng.random((n, 3))
    return gaussian(rng, x, 8 * np.maximum(x[:, 0] * x[:, 1] - 0.3, 0) + sin(3 * x[:, 2]), 0.4)


def lake_5(rng: Generator, n: int) -> FloorSample:
    """A jump around a tilted ellipse."""
    x = rng.standard_normal((n, 5))
    inside = (x[:, 1] - 0.6 * x[:, 3] - 0.5) ** 2 + 0.3 * (x[:, 3] + 1) ** 2 < 1.2
    return gaussian(rng, x, 1.8 * inside + np.tanh(x[:, 0]) - 0.4 * x[:, 1], 0.8)


def skewed_40(rng: Generator, n: int) -> FloorSample:
    x = exp(0.6 * correlated(rng, n, 40, 0.4))
    mean = 2 * np.sqrt(x[:, 2] * x[:, 25]) + 3 / (1 + x[:, 11] ** 2) - 0.6 * x[:, 38]
    return gaussian(rng, x, mean, 0.7)


def edges_4(rng: Generator, n: int) -> FloorSample:
    """Noise that grows towards the edges of the design, where rows have few neighbours."""
    x = rng.standard_normal((n, 4))
    mean = 3 * sin(x[:, 0] + x[:, 1]) * x[:, 2] + x[:, 0] * x[:, 1]
    noise = 0.1 * (1 + np.sum(x[:, :3] ** 2, axis=1)) * rng.standard_normal(n)
    return sample(x, mean, noise, 0.01 * (1 + 2 * 3 + 15))  # E (1 + chi-square on 3 df)^2


def tree_7(rng: Generator, n: int) -> FloorSample:
    """A decision tree of depth four."""
    x = rng.random((n, 7))
    a, b, c, d, e, f, _ = x.T
    right = (b > 0.3) * np.where(c > 0.6, np.where(d > 0.5, 4.0, 1.0), 2.0)
    left = np.where(e > 0.7, 3.0, np.where(b > 0.55, -2.0 * (f > 0.4), 1.0))
    return gaussian(rng, x, np.where(a > 0.5, right, left), 1.0)


def skewed_index_6(rng: Generator, n: int) -> FloorSample:
    """An index of skewed columns with unequal weights."""
    x = rng.exponential(size=(n, 6))
    return gaussian(rng, x, 3 * np.tanh(x @ [1, -0.8, 0.6, -0.4, 0.3, 0]), 0.6)


def two_indices_8(rng: Generator, n: int) -> FloorSample:
    x = rng.standard_normal((n, 8))
    u = x @ [0.55, 0.25, 0.4, 0, -0.45, -0.1, -0.5, 0.05]
    v = x @ [-0.15, 0.2, 0.5, 0.6, 0.25, -0.2, 0.35, 0.3]
    return gaussian(rng, x, 2 * np.tanh(2 * u) + sin(2 * v) + v, 1.0)


def costs_5(rng: Generator, n: int) -> FloorSample:
    """A log-linear mean with gamma noise in proportion to it."""
    x = rng.standard_normal((n, 5))
    slopes = np.array([0.3, -0.2, 0.15, 0.1, 0])
    mean = exp(x @ slopes)
    return sample(x, mean, mean * (rng.gamma(25, 1 / 25, n) - 1), exp(2 * slopes @ slopes) / 25)


def rules_9(rng: Generator, n: int) -> FloorSample:
    """Overlapping if-then rules on top of a slope."""
    x = correlated(rng, n, 9, 0.3)
    rules = [
        (x[:, 0] > 0) & (x[:, 3] < 0.5),
        (x[:, 1] > -0.4) & (x[:, 2] > 0) & (x[:, 7] < 0.8),
        (x[:, 5] < -0.3) & (x[:, 3] > -0.6),
    ]
    return gaussian(rng, x, np.array([2.0, -2.5, 1.5]) @ rules + 0.5 * x[:, 8], 1.0)


def probit_10(rng: Generator, n: int) -> FloorSample:
    """A binary response. E[p (1 - p)] is an orthant probability of a bivariate normal."""
    x = rng.standard_normal((n, 10))
    slopes = np.linspace(1.2, -0.6, 10)
    chance, spread = ndtr(x @ slopes), slopes @ slopes
    floor = np.arccos(spread / (1 + spread)) / (2 * pi)
    return sample(x, chance, (rng.random(n) < chance) - chance, floor)


def two_ridges_7(rng: Generator, n: int) -> FloorSample:
    """The product of two softened ramps, along oblique directions of uniform columns."""
    x = rng.uniform(-2, 2, (n, 7))
    u, v = x @ [0.7, -0.5, 0.3, 0, 0, 0.2, 0], x @ [0, 0.3, 0.4, -0.7, 0.4, 0, 0]
    return gaussian(rng, x, np.logaddexp(0, 2 * u) * np.tanh(v + 0.5), 0.6)


def levels_5(rng: Generator, n: int) -> FloorSample:
    """Factors of 4, 12 and 60 levels, with an interaction and a slope for each level."""
    a, b, c = (rng.integers(size, size=n) for size in (4, 12, 60))
    u = rng.standard_normal((n, 2))
    mean = rng.normal(size=(4, 12))[a, b] + rng.normal(0, 0.6, 60)[c] + (a - 1.5) * u[:, 0] / 2
    x = pd.DataFrame({"a": a, "b": b, "c": c}).astype("category").assign(u=u[:, 0], v=u[:, 1])
    return gaussian(rng, x, mean, 1.0)


def many_rules_8(rng: Generator, n: int) -> FloorSample:
    """The sum of 25 random rules, each on two columns."""
    x, mean = rng.random((n, 8)), np.zeros(n)
    for _ in range(25):
        sides = x[:, rng.choice(8, 2, replace=False)] > rng.uniform(0.2, 0.8, 2)
        mean += rng.normal(0, 0.6) * (sides == (rng.random(2) < 0.5)).all(axis=1)
    return gaussian(rng, x, mean, 1.0)


def districts_3(rng: Generator, n: int) -> FloorSample:
    """A level for each of 20 districts on a map."""
    x, centres = rng.random((n, 3)), rng.random((20, 2))
    district = np.linalg.norm(x[:, None, :2] - centres, axis=2).argmin(axis=1)
    return gaussian(rng, x, rng.normal(size=20)[district] + x[:, 2], 1.0)


def oblique_kinks_6(rng: Generator, n: int) -> FloorSample:
    x = rng.standard_normal((n, 6))
    u, v = x @ [0.6, -0.5, 0.4, 0, 0.3, 0], x @ [0, 0.5, 0.5, -0.6, 0, 0]
    return gaussian(rng, x, 2 * np.abs(u - 0.3) - 2 * np.maximum(v, 0), 0.7)


def ratios_5(rng: Generator, n: int) -> FloorSample:
    x = exp(0.6 * correlated(rng, n, 5, 0.5))
    mean = 4 * x[:, 0] / (x[:, 0] + x[:, 1]) + 2 * np.tanh(x[:, 2] / x[:, 3] - 1)
    return gaussian(rng, x, mean, 0.5)


def network_8(rng: Generator, n: int) -> FloorSample:
    """A random network of 20 units: nonlinear in many directions at once."""
    x, weights = rng.standard_normal((n, 8)), rng.normal(0, 0.4, (8, 20))
    mean = np.tanh(x @ weights + rng.normal(0, 0.7, 20)) @ rng.normal(0, 0.5, 20)
    return gaussian(rng, x, mean, 0.7)


def clusters_2(rng: Generator, n: int) -> FloorSample:
    x, noise, groups = clustered(rng, n, 2)
    return sample(x, 2 * sin(4 * x[:, 0]) + 3 * x[:, 1] ** 2, noise, 1.0)._replace(groups=groups)


def clusters_5(rng: Generator, n: int) -> FloorSample:
    x, noise, groups = clustered(rng, n, 5)
    return sample(x, friedman(x) / 3, noise, 1.0)._replace(groups=groups)


def series_3(rng: Generator, n: int) -> FloorSample:
    """A trend, two covariates and AR(1) noise; time itself is a feature."""
    time = np.arange(n, dtype=float)
    x = np.column_stack([time, autoregressive(rng, n, 0.5), rng.random(n)])
    mean = sin(5 * time / n) + np.tanh(x[:, 1]) + 2 * x[:, 2] ** 2
    return sample(x, mean, autoregressive(rng, n, 0.7), 1.0)._replace(time=time)


def parity_6(rng: Generator, n: int) -> FloorSample:
    """A six-way sign product: finer than a small sample resolves."""
    x = rng.uniform(-1, 1, (n, 6))
    return gaussian(rng, x, np.sign(x).prod(axis=1), 0.5)


def sawtooth_1(rng: Generator, n: int) -> FloorSample:
    """A million teeth: finer than any sample here resolves."""
    x = rng.random((n, 1))
    return gaussian(rng, x, 1e6 * x[:, 0] % 1, 0.1)


def noise_10(rng: Generator, n: int) -> FloorSample:
    return gaussian(rng, rng.standard_normal((n, 10)), np.zeros(n), 1.0)


def noise_40(rng: Generator, n: int) -> FloorSample:
    return gaussian(rng, rng.standard_normal((n, 40)), np.zeros(n), 1.0)


def named(*problems: Problem) -> dict[str, Problem]:
    return {problem.__name__: problem for problem in problems}


CORE = named(
    chirp_1, ripples_2, ishigami_3, friedman_10, linear_20, index_8,
    steps_5, uneven_noise_3, fan_2, mixed_6, binary_4, surface_12, no_signal_6,
)  # fmt: skip
TUNING = named(
    borehole_8, disc_3, kinks_4, counts_5, sparse_40, survey_5, coast_4, collinear_40,
    edges_4, tree_7, skewed_index_6, two_indices_8,
    levels_5, many_rules_8, districts_3, oblique_kinks_6, ratios_5, network_8,
)  # fmt: skip
HELD_OUT = named(
    piston_7, lake_5, ridges_6, overdispersed_4, skewed_40, households_8, circuit_6, hinge_3,
    costs_5, rules_9, probit_10, two_ridges_7,
)  # fmt: skip
DEPENDENT = named(clusters_2, clusters_5, series_3)
UNRESOLVED = named(parity_6, sawtooth_1)
FLOORS = CORE | TUNING | HELD_OUT | DEPENDENT | UNRESOLVED | named(noise_10, noise_40)


def draw_floor(name: str, n: int, seed: int) -> FloorSample:
    return FLOORS[name](np.random.default_rng(seed), n)
