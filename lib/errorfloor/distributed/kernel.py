"""`ErrorFloor` on a Dask table: learn from the sample, and take contrasts within each piece."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.protocols import LearntEstimate
from errorfloor.core.sample import Sample
from errorfloor.data.encoding import DataWarning
from errorfloor.distributed.analysis import DaskAnalysis
from errorfloor.distributed.order import unexplained_drop
from errorfloor.distributed.table import DaskTable
from errorfloor.inference.analysis import PerRow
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
SAMPLED_METRICS = (
    "The error rate, the log-loss and the AUC, with their intervals, are from a random sample of "
    "{sampled:,} of the {nobs:,} rows."
)


def _sum_piece(
    origin: Origin, piece: Sample, fit: LearntEstimate, quota: int
) -> tuple[Moments, list[Array], list[dict[str, str]]]:
    """The piece's moments, the squares of its rows that are in the sample, and its settings."""
    moments = RowTable.of_learnt(piece, fit).moments(origin)
    return moments, [fit.squares[:quota].copy()], [fit.settings]


def pooled_kernel(analysis: DaskAnalysis) -> Figures:
    """The default estimator's figures for all rows, or for the sample if the order matters.

    They become the `parameters` of the analysis.
    """
    table, pilot, figures = analysis.table, analysis.reference, Figures.of(analysis)
    words = {"response": table.labels.response, "sampled": len(table.sample), "nobs": len(table)}
    if analysis.order.clear:
        warnings.warn(note := ORDER_MATTERS.format(**words), DataWarning, stacklevel=5)
        return replace(figures, notes=(note,))
    if not analysis.is_pooled:
        return figures

    work = partial(_sum_piece, Origin.of(table.sample, pilot.floor))
    moments, within, settings = analysis.total(work, analysis, PerRow(None, table.quotas))
    pooled, drawn = moments.parameters(), slice(sum(table.quotas))
    w = table.sample.w[drawn]
    drop = unexplained_drop(w * pilot.squares[drawn], w * np.concatenate(within), pilot.allowance)
    analysis.order = analysis.order._replace(room=max(analysis.order.room, drop))
    # Bias does not average out over pieces, and only the sample was searched for the mean.
    analysis.parameters = parameters = replace(
        pooled,
        allowance=min(max(pooled.allowance, pilot.allowance), pooled.floor),
        optimism=pooled.optimism + analysis.order.room,
    )
    shared = {name: text for name, text in pilot.settings.items() if settings[0].get(name) == text}
    notes = [PIECES_LOWER] * bool(drop) + [SAMPLED_METRICS] * bool(figures.metrics)
    return replace(
        figures,
        values=parameters.values,
        parameters=parameters,
        settings=shared | describe_pieces(table),
        notes=tuple(note.format(**words) for note in notes),
    )


def describe_pieces(table: DaskTable) -> dict[str, str]:
    pieces = f"{len(table.sizes):,} of up to {max(table.sizes):,} rows"
    return {"Dask pieces": pieces, "Settings learnt from": f"{len(table.sample):,} rows"}
