"""The additive part of the mean, fitted across blocks, which would each have to pay for it anew."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.covariance import Block, Covariance
from errorfloor.estimators.kernel.design import Design
from errorfloor.estimators.kernel.linalg import invert
from errorfloor.estimators.kernel.parameters import ADDITIVE

ITERATIONS = 50
TOLERANCE = 0.03  # of the error of all coefficients together, in standard errors


def additive_mean(
    covariance: Covariance, design: Design, train: list[IntArray], rows: IntArray
) -> Array:
    """At `rows`, the posterior mean of the additive part given the blocks `train`.

    It is a ridge regression on tables at the knots and levels, by generalised least squares under
    the rest of the covariance.
    """
    blocks = (Block(covariance, design, some) for some in train)
    precisions = [invert(b.signal(additive=False), b.noise).astype(np.float32) for b in blocks]
    known = np.concatenate(train)
    edges = np.cumsum([len(some) for some in train])[:-1]

    def weighted(values: Array) -> Array:
        parts = zip(precisions, np.split(values.astype(np.float32), edges), strict=True)
        return np.concatenate([precision @ part for precision, part in parts])

    roots, lookup = _roots(covariance, design), _lookup(design, known)
    diagonal = lookup.T @ np.concatenate([precision.diagonal() for precision in precisions])
    ends = np.cumsum([root.shape[0] for root in roots])[:-1]
    inverses = [*map(_rough_inverse, roots, np.split(diagonal, ends))]
    root, rough = sparse.block_diag(roots, "csr"), sparse.block_diag(inverses, "csr")
    normal = LinearOperator(
        rough.shape, lambda c: c + root.T @ (lookup.T @ weighted(lookup @ (root @ c))), dtype=float
    )
    coefficients = np.zeros(rough.shape[0])
    # A second round mends what single precision lost, where the mean dwarfs the noise.
    for _ in range(2):
        left = design.y[known] - lookup @ (root @ coefficients)
        target = root.T @ (lookup.T @ weighted(left)) - coefficients
        tolerance = max(TOLERANCE / np.sqrt(target @ rough @ target + 1e-300), 1e-5)
        coefficients += cg(normal, target, rtol=tolerance, maxiter=ITERATIONS // 2, M=rough)[0]
    return _lookup(design, rows) @ (root @ coefficients)


def _sizes(design: Design) -> list[int]:
    """The length of each table: the constant's, the numbers' and the factors'."""
    knots = [len(number.knots) + 1 for number in design.encoding.numbers]
    return [1, *knots, *(design.codes.max(axis=1).astype(np.intp) + 1)]


def _roots(covariance: Covariance, design: Design) -> list[sparse.csr_array]:
    """For each table, the matrix that turns standard normal coefficients into its entries."""
    rates, roots = covariance.weights[:, ADDITIVE], [sparse.csr_array([[1.0]])]
    for j, size in enumerate(_sizes(design)[1:]):
        if j >= covariance.numbers:
            roots.append(sparse.eye_array(size, format="csr") * np.sqrt(rates[j]))
            continue
        walk = np.tri(size, size - 2, -1) * np.sqrt(2 * rates[j] * covariance.steps[j, : size - 2])
        curves = design.encoding.basis[j, :, :size].T * np.sqrt(covariance.spectrum[j])
        roots.append(sparse.csr_array(np.hstack([walk - walk.mean(axis=0), curves])))
    return roots


def _lookup(design: Design, rows: IntArray) -> sparse.csr_array:
    """The matrix that reads all tables at `rows`, and adds up their values."""
    places, sizes = design.places[:, rows], _sizes(design)
    starts, knots = np.cumsum(sizes)[:-1, None], np.floor(places)
    below = np.vstack([knots, design.codes[:, rows]]) + starts
    entries = np.vstack([np.zeros(len(rows)), below, below[: len(places)] + 1]).astype(np.int32)
    weights = np.ones(entries.shape)
    weights[1 : 1 + len(places)], weights[1 + len(below) :] = 1 + knots - places, places - knots
    pointers = len(entries) * np.arange(len(rows) + 1)
    return sparse.csr_array(
        (weights.T.ravel(), entries.T.ravel(), pointers), (len(rows), sum(sizes))
    )


def _rough_inverse(root: sparse.csr_array, information: Array) -> sparse.csr_array:
    """The inverse of one table's normal equations, were its rows independent."""
    if root.shape[0] == root.shape[1]:
        return sparse.diags_array(1 / (1 + information * root.diagonal() ** 2), format="csr")
    dense = root.toarray()
    return sparse.csr_array(invert(dense.T * information @ dense, np.ones(dense.shape[1])))
