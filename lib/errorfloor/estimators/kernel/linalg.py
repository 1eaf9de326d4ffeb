"""Symmetric matrices of a few hundred rows, on which LAPACK has half the speed of these loops.

They are padded to whole tiles. Only the tiles on and below the diagonal are filled and read.
A stack holds matrices of one size above each other.
"""

from typing import Any

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.simd import (
    compiled,
    entry,
    inner,
    lanes,
    load,
    store,
    total,
    zeros,
)

TILE = 16
STRIP = 4  # rows whose sums stay in registers together


@inner
def rounded(matrix: Array, real: Any) -> Array:
    """A copy in the type `real`, with its rows aligned and padded with zeros."""
    # With an even number of tiles, the rows could compete for one place in the cache.
    copy = np.zeros((len(matrix), -(-matrix.shape[1] // TILE) * TILE | TILE), real)
    for i in range(len(matrix)):
        for k in range(matrix.shape[1]):
            copy[i, k] = matrix[i, k]
    return copy


@inner
def add_gram(stack: Array, sign: float, factor: Array) -> None:
    """Add to each matrix `sign` times F'F, for its columns F of `factor`."""
    for i in range(0, len(stack), STRIP):
        start = i - i % stack.shape[1]
        for k in range(0, ((i - start) // TILE + 1) * TILE, lanes(stack)):
            s0 = s1 = s2 = s3 = zeros(stack)
            for a in range(len(factor)):
                v = load(factor, a, start + k)
                s0, s1 = s0 + entry(factor, a, i) * v, s1 + entry(factor, a, i + 1) * v
                s2, s3 = s2 + entry(factor, a, i + 2) * v, s3 + entry(factor, a, i + 3) * v
            store(stack, i, k, load(stack, i, k) + sign * s0)
            store(stack, i + 1, k, load(stack, i + 1, k) + sign * s1)
            store(stack, i + 2, k, load(stack, i + 2, k) + sign * s2)
            store(stack, i + 3, k, load(stack, i + 3, k) + sign * s3)


@compiled
def invert(stack: Array, diagonal: Array, counts: IntArray) -> bool:
    """Invert each matrix plus `diagonal` in place, and tell whether all were positive definite.

    This is the sweep operator (Goodnight 1979), on a tile of pivots at a time. Rows beyond a
    matrix's count become those of the identity.
    """
    size, step = stack.shape[1], lanes(stack)
    for block in range(len(counts)):
        start, largest = block * size, 0.0
        for i in range(counts[block]):
            largest = max(largest, stack[start + i, i])
        for i in range(counts[block]):  # the last term outweighs the rounding of the kernels
            stack[start + i, i] += diagonal[start + i] + 1e-13 * size * largest
        for i in range(counts[block], size):
            for k in range(0, size, step):
                store(stack, start + i, k, 0.0)
            stack[start + i, i] = 1
    panel = np.empty((TILE, (size + TILE) | TILE), stack.dtype)
    for pivot in range(0, len(stack), TILE):
        j = pivot % size
        matrix = stack[pivot - j : pivot - j + size]
        # The pivots' rows move to the panel, beside minus the identity.
        for a in range(TILE):
            for k in range(0, j + TILE, step):
                store(panel, a, k, load(matrix, j + a, k))
                store(matrix, j + a, k, 0.0)
            for k in range(size, size + TILE, step):
                store(panel, a, k, 0.0)
            panel[a, size + a] = -1
            for c in range(a):
                panel[c, j + a] = panel[a, j + c]
        for i in range(j + TILE, size):
            for a in range(TILE):
                panel[a, np.uintp(i)] = entry(matrix, i, j + a)
            for k in range(j, j + TILE, step):
                store(matrix, i, k, 0.0)
        # Elimination divides the panel by the pivots' Cholesky factor.
        for c in range(TILE):
            if entry(panel, c, j + c) <= 0:
                return False
            scale = 1 / np.sqrt(entry(panel, c, j + c))
            for k in range(0, size + TILE, step):
                store(panel, c, k, scale * load(panel, c, k))
            for a in range(c + 1, TILE):
                share = entry(panel, c, j + a)
                for k in range(0, size + TILE, step):
                    store(panel, a, k, load(panel, a, k) - share * load(panel, c, k))
        for a in range(TILE):
            for k in range(0, TILE, step):
                store(panel, a, j + k, load(panel, a, size + k))
        add_gram(matrix, -1.0, panel)
    for i in range(len(stack)):  # the sweeps leave minus the inverse
        for k in range(0, (i % size // TILE + 1) * TILE, step):
            store(stack, i, k, -load(stack, i, k))
    return True


@inner
def multiply(matrix: Array, vectors: Array) -> Array:
    """The product of `matrix` with each row of `vectors`."""
    products = np.zeros(vectors.shape, matrix.dtype)
    for c in range(len(vectors)):
        for i in range(len(matrix)):
            start, own, sums = i // TILE * TILE, entry(vectors, c, i), zeros(matrix)
            for k in range(0, start, lanes(matrix)):
                v = load(matrix, i, k)
                sums += v * load(vectors, c, k)
                store(products, c, k, load(products, c, k) + own * v)
            for k in range(start, start + TILE, lanes(matrix)):
                sums += load(matrix, i, k) * load(vectors, c, k)
            products[c, i] = total(sums)
    return products


@inner
def halve_diagonal(matrix: Array, size: int) -> None:
    """Halve the tiles on the diagonal, and clear its padding beyond `size`."""
    for i in range(len(matrix)):
        for k in range(i // TILE * TILE, (i // TILE + 1) * TILE, lanes(matrix)):
            store(matrix, i, k, load(matrix, i, k) * (0.5 if i < size else 0.0))


@compiled
def transpose(stack: Array, target: Array, below: bool) -> None:
    """Write the transposes to `target`; if `below`, only those of the tiles below the diagonals."""
    size = stack.shape[1]
    for row in range(0, len(stack), TILE):
        j = row % size
        for i in range(j + TILE if below else 0, size, TILE):
            for a in range(TILE):
                for c in range(TILE):
                    target[np.uintp(row + a), np.uintp(i + c)] = entry(
                        stack, row - j + i + c, j + a
                    )
