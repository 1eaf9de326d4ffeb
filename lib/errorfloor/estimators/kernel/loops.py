"""The loops over pairs of rows, compiled. Matrices are filled and read below the diagonal only."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` under numba, which is imported at the first call so that start-up is quick."""

    @cache
    def machine_code() -> Any:
        import numba

        _register()
        return numba.njit(function, nogil=True, fastmath=True, cache=True, error_model="numpy")

    return wraps(function)(lambda *arguments: machine_code()(*arguments))


@cache
def _register() -> None:
    from numba.extending import register_jitable

    for helper in (_decay, _smoothest):
        register_jitable(fastmath=True, error_model="numpy")(helper)


def _decay(x: float) -> float:
    """exp(-x) to 13 digits, as the 256th power of a series. Unlike `exp`, it vectorises."""
    t = -min(x, 60.0) / 256
    tail = 1 / 120 + t * (1 / 720 + t * (1 / 5040 + t / 40320))
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * tail))))
    for _ in range(8):
        power *= power
    return power


def _smoothest(r: float) -> float:
    """The polynomial of the Matern kernel of smoothness 9/2."""
    return 1 + r * (1 + r * (3 / 7 + r * (2 / 21 + r / 105)))


@compiled
def interpolate(tables: Array, places: Array) -> Array:
    """Tables of shape (columns, functions, knots) at `places`: (columns, functions, rows)."""
    values = np.empty((len(tables), tables.shape[1], places.shape[1]))
    for j in range(len(tables)):
        for i in range(places.shape[1]):
            knot = int(places[j, i])
            way = places[j, i] - knot
            for f in range(tables.shape[1]):
                values[j, f, i] = tables[j, f, knot] * (1 - way) + tables[j, f, knot + 1] * way
    return values


@compiled
def scatter(values: Array, places: Array, knots: int) -> Array:
    """The transpose of `interpolate`, for one function of each column."""
    tables = np.zeros((len(values), knots))
    for j in range(len(values)):
        for i in range(places.shape[1]):
            knot = int(places[j, i])
            way = places[j, i] - knot
            tables[j, knot] += values[j, i] * (1 - way)
            tables[j, knot + 1] += values[j, i] * way
    return tables


@compiled
def add_kernels(
    matrix: Array, u: Array, codes: Array, z: Array, rates: Array, amplitudes: Array, height: Array
) -> tuple[Array, Array]:
    """Add the tree, additive and Matern kernels to `matrix`. Returns the first, and the radii.

    `rates` has a row for each of `u` and then of `codes`, and a column for each kernel.
    """
    size = len(matrix)
    trees, radii, sums = np.empty((size, size)), np.empty((size, size)), np.empty((3, size))
    tree, additive, smooth = sums[0], sums[1], sums[2]
    a0, a1, a2, a3 = amplitudes[0], amplitudes[1], amplitudes[2], amplitudes[3]
    for i in range(size):
        for k in range(i + 1):
            tree[k] = additive[k] = smooth[k] = 0.0
        for j in range(len(u)):
            row, own, r0, r1 = u[j], u[j, i], rates[j, 0], rates[j, 1]
            for k in range(i + 1):
                tree[k] += r0 * abs(own - row[k])
                additive[k] += r1 * abs(own - row[k])
        for j in range(len(codes)):
            row, own, at = codes[j], codes[j, i], len(u) + j
            r0, r1, r2 = rates[at, 0], rates[at, 1], rates[at, 2]
            for k in range(i + 1):
                differs = 1.0 * (row[k] != own)
                tree[k] += r0 * differs
                additive[k] += r1 * differs
                smooth[k] += r2 * differs
        for j in range(len(z)):
            row, own = z[j], z[j, i]
            for k in range(i + 1):
                smooth[k] += (own - row[k]) ** 2
        row, own, values, lengths = matrix[i], a0 * height[i], trees[i], radii[i]
        for k in range(i + 1):
            values[k] = own * height[k] * _decay(tree[k])
        for k in range(i + 1):
            r = lengths[k] = np.sqrt(smooth[k])
            row[k] += values[k] - additive[k] + _decay(r) * (a1 + a2 * (1 + r) + a3 * _smoothest(r))
    return trees, radii


@compiled
def kernel_slopes(
    slope: Array, u: Array, codes: Array, z: Array, rates: Array, amplitudes: Array,
    trees: Array, radii: Array,
) -> tuple[Array, Array, Array, Array, Array]:  # fmt: skip
    """The derivatives of tr(`slope` K) / 2 in u, z, the rates, the log amplitudes and log heights.

    K is what `add_kernels` adds.
    """
    size = len(slope)
    d_u, d_z, d_rates = np.zeros(u.shape), np.zeros(z.shape), np.zeros(rates.shape)
    d_amplitudes, d_height, tree, smooth = (
        np.zeros(4),
        np.zeros(size),
        np.empty(size),
        np.empty(size),
    )
    a1, a2, a3 = amplitudes[1], amplitudes[2], amplitudes[3]
    for i in range(size):
        w, values, lengths = slope[i], trees[i], radii[i]
        s0 = s1 = s2 = s3 = 0.0
        for k in range(i):
            tree[k] = w[k] * values[k]
            d_height[k] += tree[k]
            s0 += tree[k]
        for k in range(i):
            r = lengths[k]
            e = w[k] * _decay(r)
            s1, s2, s3 = s1 + e, s2 + e * (1 + r), s3 + e * _smoothest(r)
            smooth[k] = -e * (a1 / (r + 1e-9) + a2 + a3 * (15 + r * (15 + r * (6 + r))) / 105) / 2
        d_height[i] += s0 + w[i] * values[i]
        d_amplitudes[0] += s0 + w[i] * values[i] / 2
        d_amplitudes[1] += (s1 + w[i] / 2) * a1
        d_amplitudes[2] += (s2 + w[i] / 2) * a2
        d_amplitudes[3] += (s3 + w[i] / 2) * a3
        for j in range(len(u)):
            row, own, out, r0, r1 = u[j], u[j, i], d_u[j], rates[j, 0], rates[j, 1]
            s0 = s1 = s2 = 0.0
            for k in range(i):
                gap = own - row[k]
                pull = (r0 * tree[k] + r1 * w[k]) * (1.0 * (gap < 0) - 1.0 * (gap > 0))
                s0, s1, s2 = s0 + tree[k] * abs(gap), s1 + w[k] * abs(gap), s2 + pull
                out[k] -= pull
            d_rates[j, 0] -= s0
            d_rates[j, 1] -= s1
            out[i] += s2
        for j in range(len(codes)):
            row, own = codes[j], codes[j, i]
            s0 = s1 = s2 = 0.0
            for k in range(i):
                differs = 1.0 * (row[k] != own)
                s0, s1, s2 = s0 + tree[k] * differs, s1 + w[k] * differs, s2 + smooth[k] * differs
            d_rates[len(u) + j, 0] -= s0
            d_rates[len(u) + j, 1] -= s1
            d_rates[len(u) + j, 2] += s2
        for j in range(len(z)):
            row, own, out = z[j], z[j, i], d_z[j]
            s0 = 0.0
            for k in range(i):
                pull = 2 * smooth[k] * (own - row[k])
                s0 += pull
                out[k] -= pull
            out[i] += s0
    return d_u, d_z, d_rates, d_amplitudes, d_height


@compiled
def add_bridges(matrix: Array, places: Array, variances: Array) -> None:
    """Add each column's Brownian bridges between knots, given the variances of its steps."""
    for j in range(len(places)):
        knots = np.floor(places[j])
        ways = places[j] - knots
        for i in range(len(matrix)):
            row, knot, way, variance = matrix[i], knots[i], ways[i], variances[j, int(knots[i])]
            for k in range(i + 1 if way > 0 else 0):
                row[k] += variance * (knots[k] == knot) * (min(way, ways[k]) - way * ways[k])


@compiled
def mirror(matrix: Array) -> None:
    """Copy the lower triangle to the upper one, in tiles that fit the cache."""
    for start in range(0, len(matrix), 16):
        for i in range(start, len(matrix)):
            for k in range(start, min(start + 16, i)):
                matrix[k, i] = matrix[i, k]
