"""The tools that the library is timed against."""

from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold, cross_val_predict

from errorfloor.inference.shapley import choose_subsets
from verification.benchmarks.clock import CORES, Measurement, clock
from verification.benchmarks.data import as_array
from verification.benchmarks.jobs import Timer

FOLDS = KFold(5, shuffle=True, random_state=0)
MOST_LEVELS = 255  # of a factor in HistGradientBoosting
SOME_COLUMNS, SOME_SUBSETS = 2, 4


def _boost(y: pd.Series, x: pd.DataFrame) -> None:
    """Five folds, each stopped early on an eighth of its training rows."""
    settings = {"learning_rate": 0.07, "num_leaves": 31, "num_threads": CORES, "verbose": -1}
    if y.dtype == "category":
        count, y = len(y.cat.categories), y.cat.codes
        many = {"objective": "multiclass", "num_class": count}
        settings |= many if count > 2 else {"objective": "binary"}
    for rest, fold in FOLDS.split(x):
        parts = np.delete(rest, np.s_[::8]), rest[::8]
        train, check = (lightgbm.Dataset(x.iloc[rows], y.iloc[rows]) for rows in parts)
        stop = lightgbm.early_stopping(20, verbose=False)
        lightgbm.train(settings, train, 1000, [check], callbacks=[stop]).predict(x.iloc[fold])


def _subsets(y: pd.Series, x: pd.DataFrame) -> Measurement:
    """Boosting on a few of `shapley`'s subsets, spread over their sizes, and scaled to all."""
    subsets = choose_subsets(x.shape[1])[0]
    places = (np.arange(SOME_SUBSETS) + 0.5) / SOME_SUBSETS * len(subsets)
    some = subsets[np.argsort(subsets.sum(axis=1), kind="stable")[places.astype(int)]]
    reading = clock(lambda: [_boost(y, x.loc[:, subset]) for subset in some])
    return reading.times((len(subsets) + 1) / SOME_SUBSETS)


def _few_levels(x: pd.DataFrame) -> pd.DataFrame:
    many = [name for name in x.select_dtypes("category") if x[name].nunique() > MOST_LEVELS]
    return x.assign(**{name: x[name].cat.codes for name in many})


def _default(regressor: Any, y: pd.Series, x: pd.DataFrame) -> Measurement:
    return clock(partial(cross_val_predict, regressor, x, y, cv=FOLDS))


def _histogram(y: pd.Series, x: pd.DataFrame) -> Measurement:
    return _default(HistGradientBoostingRegressor(random_state=0), y, _few_levels(x))


def _loco(count: int, y: pd.Series, x: pd.DataFrame) -> Measurement:
    from hidimstat import LOCOCV

    groups = {str(j): [j] for j in range(x.shape[1])[-count:]}
    test = LOCOCV(HistGradientBoostingRegressor(random_state=0), FOLDS, features_groups=groups)
    values = np.nan_to_num(as_array(x), nan=-1e9)  # it refuses gaps
    return clock(partial(test.fit_importance, values, y.to_numpy()))


def _loco_of_all(y: pd.Series, x: pd.DataFrame) -> Measurement:
    """It takes one fit with all columns, and one without each."""
    return _loco(SOME_COLUMNS, y, x).times((x.shape[1] + 1) / (SOME_COLUMNS + 1))


PEERS: dict[str, Timer] = {
    "boosting": lambda y, x: clock(partial(_boost, y, x)),
    "boosting on the subsets": _subsets,
    "default HistGradientBoosting": _histogram,
    "default LightGBM": partial(_default, lightgbm.LGBMRegressor(n_jobs=CORES, verbose=-1)),
    "LOCOCV": partial(_loco, 1),
    "LOCOCV of all columns": _loco_of_all,
}
