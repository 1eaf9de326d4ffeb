"""The numbers behind the plots that need more than a summary holds."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from errorfloor.core.arrays import IntArray
from errorfloor.core.ordering import shuffled_rank
from errorfloor.core.protocols import rows_needed
from errorfloor.core.sample import Sample
from errorfloor.data.labels import Labels
from errorfloor.inference.analysis import Analysis
from errorfloor.inference.parameters import FLOOR

HALVINGS = 3
FEWEST_ROWS = 25
FEWEST_UNITS = 5
MOST_BINS = 10
ROWS_PER_BIN = 20


def floor_on_halves(whole: Analysis, alpha: float) -> pd.DataFrame:
    """The floor and its interval on nested subsamples, up to half of the rows, by their size."""
    if whole.method.options.get("train") is not None:
        raise ValueError("A fit with its own train= cannot be repeated on fewer rows.")
    sample = whole.sample
    turn, fewest = _turns(sample), max(FEWEST_ROWS, 2 * rows_needed(sample.x.shape[1]))
    table = pd.DataFrame(
        index=pd.Index([], int, name="nobs"), columns=["floor", "low", "high"], dtype=float
    )
    for halving in range(HALVINGS, 0, -1):
        units = (int(turn.max()) + 1) >> halving
        part = sample.rows(turn < units)
        if units >= FEWEST_UNITS and len(part) >= fewest and np.ptp(part.y) > 0:
            fit = Analysis(part, whole.method)
            limits = fit.parameters.conf_int(FLOOR, alpha, "two-sided", "honest")
            table.loc[len(part)] = [fit.values[FLOOR], *limits]
    return table


def _turns(sample: Sample) -> IntArray:
    """The order in which rows join the subsamples. A group or a stretch of time joins whole."""
    rank, cluster = shuffled_rank(sample), sample.dependence.cluster
    if cluster is None:
        return rank
    # Numbered by content, so that neither the groups' names nor the rows' order matters.
    _, unit = np.unique(pd.Series(rank).groupby(cluster).transform("min"), return_inverse=True)
    return np.random.default_rng(0).permutation(unit.max() + 1)[unit]


class NoiseBins:
    """The root mean square of the pseudo-residuals, in bins of a column of the sample."""

    def __init__(self, sample: Sample, labels: Labels, residuals: pd.Series, error: float) -> None:
        known = residuals.notna().to_numpy()
        self.sample, self.labels = sample.rows(known), labels
        self.squares = pd.Series(residuals.to_numpy()[known] ** 2)
        # Pseudo-residuals share rows, so their plain standard error is too small. Widen it as much
        # as the fit's own standard error exceeds the plain one.
        plain = self.squares.std(ddof=0) / len(self.squares) ** 0.5
        self.widening = max(error / plain, 1.0) if plain > 0 else 1.0

    def along(self, feature: Any, alpha: float) -> pd.DataFrame:
        """One row a bin of `feature`, by default the one along which the noise differs most.

        The index holds each bin's median, with NaN for the rows that lack a value, or its level
        as text; rare levels are pooled. The limits hold sampling error only, and are NaN for a
        bin that is still too small.
        """
        if not self.labels.columns:
            raise ValueError("The model has no features to plot the noise against.")
        if feature is not None:
            return self._table(self.labels.find_column(feature), alpha)
        return max((self._table(j, alpha) for j in range(self.sample.x.shape[1])), key=_unevenness)

    def _table(self, column: int, alpha: float) -> pd.DataFrame:
        x, name = pd.Series(self.sample.x[:, column]), self.labels.columns[column]
        key, bins = x, int(np.clip(len(x) // ROWS_PER_BIN, 2, MOST_BINS))
        if self.sample.is_factor[column]:
            counts = x.value_counts().sort_index().nlargest(MOST_BINS)
            key = x.where(x.isin(counts.index[counts >= FEWEST_UNITS]))
        elif x.nunique() > bins:
            edges = x.quantile(np.linspace(0, 1, bins + 1)[1:-1])
            key = pd.Series(np.searchsorted(edges, x)).where(x.notna())
        grouped = self.squares.groupby(key, dropna=False)
        mean, nobs = grouped.mean(), grouped.size()
        at = x.groupby(key, dropna=False).median().tolist()
        if self.sample.is_factor[column]:
            levels = self.labels.levels[name].astype(object).fillna("(missing)")
            at = ["(all others)" if np.isnan(k) else str(levels[int(k)]) for k in mean.index]
        # A small bin seldom shows its own tail, so its spread is at least that of Gaussian noise.
        spread = (grouped.std() / mean).clip(lower=2**0.5).where(nobs >= FEWEST_UNITS)
        factor = np.exp(-ndtri(alpha / 2) * self.widening * spread / nobs**0.5 / 2)
        noise = np.sqrt(mean)
        table = {"nobs": nobs, "noise": noise, "low": noise / factor, "high": noise * factor}
        return pd.DataFrame(table).set_axis(pd.Index(at, name=name))


def _unevenness(bins: pd.DataFrame) -> float:
    excess = bins["noise"] - np.average(bins["noise"], weights=bins["nobs"])
    return float((bins["nobs"] * excess**2).sum() / max(len(bins) - 1, 1))
