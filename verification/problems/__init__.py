"""Regression problems whose answers are known exactly."""

from verification.problems.floors import FLOORS, draw_floor
from verification.problems.subsets import SUBSETS, draw_subset

__all__ = ["FLOORS", "SUBSETS", "draw_floor", "draw_subset"]
