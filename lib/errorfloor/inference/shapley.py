"""Shapley shares of the best R^2, by weighted least squares over subsets of the terms.

With the Shapley kernel as its weights, the regression on all subsets gives the values exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import comb, stdtrit

from errorfloor.core.arrays import Array, BoolArray, on_simplex
from errorfloor.core.parallel import map_tasks
from errorfloor.inference.analysis import Analysis

EXACT_TERMS = 8
FEWEST_PAIRS = 100
PAIRS_PER_TERM = 1.5
MOST_ROWS = 20_000


@dataclass(frozen=True)
class Shares:
    """Each term's share of `rsquared`, its standard error, and the bias allowed for each way.

    `nobs` rows and `subsets` subsets were used. `exact` tells whether these are all subsets.
    """

    values: Array
    errors: Array
    allowances: Array
    df: float
    rsquared: float
    nobs: int
    subsets: int
    exact: bool

    def limits(self, alpha: float) -> tuple[Array, Array]:
        radius = self.allowances - stdtrit(self.df, alpha / 2) * self.errors
        return (self.values - radius).clip(0), (self.values + radius).clip(0, 1)


def choose_subsets(d: int) -> tuple[BoolArray, Array, int]:
    """Proper subsets of `d` terms, their weights, and how many of the last were drawn at random.

    Those come in pairs with their complements, which cancels all interactions of two terms.
    """
    if d <= EXACT_TERMS:
        subsets = np.array(list(product([False, True], repeat=d)))[1:-1]
        sizes = subsets.sum(axis=1)
        return subsets, 1 / (comb(d, sizes) * sizes * (d - sizes)), 0
    rng, sizes = np.random.default_rng(0), np.arange(2, d - 1)
    mass, pairs = 1 / (sizes * (d - sizes)), max(FEWEST_PAIRS, int(PAIRS_PER_TERM * d))
    quantiles = (np.arange(pairs) + 0.5) / pairs / 2
    drawn = sizes[np.searchsorted(mass.cumsum() / mass.sum(), quantiles)]
    firsts = np.vstack([np.eye(d, dtype=bool), [rng.permutation(d) < size for size in drawn]])
    weights = np.r_[np.full(d, 1 / (d * (d - 1))), np.full(pairs, mass.sum() / (2 * pairs))]
    return np.stack([firsts, ~firsts], axis=1).reshape(-1, d), weights.repeat(2), 2 * pairs


class Regression:
    """The linear map from the worths of the subsets and of all terms to the shares."""

    def __init__(self, d: int) -> None:
        self.subsets, weights, self.drawn = choose_subsets(d)
        self.fractions = self.subsets.mean(axis=1)
        # What depends on the size alone is the same for all terms. Fitting it lowers the error.
        trends = (2 * self.fractions[:, None] - 1) ** np.array([1, 3])
        self.x = np.hstack([self.subsets - self.fractions[:, None], trends])
        self.solver = np.linalg.pinv(self.x * weights[:, None] ** 0.5, 1e-9) * weights**0.5
        self.map = self.solver[:d]
        self.of_all = 1 / d - self.map @ self.fractions

    def sampling_variance(self, worths: Array, of_all: float) -> Array:
        """The variance of each share over the draws of subsets, by the jackknife over pairs."""
        y = worths - self.fractions * of_all
        leverage, drawn = np.vecdot(self.x, self.solver.T), slice(len(y) - self.drawn, None)
        parts = (self.map * (y - self.x @ (self.solver @ y)))[:, drawn]
        kept = 1 - leverage[drawn].reshape(-1, 2).sum(axis=1)
        return np.sum((parts.reshape(len(parts), -1, 2).sum(axis=2) / kept) ** 2, axis=1)


def shapley_shares(analysis: Analysis, terms: Sequence[Sequence[int]]) -> Shares:
    """The shares of the terms, each of which is a list of columns that is not empty."""
    sample, fit = analysis.sample, analysis.reference
    whole = analysis.parameters.reference or analysis.parameters
    if len(sample) > MOST_ROWS:
        sample = sample.rows(fit.order[:MOST_ROWS])
        fit = analysis.method.learn(sample, learnt=fit.learnt)
    # Terms are taken in an order that does not depend on the table's, and so are the subsets.
    order = np.argsort([-fit.relevance[list(term)].sum() for term in terms], kind="stable")
    regression, w = Regression(len(terms)), sample.w / sample.w.sum()
    deviations = sample.deviations
    variance = float(w @ deviations) or 1.0

    def explained(subset: BoolArray) -> tuple[Array, float]:
        """Each row's part of the subset's R^2, and the doubt about their mean."""
        columns = sorted({column for term in order[subset] for column in terms[term]})
        part = fit.restrict(columns, rough=True)
        shares: Array = ((deviations - part.squares) / variance).astype(np.float32)
        return shares, part.allowance + part.optimism

    found = map_tasks(explained, list(regression.subsets), analysis.method.n_jobs, "Subsets")
    parts = np.array([part for part, _ in found]).reshape(-1, len(sample))
    doubts = np.array([doubt for _, doubt in found]) / variance
    of_all, doubt = (deviations - fit.squares) / variance, (fit.allowance + fit.optimism) / variance
    rows = regression.map @ parts + np.outer(regression.of_all, of_all)
    values, rsquared = rows @ w, float(whole.values[2])
    influence = w * (rows - np.outer(values, deviations / variance))
    variances = sample.dependence.covariance(influence.T).diagonal()
    variances = variances + regression.sampling_variance(parts @ w, w @ of_all)
    # A term may take its share of the doubt, and an even part of that about the whole.
    allowances = np.abs(regression.map @ doubts + regression.of_all * doubt) + doubt / len(terms)
    place = np.argsort(order)
    return Shares(
        rsquared * on_simplex(values[None, place] / (rsquared or 1.0))[0],
        np.sqrt(variances)[place],
        allowances[place] / 2,
        max(sample.dependence.units(len(sample)) - 1, 1),
        rsquared,
        len(sample),
        len(regression.subsets) + 2,
        not regression.drawn,
    )
