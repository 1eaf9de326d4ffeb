"""The identities of Györfi and Walk."""

from functools import cache
from itertools import product

import numpy as np
import sympy as sp

from verification.theory.check import Kind, check, printed, tightened, wrong
from verification.theory.designs import split_estimate

n, k = sp.symbols("n k", integer=True, positive=True)
p, rate, nu, x = sp.symbols("p lambda nu x", positive=True)


@cache
def mean_reciprocal() -> sp.Expr:
    """E 1 / (1 + Bin(n, p)). As 1 / (1 + k) integrates t^k, this integrates E t^Bin(n, p)."""
    antiderivative = sp.integrate((1 - p + p * x) ** n, x)
    return antiderivative.subs(x, 1) - antiderivative.subs(x, 0)


@check("Lemma 3", Kind.PROOF, wrong("n in place of n + 1", extra=0))
def binomial_reciprocal(extra: int = 1) -> None:
    """The identity holds for symbolic n and p, by integrating the generating function; the direct
    sum agrees for n up to 5."""
    claimed = (1 - (1 - p) ** (n + extra)) / ((n + extra) * p)
    assert sp.simplify(mean_reciprocal() - claimed) == 0
    for size in range(1, 6):
        terms = (
            sp.binomial(size, j) * p**j * (1 - p) ** (size - j) / (1 + j) for j in range(size + 1)
        )
        assert sp.cancel(sum(terms) - claimed.subs(n, size)) == 0


@check("Lemma 4", Kind.PROOF, wrong("23 in place of 24", constant=23))
def poisson_inverse_cube(constant: int = 24) -> None:
    """1/k^3 <= 24 / ((k + 1)(k + 2)(k + 3)) for all k >= 1, and the Poisson mean of the right side
    is at most 24 / lambda^3."""
    slack = constant * k**3 - (k + 1) * (k + 2) * (k + 3)
    assert min(sp.Poly(slack.subs(k, 1 + x), x).all_coeffs()) >= 0
    assert sp.combsimp(sp.factorial(k) * (k + 1) * (k + 2) * (k + 3) / sp.factorial(k + 3)) == 1
    # With j = k + 3, lambda^3 times the mean is the exponential series less its first terms.
    series = sp.summation(rate**k / sp.factorial(k), (k, 4, sp.oo))
    assert sp.expand(sp.exp(rate) - series).is_positive


@check("Lemma 4", Kind.NUMERIC, tightened("constant 24", 3.5))
def poisson_inverse_cube_by_summation(factor: float = 1) -> None:
    """Summed directly, for lambda from 0.1 to 30, the left side is within the bound."""
    rates, counts = np.linspace(0.1, 30, 600)[:, None], np.arange(1, 120)
    masses = np.exp(-rates) * np.cumprod(rates / counts, axis=1)
    assert np.max(rates**3 * masses @ counts**-3.0) <= 24 / factor


@check(
    "Equation (18)", Kind.PROOF, wrong("the factor for a fixed size", empty=lambda n: (1 - p) ** n)
)
def poisson_cell_mean(empty=lambda n: sp.exp(-n * p)) -> None:
    """Averaging (19) over a Poisson sample size gives (nu / mu)(1 - exp(-n mu))."""
    miss = sp.Symbol("miss", positive=True)  # 1 - mu
    mean = sp.summation(sp.exp(-rate) * (rate * miss) ** k / sp.factorial(k), (k, 0, sp.oo))
    assert sp.simplify(mean.subs(miss, 1 - p) - empty(rate)) == 0


@check("Equation (19)", Kind.PROOF, printed(19, "a middle member without mu(A)", power=0))
def binomial_cell_mean(power: int = 1) -> None:
    """n mu E[Y | A] E 1 / (1 + Bin(n - 1, mu)) = (nu / mu)(1 - (1 - mu)^n) for symbolic n."""
    middle = n * p**power * nu / p * mean_reciprocal().subs(n, n - 1)
    assert sp.simplify(middle - nu / p * (1 - (1 - p) ** n)) == 0


@check("Equation (19)", Kind.NUMERIC, wrong("the Poisson factor", empty=lambda mu: np.exp(-4 * mu)))
def library_has_the_exact_mean(empty=lambda mu: (1 - mu) ** 4) -> None:
    """Averaged over every training sample of 4 from a law on three atoms, the library's S_n has
    the mean that (19) implies."""
    atoms, responses = np.array([[0.1], [0.3], [0.8]]), np.array([1.0, 4.0, -2.0])
    law = [0, 0, 1, 2]  # an evaluation half that is the law itself
    mean = sum(
        np.prod(np.bincount(law)[rows] / 4)
        * split_estimate(
            (atoms[rows], responses[rows]), (atoms[law], responses[law]), 0.5
        ).second_moment
        for rows in map(list, product(range(3), repeat=4))
    )
    mu, cell_nu = np.array([3 / 4, 1 / 4]), np.array([6 / 4, -2 / 4])
    np.testing.assert_allclose(mean, np.sum(cell_nu**2 / mu * (1 - empty(mu))), rtol=1e-12)


def mean_over_x(expression: sp.Expr) -> sp.Expr:
    return sp.integrate(sp.expand(expression), (x, 0, 1))


def limit_variances(m: sp.Expr, v: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Equations (9) and (10) for X uniform on (0, 1), with mean m and noise variance v."""
    cross = mean_over_x((m**2 + v) * m**2)
    return cross - mean_over_x(m**2) ** 2, cross - mean_over_x(m**4)


@check("Equations (9), (10)", Kind.CASES, wrong("E[v m^2] counted once", halves=1))
def variances_add_up(halves: int = 2) -> None:
    """For a symbolic quadratic mean and linear noise variance, (9) is Var(Y m), (10) is
    Var((Y - m) m), and they add up to Var(m^2) + 2 E[v m^2]."""
    a, b, c, sign, size = sp.symbols("a b c sign size")
    m, v = a + b * x + c * x**2, size * (1 + x)

    def variance(expression: sp.Expr) -> sp.Expr:
        first, second = (
            mean_over_x(sum(term.subs(sign, each) for each in (-1, 1)) / 2)
            for term in (expression, expression**2)
        )
        return second - first**2

    noise, (evaluation, training) = sign * sp.sqrt(v), limit_variances(m, v)
    assert sp.expand(evaluation - variance((m + noise) * m)) == 0
    assert sp.expand(training - variance(noise * m)) == 0
    assert sp.expand(evaluation + training - variance(m**2) - halves * mean_over_x(v * m**2)) == 0


@check("Theorem 1", Kind.CASES, printed(20, "no condition on sigma", degenerate=0))
def limit_variance_vanishes_with_the_mean(degenerate: int = 1) -> None:
    """Among the means a + bx, with noise, sigma is 0 for exactly one: m = 0."""
    a, b = sp.symbols("a b", real=True)
    total = sp.Poly(sum(limit_variances(a + b * x, sp.Rational(1, 4))), a, b)
    quadratic = sum(c * a**i * b**j for (i, j), c in total.terms() if i + j == 2)
    # The quartic part is Var(m^2), which is never negative.
    assert sp.hessian(quadratic, (a, b)).is_positive_definite
    assert int(total.eval({a: 0, b: 0}) == 0) == degenerate


@check("Other estimates", Kind.CASES, printed(21, "a larger bias in absolute value", size=abs))
def resubstitution_is_biased_upwards(size=lambda bias: bias) -> str:
    """For m = x, v = 1/16, n = 8 and two cells, resubstitution has the larger signed bias."""
    size_n, mu, noise = 8, sp.S.Half, sp.Rational(1, 16)
    means, within = (sp.Rational(1, 4), sp.Rational(3, 4)), noise + mu**2 / 12
    split = resubstitution = -mean_over_x(x**2)
    for mean, count in product(means, range(1, size_n + 1)):
        chance = sp.binomial(size_n, count) * mu**size_n
        split += chance * mu * mean**2
        resubstitution += chance * count / size_n * (mean**2 + within / count)
    assert size(resubstitution) > size(split)
    return f"{float(resubstitution):.5f} against {float(split):.5f}"
