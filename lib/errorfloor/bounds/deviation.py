"""How far a quadratic estimate of the variance can stray, as a probability or as a radius."""

import math

import numpy as np
from numpy.typing import ArrayLike

from errorfloor.bounds import arguments
from errorfloor.bounds.form import QuadraticForm
from errorfloor.bounds.inequalities import Method, Side, choose, invariance_error
from errorfloor.bounds.result import Bound

ERRORS = {"both": "an error", "upper": "an error upwards", "lower": "an error downwards"}


def tail_probability(
    form: QuadraticForm,
    radius: float,
    *,
    variance: float = 1.0,
    side: Side = "both",
    method: Method = "gaussian",
    kurtosis: float | None = None,
    sixth_moment: float | None = None,
) -> Bound:
    """Bound the probability that the estimate's error exceeds `radius`.

    Parameters
    ----------
    form : QuadraticForm
        The estimate |A y|^2 and a bound on its bias.
    radius : float
        In the units of the variance. The error is ``|A y|^2 - variance * tr(A'A)``.
    variance : float
        The true noise variance.
    side : {"both", "upper", "lower"}
        Which errors count.
    method : {"gaussian", "centred", "moments", "cantelli"}
        "gaussian" is Theorem 3.1 of Spokoiny (2002). "centred" is his Lemma 4.3, which measures
        the error from the form's own mean. "moments" is his Theorem 3.3 for other noise; it needs
        tens of thousands of rows to reach 5%, so "cantelli" is the practical choice.
    kurtosis : float, optional
        E noise^4 / variance^2: an upper bound for "cantelli", the exact value for "moments".
    sixth_moment : float, optional
        For "moments", an upper bound on E|noise^2 / variance - 1|^3, the paper's C6.

    Returns
    -------
    Bound
        Its value is 1 where the inequality says nothing.
    """
    arguments.option("side", side, Side)
    radius = arguments.at_least("radius", radius)
    variance = arguments.positive("variance", variance)
    inequality = choose(form, method, kurtosis, sixth_moment)
    quantity = f"Upper bound on the probability of {ERRORS[side]} beyond {radius:.6g}"
    assumptions = inequality.noise, f"the noise variance is {variance:.6g}", form.assumption
    return Bound(inequality.tail(radius, variance, side), quantity, inequality.name, assumptions)


def deviation_radius(
    form: QuadraticForm,
    probability: float = 0.05,
    *,
    variance: float = 1.0,
    side: Side = "both",
    method: Method = "gaussian",
    kurtosis: float | None = None,
    sixth_moment: float | None = None,
) -> Bound:
    """The radius that the estimate's error exceeds with at most the given probability.

    This inverts `tail_probability`, which describes the other arguments. The value is infinite
    if the inequality never comes down to `probability`.
    """
    arguments.option("side", side, Side)
    probability = arguments.fraction("probability", probability)
    variance = arguments.positive("variance", variance)
    inequality = choose(form, method, kurtosis, sixth_moment)
    radius = inequality.radius(probability, variance, side)
    unreachable = "; it cannot reach this probability here" if math.isinf(radius) else ""
    quantity = f"Radius that {ERRORS[side]} exceeds with probability at most {probability:g}"
    assumptions = inequality.noise, f"the noise variance is {variance:.6g}", form.assumption
    return Bound(radius, quantity, inequality.name + unreachable, assumptions)


def invariance_gap(matrix: ArrayLike, shift: float, *, kurtosis: float) -> Bound:
    """How much heavier the tail of an off-diagonal form can be than with Gaussian noise.

    For U = e'Me with noise e of unit variance, and V the same form in Gaussian noise,
    ``P(U > x) <= P(V > x - shift) + value`` at every x.

    Parameters
    ----------
    matrix : array_like, shape (n, n)
        M, symmetric with a zero diagonal.
    shift : float
        In the units of U.
    kurtosis : float
        An upper bound on the noise's fourth moment.

    Returns
    -------
    Bound
        Its value is 1 where the inequality says nothing.
    """
    weights = arguments.matrix("matrix", matrix)
    if weights.shape != weights.T.shape or weights.diagonal().any() or (weights != weights.T).nnz:
        raise ValueError(
            "matrix must be symmetric with a zero diagonal. "
            "Pass (M + M.T) / 2 with its diagonal set to 0."
        )
    shift = arguments.positive("shift", shift)
    kurtosis = arguments.at_least("kurtosis (3 for Gaussian noise)", kurtosis, 1)
    row_squares = np.asarray(weights.power(2).sum(axis=1))
    return Bound(
        min(1.0, invariance_error(row_squares, shift, kurtosis)),
        f"Excess over the Gaussian tail probability at a shift of {shift:.6g}",
        "Spokoiny (2002), Proposition 4.1, with the constant 256/3",
        (f"independent noise of mean 0 and variance 1, with kurtosis at most {kurtosis:g}",),
    )
