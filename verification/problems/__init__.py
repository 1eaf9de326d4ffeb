"""Regression problems whose answers are known exactly."""

from verification.problems.floors import FLOORS, draw_floor

__all__ = ["FLOORS", "draw_floor"]
