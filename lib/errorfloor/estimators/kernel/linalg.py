"""The inverse of a covariance matrix."""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.estimators.kernel.loops import mirror


@cache
def _lapack(name: str) -> Any:
    """SciPy's LAPACK routine as a C function. Its Python wrapper would hold up other threads."""
    from numba.extending import get_cython_function_address

    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)


def invert(signal: Array, noise: Array) -> Array:
    """The inverse of `signal` plus `noise`, a matrix or its diagonal, from the lower triangles."""
    matrix = np.array(signal if noise.ndim == 1 else signal + noise, order="C")
    diagonal = np.einsum("ii->i", matrix)
    # The second term outweighs the rounding of the kernels.
    diagonal += (noise if noise.ndim == 1 else 0) + 1e-13 * len(matrix) * diagonal.max()
    size, status = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int(0)
    for name in ("dpotrf", "dpotri"):
        _lapack(name)(b"U", size, matrix.ctypes.data, size, ctypes.byref(status))
        if status.value:
            raise np.linalg.LinAlgError("The learnt covariance is not positive definite.")
    mirror(matrix)
    return matrix
