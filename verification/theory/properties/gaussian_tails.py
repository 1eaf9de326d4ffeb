"""Lemma 4.3 and Theorem 3.1 against the exact law, and the two bounds that they rest on."""

from dataclasses import replace

import numpy as np

from errorfloor import bounds
from verification.theory.check import Kind, check, wrong
from verification.theory.designs import floor_of
from verification.theory.exact_law import GaussianFormLaw
from verification.theory.properties.search import search
from verification.theory.properties.strategies import (
    generators,
    magnitudes,
    matrices,
    regressions,
    sides,
)

# The radius is chosen for the level, so that the bound is below 1 in every example.
levels = magnitudes(1e-6, 0.99)
variances = magnitudes(0.1, 10)


def exact_tail(law: GaussianFormLaw, centre: float, radius: float, side: str) -> float:
    upper = law.above(centre + radius) if side != "lower" else 0
    return upper + (law.below(centre - radius) if side != "upper" else 0)


@check(
    "Lemma 4.3",
    Kind.EXACT_LAW,
    wrong("a quarter of the radius", stretch=0.25),
    wrong("no linear term", linear=0),
)
def gaussian_form_tail(stretch: float = 1, linear: int = 1) -> str:
    """For any A and b and levels from 1e-6 to 0.99, the exact tail beyond `deviation_radius` is
    within the level."""

    def ratio(a, rng, size, variance, level, side):
        noise = np.sqrt(variance) * a
        b = size * np.linalg.norm(noise, 2) * rng.standard_normal(len(a))
        form = bounds.QuadraticForm.from_matrix(a, bias=linear * b @ b)
        options = {"variance": variance, "side": side, "method": "centred"}
        radius = stretch * bounds.deviation_radius(form, level, **options).value
        law = GaussianFormLaw.of(noise, b)
        tail = exact_tail(law, law.mean, radius, side)
        assert tail <= level
        return tail / level

    return search(
        ratio,
        100,
        "the level",
        a=matrices(),
        rng=generators,
        size=magnitudes(1e-2, 1e3),
        variance=variances,
        level=levels,
        side=sides,
    )


@check(
    "Theorem 3.1",
    Kind.EXACT_LAW,
    wrong("a tenth of the radius", stretch=0.1),
    wrong("no allowance for curvature", allowance=0),
)
def estimate_tail(stretch: float = 1, allowance: int = 1) -> str:
    """Over designs, bandwidth rules, means and levels, the estimate's exact tail beyond
    `deviation_radius` is within the level."""

    def ratio(case, variance, level, side):
        form = replace(case.form, bias=allowance * case.form.bias)
        radius = stretch * bounds.deviation_radius(form, level, variance=variance, side=side).value
        a = case.fit.contrasts.toarray()
        law = GaussianFormLaw.of(np.sqrt(variance) * a, a @ case.mean)
        tail = exact_tail(law, variance, radius, side)
        assert tail <= level
        return tail / level

    return search(
        ratio, 80, "the level", case=regressions(), variance=variances, level=levels, side=sides
    )


@check("Bias bound (4)", Kind.GENERATED, wrong("half the curvature", share=0.25))
def bias_bound(share: float = 1) -> str:
    """The bias is within the bound of `QuadraticForm.from_fit`, with or without standardising, and
    that is within the paper's Delta^2."""

    def ratio(case):
        bias, slack = floor_of(case.fit, case.mean), 1 + 1e-6
        assert bias <= share * case.form.bias * slack
        if not case.standardized:
            assert case.form.bias <= case.curvature**2 * case.fit.curvature_bias * slack
        return bias / case.form.bias

    return search(ratio, 60, case=regressions())


@check("Remark 3.1", Kind.GENERATED, wrong("C_B <= sqrt(n/4)", divisor=4))
def norm_within_spread(divisor: int = 2) -> str:
    """C_B <= sqrt(n/2), that is 2 ||B||^2 <= S^2, for any matrix."""

    def ratio(a):
        form = bounds.QuadraticForm.from_matrix(a)
        share = divisor * (form.norm_b / form.spread) ** 2
        assert share <= 1 + 1e-12
        return share

    return search(ratio, 40, a=matrices())
