"""Settings for the whole test run."""

import os

# Parallel workers already fill the cores. Tests of threads ask for theirs by number.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
