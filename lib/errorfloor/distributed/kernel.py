"""`ErrorFloor` on a Dask table: one prior from the sample, and contrasts within each piece."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.data.encoding import DataWarning
from errorfloor.distributed.frames import compute
from errorfloor.distributed.order import order_effect, unexplained_drop
from errorfloor.distributed.sums import Scale
from errorfloor.distributed.table import DaskTable
from errorfloor.estimators.kernel import fit_kernel
from errorfloor.estimators.kernel.prior import Prior
from errorfloor.inference.analysis import Analysis
from errorfloor.inference.parameters import Parameters

ORDER_MATTERS = (
    "The order of the rows says something about {response!r} that the features do not, as when a "
    "table is sorted by it. Partitions would then give too low a floor, so the kernel estimate "
    "uses only a random sample of {sampled:,} of the {nobs:,} rows. To use all, shuffle them."
)
PIECES_LOWER = (
    "Rows explain each other better within partitions than in a sample of the whole table. Their "
    "order may say something about {response!r}, so the floor's upper limit was raised."
)


@dataclass(frozen=True)
class PooledEstimate:
    """An estimate from a Dask table, which keeps nothing of its rows."""

    parameters: Parameters
    settings: dict[str, str]
    notes: tuple[str, ...] = ()
    cell_size: float | None = None


class _PieceFit(NamedTuple):
    sums: Array
    pair_variance: float
    allowance: float
    optimism: float
    sampled_residuals: Array


def _fit_piece(piece: Sample, quota: int, prior: Prior, scale: Scale) -> _PieceFit:
    fit = fit_kernel(piece, prior=prior, n_jobs=1)
    sums = scale.sums(np.sqrt(fit.weights) * fit.residuals, piece.y)
    sampled = fit.residuals[:quota].copy()
    return _PieceFit(sums, fit.error.pair_variance, fit.allowance, fit.optimism, sampled)


def pooled_kernel(table: DaskTable, *, n_jobs: int) -> PooledEstimate:
    analysis = Analysis(table.sample, partial(fit_kernel, n_jobs=n_jobs), n_jobs)
    pilot, sampled, response = analysis.kernel, sum(table.quotas), table.labels.response
    if table.all_sampled:
        return PooledEstimate(analysis.parameters, pilot.settings)
    mixed = pilot.residuals[:sampled]
    order = order_effect(mixed, table.sample.x[:sampled], table.quotas)
    if order.clear:
        note = ORDER_MATTERS.format(response=response, sampled=len(table.sample), nobs=len(table))
        warnings.warn(note, DataWarning, stacklevel=5)
        return PooledEstimate(analysis.parameters, pilot.settings, (note,))

    scale = Scale.of(table.sample.y)
    work = partial(_fit_piece, prior=pilot.prior, scale=scale)
    sums, pairs, allowances, optimisms, within = zip(
        *compute(table.map(work, table.quotas)), strict=True
    )
    shares = np.array(table.sizes) / len(table)
    pooled = scale.parameters(np.sum(sums, axis=0), float(shares**2 @ pairs))
    drop = unexplained_drop(mixed, np.concatenate(within), pilot.allowance)
    # Bias does not average out over pieces. Only the sample was searched for what the prior lacks.
    parameters = replace(
        pooled,
        allowance=min(max(float(shares @ allowances), pilot.allowance), pooled.floor),
        optimism=float(shares @ optimisms) + max(order.room, drop),
    )
    # The sample's blocks and smoothing are not those of the pieces.
    learnt = {k: text for k, text in pilot.settings.items() if k not in ("Blocks", "Smoothing")}
    notes = (PIECES_LOWER.format(response=response),) if drop else ()
    return PooledEstimate(parameters, learnt | describe_pieces(table), notes)


def describe_pieces(table: DaskTable) -> dict[str, str]:
    pieces = f"{len(table.sizes):,} of up to {max(table.sizes):,} rows"
    return {"Dask pieces": pieces, "Settings learnt from": f"{len(table.sample):,} rows"}
