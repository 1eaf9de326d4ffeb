"""What the tests of any columns of one sample share: its shuffled rows, and their coordinates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from errorfloor.core.sample import Sample
from errorfloor.inference.coordinates import Column, Columns, Coordinate, Levels, Number, Source

LEARNING_ROWS = 4000
MOST_LEVELS = 200
LEVELS_IN_ALL = 600  # shared among the factors that are asked for together


class Pilot:
    """A `sample` whose order is random, and its `first` rows, from which probes are learnt."""

    def __init__(self, sample: Sample) -> None:
        self.sample = replace(sample, x=np.asfortranarray(sample.x))
        self.first = sample.rows(np.arange(min(len(sample), LEARNING_ROWS)))
        self._sources: list[Source] = []
        self._gaps: dict[int, bytes] = {}
        self._columns: dict[tuple[Source, int], Column | None] = {}
        for j, values in enumerate(self.sample.x.T):
            if (gaps := np.isnan(values)).any():
                self._gaps[j] = np.packbits(gaps).tobytes()
            known = values[~gaps][:LEARNING_ROWS]
            self._sources.append(Source(j, float(np.median(known)) if len(known) else 0.0))
        self._has_levels = sample.is_factor & (self.sample.x.max(axis=0) > 1)

    def columns(self, columns: Sequence[int], beside: Sequence[int] = ()) -> Columns:
        """The coordinates, at the first rows, of those `columns` that vary and of their gaps.

        A pattern of gaps belongs to the first column that has it, and those `beside` come first.
        """
        factors = int(self._has_levels[list(columns)].sum())
        most = int(np.clip(LEVELS_IN_ALL // max(factors, 1), 8, MOST_LEVELS))
        owners = {self._gaps.get(j): j for j in [*beside, *columns][::-1]}
        found = {}
        for j in columns:
            flags = [Source(j, is_flag=True)] * (j in self._gaps and owners[self._gaps[j]] == j)
            for source in [self._sources[j], *flags]:
                levels = most if self._has_levels[j] and not source.is_flag else 0
                if (source, levels) not in self._columns:
                    self._columns[source, levels] = self._read(source, levels)
                if (column := self._columns[source, levels]) is not None:
                    found[source] = column
        return found

    def _read(self, source: Source, levels: int) -> Column | None:
        """None for a constant. A column too sparse to vary in the first rows is learnt whole."""
        first = source(self.first.x)
        values = first if np.ptp(first) else source(self.sample.x)
        if not np.ptp(values):
            return None
        coordinate: Coordinate = Levels(values, levels) if levels else Number(values)
        return Column(coordinate, first)
