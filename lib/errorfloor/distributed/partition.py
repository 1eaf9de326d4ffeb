"""`Partition` on a Dask table: cubes from the sample, and their sums over all rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.data.inputs import refusal
from errorfloor.distributed.frames import compute, fold
from errorfloor.distributed.kernel import PooledEstimate, describe_pieces, pooled_kernel
from errorfloor.distributed.sums import Scale
from errorfloor.distributed.table import DaskTable
from errorfloor.estimators.cubes import CellSums, Cubes, Ruler, number_cells
from errorfloor.estimators.partition import PartitionEstimate, fit_partition, floor_from_sums
from errorfloor.inference.analysis import Analysis

MAX_CELLS = 1_000_000
# Beyond this share, the sample says too little about the error that small cells add.
MAX_UNPAIRED = 0.25
TOO_FINE = (
    "The cells are too fine for a Dask table: {reason}. Choose a larger cell_size or fewer "
    "features, or use ErrorFloor."
)


def pooled_partition(table: DaskTable, *, n_jobs: int, **options: Any) -> PooledEstimate:
    """The options are those of `fit_partition`."""
    form, standardize = options["estimate"], options["standardize"]
    if form == "knn":
        raise refusal('estimate="knn"')
    sample = table.sample
    analysis = Analysis(sample, partial(fit_partition, n_jobs=n_jobs, **options), n_jobs)
    pilot = analysis.estimate
    assert isinstance(pilot, PartitionEstimate) and pilot.cell_size is not None
    if table.all_sampled:
        return PooledEstimate(analysis.parameters, pilot.settings, cell_size=pilot.cell_size)
    if (unpaired := np.isnan(pilot.residuals).mean()) > MAX_UNPAIRED:
        reason = f"in a sample of {len(sample):,} rows, {unpaired:.0%} have no partner in theirs"
        raise ValueError(TOO_FINE.format(reason=reason))

    cubes, scale = Ruler.of(sample, standardize, n_jobs).cubes(pilot.cell_size), Scale.of(sample.y)
    centre = scale.centre if standardize else 0.0
    cells = fold(_add_cells, table.map(partial(_cell_sums, cubes=cubes, centre=centre)))
    shared = [dask.delayed(cells, traverse=False)] * len(table.pieces)
    sums = compute(table.map(partial(_row_sums, cubes=cubes, centre=centre, scale=scale), shared))
    # What small cells add to the variance falls at least as fast as one over the rows.
    own = scale.parameters(
        np.sum(sums, axis=0), pilot.error.pair_variance * len(sample) / len(table)
    )
    floor = max(floor_from_sums(cells, form, options["symmetric"]), 0.0)

    kernel = pooled_kernel(table, n_jobs=n_jobs)
    reference = kernel.parameters
    least = max(reference.floor - reference.allowance, 0.0)
    parameters = replace(own, floor=floor, allowance=max(floor - least, 0.0), reference=reference)
    alone = cells.counts[cells.counts[:, ::-1] == 0].sum()
    settings = pilot.settings | {"rows in empty cells": f"{alone:.0f}"} | describe_pieces(table)
    return PooledEstimate(parameters, settings, kernel.notes, pilot.cell_size)


def _cell_sums(piece: Sample, cubes: Cubes, centre: float) -> CellSums:
    return cubes.sums(piece.x, piece.y - centre, np.arange(len(piece)) % 2 == 0)


def _add_cells(parts: list[CellSums]) -> CellSums:
    total = CellSums.total(parts)
    if len(total.counts) > MAX_CELLS:
        raise ValueError(TOO_FINE.format(reason=f"more than {MAX_CELLS:,} of them hold rows"))
    return total


def _row_sums(piece: Sample, cells: CellSums, cubes: Cubes, centre: float, scale: Scale) -> Array:
    """Sums of the residuals from the whole table's cell means, which give the sampling error."""
    cell, occupied = cubes.locate(piece.x)
    # The piece adds no new cell, so those of the table keep their numbers.
    place = number_cells(np.hstack([cells.cells, occupied]))[0][len(cells.counts) :]
    counts, sums = cells.counts[place].sum(axis=1)[cell], cells.sums[place].sum(axis=1)[cell]
    y, others = piece.y - centre, np.maximum(counts - 1, 1)
    return scale.sums((y - (sums - y) / others) * np.sqrt(others / counts), piece.y)
