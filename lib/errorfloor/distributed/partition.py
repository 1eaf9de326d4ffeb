"""`Partition` on a Dask table: cubes from the sample, and their sums over all rows."""

from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import cast

import dask
import numpy as np

from errorfloor.core.sample import Sample
from errorfloor.data.inputs import refusal
from errorfloor.distributed.analysis import DaskAnalysis
from errorfloor.distributed.frames import compute, fold
from errorfloor.distributed.kernel import describe_pieces, pooled_kernel
from errorfloor.distributed.table import DaskTable
from errorfloor.estimators.partition import PartitionEstimate, floor_from_sums
from errorfloor.estimators.partition.cubes import CellSums, Cubes, Ruler, number_cells
from errorfloor.inference.analysis import Analysis, Method
from errorfloor.inference.figures import Figures
from errorfloor.inference.moments import Moments, Origin, RowTable

MAX_CELLS = 1_000_000
# Beyond this share, the sample says too little about the error that small cells add.
MAX_UNPAIRED = 0.25
TOO_FINE = (
    "The cells are too fine for a Dask table: {reason}. Choose a larger cell_size or fewer "
    "features, or use ErrorFloor."
)


def pooled_partition(table: DaskTable, method: Method) -> Figures:
    """The figures of the partitioning estimate for all rows."""
    options, table = method.options, table.completed()
    form, standardize, sample = options["estimate"], options["standardize"], table.sample
    if form == "knn":
        raise refusal('estimate="knn"')
    analysis = Analysis(sample, method)
    pilot = cast(PartitionEstimate, analysis.estimate)
    assert pilot.cell_size is not None
    details: dict[str, float | None] = {"cell_size": pilot.cell_size}
    if table.all_sampled:
        return replace(Figures.of(analysis), details=details)
    if (unpaired := np.isnan(pilot.residuals).mean()) > MAX_UNPAIRED:
        reason = f"in a sample of {len(sample):,} rows, {unpaired:.0%} have no partner in theirs"
        raise ValueError(TOO_FINE.format(reason=reason))

    cubes = Ruler.of(sample, standardize, method.n_jobs).cubes(pilot.cell_size)
    origin = Origin.of(sample, pilot.floor)
    centre = origin.centre if standardize else 0.0
    cells = fold(_add_cells, table.map(partial(_cell_sums, cubes=cubes, centre=centre)))
    shared = [dask.delayed(cells, traverse=False)] * len(table.pieces)
    # What small cells add to the variance falls at least as fast as one over the rows.
    pairs = pilot.error.pair_variance * len(sample)
    work = partial(_moments, cubes=cubes, centre=centre, origin=origin, pair_variance=pairs)
    own = reduce(add, compute(table.map(work, shared))).parameters()
    floor = floor_from_sums(cells, form, options["symmetric"])

    kernel = pooled_kernel(DaskAnalysis(table, Method(method.learner, method.n_jobs)))
    parameters = replace(own, floor=max(floor, 0.0)).with_reference(kernel.parameters)
    alone = cells.counts[cells.counts[:, ::-1] == 0].sum()
    settings = pilot.settings | {"rows in empty cells": f"{alone:.0f}"} | describe_pieces(table)
    values = method.reported(parameters.values, parameters.mean_square - floor)
    return replace(kernel, values=values, parameters=parameters, settings=settings, details=details)


def _cell_sums(piece: Sample, cubes: Cubes, centre: float) -> CellSums:
    return cubes.sums(piece.x, piece.y - centre, np.arange(len(piece)) % 2 == 0)


def _add_cells(parts: list[CellSums]) -> CellSums:
    total = CellSums.total(parts)
    if len(total.counts) > MAX_CELLS:
        raise ValueError(TOO_FINE.format(reason=f"more than {MAX_CELLS:,} of them hold rows"))
    return total


def _moments(
    piece: Sample,
    cells: CellSums,
    cubes: Cubes,
    centre: float,
    origin: Origin,
    pair_variance: float,
) -> Moments:
    """Moments of the residuals from the whole table's cell means, which give the sampling error."""
    cell, occupied = cubes.locate(piece.x)
    # The piece adds no new cell, so those of the table keep their numbers.
    place = number_cells(np.hstack([cells.cells, occupied]))[0][len(cells.counts) :]
    counts, sums = cells.counts[place].sum(axis=1)[cell], cells.sums[place].sum(axis=1)[cell]
    y, others = piece.y - centre, np.maximum(counts - 1, 1)
    squares = (y - (sums - y) / others) ** 2 * others / counts
    return RowTable(piece, 0.0, squares, pair_variance).moments(origin)
