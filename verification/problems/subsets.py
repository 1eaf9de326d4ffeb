"""Problems for tests of L* = L*(I), which holds exactly for the names that start with `null_`.

`CORE` and `TUNING` shaped the tests. `HELD_OUT` did not: keep it that way.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import cos, exp, pi, sin
from numpy.random import Generator

from errorfloor.core.arrays import Array, IntArray
from verification.problems.parts import autoregressive, clustered, correlated, friedman, real_design
from verification.problems.planted import truth
from verification.problems.tables import population


class SubsetSample(NamedTuple):
    x: Array | pd.DataFrame
    y: Any
    drop: list[int]
    groups: IntArray | None = None
    time: Array | None = None
    weights: Array | None = None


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


def derived(name: str, rng: Generator, n: int) -> SubsetSample:
    """The dropped column is computed from the kept ones, and the mean is simplest in its terms."""
    x = rng.random((n, 4))
    a, b, c, z = x.T  # views: writing to z changes x
    jitter, height = rng.standard_normal(n), 1.0
    match name:
        case "null_flag":
            z[:] = shape = 1.0 * (a > b**2)
        case "null_floor":
            z[:] = shape = np.floor(7 * a)
        case "null_band":
            z[:] = shape = np.digitize(a / (0.5 + b) ** 2, [0.25, 0.5, 1.0])
        case "null_product":
            z[:] = shape = 4 * a * b
        case "null_checkerboard":  # exact, but by no rule that is searched for
            z[:] = shape = 1.0 * (sin(7 * a) * cos(5 * b + 2 * c) > 0)
        case "null_flipped_flag" | "null_faint_flag":  # wrong in 2% of the rows
            shape, height = 1.0 * (a > b), 0.25 if name == "null_faint_flag" else 1.0
            z[:] = np.abs(shape - (z < 0.02))
        case "null_blurred_flag":
            shape = 1.0 * (a + c > 2 * b)
            z[:] = a + c + 0.03 * jitter > 2 * b
        case "null_noisy_flag":
            shape = 1.0 * (np.hypot(a, b) < 0.8)
            z[:] = shape + 0.3 * jitter
        case "null_noisy_product":
            shape = 2 * cos(5 * c) * a
            z[:] = shape + 0.05 * jitter
        case "null_noisy_floor":
            shape = np.floor(7 * a)
            z[:] = shape + 0.1 * jitter
        case "null_blurred_band":
            shape = np.floor(4 * a * b + c)
            z[:] = np.floor(4 * a * b + c + 0.05 * jitter)
        case _:
            raise KeyError(name)
    return SubsetSample(x, height * shape + sin(3 * c) + 0.5 * rng.standard_normal(n), [3])


def planted(name: str, rng: Generator, n: int) -> SubsetSample:
    """A real table whose teacher never saw the dropped column. Groups share half of the noise."""
    table, teacher, *unseen = PLANTED[name]
    mean, spread, shape = truth(table, teacher, tuple(unseen))
    rows = rng.choice(len(mean), n, replace=n > len(mean))
    x = population(table)[1].iloc[rows].reset_index(drop=True)
    noise, groups = rng.choice(shape, n), None
    if len(unseen) > 1:
        groups = pd.factorize(x.pop(unseen[1]), use_na_sentinel=False)[0]
        noise = (noise + rng.standard_normal(groups.max() + 1)[groups]) / 2**0.5
    drop = [list(x).index(unseen[0])]
    return SubsetSample(x, mean[rows] + spread[rows] * noise, drop, groups)


def factors(name: str, rng: Generator, n: int) -> SubsetSample:
    """The dropped column is the last, a factor. An `alt_` design has a classical test."""
    noise, kept, effect = rng.standard_normal(n), {}, 1.0 * name.startswith("alt_")
    zipf = rng.choice(40, n, p=(share := 1 / np.arange(1, 41)) / share.sum())
    match name[name.index("_") + 1 :]:
        case "triples" | "uneven_triples":
            level = np.arange(n) // 3
            spread = exp(0.6 * rng.standard_normal(n))[level] if "uneven" in name else 1.0
            y = effect * 1.8 * n**-0.25 * rng.standard_normal(n)[level] + spread * noise
        case "five_levels":
            level = np.arange(n) % 5
            y = effect * 2.6 * n**-0.5 * (level - 2) + noise
        case "blocks":
            level, block = np.arange(n) % 4, np.arange(n) // 4
            y = effect * 2.8 * n**-0.5 * level + 1.5 * rng.standard_normal(n)[block] + noise
            kept = {"block": pd.Categorical(block)}
        case "covariate":
            level, kept = rng.integers(12, size=n), {"dose": rng.random(n)}
            y = effect * 5.5 * n**-0.5 * cos(level) + 3 * kept["dose"] + noise
        case "rare_shift" | "rare_skewed":
            level = zipf
            y = effect * 75 * n**-0.5 / 1.7 * (level == 20)
            y = y + (exp(noise) / 2 if "skewed" in name else noise)
        case "rare_event":
            level = zipf
            y = 1.0 * (rng.random(n) < 0.02 + effect * 3.6 * n**-0.5 * (level == 5))
        case "classes":
            level = rng.integers(6, size=n)
            tilt = effect * 2.2 * n**-0.5 * cos(level)
            y = pd.Categorical((rng.random(n) > [0.5 + tilt, 0.8 + 0 * tilt]).sum(axis=0))
        case _:
            raise KeyError(name)
    return SubsetSample(pd.DataFrame(kept | {"level": pd.Categorical(level)}), y, [len(kept)])


def survey(name: str, rng: Generator, n: int) -> SubsetSample:
    """Rows are drawn with chances that vary 20-fold, and are least where z agrees with the noise.

    So z predicts y in the sample, though not in the population.
    """
    size, clusters = 12 * n, "clusters" in name
    groups = np.arange(size) // (5 if clusters else 1)
    shared = rng.standard_normal((2, size))[:, groups]
    z, noise = (shared + rng.standard_normal((2, size))) / 2**0.5
    a, b = rng.random((2, size))
    chance = 1 / (1 + 19 / (1 + exp(-2 * shared[0] * shared[1] - 3 * (a - 0.5)[groups])))
    rows = np.flatnonzero(rng.random(size)[groups] < chance)[:n]
    y = 2 * sin(4 * a) + b + noise + name.startswith("alt_") * 0.25 * z
    x = np.column_stack([a, b, z + a])
    return SubsetSample(
        x[rows], y[rows], [2], groups[rows] if clusters else None, None, 1 / chance[rows]
    )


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
DERIVED = (
    "null_flag", "null_floor", "null_band", "null_product", "null_checkerboard",
    "null_flipped_flag", "null_faint_flag", "null_blurred_flag", "null_noisy_flag",
    "null_noisy_product", "null_noisy_floor", "null_blurred_band",
)  # fmt: skip
PLANTED = {  # the table, the teacher, the dropped column, and a column of groups
    "null_hotel": ("hotel", "trees", "lead_time"),
    "null_hotel_factor": ("hotel", "network", "market_segment"),
    "null_diamonds": ("diamonds", "trees", "x"),
    "null_diamonds_factor": ("diamonds", "network", "cut"),
    "null_wages": ("wages", "network", "education"),
    "null_flights": ("flights", "trees", "distance"),
    "null_loans_factor": ("loans", "trees", "state"),
    "null_computers": ("computers", "trees", "hd"),
    "null_storms": ("storms", "trees", "lat"),
    "null_chemistry_factor": ("chemistry", "trees", "school"),
    "null_countries_groups": ("countries", "trees", "fertility", "country"),
    "null_earnings_groups": ("earnings", "network", "childs", "occ10"),
    "null_houses": ("houses", "trees", "Year_Built"),
    "null_women_factor": ("women", "network", "occ_code"),
    "null_weather": ("weather", "trees", "pressure"),
    "null_baseball_groups": ("baseball", "trees", "so", "year"),
}
FACTOR_NULLS = (
    "null_triples", "null_uneven_triples", "null_blocks", "null_rare_skewed", "null_rare_event",
    "null_classes",
)  # fmt: skip
FACTOR_DESIGNS = (  # with their rows
    ("alt_five_levels", 20), ("alt_five_levels", 200), ("alt_triples", 90), ("alt_triples", 900),
    ("alt_blocks", 32), ("alt_covariate", 120), ("alt_rare_shift", 500), ("alt_rare_event", 1500),
    ("alt_classes", 300),
)  # fmt: skip
SURVEYS = ("null_weights", "null_weights_clusters", "alt_weights")
SUBSETS = CORE + TUNING + HELD_OUT


def draw_subset(name: str, n: int, seed: int) -> SubsetSample:
    of_factors = [*FACTOR_NULLS, *dict(FACTOR_DESIGNS)]
    kinds = {core: CORE, derived: DERIVED, planted: PLANTED, factors: of_factors, survey: SURVEYS}
    draw = next((draw for draw, names in kinds.items() if name in names), further)
    return draw(name, np.random.default_rng(seed), n)
