"""The fit repeated on fewer rows."""

import numpy as np
import pandas as pd

from errorfloor.core.arrays import IntArray
from errorfloor.core.ordering import shuffled_rank
from errorfloor.core.protocols import rows_needed
from errorfloor.core.sample import Sample
from errorfloor.inference.analysis import Analysis
from errorfloor.inference.figures import Figures

HALVINGS = 3
FEWEST_ROWS = 25
FEWEST_UNITS = 5


def fits_on_halves(whole: Analysis) -> list[Figures]:
    """The figures of nested subsamples, from the smallest up to half of the rows."""
    if whole.method.options.get("train") is not None:
        raise ValueError("A fit with its own train= cannot be repeated on fewer rows.")
    sample, fits = whole.sample, []
    turn, fewest = _turns(sample), max(FEWEST_ROWS, 2 * rows_needed(sample.x.shape[1]))
    for halving in range(HALVINGS, 0, -1):
        units = (int(turn.max()) + 1) >> halving
        part = sample.rows(turn < units)
        if units >= FEWEST_UNITS and len(part) >= fewest and np.ptp(part.y) > 0:
            fits.append(Figures.of(Analysis(part, whole.method)))
    return fits


def _turns(sample: Sample) -> IntArray:
    """The order in which rows join the subsamples. A group or a stretch of time joins whole."""
    rank, cluster = shuffled_rank(sample), sample.dependence.cluster
    if cluster is None:
        return rank
    # Numbered by content, so that neither the groups' names nor the rows' order matters.
    _, unit = np.unique(pd.Series(rank).groupby(cluster).transform("min"), return_inverse=True)
    return np.random.default_rng(0).permutation(unit.max() + 1)[unit]
