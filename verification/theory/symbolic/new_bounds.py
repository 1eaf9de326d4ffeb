"""The algebra behind the bounds that are in neither paper."""

import sympy as sp

from errorfloor.bounds import priors
from verification.theory.check import Kind, check, constant, wrong

t, u, width, spread = sp.symbols("t u w s", positive=True)
x, y = sp.symbols("x y", real=True)


def normal(value: sp.Expr, mean: sp.Expr = 0, variance: sp.Expr = 1) -> sp.Expr:
    return sp.exp(-((value - mean) ** 2) / (2 * variance)) / sp.sqrt(2 * sp.pi * variance)


@check("Parametric bound", Kind.PROOF, wrong("a share of 2t", share=2 * t))
def paired_variances_share_a_threshold(share: sp.Expr = 2 * t / (1 + t)) -> None:
    """The variances v and v (1 - r) with r = 2t / (1 + t) have one point at a relative error t from
    both, and their logarithms are 2 artanh(t) apart."""
    assert sp.simplify((1 - t) - (1 - share) * (1 + t)) == 0
    distance = -sp.log(1 - share) - 2 * sp.atanh(t)
    assert distance.subs(t, 0) == 0 and sp.simplify(distance.diff(t)) == 0


@check("Parametric bound", Kind.PROOF, wrong("a prior that is flat in the logarithm", tilt=0))
def prior_turns_errors_relative(tilt: int = 1) -> None:
    """Under the density exp(-k log v) the loss |T - v|^k is the relative loss times
    k / (exp(kw) - 1), for any power k."""
    k = sp.Symbol("k", positive=True)
    density = sp.exp(-tilt * k * x) / sp.integrate(sp.exp(-tilt * k * x), (x, -width, 0))
    assert sp.simplify(density * (u * sp.exp(x)) ** k - k / (sp.exp(k * width) - 1) * u**k) == 0


@check("Parametric bound", Kind.PROOF, wrong("a width of order s", order=1))
def bound_tends_to_the_oracle(order: sp.Expr = sp.S.Half) -> None:
    """With the normal limit of the overlap and a width of order sqrt(s), the bound over the
    oracle's risk tends to 1 as s = sqrt(2/n) falls, for both powers."""
    for k in (1, 2):
        # By parts, the integral of k t^(k-1) (w - 2t) P(s|Z| > t) is a mean over |Z|.
        inner = sp.integrate(k * t ** (k - 1) * (width - 2 * t), (t, 0, spread * u))
        bound, oracle = (
            sp.integrate(sp.expand(2 * each * normal(u)), (u, 0, sp.oo))
            for each in (inner, (spread * u) ** k)
        )
        ratio = sp.expand(bound / oracle) * k / (sp.exp(k * width) - 1)
        assert sp.limit(ratio.subs(width, spread**order), spread, 0) == 1


@check("Design bound", Kind.PROOF, constant(priors, "EXTENSION_HESSIAN", 7))
def parabolas_do_not_cross() -> None:
    """Coordinate by coordinate, an upward parabola at one row clears a downward one at another by
    H D^2 / 4 at least, which is what the two tallest heights use up."""
    hessian, distance = sp.symbols("H D", positive=True)
    gap = hessian / 2 * (x**2 + (x - distance) ** 2)
    (lowest,) = sp.solve(gap.diff(x), x)
    assert gap.subs(x, lowest) == 2 * hessian * distance**2 / priors.EXTENSION_HESSIAN


@check("Design bound", Kind.PROOF, wrong("a cross term without its 2", cross=1))
def divergence_of_one_row(cross: int = 2) -> None:
    """The integral of N(a, 1 - r) N(b, 1 - r) / N(0, 1) is
    exp((2ab - r (a^2 + b^2)) / (2 (1 - r^2))) / sqrt(1 - r^2): what is left is a normal density."""
    a, b = sp.symbols("a b", real=True)
    r = t / (1 + t)  # any share between 0 and 1
    integrand = normal(y, a, 1 - r) * normal(y, b, 1 - r) / normal(y)
    claimed = sp.exp((cross * a * b - r * (a**2 + b**2)) / (2 * (1 - r**2))) / sp.sqrt(1 - r**2)
    density = normal(y, (a + b) / (1 + r), (1 - r) / (1 + r))
    scale, exponential = sp.powsimp(integrand / claimed / density).as_independent(sp.exp)
    assert sp.simplify(scale**2) == 1 and sp.simplify(sp.log(exponential).expand(force=True)) == 0


@check("Variance interval", Kind.PROOF, wrong("half the second derivative", peak=2))
def cumulant_remainder(peak: int = 4) -> None:
    """An eigenvalue l adds l^2 g(l) to the centred log characteristic function, where g is an
    integral whose second derivative is at most 4 t^4 in size."""
    value = sp.Symbol("l", positive=True)
    kernel = -2 * t**2 * u / (1 - 2 * sp.I * t * value * u)
    # The term of the eigenvalue l u has the derivative l^2 kernel in u, and is 0 at u = 0.
    term = -sp.log(1 - 2 * sp.I * t * value * u) / 2 - sp.I * t * value * u
    assert sp.simplify(term.diff(u) - value**2 * kernel) == 0 and term.subs(u, 0) == 0
    # The denominator's modulus is at least 1.
    numerator = sp.simplify(kernel.diff(value, 2) * (1 - 2 * sp.I * t * value * u) ** 3)
    assert sp.integrate(abs(numerator), (u, 0, 1)) == peak * t**4


@check("Variance interval", Kind.PROOF, wrong("8 pi in place of 4 pi", divisor=8))
def kolmogorov_distance(divisor: int = 4) -> None:
    """Integrating that remainder against the envelope (1 + 4 t^2 T4 / T2)^-m gives the library's
    error (1 - T3^2 / (T2 T4)) m / (4 pi (m - 1)(m - 2))."""
    second, third, excess = sp.symbols("T2 T3 p", positive=True)
    m = 2 + excess
    fourth = second**2 / (4 * m)
    scale, variance = 4 * fourth / second, fourth / second - (third / second) ** 2
    # With u = 1 + scale t^2, t^3 dt is (u - 1) du / (2 scale^2).
    antiderivative = u ** (2 - m) / (2 - m) - u ** (1 - m) / (1 - m)
    assert sp.simplify(antiderivative.diff(u) - (u - 1) * u**-m) == 0
    error = 2 * second * variance / sp.pi * -antiderivative.subs(u, 1) / (2 * scale**2)
    claimed = (1 - third**2 / (second * fourth)) * m / (divisor * sp.pi * (m - 1) * (m - 2))
    assert sp.simplify(error - claimed) == 0


@check("Detectable effect", Kind.PROOF, wrong("a shift of |g|^2 / 2", share=sp.S.Half))
def likelihood_ratio_is_a_shift(share: sp.Expr = sp.S.One) -> None:
    """Row by row, the log likelihood ratio of an effect g has variance g^2 and its mean moves by
    g^2, so the best test sees a normal shift of |g| = sqrt(n effect)."""
    g = sp.Symbol("g", real=True)
    log_ratio = sp.expand(sp.log(sp.powsimp(normal(y, g) / normal(y))))

    def mean(expression: sp.Expr) -> sp.Expr:
        return sp.integrate(sp.expand(expression * normal(y)), (y, -sp.oo, sp.oo))

    assert sp.simplify(mean(log_ratio.subs(y, y + g) - log_ratio) - share * g**2) == 0
    assert sp.simplify(mean(log_ratio**2) - mean(log_ratio) ** 2 - g**2) == 0
