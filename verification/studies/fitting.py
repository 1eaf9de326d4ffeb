"""Fit the three models to a simulated sample, through the public interface."""

import errorfloor as ef
from errorfloor.results import FloorResults
from verification.problems.parts import FloorSample
from verification.problems.subsets import SubsetSample

MODELS = ("ErrorFloor", "LocalLinear", "Partition")


def fit(sample: FloorSample | SubsetSample, model: str = "ErrorFloor") -> FloorResults:
    options = {"groups": sample.groups, "time": sample.time}
    if isinstance(sample, SubsetSample):
        options["weights"] = sample.weights
    return getattr(ef, model)(sample.y, sample.x, **options).fit(n_jobs=1)


def fit_all(sample: FloorSample | SubsetSample) -> dict[str, FloorResults]:
    fits = {model: fit(sample, model) for model in MODELS}
    for model in MODELS[1:]:  # each would otherwise repeat the same default fit
        fits[model].analysis.reference = fits["ErrorFloor"].analysis.reference
    return fits
