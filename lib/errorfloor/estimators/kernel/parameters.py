"""The parameters of the covariance, as named parts of one vector."""

from math import prod

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.estimators.kernel.design import NOISE_LEVELS, Encoding

PROJECTIONS = 3
NOISE_WAVES = 4
RESOLUTIONS = (4, 16, 64, 256)  # bins of the ranks, in which a warp can be steeper or flatter
BROAD, FINE, ADDITIVE, SMOOTH, LINE, CURVE = range(6)


class Parameters:
    """A vector of parameters, or of one value for each. Weights and variances are logarithms.

    Attributes
    ----------
    scale, noise : the unit of all variances, and the noise variance in it
    amplitudes : of the two tree kernels, and of the Matern ones of smoothness 1/2, 3/2 and 9/2
    correlation : the logit of the share of the noise that dependent rows have in common, and the
        logarithm of the time in which that fades
    typical, relevance, own : column j has the weight typical[c] + relevance[j] + own[j, c] in
        the part c: broad tree, fine tree, additive, smooth, line or curve
    warps : for each number, the log slope of its warp in each bin of each resolution
    blends : for each number, how far its smooth coordinate is evened out, and turned to ranks
    loadings : of the numbers on the projections
    noise_waves, noise_levels : the effects of numbers and factors on the log noise variance
    """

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

    def __init__(self, encoding: Encoding, vector: Array | float = 0.0, **parts: Array | float):
        numbers, factors = len(encoding.numbers), len(encoding.factors)
        shapes = {
            "scale": (), "noise": (), "amplitudes": (5,), "correlation": (2,), "typical": (6,),
            "relevance": (numbers + factors,), "own": (numbers + factors, 6),
            "warps": (numbers, sum(RESOLUTIONS)), "blends": (numbers, 2),
            "loadings": (numbers, PROJECTIONS), "noise_waves": (numbers, NOISE_WAVES),
            "noise_levels": (factors, NOISE_LEVELS),
        }  # fmt: skip
        self.encoding, start = encoding, 0
        self.vector: Array = np.full(sum(map(prod, shapes.values())), vector, dtype=float)
        for name, shape in shapes.items():
            part = self.vector[start : (start := start + prod(shape))].reshape(shape)
            if name in parts:
                part[...] = parts[name]
            setattr(self, name, part)

    def __reduce__(self) -> tuple[type, tuple[Encoding, Array]]:
        """Pickling the parts would part them from the vector."""
        return Parameters, (self.encoding, self.vector)
