"""A check is a function that asserts a claim, together with wrong versions that it must reject."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

from scipy import stats

Amount = TypeVar("Amount")

# How often one statistical comparison may fail by chance, and the matching two-sided z.
FALSE_ALARM = 1e-4
Z_LIMIT = float(stats.norm.isf(FALSE_ALARM / 2))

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
    """The hunt for a planted fault stops at its first hit, so it can afford the deep budget."""
    return 10 * quick if _deep.get() or _hunting.get() else quick


def effort(quick: Amount, deep: Amount) -> Amount:
    return deep if _deep.get() else quick


class Kind(StrEnum):
    PROOF = "symbolic, all n"
    CASES = "exact, cases"
    NUMERIC = "numerical, cases"
    EXACT_LAW = "generated, exact law"
    GENERATED = "generated"
    GENERATED_SIMULATION = "generated, simulated"
    STUDY = "simulation"


@dataclass(frozen=True)
class Fault:
    """Arguments that turn a check's claim into a false one. `erratum` marks a printed one."""

    name: str
    arguments: dict[str, Any]
    erratum: int | None = None


def wrong(name: str, **arguments: Any) -> Fault:
    return Fault(name, arguments)


def printed(erratum: int, name: str, **arguments: Any) -> Fault:
    return Fault(name, arguments, erratum)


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

    def catches(self, fault: Fault) -> bool:
        try:
            with _raised(_hunting):
                self.run(**fault.arguments)
        except AssertionError:
            return True
        return False


def check(result: str, kind: Kind, fault: Fault, *more: Fault) -> Callable[[Callable], Check]:
    """Declare a check of a result in the catalogue. Its first paragraph is the report's claim."""
    return lambda run: Check(result, kind, run, (fault, *more))
