"""A check is a function that asserts a claim, together with wrong versions that it must reject."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import StrEnum
from types import ModuleType
from typing import Any, TypeVar
from unittest import mock

from scipy import stats

from verification.theory.planting import rewritten

Amount = TypeVar("Amount")

# How often one statistical comparison may fail by chance, and the matching two-sided z.
FALSE_ALARM = 1e-4
Z_LIMIT = float(stats.norm.isf(FALSE_ALARM / 2))
# An inequality that survives being tightened this much was not put to a real test.
VACUOUS_FROM = 5

_deep = ContextVar("deep", default=os.environ.get("ERRORFLOOR_PROFILE") == "deep")
_hunting = ContextVar("hunting", default=False)


@contextmanager
def _raised(flag: ContextVar[bool]) -> Iterator[None]:
    token = flag.set(True)
    try:
        yield
    finally:
        flag.reset(token)


def deep_profile() -> AbstractContextManager[None]:
    return _raised(_deep)


def example_budget(quick: int) -> int:
    """A planted fault must show in the quick budget, whatever the profile."""
    return 10 * quick if _deep.get() and not _hunting.get() else quick


def effort(quick: Amount, deep: Amount) -> Amount:
    return deep if _deep.get() else quick


class Kind(StrEnum):
    PROOF = "symbolic, all n"
    CASES = "exact, cases"
    NUMERIC = "numerical, cases"
    EXACT_LAW = "generated, exact law"
    GENERATED = "generated"
    ENUMERATED = "generated, enumerated"
    STUDY = "simulation"


@dataclass(frozen=True)
class Fault:
    """A false version of a claim: other `arguments` for its check, or a `change` to the library.

    `erratum` marks one that a paper printed. `factor` marks an inequality tightened that much; it
    is handed to `change` if there is one, and otherwise to the check.
    """

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    erratum: int | None = None
    change: Callable[[float | None], AbstractContextManager[Any]] | None = None
    factor: float | None = None


def wrong(name: str, **arguments: Any) -> Fault:
    return Fault(name, arguments)


def printed(erratum: int, name: str, **arguments: Any) -> Fault:
    return Fault(name, arguments, erratum)


def planted(
    name: str, function: Callable[..., Any], old: str, new: str, erratum: int | None = None
) -> Fault:
    """A library function with `new` in place of `old`."""
    return Fault(name, erratum=erratum, change=lambda _: rewritten(function, old, new))


def constant(module: ModuleType, name: str, value: float) -> Fault:
    """A library constant with another value."""
    label = f"{name} = {value:.4g}"
    return Fault(label, change=lambda _: mock.patch.object(module, name, value))


def tightened(
    name: str,
    factor: float,
    function: Callable[..., Any] | None = None,
    term: str = "",
    by: str = "/",
) -> Fault:
    """An inequality made stronger by `factor`, in a `term` of a library function, if given."""
    if function is None:
        return Fault(name, factor=factor)

    def change(amount: float | None) -> AbstractContextManager[None]:
        return rewritten(function, term, f"(({term}) {by} {amount!r})")

    return Fault(name, change=change, factor=factor)


@dataclass(frozen=True)
class Check:
    """`run` raises AssertionError if the claim is false, and may return what it measured."""

    result: str
    kind: Kind
    run: Callable[..., str | None]
    faults: tuple[Fault, ...]

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def claim(self) -> str:
        return " ".join(inspect.getdoc(self.run).split("\n\n")[0].split())

    def catches(self, fault: Fault, factor: float | None = None) -> bool:
        factor, arguments = factor or fault.factor, fault.arguments
        if factor and not fault.change:
            arguments = {"factor": factor}
        with _raised(_hunting), fault.change(factor) if fault.change else nullcontext():
            try:
                self.run(**arguments)
            except AssertionError:
                return True
        return False

    def slack(self, fault: Fault) -> float:
        """The factor, to within 1%, by which the inequality can be tightened and still pass."""
        passes, fails = 1.0, fault.factor
        trial = max(fails / 1.25, fails**0.5)  # a near miss lies just beyond the answer
        while fails > 1.01 * passes:
            passes, fails = (passes, trial) if self.catches(fault, trial) else (trial, fails)
            trial = (passes * fails) ** 0.5
        return passes


def check(result: str, kind: Kind, fault: Fault, *more: Fault) -> Callable[[Callable], Check]:
    """Declare a check of a result in the catalogue. Its first paragraph is the report's claim."""
    return lambda run: Check(result, kind, run, (fault, *more))
