"""Proposition 4.1, Theorem 3.3 and Cantelli's bound against the exact laws of discrete noise."""

from functools import cache
from itertools import product

import numpy as np

from errorfloor import bounds
from errorfloor.bounds.inequalities import Inequality, cantelli, invariance_error, moments
from errorfloor.core.arrays import Array
from verification.theory.check import Kind, check, planted, tightened
from verification.theory.designs import paired_differences
from verification.theory.exact_law import indefinite_tail
from verification.theory.properties.search import search
from verification.theory.properties.strategies import (
    Noise,
    generators,
    hollow_matrices,
    magnitudes,
    matrices,
    noises,
    sides,
)

MOST_ROWS = 8
levels = magnitudes(1e-3, 0.99)
RADIUS = Inequality.tail, "self.slope.at(variance)"


@check(
    "Proposition 4.1", Kind.ENUMERATED, tightened("constant", 305, invariance_error, "LINDEBERG")
)
def invariance_principle() -> str:
    """Over matrices of up to 8 rows, discrete noise and shifts, no exact tail exceeds the shifted
    Gaussian one by more than `invariance_gap`."""

    def ratio(matrix, noise, shift):
        samples, chances = noise.outcomes(len(matrix))
        forms = np.sum(samples * (matrix @ samples), axis=0)
        order = np.argsort(-forms)
        # The tails differ most just below an atom. Geometric ranks keep the far ones.
        ranks = np.unique(np.geomspace(1, len(forms), 60).astype(int)) - 1
        tails, thresholds = np.cumsum(chances[order])[ranks], forms[order][ranks]
        excess = np.max(tails - indefinite_tail(np.linalg.eigvalsh(matrix), thresholds - shift))
        gap = bounds.invariance_gap(matrix, shift, kurtosis=noise.kurtosis).value
        assert excess <= gap + 1e-9
        return excess / gap if gap < 1 else 0

    pair = {"matrix": (1 - np.eye(2)) / 2, "noise": Noise.coin(0.0165), "shift": 51.0}
    inputs = {"matrix": hollow_matrices(MOST_ROWS), "noise": noises, "shift": magnitudes(0.1, 300)}
    return search(ratio, 50, "the gap", [pair], **inputs)


def enumerated_tail(a: Array, b: Array, noise: Noise, radius: float, side: str) -> float:
    samples, chances = noise.outcomes(a.shape[1])
    errors = np.sum((b[:, None] + a @ samples) ** 2, axis=0) - np.sum(a**2)
    errors = {"upper": errors, "lower": -errors, "both": np.abs(errors)}[side]
    return float(chances[errors > radius + 1e-9 * (np.sum(a**2) + b @ b)].sum())


def with_mean(
    a: Array, rng: np.random.Generator, size: float
) -> tuple[Array, bounds.QuadraticForm]:
    b = size * np.linalg.norm(a, 2) * np.abs(rng.standard_normal(len(a)))
    return b, bounds.QuadraticForm.from_matrix(a, b @ b)


FORMS = {"a": matrices(MOST_ROWS), "rng": generators, "size": magnitudes(1e-3, 1e2)}


@check(
    "Cantelli's bound",
    Kind.ENUMERATED,
    tightened("radius", 1.01, *RADIUS),
    planted("the Gaussian kurtosis", cantelli, "(kurtosis - 1)", "2"),
    planted("a linear term 5% short", cantelli, "Margin(2 *", "Margin(1.9 *"),
)
def cantelli_tail() -> str:
    """For any A and b of up to 8 columns and discrete noise, the exact tail beyond
    `deviation_radius` is within the level."""

    def ratio(a, rng, size, noise, level, side):
        b, form = with_mean(a, rng, size)
        options = {"side": side, "method": "cantelli", "kurtosis": noise.kurtosis}
        radius = bounds.deviation_radius(form, level, **options).value
        tail = enumerated_tail(a, b, noise, radius, side)
        assert tail <= level * (1 + 1e-9)
        return tail / level

    # A law on two values attains Cantelli's inequality.
    coin = {"a": np.eye(1), "noise": Noise.coin(0.1), "level": 0.0999, "side": "upper"}
    tight = [{**coin, "rng": np.random.default_rng(0), "size": size} for size in (0, 100)]
    return search(ratio, 80, "the level", tight, **FORMS, noise=noises, level=levels, side=sides)


@check("Theorem 3.3", Kind.ENUMERATED, tightened("radius, up to 8 rows", 330, *RADIUS))
def moment_tail_in_small_samples() -> str:
    """For any A and b of up to 8 columns and discrete noise, at the levels below 1 that the theorem
    reaches, the exact upper tail is within the level."""

    def ratio(a, rng, size, noise, headroom):
        b, form = with_mean(a, rng, size)
        options = {"side": "upper", "method": "moments", **noise.moments}
        least = bounds.tail_probability(form, 1e30, **options).value
        if least > 0.99:
            return 0
        level = least + headroom * (1 - least)
        radius = bounds.deviation_radius(form, level, **options).value
        tail = enumerated_tail(a, b, noise, radius, "upper")
        assert tail <= level
        return tail / level

    # Here the bound is never below the median, so only a tiny radius can fail.
    skewed = {"a": np.eye(8), "noise": Noise.coin(0.45), "headroom": 1e-3}
    tight = [{**skewed, "rng": np.random.default_rng(0), "size": 0}]
    mild = magnitudes(0.3, 0.5).map(Noise.coin) | magnitudes(0.4, 0.7).map(Noise.spikes)
    return search(ratio, 25, "the level", tight, **FORMS, noise=mild, headroom=levels)


@cache
def paired_errors(pairs: int, rate: float) -> tuple[Array, Array]:
    """The values and probabilities of the error of `paired_differences` under spiky noise."""
    # In units of 1 / (2 rate), a pair's term is 0, 1 or 4. The sum is found modulo the window.
    window, term = 2**16, [(1 - rate) ** 2 + rate**2 / 2, 2 * rate * (1 - rate), 0, 0, rate**2 / 2]
    chances = np.fft.irfft(np.fft.rfft(term, window) ** pairs)
    sums = round(2 * rate * pairs) + np.arange(-window // 2, window // 2)
    return sums / (2 * rate * pairs) - 1, chances[sums % window]


@check("Theorem 3.3", Kind.NUMERIC, tightened("radius, 20,000 to 400,000 rows", 4.5, *RADIUS))
def moment_tail_in_large_samples() -> str:
    """For differences within pairs of rows and noise on three values, of kurtosis 1.1 to 20, the
    tail found by convolution is within the levels 0.05 and 0.01."""
    reached = 0
    for pairs, rate, level in product((10**4, 2 * 10**5), (0.9, 0.05), (0.05, 0.01)):
        options = {"side": "upper", "method": "moments", **Noise.spikes(rate).moments}
        radius = bounds.deviation_radius(paired_differences(pairs), level, **options).value
        errors, chances = paired_errors(pairs, rate)
        assert chances[errors > radius].sum() <= level
        reached += radius < np.inf
    return f"the radius is finite in {reached} of 8 cases"


@check(
    "Theorem 3.3",
    Kind.NUMERIC,
    planted("no Lindeberg term", moments, " + swap\n", "\n"),
    planted("no Berry-Esseen term", moments, "linear_error + diagonal_error", "linear_error"),
    planted("no Chebyshev term", moments, "linear_error + diagonal_error", "diagonal_error"),
)
def moment_bound_has_every_term() -> None:
    """`tail_probability` is the sum of the three parts of the proof, at the best gamma and delta.
    No law that was tried needs all three, so only this comparison notices a missing one."""
    form, kurtosis, sixth, radius = paired_differences(5000), 5, 40, 0.15
    spread, norm, diagonal = form.spread, form.norm_b, np.linalg.norm(form.diagonal)
    c4 = np.sqrt(kurtosis - 1)
    gamma = np.linspace(0, radius / (spread + c4 * diagonal), 20001)[:-1]
    delta = (radius - gamma * c4 * diagonal) / spread - gamma
    cubes = np.sum(form.diagonal**3) / (c4 * diagonal) ** 3
    slopes = np.sum(form.off_diagonal_squares**1.5) / (delta * spread) ** 3
    parts = (
        norm / spread,
        np.exp(-(gamma**2) / 2) + 0.56 * sixth * cubes,
        np.exp(-(gamma**2) / 4) + np.exp(-gamma * spread / (6 * norm)),
        256 / 3 * kurtosis**1.5 * slopes,
    )
    options = {"side": "upper", "method": "moments", "kurtosis": kurtosis, "sixth_moment": sixth}
    computed = bounds.tail_probability(form, radius, **options).value
    np.testing.assert_allclose(computed, np.min(sum(parts)), rtol=1e-5)
