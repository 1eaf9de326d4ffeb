"""The nuisance regression: what the kept columns predict of a dropped one.

It is a ridge regression on a dictionary or, where that is not close enough, the default estimator.
For a column that the kept ones nearly determine, such as a ratio of two of them, the ridge's error
would be most of what is left. That error is a function of the kept columns, so it would pick up
any misfit in them and pass for an effect.
"""

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.inference.analysis import Method

MANY_ROWS = 2000
TRIAL_ROWS = 1000
NEGLIGIBLE = 0.01  # unexplained share of a column's standard deviation


def ridge(dictionary: Array, targets: Array) -> tuple[Array, Array]:
    """Intercepts and slopes, with each target's penalty chosen by leaving out one row at a time."""
    if dictionary.shape[1] == 0:
        return targets.mean(axis=0), np.empty((0, targets.shape[1]))
    from sklearn.linear_model import RidgeCV  # its import takes a second

    penalties = len(dictionary) * np.logspace(-8, 1, 19)
    fit = RidgeCV(penalties, alpha_per_target=True).fit(dictionary, targets)
    return fit.intercept_, fit.coef_.reshape(targets.shape[1], -1).T


def closer_predictions(sample: Sample, ridge_share: float, method: Method) -> Array | None:
    """The default estimator's predictions of `sample.y`, if they clearly beat the ridge's.

    The rows are in random order, and the ridge leaves `ridge_share` of the variance.
    """
    # With many rows even a small systematic error shows, and a noisier prediction does less harm.
    unexplained, tolerance = (0.3, 1.15) if len(sample) >= MANY_ROWS else (0.1, 0.7)
    if not NEGLIGIBLE**2 < ridge_share < unexplained:
        return None
    first = sample.rows(np.arange(min(len(sample), TRIAL_ROWS)))
    trial = method.learn(first)
    if np.mean((first.y - trial.predictions) ** 2) >= tolerance * ridge_share * sample.y.var():
        return None
    return (
        trial if len(first) == len(sample) else method.learn(sample, learnt=trial.learnt)
    ).predictions
