"""Known floors on real tables.

A teacher is fitted to a table's real response and becomes the true mean. The noise takes the
spread and the shape of the teacher's residuals. Rows are drawn from the table, so ties, factors,
gaps, skew and collinearity are real.
"""

import warnings
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory

from errorfloor.core.arrays import Array
from verification.problems.tables import SAVED, population


class Planted(NamedTuple):
    y: Array
    x: pd.DataFrame
    floor: float  # L* of the table
    oracle: float  # the mean square of this sample's noise
    oracle_sd: float


def trees(x: pd.DataFrame, y: Array, rounds: int = 150, **options: Any) -> Array:
    """The fitted values of early-stopped boosting."""
    import lightgbm

    x, check = x.set_axis([f"c{j}" for j in range(x.shape[1])], axis=1), np.arange(len(y)) % 8 == 0
    shape = {"learning_rate": 0.1, "num_leaves": 12, "min_data_in_leaf": 50}
    fixed = {"verbose": -1, "num_threads": 1, "deterministic": True, "seed": 0}
    train, valid = lightgbm.Dataset(x[~check], y[~check]), lightgbm.Dataset(x[check], y[check])
    stop = lightgbm.early_stopping(10, verbose=False)
    settings = shape | fixed | options
    return lightgbm.train(settings, train, rounds, valid_sets=valid, callbacks=[stop]).predict(x)


def network(x: pd.DataFrame, y: Array) -> Array:
    """The fitted values of a small neural network."""
    from sklearn.neural_network import MLPRegressor
    from sklearn.preprocessing import QuantileTransformer

    numbers = x.select_dtypes("number")
    ranks = QuantileTransformer(n_quantiles=200, random_state=0).fit_transform(numbers) * 3.4 - 1.7
    labels, gaps = x.drop(columns=numbers.columns), np.isnan(ranks)
    dummies = [pd.get_dummies(labels).to_numpy(float)] if labels.size else []
    inputs = np.hstack([np.nan_to_num(ranks), gaps[:, gaps.any(axis=0)], *dummies])
    model = MLPRegressor(
        hidden_layer_sizes=(48, 24), alpha=0.05, max_iter=60, learning_rate_init=0.003,
        early_stopping=True, n_iter_no_change=4, random_state=0,
    )  # fmt: skip
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(inputs, y).predict(inputs)


TEACHERS = {"trees": trees, "network": network}


@cache
@Memory(SAVED, verbose=0).cache
def truth(name: str, teacher: str, without: tuple[str, ...]) -> tuple[Array, Array, Array]:
    """The mean and the noise's standard deviation of each row, and the standardised noises."""
    response, x = population(name)
    y = ((response - response.mean()) / response.std()).to_numpy(float)
    x = x.drop(columns=list(without))
    mean = TEACHERS[teacher](x, y)
    size = np.abs(y - mean)
    spread = np.maximum(trees(x, size, 60, num_leaves=6, min_data_in_leaf=100), 0.3 * size.mean())
    shape = (y - mean) / spread
    shape = np.clip(shape, *np.quantile(shape, [0.005, 0.995]))
    return mean, spread * shape.std(), (shape - shape.mean()) / shape.std()


def draw_planted(
    name: str, teacher: str, n: int, seed: int, without: tuple[str, ...] = ()
) -> Planted:
    """A sample of `n` rows. The teacher never sees `without`, so dropping those is a true null."""
    mean, spread, shape = truth(name, teacher, without)
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(mean), n, replace=False)
    noise, floor = spread[rows] * rng.choice(shape, n), float(np.mean(spread**2))
    oracle_sd = np.sqrt((np.mean(spread**4) * np.mean(shape**4) - floor**2) / n)
    x = population(name)[1].iloc[rows].reset_index(drop=True)
    return Planted(mean[rows] + noise, x, floor, float(np.mean(noise**2)), float(oracle_sd))
