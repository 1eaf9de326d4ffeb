"""Choose the side of the cubes from the data."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from errorfloor.core.arrays import Array, BoolArray, IntArray, example_rows
from errorfloor.core.sample import Sample
from errorfloor.estimators.partition.cubes import Ruler
from errorfloor.estimators.partition.pairing import Pairing, pair_in_cells

CAUTION = 3  # standard errors by which finer cells must lower the estimate to be chosen


class Choice(NamedTuple):
    """The best size, the second best, and the chance that another sample would prefer that."""

    size: float
    rival: float
    doubt: float


class Trial(NamedTuple):
    size: float
    risk: float  # the estimate of L* plus the charge for its noise
    charge: float


def choose_cell_size(sample: Sample, train: BoolArray, ruler: Ruler) -> Choice:
    """The size with the least estimate of L*, after a charge for the estimate's own noise.

    Coarse cells and empty cells both bias the estimate upwards, so a lower one is a better one.
    """
    best, *others = sorted(_trials(sample, train, ruler), key=attrgetter("risk"))
    if not others or not best.charge:
        return Choice(best.size, best.size, 0.0)
    rival = others[0]
    error = np.hypot(best.charge, rival.charge) / CAUTION
    return Choice(best.size, rival.size, float(ndtr((best.risk - rival.risk) / error)))


def _trials(sample: Sample, train: BoolArray, ruler: Ruler) -> Iterator[Trial]:
    """Ever finer cells, for as long as they might do better."""
    y, least = sample.y - sample.y.mean(), np.inf
    squares = y**2
    widest = (ruler.width or 1.0) * (1 + 1e-6)
    for per_axis in np.unique(np.rint(2 ** np.arange(0, np.log2(len(y)) + 1, 1 / 3))):
        size = float(widest / per_axis)
        cell, cells = ruler.cubes(size).locate(sample.x)
        bins, pairing = pair_in_cells(cell, train, sample.dependence)
        sums = np.column_stack([np.bincount(bins, v, len(pairing.counts)) for v in (y, squares)])
        home = np.zeros(len(sums), np.intp)
        home[bins] = cell
        estimate, charge = _estimate_and_charge(sums.astype(float, copy=False), home, pairing)
        if abs(estimate + charge - least) >= 1e-9 * least:  # else the cells are the same again
            yield Trial(size, estimate + charge, charge)
        least = min(least, estimate + charge)
        # Finer cells only leave more rows without partners.
        if sums[pairing.partners == 0, 1].sum() / len(y) >= least or cells.shape[1] > len(y) / 2:
            return
        if _separates_all_values(sample.x, cell):
            return


def _estimate_and_charge(sums: Array, cell: IntArray, pairing: Pairing) -> tuple[float, float]:
    """The estimate without the noise of unequal halves, and a charge for both kinds of noise.

    `sums` holds the sums of y and of y^2 in each bin, and `cell` the bin's cell.
    """
    (total, square), (fitted, fitted_square) = sums.T, pairing.fitted(sums).T
    counts, paired, nobs = pairing.counts, pairing.partners > 0, int(pairing.counts.sum())
    # Half the mean squared difference from a row's partners; y^2 if it has none.
    differences = np.maximum(square - 2 * total * fitted + counts * fitted_square, 0)
    estimate = float(np.sum(differences / (1 + paired))) / nobs
    rows = np.bincount(cell, counts * paired)
    shared = np.count_nonzero(rows)
    if shared == 0:
        return estimate, 0.0
    # If a cluster's rows share cells, the halves' means differ by more than single rows explain.
    own_sums = np.bincount(2 * cell + pairing.training, total - counts * fitted, 2 * len(rows))
    noise = max(estimate, float(np.sum(own_sums**2 / np.maximum(rows, 1).repeat(2))) / shared / 2)
    mean_squares = np.sum(np.bincount(cell, total * fitted) / np.maximum(rows, 1))
    products, imbalance = 2 * noise * np.sqrt(shared), 2 * np.sqrt(noise * max(mean_squares, 0))
    return estimate, (CAUTION * products + imbalance) / nobs


def _separates_all_values(x: Array, cell: IntArray) -> bool:
    """Whether each cell holds just one value of x, so that none can be split."""
    example = example_rows(cell)
    return all(np.array_equal(column, column[example][cell]) for column in x.T)
