"""The learnt description of the mean: a Gaussian process prior, in units of the noise variance.

Its covariance adds a Matern kernel in a learnt metric to explicit features: a curve for each
column, straight lines, products of pairs and jumps.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np

from errorfloor.core.arrays import Array
from errorfloor.core.dependence import Dependence
from errorfloor.estimators.kernel.columns import Columns, row_products, side_by_side
from errorfloor.estimators.kernel.matern import PROFILES, ROUGH, matern

BENDS = 7  # the leading features of every curve, which can also share one weight
CURVE_SIZE = 14
# Variances of a curve's features. Its own fall like a cubic spline's; the shared ones stay level.
SPECTRA = np.array([[1, 1, *(4 / np.arange(2, CURVE_SIZE) ** 4)], np.arange(CURVE_SIZE) < BENDS])
DECAYS = (4.0, 16.0)  # rates, per gap, at which serial correlation may die out


@dataclass(frozen=True)
class Jump:
    """The indicator of a box, perhaps times a coordinate: a step in level or in slope."""

    sides: tuple[tuple[int, float, bool], ...]  # (coordinate, threshold, lies above it)
    slope: int | None = None

    @property
    def positions(self) -> tuple[int, ...]:
        return tuple(side[0] for side in self.sides) + (() if self.slope is None else (self.slope,))

    def __call__(self, coordinates: Array) -> Array:
        value = np.ones(len(coordinates)) if self.slope is None else coordinates[:, self.slope]
        for position, threshold, above in self.sides:
            value = value * ((coordinates[:, position] > threshold) == above)
        return value


@dataclass(frozen=True)
class Boundary:
    """A step along a curve or surface: tanh of a polynomial in a few coordinates."""

    positions: tuple[int, ...]
    degree: int
    coefficients: Array

    def basis(self, coordinates: Array) -> Array:
        axes = [coordinates[:, position] / 2 for position in self.positions]
        terms: dict[tuple[int, ...], Array] = {(): np.ones(len(coordinates))}
        for degree in range(1, self.degree + 1):
            for factors in combinations_with_replacement(range(len(axes)), degree):
                terms[factors] = terms[factors[:-1]] * axes[factors[-1]]
        return np.column_stack(list(terms.values()))

    def __call__(self, coordinates: Array) -> Array:
        return np.tanh(self.basis(coordinates) @ self.coefficients) / 2


@dataclass(frozen=True)
class Patch:
    """A basis for any smooth function of a few columns."""

    members: tuple[int, ...]
    size: int  # functions of each column

    def __call__(self, columns: Columns, coordinates: Array) -> Array:
        return reduce(
            row_products, (columns.basis(coordinates, j, self.size) for j in self.members)
        )


Kind = Literal[
    "matern", "scale", "curve", "bends", "lines", "products", "jump", "patch", "shared noise"
]
Part = tuple[Kind, int]


@dataclass(frozen=True)
class Prior:
    """Parts of the mean and their weights. A part without a weight is switched off.

    The weight of ("scale", column) is an inverse squared length; all others are variances.
    `directions` adds oblique axes to the metric, one a column; its zeros stay zero.
    `overlooked` is the log likelihood, beyond chance, that a richer prior had and was refused for.
    """

    columns: Columns
    weights: dict[Part, float] = field(default_factory=dict)
    jumps: tuple[Jump | Boundary, ...] = ()
    patches: tuple[Patch, ...] = ()
    directions: Array | None = None
    noise: float = 1.0
    overlooked: float = 0.0

    def having(self, kind: Kind) -> dict[int, float]:
        return {index: w for (own, index), w in self.weights.items() if own == kind}

    def without(self, *kinds: Kind) -> "Prior":
        return replace(self, weights={p: w for p, w in self.weights.items() if p[0] not in kinds})

    def at_least(self, weights: dict[Part, float]) -> "Prior":
        raised = {part: max(w, self.weights.get(part, 0.0)) for part, w in weights.items()}
        return replace(self, weights=self.weights | raised)

    def with_jump(self, jump: Jump | Boundary, weight: float) -> "Prior":
        return replace(
            self.at_least({("jump", len(self.jumps)): weight}), jumps=(*self.jumps, jump)
        )

    def with_patch(self, patch: Patch) -> "Prior":
        switched_on = self.at_least({("patch", len(self.patches)): 1.0})
        return replace(switched_on, patches=(*self.patches, patch))

    @property
    def active_jumps(self) -> dict[int, Jump | Boundary]:
        return {index: self.jumps[index] for index in self.having("jump")}

    @property
    def cuts(self) -> set[tuple[int, float]]:
        """The coordinates and thresholds of the boxes' sides. Nested boxes share theirs."""
        boxes = (jump for jump in self.active_jumps.values() if isinstance(jump, Jump))
        return {side[:2] for box in boxes for side in box.sides}

    @property
    def boundaries(self) -> dict[int, Boundary]:
        return {k: jump for k, jump in self.active_jumps.items() if isinstance(jump, Boundary)}

    def without_boundaries(self) -> "Prior":
        dropped = {("jump", index) for index in self.boundaries}
        return replace(self, weights={p: w for p, w in self.weights.items() if p not in dropped})

    @property
    def amplitudes(self) -> Array:
        return np.array([self.weights.get(("matern", k), 0.0) for k in range(len(PROFILES))])

    @property
    def axis_scales(self) -> Array:
        scales = self.having("scale")
        return np.sqrt([scales.get(column, 0.0) for column in self.columns.owner.tolist()])

    @property
    def stretch(self) -> Array:
        """The metric on the numeric coordinates, as a matrix."""
        upright = np.diag(self.axis_scales[: self.columns.numeric] ** 2)
        return upright if self.directions is None else upright + self.directions @ self.directions.T

    def relevance(self, columns: int) -> Array:
        """A rough score of each column's part in the mean."""
        scores = np.zeros(columns)
        scores[list(self.columns.warps)] = self.stretch.diagonal()
        for kind in ("scale", "curve"):
            for column, weight in self.having(kind).items():
                scores[column] += weight
        for index, jump in self.active_jumps.items():
            scores[self.columns.owner[list(jump.positions)]] += self.weights["jump", index]
        for patch in self.patches:
            scores[list(patch.members)] += 0.01
        return scores

    def metric(self, coordinates: Array) -> Array:
        """Coordinates in which the Matern kernel is isotropic: upright axes, then oblique ones."""
        scales = self.axis_scales
        upright = coordinates[:, scales > 0] * scales[scales > 0]
        if self.directions is None:
            return upright
        return np.hstack([upright, coordinates[:, : self.columns.numeric] @ self.directions])

    def features(self, x: Array, coordinates: Array) -> tuple[Array, Array]:
        """The explicit features, and the variance that each weight lends to each of them."""
        groups = list(self._feature_groups(x, coordinates))
        features = side_by_side([values for values, _ in groups], len(x))
        serves, place, start = np.zeros((len(features.T), len(self.weights))), list(self.weights), 0
        for values, variances in groups:
            for part in variances.keys() & self.weights.keys():
                serves[start : start + len(values.T), place.index(part)] = variances[part]
            start += len(values.T)
        return features, serves

    def _feature_groups(
        self, x: Array, coordinates: Array
    ) -> Iterator[tuple[Array, dict[Part, Array | float]]]:
        columns = self.columns
        for column in (*columns.warps, *columns.levels):
            if ("curve", column) in self.weights or ("bends", 0) in self.weights:
                size = CURVE_SIZE if ("curve", column) in self.weights else BENDS
                curve = columns.curve(coordinates, column, size)
                own, shared = (1.0, 1.0) if column in columns.levels else SPECTRA[:, : len(curve.T)]
                yield curve, {("curve", column): own, ("bends", 0): shared}
        if ("lines", 0) in self.weights:
            yield columns.lines(x, coordinates), {("lines", 0): 1.0}
        if ("products", 0) in self.weights:
            yield columns.products(coordinates), {("products", 0): 1.0}
        for index, jump in self.active_jumps.items():
            yield jump(coordinates)[:, None], {("jump", index): 1.0}
        for index, patch in enumerate(self.patches):
            yield patch(columns, coordinates), {("patch", index): 1.0}

    def weighted_features(self, x: Array, coordinates: Array) -> Array:
        """The explicit features, scaled so that their coefficients have unit variance."""
        matrix, serves = self.features(x, coordinates)
        matrix *= np.sqrt(serves @ np.array([*self.weights.values()]))
        return matrix

    @property
    def level(self) -> float:
        """The variance of the constant: so large that the mean's level is as good as free."""
        return 10 + float(self.amplitudes.sum()) / 2

    def largest_variance(self, weighted_features: Array) -> float:
        """A bound that sets the precision needed. The rough part magnifies rounding near 0."""
        explicit = np.einsum("ij,ij->i", weighted_features, weighted_features).max()
        return self.level + self.amplitudes.sum() + 1000 * self.amplitudes[ROUGH] + explicit

    def local_kernel(self, first: Array, second: Array, dtype: type) -> Array:
        """The covariance of the Matern part and the constant, between rows of the metric."""
        if not self.amplitudes.any():
            return np.full((*first.shape[:-1], second.shape[-2]), self.level, dtype)
        covariance = matern(self.amplitudes, first, second, dtype)
        covariance += self.level
        return covariance

    def noise_correlation(self, dependence: Dependence) -> Array:
        """The correlation matrix of the noise of dependent rows."""
        assert dependence.cluster is not None
        shared = (w * noise_shape(dependence, k) for k, w in self.having("shared noise").items())
        return sum(shared, np.eye(len(dependence.cluster))) / self.total_noise

    @property
    def total_noise(self) -> float:
        return 1 + sum(self.having("shared noise").values())


def starting_noise(dependence: Dependence) -> dict[Part, float]:
    """A first guess at the weight of each pattern of shared noise."""
    guesses = [] if dependence.independent else [1.0] if dependence.time is None else [2.0, 4.0]
    return {("shared noise", k): weight for k, weight in enumerate(guesses)}


def noise_shape(dependence: Dependence, index: int) -> Array:
    """One pattern of correlation: a cluster effect, or a first-order autoregression."""
    if dependence.time is None:
        assert dependence.cluster is not None
        return np.equal.outer(dependence.cluster, dependence.cluster).astype(float)
    return np.exp(-DECAYS[index] * np.abs(np.subtract.outer(dependence.time, dependence.time)))
