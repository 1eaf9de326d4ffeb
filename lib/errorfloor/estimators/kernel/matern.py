"""Matern kernels of several smoothnesses, which share one exponential."""

import numpy as np

from errorfloor.core.arrays import Array

# Each row holds p in k(r) = p(r) exp(-r). Mixing the rows lets the data choose the smoothness.
PROFILES = np.array(
    [
        [1, 0, 0, 0, 0],  # smoothness 1/2: as rough as a jump
        [1, 1, 0, 0, 0],  # smoothness 3/2
        [1, 1, 3 / 7, 2 / 21, 1 / 105],  # smoothness 9/2
    ]
)
ROUGH, KINKED, SMOOTH = range(3)


def distances(first: Array, second: Array, dtype: type) -> Array:
    """Euclidean distances between the rows of two arrays, or of two stacks of them."""
    centre = first.mean(axis=-2, keepdims=True)
    a, b = first - centre, second - centre
    a_norm, b_norm = (np.sum(z * z, axis=-1, keepdims=True) for z in (a, b))
    left = np.concatenate([-2 * a, a_norm, np.ones_like(a_norm)], axis=-1)
    right = np.concatenate([b, np.ones_like(b_norm), b_norm], axis=-1)
    # Rounding at these norms would blur the short distances that matter most.
    exact = dtype if a_norm.max() < 25 else np.float64
    squared: Array = (left.astype(exact) @ right.astype(exact).mT).astype(dtype, copy=False)
    # Pushing all rows apart by more than the rounding keeps the kernel positive definite.
    squared += float(32 * np.finfo(exact).eps * max(a_norm.max(), b_norm.max()))
    if first is second:
        np.einsum("...ii->...i", squared)[:] = 0
    return np.sqrt(squared, out=squared)


def profile(coefficients: Array, distance: Array, decay: Array) -> Array:
    """p(distance) * decay by Horner's rule, in place."""
    *lower, top = np.trim_zeros(coefficients, "b").tolist() or [0.0]
    value = np.full_like(distance, top)
    for coefficient in reversed(lower):
        value *= distance
        value += coefficient
    value *= decay
    return value


def slope(amplitudes: Array, distance: Array, decay: Array) -> Array:
    """dk / d(r^2) = (p' - p) exp(-r) / (2 r)."""
    p = amplitudes @ PROFILES
    change = (np.append(p[1:] * np.arange(1, len(p)), 0) - p) / 2
    value = profile(change[1:], distance, decay)
    if amplitudes[ROUGH]:
        value += float(change[0]) * decay * (distance > 1e-6) / np.maximum(distance, 1e-6)
    return value


def exponential(distance: Array) -> Array:
    """exp(-distance), kept clear of subnormal numbers, on which arithmetic crawls."""
    np.minimum(distance, 30, out=distance)
    return np.exp(decay := -distance, out=decay)


def matern(amplitudes: Array, first: Array, second: Array, dtype: type) -> Array:
    distance = distances(first, second, dtype)
    return profile(amplitudes @ PROFILES, distance, exponential(distance))
