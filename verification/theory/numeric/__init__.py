"""Bounds compared, in floating point, with the quantities that they bound."""
