"""`load`, and the migration of the pickles of release 0.1, which named its internal classes."""

import pickle
from collections import Counter
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from errorfloor.core.protocols import SamplingError
from errorfloor.inference.figures import Figures, response_type
from errorfloor.inference.moments import RowTable
from errorfloor.inference.parameters import NormalInterval, ParameterInterval
from errorfloor.models import ErrorFloor, LocalLinear, Partition
from errorfloor.results import FloorResults
from errorfloor.results.hypotheses import HypothesisTest
from errorfloor.results.stored import KINDS
from errorfloor.results.terms import Selection, TermTests

MODELS = {cls.__name__: cls for cls in (ErrorFloor, LocalLinear, Partition)}
SAME_FIELDS = {cls.__name__: cls for cls in (*KINDS.values(), SamplingError, TermTests, Selection)}
SAME_FIELDS |= {"Gap": KINDS["excess risk"], "NoGap": KINDS["no excess risk"]}
UNMOVED = ("errorfloor.bounds", "errorfloor.reporting.document")


def load(path: str | PathLike[str]) -> Any:
    """Open pickled results of any release. A pickle can run code, so it must be trusted.

    Parameters
    ----------
    path : str or path
        A pickle of a fit, a model, a test, a table of terms or a selection, or of lists, tuples
        and dicts of them.

    Returns
    -------
    object
        What was stored, with the figures, rows and labels that it held. Anything else is computed
        from those rows by the present release.
    """
    with open(path, "rb") as file:
        unpickler = _Unpickler(file)
        stored = unpickler.load()
    return _migrated(stored) if unpickler.is_old else stored


class _Old:
    """The attributes of an old object, or the arguments of an old function."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> "_Old":
        return super().__new__(cls)

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state if isinstance(state, dict) else {})

    def conf_int(self) -> "_Old":
        """The owner of this method, which old tests held in place of their interval."""
        return self


class _Unpickler(pickle.Unpickler):
    is_old = False

    def find_class(self, module: str, name: str) -> Any:
        ours = module.startswith("errorfloor.") and not module.startswith(UNMOVED)
        self.is_old |= ours
        # The graph of a Dask table is of no use without its files, and may not suit today's Dask.
        if ours or (self.is_old and module.partition(".")[0] == "dask"):
            return type(name, (_Old,), {})
        return super().find_class(module, name)


def _migrated(old: Any) -> Any:
    if type(old) in (list, tuple):
        return type(old)(map(_migrated, old))
    if type(old) is dict:
        return {key: _migrated(item) for key, item in old.items()}
    if not isinstance(old, _Old):
        return old
    name, held = type(old).__name__, vars(old)
    if name in SAME_FIELDS:
        return SAME_FIELDS[name](**_migrated(held))
    if name in MODELS:
        model = object.__new__(MODELS[name])
        state = _migrated({key: held.get(key) for key in ("_sample", "data", "formula")})
        nobs = sum(held["_table"].sizes) if "_table" in held else len(state["_sample"])
        model._restore(state | {"nobs": nobs})
        return model
    if name == "HypothesisTest":
        fields = {key: item for key, item in held.items() if key != "_limits"}
        return HypothesisTest(_interval=_interval(held["_limits"]), **_migrated(fields))
    if name in ("FloorResults", "DaskResults"):
        return _results(held)
    raise ValueError(f"The file holds a {name}, which is not among the results that can be stored.")


def _interval(limits: Any) -> Any:
    if not isinstance(limits, partial):
        return limits and _migrated(limits())
    if not limits.keywords:
        return NormalInterval(*limits.args)
    return ParameterInterval(_migrated(limits.func()), limits.args[0], limits.keywords["kind"])


def _results(held: dict[str, Any]) -> FloorResults:
    model, estimate = _migrated(held["model"]), held["estimate"]
    if "analysis" not in held:  # from a Dask table
        known = _migrated(estimate.parameters)
        described = estimate.settings, held["_response_type"], estimate.notes
        figures = Figures(known.values, known, *described, {"cell_size": estimate.cell_size})
        return FloorResults(model, 1, {}, figures)
    options = dict(held["analysis"].fit.keywords)
    results = FloorResults(model, options.pop("n_jobs"), options, _figures(held["analysis"], model))
    results._known = _migrated(held["_tests"]._gaps)
    return results


def _figures(analysis: Any, model: Any) -> Figures | None:
    """None for a published estimator without an interval yet: its rows give the same fit again."""
    held, estimate, sample = vars(analysis), analysis.estimate, model.sample
    settings, parameters = vars(estimate).get("settings", {}), _migrated(held.get("parameters"))
    if isinstance(model, ErrorFloor):
        settings = _kernel_settings(estimate.prior, estimate.recipe)
        if parameters is None:
            error, n = estimate.error, len(sample)
            rows = sample, estimate.floor, n * error.influence
            table = RowTable(
                *rows, n * error.pair_variance, np.nan, estimate.allowance, estimate.optimism
            )
            parameters = replace(table.parameters(), trials=None)
    if parameters is None:
        return None
    values, residuals = held.get("values", parameters.values), vars(estimate).get("residuals")
    return Figures(values, parameters, settings, response_type(sample), residuals=residuals)


def _kernel_settings(prior: Any, recipe: Any) -> dict[str, str]:
    parts = Counter(kind for kind, _ in prior.weights)
    sizes = [len(b) for s in recipe.stretches for b in s]
    rank = 0 if prior.directions is None else prior.directions.shape[1]
    return {
        "Kernel axes": f"{parts['scale']} upright, {rank} oblique",
        "Curves, jumps": f"{parts['curve']}, {parts['jump']}",
        "Blocks": f"{len(sizes)} of up to {max(sizes)} rows",
        "Smoothing": f"{recipe.smoothing:.2g}",
    }
