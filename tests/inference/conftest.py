"""Least squares in the place of the default estimator.

It is exact for a linear mean and takes a millisecond, so hundreds of samples can test the inference
itself, with nothing to blame on smoothing.
"""

from collections import namedtuple
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from scipy.linalg import orth

from errorfloor import models
from errorfloor.core.ordering import shuffled_order
from errorfloor.core.protocols import sampling_error
from errorfloor.core.sample import Sample

Batch = namedtuple("Batch", "rows residuals apply apply_transposed")


@dataclass
class LeastSquares:
    """A `LearntEstimate` with a single `ContrastBatch`. Its bias terms are as given."""

    sample: Sample
    allowance: float = 0.0
    optimism: float = 0.0
    settings: dict = field(default_factory=dict)
    learnt: None = None

    def __post_init__(self):
        y, x, n = self.sample.y, self.sample.x, len(self.sample)
        self.basis = orth(np.column_stack([np.ones(n), x]))
        self.scale = np.sqrt(1 - np.sum(self.basis**2, axis=1, keepdims=True))
        self.rows, self.order = np.arange(n), shuffled_order(self.sample)
        self.residuals = self.apply(y[:, None])[:, 0]
        self.predictions = y - self.residuals / self.scale[:, 0]
        self.squares, self.relevance = self.residuals**2, np.abs((y - y.mean()) @ x)
        self.floor = self.contrast = float(self.squares.mean())
        self.error = sampling_error(self.residuals, 1.0, self.sample.dependence)

    def apply(self, values):
        return (values - self.basis @ (self.basis.T @ values)) / self.scale

    def apply_transposed(self, values):
        return self.apply(values / self.scale) * self.scale

    def restrict(self, columns, rough=False):
        return replace(self, sample=self.sample.columns(columns))

    def map_contrasts(self, work):
        return [work(Batch(self.rows, self.residuals[:, None], self.apply, self.apply_transposed))]


@pytest.fixture
def least_squares(monkeypatch):
    """Make `ErrorFloor` least squares. Call the fixture to give it an allowance or optimism."""

    def install(**bias):
        monkeypatch.setattr(models, "fit_kernel", lambda sample, **_: LeastSquares(sample, **bias))

    install()
    return install


@pytest.fixture
def rng():
    return np.random.default_rng(0)
