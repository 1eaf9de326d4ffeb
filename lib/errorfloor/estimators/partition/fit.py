"""Györfi and Walk's (2015) estimate: fit cell means on one half, and apply them to the other."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Literal, get_args

import numpy as np

from errorfloor.core.arrays import Array, BoolArray, IntArray
from errorfloor.core.errors import invalid
from errorfloor.core.ordering import membership
from errorfloor.core.parallel import map_tasks
from errorfloor.core.protocols import SamplingError
from errorfloor.core.sample import Sample
from errorfloor.core.validation import check_choice, check_positive
from errorfloor.estimators.partition.cell_size import choose_cell_size
from errorfloor.estimators.partition.cubes import CellSums, Cubes, Ruler
from errorfloor.estimators.partition.error import fitted_by_row, partition_error
from errorfloor.estimators.partition.halves import check_training_half, training_half
from errorfloor.estimators.partition.pairing import (
    Pairing,
    SecondMoment,
    pair_in_cells,
    pair_with_nearest,
)

Form = Literal["split", "plugin", "resubstitution", "knn"]

TASK_ROWS = 2**17


@dataclass(frozen=True)
class PartitionEstimate:
    """The mean of y^2 over all rows, less an estimate of S* = E m(X)^2.

    Attributes
    ----------
    cell_size : float or None
        The side of a cube, in standard deviations unless those were declined. None for "knn".
    train : ndarray of bool, shape (n,)
        The training half.
    """

    cell_size: float | None
    train: BoolArray
    _sample: Sample
    _cells: Cubes | int  # or the number of neighbours
    _estimate: Form
    _symmetric: bool
    _standardize: bool
    _n_jobs: int
    _rival: tuple[Cubes, float] | None  # the second choice of cells, and its chance

    @cached_property
    def floor(self) -> float:
        """The estimate of L*, which can be negative."""
        sample, cubes = self._sample, self._cells
        if not isinstance(cubes, Cubes) or sample.dependence.time is not None:
            return float(self.floors(sample.y[:, None])[0])
        centre = self._centre
        pieces = [slice(start, start + TASK_ROWS) for start in range(0, len(sample), TASK_ROWS)]
        parts = map_tasks(
            lambda rows: cubes.sums(sample.x[rows], sample.y[rows] - centre, self.train[rows]),
            pieces,
            self._n_jobs,
            "Cells",
        )
        return floor_from_sums(CellSums.total(parts), self._estimate, self._symmetric)

    @property
    def second_moment(self) -> float:
        """The estimate of S*, on the scale of y."""
        return float(np.mean(self._sample.y**2)) - self.floor

    def floors(self, responses: Array) -> Array:
        """The estimate for each column of `responses`, with the same cells and halves."""
        bins, moment = self._form
        if self._standardize:
            responses = responses - responses[0]
            responses = responses - responses.mean(axis=0)
        sums = membership(bins, len(moment.pairing.counts)) @ responses
        return np.mean(responses**2, axis=0) - moment(sums)

    @cached_property
    def residuals(self) -> Array:
        """y minus the other half's fit, scaled to the variance of the noise; NaN without a fit."""
        bins, moment = self._form
        partners = moment.pairing.partners[bins]
        scale = np.where(partners > 0, np.sqrt(partners / (partners + 1)), np.nan)
        return (self._y - fitted_by_row(self._y, bins, moment.pairing)) * scale

    @cached_property
    def error(self) -> SamplingError:
        """The sampling error, over the noise, the design and the choice of the cell size."""
        error = partition_error(self._y, *self._form, self._sample.dependence)
        if self._rival is None:
            return error
        cubes, chance = self._rival
        jump = replace(self, _cells=cubes).floor - self.floor
        return SamplingError(error.influence, error.pair_variance + chance * (1 - chance) * jump**2)

    @cached_property
    def theorem1_variance(self) -> float:
        """The limit of n Var S_n for halves of n rows, Var(Y m) + E[(Y - m)^2 m^2], plugged in.

        It describes the uncentred, one-way "split" estimate, whatever this fit's options are.
        """
        bins, moment = self._form
        rows = slice(None) if self._symmetric else ~self.train
        fitted = self._centre + fitted_by_row(self._y, bins, moment.pairing)[rows]
        y = self._sample.y[rows]
        return float(np.var(y * fitted) + np.mean(((y - fitted) * fitted) ** 2))

    @cached_property
    def settings(self) -> dict[str, str]:
        """What was chosen, for the summary."""
        pairing = self._form[1].pairing
        unit = " standard deviations" if self._standardize else ""
        cells = {"neighbours": str(self._cells)}
        if self.cell_size is not None:
            cells = {"cell size": f"{self.cell_size:.4g}{unit}"}
        return {
            "estimate": self._estimate + (", symmetric" if self._symmetric else ""),
            **cells,
            "rows in empty cells": f"{pairing.counts[pairing.partners == 0].sum():.0f}",
        }

    @cached_property
    def _centre(self) -> float:
        y = self._sample.y
        if not self._standardize:
            return 0.0
        # The mean of a constant can be off by rounding.
        return float(y[0] if y[0] == y[-1] and np.ptp(y) == 0 else y.mean())

    @property
    def _y(self) -> Array:
        return self._sample.y - self._centre

    @cached_property
    def _form(self) -> tuple[IntArray, SecondMoment]:
        sample, cells = self._sample, self._cells
        if isinstance(cells, Cubes):
            bins, pairing = pair_in_cells(cells.locate(sample.x)[0], self.train, sample.dependence)
        else:
            bins, pairing = pair_with_nearest(
                sample, self.train, cells, self._standardize, self._n_jobs
            )
        return bins, SecondMoment(pairing, self._estimate, self._symmetric)


def floor_from_sums(sums: CellSums, estimate: Form = "split", symmetric: bool = True) -> float:
    """The estimate of L* from the sums over the cells of all rows."""
    moment = SecondMoment(Pairing.of_cells(sums.counts), estimate, symmetric)
    return float(sums.squares / sums.counts.sum() - moment(sums.sums.reshape(-1, 1))[0])


def fit_partition(
    sample: Sample,
    *,
    cell_size: float | None = None,
    train: BoolArray | None = None,
    symmetric: bool = True,
    standardize: bool = True,
    estimate: Form = "split",
    k: int | None = None,
    n_jobs: int = -1,
) -> PartitionEstimate:
    """Estimate S* and L* from cell means.

    Parameters
    ----------
    sample : Sample
    cell_size : float, optional
        The side of a cube. By default it is chosen from the data.
    train : ndarray of bool, optional
        The training half. By default it looks random, but depends only on what the rows hold.
    symmetric : bool
        Average with the estimate that has the halves exchanged.
    standardize : bool
        Centre y, and measure each column in standard deviations from its least value. Otherwise
        both are taken as given, and the cubes start at the origin.
    estimate : {"split", "plugin", "resubstitution", "knn"}
        The mean of Y' m_n(X'), of m_n(X')^2 or of m_n(X)^2, where primes mark the evaluation half;
        or the first of these with m_n a mean over nearest neighbours.
    k : int, optional
        The number of neighbours for "knn". By default, the logarithm of the size of a half.
    n_jobs : int
        Threads, as in joblib. The answer does not depend on it.

    Returns
    -------
    PartitionEstimate

    Raises
    ------
    ValueError
        If an option is invalid, or cannot be honoured together with another.
    """
    _check_options(sample, cell_size, estimate, k)
    sample = sample.completed()[0]
    train = training_half(sample) if train is None else np.array(train)
    check_training_half(train, sample)
    cells: Cubes | int
    rival = None
    if estimate == "knn":
        cells = _neighbours(k, train, symmetric)
    else:
        ruler = Ruler.of(sample, standardize, n_jobs)
        if cell_size is None:
            choice = choose_cell_size(sample, train, ruler)
            cell_size, rival = choice.size, (ruler.cubes(choice.rival), choice.doubt)
        cells = ruler.cubes(cell_size)
    fit = PartitionEstimate(
        cell_size, train, sample, cells, estimate, symmetric, standardize, n_jobs, rival
    )
    _ = fit.floor  # so that any failure comes from the fit, not from reading an attribute
    return fit


def _neighbours(k: int | None, train: BoolArray, symmetric: bool) -> int:
    available = min(train.sum(), (~train).sum()) if symmetric else train.sum()
    if k is None:
        return max(1, int(np.ceil(np.log(available))))
    if k > available:
        raise ValueError(f"k={k} exceeds the {available} rows of a training half. Lower k.")
    return int(k)


def _check_options(sample: Sample, cell_size: float | None, estimate: str, k: int | None) -> None:
    check_choice("estimate", estimate, get_args(Form))
    if cell_size is not None:
        check_positive("cell_size", cell_size)
    if k is not None and (not isinstance(k, Integral) or k < 1):
        raise invalid("k", "a positive whole number or None", k)
    if k is not None and estimate != "knn":
        raise ValueError('k counts nearest neighbours. Pass estimate="knn", or leave k out.')
    if estimate == "knn" and cell_size is not None:
        raise ValueError('estimate="knn" has no cells. Leave cell_size out, and set k instead.')
    if estimate == "knn" and sample.dependence.time is not None:
        raise ValueError(
            'estimate="knn" cannot keep rows that are close in time apart. Use estimate="split".'
        )
    if estimate in ("plugin", "resubstitution") and not sample.dependence.independent:
        raise ValueError(
            f'estimate="{estimate}" squares cell means, so it counts the noise that rows share '
            'within a group or in time as signal. Use estimate="split".'
        )
