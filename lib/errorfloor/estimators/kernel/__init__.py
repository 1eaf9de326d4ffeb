"""The default estimator: contrasts under one learnt covariance, cross-fitted.

`docs/method.md` gives the algorithm, and the evidence for each constant.
"""

from errorfloor.estimators.kernel.fit import KernelEstimate, fit_kernel

__all__ = ["KernelEstimate", "fit_kernel"]
