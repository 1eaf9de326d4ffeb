"""What the reports read from results: records and frames, which the results compute."""

from typing import Any, Protocol

import pandas as pd

from errorfloor.core.records import Record


class Fit(Protocol):
    """`FloorResults`."""

    def to_dict(self, alpha: float = ...) -> Record: ...

    def floor_by_size(self, alpha: float = ...) -> pd.DataFrame: ...

    def rows_needed(self, *, width: float, alpha: float) -> int: ...

    def noise_by_feature(self, feature: Any = ..., alpha: float = ...) -> pd.DataFrame: ...


class Test(Protocol):
    """`HypothesisTest`."""

    def to_dict(self, alpha: float = ...) -> Record: ...


class Tests(Protocol):
    """`TermTests`, `Selection` or `ShapleyShares`."""

    def to_dict(self) -> Record: ...
