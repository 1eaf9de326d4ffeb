"""The parameters of the covariance, as named parts of one vector."""

from math import prod
from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.estimators.kernel.columns import NOISE_LEVELS
from errorfloor.estimators.kernel.design import RESOLUTIONS, Encoding

PROJECTIONS = 3
NOISE_WAVES = 4
BROAD, FINE, ADDITIVE, SMOOTH, LINE, CURVE = range(6)


class Parameters(NamedTuple):
    """A vector of parameters, or of one value for each. Weights and variances are logarithms.

    Attributes
    ----------
    vector : all of the following, which are views of it
    scale, noise : the unit of all variances, and the noise variance in it
    amplitudes : of the two tree kernels, and of the Matern ones of smoothness 1/2, 3/2 and 9/2
    correlation : the logit of the share of the noise that dependent rows have in common, the
        logarithm of the time in which that fades, and the logit of a panel's subjects' part in it
    typical, relevance, own : column j has the weight typical[c] + relevance[j] + own[j, c] in
        the part c: broad tree, fine tree, additive, smooth, line or curve
    warps : for each number, the log slope of its warp in each bin of each resolution
    blends : for each number, how far its smooth coordinate is evened out, and turned to ranks
    loadings : of the numbers on the projections
    noise_waves, noise_levels : the effects of numbers and factors on the log noise variance
    """

    vector: Array
    scale: Array
    noise: Array
    amplitudes: Array
    correlation: Array
    typical: Array
    relevance: Array
    own: Array
    warps: Array
    blends: Array
    loadings: Array
    noise_waves: Array
    noise_levels: Array

    @classmethod
    def of(
        cls, encoding: Encoding, fill: Array | float = 0.0, **parts: Array | float
    ) -> "Parameters":
        """New parameters that equal `fill`, but for the given parts."""
        p, q = len(encoding.numbers), len(encoding.factors)
        shapes = (
            (1,), (1,), (5,), (3,), (6,), (p + q,), (p + q, 6), (p, sum(RESOLUTIONS)), (p, 2),
            (p, PROJECTIONS), (p, NOISE_WAVES), (q, NOISE_LEVELS),
        )  # fmt: skip
        vector, end = np.full(sum(map(prod, shapes)), fill, dtype=float), 0
        theta = cls(vector, *(vector[end : (end := end + prod(s))].reshape(s) for s in shapes))
        for name, values in parts.items():
            getattr(theta, name)[...] = values
        return theta
