"""The published estimators, loop by loop from their definitions."""

import math

import numpy as np
from numpy.linalg import matrix_rank


def least_radius(x, i):
    """The least radius at which the other rows of the ball have row i in their affine hull."""
    distance = np.linalg.norm(x - x[i], axis=1)
    design = np.column_stack([np.ones(len(x)), x - x[i]])
    for radius in np.unique(distance):
        others = [j for j in range(len(x)) if j != i and distance[j] <= radius]
        if others and matrix_rank(design[others]) == matrix_rank(design[[*others, i]]):
            return radius
    return np.nan


def local_linear(x, share=None):
    """The matrix A, the kept rows and their radii. A `share` asks for the global bandwidth."""
    radii = np.array([least_radius(x, i) for i in range(len(x))])
    if share is not None:
        usable = np.sort(radii[~np.isnan(radii)])
        common = usable[min(math.ceil(len(x) * share), len(usable)) - 1]
        radii = np.where(radii <= common, common, np.nan)
    kept = np.flatnonzero(~np.isnan(radii))
    contrasts = np.zeros((len(kept), len(x)))
    for contrast, i in zip(contrasts, kept, strict=True):
        ball = np.linalg.norm(x - x[i], axis=1) <= radii[i]
        design = np.column_stack([np.ones(ball.sum()), x[ball] - x[i]])
        contrast[ball] = -np.linalg.pinv(design, rcond=1e-11)[0]
        contrast[i] += 1
        contrast /= np.linalg.norm(contrast) * np.sqrt(len(kept))
    return contrasts, kept, radii


def second_moment(x, y, train, estimate, cell_size=None, k=None, same_cluster=lambda i, j: False):
    """The estimate of S* that is trained on `train`."""

    def fit(i):
        rows = [j for j in np.flatnonzero(train) if not same_cluster(i, j)]
        if estimate == "knn":
            distance = np.linalg.norm(x[rows] - x[i], axis=1)
            near = distance <= np.sort(distance)[k - 1]
        else:
            near = np.all(np.floor(x[rows] / cell_size) == np.floor(x[i] / cell_size), axis=1)
        return y[rows][near].mean() if near.any() else 0.0

    if estimate == "resubstitution":
        return np.mean([fit(i) ** 2 for i in np.flatnonzero(train)])
    if estimate == "plugin":
        return np.mean([fit(i) ** 2 for i in np.flatnonzero(~train)])
    return np.mean([y[i] * fit(i) for i in np.flatnonzero(~train)])
