"""The coordinates of some rows under a covariance, and the chain rule back from them."""

from typing import Any, NamedTuple

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.columns import FUNCTIONS
from errorfloor.estimators.kernel.covariance import COORDINATE, PROFILE, WARP, Covariance
from errorfloor.estimators.kernel.design import Knots
from errorfloor.estimators.kernel.linalg import STRIP
from errorfloor.estimators.kernel.parameters import ADDITIVE, CURVE, LINE, SMOOTH, Parameters
from errorfloor.estimators.kernel.simd import compiled, inner

NOISE_RANGE = 5.0  # of the log noise variance, to either side


class Sites(NamedTuple):
    """Some rows as the kernels see them. Matrices have a column for each.

    Attributes
    ----------
    places : those of the design, with a row for each of its columns
    x : the smooth coordinate of each number
    axes : for each active column its warp or code; for each active number its scaled smooth
        coordinate; the projections; and last the height of the tree kernels
    rates : for each active column, its weights in the broad, fine, additive and Matern kernels
    numbers : how many of the active columns are numbers
    features : the lines and curves, scaled to coefficients of variance 1, padded to whole strips
    constant : the variance that all rows share
    profile, variances : each row's log noise variance beside the typical one, and the variance
    largest : about the largest variance of the signal
    """

    places: Array
    x: Array
    axes: Array
    rates: Array
    numbers: int
    features: Array
    constant: float
    profile: Array
    variances: Array
    largest: float


@compiled
def locate(
    covariance: Covariance,
    knots: Knots,
    design: Array,
    rows: IntArray,
    additive: bool,
    power: float,
) -> Sites:
    """The sites of `rows` of the `design`'s places. Heights are the noise to the given `power`."""
    tables, weights = covariance.tables, covariance.weights
    active = covariance.active if additive else covariance.interacting
    b, p, d, projections = len(rows), len(tables), len(weights), covariance.loadings.shape[1]
    numbers = count = 0
    for j in active:
        numbers += j < p
        for f in range(FUNCTIONS if additive and j < p else 0):
            count += covariance.spectrum[j, f] > covariance.faint
    places, x, profile, variances = np.zeros((d, b)), np.zeros((p, b)), np.zeros(b), np.zeros(b)
    axes, rates = (
        np.zeros((len(active) + numbers + projections + 1, b)),
        np.zeros((len(active), 4)),
    )
    features = np.zeros((-(-count // STRIP) * STRIP, b))
    for i in range(b):
        for j in range(d):
            places[j, i] = design[rows[i], j]
    for j in range(p):
        for i in range(b):
            k = np.uint32(places[j, i])
            way = places[j, i] - k
            x[j, i] = tables[j, k, COORDINATE] * (1 - way) + tables[j, k + 1, COORDINATE] * way
            profile[i] += tables[j, k, PROFILE] * (1 - way) + tables[j, k + 1, PROFILE] * way
        for c in range(projections):
            at, loading = np.uint32(len(active) + numbers + c), covariance.loadings[j, c]
            for i in range(b):
                axes[at, i] += loading * x[j, i]
    for j in range(d - p):
        for i in range(b):
            profile[i] += covariance.noise_levels[
                j, np.uint32(min(places[p + j, i], knots.rest[j]))
            ]
    count, constant, squares = 0, covariance.scale * additive, 0.0
    for a in range(len(active)):
        j = np.uint32(active[a])
        for c in range(4):
            rates[a, c] = weights[j, c] * (additive or c != ADDITIVE)
        constant += 2 * rates[a, ADDITIVE]
        if j >= p:
            for i in range(b):
                axes[a, i] = places[j, i]
            continue
        root = np.sqrt(weights[j, SMOOTH])
        for i in range(b):
            k = np.uint32(places[j, i])
            way = places[j, i] - k
            axes[a, i] = tables[j, k, WARP] * (1 - way) + tables[j, k + 1, WARP] * way
            axes[len(active) + a, i] = root * x[j, i]
        for f in range(FUNCTIONS if additive else 0):
            if covariance.spectrum[j, f] > covariance.faint:
                root, at = np.sqrt(covariance.spectrum[j, f]), np.uint32(count)
                for i in range(b):
                    k = np.uint32(places[j, i])
                    way = places[j, i] - k
                    value = root * (
                        knots.basis[j, k, f] * (1 - way) + knots.basis[j, k + 1, f] * way
                    )
                    features[at, i] = value
                    squares += value * value
                count += 1
    highest, amplitudes = 0.0, covariance.amplitudes
    for i in range(b):
        profile[i] = min(max(profile[i], -NOISE_RANGE), NOISE_RANGE)
        variances[i], axes[-1, i] = (
            covariance.noise * np.exp(profile[i]),
            np.exp(power * profile[i]),
        )
        highest = max(highest, axes[-1, i])
    largest = (amplitudes[0] + amplitudes[1]) * highest**2 + constant + squares / b
    largest += amplitudes[2] + amplitudes[3] + amplitudes[4]
    return Sites(places, x, axes, rates, numbers, features, constant, profile, variances, largest)


@inner
def fold_sites(
    covariance: Covariance,
    knots: Knots,
    sites: Sites,
    d_axes: Array,
    d_rates: Array,
    d_features: Array,
    d_profile: Array,
    gradient: Parameters,
) -> Array:
    """Add to `gradient` what follows from derivatives at the sites. Returns those in the tables.

    Those in `d_rates` and `d_features` are in the logarithms of the rates and of the variances.
    """
    active, places, x = covariance.active, sites.places, sites.x
    (p, b), count = x.shape, 0
    d_tables, d_x = np.zeros(covariance.tables.shape), np.zeros((p, b))
    for a in range(len(active)):
        j: Any = np.uint32(active[a])
        for c in range(4):
            gradient.own[j, c] = d_rates[a, c]
        if j < p:
            root, at = np.sqrt(covariance.weights[j, SMOOTH]), np.uint32(len(active) + a)
            for i in range(b):
                k = np.uint32(places[j, i])
                way = places[j, i] - k
                d_tables[j, k, WARP] += d_axes[a, i] * (1 - way)
                d_tables[j, k + 1, WARP] += d_axes[a, i] * way
                d_x[j, i] = root * d_axes[at, i]
                gradient.own[j, SMOOTH] += d_x[j, i] * x[j, i] / 2
            for f in range(FUNCTIONS):
                if covariance.spectrum[j, f] > covariance.faint:
                    gradient.own[j, CURVE if f else LINE] += d_features[count]
                    count += 1
        for c in range(6):
            gradient.typical[c] += gradient.own[j, c]
            gradient.relevance[j] += gradient.own[j, c]
    for j in range(p):
        for c in range(covariance.loadings.shape[1]):
            at, loading = np.uint32(len(active) + sites.numbers + c), covariance.loadings[j, c]
            d_loading = 0.0
            for i in range(b):
                d_loading += d_axes[at, i] * x[j, i]
                d_x[j, i] += loading * d_axes[at, i]
            gradient.loadings[j, c] = d_loading
    for i in range(b):
        inside = d_profile[i] if abs(sites.profile[i]) < NOISE_RANGE else 0.0
        for j in range(p):
            k = np.uint32(places[j, i])
            way = places[j, i] - k
            d_tables[j, k, COORDINATE] += d_x[j, i] * (1 - way)
            d_tables[j, k + 1, COORDINATE] += d_x[j, i] * way
            d_tables[j, k, PROFILE] += inside * (1 - way)
            d_tables[j, k + 1, PROFILE] += inside * way
        for j in range(len(places) - p):
            gradient.noise_levels[j, np.uint32(min(places[p + j, i], knots.rest[j]))] += inside
    return d_tables
