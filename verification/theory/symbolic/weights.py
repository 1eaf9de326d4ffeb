"""Spokoiny's local linear weights and the matrix B that they make."""

from functools import cache

import numpy as np
import sympy as sp

from errorfloor.estimators.local_linear.affine import interpolate as library_plane
from errorfloor.estimators.local_linear.contrasts import Contrasts
from verification.theory.check import Kind, check, planted, printed, wrong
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
def symbolic_weights(dim: int) -> tuple[sp.Matrix, sp.Matrix, sp.Expr]:
    """d + 2 symbolic points, and the weights at the first as numerators over one determinant."""
    points = sp.Matrix(dim + 2, dim, lambda j, axis: sp.Symbol(f"x{j}{axis}"))
    z = basis(points.tolist(), points[0, :]).to_DM()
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


n, d = sp.symbols("n d", integer=True, positive=True)


@check(
    "Lemma 2.1",
    Kind.PROOF,
    wrong("a Gram matrix without the kernel", weighted=False),
    printed(2, "a basis that is not centred at X_i", centred=False),
)
def weights_reproduce_affine_functions(weighted: bool = True, centred: bool = True) -> None:
    """For any n, d and kernel K, the weights e'(Z'KZ)^-1 Z'K sum to 1 and cancel X_j - X_i. They
    end in the factor K, and so vanish where it does."""
    ones, x, centre = (
        sp.MatrixSymbol("1", n, 1),
        sp.MatrixSymbol("X", n, d),
        sp.MatrixSymbol("x", 1, d),
    )
    z, kernel = sp.MatrixSymbol("Z", n, 1 + d), sp.MatrixSymbol("K", n, n)
    first = sp.BlockMatrix([[sp.Identity(1)], [sp.ZeroMatrix(d, 1)]])
    offsets, origin = x - ones * centre, centre if centred else sp.ZeroMatrix(1, d)
    columns = sp.BlockMatrix([[ones, x - ones * origin]])
    slopes = sp.BlockMatrix([[origin - centre], [sp.Identity(d)]])
    # The constant is Z first, and the offsets are Z slopes. So it is enough to apply the fit to Z.
    assert sp.block_collapse(columns * first) == ones
    assert (sp.block_collapse(columns * slopes) - offsets).expand().doit().is_ZeroMatrix
    gram = z.T * kernel * z if weighted else z.T * z
    fitted = (sp.Inverse(gram) * z.T * kernel * z).doit(deep=False)
    assert fitted == sp.Identity(1 + d)
    assert sp.block_collapse(first.T * first) == sp.Identity(1)
    assert sp.block_collapse(first.T * slopes).is_ZeroMatrix


@check("Lemma 2.1", Kind.PROOF, wrong("s^2 = 1 + a_ii", sign=1))
def contrast_length(sign: int = -1) -> None:
    """For a ball of any size in any dimension, the contrast a - e_i has s^2 = 1 - a_ii."""
    z, unit = sp.MatrixSymbol("Z", n, d + 1), sp.MatrixSymbol("e", n, 1)
    hat = z * (z.T * z) ** -1 * z.T  # its row i holds the weights, as row i of Z is (1, 0, ..., 0)
    assert hat.T.doit() == hat
    assert (hat * z).doit() == z  # and so hat^2 = hat
    # So any symmetric idempotent H may stand for it.
    h = sp.MatrixSymbol("H", n, n)
    contrast = h * unit - unit
    length2 = (contrast.T * contrast).expand().subs(h.T, h).doit().subs(h**2, h)
    assert (length2 - unit.T * unit - sign * unit.T * h * unit).expand().doit().is_ZeroMatrix


@check(
    "Lemma 2.1",
    Kind.NUMERIC,
    planted(
        "weights off by a millionth",
        library_plane,
        "= solution[:, :, 0]",
        "= solution[:, :, 0] + 1e-6",
    ),
)
def library_matches_symbolic_weights() -> None:
    """The library's contrasts are the symbolic weights evaluated at the neighbours, d = 1 and 2."""
    for dim in (1, 2):
        points, weights, determinant = symbolic_weights(dim)
        evaluate = sp.lambdify(list(points), list(weights / determinant))
        x = np.random.default_rng(dim).integers(0, 10**6, (20, dim))
        for i, row in enumerate(local_linear(x).contrasts.toarray()):
            nearest = np.argsort(np.sum((x - x[i]) ** 2, axis=1))[: dim + 2]
            expected = np.zeros(len(x))
            expected[nearest] = evaluate(*x[nearest].ravel().tolist())
            expected[i] -= 1
            assert same_direction(row, expected)


@check(
    "Lemma 2.1", Kind.NUMERIC, wrong("the global rule's weights for the variable one", swap=True)
)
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


@check(
    "Estimate (2)",
    Kind.NUMERIC,
    planted(
        "dividing by n under the global rule",
        Contrasts.matrix.func,
        "len(self.kept)",
        "len(self.site)",
    ),
)
def library_matches_rational_matrix() -> None:
    """On the rational designs tr B = 1 exactly, and the library has the same B, tr(B^2), norm and
    row sums."""
    for design, points in enumerate(EXACT_DESIGNS):
        for bandwidth in ("variable", "global"):
            rows = list(exact_contrasts(design, bandwidth).values())
            scaled = sp.Matrix.vstack(*(c / c.dot(c) for c in rows))
            exact = sp.Matrix.vstack(*rows).T * scaled / len(rows)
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
