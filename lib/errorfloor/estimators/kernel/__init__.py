"""The default estimator: kernel contrasts in blocks, both learnt from the data."""

from errorfloor.estimators.kernel.fit import KernelEstimate, fit_kernel, narrow_kernel, rows_needed

__all__ = ["KernelEstimate", "fit_kernel", "narrow_kernel", "rows_needed"]
