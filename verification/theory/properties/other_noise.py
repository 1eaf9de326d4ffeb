"""Proposition 4.1, Theorem 3.3 and Cantelli's bound against simulation."""

import numpy as np
from hypothesis import assume

from errorfloor import bounds
from verification.theory.check import Kind, check, wrong
from verification.theory.properties.search import frequency_limits, search
from verification.theory.properties.strategies import (
    generators,
    hollow_matrices,
    magnitudes,
    noises,
    regressions,
    sides,
)

DRAWS = 1500
MARGIN = "the radius beyond Delta^2"
levels = magnitudes(0.02, 0.99)


@check(
    "Proposition 4.1", Kind.GENERATED_SIMULATION, wrong("Gaussian tails for any noise", rho=1e-9)
)
def invariance_principle(rho: float = 1) -> str:
    """Over band matrices and seven noise laws, with the shift set so that `invariance_gap` is below
    1, no tail exceeds the shifted Gaussian one by more than that gap."""

    def ratio(matrix, noise, rng, level):
        # The gap falls as shift^-3; a huge shift reads off its constant without the cap at 1.
        constant = rho * 1e9 * bounds.invariance_gap(matrix, 1e3, kurtosis=noise.kurtosis).value
        shift = (constant / level) ** (1 / 3)
        shape = (matrix.shape[0], DRAWS)
        actual, gaussian = (
            np.sum(e * (matrix @ e), axis=0)
            for e in (noise.draw(rng, shape), rng.standard_normal(shape))
        )
        # The threshold at which the two simulated tails differ most is tested on fresh draws.
        pilot, rest = slice(DRAWS // 3), slice(DRAWS // 3, None)
        thresholds = np.linspace(-3, 8, 221)[:, None]
        excess = np.mean(actual[pilot] > thresholds, 1) - np.mean(
            gaussian[pilot] > thresholds - shift, 1
        )
        threshold, draws = thresholds[excess.argmax()], DRAWS - DRAWS // 3
        hits, gaussian_hits = (
            np.sum(actual[rest] > threshold),
            np.sum(gaussian[rest] > threshold - shift),
        )
        assert frequency_limits(hits, draws)[0] <= frequency_limits(gaussian_hits, draws)[1] + level
        return max(hits - gaussian_hits, 0) / draws / level

    return search(
        ratio, 40, "the gap", matrix=hollow_matrices(), noise=noises, rng=generators, level=levels
    )


def simulated_ratio(case, noise, rng, side: str, radius: float, bound: float) -> float:
    """The simulated quantile over the radius, both less Delta^2: most tails are simply 0."""
    responses = case.mean[:, None] + noise.draw(rng, (len(case.mean), DRAWS))
    errors = case.fit.floors(responses) - 1
    errors = {"upper": errors, "lower": -errors, "both": np.abs(errors)}[side]
    assert frequency_limits(np.sum(errors > radius), DRAWS)[0] <= bound
    bias = 0 if side == "lower" else case.form.bias
    return (np.quantile(errors, 1 - bound) - bias) / (radius - bias)


@check("Theorem 3.3", Kind.GENERATED_SIMULATION, wrong("a hundredth of the radius", stretch=0.01))
def moment_tail(stretch: float = 1) -> str:
    """Over designs of 80 to 400 rows, means and seven noise laws, at levels below 1 that the
    theorem can reach, the simulated tail is within the level."""

    def ratio(case, noise, rng, headroom, side):
        moments = {"kurtosis": noise.kurtosis, "sixth_moment": noise.sixth_moment}
        options = {"side": side, "method": "moments", **moments}
        least = bounds.tail_probability(case.form, 1e9, **options).value
        assume(least < 0.95)
        level = least + headroom * (1 - least)
        radius = stretch * bounds.deviation_radius(case.form, level, **options).value
        return simulated_ratio(case, noise, rng, side, radius, level)

    cases = regressions(80, 400)
    return search(
        ratio,
        25,
        MARGIN,
        case=cases,
        noise=noises,
        rng=generators,
        headroom=levels,
        side=sides,
    )


@check("Theorem 3.3", Kind.GENERATED_SIMULATION, wrong("a tenth of the radius", stretch=0.1))
def cantelli_tail(stretch: float = 1) -> str:
    """The same for its companion, Cantelli's bound, on designs of 10 to 60 rows."""

    def ratio(case, noise, rng, level, side):
        options = {"side": side, "method": "cantelli", "kurtosis": noise.kurtosis}
        radius = stretch * bounds.deviation_radius(case.form, level, **options).value
        return simulated_ratio(case, noise, rng, side, radius, level)

    return search(
        ratio,
        50,
        MARGIN,
        case=regressions(),
        noise=noises,
        rng=generators,
        level=levels,
        side=sides,
    )
