"""Inverses of positive definite matrices, in the least precision that serves."""

import numpy as np
from scipy.linalg import get_lapack_funcs

from errorfloor.core.arrays import Array

SINGLE_RANGE = 3000.0
LEAF = 8


def precision(signal_to_noise: float) -> type:
    """Single precision, at half the cost, while its rounding stays far below the noise."""
    return np.float32 if signal_to_noise < SINGLE_RANGE else np.float64


def invert(matrix: Array) -> tuple[Array, float]:
    """The inverse and the log determinant. `matrix` is overwritten."""
    potrf, potri = get_lapack_funcs(("potrf", "potri"), (matrix,))
    factor, failed = potrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the kernel matrix is not positive definite")
    log_determinant = 2 * float(np.log(factor.diagonal(), dtype=float).sum())
    half, _ = potri(factor, lower=True, overwrite_c=True)
    inverse = np.add(half, half.T, order="C")
    np.fill_diagonal(inverse, half.diagonal())
    return inverse, log_determinant


def invert_stack(stack: Array) -> Array:
    """The inverse of each matrix. `stack` is overwritten."""
    if len(stack) < 4:
        return np.stack([invert(matrix)[0] for matrix in stack])
    root = np.zeros_like(stack)
    _inverse_root(stack, root)
    return root.mT @ root


def _inverse_root(stack: Array, root: Array) -> None:
    """Write the inverse Cholesky factors into `root`.

    Halving turns the work into matrix products, which on small matrices outrun LAPACK and let
    other threads run.
    """
    half = stack.shape[-1] // 2
    if stack.shape[-1] <= LEAF:
        root[:] = np.linalg.inv(np.linalg.cholesky(stack))
        return
    top, bottom = root[:, :half, :half], root[:, half:, half:]
    _inverse_root(stack[:, :half, :half], top)
    coupling = stack[:, half:, :half] @ top.mT
    _inverse_root(stack[:, half:, half:] - coupling @ coupling.mT, bottom)
    root[:, half:, :half] = -(bottom @ (coupling @ top))
