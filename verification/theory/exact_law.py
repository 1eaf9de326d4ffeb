"""The law of |b + A z|^2 for standard normal z, by inverting its moment generating function."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from errorfloor.core.arrays import Array

STEP = 0.1
# A ray from the saddle point, steep enough for the Gaussian core to decay and tilted enough for
# exp(-s x) to. The trapezoid rule in the log of the distance then converges geometrically.
RAY = np.exp(np.arange(-30, 25, STEP) + 3j * np.pi / 8)


@dataclass(frozen=True)
class GaussianFormLaw:
    """The law of ``constant + sum_j (sqrt(eigenvalues_j) z_j + sqrt(shifts_j))^2``."""

    eigenvalues: Array
    shifts: Array
    constant: float

    @classmethod
    def of(cls, matrix: Array, b: Array) -> "GaussianFormLaw":
        left, singular, _ = np.linalg.svd(matrix, full_matrices=False)
        live = singular > 1e-10 * singular[0]
        shifts = (left[:, live].T @ b) ** 2
        return cls(singular[live] ** 2, shifts, max(float(b @ b - shifts.sum()), 0.0))

    @property
    def mean(self) -> float:
        return float(self.constant + self.eigenvalues.sum() + self.shifts.sum())

    def above(self, x: float) -> float:
        return self._far_tail(x, 1) if x > self.mean else 1 - self._far_tail(x, -1)

    def below(self, x: float) -> float:
        return 1 - self._far_tail(x, 1) if x > self.mean else self._far_tail(x, -1)

    def _far_tail(self, x: float, sign: int) -> float:
        """The tail away from the mean, with small relative error however small it is."""
        top = self.eigenvalues.max()
        x, values, shifts = (x - self.constant) / top, self.eigenvalues / top, self.shifts / top
        if x <= 1e-30:
            return 0.0

        def slope(s: float) -> float:
            room = 1 - 2 * s * values
            return np.sum(values / room + shifts / room**2) - x - 1 / s

        far = 0.5 - 1e-15 if sign > 0 else -(len(values) + 2) / x - shifts @ (1 / values) / x
        saddle = optimize.brentq(slope, sign * 1e-30, far, rtol=1e-8, maxiter=500)
        steps = abs(saddle) * RAY
        s = saddle + steps
        room = 1 - 2 * np.outer(s, values)
        exponent = s * (shifts / room).sum(axis=1) - np.log(room).sum(axis=1) / 2 - s * x
        return float(sign * STEP / np.pi * np.sum(np.exp(exponent) * steps / s).imag)


def indefinite_tail(eigenvalues: Array, x: Array) -> Array:
    """P(sum_j eigenvalues_j z_j^2 > x), to about 1e-10, for eigenvalues of both signs."""

    def right_tail(values: Array, x: Array) -> Array:
        start = 1 / (4 * np.linalg.norm(values))
        s = start * (1 + RAY)
        transform = np.exp(-np.log(1 - 2 * np.outer(s, values)).sum(axis=1) / 2)
        return STEP / np.pi * (np.exp(-np.outer(x, s)) @ (transform * start * RAY / s)).imag

    size = np.abs(x)
    return np.where(x >= 0, right_tail(eigenvalues, size), 1 - right_tail(-eigenvalues, size))
