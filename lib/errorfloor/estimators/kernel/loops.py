"""The loops over pairs of rows, compiled. Matrices are filled and read below the diagonal only."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array, IntArray

LANES = 32  # loops run on to a multiple of this, as their last few turns would not vectorise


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


def _decay(x: float, real: Any) -> float:
    """exp(-x) in the type `real`, as the 64th power of a series. Unlike `exp`, it vectorises."""
    t = min(x, real(36)) * real(-1 / 64)
    tail = real(1 / 120) + t * (real(1 / 720) + t * real(1 / 5040))
    less_one = t + t * t * (real(1 / 2) + t * (real(1 / 6) + t * (real(1 / 24) + t * tail)))
    for _ in range(4):  # squaring a number near 1 would double its rounding error
        less_one *= less_one + real(2)
    power = (less_one + real(1)) * (less_one + real(1))
    return power * power


def _smoothest(r: float, real: Any) -> float:
    """The polynomial of the Matern kernel of smoothness 9/2."""
    return real(1) + r * (real(1) + r * (real(3 / 7) + r * (real(2 / 21) + r * real(1 / 105))))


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
def warp_steps(warps: Array, bins: IntArray, widths: Array) -> Array:
    """The rise of each number's warp from one knot to the next, out of a total of 1."""
    steps = np.zeros(widths.shape)
    for j in range(len(widths)):
        total = 0.0
        for k in range(widths.shape[1]):
            if widths[j, k] > 0:
                log_slope = 0.0
                for place in bins[j, k]:
                    log_slope += warps[j, place]
                steps[j, k] = widths[j, k] * np.exp(log_slope)
                total += steps[j, k]
        for k in range(widths.shape[1]):
            steps[j, k] /= total
    return steps


@compiled
def warp_slopes(d_u: Array, places: Array, steps: Array, bins: IntArray, d_warps: Array) -> None:
    """Add to `d_warps` the derivatives that follow from those in the warped coordinates."""
    for j in range(len(steps)):
        d_steps, below, mean = np.zeros(steps.shape[1] + 1), 0.0, 0.0
        for i in range(places.shape[1]):
            knot = int(places[j, i])
            way = places[j, i] - knot
            d_steps[knot] += d_u[j, i] * (1 - way)
            d_steps[knot + 1] += d_u[j, i] * way
        for k in range(steps.shape[1]):
            below += d_steps[k]
            d_steps[k] = -below  # a step moves every knot above it
            mean -= below * steps[j, k]
        for k in range(steps.shape[1]):
            for place in bins[j, k]:
                d_warps[j, place] += steps[j, k] * (d_steps[k] - mean)


@compiled
def add_kernels(
    matrix: Array,
    u: Array,
    codes: Array,
    z: Array,
    rates: Array,
    amplitudes: Array,
    height: Array,
    pairs: Array,
) -> None:
    """Add the kernels to `matrix`, and keep the two tree kernels and the radii in `pairs`.

    `rates` has a row for each of `u` and then of `codes`, and a column for each of the broad tree,
    fine tree, additive and Matern kernels. `pairs` may have a single row, if it is not wanted.
    """
    size, real = len(matrix), matrix.dtype.type
    sums = np.empty((4, size), matrix.dtype)
    broad, fine, additive, smooth = sums[0], sums[1], sums[2], sums[3]
    a1, a2, a3 = amplitudes[2], amplitudes[3], amplitudes[4]
    for i in range(size):
        end, kept = min((i // LANES + 1) * LANES, size), pairs[i % len(pairs)]
        for k in range(end):
            broad[k] = fine[k] = additive[k] = smooth[k] = 0
        for j in range(len(u)):
            row, own, r0, r1, r2 = u[j], u[j, i], rates[j, 0], rates[j, 1], rates[j, 2]
            for k in range(end):
                gap = abs(own - row[k])
                broad[k] += r0 * gap
                fine[k] += r1 * gap
                additive[k] += r2 * gap
        for j in range(len(codes)):
            row, own, at = codes[j], codes[j, i], len(u) + j
            r0, r1, r2, r3 = rates[at, 0], rates[at, 1], rates[at, 2], rates[at, 3]
            for k in range(end):
                gap = min(abs(own - row[k]), real(1))
                broad[k] += r0 * gap
                fine[k] += r1 * gap
                additive[k] += r2 * gap
                smooth[k] += r3 * gap
        for j in range(len(z)):
            row, own = z[j], z[j, i]
            for k in range(end):
                smooth[k] += (own - row[k]) * (own - row[k])
        row, radii = matrix[i], kept[2]
        for tree in range(2):
            own, values, distances = amplitudes[tree] * height[i], kept[tree], sums[tree]
            for k in range(end):
                values[k] = own * height[k] * _decay(distances[k], real)
                row[k] += values[k]
        for k in range(end):
            r = radii[k] = min(np.sqrt(smooth[k]), real(36))
            row[k] += _decay(r, real) * (a1 + a2 + a2 * r + a3 * _smoothest(r, real)) - additive[k]


@compiled
def kernel_slopes(
    slope: Array, u: Array, codes: Array, z: Array, rates: Array, amplitudes: Array, pairs: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """The derivatives of tr(`slope` K) / 2 in u, z, the rates, the log amplitudes and log heights.

    K is what `add_kernels` adds, and `pairs` what it keeps.
    """
    size, real = len(slope), u.dtype.type
    d_u, d_z, d_rates = np.zeros_like(u), np.zeros_like(z), np.zeros(rates.shape)
    d_amplitudes, d_height = np.zeros(5), np.zeros(size, u.dtype)
    terms = np.zeros((4, size), u.dtype)
    broad, fine, smooth, w = terms[0], terms[1], terms[2], terms[3]
    a1, a2, a3, zero = amplitudes[2], amplitudes[3], amplitudes[4] / real(105), real(0)
    for i in range(size):
        end, radii, row = min((i // LANES + 1) * LANES, size), pairs[i, 2], slope[i]
        for k in range(i):
            w[k] = row[k]
        w[i] = row[i] / 2
        for tree in range(2):
            values, out, s0 = pairs[i, tree], terms[tree], zero
            for k in range(end):
                out[k] = w[k] * values[k]
                d_height[k] += out[k]
                s0 += out[k]
            d_height[i] += s0
            d_amplitudes[tree] += s0
        s1 = s2 = s3 = zero
        for k in range(end):
            r = radii[k]
            e = w[k] * _decay(r, real)
            s1, s2, s3 = s1 + e, s2 + e + e * r, s3 + e * _smoothest(r, real)
            cubic = real(15) + r * (real(15) + r * (real(6) + r))
            smooth[k] = -e * (a1 / (r + real(1e-9)) + a2 + a3 * cubic)
        d_amplitudes[2] += s1 * a1
        d_amplitudes[3] += s2 * a2
        d_amplitudes[4] += s3 * amplitudes[4]
        for j in range(len(u)):
            row_u, own, out = u[j], u[j, i], d_u[j]
            r0, r1, r2 = rates[j, 0], rates[j, 1], rates[j, 2]
            s0 = s1 = s2 = s3 = zero
            for k in range(end):
                gap, pull = own - row_u[k], r0 * broad[k] + r1 * fine[k] + r2 * w[k]
                pull = pull if gap < 0 else -pull if gap > 0 else zero
                gap = abs(gap)
                s0, s1, s2 = s0 + broad[k] * gap, s1 + fine[k] * gap, s2 + w[k] * gap
                s3 += pull
                out[k] -= pull
            d_rates[j, 0] -= s0
            d_rates[j, 1] -= s1
            d_rates[j, 2] -= s2
            out[i] += s3
        for j in range(len(codes)):
            row_u, own, at = codes[j], codes[j, i], d_rates[len(u) + j]
            s0 = s1 = s2 = s3 = zero
            for k in range(end):
                gap = min(abs(own - row_u[k]), real(1))
                s0, s1, s2 = s0 + broad[k] * gap, s1 + fine[k] * gap, s2 + w[k] * gap
                s3 += smooth[k] * gap
            at[0], at[1], at[2], at[3] = at[0] - s0, at[1] - s1, at[2] - s2, at[3] + s3 / 2
        for j in range(len(z)):
            row_u, own, out, s0 = z[j], z[j, i], d_z[j], zero
            for k in range(end):
                pull = smooth[k] * (own - row_u[k])
                s0 += pull
                out[k] -= pull
            out[i] += s0
    return d_u, d_z, d_rates, d_amplitudes, d_height


@compiled
def add_bridges(matrix: Array, places: Array, variances: Array) -> None:
    """Add each column's Brownian bridges between knots, given the variances of its steps."""
    earlier = np.empty(len(matrix), np.intp)  # the last row before this one with the same knot
    for j in range(len(places)):
        last = np.full(variances.shape[1], -1)
        for i in range(len(matrix)):
            knot = int(places[j, i])
            way, k = places[j, i] - knot, np.intp(i)
            if way > 0:
                earlier[i] = last[knot]
                last[knot] = i
                while k >= 0:
                    other = places[j, k] - knot
                    matrix[i, k] += variances[j, knot] * (min(way, other) - way * other)
                    k = earlier[k]


@compiled
def fading(time: Array, share: float) -> Array:
    """`share` times exp(-lag), for all pairs of rows."""
    values = np.empty((len(time), len(time)))
    for i in range(len(time)):
        row, own = values[i], time[i]
        for k in range(len(time)):
            row[k] = share * _decay(abs(own - time[k]), np.float64)
    return values


@compiled
def mirror(matrix: Array) -> None:
    """Copy the lower triangle to the upper one, in tiles that fit the cache."""
    for start in range(0, len(matrix), 16):
        for i in range(start, len(matrix)):
            for k in range(start, min(start + 16, i)):
                matrix[k, i] = matrix[i, k]
