"""The splitting estimate's two forms, and two inequalities in the proof of Theorem 1."""

import numpy as np
from hypothesis import strategies as st

from verification.theory.check import Kind, check, printed, tightened, wrong
from verification.theory.designs import split_estimate
from verification.theory.properties.search import search
from verification.theory.properties.strategies import generators, magnitudes


@check("Estimate (6)", Kind.GENERATED, wrong("counts from the evaluation half", counted_half=1))
def sum_over_cells(counted_half: int = 0) -> None:
    """The library's S_n equals the sum over cells of nu'_n nu_n / mu_n, with 0/0 = 0."""

    def agree(rng, nobs, dim, cell_size):
        x, y = rng.uniform(-1, 1, (2, nobs, dim)), rng.normal(1, 1, (2, nobs))
        cells, total = np.floor(x / cell_size), 0.0
        for cell in np.unique(cells[counted_half], axis=0):
            inside = np.all(cells == cell, axis=2)
            nu, nu_evaluation = np.mean(y * inside, axis=1)
            total += nu_evaluation * nu / inside[counted_half].mean()
        fit = split_estimate((x[0], y[0]), (x[1], y[1]), cell_size)
        np.testing.assert_allclose(fit.second_moment, total, atol=1e-12)
        return 1

    sizes = {"nobs": st.integers(4, 40), "dim": st.integers(1, 3), "cell_size": magnitudes(0.2, 2)}
    search(agree, 30, rng=generators, **sizes)


@check(
    "Moment bound (13)",
    Kind.GENERATED,
    printed(18, "M_1 equal to |m|", equal=True),
    tightened("C^(s/3)", 1.01),
)
def conditional_moments(equal: bool = False, factor: float = 1) -> str:
    """|m| <= M_1 and M_s <= C^(s/3) for s from 1 to 3, over laws on up to six values."""

    def ratio(values, order):
        sizes = np.abs(values)
        assert (
            abs(np.mean(values)) == sizes.mean() if equal else abs(np.mean(values)) <= sizes.mean()
        )
        share = factor * np.mean(sizes**order) / np.mean(sizes**3.0) ** (order / 3)
        assert share <= 1 + 1e-12
        return share

    values = st.lists(st.integers(-9, 9).filter(bool), min_size=2, max_size=6)
    return search(
        ratio, 40, tight=[{"values": [1, -1], "order": 2}], values=values, order=st.floats(1, 3)
    )


@check("Limit (23)", Kind.GENERATED, tightened("bound", 2.05))
def poisson_and_binomial_empty_cells(factor: float = 1) -> str:
    """0 <= exp(-nz) - (1 - z)^n <= n z^2 exp(-(n - 1)z), which makes Poissonisation harmless."""

    def ratio(nobs, z):
        # Both sides are divided by exp(-nz), which would underflow.
        gap, bound = -np.expm1(nobs * (np.log1p(-z) + z)), nobs * z**2 * np.exp(z) / factor
        assert 0 <= gap <= bound
        return gap / bound

    return search(
        ratio,
        40,
        tight=[{"nobs": 1, "z": 1e-4}],
        nobs=st.integers(1, 10**4),
        z=magnitudes(1e-6, 0.999),
    )
