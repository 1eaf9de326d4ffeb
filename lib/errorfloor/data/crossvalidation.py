"""Cross-validated predictions of a scikit-learn estimator, by folds that share no noise."""

import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.sample import Sample
from errorfloor.data.alignment import Predictions, read_folds
from errorfloor.data.labels import Labels

FOLDS = 5
Split = tuple[IntArray, IntArray]


def is_estimator(candidate: Any) -> bool:
    return all(hasattr(candidate, name) for name in ("get_params", "fit"))


def cross_validate(
    estimator: Any, features: Any, sample: Sample, labels: Labels, folds: Any
) -> Predictions:
    """Fit a copy of `estimator` on each training set, and predict the rows held out from it."""
    from sklearn.base import clone, is_classifier  # the import takes a second

    name, classifies = type(estimator).__name__, is_classifier(estimator)
    if not hasattr(estimator, "predict_proba" if classifies else "predict"):
        remedy = "Wrap it in CalibratedClassifierCV." if classifies else "Pass a model of y."
        raise TypeError(f"{name} predicts neither means nor probabilities. {remedy}")
    if sample.classes and not classifies:
        raise TypeError(f"{labels.response!r} holds classes, so {name} must be a classifier.")
    means, fold = np.full(sample.responses.shape, np.nan), np.full(len(sample), -1)
    splits = _splits(folds, sample, labels)
    take = features.iloc if hasattr(features, "iloc") else features
    for k, (train, test) in enumerate(splits):
        model, fold[test] = clone(estimator).fit(take[train], sample.y[train]), k
        if classifies:  # a training set may lack some class
            values = (
                np.eye(sample.classes)[model.classes_.astype(int)]
                if sample.classes
                else model.classes_[:, None]
            )
            means[test] = model.predict_proba(take[test]) @ values
        else:
            means[test] = np.reshape(model.predict(take[test]), (len(test), 1))
    if not np.isfinite(means[fold >= 0]).all():
        raise ValueError(f"{name} predicts values that are not finite.")
    # Errors of estimation cancel only if every row also trains the other folds' models.
    crossed = (fold >= 0).all() and min(len(a) + len(b) for a, b in splits) > 0.75 * len(sample)
    notes = [f"{name} was cross-validated in {len(splits)} folds."]
    if sample.weights is not None:
        notes.append("It was trained without the weights, and judged with them.")
    return Predictions(means, folds=fold if crossed else None, notes=(" ".join(notes),))


def _splits(folds: Any, sample: Sample, labels: Labels) -> list[Split]:
    """The training and test rows, without training rows that share noise with the test rows."""
    dependence, splits = sample.dependence, []
    for train, test in _given_splits(FOLDS if folds is None else folds, sample, labels):
        apart = train
        for margin in dependence.margins:
            if margin.cluster is not None:
                steps = np.arange(-margin.reach, margin.reach + 1)
                near = np.add.outer(np.unique(margin.cluster[test]), steps)
                apart = apart[~np.isin(margin.cluster[apart], near)]
        if len(apart) <= len(train) / 2:
            remedy = (
                "GroupKFold" if dependence.time is None else "TimeSeriesSplit, unshuffled KFold"
            )
            raise ValueError(
                "folds puts rows that share noise on both sides of a split, which would flatter "
                f"the model. Pass {remedy} or a number of folds."
            )
        splits.append((apart, test))
    tested = np.concatenate([test for _, test in splits])
    if len(np.unique(tested)) < len(tested):
        raise ValueError("folds must hold out each row at most once, as KFold does.")
    return splits


def _given_splits(folds: Any, sample: Sample, labels: Labels) -> list[Split]:
    from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit

    cluster, time = sample.dependence.cluster, sample.dependence.time
    if (subject := sample.dependence.group) is not None:
        return _panel_splits(folds, subject, np.asarray(time))
    if isinstance(folds, Integral):
        shuffle = {"shuffle": True, "random_state": 0} if cluster is None else {}
        folds = (KFold if cluster is None or time is not None else GroupKFold)(folds, **shuffle)
    elif isinstance(folds, Iterator) or (isinstance(folds, list) and tuple in map(type, folds)):
        raise TypeError("folds must be a splitter itself, not its splits: their rows may differ.")
    elif not hasattr(folds, "get_n_splits"):
        return list(PredefinedSplit(read_folds(folds, sample.y, labels)).split())
    order = np.arange(len(sample)) if time is None else np.argsort(time, kind="stable")
    groups: Array | IntArray | None = None if cluster is None else cluster[order]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        parts = list(folds.split(order[:, None], sample.y[order], groups))
    return [(order[train], order[test]) for train, test in parts]


def _panel_splits(folds: Any, subject: IntArray, time: Array) -> list[Split]:
    """Each block of subjects and periods, to be predicted from other subjects in other periods."""
    if not isinstance(folds, Integral) or int(folds) < 3:
        raise ValueError(
            "With both groups and time, folds must be a number, 3 or more. Subjects and periods "
            "are each cut into that many."
        )
    count = int(folds)
    row, column = subject % count, np.searchsorted(np.sort(time), time) * count // len(time)
    blocks = [(row == a, column == b) for a in range(count) for b in range(count)]
    return [(np.flatnonzero(~a & ~b), np.flatnonzero(a & b)) for a, b in blocks if (a & b).any()]
