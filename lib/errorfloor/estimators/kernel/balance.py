"""Weights for squared contrasts, under which every row's noise counts about equally.

With uneven noise, the plain mean square estimates a weighted mean of the rows' variances. Isolated
rows count least in it, so it is too low where the noise grows towards the edges of the design.
"""

from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import Array

MAX_SLOPE = 6.0
LEAST_KEPT = 0.5  # a contrast that keeps less of its variance holds mostly misfit


class Shares(NamedTuple):
    """Summaries of S, where S_ij is the share of row j's noise in the variance of contrast i."""

    own: Array  # the diagonal, which is small for an isolated row
    counted: Array  # the column sums
    blurred: Array  # S @ own

    @classmethod
    def of(cls, stack: Array) -> "Shares":
        """From a stack of the diagonal blocks of S."""
        own = np.einsum("kii->ki", stack)
        return cls(own.ravel(), stack.sum(axis=1).ravel(), (stack @ own[..., None]).ravel())


def balance(shares: Shares, kept: Array) -> Array:
    """Weights that remove the bias if the noise variance is linear in a row's isolation.

    `kept` is the part of each contrast's variance that cancelling the explicit features left.
    Dividing by it is MacKinnon and White's (1985) HC2.
    """
    isolation = shares.own.mean() - shares.own
    neglected, seen = isolation @ (1 - shares.counted), -isolation @ shares.blurred
    slope = neglected / max(seen, neglected / MAX_SLOPE) if neglected > 1e-6 else 0.0
    weights = np.maximum(1 + slope * isolation, 0.25) / np.maximum(kept, LEAST_KEPT)
    return weights / np.average(weights, weights=kept)
