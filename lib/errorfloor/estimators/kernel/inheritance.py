"""What a fit to some of the columns takes over from the fit to all of them."""

from dataclasses import dataclass

import numpy as np

from errorfloor.core.arrays import IntArray
from errorfloor.estimators.kernel.columns import Source
from errorfloor.estimators.kernel.covariance import Covariance
from errorfloor.estimators.kernel.design import Encoding
from errorfloor.estimators.kernel.parameters import Parameters

NEGLIGIBLE = 0.002  # the variation of the dropped columns, over the noise
REVIVED = -2.0  # the relevance to which idle columns rise


@dataclass(frozen=True)
class Parent:
    """What was learnt on all columns, and the position among those of each kept one."""

    theta: Parameters
    covariance: Covariance
    encoding: Encoding
    columns: IntArray

    @property
    def lost(self) -> float:
        """The variation of the dropped columns over the noise, or 0 if that is negligible."""
        dropped = ~np.isin([source.column for source in self.encoding.sources], self.columns)
        lost = float(self.covariance.variation[dropped].sum() / self.covariance.noise)
        return lost if lost > NEGLIGIBLE else 0.0

    def bequeath(self, fresh: Parameters, encoding: Encoding) -> tuple[Parameters, float]:
        """A start between the parent's parameters and `fresh`, and the share of `fresh` in it.

        The share grows with what the dropped columns explained. If that is nothing, the two fits
        are the same, and so are their errors.
        """
        old, heir = self.theta, Parameters.of(encoding, fresh.vector)
        places = {_key(source, source.column): j for j, source in enumerate(self.encoding.sources)}
        keys = [_key(source, self.columns[source.column]) for source in encoding.sources]
        if not places.keys() >= set(keys):  # a cycle or a gap that the dropped columns covered
            return fresh, 1.0
        kept, numbers = np.array([places[key] for key in keys], np.intp), len(heir.warps)
        for name in ("scale", "noise", "amplitudes", "correlation", "typical"):
            getattr(heir, name)[...] = getattr(old, name)
        heir.relevance[:], heir.own[:] = old.relevance[kept], old.own[kept]
        for name in ("warps", "blends", "loadings", "noise_waves"):
            getattr(heir, name)[:] = getattr(old, name)[kept[:numbers]]
        heir.noise_levels[:] = old.noise_levels[kept[numbers:] - len(old.warps)]
        share = self.lost / (self.lost + 1)
        if share:  # an idle column may have to stand in for a dropped one
            heir.relevance.clip(REVIVED, out=heir.relevance)
        heir.vector[:] += share * (fresh.vector - heir.vector)
        return heir, share


def _key(source: Source, column: int) -> tuple[int, bool, str]:
    return int(column), source.is_flag, f"{source.period or 0:.3g}"
