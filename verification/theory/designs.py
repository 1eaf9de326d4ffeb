"""Small designs, the library's fits on them, and the same contrasts in exact arithmetic."""

from collections.abc import Sequence
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from errorfloor.bounds import QuadraticForm
from errorfloor.core.arrays import Array
from errorfloor.core.sample import Sample
from errorfloor.estimators.local_linear import LocalLinearEstimate, fit_local_linear
from errorfloor.estimators.partition import fit_partition

Point = Sequence[Any]

SEVEN_POINTS = [(0, 0), (2, 0), (0, 3), (3, 2), (5, 1), (1, 5), (6, 5)]
LINE = np.arange(1, 101)[:, None] / 100


def lattice(side: int, dim: int) -> list[Point]:
    return list(product(range(side), repeat=dim))


def local_linear(
    x: ArrayLike, bandwidth: str = "variable", standardize: bool = False
) -> LocalLinearEstimate:
    """The library's fit of a zero response; its `floors` then takes any other."""
    x = np.asarray(x, dtype=float)
    sample = Sample.numeric(np.zeros(len(x)), x)
    return fit_local_linear(
        sample, bandwidth=bandwidth, share=0.5, standardize=standardize, n_jobs=1
    )


def floor_of(fit: LocalLinearEstimate, response: ArrayLike) -> float:
    return float(fit.floors(np.asarray(response, dtype=float).reshape(-1, 1))[0])


def results_of(fit: LocalLinearEstimate, x: Array) -> Any:
    """As much of a results object as `bounds` reads."""
    model = SimpleNamespace(sample=Sample.numeric(np.zeros(len(x)), x))
    return SimpleNamespace(estimate=fit, model=model)


def form_of(fit: LocalLinearEstimate, x: Array, curvature: float) -> QuadraticForm:
    return QuadraticForm.from_fit(results_of(fit, x), curvature)


def paired_differences(pairs: int) -> QuadraticForm:
    """The mean of (y_1 - y_2)^2 / 2 over disjoint pairs of rows."""
    entry = np.full(2 * pairs, 1 / (2 * pairs))
    return QuadraticForm(1 / pairs, entry, entry**2, 0.0, "a zero mean")


def exact_squared_error(fit: LocalLinearEstimate, mean: Array) -> float:
    """|b|^4 + 4 |A'b|^2 + S^2, the mean squared error under standard normal noise."""
    pull = fit.contrasts.T @ (fit.contrasts @ mean)
    return floor_of(fit, mean) ** 2 + 4 * pull @ pull + 2 * fit.trace_b2


def split_estimate(
    train: tuple[Array, Array],
    evaluation: tuple[Array, Array],
    cell_size: float | None = None,
    estimate: str = "split",
    k: int | None = None,
) -> Any:
    """The library's fit of Györfi and Walk's estimate, as published. Each half is (x, y)."""
    x, y = (np.concatenate(parts) for parts in zip(train, evaluation, strict=True))
    return fit_partition(
        Sample.numeric(y, x),
        cell_size=cell_size,
        train=np.arange(len(y)) < len(train[1]),
        symmetric=False,
        standardize=False,
        estimate=estimate,
        k=k,
    )


def distance2(first: Point, second: Point) -> Any:
    return sum((a - b) ** 2 for a, b in zip(first, second, strict=True))


def ball(points: Sequence[Point], centre: int, radius2: int) -> list[int]:
    return [j for j, point in enumerate(points) if distance2(point, points[centre]) <= radius2]


def basis(points: Sequence[Point], origin: Point) -> sp.Matrix:
    return sp.Matrix([[1, *(a - b for a, b in zip(p, origin, strict=True))] for p in points])


def usable_radius2(points: Sequence[Point], centre: int, *, interpolate: bool = False) -> int:
    """The least squared radius at which the other points, or all if `interpolate`, fix a plane."""

    def usable(radius2: int) -> bool:
        inside = [points[j] for j in ball(points, centre, radius2) if interpolate or j != centre]
        return basis(inside, points[centre]).to_DM().rank() > len(points[centre])

    return next(filter(usable, sorted({distance2(p, points[centre]) for p in points} - {0})))


def exact_weights(points: Sequence[Point], centre: int, radius2: int) -> sp.Matrix:
    """The row (a_ij) that gives the local linear fit at one point."""
    inside = ball(points, centre, radius2)
    z = basis([points[j] for j in inside], points[centre])
    local = dict(zip(inside, (z.T * z).inv()[0, :] * z.T, strict=True))
    return sp.Matrix([[local.get(j, 0) for j in range(len(points))]])


def exact_contrast(points: Sequence[Point], centre: int, radius2: int) -> sp.Matrix:
    """The row (c_ij): the weights, less 1 at the centre."""
    contrast = exact_weights(points, centre, radius2)
    contrast[centre] -= 1
    return contrast
