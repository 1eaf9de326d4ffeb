"""A normal approximation for skewed quadratic forms."""

import numpy as np
from numpy.typing import ArrayLike

from errorfloor.core.arrays import Array


def chi2_z(standardised: ArrayLike, df: ArrayLike) -> Array:
    """The normal quantile of a chi-square, given as standard deviations above its mean.

    This is Wilson and Hilferty's cube root. Far in the upper tail it errs on the low side.
    """
    variance = 2 / np.asarray(df)
    return (3 * np.cbrt(1 + np.sqrt(variance) * standardised) - 3 + variance / 3) / np.sqrt(
        variance
    )
