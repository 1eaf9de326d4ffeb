"""The kernels at all pairs of sites, and their derivatives. Matrices are as in `linalg`."""

from math import copysign, exp, sqrt

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.estimators.kernel.covariance import WARP, Covariance
from errorfloor.estimators.kernel.linalg import STRIP, TILE
from errorfloor.estimators.kernel.parameters import ADDITIVE
from errorfloor.estimators.kernel.simd import (
    FARTHEST,
    entry,
    inner,
    lanes,
    load,
    store,
    total,
    zeros,
)


@inner
def kernels(
    axes: Array,
    rates: Array,
    numbers: int,
    amplitudes: Array,
    constant: float,
    shape: tuple[int, int],
    keep: bool,
) -> tuple[Array, Array]:
    """The stack of sums of kernels, and if `keep`, each row's two tree kernels and radii."""
    (rows, size), stack, last = shape, np.empty(shape, axes.dtype), len(axes) - 1
    pairs = np.empty((rows if keep else TILE, 3 * size), axes.dtype)
    a0, a1, a2, a3, a4 = amplitudes[0], amplitudes[1], amplitudes[2], amplitudes[3], amplitudes[4]
    for top in range(0, rows, TILE):
        start, skipped = top - top % size, 0 if keep else top
        for k in range(0, top - start + TILE, lanes(axes)):
            for i in range(top, top + TILE):
                broad = fine = additive = smooth = zeros(axes)
                for j in range(numbers):
                    gap = abs(entry(axes, j, i) - load(axes, j, start + k))
                    broad, fine = broad - entry(rates, j, 0) * gap, fine - entry(rates, j, 1) * gap
                    additive -= entry(rates, j, 2) * gap
                    gap = entry(axes, len(rates) + j, i) - load(axes, len(rates) + j, start + k)
                    smooth += gap * gap
                for j in range(numbers, len(rates)):
                    gap = min(abs(entry(axes, j, i) - load(axes, j, start + k)), 1.0)
                    broad, fine = broad - entry(rates, j, 0) * gap, fine - entry(rates, j, 1) * gap
                    additive -= entry(rates, j, 2) * gap
                    smooth += entry(rates, j, 3) * gap
                for j in range(len(rates) + numbers, last):
                    gap = entry(axes, j, i) - load(axes, j, start + k)
                    smooth += gap * gap
                store(stack, i, k, additive + constant)
                store(pairs, i - skipped, 3 * k, broad)
                store(pairs, i - skipped, 3 * k + lanes(axes), fine)
                store(pairs, i - skipped, 3 * k + 2 * lanes(axes), min(sqrt(smooth), FARTHEST))
            for i in range(top, top + TILE):
                heights = entry(axes, last, i) * load(axes, last, start + k)
                broad = a0 * heights * exp(load(pairs, i - skipped, 3 * k))
                fine = a1 * heights * exp(load(pairs, i - skipped, 3 * k + lanes(axes)))
                r = load(pairs, i - skipped, 3 * k + 2 * lanes(axes))
                smoothest = 1 + r * (1 + r * (3 / 7 + r * (2 / 21 + r * (1 / 105))))
                materns = exp(-r) * (a2 + a3 + a3 * r + a4 * smoothest)
                store(stack, i, k, load(stack, i, k) + broad + fine + materns)
                store(pairs, i - skipped, 3 * k, broad)
                store(pairs, i - skipped, 3 * k + lanes(axes), fine)
    return stack, pairs


@inner
def kernel_slopes(
    slope: Array,
    axes: Array,
    rates: Array,
    numbers: int,
    amplitudes: Array,
    pairs: Array,
    d_amplitudes: Array,
) -> tuple[Array, Array]:
    """The derivatives of the sum of `slope` times `kernels`, which kept `pairs`.

    They are in the axes, but the logarithm of the height, and in the log rates. Those in the log
    amplitudes are added to `d_amplitudes`. The constant is twice the sum of the additive rates.
    """
    size, last, step = len(slope), len(axes) - 1, lanes(axes)
    d_axes, terms = np.zeros(axes.shape, axes.dtype), np.empty((3, size), axes.dtype)
    sums = np.zeros((len(rates), 4 * step), axes.dtype)
    d_rates, whole = np.zeros((len(rates), 4)), 0.0
    a2, a3, a4 = amplitudes[2], amplitudes[3], amplitudes[4]
    for i in range(size):
        end = (i // TILE + 1) * TILE
        s0 = s1 = s2 = s3 = s4 = s5 = zeros(axes)
        for k in range(0, end, step):
            w, r = load(slope, i, k), load(pairs, i, 3 * k + 2 * step)
            broad, fine, e = (
                w * load(pairs, i, 3 * k),
                w * load(pairs, i, 3 * k + step),
                w * exp(-r),
            )
            smoothest = 1 + r * (1 + r * (3 / 7 + r * (2 / 21 + r * (1 / 105))))
            s0, s1, s2, s3 = s0 + broad, s1 + fine, s2 + e, s3 + e * r
            s4, s5 = s4 + e * smoothest, s5 + w
            cubic = 15 + r * (15 + r * (6 + r))
            store(terms, 0, k, broad)
            store(terms, 1, k, fine)
            store(terms, 2, k, -e * (a2 / (r + 1e-9) + a3 + a4 / 105 * cubic))
            store(d_axes, last, k, load(d_axes, last, k) + broad + fine)
        d_axes[last, i] += total(s0 + s1)
        d_amplitudes[0] += total(s0)
        d_amplitudes[1] += total(s1)
        d_amplitudes[2] += a2 * total(s2)
        d_amplitudes[3] += a3 * total(s2 + s3)
        d_amplitudes[4] += a4 * total(s4)
        whole += total(s5)
        for j in range(len(rates)):
            own, r0, r1, r2 = entry(axes, j, i), rates[j, 0], rates[j, 1], rates[j, 2]
            s0, s1, s2 = load(sums, j, 0), load(sums, j, step), load(sums, j, 2 * step)
            s3 = zeros(axes)
            if j < numbers:
                for k in range(0, end, step):
                    broad, fine, w = load(terms, 0, k), load(terms, 1, k), load(slope, i, k)
                    gap = own - load(axes, j, k)
                    pull = (r0 * broad + r1 * fine + r2 * w) * copysign(1.0, gap)
                    gap = abs(gap)
                    s0, s1, s2, s3 = s0 + broad * gap, s1 + fine * gap, s2 + w * gap, s3 + pull
                    store(d_axes, j, k, load(d_axes, j, k) + pull)
                d_axes[j, i] -= total(s3)
            else:
                for k in range(0, end, step):
                    gap = min(abs(own - load(axes, j, k)), 1.0)
                    s0, s1 = s0 + load(terms, 0, k) * gap, s1 + load(terms, 1, k) * gap
                    s2, s3 = s2 + load(slope, i, k) * gap, s3 + load(terms, 2, k) * gap
                store(sums, j, 3 * step, load(sums, j, 3 * step) - 0.5 * s3)
            store(sums, j, 0, s0)
            store(sums, j, step, s1)
            store(sums, j, 2 * step, s2)
        for j in range(len(rates), last):
            own, s0 = entry(axes, j, i), zeros(axes)
            for k in range(0, end, step):
                pull = load(terms, 2, k) * (own - load(axes, j, k))
                s0 += pull
                store(d_axes, j, k, load(d_axes, j, k) - pull)
            d_axes[j, i] += total(s0)
    for j in range(len(rates)):
        for c in range(4):
            d_rates[j, c] = rates[j, c] * (
                2 * whole * (c == ADDITIVE) - total(load(sums, j, c * step))
            )
    return d_axes, d_rates


@inner
def feature_slopes(slope: Array, features: Array) -> Array:
    """For each feature f, the sum of `slope` times f f'."""
    found = np.zeros(len(features))
    for k in range(0, len(slope), lanes(slope)):
        for f in range(0, len(features), STRIP):
            s0 = s1 = s2 = s3 = zeros(slope)
            for i in range(k // TILE * TILE, len(slope)):
                w = load(slope, i, k)
                s0, s1 = s0 + entry(features, f, i) * w, s1 + entry(features, f + 1, i) * w
                s2, s3 = s2 + entry(features, f + 2, i) * w, s3 + entry(features, f + 3, i) * w
            found[f] += total(s0 * load(features, f, k))
            found[f + 1] += total(s1 * load(features, f + 1, k))
            found[f + 2] += total(s2 * load(features, f + 2, k))
            found[f + 3] += total(s3 * load(features, f + 3, k))
    return found


@inner
def add_bridges(stack: Array, covariance: Covariance, places: Array) -> None:
    """Add the Brownian bridges between knots, which tables at the knots cannot hold."""
    tables = covariance.tables
    last = np.zeros(tables.shape[1], np.intp)
    earlier = np.zeros(places.shape[1], np.intp)  # the last row before this one at the same knot
    for j in range(len(tables)):
        if covariance.weights[j, ADDITIVE] < covariance.faint:
            continue
        for k in range(len(last)):
            last[k] = -1
        for i in range(places.shape[1]):
            knot = np.uint32(places[j, i])
            way, k = places[j, i] - knot, i
            rise = tables[j, knot + 1, WARP] - tables[j, knot, WARP]
            variance = 2 * covariance.weights[j, ADDITIVE] * rise
            if variance > covariance.faint and way > 0:
                earlier[i] = last[knot]
                last[knot] = i
                start = i - i % stack.shape[1]
                while k >= start:
                    other = places[j, k] - knot
                    stack[i, k - start] += variance * (min(way, other) - way * other)
                    k = earlier[k]
