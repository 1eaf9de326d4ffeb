"""The parameters of the covariance, as named parts of one vector."""

from functools import cache
from math import prod

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.estimators.kernel.design import NOISE_LEVELS, RESOLUTIONS, Encoding

PROJECTIONS = 3
NOISE_WAVES = 4
BROAD, FINE, ADDITIVE, SMOOTH, LINE, CURVE = range(6)


class Parameters:
    """A vector of parameters, or of one value for each. Weights and variances are logarithms.

    Attributes
    ----------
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
        size, layout = _layout(len(encoding.numbers), len(encoding.factors))
        self.encoding = encoding
        self.vector: Array = np.full(size, vector, dtype=float)
        vars(self).update({name: self.vector[span].reshape(shape) for name, span, shape in layout})
        for name, values in parts.items():
            getattr(self, name)[...] = values

    def __reduce__(self) -> tuple[type, tuple[Encoding, Array]]:
        """Pickling the parts would part them from the vector."""
        return Parameters, (self.encoding, self.vector)


@cache
def _layout(numbers: int, factors: int) -> tuple[int, list[tuple[str, slice, tuple[int, ...]]]]:
    """The length of the vector, and the name, span and shape of each part."""
    shapes: dict[str, tuple[int, ...]] = {
        "scale": (), "noise": (), "amplitudes": (5,), "correlation": (3,), "typical": (6,),
        "relevance": (numbers + factors,), "own": (numbers + factors, 6),
        "warps": (numbers, sum(RESOLUTIONS)), "blends": (numbers, 2),
        "loadings": (numbers, PROJECTIONS), "noise_waves": (numbers, NOISE_WAVES),
        "noise_levels": (factors, NOISE_LEVELS),
    }  # fmt: skip
    end = 0
    layout = [(name, slice(end, end := end + prod(shape)), shape) for name, shape in shapes.items()]
    return end, layout
