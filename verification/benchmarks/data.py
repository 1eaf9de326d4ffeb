"""The tables that are timed."""

import numpy as np
import pandas as pd

from verification.problems.parts import friedman

LEVELS = 8


def draw(nobs: int, dim: int, kind: str, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """x and y of `friedman_10` at any width; with under five columns, some serve twice.

    "tied" rounds every column to five values. "categorical" cuts every other one into codes.
    """
    rng = np.random.default_rng(seed)
    x = rng.random((nobs, dim))
    if kind == "tied":
        x = np.round(4 * x) / 4
    if kind == "categorical":
        x[:, ::2] = np.floor(LEVELS * x[:, ::2]) / LEVELS
    return x, friedman(x[:, np.arange(5) % dim]) + rng.standard_normal(nobs)


def as_frame(x: np.ndarray, y: np.ndarray, kind: str) -> pd.DataFrame:
    """The columns x0, x1, ... and y."""
    frame = pd.DataFrame(x).add_prefix("x")
    if kind == "categorical":
        labels = [f"level_{code}" for code in range(LEVELS)]
        for name in frame.columns[::2]:
            frame[name] = pd.Categorical.from_codes((LEVELS * frame[name]).astype(int), labels)
    return frame.assign(y=y)
