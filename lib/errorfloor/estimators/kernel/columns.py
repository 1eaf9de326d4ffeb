"""How one column is read: as places between knots, or as codes of levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from errorfloor.core.arrays import Array, IntArray
from errorfloor.estimators.kernel.simd import compiled

KNOTS = 257
WAVES = 6
FUNCTIONS = 3 + WAVES
# A level has a noise variance of its own if it is among the commonest and has enough rows.
NOISE_LEVELS = 32
LEVEL_ROWS = 40

Places = NDArray[np.float32]


class Source(NamedTuple):
    """A column of the sample, or the flag of its gaps, or its phase in a cycle."""

    column: int
    is_flag: bool = False
    period: float | None = None

    def read(self, x: Array, rows: IntArray) -> Array:
        values = x[:, self.column][rows]
        if self.is_flag:
            return np.isnan(values).astype(float)
        # The offset keeps a lattice away from the point where the phase wraps.
        return values if self.period is None else np.round((values / self.period + 1e-4) % 1, 7)


@dataclass(frozen=True)
class Factor:
    """A factor whose levels are numbered by falling count, and then by their first row."""

    numbers: IntArray
    shares: Array  # of the rows, for each level with a noise of its own and then for the rest

    @classmethod
    def of(cls, values: Array) -> "Factor":
        codes = values.astype(np.intp)
        counts = np.bincount(codes)
        first = np.zeros(len(counts), np.intp)
        first[codes[::-1]] = np.arange(len(codes))[::-1]
        order = np.lexsort([first, -counts])
        common = min(np.count_nonzero(counts >= LEVEL_ROWS), NOISE_LEVELS - 1)
        shares = np.append(counts[order[:common]], counts[order[common:]].sum()) / len(codes)
        return cls(np.argsort(order), shares)

    def __call__(self, values: Array) -> Places:
        """The number of each row's level. One that is new to the factor keeps its code."""
        codes = values.astype(np.intp)
        numbers = np.append(self.numbers, np.arange(len(self.numbers), codes.max() + 1))
        return numbers.astype(np.float32)[codes]


@dataclass(frozen=True)
class Number:
    """A numeric column, with knots at its quantiles. A factor of two levels counts as one."""

    unit: float
    fill: float
    knots: Array
    ranks: Array
    labels: Factor | None = None

    @classmethod
    def of(cls, values: Array, labels: Factor | None = None) -> "Number":
        seen = np.sort(values if labels is None else labels(values).astype(float))
        seen = seen[: np.searchsorted(seen, np.nan)] if seen[0] == seen[0] else np.zeros(1)
        unit, half = float(max(-seen[0], seen[-1])) or 1.0, len(seen) // 2
        seen /= unit
        fill = float(seen[half] + seen[(len(seen) - 1) // 2]) / 2
        ordered = np.concatenate([seen[:half], np.full(len(values) - len(seen), fill), seen[half:]])
        is_new = np.append(True, ordered[1:] > ordered[:-1])
        spaced = np.linspace(0, len(ordered) - 1, KNOTS).astype(np.intp)
        knots = np.unique(ordered[spaced]) if np.count_nonzero(is_new) > KNOTS else ordered[is_new]
        ends = np.searchsorted(ordered, knots), np.searchsorted(ordered, knots, "right")
        return cls(unit, fill, knots, np.add(*ends) / (2 * len(ordered)), labels)

    def __call__(self, values: Array) -> Places:
        """The place of each row: the number of the knot below it, plus the way to the next."""
        values = (values if self.labels is None else self.labels(values).astype(float)) / self.unit
        values[np.isnan(values)] = self.fill
        values.clip(self.knots[0], self.knots[-1], out=values)
        return _places(values, np.append(self.knots, np.full(2 * KNOTS - len(self.knots), 1e300)))

    @cached_property
    def basis(self) -> Array:
        """At each knot: the value, its gaps to the evened-out value and to the rank, and waves."""
        weights = np.diff(np.concatenate([[0], (self.ranks[1:] + self.ranks[:-1]) / 2, [1]]))

        def standardised(values: Array) -> Array:
            values = values - weights @ values
            return values / np.sqrt(weights @ values**2)

        low, middle, high = np.interp([0.01, 0.5, 0.99], self.ranks, self.knots)
        inner = self.knots.clip(low, high) - middle
        scaled = (self.knots - middle) / (np.sqrt(weights @ inner**2) or np.ptp(self.knots))
        # Far outliers are pulled in by a logarithm, so that they do not set the scale.
        near = scaled.clip(-8, 8)
        value = standardised(near + np.arcsinh(scaled - near))
        evened = standardised(np.arcsinh(scaled / 1.5))
        waves = 2**0.5 * np.cos(np.pi * np.outer(self.ranks, np.arange(1, WAVES + 1)))
        return padded(
            np.column_stack([value, evened - value, standardised(self.ranks) - evened, waves])
        )


def padded(values: Array) -> Array:
    """Values at the knots, with the last repeated up to one more than the most knots."""
    return values[np.minimum(np.arange(KNOTS + 1), len(values) - 1)]


@compiled
def _places(values: Array, knots: Array) -> Places:
    """`np.interp` by a search without branches, for knots that are padded with huge numbers."""
    places = np.zeros(len(values), np.float32)
    for i in range(len(values)):
        k = 0
        for power in range(8, -1, -1):
            k += (knots[k + (1 << power)] <= values[i]) << power
        places[i] = k + (values[i] - knots[k]) / (knots[k + 1] - knots[k])
    return places
