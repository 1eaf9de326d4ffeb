"""What a fit to some of the columns takes over from the fit to all of them."""

from typing import NamedTuple

import numpy as np

from errorfloor.core.arrays import IntArray
from errorfloor.estimators.kernel.covariance import Covariance
from errorfloor.estimators.kernel.design import Source
from errorfloor.estimators.kernel.parameters import Parameters

NEGLIGIBLE = 0.002  # the variation of the dropped columns, over the noise


class Parent(NamedTuple):
    """Parameters learnt on all columns, and the position among those of each kept one."""

    theta: Parameters
    columns: IntArray

    def bequeath(self, fresh: Parameters) -> tuple[Parameters, float]:
        """A start between the parent's parameters and `fresh`, and the share of `fresh` in it.

        The share grows with what the dropped columns explained. If that is nothing, the two fits
        are the same, and so are their errors.
        """
        old, heir = self.theta, Parameters(fresh.encoding, fresh.vector)
        places = {_key(source, source.column): j for j, source in enumerate(old.encoding.sources)}
        keys = [_key(source, self.columns[source.column]) for source in fresh.encoding.sources]
        if not places.keys() >= set(keys):  # a cycle or a gap that the dropped columns covered
            return fresh, 1.0
        kept, numbers = np.array([places[key] for key in keys], np.intp), len(heir.warps)
        for name in ("scale", "noise", "amplitudes", "correlation", "typical"):
            getattr(heir, name)[...] = getattr(old, name)
        heir.relevance[:], heir.own[:] = old.relevance[kept], old.own[kept]
        for name in ("warps", "blends", "loadings", "noise_waves"):
            getattr(heir, name)[:] = getattr(old, name)[kept[:numbers]]
        heir.noise_levels[:] = old.noise_levels[kept[numbers:] - len(old.warps)]
        lost = np.delete(Covariance(old).variation(), kept).sum() / np.exp(old.scale + old.noise)
        share = float(lost / (lost + 1)) if lost > NEGLIGIBLE else 0.0
        heir.vector += share * (fresh.vector - heir.vector)
        return heir, share


def _key(source: Source, column: int) -> tuple[int, bool, str]:
    return int(column), source.is_flag, f"{source.period or 0:.3g}"
