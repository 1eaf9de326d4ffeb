"""The additive part of the mean, fitted across blocks, which would each have to pay for it anew.

It is a sum of tables: one at the knots of each number, one at the levels of each factor, and
one for the constant. They lie end to end in a row for each response.
"""

from collections.abc import Callable

import numpy as np

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.columns import KNOTS, Places
from errorfloor.estimators.kernel.covariance import WARP, Covariance
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.linalg import multiply
from errorfloor.estimators.kernel.parameters import ADDITIVE
from errorfloor.estimators.kernel.simd import compiled, entry
from errorfloor.estimators.kernel.stack import Stack

BLOCK_ROWS = 64
ITERATIONS = 25
TOLERANCE = 1.0  # of the error of all coefficients together, in standard errors
SINGLE = 1e-5  # the relative error that single precision leaves
REVISIONS = 3
FEW_LEVELS = 20  # every block holds many rows of each
CLEAR_GAIN = 3.0  # standard errors by which a factor's levels must vary more than was learnt


def additive_mean(covariance: Covariance, design: Design, train: IntArray, rows: IntArray) -> Array:
    """For each response, the posterior mean at `rows` given `train`, which runs block by block."""
    regression = _Regression(covariance, design, train, rows)
    regression.solve()
    # Blocks seldom hold two rows of a rare level, so they learn too small a variance for it.
    for _ in range(REVISIONS):
        if not regression.revise():
            break
        regression.solve()
    return regression.fitted(regression.tables, design.places.take(rows, axis=0))


class _Regression:
    """Ridge regression on the tables, by generalised least squares under the local covariance.

    Attributes
    ----------
    variances : of the levels of each factor
    noise : a factor on the local covariance
    pull : the prior's precision times `tables` and `noise`
    """

    def __init__(
        self, covariance: Covariance, design: Design, train: IntArray, rows: IntArray
    ) -> None:
        p, self.covariance, self.design = len(covariance.tables), covariance, design
        self.numbers, self.levels = p, design.places[rows, p:].max(axis=0).astype(np.intp) + 1
        # All rows together can show lines and levels that are too faint to learn from blocks.
        self.variances, self.noise = covariance.weights[p:, ADDITIVE].clip(covariance.faint), 1.0
        self.spectrum = covariance.spectrum.copy()
        self.spectrum[:, 0] = self.spectrum[:, 0].clip(covariance.faint)
        self.starts = np.cumsum([0, *[KNOTS + 1] * p, *self.levels, 1])
        self.tables, self.pull = np.zeros((2, design.y.shape[1], self.starts[-1]))
        # The last block is padded with rows that have no precision.
        self.nobs, size = len(train), BLOCK_ROWS
        known = np.resize(train, (-(-len(train) // size), size))
        self.precisions, end = np.zeros((len(known), size, size), np.float32), 0
        for stack in Stack.each(
            covariance, design, [*known[:-1], train[size * (len(known) - 1) :]], False
        ):
            inverses = next(stack.inverses(stack.working_noise))
            inverses[~stack.is_row] = 0
            span = slice(end, end := end + len(stack.counts))
            self.precisions[span, : stack.size, : stack.size] = inverses.reshape(
                -1, stack.size, stack.size
            )
        self.y = design.y[known.ravel()].T.copy()
        self.places = design.places.take(known.ravel(), axis=0)
        diagonal = np.einsum("bii->bi", self.precisions).reshape(1, -1).astype(float)
        self.information = self.spread(diagonal)[0]

    def fitted(self, tables: Array, places: Places) -> Array:
        return _read(tables, self.starts, self.numbers, places)

    def spread(self, values: Array) -> Array:
        return _spread(values, self.starts, self.numbers, self.places)

    def smoother(self) -> Callable[[Array], Array]:
        """From scores to the posterior mean of each table alone, were the rows independent."""
        covariance, end = self.covariance, self.starts[self.numbers]
        counts = self.information[:end].reshape(-1, KNOTS + 1)
        rises = np.diff(covariance.tables[..., WARP]).clip(0)
        steps = 2 * covariance.weights[: self.numbers, ADDITIVE, None] * rises / self.noise
        levels = np.append(self.variances.repeat(self.levels), 1.0) / self.noise
        shrunk = levels / (1 + levels * self.information[end:])
        # The lines and curves enter by Woodbury's identity, with what the walks leave of them.
        deviations = np.sqrt(self.spectrum / self.noise)[:, None]
        curves = (self.design.encoding.knots.basis * deviations).transpose(2, 0, 1).copy()
        left = (curves - _walks(curves * counts, counts, steps)).transpose(1, 2, 0)
        values, vectors = np.linalg.eigh((curves * counts).transpose(1, 0, 2) @ left)
        root = left @ (vectors / np.sqrt(1 + values.clip(0))[:, None])

        def smoothed(scores: Array) -> Array:
            own = scores[:, :end].reshape(len(scores), *counts.shape).copy()
            lines = (own.transpose(1, 0, 2) @ root @ root.mT).transpose(1, 0, 2)
            numbers = (_walks(own, counts, steps) + lines).reshape(len(scores), -1)
            return np.concatenate([numbers, scores[:, end:] * shrunk], axis=1)

        return smoothed

    def solve(self) -> None:
        """Improve the tables by conjugate gradients, with the smoother as the preconditioner.

        The pull of a step follows from the smoother's equation, so the prior is never inverted.
        """
        smoothed = self.smoother()
        # A second round mends what single precision lost, where the mean dwarfs the noise.
        for _ in range(2):
            errors = self.y - self.fitted(self.tables, self.places)
            residual = self.spread(_weighted(self.precisions, errors)) - self.pull
            direction, pull = np.zeros((2, *self.tables.shape))
            size, enough = np.inf, 0.0
            for _ in range(ITERATIONS):
                step = smoothed(residual)
                last, size = size, float(np.vdot(step, residual))
                enough = enough or max(TOLERANCE**2, SINGLE**2 * size)
                if size <= enough:
                    break
                direction = step + size / last * direction
                pull = residual - self.information * step + size / last * pull
                change = self.spread(
                    _weighted(self.precisions, self.fitted(direction, self.places))
                )
                length = size / np.vdot(direction, change := change + pull)
                self.tables += length * direction
                self.pull += length * pull
                residual -= length * change
            if enough == TOLERANCE**2:
                break

    def revise(self) -> bool:
        """Raise the variances of the levels by a step of Fisher scoring. Tells if any rose."""
        if self.levels.max(initial=0) <= FEW_LEVELS:
            return False
        errors = self.y - self.fitted(self.tables, self.places)
        starts = self.starts[self.numbers :]
        weighted, rose = _weighted(self.precisions, errors), False
        penalised = np.vdot(weighted, errors) + np.vdot(self.tables, self.pull)
        scores, noise = self.spread(weighted), float(np.clip(penalised / self.nobs, 1e-6, 1))
        self.pull *= noise / self.noise
        self.noise = noise
        for j in np.flatnonzero(self.levels > FEW_LEVELS):
            span = slice(starts[j], starts[j + 1])
            count = self.information[span]
            left = count / (noise + self.variances[j] * count)  # the information beside the prior's
            excess, size = np.sum((scores[:, span] / noise) ** 2) - left.sum(), np.sum(left**2)
            if excess > CLEAR_GAIN * np.sqrt(2 * size):
                self.variances[j], rose = self.variances[j] + excess / size, True
                self.pull[:, span] = noise / self.variances[j] * self.tables[:, span]
        return rose


@compiled
def _read(tables: Array, starts: IntArray, numbers: int, places: Places) -> Array:
    """For each response and row, the sum of the tables at its places."""
    values = np.zeros((len(tables), len(places)))
    for c in range(len(tables)):
        for i in range(len(places)):
            value = tables[c, -1]
            for j in range(numbers):
                knot = int(entry(places, i, j))
                at, way = j * (KNOTS + 1) + knot, entry(places, i, j) - np.float32(knot)
                value += entry(tables, c, at) * (1 - way) + entry(tables, c, at + 1) * way
            for j in range(numbers, places.shape[1]):
                value += entry(tables, c, starts[np.uint32(j)] + int(entry(places, i, j)))
            values[c, i] = value
    return values


@compiled
def _spread(values: Array, starts: IntArray, numbers: int, places: Places) -> Array:
    """The transpose of `_read`."""
    tables = np.zeros((len(values), starts[-1]))
    for c in range(len(values)):
        constant = 0.0
        for i in range(len(places)):
            value = values[c, i]
            constant += value
            for j in range(numbers):
                knot = int(entry(places, i, j))
                at, part = j * (KNOTS + 1) + knot, value * (entry(places, i, j) - np.float32(knot))
                tables[c, np.uintp(at)] += value - part
                tables[c, np.uintp(at + 1)] += part
            for j in range(numbers, places.shape[1]):
                tables[c, np.uintp(starts[np.uint32(j)] + int(entry(places, i, j)))] += value
        tables[c, -1] = constant
    return tables


@compiled
def _weighted(precisions: Array, values: Array) -> Array:
    """The rows of `values` times the matrix with `precisions` along its diagonal."""
    size = precisions.shape[1]
    weighted, own = np.zeros(values.shape), np.zeros((len(values), size), np.float32)
    for block in range(len(precisions)):
        for c in range(len(values)):
            for i in range(size):
                own[c, i] = values[c, np.uint32(block * size + i)]
        products = multiply(precisions[block], own)
        for c in range(len(values)):
            for i in range(size):
                weighted[c, np.uint32(block * size + i)] = products[c, i]
    return weighted


@compiled
def _walks(scores: Array, counts: Array, steps: Array) -> Array:
    """The posterior means of random walks from anywhere, by an information filter and smoother.

    `counts` and `steps` hold the information at each knot and the variance of each step.
    """
    means, kept = np.zeros(scores.shape), np.zeros(KNOTS)
    for j in range(len(counts)):
        information = counts[j, 0]
        for k in range(KNOTS):
            kept[k] = 1 / (1 + information * steps[j, k])
            information = counts[j, k + 1] + kept[k] * information
        for c in range(len(scores)):
            score = scores[c, j, 0]
            for k in range(KNOTS):
                means[c, j, k] = steps[j, k] * score
                score = scores[c, j, k + 1] + kept[k] * score
            mean = means[c, j, KNOTS] = score / information
            for k in range(KNOTS - 1, -1, -1):
                mean = means[c, j, k] = kept[k] * (mean + means[c, j, k])
    return means
