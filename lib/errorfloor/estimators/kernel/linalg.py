"""Inverses of positive definite matrices."""

import numpy as np
from scipy.linalg import lapack

from errorfloor.arrays import Array


def invert(matrix: Array) -> tuple[Array, float]:
    """The inverse and the log determinant. `matrix` is overwritten."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the kernel matrix is not positive definite")
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    half, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    inverse = half + half.T
    np.fill_diagonal(inverse, half.diagonal())
    return inverse.T if inverse.flags.f_contiguous else inverse, log_determinant
