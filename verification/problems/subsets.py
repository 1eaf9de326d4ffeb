"""Problems for tests of L* = L*(I), which holds exactly for the names that start with `null_`.

`CORE` and `TUNING` shaped the tests. `HELD_OUT` did not: keep it that way.
"""

from typing import NamedTuple

import numpy as np
from numpy import cos, exp, pi, sin
from numpy.random import Generator

from errorfloor.core.arrays import Array, IntArray
from verification.problems.parts import autoregressive, clustered, correlated, friedman, real_design


class SubsetSample(NamedTuple):
    x: Array
    y: Array
    drop: list[int]
    groups: IntArray | None = None
    time: Array | None = None


def core(name: str, rng: Generator, n: int) -> SubsetSample:
    x = correlated(rng, n, 5, 0.5)
    a, b, c, _, z = x.T  # views: writing to z changes x
    mean = 2 * sin(1.5 * a) + b * c + np.abs(x[:, 3])
    noise, drop = rng.standard_normal(n), [4]
    match name:
        case "null_correlated":
            pass
        case "null_proxy":  # the dropped column is a noisy copy of a part of the mean
            z[:] = 2 * sin(1.5 * a) + b * c + 0.5 * rng.standard_normal(n)
        case "null_variance_only":  # the dropped column moves the spread, not the mean
            noise *= 0.3 + np.abs(z)
        case "null_skewed_noise":
            noise = (exp(0.8 * noise) - exp(0.32)) / 1.3
        case "null_steps":
            mean = 3.0 * (a > 0) + 2.0 * (b > 0.5) * (c < 0)
            z[:] = a + 0.5 * rng.standard_normal(n)
        case "null_binary":
            p = 1 / (1 + exp(1 - mean))
            mean, noise = p, (rng.random(n) < p) - p
        case "null_ties":
            x[:] = np.round(x)
            mean = 2 * sin(1.5 * a) + b * c + np.abs(x[:, 3])
        case "null_wide_group" | "alt_wide_group":
            x = rng.random((n, 12))
            mean, drop = friedman(x), [8, 9, 10, 11]
            if name == "alt_wide_group":
                mean = mean + 0.22 * sin(2 * pi * x[:, 9])
        case "alt_linear":
            mean = mean + 0.13 * z
        case "alt_square":
            mean = mean + 0.1 * z**2
        case "alt_interaction":
            mean = mean + 0.17 * z * a
        case "alt_wiggle":
            mean = mean + 0.27 * sin(4 * z)
        case "alt_corner":
            mean = mean + 0.8 * (z > 0.8) * (b > 0.5)
        case "alt_three_way":
            mean = mean + 0.3 * np.sign(z * a * c)
        case _:
            raise KeyError(name)
    return SubsetSample(x, mean + noise, drop)


def further(name: str, rng: Generator, n: int) -> SubsetSample:
    x = rng.random((n, 4))
    a, b, c, z = x.T  # views: writing to z changes x
    mean, noise = 2 * sin(4 * a) + 3 * b * c, rng.standard_normal(n)
    match name:
        case "null_near_copy":
            z[:] = a + 0.02 * rng.standard_normal(n)
        case "null_rare_flag":  # a rare flag beside a rare event
            z[:] = np.arange(n) < max(3, n // 60)
            mean = 0.04 + 0.2 * a * b
            noise = (rng.random(n) < mean) - mean
        case "null_clusters":
            x, noise, groups = clustered(rng, n, 3)
            return SubsetSample(x, 2 * sin(4 * x[:, 0]) + x[:, 1] + noise, [2], groups=groups)
        case "null_series":
            time = np.arange(n, dtype=float)
            x = np.column_stack([time, a, autoregressive(rng, n, 0.9)])
            y = sin(5 * time / n) + 2 * a**2 + autoregressive(rng, n, 0.7)
            return SubsetSample(x, y, [2], time=time)
        case "null_counts":
            z[:] = a * b + 0.2 * z
            mean = exp(2 * a * b + c)
            noise = rng.poisson(mean) - mean
        case "null_heavy_tails":
            z[:] = exp(a + rng.standard_normal(n))
            noise = rng.standard_t(3, n)
        case "null_real_design":  # years married, beside age and children
            x, u = real_design(rng, "fair", n)
            return SubsetSample(x, sin(1.5 * u[:, 1]) + 0.5 * u[:, 0] * u[:, 3] + noise, [2])
        case "null_ratio":  # the dropped column is a function of the kept ones
            z[:] = a / (0.3 + b)
            mean = np.sqrt(1 + 3 * z) + cos(3 * c)
        case "null_noisy_index":  # nearly a function of the kept ones
            index = np.hypot(a - 0.3, b * c)
            z[:] = index + 0.01 * rng.standard_normal(n)
            mean = 3 * exp(-2 * index) + b
        case "alt_oblique_wave":
            mean = mean + 0.4 * sin(14 * (z + a))
        case "alt_small_bump":
            mean = mean + 1.5 * exp(-((z - 0.4) ** 2 + (b - 0.6) ** 2) / (2 * 0.07**2))
        case "alt_threshold":
            mean = mean + 0.5 * (z > 0.9)
        case "alt_skew_wave":
            mean = mean + 0.45 * cos(7 * (z - b + c))
        case "effect_zero":
            z[:] = a + 0.3 * rng.standard_normal(n)
        case "effect_small":  # each shape below has variance 1 given the kept columns
            mean = mean + EFFECTS[name] ** 0.5 * 12**0.5 * (z - 0.5)
        case "effect_medium":
            mean = mean + EFFECTS[name] ** 0.5 * 12 * (z - 0.5) * (a - 0.5)
        case "effect_large":
            mean = mean + EFFECTS[name] ** 0.5 * 2**0.5 * sin(2 * pi * (z + b))
        case "effect_hidden":
            mean = mean + EFFECTS[name] ** 0.5 * np.sign(x - 0.5).prod(axis=1)
        case _:
            raise KeyError(name)
    return SubsetSample(x, mean + noise, [3])


CORE = (
    "null_correlated", "null_proxy", "null_variance_only", "null_skewed_noise",
    "null_steps", "null_binary", "null_ties", "null_wide_group",
    "alt_linear", "alt_square", "alt_interaction", "alt_wiggle",
    "alt_corner", "alt_three_way", "alt_wide_group",
)  # fmt: skip
TUNING = (
    "null_near_copy", "null_rare_flag", "null_clusters", "null_series", "null_ratio",
    "alt_oblique_wave", "alt_small_bump",
)  # fmt: skip
HELD_OUT = (
    "null_counts", "null_heavy_tails", "null_real_design", "null_noisy_index",
    "alt_threshold", "alt_skew_wave",
)  # fmt: skip
EFFECTS = {  # the true L*(I) - L*
    "effect_zero": 0.0,
    "effect_small": 0.02,
    "effect_medium": 0.15,
    "effect_large": 1.0,
    "effect_hidden": 0.08,
}
SUBSETS = CORE + TUNING + HELD_OUT


def draw_subset(name: str, n: int, seed: int) -> SubsetSample:
    return (core if name in CORE else further)(name, np.random.default_rng(seed), n)
