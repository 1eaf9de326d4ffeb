"""Checks of the theory, simulation studies and benchmarks."""
