"""Temporary changes to the library's own code, which the checks must notice."""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any


@contextmanager
def rewritten(function: Callable[..., Any], old: str, new: str) -> Iterator[None]:
    """Run with one piece of a function's source replaced, wherever the function is imported."""
    source = textwrap.dedent(inspect.getsource(function))
    if source.count(old) != 1:
        raise LookupError(
            f"{function.__qualname__} holds {old!r} {source.count(old)} times, not once. "
            "Plant the fault in the code as it now stands."
        )
    module = compile(source.replace(old, new), f"<planted in {function.__qualname__}>", "exec")
    (planted,) = (
        code
        for code in module.co_consts
        if isinstance(code, CodeType) and code.co_name == function.__name__
    )
    original, function.__code__ = function.__code__, planted
    try:
        yield
    finally:
        function.__code__ = original
