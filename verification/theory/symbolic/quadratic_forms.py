"""The steps of Lemma 4.3, and the constants of Theorems 3.1 and 3.3 and Proposition 4.1."""

from functools import cache

import numpy as np
import sympy as sp
from scipy import stats

from errorfloor import bounds
from errorfloor.bounds import inequalities
from errorfloor.bounds.inequalities import chaos_tail
from verification.theory.check import Kind, check, constant, planted, printed, wrong
from verification.theory.designs import LINE, floor_of, form_of, lattice, local_linear

z, spread, norm, mu = sp.symbols("z S lambda mu", positive=True)


@check("Lemma 4.3", Kind.PROOF, wrong("a cross term without its 2", cross=1))
def split_into_linear_and_quadratic(cross: int = 2) -> None:
    """Step (7): |b + Ae|^2 = |b|^2 + 2 b'Ae + e'A'Ae, for matrices of any size."""
    m, n = sp.symbols("m n", integer=True, positive=True)
    a, b, e = sp.MatrixSymbol("A", m, n), sp.MatrixSymbol("b", m, 1), sp.MatrixSymbol("e", n, 1)
    linear = b.T * a * e  # 1 by 1, and so its own transpose
    parts = b.T * b + sp.Rational(cross, 2) * (linear + linear.T) + e.T * a.T * a * e
    assert (((b + a * e).T * (b + a * e)).expand() - parts.expand()).doit().is_ZeroMatrix


@check("Lemma 4.3", Kind.PROOF, wrong("an exponent of z^2 / 2", divisor=2))
def linear_part(divisor: int = 4) -> None:
    """Step (8): Chernoff's bound at variance 4 lambda |b|^2 has the exponent -z^2 / 4."""
    b = sp.Symbol("b", positive=True)
    exponent = -mu * z * sp.sqrt(2 * norm) * b + mu**2 * (4 * norm * b**2) / 2
    (best,) = sp.solve(exponent.diff(mu), mu)
    assert sp.simplify(exponent.subs(mu, best) + z**2 / divisor) == 0


@check("Lemma 4.3", Kind.PROOF, wrong("a power of -1", power=-1))
def chi_square_transform(power: sp.Expr = -sp.S.Half) -> None:
    """Step (9): E exp(u Z^2 / 2) = (1 - u)^(-1/2) for every u < 1."""
    x, room = sp.Symbol("x", real=True), sp.Symbol("room", positive=True)
    density = sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi)
    mean = sp.integrate(sp.simplify(sp.exp((1 - room) * x**2 / 2) * density), (x, -sp.oo, sp.oo))
    assert sp.simplify(mean - room**power) == 0


@check("Lemma 4.3", Kind.PROOF, wrong("a range up to 7/10", end=sp.Rational(7, 10)))
def logarithm_inequality(end: sp.Expr = 2 * sp.S.One / 3) -> None:
    """-log(1 - u) <= u + u^2 for all u <= 2/3: the gap falls to 0 at 0, rises until 1/2, and is
    still positive at 2/3."""
    u = sp.Symbol("u", real=True)
    gap = u + u**2 + sp.log(1 - u)
    rising = sp.solveset(sp.together(gap.diff(u)) >= 0, u, sp.Interval.open(-sp.oo, 1))
    assert rising == sp.Interval(0, sp.S.Half)
    assert gap.subs(u, 0) == 0 and gap.subs(u, end) > 0


@check("Lemma 4.3", Kind.PROOF, wrong("5 in place of 6", divisor=5))
def choice_of_exponent(divisor: int = 6) -> None:
    """Step (10): the best allowed mu gives -z^2 / 4 up to z = 2S / (3 lambda), and at most
    -zS / (6 lambda) beyond."""
    exponent, largest = -mu * z * spread + mu**2 * spread**2, 1 / (3 * norm)
    (best,) = sp.solve(exponent.diff(mu), mu)
    (switch,) = sp.solve(best - largest, z)
    assert switch == 2 * spread / (3 * norm) and exponent.subs(mu, best) == -(z**2) / 4
    slack = -z * spread / (divisor * norm) - exponent.subs(mu, largest)
    assert sp.expand(slack.subs(z, switch + sp.Symbol("beyond", positive=True))).is_nonnegative


@check(
    "Theorem 3.1",
    Kind.CASES,
    printed(10, "S^2 = 2 tr B", spread2=lambda b: 2 * b.trace()),
    printed(10, "S^2 = tr(B^2)", spread2=lambda b: (b * b).trace()),
)
def variance_of_a_form(spread2=lambda b: 2 * (b * b).trace()) -> None:
    """Var(e'Be) = S^2 + (kurtosis - 3) sum beta_ii^2 for a symbolic 3 by 3 matrix and any law."""
    b = sp.Matrix(3, 3, lambda i, j: sp.Symbol(f"b{min(i, j)}{max(i, j)}"))
    e, kurtosis = sp.Matrix(sp.symbols("e:3")), sp.Symbol("kappa")
    moments = [1, 0, 1, sp.Symbol("skewness"), kurtosis]
    square = sp.Poly(((e.T * b * e)[0] - b.trace()) ** 2, *e)
    variance = sum(c * sp.prod(moments[p] for p in powers) for powers, c in square.terms())
    diagonal = sum(entry**2 for entry in b.diagonal())
    assert sp.expand(variance - spread2(b) - (kurtosis - 3) * diagonal) == 0


@check(
    "Theorem 3.1",
    Kind.NUMERIC,
    planted(
        "a positive exponent in the last term",
        chaos_tail,
        "-level * spread",
        "level * spread",
        erratum=4,
    ),
)
def tail_falls() -> str:
    """On a line of 100 points at gamma = 4, formula (3) is below 1 and is what `tail_probability`
    returns."""
    fit, gamma = local_linear(LINE), 4
    c_b = np.sqrt(len(LINE) * fit.norm_b**2 / (2 * fit.trace_b2))
    formula = 2 * np.exp(-(gamma**2) / 4) + np.exp(-gamma * np.sqrt(len(LINE)) / (6 * c_b))
    assert formula < 1
    form = form_of(fit, LINE, curvature=0)
    computed = bounds.tail_probability(form, gamma * form.spread, side="upper").value
    np.testing.assert_allclose(computed, formula, rtol=1e-9)
    return f"it is {formula:.4f}"


@check("Bias bound (4)", Kind.NUMERIC, printed(5, "L_i without an absolute value", size=max))
def curvature_is_a_norm(size=lambda values: max(map(abs, values))) -> None:
    """The bound covers the concave mean -x_1^2 on a 4 by 4 grid."""
    x, hessian_eigenvalues = np.array(lattice(4, 2)), (-2, 0)
    fit = local_linear(x)
    assert (
        floor_of(fit, -(x[:, 0] ** 2)) <= (size(hessian_eigenvalues) / 2) ** 2 * fit.curvature_bias
    )


@check("Proposition 4.1", Kind.PROOF, constant(inequalities, "LINDEBERG", 85))
def lindeberg_constant() -> None:
    """A step of width 1 with |g'''| = 32 exists, and the swap of one noise then costs
    rho = 256/3."""
    s = sp.Symbol("s", real=True)
    quarters = [(sp.Rational(i, 4), 32 * sign) for i, sign in enumerate((1, -1, -1, 1))]
    # g'', g' and g at 1 from Taylor's integral remainder: the step must arrive level at height 1
    ends = [
        sum(
            sp.integrate(
                third * (1 - s) ** order / sp.factorial(order), (s, start, start + sp.S(1) / 4)
            )
            for start, third in quarters
        )
        for order in range(3)
    ]
    assert ends == [0, 0, 1]
    # The slope W = 2 sum u_j e_j has E W^4 <= 16 kappa q^2, so E|W|^3 <= (E W^4)^(3/4).
    kurtosis, q = sp.symbols("kappa q", positive=True)
    slope3, noise3 = (16 * kurtosis * q**2) ** sp.Rational(3, 4), kurtosis ** sp.Rational(3, 4)
    cost = sp.Rational(32, 6) * slope3 * 2 * noise3
    assert cost / (kurtosis * q) ** sp.Rational(3, 2) == sp.nsimplify(inequalities.LINDEBERG)


@cache
def long_line_form() -> bounds.QuadraticForm:
    x = np.arange(1000.0)[:, None]
    return form_of(local_linear(x), x, curvature=0)


@check("Theorem 3.3", Kind.NUMERIC, printed(12, "S'' without the factor C4", with_c4=False))
def diagonal_term_needs_the_kurtosis(with_c4: bool = True) -> None:
    """On a line with noise of kurtosis 101, the limit of the tail as n grows is within the limit of
    the bound."""
    form, kurtosis, gamma, delta = long_line_form(), 101, 4, 0.1
    diagonal = np.linalg.norm(form.diagonal)
    threshold = (gamma + delta) * form.spread + gamma * diagonal * (kurtosis - 1) ** (with_c4 / 2)
    sd = np.sqrt(form.spread**2 + (kurtosis - 3) * diagonal**2)
    assert stats.norm.sf(threshold / sd) <= 2 * np.exp(-(gamma**2) / 4)


@check("Theorem 3.3", Kind.NUMERIC, printed(13, "C_A in place of the norm of B", by_c_a=True))
def exponential_term_needs_the_norm(by_c_a: bool = False) -> None:
    """For B = 11'/n, which no local fit gives but the proof allows, the exact Gaussian tail is
    within the exponential terms as n grows."""
    nobs, gamma, delta = 10**12, 6, 1
    form_spread, diagonal = np.sqrt(2), nobs**-0.5  # with C_A = 1 and a norm of 1
    tail = stats.chi2.sf(1 + (gamma + delta) * form_spread + gamma * np.sqrt(2) * diagonal, 1)
    ratio = np.sqrt(nobs) if by_c_a else form_spread
    assert tail <= np.exp(-(gamma**2) / 4) + chaos_tail(gamma, ratio, 1)
