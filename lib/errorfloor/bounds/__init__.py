"""Finite-sample limits on how well the noise variance can be, and is, estimated."""

from errorfloor.bounds.deviation import deviation_radius, invariance_gap, tail_probability
from errorfloor.bounds.form import QuadraticForm
from errorfloor.bounds.grid import CRITICAL_DIMENSION, GridBounds, grid_bounds, minimax_rate
from errorfloor.bounds.guarantee import risk_upper_bound
from errorfloor.bounds.interval import VarianceInterval, variance_interval
from errorfloor.bounds.least_favourable import LeastFavourablePair, least_favourable_pair
from errorfloor.bounds.minimax import minimax_lower_bound
from errorfloor.bounds.result import Bound
from errorfloor.bounds.sample_size import SampleSize, necessary_sample_size, sufficient_sample_size

__all__ = [
    "CRITICAL_DIMENSION",
    "Bound",
    "GridBounds",
    "LeastFavourablePair",
    "QuadraticForm",
    "SampleSize",
    "VarianceInterval",
    "deviation_radius",
    "grid_bounds",
    "invariance_gap",
    "least_favourable_pair",
    "minimax_lower_bound",
    "minimax_rate",
    "necessary_sample_size",
    "risk_upper_bound",
    "sufficient_sample_size",
    "tail_probability",
    "variance_interval",
]
