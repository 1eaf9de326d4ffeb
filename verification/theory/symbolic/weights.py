"""Spokoiny's local linear weights and the matrix B that they make."""

from functools import cache

import numpy as np
import sympy as sp

from verification.theory.check import Kind, check, printed, wrong
from verification.theory.designs import (
    SEVEN_POINTS,
    Point,
    basis,
    distance2,
    exact_contrast,
    exact_weights,
    lattice,
    local_linear,
    usable_radius2,
)


def scattered(count: int, dim: int) -> list[Point]:
    return [tuple(p) for p in np.random.default_rng(dim).integers(0, 50, (count, dim)).tolist()]


EXACT_DESIGNS = [SEVEN_POINTS, lattice(4, 2), lattice(3, 3), *(scattered(9, d) for d in (3, 4, 5))]


@cache
def symbolic_weights(dim: int, centred: bool) -> tuple[sp.Matrix, sp.Matrix, sp.Expr]:
    """d + 2 symbolic points, and the weights at the first as numerators over one determinant."""
    points = sp.Matrix(dim + 2, dim, lambda j, axis: sp.Symbol(f"x{j}{axis}"))
    z = basis(points.tolist(), points[0, :] if centred else [0] * dim).to_DM()
    adjugate, determinant = (z.transpose() * z).adj_det()
    return points, (adjugate * z.transpose()).to_Matrix()[0, :], z.domain.to_sympy(determinant)


@cache
def exact_contrasts(design: int, bandwidth: str) -> dict[int, sp.Matrix]:
    points = EXACT_DESIGNS[design]
    radii2 = dict(enumerate(usable_radius2(points, i) for i in range(len(points))))
    if bandwidth == "global":
        common = sorted(radii2.values())[(len(points) + 1) // 2 - 1]
        radii2 = {i: common for i, own in radii2.items() if own <= common}
    return {i: exact_contrast(points, i, radius2) for i, radius2 in radii2.items()}


def same_direction(first: np.ndarray, second: np.ndarray) -> bool:
    first, second = (np.ravel(v) / np.linalg.norm(v) for v in (first, second))
    return min(np.abs(first - second).max(), np.abs(first + second).max()) < 1e-8


@check("Lemma 2.1", Kind.PROOF, wrong("weights Z'Z in place of its inverse", power=1))
def normal_equations(power: int = -1) -> None:
    """For any n by p basis Z of full rank, the weights (Z'Z)^-1 Z' reproduce Z."""
    n, p = sp.symbols("n p", integer=True, positive=True)
    z = sp.MatrixSymbol("Z", n, p)
    assert ((z.T * z) ** power * z.T * z).doit() == sp.Identity(p)


@check("Lemma 2.1", Kind.CASES, printed(2, "a basis that is not centred at X_i", centred=False))
def symbolic_points(centred: bool = True) -> None:
    """With d + 2 symbolic points, d = 1 and 2: the weights sum to 1, cancel slopes, and give
    s^2 = 1 - a_ii."""
    for dim in (1, 2):
        points, weights, determinant = symbolic_weights(dim, centred)
        moments = (weights * basis(points.tolist(), points[0, :])).expand()
        assert moments == sp.Matrix([[determinant.expand(), *[0] * dim]])
        # s^2 = |a|^2 - 2 a_ii + 1, so the last claim is |a|^2 = a_ii.
        *a, common = sp.sring([*weights, determinant])[1]
        assert sum(weight**2 for weight in a) == a[0] * common


@check("Lemma 2.1", Kind.CASES, wrong("one weight off by a millionth", error=1e-6))
def library_matches_symbolic_weights(error: float = 0.0) -> None:
    """The library's contrasts are the symbolic weights evaluated at the neighbours, d = 1 and 2."""
    for dim in (1, 2):
        points, weights, determinant = symbolic_weights(dim, True)
        evaluate = sp.lambdify(list(points), list(weights / determinant))
        x = np.random.default_rng(dim).integers(0, 10**6, (20, dim))
        for i, row in enumerate(local_linear(x).contrasts.toarray()):
            nearest = np.argsort(np.sum((x - x[i]) ** 2, axis=1))[: dim + 2]
            expected = np.zeros(len(x))
            expected[nearest] = evaluate(*x[nearest].ravel().tolist())
            expected[i] += error - 1
            assert same_direction(row, expected)


@check("Lemma 2.1", Kind.CASES, wrong("the global rule's weights for the variable one", swap=True))
def library_matches_rational_weights(swap: bool = False) -> None:
    """In rationals, on scattered points and grids with d = 2 to 5 and under both bandwidth rules,
    the contrasts cancel affine functions and equal the library's."""
    for design, points in enumerate(EXACT_DESIGNS):
        for bandwidth in ("variable", "global"):
            fit = local_linear(points, bandwidth)
            exact = exact_contrasts(design, "global" if swap else bandwidth)
            assert sorted(fit.kept) == sorted(exact)
            for i, row in zip(fit.kept, fit.contrasts.toarray(), strict=True):
                assert (exact[i] * basis(points, points[i])).is_zero_matrix
                assert same_direction(row, np.array(exact[i], dtype=float))


@check("Lemma 2.1", Kind.CASES, printed(3, "no weight at distance exactly h", closed=False))
def support_is_the_closed_ball(closed: bool = True) -> None:
    """Weights vanish beyond the bandwidth, on seven points in the plane."""
    for i, centre in enumerate(SEVEN_POINTS):
        radius2 = usable_radius2(SEVEN_POINTS, i)
        for point, weight in zip(
            SEVEN_POINTS, exact_weights(SEVEN_POINTS, i, radius2), strict=True
        ):
            beyond = distance2(point, centre) - radius2
            assert weight == 0 or (beyond <= 0 if closed else beyond < 0)


@check("Estimate (2)", Kind.CASES, printed(1, "the least non-singular radius", interpolate=True))
def contrasts_do_not_vanish(interpolate: bool = False) -> None:
    """Every s_i is positive, so the estimate is defined, on seven points in the plane."""
    for i in range(len(SEVEN_POINTS)):
        radius2 = usable_radius2(SEVEN_POINTS, i, interpolate=interpolate)
        assert not exact_contrast(SEVEN_POINTS, i, radius2).is_zero_matrix


@check("Estimate (2)", Kind.PROOF, wrong("dividing by s_i^4", power=2))
def unit_trace(power: int = 1) -> None:
    """tr B = 1 for any M contrasts of any length."""
    n, kept, i, j = sp.symbols("n M i j", integer=True, positive=True)
    c, s = sp.IndexedBase("c"), sp.IndexedBase("s")
    # tr(A'A) sums the squares of A's entries, row by row.
    row = sp.factor_terms(sp.Sum(c[i, j] ** 2 / s[i] ** (2 * power), (j, 1, n)))
    share = row.subs(sp.Sum(c[i, j] ** 2, (j, 1, n)), s[i] ** 2)
    assert sp.summation(share / kept, (i, 1, kept)) == 1


@check("Estimate (2)", Kind.CASES, wrong("dividing by n under the global rule", by_nobs=True))
def library_matches_rational_matrix(by_nobs: bool = False) -> None:
    """On the rational designs tr B = 1 exactly, and the library has the same B, tr(B^2), norm and
    row sums."""
    for design, points in enumerate(EXACT_DESIGNS):
        for bandwidth in ("variable", "global"):
            rows = list(exact_contrasts(design, bandwidth).values())
            scaled = sp.Matrix.vstack(*(c / c.dot(c) for c in rows))
            exact = sp.Matrix.vstack(*rows).T * scaled / len(points if by_nobs else rows)
            assert exact.trace() == 1
            b, fit = np.array(exact, dtype=float), local_linear(points, bandwidth)
            for computed, expected in (
                ((fit.contrasts.T @ fit.contrasts).toarray(), b),
                (fit.trace_b2, np.sum(b**2)),
                (fit.norm_b, np.linalg.norm(b, 2)),
                (fit.diagonal, b.diagonal()),
                (fit.off_diagonal_squares, np.sum(b**2, axis=1) - b.diagonal() ** 2),
            ):
                np.testing.assert_allclose(computed, expected, rtol=1e-6, atol=1e-12)
