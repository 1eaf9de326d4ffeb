"""The sampling error of a partitioning estimate, at any number of rows to a cell.

To first order the symmetric estimate varies like the mean of the squared noise, where the
variation of the mean within a cell counts as noise. Small cells add terms that can be far larger:
products of noises, unequal halves within a cell, and cells that one half leaves empty.
"""

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.dependence import Dependence
from errorfloor.core.ordering import rank_rows
from errorfloor.core.protocols import SamplingError
from errorfloor.estimators.partition.pairing import Pairing, SecondMoment


def fitted_by_row(values: Array, bins: IntArray, pairing: Pairing) -> Array:
    """The mean of `values` over each row's partners."""
    return pairing.fitted(np.bincount(bins, values, len(pairing.counts))[:, None])[bins, 0]


def local_variances(y: Array, bins: IntArray, pairing: Pairing) -> Array:
    """Half the mean squared difference from each row's partners; y^2 if it has none."""
    differences = y**2 - 2 * y * fitted_by_row(y, bins, pairing)
    differences += fitted_by_row(y**2, bins, pairing)
    return np.maximum(differences, 0) / np.where(pairing.partners[bins] > 0, 2, 1)


def partition_error(
    y: Array, bins: IntArray, moment: SecondMoment, dependence: Dependence
) -> SamplingError:
    """The sampling error of ``mean(y^2) - moment(sums of y by bin)``."""
    pairing, nobs = moment.pairing, len(y)
    partners = pairing.partners[bins]
    paired = partners > 0
    noise = float(np.mean(local_variances(y, bins, pairing)[paired])) if paired.any() else 0.0
    signal = max(float(np.mean(y**2)) - noise, 0)

    # Shrinking noisy cell means leaves each row's own noise in its residual, as R^2 needs.
    fitted = fitted_by_row(y, bins, pairing)
    shrink = partners * signal / np.maximum(partners * signal + noise, np.finfo(float).tiny)
    own_share = 1 / (1 + shrink / np.maximum(partners, 1))
    residuals = (y - shrink * fitted) * np.sqrt(own_share)
    if spread := np.sum(residuals[paired] ** 2):
        # Partners from one cluster make a noisier mean than their number says.
        residuals[paired] *= np.sqrt(noise * paired.sum() / spread)
    excess = (residuals**2 - np.mean(residuals**2)) / nobs
    influence = own_share * excess - np.mean(own_share * excess)

    # The halves have fixed sizes, and unless they swap roles the mean enters them unequally.
    means = np.sqrt(shrink) * fitted
    unequal = means**2 * (1 / nobs - moment.weights[bins])
    training = pairing.training[bins].astype(np.intp)
    unequal -= (np.bincount(training, unequal) / np.bincount(training))[training]
    imbalance = 1 / nobs - moment.apply(pairing.counts[:, None])[bins, 0]
    remainder = (
        dependence.covariance(excess + unequal + 2 * imbalance * means * residuals)
        - dependence.covariance(influence)
        + _product_variance(residuals * paired, bins, moment, dependence)
    )
    if dependence.independent and moment.estimate == "split":
        remainder += _empty_half_variance((y**2 - noise) / nobs, bins, pairing)
    return SamplingError(influence, max(float(remainder), 0.0))


def _product_variance(
    residuals: Array, bins: IntArray, moment: SecondMoment, dependence: Dependence
) -> float:
    """2 tr(CVCV) for the form's matrix C and the variances V of the bins' sums, by random signs."""
    size = len(moment.pairing.counts)
    if dependence.cluster is None:
        variances = np.bincount(bins, residuals**2, size)
    else:
        piece = rank_rows([bins, dependence.cluster], len(bins))
        variances = np.bincount(bins, residuals * np.bincount(piece, residuals)[piece], size)
    draws = int(np.clip(2_000_000 // size, 12, 48))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (size, draws))
    probes = np.sqrt(np.maximum(variances, 0))[:, None] * signs
    return 2 * float(np.mean((probes.T @ moment.apply(probes))[np.triu_indices(draws, 1)] ** 2))


def _empty_half_variance(excess: Array, bins: IntArray, pairing: Pairing) -> float:
    """What it adds that the rows of a cell are all left without partners, or none is.

    With Poisson counts, the products within cells of exactly two rows estimate the square of the
    mean of a cell's unpaired total.
    """
    size = len(pairing.counts)
    sums, squares = np.bincount(bins, excess, size), np.bincount(bins, excess**2, size)
    products = sums**2 - squares
    lone_pairs = (pairing.counts == 1) & (pairing.partners == 1)
    across = sums * pairing.fitted(sums[:, None])[:, 0]
    unpaired = (pairing.partners == 0) & (pairing.counts > 2)
    return float(products[unpaired].sum() - across[lone_pairs].sum())
