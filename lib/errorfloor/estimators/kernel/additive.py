"""The additive part of the mean, fitted across blocks, which would each have to pay for it anew.

It is a sum of tables: one for the constant, one at the knots of each number, and one at the levels
of each factor.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.covariance import Block, Covariance
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.linalg import invert
from errorfloor.estimators.kernel.parameters import ADDITIVE

ITERATIONS = 25
TOLERANCE = 0.03  # of the error of all coefficients together, in standard errors
REVISIONS = 3
CLEAR_GAIN = 3.0  # standard errors by which a factor's levels must vary more than was learnt


def additive_mean(
    covariance: Covariance, design: Design, train: list[IntArray], rows: IntArray
) -> Array:
    """At `rows`, the posterior mean of the additive part given the blocks `train`."""
    regression, p = _Regression(covariance, design, train), covariance.numbers
    variances, noise = covariance.weights[p:, ADDITIVE], 1.0
    tables = regression.solve(variances, noise)
    # Blocks seldom hold two rows of a rare level, so they learn too small a variance for it.
    for _ in range(REVISIONS):
        revised, noise = regression.revised(tables, variances, noise)
        if np.array_equal(revised, variances):
            break
        tables = regression.solve(variances := revised, noise)
    return _lookup(design, rows) @ tables


class _Regression:
    """Ridge regression on the tables, by generalised least squares under the local covariance."""

    def __init__(self, covariance: Covariance, design: Design, train: list[IntArray]) -> None:
        blocks, known = (Block(covariance, design, some) for some in train), np.concatenate(train)
        self.precisions = [invert(b.signal(False), b.noise).astype(np.float32) for b in blocks]
        self.edges = np.cumsum([len(some) for some in train])[:-1]
        self.y, self.lookup = design.y[known], _lookup(design, known)
        self.ends, self.roots = np.cumsum(_sizes(design))[:-1], _curve_roots(covariance, design)
        diagonal = np.concatenate([precision.diagonal() for precision in self.precisions])
        self.information = np.split(self.lookup.T @ diagonal, self.ends)

    def weighted(self, values: Array) -> Array:
        """The inverse of the local covariance times `values`."""
        parts = zip(self.precisions, np.split(values.astype(np.float32), self.edges), strict=True)
        return np.concatenate([precision @ part for precision, part in parts])

    def solve(self, variances: Array, noise: float) -> Array:
        """The tables, if the levels have `variances` and the local covariance is times `noise`."""
        roots = [sparse.csr_array(root) for root in self.roots]
        # The preconditioner solves for each table alone, as if the rows were independent.
        inverses = [
            sparse.csr_array(invert(root.T * counts @ root, np.full(root.shape[1], noise)))
            for root, counts in zip(self.roots, self.information, strict=False)
        ]
        for variance, counts in zip(variances, self.information[len(roots) :], strict=True):
            roots.append(sparse.eye_array(len(counts)) * variance**0.5)
            inverses.append(sparse.diags_array(1 / (noise + variance * counts)))
        root, rough = sparse.block_diag(roots, "csr"), sparse.block_diag(inverses, "csr")

        def scores(residuals: Array) -> Array:
            return root.T @ (self.lookup.T @ self.weighted(residuals))

        normal = LinearOperator(rough.shape, lambda c: noise * c + scores(self.lookup @ (root @ c)))
        found = np.zeros(rough.shape[0])
        # A second round mends what single precision lost, where the mean dwarfs the noise.
        for _ in range(2):
            target = scores(self.y - self.lookup @ (root @ found)) - noise * found
            tolerance = max(TOLERANCE / np.sqrt(target @ rough @ target + 1e-300), 1e-5)
            found += cg(normal, target, rtol=tolerance, maxiter=ITERATIONS, M=rough)[0]
        return root @ found

    def revised(self, tables: Array, variances: Array, noise: float) -> tuple[Array, float]:
        """The variances of the levels after a step of Fisher scoring upwards, and the noise."""
        residuals, first = self.y - self.lookup @ tables, len(self.roots)
        weighted, counts = self.weighted(residuals), self.information[first:]
        scores = np.split(self.lookup.T @ weighted, self.ends)[first:]
        noise = float(np.clip(weighted @ self.y / len(self.y), 1e-6, 1))
        revised = variances.copy()
        for j, (score, count) in enumerate(zip(scores, counts, strict=True)):
            left = count / (noise + variances[j] * count)  # the information beside the prior's
            excess, size = np.sum((score / noise) ** 2 - left), np.sum(left**2)
            if excess > CLEAR_GAIN * np.sqrt(2 * size):
                revised[j] += excess / size
        return revised, noise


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
    places, sizes = design.places[:, rows], _sizes(design)
    starts, knots = np.cumsum(sizes)[:-1, None], np.floor(places)
    below = np.vstack([knots, design.codes[:, rows]]) + starts
    entries = np.vstack([np.zeros(len(rows)), below, below[: len(places)] + 1]).astype(np.int32)
    weights = np.ones(entries.shape)
    weights[1 : 1 + len(places)], weights[1 + len(below) :] = 1 + knots - places, places - knots
    pointers, shape = len(entries) * np.arange(len(rows) + 1), (len(rows), sum(sizes))
    return sparse.csr_array((weights.T.ravel(), entries.T.ravel(), pointers), shape)
