"""The inverse of a covariance matrix, in the precision that it needs."""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.estimators.kernel.loops import mirror

ROUNDING = 0.05  # the norm that the rounding errors of a signal may have, over the least noise
LEAST_NOISE = 1e-6  # below it, products of small variances would underflow
LEAF = 80  # LAPACK inverts larger triangles more slowly than products of their parts do


def precision(size: int, signal: float, noise: float) -> type:
    """float32 if its rounding of a matrix with `signal` on the diagonal is lost in `noise`."""
    single = np.finfo(np.float32).eps * size**0.5 * signal < ROUNDING * noise
    return np.float32 if single and noise > LEAST_NOISE else np.float64


@cache
def _routine(library: str, name: str) -> Any:
    """SciPy's routine as a C function. Its Python wrapper would hold up other threads."""
    from numba.extending import get_cython_function_address

    return ctypes.CFUNCTYPE(None)(
        get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    )


@cache
def _number(value: int) -> Any:
    return ctypes.byref(ctypes.c_int(value))


class _Triangle:
    """LAPACK's operations, in place, on the lower triangle of a matrix in C order."""

    def __init__(self, matrix: Array) -> None:
        self.start, self.size, self.item = matrix.ctypes.data, len(matrix), matrix.itemsize
        self.prefix = "s" if self.item == 4 else "d"
        self.real: Any = ctypes.c_float if self.item == 4 else ctypes.c_double

    def _at(self, row: int, column: int) -> tuple[Any, Any]:
        return ctypes.c_void_p(self.start + (row + column * self.size) * self.item), _number(
            self.size
        )

    def run(self, name: str, low: int, high: int, *options: bytes) -> bool:
        """Apply a routine to the rows and columns from `low` to `high`. Returns its success."""
        status, routine = ctypes.c_int(0), _routine("lapack", self.prefix + name)
        routine(b"U", *options, _number(high - low), *self._at(low, low), ctypes.byref(status))
        return not status.value

    def invert(self, low: int, high: int) -> None:
        if high - low <= LEAF:
            self.run("trtri", low, high, b"N")
            return
        middle, multiply = (low + high) // 16 * 8, _routine("blas", self.prefix + "trmm")
        shape, corner = (_number(middle - low), _number(high - middle)), self._at(low, middle)
        for side, sign, first, last in [(b"L", -1, low, middle), (b"R", 1, middle, high)]:
            self.invert(first, last)
            factor = ctypes.byref(self.real(sign)), *self._at(first, first)
            multiply(side, b"U", b"N", b"N", *shape, *factor, *corner)


def invert(signal: Array, noise: Array) -> Array:
    """The inverse of `signal` plus `noise`, a matrix or its diagonal, from the lower triangles."""
    matrix, size = signal.copy(), len(signal)
    diagonal, triangle = matrix.reshape(-1)[:: size + 1], _Triangle(matrix)
    diagonal += 1e-13 * size * diagonal.max()  # outweighs the rounding of the kernels
    (diagonal if noise.ndim == 1 else matrix)[...] += noise
    if not triangle.run("potrf", 0, size):
        if signal.dtype == float:
            raise np.linalg.LinAlgError("The learnt covariance is not positive definite.")
        return invert(signal.astype(float), noise)
    triangle.invert(0, size)
    triangle.run("lauum", 0, size)
    mirror(matrix)
    return matrix
