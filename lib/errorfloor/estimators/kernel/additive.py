"""The additive part of the mean, fitted across blocks, which would each have to pay for it anew.

It is a sum of tables: one for the constant, one at the knots of each number, and one at the levels
of each factor.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.covariance import Block, Covariance
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.linalg import invert
from errorfloor.estimators.kernel.loops import compiled
from errorfloor.estimators.kernel.parameters import ADDITIVE

ITERATIONS = 25
TOLERANCE = 0.03  # of the error of all coefficients together, in standard errors
SINGLE = 1e-5  # the relative error that single precision leaves
REVISIONS = 3
FEW_LEVELS = 20  # every block holds many rows of each
CLEAR_GAIN = 3.0  # standard errors by which a factor's levels must vary more than was learnt


def additive_mean(
    covariance: Covariance, design: Design, train: list[IntArray], rows: IntArray
) -> Array:
    """At `rows`, the posterior mean of the additive part given the blocks `train`."""
    regression, p = _Regression(covariance, design, train), covariance.numbers
    variances, noise = covariance.weights[p:, ADDITIVE], 1.0
    tables = regression.solve(variances, noise)
    # Blocks seldom hold two rows of a rare level, so they learn too small a variance for it.
    for _ in range(REVISIONS if len(variances) else 0):
        revised, noise = regression.revised(tables, variances, noise)
        if np.array_equal(revised, variances):
            break
        tables = regression.solve(variances := revised, noise)
    return _lookup(design, rows) @ tables


class _Regression:
    """Ridge regression on the tables, by generalised least squares under the local covariance."""

    def __init__(self, covariance: Covariance, design: Design, train: list[IntArray]) -> None:
        # Blocks are padded to one size with rows that have no precision.
        size = max(map(len, train))
        self.precisions = np.zeros((len(train), size, size), np.float32)
        for padded, rows in zip(self.precisions, train, strict=True):
            block = Block(covariance, design, rows)
            padded[: len(rows), : len(rows)] = invert(block.signal(False), block.working_noise)
        known, self.nobs = np.concatenate([np.resize(r, size) for r in train]), sum(map(len, train))
        self.y, self.lookup = design.y[known], _lookup(design, known)
        self.ends, self.curves = np.cumsum(_sizes(design))[:-1], _curve_roots(covariance, design)
        diagonal = np.einsum("bii->bi", self.precisions).ravel()
        self.information = np.split(self.lookup.T @ diagonal, self.ends)
        # The preconditioner solves for each table alone, as if the rows were independent.
        self.inverses = [
            invert(root.T * counts @ root, np.ones(root.shape[1]))
            for root, counts in zip(self.curves, self.information, strict=False)
        ]

    def weighted(self, values: Array) -> Array:
        """The inverse of the local covariance times `values`."""
        stacked = values.astype(np.float32).reshape(*self.precisions.shape[:2], -1)
        return np.asarray(self.precisions @ stacked).reshape(values.shape)

    def solve(self, variances: Array, noise: float) -> Array:
        """The tables, if the levels have `variances` and the local covariance is times `noise`."""
        levels = list(zip(variances, self.information[len(self.curves) :], strict=True))
        deviations = [np.full(len(counts), variance**0.5) for variance, counts in levels]
        root = _BlockDiagonal(self.curves + deviations)
        rough = _BlockDiagonal(self.inverses + [1 / (noise + v * counts) for v, counts in levels])
        transposed, k = _BlockDiagonal([part.T for part in root.parts]), self.y.shape[1]

        def scores(residuals: Array) -> Array:
            return transposed(self.lookup.T @ self.weighted(residuals))

        def operator(work: Callable[[Array], Array]) -> LinearOperator:
            shape = (root.edges[-1] * k,) * 2
            return LinearOperator(shape, lambda c: work(c.reshape(-1, k)).ravel(), dtype=float)

        normal = operator(lambda c: noise * c + scores(self.lookup @ root(c)))
        found = np.zeros((root.edges[-1], k))
        # A second round mends what single precision lost, where the mean dwarfs the noise.
        for _ in range(2):
            target = scores(self.y - self.lookup @ root(found)) - noise * found
            tolerance = TOLERANCE / np.sqrt(np.vdot(target, rough(target)) + 1e-300)
            options = {"rtol": max(tolerance, SINGLE), "maxiter": ITERATIONS, "M": operator(rough)}
            found = self.found = found + cg(normal, target.ravel(), **options)[0].reshape(-1, k)
            if tolerance > SINGLE:
                break
        return root(found)

    def revised(self, tables: Array, variances: Array, noise: float) -> tuple[Array, float]:
        """The variances of the levels after a step of Fisher scoring upwards, and the noise."""
        residuals, first = self.y - self.lookup @ tables, len(self.curves)
        weighted, counts = self.weighted(residuals), self.information[first:]
        scores = np.split(self.lookup.T @ weighted, self.ends)[first:]
        penalised = np.vdot(weighted, residuals) + noise * np.sum(self.found**2)
        noise = float(np.clip(penalised / self.nobs, 1e-6, 1))
        revised = variances.copy()
        for j, (score, count) in enumerate(zip(scores, counts, strict=True)):
            left = count / (noise + variances[j] * count)  # the information beside the prior's
            excess, size = np.sum((score / noise) ** 2) - left.sum(), np.sum(left**2)
            if excess > CLEAR_GAIN * np.sqrt(2 * size) and len(count) > FEW_LEVELS:
                revised[j] += excess / size
        return revised, noise


class _BlockDiagonal:
    """A product with matrices along the diagonal. A vector stands for a diagonal matrix."""

    def __init__(self, parts: list[Array]) -> None:
        self.parts, self.edges = parts, np.cumsum([0] + [part.shape[-1] for part in parts]).tolist()

    def __call__(self, values: Array) -> Array:
        pieces = zip(self.parts, (values[a:b] for a, b in pairwise(self.edges)), strict=True)
        return np.concatenate([a @ b if a.ndim == 2 else a[:, None] * b for a, b in pieces])


def _sizes(design: Design) -> list[int]:
    """The length of each table."""
    knots = [len(number.knots) + 1 for number in design.encoding.numbers]
    return [1, *knots, *(design.codes.max(axis=1).astype(np.intp) + 1)]


def _curve_roots(covariance: Covariance, design: Design) -> list[Array]:
    """For the constant and each number, what turns standard normal coefficients into its table."""
    rates, roots = covariance.weights[:, ADDITIVE], [np.ones((1, 1))]
    for j, size in enumerate(_sizes(design)[1 : 1 + covariance.numbers]):
        walk = np.tri(size, size - 2, -1) * np.sqrt(2 * rates[j] * covariance.steps[j, : size - 2])
        curves = design.encoding.basis[j, :, :size].T * np.sqrt(covariance.spectrum[j])
        roots.append(np.hstack([walk - walk.mean(axis=0), curves]))
    return roots


def _lookup(design: Design, rows: IntArray) -> sparse.csr_array:
    """The matrix that reads all tables at `rows`, and adds up their values."""
    starts = np.cumsum(_sizes(design))
    entries, weights = _entries(design.places, design.codes, rows, starts)
    pointers = entries.shape[1] * np.arange(len(rows) + 1, dtype=np.int32)
    return sparse.csr_array((weights.ravel(), entries.ravel(), pointers), (len(rows), starts[-1]))


@compiled
def _entries(places: Array, codes: Array, rows: IntArray, starts: IntArray) -> tuple[Any, Array]:
    """For each row, the entries of the tables that it reads, and their weights."""
    p = len(places)
    entries = np.zeros((len(rows), 1 + 2 * p + len(codes)), np.int32)
    weights = np.ones(entries.shape)
    for i, row in enumerate(rows):
        for j in range(p):
            knot = int(places[j, row])
            way = places[j, row] - knot
            entries[i, 1 + 2 * j], weights[i, 1 + 2 * j] = starts[j] + knot, 1 - way
            entries[i, 2 + 2 * j], weights[i, 2 + 2 * j] = starts[j] + knot + 1, way
        for j in range(len(codes)):
            entries[i, 1 + 2 * p + j] = starts[p + j] + int(codes[j, row])
    return entries, weights
