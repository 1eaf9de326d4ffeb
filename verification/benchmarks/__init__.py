"""Time the library beside its peers: `python -m verification.benchmarks`."""

from verification.benchmarks.run import main

__all__ = ["main"]
