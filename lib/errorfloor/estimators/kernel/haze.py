"""Look for structure that is spread too thinly over the columns for any one part to show it."""

from typing import Any, NamedTuple

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.chi2 import chi2_z
from errorfloor.estimators.kernel.columns import side_by_side
from errorfloor.estimators.kernel.stretch import Stretch

FEATURES = 240
FREQUENCY = 1.6  # radians per standard deviation, along a random direction


class Haze(NamedTuple):
    """The z-score of what some features explain, and the variance that is."""

    z: float
    variance: float


def find_haze(stretch: Stretch, residuals: Array) -> Haze:
    """Score slow waves along every column, and along random directions through all of them."""
    columns = stretch.prior.columns
    u: Any = columns.coordinates(stretch.sample.x).astype(np.float32)
    if u.shape[1] < 2:
        return Haze(0.0, 0.0)
    rng, count = np.random.default_rng(0), min(FEATURES, 4 * u.shape[1] ** 2, len(u))
    directions = (
        rng.standard_normal((u.shape[1], count)) * FREQUENCY / len(set(columns.owner)) ** 0.5
    )
    phases = rng.uniform(0, 2 * np.pi, count)
    families = [np.cos(u @ directions.astype(np.float32) + phases.astype(np.float32))]
    if columns.numeric:
        size = int(np.clip(FEATURES // columns.numeric, 3, 7))
        families += [
            side_by_side([columns.basis(u, j, size)[:, 1:] for j in columns.warps], len(u))
        ]
    return max(_score(stretch, features, residuals) for features in families)


def _score(stretch: Stretch, features: Array, residuals: Array) -> Haze:
    """The squared length of the scores F'By, less what each unit adds on its own."""
    weights = stretch.apply_squared(features)
    terms = stretch.sample.dependence.totals(weights * residuals[:, None].astype(weights.dtype))
    covariance, own = (terms.T @ terms).astype(float), np.sum(terms**2, axis=1, dtype=float)
    scores = stretch.sample.y.astype(weights.dtype) @ weights
    excess = np.sum(scores**2, dtype=float) - own.sum()
    spread = np.sum(covariance**2) - own @ own
    if spread <= 1e-6 * own @ own:
        return Haze(0.0, 0.0)
    df = np.sum(covariance**2) ** 3 / np.sum(covariance @ covariance * covariance) ** 2
    z = chi2_z(excess / np.sqrt(2 * spread), df)
    # As if the mean had a random part along these features.
    return Haze(
        float(z), float(excess * own.sum() / spread * np.mean(residuals**2) / len(residuals))
    )
