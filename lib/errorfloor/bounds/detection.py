"""The smallest loss L*(I) - L* that any test can detect."""

import math
from fractions import Fraction

from scipy import special

from errorfloor.bounds import arguments
from errorfloor.bounds.inequalities import GAUSSIAN_NOISE
from errorfloor.bounds.result import Bound


def _best_test(alpha: float, power: float, df: int | None) -> tuple[float, str, tuple[str, ...]]:
    """The n * effect at which the best test has this power, that test, and the assumptions."""
    alpha, power = arguments.fraction("alpha", alpha), arguments.fraction("power", power)
    arguments.require(power > alpha, "power", "exceed alpha", power)
    level = f"the test has level {alpha:g}, and the effect is (L*(I) - L*) / L* on the rows"
    if df is None:
        shift = float(special.ndtri(power) - special.ndtri(alpha))
        known = "holds even for a test that knows the effect's shape and sign"
        return shift**2, "the Neyman-Pearson test", (GAUSSIAN_NOISE, level, known)
    arguments.require(arguments.count("df", df) <= 10**6, "df", "be at most 1,000,000", df)
    noncentrality = float(special.chndtrinc(special.chdtri(df, alpha), df, 1 - power))
    unknown = f"worst case over the effect's direction in a known space of dimension {df}"
    return noncentrality, "the maximin chi-square test", (GAUSSIAN_NOISE, level, unknown)


def detectable_effect(
    nobs: int, alpha: float = 0.05, power: float = 0.8, *, df: int | None = None
) -> Bound:
    """The loss, as a share of the floor, below which no test of L* = L*(I) has a given power.

    Parameters
    ----------
    nobs : int
    alpha, power : float
        The test's chance to reject if nothing is lost, and if that share is.
    df : int, optional
        The number of free coefficients in the effect, such as k - 1 for a factor of k levels.
        By default its shape and sign are known, which gives the least bound.

    Returns
    -------
    Bound
    """
    noncentrality, test, assumptions = _best_test(alpha, power, df)
    share = noncentrality / arguments.count("nobs", nobs, least=int(df or 1))
    quantity = f"Share of the floor below which no test detects a loss with power {power:g}"
    return Bound(share, quantity, test, assumptions)


def detection_sample_size(
    effect: float, alpha: float = 0.05, power: float = 0.8, *, df: int | None = None
) -> Bound:
    """The number of rows below which no test detects a loss of the share `effect` of the floor.

    This inverts `detectable_effect`, which describes the other arguments.
    """
    noncentrality, test, assumptions = _best_test(alpha, power, df)
    rows = math.ceil(Fraction(noncentrality) / Fraction(arguments.positive("effect", effect)))
    quantity = f"Rows that any test needs to detect a share of {effect:g} with power {power:g}"
    return Bound(max(rows, int(df or 1)), quantity, test, assumptions)
