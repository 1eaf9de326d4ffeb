"""Errors that carry their remedy as data, so that each interface can word it in its own terms."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    """An option that a message names. Its `str` is Python's wording.

    Attributes
    ----------
    name : str
        The keyword in Python, such as "missing" or "n_jobs".
    value : object, optional
        The value to give it, if the message names one.
    phrase : str, optional
        Python's wording of a remedy for which it has no keyword, as "leave it out" for "exclude".
    """

    name: str
    value: object = None
    phrase: str | None = None

    def __str__(self) -> str:
        if self.phrase is not None:
            return self.phrase
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class OptionError(ValueError):
    """A ValueError whose message is a run of text and `Option` parts."""

    def __init__(self, *parts: str | Option) -> None:
        super().__init__(*parts)  # as `args`, the parts survive pickling between processes

    @property
    def options(self) -> list[Option]:
        """The options that the message names, in order."""
        return [part for part in self.args if isinstance(part, Option)]

    def worded(self, word: Callable[[Option], str]) -> str:
        """The message, with each option as `word` spells it."""
        return "".join(word(part) if isinstance(part, Option) else part for part in self.args)

    def __str__(self) -> str:
        return self.worded(str)

    def __repr__(self) -> str:
        return f"OptionError({str(self)!r})"


def invalid(name: str, allowed: str, value: object) -> OptionError:
    """The error for an option whose value is not among those `allowed`."""
    return OptionError(Option(name), f" must be {allowed}, not {value!r}.")
