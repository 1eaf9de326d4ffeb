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

from errorfloor.arrays import Array
from errorfloor.estimators.dependence import Dependence
from errorfloor.estimators.kernel.columns import Columns, row_products
from errorfloor.estimators.kernel.matern import PROFILES, matern

BENDS = 5  # the leading features of every curve, which can also share one weight
DECAYS = (4.0, 16.0)  # rates, per gap, at which serial correlation may die out


@dataclass(frozen=True)
class Jump:
    """The indicator of a box, perhaps times a coordinate: a step in level or in slope."""

    sides: tuple[tuple[int, float, bool], ...]  # (coordinate, threshold, lies above it)
    slope: int | None = None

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
        terms = {(): np.ones(len(coordinates))}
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
        return reduce(row_products, (columns.basis(coordinates, j, self.size) for j in self.members))


Kind = Literal["matern", "scale", "curve", "bends", "lines", "products", "jump", "patch", "shared noise"]
Part = tuple[Kind, int]


@dataclass(frozen=True)
class Prior:
    """Parts of the mean and their weights. A part without a weight is switched off.

    The weight of ("scale", column) is an inverse squared length; all others are variances.
    `directions` adds oblique axes to the metric, one a column; its zeros stay zero.
    """

    columns: Columns
    weights: dict[Part, float] = field(default_factory=dict)
    jumps: tuple[Jump | Boundary, ...] = ()
    patches: tuple[Patch, ...] = ()
    directions: Array | None = None
    noise: float = 1.0

    def having(self, kind: Kind) -> dict[int, float]:
        return {index: w for (own, index), w in self.weights.items() if own == kind}

    def without(self, *kinds: Kind) -> "Prior":
        return replace(self, weights={p: w for p, w in self.weights.items() if p[0] not in kinds})

    def at_least(self, weights: dict[Part, float]) -> "Prior":
        raised = {part: max(w, self.weights.get(part, 0.0)) for part, w in weights.items()}
        return replace(self, weights=self.weights | raised)

    def with_jump(self, jump: Jump | Boundary, weight: float) -> "Prior":
        weights = self.weights | {("jump", len(self.jumps)): weight}
        return replace(self, weights=weights, jumps=(*self.jumps, jump))

    @property
    def active_jumps(self) -> dict[int, Jump | Boundary]:
        return {index: self.jumps[index] for index in self.having("jump")}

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

    def metric(self, coordinates: Array) -> Array:
        """Coordinates in which the Matern kernel is isotropic: upright axes, then oblique ones."""
        scales = self.axis_scales
        upright = coordinates[:, scales > 0] * scales[scales > 0]
        if self.directions is None:
            return upright
        return np.hstack([upright, coordinates[:, : self.columns.numeric] @ self.directions])

    def features(self, x: Array, coordinates: Array) -> tuple[Array, list[Part], Array]:
        """The explicit features, the parts they serve, and a features-by-parts 0/1 matrix."""
        groups = list(self._feature_groups(x, coordinates))
        parts = list(dict.fromkeys(p for _, owners in groups for p in owners if p in self.weights))
        serves = [np.tile([p in owners for p in parts], (f.shape[1], 1)) for f, owners in groups]
        matrix = np.hstack([np.empty((len(x), 0)), *(f for f, _ in groups)])
        return matrix, parts, np.vstack([np.empty((0, len(parts))), *serves])

    def _feature_groups(self, x: Array, coordinates: Array) -> Iterator[tuple[Array, list[Part]]]:
        columns = self.columns
        for column in (*columns.warps, *columns.levels):
            own: Part = ("curve", column)
            if own in self.weights or ("bends", 0) in self.weights:
                count = columns.levels.get(column, BENDS)
                curve = columns.curve(coordinates, column, None if own in self.weights else count)
                yield curve[:, :count], [own, ("bends", 0)]
                yield curve[:, count:], [own]
        if ("lines", 0) in self.weights:
            yield columns.lines(x, coordinates), [("lines", 0)]
        if ("products", 0) in self.weights:
            yield columns.products(coordinates), [("products", 0)]
        for index in self.having("jump"):
            yield self.jumps[index](coordinates)[:, None], [("jump", index)]
        for index, patch in enumerate(self.patches):
            yield patch(columns, coordinates), [("patch", index)]

    def weighted_features(self, x: Array, coordinates: Array) -> Array:
        """The explicit features, scaled so that their coefficients have unit variance."""
        matrix, parts, serves = self.features(x, coordinates)
        return matrix * np.sqrt(serves @ np.array([self.weights[part] for part in parts]))

    @property
    def level(self) -> float:
        """The variance of the constant: so large that the mean's level is as good as free."""
        return 100 + float(self.amplitudes.sum())

    def local_kernel(self, first: Array, second: Array) -> Array:
        """The covariance of the Matern part and the constant, between rows of the metric."""
        if not self.amplitudes.any():
            return np.full((len(first), len(second)), self.level)
        covariance = matern(self.amplitudes, first, second)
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


def noise_shapes(dependence: Dependence) -> int:
    """How many patterns of shared noise are fitted."""
    return 0 if dependence.independent else 1 if dependence.time is None else len(DECAYS)


def noise_shape(dependence: Dependence, index: int) -> Array:
    """One pattern of correlation: a cluster effect, or a first-order autoregression."""
    if dependence.time is None:
        return np.equal.outer(dependence.cluster, dependence.cluster).astype(float)
    return np.exp(-DECAYS[index] * np.abs(np.subtract.outer(dependence.time, dependence.time)))
