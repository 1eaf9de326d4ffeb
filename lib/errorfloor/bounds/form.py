"""The few numbers of a quadratic estimate |A y|^2 that its deviation bounds depend on."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from errorfloor.bounds import arguments
from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.sample import Sample

Units = Literal["original", "standardized"]

# How much of a column may survive the contrasts, relative to its size, and count as rounding.
ROUNDING = 2 * np.finfo(float).eps


@dataclass(frozen=True)
class QuadraticForm:
    """The estimate y'By with B = A'A. Build one with `from_fit` or `from_matrix`.

    Attributes
    ----------
    norm_b : float
        The spectral norm of B.
    diagonal, off_diagonal_squares : ndarray, shape (n,)
        For each row of B, its diagonal entry and the sum of the squares of the others.
    bias : float
        An upper bound on |A m|^2 for the mean m, given `assumption`: Spokoiny's Delta^2.
    assumption : str
    """

    norm_b: float
    diagonal: Array
    off_diagonal_squares: Array
    bias: float
    assumption: str

    @property
    def spread(self) -> float:
        """Spokoiny's S = sqrt(2 tr B^2), the standard deviation under standard normal y."""
        return math.sqrt(2 * (self.diagonal @ self.diagonal + self.off_diagonal_squares.sum()))

    @classmethod
    def from_matrix(cls, matrix: ArrayLike, bias: float = 0.0) -> "QuadraticForm":
        """The form |b + A noise|^2, for a dense or sparse `matrix` A and |b|^2 at most `bias`.

        The shorter side of A must suit a dense eigensolver.
        """
        a, bias = arguments.matrix("matrix", matrix), arguments.at_least("bias", bias)
        b = a.T @ a
        diagonal = b.diagonal()
        if not 1e-100 < diagonal.sum() < 1e100:
            raise ValueError(
                f"The squared entries of matrix sum to {diagonal.sum():g}. Rescale it: "
                "an estimate of the variance has a sum of 1."
            )
        smaller = b if a.shape[1] <= a.shape[0] else a @ a.T
        norm_b = float(np.linalg.eigvalsh(smaller.toarray())[-1])
        others = (b - sparse.diags_array(diagonal)).power(2).sum(axis=1)
        return cls(norm_b, diagonal, others, bias, f"the mean adds at most {bias:.6g} to the form")

    @classmethod
    def from_fit(
        cls, results: Any, curvature: float, *, units: Units = "original"
    ) -> "QuadraticForm":
        """The form of a `LocalLinear` fit, for means of bounded curvature.

        Parameters
        ----------
        results : results object
            What ``LocalLinear(y, X).fit()`` returns. Rows must be independent, columns numeric.
        curvature : float
            L such that the Hessian norm of the mean is at most 2L on the convex hull of the rows.
            The mean is a function of the columns that the model kept: a repeated one counts once.
        units : {"original", "standardized"}
            The coordinates of that Hessian: the model's columns as they are, or each divided by
            its standard deviation (ddof 0). The response keeps its units. Whether the *fit*
            standardised the columns has no bearing on this.

        Returns
        -------
        QuadraticForm
        """
        curvature = arguments.curvature(curvature)
        estimate, sample = _local_linear_parts(results)
        x, smoothness = in_units(sample.x, curvature, units)
        bias = curvature**2 * taylor_bias(estimate.contrasts, x, estimate.kept)
        entries = estimate.diagonal, estimate.off_diagonal_squares
        return cls(estimate.norm_b, *entries, bias, f"{smoothness}; the data cannot confirm this")


def in_units(x: Array, curvature: float, units: Units) -> tuple[Array, str]:
    """The columns in the coordinates of the curvature bound, and that bound in words."""
    arguments.option("units", units, Units)
    columns = "in their own units" if units == "original" else "scaled to unit variance"
    if units == "standardized":
        x = x / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
    bound = f"the Hessian norm of the mean is at most 2L = {2 * curvature:.6g}"
    return x, f"{bound}, with the columns {columns} and the response in its own"


def _local_linear_parts(results: Any) -> tuple[Any, Sample]:
    estimate = getattr(results, "estimate", None)
    if not hasattr(estimate, "curvature_bias"):
        raise TypeError(
            "This bound needs local linear contrasts, which do not depend on the response. "
            "Pass the result of LocalLinear(y, X).fit()."
        )
    sample: Sample = results.model.sample
    if not sample.dependence.independent:
        raise ValueError(
            "The finite-sample bounds assume independent rows, but this fit has groups, time or "
            "rows that share noise. Use results.conf_int(), which allows for them."
        )
    if np.isnan(sample.x).any():
        raise ValueError("A curvature bound needs complete rows. Fit with missing='drop'.")
    if sample.is_factor.any():
        raise ValueError(
            "A curvature bound says nothing about jumps between the levels of a factor. "
            "Fit each level apart, or pass the factor as numeric indicator columns."
        )
    return estimate, sample


def taylor_bias(contrasts: sparse.sparray, x: Array, centres: IntArray) -> float:
    """A bound on |A m|^2 / L^2, where L is measured in the coordinates `x`.

    A contrast cancels the tangent plane at its centre, and what is left at a row is at most L
    times its squared distance. That holds in any coordinates, whichever chose the neighbours.
    Spokoiny's Delta^2 puts the bandwidth for each distance, so this is never larger.
    """
    entries = sparse.coo_array(contrasts)
    contrast, row = entries.coords

    def per_contrast(terms: Array) -> Array:
        return np.asarray(np.bincount(contrast, terms, len(centres)), dtype=float)

    distances2 = np.zeros(entries.nnz)
    for column in x.T:
        offsets = column[row] - column[centres[contrast]]
        distances2 += offsets**2
        # Slopes have no bound, so nothing beyond the rounding of the column itself may be left.
        size = np.abs(entries.data) * (np.abs(column[row]) + np.median(np.abs(column)))
        left = np.linalg.norm(per_contrast(entries.data * offsets))
        if left > ROUNDING * np.linalg.norm(per_contrast(size)):
            raise ValueError(
                "The fit's contrasts do not cancel every column, so curvature alone cannot bound "
                "its bias. Drop columns that are nearly collinear and fit again."
            )
    return float(np.sum(per_contrast(np.abs(entries.data) * distances2) ** 2))
