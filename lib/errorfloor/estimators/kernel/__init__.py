"""The default estimator: contrasts under one learnt covariance, cross-fitted.

`docs/method.md` gives the algorithm, and the evidence for each constant.

numba renews its cache only for the file that changed. After editing a function or constant
that compiled code in another file uses, delete this package's `__pycache__`.
"""

from typing import Any

from errorfloor.core.protocols import LearntEstimate
from errorfloor.core.sample import Sample

__all__ = ["fit_kernel"]


def fit_kernel(sample: Sample, *, n_jobs: int = -1, learnt: Any = None) -> LearntEstimate:
    """Estimate L*.

    Parameters
    ----------
    sample : Sample
    n_jobs : int
        Threads to use; -1 for one a core. The answer does not depend on it.
    learnt : optional
        The `learnt` of a fit to other rows of the same table, to use instead of learning.
    """
    from errorfloor.estimators.kernel.fit import fit  # numba is slow to import

    return fit(sample, n_jobs, learnt)
