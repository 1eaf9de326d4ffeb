"""Finite-sample limits on how well the noise variance can be estimated."""

from errorfloor.bounds.minimax import minimax_lower_bound
from errorfloor.bounds.result import Bound
from errorfloor.bounds.sample_size import necessary_sample_size

__all__ = ["Bound", "minimax_lower_bound", "necessary_sample_size"]
