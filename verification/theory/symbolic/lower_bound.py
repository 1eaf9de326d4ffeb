"""The ingredients of Theorem 3.4: bumps, likelihood ratios and divergences."""

import numpy as np
import sympy as sp
from scipy import special, stats

from errorfloor.bounds import priors
from errorfloor.bounds.least_favourable import bump_profile
from errorfloor.bounds.parametric import two_point_overlap
from errorfloor.bounds.priors import hermite_divergence
from verification.theory.check import Kind, check, constant, planted, printed, tightened, wrong

t = sp.Symbol("t", positive=True)
INNER, OUTER = 1 - 2 * t**2, 2 * (1 - t) ** 2
PIECES = [(INNER, sp.Interval.Lopen(0, sp.S.Half)), (OUTER, sp.Interval(sp.S.Half, 1))]


@check("Hessian bound (5)", Kind.PROOF, constant(priors, "BUMP_HESSIAN", 15))
def radial_bump_hessian() -> None:
    """In any dimension the radial bump Q(2|x|) has the eigenvalues 4Q'' and 4Q'/t, which peak at 16
    in size."""
    norm = priors.BUMP_HESSIAN
    # By symmetry it is enough to look on an axis, along it and in one direction across it.
    along, across = sp.Symbol("x", positive=True), sp.Symbol("y", real=True)
    for piece, interval in PIECES:
        bump = piece.subs(t, 2 * sp.sqrt(along**2 + across**2))
        hessian = sp.hessian(bump, (along, across)).subs({across: 0, along: t / 2})
        assert (hessian - 4 * sp.diag(piece.diff(t, 2), piece.diff(t) / t)).expand().is_zero_matrix
        assert abs(hessian[0, 0].expand()) == norm
        assert sp.solveset(hessian[1, 1].expand() ** 2 > norm**2, t, interval) == sp.EmptySet
    for order in (0, 1):  # the pieces join each other, and the zero outside, without a kink
        assert (INNER - OUTER).diff(t, order).subs(t, sp.S.Half) == 0
        assert OUTER.diff(t, order).subs(t, 1) == 0


@check("Hessian bound (5)", Kind.NUMERIC, planted("a join at 0.51", bump_profile, "0.5", "0.51"))
def library_draws_that_bump() -> None:
    """The library's profile is this Q."""
    for piece, interval in PIECES:
        points = np.linspace(float(interval.start), float(interval.end), 101)
        np.testing.assert_allclose(bump_profile(points), sp.lambdify(t, piece)(points))


@check("Hessian bound (5)", Kind.PROOF, wrong("the same from d = 7 on", first=7))
def product_bump_constant(first: int = 8) -> None:
    """The manual's bound (3 - 2/d) M on the paper's product bump is within the printed sqrt(d) M
    for every d >= 8, the theorem's range."""
    d = first + sp.Symbol("more", nonnegative=True)
    assert min(sp.Poly(d**3 - (3 * d - 2) ** 2).all_coeffs()) >= 0


@check("Hessian bound (5)", Kind.NUMERIC, tightened("product bump", 1.01))
def product_bump_hessian(factor: float = 1) -> None:
    """With this Q, the product bump's Hessian norm is within (3 - 2/d) M at 2,000 points, for
    d = 1, 2, 8 and 20."""
    rng = np.random.default_rng(0)
    for dim in (1, 2, 8, 20):
        x = rng.uniform(0, 0.99, (2000, dim)) * rng.random((2000, 1))
        value, slope, bend = bump_profile(x), -4 * np.minimum(x, 1 - x), np.where(x < 0.5, -4, 4)
        u = slope / value
        hessians = u[:, :, None] * u[:, None] + (bend / value - u**2)[:, None] * np.eye(dim)
        norms = value.prod(axis=1) * np.abs(np.linalg.eigvalsh(hessians)).max(axis=1)
        assert norms.max() <= (3 - 2 / dim) * 4 / factor + 1e-9


@check(
    "Theorem 3.4",
    Kind.NUMERIC,
    printed(15, "bumps that reach a whole step", radius=1.0),
    printed(15, "C_Q not squared in the class sum", power=1),
)
def bumps_stay_in_the_class(radius: float = 0.5, power: int = 2) -> None:
    """On a line, neighbouring bumps do not overlap, and the mean squared local curvature of their
    sum is within 3 C_Q^2 times the mean squared height."""
    nobs, fine = 50, 40
    x = np.arange(-fine, (nobs + 1) * fine) / fine
    bumps = bump_profile(np.abs(x[:, None] - np.arange(nobs)) / radius)
    assert not np.any(bumps[:, 1:] * bumps[:, :-1])
    heights = np.random.default_rng(0).standard_normal(nobs)
    curvature = np.abs(np.diff(bumps @ heights, 2)) * fine**2
    local = [curvature[np.abs(x[1:-1] - i) <= 1].max() for i in range(nobs)]
    assert np.mean(np.square(local)) <= 3 * (4 / radius**2) ** power * np.mean(heights**2)


@check("Theorem 3.4", Kind.PROOF, wrong("a chi-square term without its half", half=1))
def likelihood_ratio(half: sp.Expr = sp.S.Half) -> None:
    """Under N(0, 1 + t)^n the log ratio of N(0, 1)^n is (n/2) log(1 + t) - (t/2) chi2_n."""
    n, chi2 = sp.symbols("n chi2", positive=True)

    def log_density(variance: sp.Expr) -> sp.Expr:
        return -n / 2 * sp.log(2 * sp.pi * variance) - (1 + t) * chi2 / (2 * variance)

    ratio = log_density(1) - log_density(1 + t)
    assert sp.simplify(sp.expand_log(ratio) - n / 2 * sp.log(1 + t) + half * t * chi2) == 0


@check("Theorem 3.4", Kind.PROOF, printed(17, "a limit N(0, 1) for eta_n", variance=1))
def variance_of_eta(variance: int = 2) -> None:
    """The normalised sum eta_n of chi-squares has variance 2."""
    z = sp.Symbol("z", real=True)
    density = sp.exp(-(z**2) / 2) / sp.sqrt(2 * sp.pi)
    assert sp.integrate(sp.expand((z**2 - 1) ** 2 * density), (z, -sp.oo, sp.oo)) == variance


@check(
    "Theorem 3.4",
    Kind.NUMERIC,
    planted(
        "a divergence 0.1% short", hermite_divergence, "@ coefficients", "@ coefficients * 0.999"
    ),
)
def mehler_divergence() -> None:
    """For 2 and 3 bump heights, the library's chi-square divergence equals Mehler's closed form to
    nine digits, down to a share of 1e-12."""
    laws = [
        {-1: sp.S.Half, 1: sp.S.Half},
        {-sp.sqrt(3): sp.Rational(1, 6), 0: sp.Rational(2, 3), sp.sqrt(3): sp.Rational(1, 6)},
    ]
    for law in laws:
        for r in (sp.Rational(9, 10), sp.S.Half, sp.Rational(1, 10**12)):
            kernel = sum(
                p * q * sp.exp((2 * r * a * b - r**2 * (a**2 + b**2)) / (2 - 2 * r**2))
                for a, p in law.items()
                for b, q in law.items()
            )
            exact = float((kernel / sp.sqrt(1 - r**2) - 1).evalf(20, maxn=300))
            computed = hermite_divergence(np.array([float(r)]), len(law))
            np.testing.assert_allclose(computed, exact, rtol=1e-9)


@check("Lemma 4.2", Kind.NUMERIC, wrong("the same at d = 8, which the proof does not claim", dim=8))
def three_variances_separate(dim: int = 12) -> str:
    """For the variances 1 + j n^(-4/d) at d = 12 and n = 1e12, neighbours are singular and the
    mixtures' ratio is 0 or 1, each half of the time."""
    nobs = 10**12
    variances = 1 + np.arange(3) * nobs ** (-4 / dim)
    assert two_point_overlap(1 - variances[:2] / variances[1:], nobs).max() < 1e-6
    # Sums of squares at 1000 quantiles under each of the last two laws; chi2_n is normal here.
    quantiles = stats.norm(nobs, np.sqrt(2 * nobs)).ppf(np.linspace(0.0005, 0.9995, 1000))
    squares = np.outer(variances[1:], quantiles).ravel()
    logs = [-nobs / 2 * np.log(v) - squares / 2 * (1 / v - 1) for v in variances]
    ratio = np.exp(special.logsumexp(logs[:2], axis=0) - special.logsumexp(logs[1:], axis=0))
    assert np.mean(ratio < 1e-3) == np.mean(np.abs(ratio - 1) < 1e-3) == 0.5
    at_eight = 1 - two_point_overlap(np.array(nobs**-0.5), nobs)
    return f"at d = 8 the total variation stays at {at_eight:.4f}"
