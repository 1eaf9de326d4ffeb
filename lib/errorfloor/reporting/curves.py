"""The numbers behind the plots that need more than a summary holds."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from errorfloor.core.arrays import IntArray
from errorfloor.core.ordering import shuffled_rank
from errorfloor.core.sample import Sample
from errorfloor.estimators.kernel import rows_needed
from errorfloor.inference.analysis import Analysis
from errorfloor.inference.parameters import FLOOR

if TYPE_CHECKING:
    from errorfloor.results import FloorResults

HALVINGS = 3
FEWEST_ROWS = 25
FEWEST_UNITS = 5
MOST_BINS = 10
ROWS_PER_BIN = 20


def floor_by_size(results: "FloorResults", alpha: float = 0.05) -> pd.DataFrame:
    """The floor and its interval on nested random subsamples, each half the next.

    Returns
    -------
    DataFrame
        The columns floor, low and high, indexed by the number of rows. The last row is the fit.
    """
    whole, sample = results.analysis, results.analysis.sample
    if getattr(whole.fit, "keywords", {}).get("train") is not None:
        raise ValueError("A fit with its own train= cannot be repeated on fewer rows.")
    turn, fewest = _turns(sample), max(FEWEST_ROWS, 2 * rows_needed(sample.x.shape[1]))
    analyses = [whole]
    for halving in range(1, HALVINGS + 1):
        units = (int(turn.max()) + 1) >> halving
        part = sample.rows(turn < units)
        if units < FEWEST_UNITS or len(part) < fewest or np.ptp(part.y) == 0:
            break
        analyses.insert(0, Analysis(part, whole.fit, whole.n_jobs))
    return pd.DataFrame(
        [
            [each.values[FLOOR], *each.parameters.conf_int(FLOOR, alpha, "two-sided", "honest")]
            for each in analyses
        ],
        index=pd.Index([len(each.sample) for each in analyses], name="nobs"),
        columns=["floor", "low", "high"],
    )


def _turns(sample: Sample) -> IntArray:
    """The order in which rows join the subsamples. A group or a stretch of time joins whole."""
    rank, cluster = shuffled_rank(sample), sample.dependence.cluster
    if cluster is None:
        return rank
    # Numbered by content, so that neither the groups' names nor the rows' order matters.
    _, unit = np.unique(pd.Series(rank).groupby(cluster).transform("min"), return_inverse=True)
    return np.random.default_rng(0).permutation(unit.max() + 1)[unit]


def noise_by_column(results: "FloorResults", column: int, alpha: float = 0.05) -> pd.DataFrame:
    """The root mean square of the pseudo-residuals, in bins of one column of the sample.

    Returns
    -------
    DataFrame
        One row a bin, with the columns at (its median, or its level), nobs, noise, low and high.
        The limits hold sampling error only, and are NaN for a bin that is too small.
    """
    sample, labels = results.analysis.sample, results.model.data
    known = np.isfinite(results.estimate.residuals)
    squares, x = results.estimate.residuals[known] ** 2, sample.x[known, column]
    bins = int(np.clip(len(x) // ROWS_PER_BIN, 2, MOST_BINS))
    if sample.is_factor[column]:
        common = pd.Series(x).value_counts().sort_index().nlargest(MOST_BINS).index
        key = np.where(np.isin(x, common), x, np.inf)
    elif len(np.unique(x)) <= bins:
        key = x
    else:
        key = np.searchsorted(np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1]), x)
    grouped = pd.DataFrame({"x": x, "square": squares}).groupby(key)
    mean, nobs = grouped["square"].mean(), grouped.size()
    at = grouped["x"].median()
    if sample.is_factor[column]:
        levels = labels.levels[labels.columns[column]]
        at = [str(levels[int(code)]) if code < np.inf else "(all others)" for code in mean.index]

    # Pseudo-residuals share rows, so their plain standard error is too small. Widen it as much
    # as the fit's own standard error exceeds the plain one.
    plain = squares.std() / len(squares) ** 0.5
    widening = max(results.bse["floor"] / plain, 1.0) if plain > 0 else 1.0
    # A small bin seldom shows its own tail, so its spread is at least that of Gaussian noise.
    spread = (grouped["square"].std() / mean).clip(lower=2**0.5).where(nobs >= FEWEST_UNITS)
    factor = np.exp(-ndtri(alpha / 2) * widening * spread / nobs**0.5 / 2)
    noise = np.sqrt(mean)
    table = {"at": at, "nobs": nobs, "noise": noise, "low": noise / factor, "high": noise * factor}
    return pd.DataFrame(table).reset_index(drop=True)


def most_uneven_column(results: "FloorResults") -> int:
    """The column of the sample along which the noise level differs most."""

    def unevenness(column: int) -> float:
        bins = noise_by_column(results, column)
        excess = bins["noise"] - np.average(bins["noise"], weights=bins["nobs"])
        return float((bins["nobs"] * excess**2).sum() / max(len(bins) - 1, 1))

    return max(range(results.analysis.sample.x.shape[1]), key=unevenness)
