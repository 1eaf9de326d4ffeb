"""Formulas, read as named columns.

patsy parses the formula and evaluates its factors. Its design matrix is not used, because dummy
columns put a factor's reference level nearer to the others than they are to each other.
"""

import ast
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import patsy
import patsy.builtins

from errorfloor.core.validation import suggestion
from errorfloor.data.columns import Column, as_column, as_factor
from errorfloor.data.inputs import Inputs, as_frame, check_same_rows
from errorfloor.data.limits import check_size


def _categorical(data: Any, contrast: Any = None, levels: Any = None) -> pd.Categorical:
    """The formula's C(). Every contrast carries the same information, so gives the same floor."""
    values = pd.Series(data)
    if levels is not None and not values.dropna().isin(levels).all():
        raise ValueError("some values are not among the given levels")
    return pd.Categorical(values, categories=levels)


def parse_formula(formula: str) -> tuple[patsy.EvalFactor, list[patsy.Term]]:
    """The response, and the terms other than the intercept."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text such as 'y ~ a + b', not {type(formula).__name__}.")
    try:
        parsed = patsy.ModelDesc.from_formula(formula)
    except (patsy.PatsyError, SyntaxError) as error:
        raise ValueError(f"The formula {formula!r} cannot be read: {error}") from error
    if [len(term.factors) for term in parsed.lhs_termlist] != [1]:
        raise ValueError(f"The formula {formula!r} must have one response, to the left of '~'.")
    return parsed.lhs_termlist[0].factors[0], [t for t in parsed.rhs_termlist if t.factors]


def read_formula(
    formula: str, data: pd.DataFrame, caller: patsy.EvalEnvironment, keep_gaps: bool
) -> Inputs:
    """Evaluate a formula on `data`, looking up other names where the caller would."""
    left, features = parse_formula(formula)
    check_size(len(data), len(features))

    builtins = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}
    scope = patsy.EvalEnvironment([{"C": _categorical}, caller.namespace, builtins, {"np": np}])
    response, *others = _evaluate(left, data, scope)
    if others:
        raise ValueError(f"The response of {formula!r} must be a single column.")
    terms: dict[Hashable, list[Column]] = {}
    aliases: dict[str, list[Hashable]] = {}
    for term in features:
        parts = [_evaluate(factor, data, scope) for factor in term.factors]
        terms[term.name()] = parts[0] if len(parts) == 1 else _interaction(parts, keep_gaps)
        for variable in {word for factor in term.factors for word in _words(factor.code)}:
            if variable in data.columns:
                aliases.setdefault(variable, []).append(term.name())
    check_size(len(data), sum(map(len, terms.values())))
    # Slices share the frame's memory, while a mask of columns would copy them.
    named = [data.iloc[:, j : j + 1] for j in np.flatnonzero(data.columns.isin(aliases))]
    original = pd.concat(named or [data.iloc[:, :0]], axis=1)
    return Inputs(response, terms, data.index, aliases, original)


def _evaluate(
    factor: patsy.EvalFactor, data: pd.DataFrame, scope: patsy.EvalEnvironment
) -> list[Column]:
    name = factor.name()
    state: dict[str, Any] = {}
    rows = data
    try:
        sweeps = factor.memorize_passes_needed(state, scope)
        if sweeps:  # one NaN would spoil the mean or the knots, and with them every row
            known = data[data.columns.intersection(_words(factor.code))].notna().all(axis=1)
            rows = data if known.all() else data[known.to_numpy()]
        for sweep in range(sweeps):
            factor.memorize_chunk(state, sweep, rows)
            factor.memorize_finish(state, sweep)
        value = factor.eval(state, rows)
    except (patsy.PatsyError, SyntaxError) as error:
        cause = error.__cause__ or error
        hint = suggestion(cause.name, data.columns) if isinstance(cause, NameError) else ""
        raise ValueError(f"{name!r} in the formula cannot be evaluated: {cause}.{hint}") from error
    frame = as_frame(repr(name), value)
    check_same_rows(repr(name), value, len(frame), len(rows), rows.index)
    if len(rows) < len(data):
        frame = frame.set_axis(np.flatnonzero(known)).reindex(range(len(data)))
    width = frame.shape[1]
    names = [name] if width == 1 else [f"{name}[{j}]" for j in range(width)]
    return [as_column(label, frame.iloc[:, j]) for j, label in enumerate(names)]


def _interaction(parts: list[list[Column]], keep_gaps: bool) -> list[Column]:
    """The products of the numeric parts, and one factor that crosses the categorical parts."""
    factors = [column for part in parts for column in part if column.is_factor]
    if keep_gaps:  # a gap in one factor must not hide the level of another
        factors = [column.with_missing_level() for column in factors]
    numbers = [[column for column in part if not column.is_factor] for part in parts]
    columns: list[Column] = []
    for part in filter(None, numbers):
        columns = [_product(a, b) for a in columns for b in part] if columns else part
    if factors:
        crossed = factors[0]
        for other in factors[1:]:
            codes = pd.Series(crossed.values * other.n_levels + other.values)
            crossed = as_factor(f"{crossed.name}:{other.name}", codes)
        columns = [*columns, crossed]
    return columns


def _product(first: Column, second: Column) -> Column:
    values = first.values.astype(float) * second.values
    dated = "date" in (first.kind, second.kind)
    return Column(f"{first.name}:{second.name}", values, "date" if dated else "number")


def _words(code: str) -> set[str]:
    """The names in a factor's code, and the strings, which Q() turns into names."""
    nodes = list(ast.walk(ast.parse(code)))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    return names | {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
