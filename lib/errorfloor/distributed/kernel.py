"""`ErrorFloor` on a Dask table: learn from the sample, and take contrasts within each piece."""

import warnings
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.protocols import Learner
from errorfloor.core.sample import Sample
from errorfloor.data.encoding import DataWarning
from errorfloor.distributed.frames import compute
from errorfloor.distributed.order import order_effect, unexplained_drop
from errorfloor.distributed.table import DaskTable
from errorfloor.inference.analysis import Analysis, Method
from errorfloor.inference.figures import Figures
from errorfloor.inference.moments import Moments, Origin, RowTable

ORDER_MATTERS = (
    "The order of the rows says something about {response!r} that the features do not, as when a "
    "table is sorted by it. Partitions would then give too low a floor, so the kernel estimate "
    "uses only a random sample of {sampled:,} of the {nobs:,} rows. To use all, shuffle them."
)
PIECES_LOWER = (
    "Rows explain each other better within partitions than in a sample of the whole table. Their "
    "order may say something about {response!r}, so the floor's upper limit was raised."
)


def _fit_piece(
    piece: Sample, quota: int, learner: Learner, learnt: Any, origin: Origin
) -> tuple[Moments, Array, dict[str, str]]:
    """The piece's moments, the squares of its rows that are in the sample, and its settings."""
    fit = learner(piece, n_jobs=1, learnt=learnt)
    return RowTable.of_learnt(piece, fit).moments(origin), fit.squares[:quota].copy(), fit.settings


def pooled_kernel(table: DaskTable, method: Method) -> Figures:
    """The default estimator's figures for all rows, or for the sample if the order matters."""
    table = table.completed()
    analysis = Analysis(table.sample, Method(method.learner, method.n_jobs))
    pilot, sampled, response = analysis.reference, sum(table.quotas), table.labels.response
    figures = Figures.of(analysis)
    if table.all_sampled:
        return figures
    order = order_effect(pilot.residuals[:sampled], table.sample.x[:sampled], table.quotas)
    if order.clear:
        note = ORDER_MATTERS.format(response=response, sampled=len(table.sample), nobs=len(table))
        warnings.warn(note, DataWarning, stacklevel=5)
        return replace(figures, notes=(note,))

    origin = Origin.of(table.sample, pilot.floor)
    work = partial(_fit_piece, learner=method.learner, learnt=pilot.learnt, origin=origin)
    moments, within, settings = zip(*compute(table.map(work, table.quotas)), strict=True)
    pooled = reduce(add, moments).parameters()
    drop = unexplained_drop(pilot.squares[:sampled], np.concatenate(within), pilot.allowance)
    # Bias does not average out over pieces, and only the sample was searched for the mean.
    parameters = replace(
        pooled,
        allowance=min(max(pooled.allowance, pilot.allowance), pooled.floor),
        optimism=pooled.optimism + max(order.room, drop),
    )
    shared = {name: text for name, text in pilot.settings.items() if settings[0].get(name) == text}
    notes = (PIECES_LOWER.format(response=response),) if drop else ()
    described = shared | describe_pieces(table)
    return Figures(parameters.values, parameters, described, figures.response_type, notes)


def describe_pieces(table: DaskTable) -> dict[str, str]:
    pieces = f"{len(table.sizes):,} of up to {max(table.sizes):,} rows"
    return {"Dask pieces": pieces, "Settings learnt from": f"{len(table.sample):,} rows"}
