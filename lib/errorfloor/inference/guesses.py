"""Predict a dropped column from the kept ones."""

from dataclasses import replace

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel.candidate import Candidate
from errorfloor.estimators.kernel.columns import Columns
from errorfloor.estimators.kernel.learn import CHECKING_ROWS, learn_prior

MANY_ROWS = 2000
NEGLIGIBLE = 0.01  # unexplained share of a column's standard deviation


class Guesser:
    """A ridge regression on a dictionary or, where that is not close enough, a kernel fit.

    For a column that the kept ones nearly determine, such as a ratio of two of them, the ridge's
    error would be most of what is left. That error is a function of the kept columns, so it
    would pick up any misfit in them and pass for an effect.
    """

    def __init__(self, own: Array, dictionary: Array, kept: Sample) -> None:
        self.coefficients, self.width = _ridge(dictionary, own), kept.x.shape[1]
        self.kernel: Candidate | None = None
        left = np.mean((own - dictionary @ self.coefficients) ** 2)
        # With many rows even a small error of that kind shows, and a noisier guess does less harm.
        unexplained, tolerance = (0.3, 1.15) if len(own) >= MANY_ROWS else (0.1, 0.7)
        if own.shape[1] == 1 and NEGLIGIBLE**2 < left / own.var() < unexplained:
            rows = np.arange(min(len(own), CHECKING_ROWS))
            sample = replace(kept, y=own[:, 0]).rows(rows)
            fit = Candidate(learn_prior(sample, Columns.learn(sample, rows)), sample)
            if fit.prior.amplitudes.any() and np.mean(fit.residuals**2) < tolerance * left:
                self.kernel = fit

    def __call__(self, dictionary: Array, x: Array) -> Array:
        """The guess for rows whose first columns in `x` are the kept ones."""
        if self.kernel is None:
            return dictionary @ self.coefficients
        return self.kernel.predict(x[:, : self.width])[:, None]


def _ridge(design: Array, targets: Array) -> Array:
    """Ridge coefficients, with the penalty chosen by generalised cross-validation."""
    spectrum, axes = np.linalg.eigh(design.T @ design)
    spectrum, moments = spectrum.clip(0), axes.T @ (design.T @ targets)
    penalties = len(design) * np.logspace(-8, 1, 19)[:, None]
    shrink = spectrum / (spectrum + penalties)
    explained = (2 - shrink) / (spectrum + penalties) @ np.sum(moments**2, axis=1)
    freedom = np.clip(len(design) - 1.4 * shrink.sum(axis=1), 1e-6, None)
    best = np.argmin((np.sum(targets**2) * (1 + 1e-9) - explained) / freedom**2)
    return axes @ (moments / (spectrum + penalties[best])[:, None])
