"""The constants of Lemma 3.1, the overlap bound behind Lemma 3.2, and the rate of Theorem 3.2."""

from functools import cache

import numpy as np
import sympy as sp

from errorfloor import bounds
from errorfloor.bounds import grid, minimax
from errorfloor.bounds.least_favourable import grid_design
from verification.theory.check import Kind, check, constant, planted, printed, tightened, wrong
from verification.theory.designs import (
    LINE,
    SEVEN_POINTS,
    ball,
    distance2,
    exact_contrast,
    floor_of,
    lattice,
    local_linear,
    usable_radius2,
)

GRIDS = [(3, 1), (4, 1), (10, 1), (3, 2), (4, 2), (12, 2), (3, 3), (5, 3), (4, 4), (3, 5)]


@cache
def grid_fit(side: int, dim: int):
    return local_linear(grid_design(side, dim))


@check("Lemma 3.1", Kind.PROOF, wrong("a bias factor of 1", factor=lambda k: 1))
def laplacian_constant(factor=lambda k: 2 * k / (2 * k + 1)) -> None:
    """With k inner coordinates the weights are 1 / (2k + 1) and the bias factor is 2k / (2k + 1),
    for symbolic k."""
    k = sp.Symbol("k", positive=True)
    weight = 1 / (2 * k + 1)  # the centre and 2k symmetric neighbours: the fit is their mean
    length2 = 2 * k * weight**2 + (weight - 1) ** 2
    assert sp.simplify((2 * k * weight) ** 2 / length2 - factor(k)) == 0


@check("Lemma 3.1", Kind.CASES, wrong("a usable radius of one step", steps2=1))
def corner_constant(steps2: int = 2) -> None:
    """Under the library's rule a corner needs sqrt(2) steps, and its bias factor is
    36 / (1 + 4/d + 2/(d(d - 1))), for d = 2 to 6."""
    for dim in map(sp.Integer, range(2, 7)):
        points = [p for p in lattice(3, dim) if sum(p) <= 2]
        assert usable_radius2(points, 0) == steps2
        contrast = exact_contrast(points, 0, steps2)
        factor = steps2**2 * sum(map(abs, contrast[1:])) ** 2 / contrast.dot(contrast)
        assert factor == 36 / (1 + 4 / dim + 2 / (dim * (dim - 1)))


@check("Lemma 3.1", Kind.CASES, tightened("the paper's 2d", 3.1))
def printed_constant_holds_under_the_papers_rule(factor: float = 1) -> None:
    """With a bandwidth of one step, as in the paper, every contrast that is not 0 has a bias factor
    of at most 2d, on grids with d = 1 to 3."""
    for dim in (1, 2, 3):
        points = lattice(3, dim)
        for centre in range(len(points)):
            contrast = exact_contrast(points, centre, 1)
            others = sum(map(abs, contrast)) - abs(contrast[centre])
            assert sp.Rational(factor) * others**2 <= 2 * dim * contrast.dot(contrast)


def limit_of_trace(d: sp.Expr) -> sp.Expr:
    return 1 + (16 * d**2 + 4 * d - 3) / (2 * d * (2 * d + 1) ** 2)


@check("Lemma 3.1", Kind.PROOF, wrong("diagonal neighbours left out", diagonal=0))
def variance_constant(diagonal: int = 1) -> None:
    """Away from the boundary n tr(B^2) = 1 + (16d^2 + 4d - 3) / (2d (2d + 1)^2) for symbolic d."""
    d = sp.Symbol("d", positive=True)
    # (how many Laplacians, their inner product with a given one): one step, two steps, diagonal
    neighbours = [(2 * d, -4 * d), (2 * d, 1), (diagonal * 2 * d * (d - 1), 2)]
    total = 1 + sum(count * (dot / (2 * d * (2 * d + 1))) ** 2 for count, dot in neighbours)
    assert sp.simplify(total - limit_of_trace(d)) == 0


@check(
    "Lemma 3.1",
    Kind.NUMERIC,
    planted("no pairs two steps apart", grid._trace_constant, "max(side - 4, 0)", "0"),
)
def grid_bounds_tend_to_that_constant() -> None:
    """`grid_bounds` tends to that limit, for d = 1, 2, 3 and 12."""
    for dim in (1, 2, 3, 12):
        nobs = 10 ** (12 * dim)
        limit = nobs * bounds.grid_bounds(nobs, dim, 1).trace_b2.value
        np.testing.assert_allclose(limit, limit_of_trace(dim), rtol=1e-9)


@check(
    "Lemma 3.1",
    Kind.NUMERIC,
    tightened("Delta^2 on a grid", 1.01, bounds.grid_bounds, "_bias_constant(side, dim)"),
    tightened("tr(B^2) on a grid", 1.1, bounds.grid_bounds, "_trace_constant(side, dim)"),
    tightened("norm of B on a grid", 1.35, bounds.grid_bounds, "_norm_constant(side, dim)"),
)
def grid_bounds_hold() -> None:
    """On ten grids with d = 1 to 5, `grid_bounds` equals the fit's Delta^2 and bounds its tr(B^2)
    and norm."""
    for side, dim in GRIDS:
        fit, limits = grid_fit(side, dim), bounds.grid_bounds(side**dim, dim, curvature=1)
        np.testing.assert_allclose(fit.curvature_bias, limits.bias.value, rtol=1e-9)
        assert fit.trace_b2 <= limits.trace_b2.value and fit.norm_b <= limits.norm_b.value


@check("Lemma 3.1", Kind.NUMERIC, printed(6, "a class that bounds f itself", derivative=0))
def class_bounds_the_hessian(derivative: int = 2) -> None:
    """The bias for sin(20 pi x) on 100 points is within the bound at that function's L."""
    curvature = (20 * np.pi) ** derivative / 2
    bias = floor_of(local_linear(LINE), np.sin(20 * np.pi * LINE))
    assert bias <= bounds.grid_bounds(100, 1, curvature).bias.value


@check(
    "Lemma 3.2",
    Kind.CASES,
    printed(9, "N_i counting distances strictly below h_i + h_j", closed=False),
    tightened("2N*/n", 2.2),
)
def overlap_bound(closed: bool = True, factor: float = 1) -> None:
    """Only the N_i contrasts whose balls touch are correlated, so S^2 <= 2N*/n: on a line, a grid
    and scattered points."""
    for points in (lattice(9, 1), lattice(4, 2), SEVEN_POINTS):
        n = len(points)
        radii2 = [usable_radius2(points, i) for i in range(n)]
        c = sp.Matrix.vstack(*(exact_contrast(points, i, radii2[i]) for i in range(n)))
        gram, touching = c * c.T, np.zeros((n, n), dtype=bool)
        for i, j in np.ndindex(n, n):
            # |X_i - X_j| against h_i + h_j, squared twice to stay in integers
            excess = distance2(points[i], points[j]) - radii2[i] - radii2[j]
            room = 4 * radii2[i] * radii2[j] - excess * abs(excess)
            touching[i, j] = room >= 0 if closed else room > 0
            assert touching[i, j] or gram[i, j] == 0
        correlations2 = (gram[i, j] ** 2 / (gram[i, i] * gram[j, j]) for i, j in np.ndindex(n, n))
        assert sp.Rational(factor) * sum(correlations2) <= int(touching.sum())


@check("Lemma 3.2", Kind.CASES, wrong("one neighbour fewer", fewer=1))
def neighbour_count_bounds_the_bias_factor(fewer: int = 0) -> None:
    """(sum |c_j|)^2 <= N sum c_j^2 over N neighbours, by Lagrange's identity for N up to 6; seven
    scattered points each have d + 1."""
    for count in range(2, 7):
        c = sp.symbols(f"c:{count}", nonnegative=True)
        squares = sum((a - b) ** 2 for a in c for b in c) / 2
        assert sp.expand((count - fewer) * sum(a**2 for a in c) - sum(c) ** 2 - squares) == 0
    for i in range(len(SEVEN_POINTS)):
        assert len(ball(SEVEN_POINTS, i, usable_radius2(SEVEN_POINTS, i))) - 1 == 3


@check("Theorem 3.2", Kind.PROOF, constant(minimax, "CRITICAL_DIMENSION", 7))
def critical_dimension() -> None:
    """Of the orders n^(-4/d), n^(-2/d - 1/4) and n^(-1/2), the middle is the geometric mean of the
    others, and these cross at d = 8."""
    d = sp.Symbol("d", positive=True)
    bias, noise = 4 / d, sp.Rational(1, 2)
    assert sp.simplify(2 / d + sp.Rational(1, 4) - (bias + noise) / 2) == 0
    assert sp.solveset(bias >= noise, d, sp.Interval.open(0, sp.oo)) == sp.Interval.Lopen(
        0, minimax.CRITICAL_DIMENSION
    )


@check("Theorem 3.2", Kind.NUMERIC, printed(11, "Delta <= D sigma^2 n^(-2/d)", power=2))
def bias_condition_is_free_of_units(power: int = 1) -> None:
    """At the curvature that Delta^2 <= sigma^2 n^(-4/d) allows, the estimate's bias on a parabola,
    in units of sigma^2 n^(-4/d), is the same for every sigma."""
    fit, rate, biases = local_linear(LINE), len(LINE) ** -4.0, []
    for variance in (1, 1e2, 1e4):
        curvature = np.sqrt(variance**power * rate / fit.curvature_bias)
        biases.append(floor_of(fit, curvature * LINE**2) / (variance * rate))
    np.testing.assert_allclose(biases, biases[0], rtol=1e-6)


@check(
    "Theorem 3.2",
    Kind.NUMERIC,
    planted("a risk of order n^(-1/d)", bounds.minimax_rate, "4 / dim)", "1 / dim)", erratum=14),
    planted("a risk of order n^(-3.9/d)", bounds.minimax_rate, "4 / dim)", "3.9 / dim)"),
)
def both_bounds_follow_the_rate() -> str:
    """On grids with d from 1 to 100, the lower and the upper bound over the rate each move by less
    than a factor of 2 while n grows by 10^4 or more."""
    ratios = []
    for dim in (1, 4, 8, 9, 12, 17, 100):
        sizes = [10 ** (digits * dim) for digits in {1: (4, 8), 100: (1, 2)}.get(dim, (8, 12))]
        lower = [bounds.minimax_lower_bound(n, dim, "grid", curvature=1).value for n in sizes]
        upper = [bounds.risk_upper_bound(n, dim, curvature=1).value for n in sizes]
        rates = [bounds.minimax_rate(n, dim).value for n in sizes]
        for small, large in (lower, upper):
            assert 1 / 2 < (small / rates[0]) / (large / rates[1]) < 2
        ratios.append(f"{upper[1] / lower[1]:.3g} (d = {dim})")
    return "at L = 1 the upper bound over the lower is " + ", ".join(ratios)
