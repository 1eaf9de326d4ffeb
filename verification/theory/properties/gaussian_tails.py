"""Lemma 4.3 and Theorem 3.1 against the exact law, and the two bounds that they rest on."""

import numpy as np

from errorfloor import bounds
from errorfloor.bounds.form import taylor_bias
from errorfloor.bounds.inequalities import Inequality, gaussian
from verification.theory.check import Kind, check, planted, tightened
from verification.theory.designs import floor_of
from verification.theory.exact_law import GaussianFormLaw
from verification.theory.properties.search import search
from verification.theory.properties.strategies import (
    generators,
    magnitudes,
    matrices,
    parabola,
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
    tightened("radius", 1.16, Inequality.tail, "self.slope.at(variance)"),
    planted("a linear term without its 2", gaussian, "2 * norm_b * bias", "norm_b * bias"),
)
def gaussian_form_tail() -> str:
    """For any A and b and levels from 1e-6 to 0.99, the exact tail beyond `deviation_radius` is
    within the level."""

    def ratio(a, rng, size, variance, level, side):
        noise = np.sqrt(variance) * a
        b = size * np.linalg.norm(noise, 2) * rng.standard_normal(len(a))
        form = bounds.QuadraticForm.from_matrix(a, bias=b @ b)
        options = {"variance": variance, "side": side, "method": "centred"}
        radius = bounds.deviation_radius(form, level, **options).value
        law = GaussianFormLaw.of(noise, b)
        tail = exact_tail(law, law.mean, radius, side)
        assert tail <= level
        return tail / level

    # A flat spectrum and a large b leave only the linear part, whose law is normal.
    linear = {"a": np.eye(200), "rng": np.random.default_rng(0), "size": 1e3, "variance": 1}
    return search(
        ratio,
        60,
        "the level",
        tight=[{**linear, "level": 1e-6, "side": "upper"}],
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
    tightened("radius beyond Delta^2", 1.5, Inequality.tail, "self.slope.at(variance)"),
    planted("Delta^2 left out", Inequality.tail, '"upper": [self.bias]', '"upper": [0.0]'),
)
def estimate_tail() -> str:
    """Over designs, bandwidth rules, means and levels, the estimate's exact tail beyond
    `deviation_radius` is within the level."""

    def ratio(case, variance, level, side):
        radius = bounds.deviation_radius(case.form, level, variance=variance, side=side).value
        a = case.fit.contrasts.toarray()
        law = GaussianFormLaw.of(np.sqrt(variance) * a, a @ case.mean)
        tail = exact_tail(law, variance, radius, side)
        assert tail <= level
        return tail / level

    tight = [
        {"case": parabola(300, bias), "variance": 1, "level": 1e-4, "side": "upper"}
        for bias in (0, 100)
    ]
    inputs = {"case": regressions(), "variance": variances, "level": levels, "side": sides}
    return search(ratio, 50, "the level", tight, **inputs)


@check(
    "Bias bound (4)",
    Kind.GENERATED,
    tightened(
        "Delta^2", 1.02, taylor_bias, "np.sum(per_contrast(np.abs(entries.data) * distances2) ** 2)"
    ),
)
def bias_bound() -> str:
    """The bias is within the bound of `QuadraticForm.from_fit`, with or without standardising, and
    that is within the paper's Delta^2."""

    def ratio(case):
        bias, slack = floor_of(case.fit, case.mean), 1 + 1e-6
        assert bias <= case.form.bias * slack
        if not case.standardized:
            assert case.form.bias <= case.curvature**2 * case.fit.curvature_bias * slack
        return bias / case.form.bias

    return search(ratio, 40, tight=[{"case": parabola(2000, 1)}], case=regressions())


@check(
    "Remark 3.1",
    Kind.GENERATED,
    tightened("S^2", 1.01, bounds.QuadraticForm.spread.fget, "self.diagonal @ self.diagonal"),
)
def norm_within_spread() -> str:
    """C_B <= sqrt(n/2), that is 2 ||B||^2 <= S^2, for any matrix."""

    def ratio(a):
        form = bounds.QuadraticForm.from_matrix(a)
        share = 2 * (form.norm_b / form.spread) ** 2
        assert share <= 1 + 1e-12
        return share

    return search(ratio, 40, tight=[{"a": np.ones((1, 1))}], a=matrices())
