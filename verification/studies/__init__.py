"""Simulation studies. `python -m verification` runs them and writes `reports/`."""
