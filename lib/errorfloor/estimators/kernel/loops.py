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
) -> Array:
    """Add the kernels to `matrix`. Returns the two tree kernels and the radii, stacked.

    `rates` has a row for each of `u` and then of `codes`, and a column for each of the broad tree,
    fine tree, additive and Matern kernels.
    """
    size = len(matrix)
    pairs, sums = np.empty((3, size, size)), np.empty((4, size))
    broad, fine, additive, smooth = sums[0], sums[1], sums[2], sums[3]
    a1, a2, a3 = amplitudes[2], amplitudes[3], amplitudes[4]
    for i in range(size):
        for k in range(i + 1):
            broad[k] = fine[k] = additive[k] = smooth[k] = 0.0
        for j in range(len(u)):
            row, own, r0, r1, r2 = u[j], u[j, i], rates[j, 0], rates[j, 1], rates[j, 2]
            for k in range(i + 1):
                gap = abs(own - row[k])
                broad[k] += r0 * gap
                fine[k] += r1 * gap
                additive[k] += r2 * gap
        for j in range(len(codes)):
            row, own, at = codes[j], codes[j, i], len(u) + j
            r0, r1, r2, r3 = rates[at, 0], rates[at, 1], rates[at, 2], rates[at, 3]
            for k in range(i + 1):
                gap = 1.0 * (row[k] != own)
                broad[k] += r0 * gap
                fine[k] += r1 * gap
                additive[k] += r2 * gap
                smooth[k] += r3 * gap
        for j in range(len(z)):
            row, own = z[j], z[j, i]
            for k in range(i + 1):
                smooth[k] += (own - row[k]) ** 2
        row, radii = matrix[i], pairs[2, i]
        for tree in range(2):
            own, values, distances = amplitudes[tree] * height[i], pairs[tree, i], sums[tree]
            for k in range(i + 1):
                values[k] = own * height[k] * _decay(distances[k])
                row[k] += values[k]
        for k in range(i + 1):
            r = radii[k] = np.sqrt(smooth[k])
            row[k] += _decay(r) * (a1 + a2 * (1 + r) + a3 * _smoothest(r)) - additive[k]
    return pairs


@compiled
def kernel_slopes(
    slope: Array, u: Array, codes: Array, z: Array, rates: Array, amplitudes: Array, pairs: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """The derivatives of tr(`slope` K) / 2 in u, z, the rates, the log amplitudes and log heights.

    K is what `add_kernels` adds, and `pairs` what it returns.
    """
    size = len(slope)
    d_u, d_z, d_rates = np.zeros(u.shape), np.zeros(z.shape), np.zeros(rates.shape)
    d_amplitudes, d_height, terms = np.zeros(5), np.zeros(size), np.empty((3, size))
    broad, fine, smooth = terms[0], terms[1], terms[2]
    a1, a2, a3 = amplitudes[2], amplitudes[3], amplitudes[4]
    for i in range(size):
        w, radii = slope[i], pairs[2, i]
        for tree in range(2):
            values, out, s0 = pairs[tree, i], terms[tree], 0.0
            for k in range(i):
                out[k] = w[k] * values[k]
                d_height[k] += out[k]
                s0 += out[k]
            d_height[i] += s0 + w[i] * values[i]
            d_amplitudes[tree] += s0 + w[i] * values[i] / 2
        s1 = s2 = s3 = w[i] / 2
        for k in range(i):
            r = radii[k]
            e = w[k] * _decay(r)
            s1, s2, s3 = s1 + e, s2 + e * (1 + r), s3 + e * _smoothest(r)
            smooth[k] = -e * (a1 / (r + 1e-9) + a2 + a3 * (15 + r * (15 + r * (6 + r))) / 105) / 2
        d_amplitudes[2] += s1 * a1
        d_amplitudes[3] += s2 * a2
        d_amplitudes[4] += s3 * a3
        for j in range(len(u)):
            row, own, out = u[j], u[j, i], d_u[j]
            r0, r1, r2 = rates[j, 0], rates[j, 1], rates[j, 2]
            s0 = s1 = s2 = s3 = 0.0
            for k in range(i):
                gap, sign = abs(own - row[k]), 1.0 * (own < row[k]) - 1.0 * (own > row[k])
                pull = (r0 * broad[k] + r1 * fine[k] + r2 * w[k]) * sign
                s0, s1, s2 = s0 + broad[k] * gap, s1 + fine[k] * gap, s2 + w[k] * gap
                s3 += pull
                out[k] -= pull
            d_rates[j, 0] -= s0
            d_rates[j, 1] -= s1
            d_rates[j, 2] -= s2
            out[i] += s3
        for j in range(len(codes)):
            row, own, out = codes[j], codes[j, i], d_rates[len(u) + j]
            s0 = s1 = s2 = s3 = 0.0
            for k in range(i):
                gap = 1.0 * (row[k] != own)
                s0, s1, s2 = s0 + broad[k] * gap, s1 + fine[k] * gap, s2 + w[k] * gap
                s3 += smooth[k] * gap
            out[0], out[1], out[2], out[3] = out[0] - s0, out[1] - s1, out[2] - s2, out[3] + s3
        for j in range(len(z)):
            row, own, out, s0 = z[j], z[j, i], d_z[j], 0.0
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
