"""Finite-sample limits on how well the noise variance can be, and is, estimated."""

from errorfloor.bounds.detection import detectable_effect, detection_sample_size
from errorfloor.bounds.deviation import deviation_radius, invariance_gap, tail_probability
from errorfloor.bounds.form import QuadraticForm
from errorfloor.bounds.grid import GridBounds, grid_bounds, risk_upper_bound
from errorfloor.bounds.interval import VarianceInterval, variance_interval
from errorfloor.bounds.least_favourable import LeastFavourablePair, least_favourable_pair
from errorfloor.bounds.minimax import (
    CRITICAL_DIMENSION,
    design_lower_bound,
    minimax_lower_bound,
    minimax_rate,
)
from errorfloor.bounds.result import Bound, LowerBound, SampleSize
from errorfloor.bounds.sample_size import necessary_sample_size, sufficient_sample_size

__all__ = [
    "CRITICAL_DIMENSION",
    "Bound",
    "GridBounds",
    "LeastFavourablePair",
    "LowerBound",
    "QuadraticForm",
    "SampleSize",
    "VarianceInterval",
    "design_lower_bound",
    "detectable_effect",
    "detection_sample_size",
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
