"""The constants of Lemma 3.1, the overlap bound behind Lemma 3.2, and the rate of Theorem 3.2."""

from functools import cache

import numpy as np
import sympy as sp

from errorfloor import bounds
from errorfloor.bounds.least_favourable import grid_design
from verification.theory.check import Kind, check, printed, wrong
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


@check("Lemma 3.1", Kind.CASES, printed(8, "a corner's bandwidth of one step", steps2=1))
def corner_constant(steps2: int = 2) -> None:
    """A corner needs sqrt(2) steps, and its bias factor is 36 / (1 + 4/d + 2/(d(d - 1))), for
    d = 2 to 6."""
    for dim in map(sp.Integer, range(2, 7)):
        points = [p for p in lattice(3, dim) if sum(p) <= 2]
        assert usable_radius2(points, 0) == steps2
        contrast = exact_contrast(points, 0, steps2)
        factor = steps2**2 * sum(map(abs, contrast[1:])) ** 2 / contrast.dot(contrast)
        assert factor == 36 / (1 + 4 / dim + 2 / (dim * (dim - 1)))


@check("Lemma 3.1", Kind.PROOF, wrong("diagonal neighbours left out", diagonal=0))
def variance_constant(diagonal: int = 1) -> None:
    """Away from the boundary n tr(B^2) = 1 + (16d^2 + 4d - 3) / (2d (2d + 1)^2) for symbolic d,
    and `grid_bounds` tends to it."""
    d = sp.Symbol("d", positive=True)
    # (how many Laplacians, their inner product with a given one): one step, two steps, diagonal
    neighbours = [(2 * d, -4 * d), (2 * d, 1), (diagonal * 2 * d * (d - 1), 2)]
    total = 1 + sum(count * (dot / (2 * d * (2 * d + 1))) ** 2 for count, dot in neighbours)
    assert sp.simplify(total - 1 - (16 * d**2 + 4 * d - 3) / (2 * d * (2 * d + 1) ** 2)) == 0
    for dim in (1, 2, 3, 12):
        nobs = 10 ** (12 * dim)
        limit = nobs * bounds.grid_bounds(nobs, dim, 1).trace_b2.value
        np.testing.assert_allclose(limit, float(total.subs(d, dim)), rtol=1e-9)


@check("Lemma 3.1", Kind.NUMERIC, printed(8, "Delta^2 <= 2d L^2 n^(-4/d)", as_printed=True))
def grid_bounds_hold(as_printed: bool = False) -> str:
    """On ten grids with d = 1 to 5, `grid_bounds` equals the fit's Delta^2 and bounds its tr(B^2)
    and norm."""
    slack = []
    for side, dim in GRIDS:
        fit, grid = grid_fit(side, dim), bounds.grid_bounds(side**dim, dim, curvature=1)
        bias = 2 * dim / side**4 if as_printed else grid.bias.value
        assert fit.curvature_bias <= bias * (1 + 1e-9)
        np.testing.assert_allclose(fit.curvature_bias, grid.bias.value, rtol=1e-9)
        assert fit.trace_b2 <= grid.trace_b2.value and fit.norm_b <= grid.norm_b.value
        slack.append(grid.trace_b2.value / fit.trace_b2)
    return f"the bound on tr(B^2) is {min(slack):.2f} to {max(slack):.2f} times the truth"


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
)
def overlap_bound(closed: bool = True) -> None:
    """Only the N_i contrasts whose balls touch are correlated, so S^2 <= 2N*/n and
    ||B|| <= max N_i / n: exactly, on a line, a grid and scattered points."""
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
        assert sum(correlations2) <= int(touching.sum())
        assert local_linear(points).norm_b <= touching.sum(axis=1).max() / n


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


@check("Theorem 3.2", Kind.PROOF, wrong("a critical dimension of 4", critical=4))
def critical_dimension(critical: int = bounds.CRITICAL_DIMENSION) -> None:
    """Of the orders n^(-4/d), n^(-2/d - 1/4) and n^(-1/2), the middle is the geometric mean of the
    others, and these cross at d = 8."""
    d = sp.Symbol("d", positive=True)
    bias, noise = 4 / d, sp.Rational(1, 2)
    assert sp.simplify(2 / d + sp.Rational(1, 4) - (bias + noise) / 2) == 0
    assert sp.solveset(bias >= noise, d, sp.Interval.open(0, sp.oo)) == sp.Interval.Lopen(
        0, critical
    )


@check("Theorem 3.2", Kind.NUMERIC, printed(11, "Delta <= D sigma^2 n^(-2/d)", power=2))
def bias_condition_is_free_of_units(power: int = 1) -> None:
    """Where Delta^2 <= sigma^2 n^(-4/d), the bias in units of sigma^2 n^(-4/d) is at most 1,
    whatever sigma is."""
    fit, rate = local_linear(LINE), len(LINE) ** -4.0
    for variance in (1, 1e2, 1e4):
        curvature = np.sqrt(variance**power * rate / fit.curvature_bias)
        assert floor_of(fit, curvature * LINE**2) <= variance * rate


@check(
    "Theorem 3.2",
    Kind.NUMERIC,
    printed(14, "a risk of order n^(-1/d)", rate=lambda n, d: n ** (-1 / d)),
    wrong("n^(-1/2) in every dimension", rate=lambda n, d: n**-0.5),
)
def both_bounds_follow_the_rate(rate=lambda n, d: bounds.minimax_rate(n, d).value) -> str:
    """On grids with d from 1 to 100, the lower and the upper bound over the rate each move by less
    than a factor of 2 while n grows by 10^4 or more."""
    ratios = []
    for dim in (1, 4, 8, 9, 12, 17, 100):
        sizes = [10 ** (digits * dim) for digits in {1: (4, 8), 100: (1, 2)}.get(dim, (8, 12))]
        lower = [bounds.minimax_lower_bound(n, dim, "grid", curvature=1).value for n in sizes]
        upper = [bounds.risk_upper_bound(n, dim, curvature=1).value for n in sizes]
        for small, large in (lower, upper):
            assert 1 / 2 < (small / rate(sizes[0], dim)) / (large / rate(sizes[1], dim)) < 2
        ratios.append(f"{upper[1] / lower[1]:.3g} (d = {dim})")
    return "at L = 1 the upper bound over the lower is " + ", ".join(ratios)
