"""Problems in which the floor of every subset of the columns is known, and so every effect."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from errorfloor.core.arrays import Array
from verification.problems.planted import truth
from verification.problems.tables import population

Worth = Callable[[tuple[int, ...]], float]  # the variance that some columns explain


class Drawn(NamedTuple):
    y: Array
    x: pd.DataFrame
    mean: Callable[[tuple[int, ...]], Array]  # of y in each row, given some columns


class Game(NamedTuple):
    draw: Callable[[np.random.Generator, int], Drawn]
    worth: Worth
    noise: float
    width: int
    blocks: tuple[tuple[int, ...], ...] = ()  # if the worth is a sum over sets of columns


def gaussian(correlation: Array, slopes: Array, pairs: Array, noise: float, skewed: bool) -> Game:
    """The mean b'x + x'Ax of Gaussian columns. `skewed` shows them through monotone maps."""
    root, d = np.linalg.cholesky(correlation), len(slopes)

    def draw(rng: np.random.Generator, n: int) -> Drawn:
        x, errors = rng.standard_normal((n, d)) @ root.T, rng.standard_normal(n)
        shown = np.where(skewed & (np.arange(d) % 2 == 0), np.exp(x), x)
        errors *= np.exp(0.3 * x[:, 0] - 0.09) if skewed else 1

        def mean(kept: tuple[int, ...]) -> Array:
            guess = x[:, kept] @ regression(kept)
            unknown = correlation - correlation[:, kept] @ regression(kept)
            return guess @ slopes + np.vecdot(guess @ pairs, guess) + np.trace(pairs @ unknown)

        y = mean(tuple(range(d))) + noise**0.5 * errors
        return Drawn(y, pd.DataFrame(shown).add_prefix("x"), mean)

    def regression(kept: tuple[int, ...]) -> Array:
        return np.linalg.solve(correlation[np.ix_(kept, kept)], correlation[kept, :])

    def worth(kept: tuple[int, ...]) -> float:
        known = correlation[:, kept] @ regression(kept)  # the covariance of E(x | kept)
        return float(slopes @ known @ slopes + 2 * np.trace(pairs @ known @ pairs @ known))

    return Game(draw, worth, noise, d)


def _chain(d: int, correlation: float) -> Array:
    return correlation ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))


def _products(d: int, *entries: tuple[int, int, float]) -> Array:
    pairs = np.zeros((d, d))
    for first, second, size in entries:
        pairs[first, second] += size / 2
        pairs[second, first] += size / 2
    return pairs


def planted(name: str, columns: str) -> Game:
    """A real table's cells in a few discrete columns, each with the teacher's average as mean."""
    x = population(name)[1]
    mean, spread, shape = truth(name, "trees", ())
    x = x[columns.split()]

    @cache
    def averages(kept: tuple[int, ...]) -> Array:
        keys = [x.iloc[:, j] for j in kept]
        return (
            pd.Series(mean).groupby(keys, observed=True, dropna=False).transform("mean").to_numpy()
        )

    cells = averages(tuple(range(x.shape[1])))

    def draw(rng: np.random.Generator, n: int) -> Drawn:
        rows = rng.choice(len(x), n)
        y = cells[rows] + spread[rows] * rng.choice(shape, n)
        return Drawn(y, x.iloc[rows].reset_index(drop=True), lambda kept: averages(kept)[rows])

    return Game(draw, lambda kept: float(averages(kept).var()), np.mean(spread**2), x.shape[1])


def _twenty() -> Game:
    """Four independent blocks of five correlated columns."""
    slopes = np.array([1, 0, 0.5, 0, 0, 0, 0.8, 0, 0, -0.4, 0.3, 0.3, 0, 0, 0, 0, 0, 0, 0, 0])
    game = gaussian(
        np.kron(np.eye(4), _chain(5, 0.6)), slopes, _products(20, (5, 8, 0.5)), 1, False
    )
    return game._replace(blocks=tuple(tuple(range(k, k + 5)) for k in range(0, 20, 5)))


GAMES: dict[str, Callable[[], Game]] = {
    "linear_5": lambda: gaussian(
        _chain(5, 0.7), np.array([1, 0, 0.5, 0, -0.3]), _products(5), 1.0, False
    ),
    "twins_4": lambda: gaussian(
        np.kron(np.eye(2), _chain(2, 0.98)), np.array([1, 0, 0.3, 0.3]), _products(4), 0.5, True
    ),
    "products_5": lambda: gaussian(
        _chain(5, 0.5), np.array([0.7, 0, 0, 0.4, 0]), _products(5, (0, 2, 0.8), (3, 3, 0.4)), 0.5,
        True,
    ),
    "mixed_8": lambda: gaussian(
        _chain(8, 0.6), np.array([1, 0, 0, 0.6, 0, 0, -0.4, 0]), _products(8, (1, 5, 0.6)), 1, False
    ),
    "blocks_20": _twenty,
    "wages": lambda: planted("wages", "education ethnicity smsa region parttime"),
    "computers": lambda: planted("computers", "speed ram screen cd premium"),
}  # fmt: skip


@cache
def game(name: str) -> Game:
    return GAMES[name]()


@cache
def true_shares(name: str) -> Array:
    """Shapley's formula for each column, over the variance of y."""
    _, worth, noise, d, blocks = game(name)
    known, shares = cache(lambda kept: worth(kept) if kept else 0.0), np.zeros(d)
    for block in blocks or [tuple(range(d))]:
        for j in block:
            for size in range(len(block)):
                for others in combinations([k for k in block if k != j], size):
                    gain = known(tuple(sorted([*others, j]))) - known(others)
                    shares[j] += gain / (len(block) * comb(len(block) - 1, size))
    return shares / (worth(tuple(range(d))) + noise)


@cache
def true_effects(name: str) -> Array:
    """How much the floor rises without each column."""
    worth, everything = game(name).worth, tuple(range(game(name).width))
    rest = [worth(everything[:j] + everything[j + 1 :]) for j in everything]
    return np.maximum(worth(everything) - np.array(rest), 0).round(12)
