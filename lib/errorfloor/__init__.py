"""How low can the mean squared error of any predictor go on these features?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from errorfloor import bounds
    from errorfloor.data.encoding import DataWarning
    from errorfloor.loading import load
    from errorfloor.models import ErrorFloor, LocalLinear, Partition
    from errorfloor.reporting.document import Summary
    from errorfloor.results import FloorResults, summary_col
    from errorfloor.results.hypotheses import HypothesisTest
    from errorfloor.results.shapley import ShapleyShares
    from errorfloor.results.terms import Selection, TermTests

__all__ = [
    "DataWarning",
    "ErrorFloor",
    "FloorResults",
    "HypothesisTest",
    "LocalLinear",
    "Partition",
    "Selection",
    "ShapleyShares",
    "Summary",
    "TermTests",
    "bounds",
    "load",
    "summary_col",
]

# Names are imported on first use, so that `errorfloor --help` does not wait for SciPy.
_HOMES = {
    "DataWarning": "data.encoding",
    "ErrorFloor": "models",
    "FloorResults": "results",
    "HypothesisTest": "results.hypotheses",
    "LocalLinear": "models",
    "Partition": "models",
    "Selection": "results.terms",
    "ShapleyShares": "results.shapley",
    "Summary": "reporting.document",
    "TermTests": "results.terms",
    "load": "loading",
    "summary_col": "results",
}


def __getattr__(name: str) -> Any:
    if name == "bounds":
        return import_module("errorfloor.bounds")
    if name == "__version__":
        return import_module("importlib.metadata").version("errorfloor")
    if name not in _HOMES:
        raise AttributeError(f"module 'errorfloor' has no attribute {name!r}")
    return getattr(import_module(f"errorfloor.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
