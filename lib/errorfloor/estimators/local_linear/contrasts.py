"""The algebra of an estimate y'By = |Ay|^2 whose rows of A are contrasts.

Rows of the data with equal features form a *site*. A contrast gives the same weight to all rows of
a site, apart from its own row, so B is a sparse matrix on the site means plus a multiple of the
identity within each site. Nothing here grows with the square of a site's size, except `matrix`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from errorfloor.core.arrays import Array, IntArray
from errorfloor.core.ordering import membership

MAX_ENTRIES = 200_000_000


@dataclass(frozen=True)
class Contrasts:
    """Unit contrasts, one for each row of some of the sites.

    The contrast of row i at site s is ``own[s] * y[i] - fit[s] @ (sums of y by site)``.

    Attributes
    ----------
    site : ndarray of int, shape (n,)
    own : ndarray, shape (sites,)
        Zero for a site without contrasts.
    fit : sparse array, shape (sites, sites)
    """

    site: IntArray
    own: Array
    fit: sparse.csr_array

    @cached_property
    def kept(self) -> IntArray:
        """The row of each contrast."""
        return np.flatnonzero(self.own[self.site])

    def residuals(self, responses: Array) -> Array:
        """The contrasts of each column of `responses`; zero for a row that has none."""
        # Contrasts cancel constants, but only to rounding.
        centred = responses - np.median(responses, axis=0)
        fitted = self.fit @ (self._members @ centred)
        return self.own[self.site, None] * centred - fitted[self.site]

    def floors(self, responses: Array) -> Array:
        """y'By for each column y of `responses`."""
        return np.sum(self.residuals(responses) ** 2, axis=0) / len(self.kept)

    def apply(self, responses: Array) -> Array:
        """By for each column y of `responses`."""
        residuals = self.residuals(responses)
        spread = self.fit.T @ (self._members @ residuals)
        return (self.own[self.site, None] * residuals - spread[self.site]) / len(self.kept)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """A, with one row a contrast and tr A'A = 1."""
        entries = self._counts @ ((self.fit != 0) @ self._counts)
        if entries > MAX_ENTRIES:
            raise ValueError(
                f"So many rows share their features that the contrast matrix has {entries:.2g} "
                "entries. Use trace_b2, norm_b, diagonal or floors(), which do not need it."
            )
        own = sparse.diags_array(self.own[self.site], format="csr")[self.kept]
        fitted = self.fit[self.site[self.kept]] @ self._members
        return sparse.csr_array((own - fitted) / np.sqrt(len(self.kept)))

    @cached_property
    def diagonal(self) -> Array:
        """The diagonal of B."""
        return self._site_diagonal[self.site]

    def off_diagonal_sums(self, power: int) -> Array:
        """For each row j, the sum over k != j of B[j, k] ** power."""
        counts, between = self._counts, self._between
        across = between - sparse.diags_array(between.diagonal())
        among = between.diagonal() - self._within / counts
        return (across.power(power) @ counts + (counts - 1) * among**power)[self.site]

    @cached_property
    def off_diagonal_squares(self) -> Array:
        """For each row j, the sum over k != j of B[j, k] ** 2."""
        return self.off_diagonal_sums(2)

    @cached_property
    def trace_b2(self) -> float:
        """tr B^2."""
        return float(np.sum(self.diagonal**2 + self.off_diagonal_squares))

    @property
    def spectrum(self) -> tuple[sparse.csr_array, Array, Array]:
        """B as it acts on the site means, and its other eigenvalues with their multiplicities."""
        root = sparse.diags_array(np.sqrt(self._counts))
        values, which = np.unique(self._within, return_inverse=True)
        on_means = sparse.csr_array(root @ self._between @ root)
        return on_means, values, membership(which, len(values)) @ (self._counts - 1)

    @cached_property
    def norm_b(self) -> float:
        """The largest eigenvalue of B."""
        on_means = self.spectrum[0]
        within = float(self._within.max())
        if len(self.own) <= 200:
            return max(within, float(np.linalg.eigvalsh(on_means.toarray())[-1]))
        # The shift keeps the iteration going where the means take no part in any contrast.
        shift = 1 / len(self.kept)
        shifted = on_means + shift * sparse.eye_array(len(self.own))
        start = np.random.default_rng(0).standard_normal(len(self.own))
        # On a long grid the top eigenvalues crowd together, and more digits would take hours.
        tolerance = 1e-10 if len(self.own) <= 2000 else 1e-4
        (largest,) = eigsh(shifted, 1, v0=start, tol=tolerance, return_eigenvectors=False)
        return max(within, float(largest) - shift)

    @cached_property
    def _members(self) -> sparse.csc_array:
        return membership(self.site, len(self.own))

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self.site).astype(float)

    @cached_property
    def _within(self) -> Array:
        """The eigenvalue of B on the deviations from each site's mean."""
        return np.where(self._counts > 1, self.own**2 / len(self.kept), 0.0)

    @cached_property
    def _between(self) -> sparse.csr_array:
        """The entries, by site, of the part of B that acts on the site means."""
        mean_contrast = sparse.diags_array(self.own / self._counts) - self.fit
        weight = sparse.diags_array(self._counts / len(self.kept))
        return sparse.csr_array(mean_contrast.T @ weight @ mean_contrast)

    @property
    def _site_diagonal(self) -> Array:
        return self._between.diagonal() + self._within * (1 - 1 / self._counts)
