"""What is wrong with a run, said in the command's terms, with the command that mends it."""

import shlex
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from errorfloor.cli.arguments import build_parser
from errorfloor.core.errors import Option, OptionError

Outcome = TypeVar("Outcome")
RENAMED = {"n_jobs": "jobs"}


class Problem(ValueError):
    """A fault of a file. `fix` holds the options under which it is most likely read as meant."""

    def __init__(self, message: str, **fix: Any) -> None:
        super().__init__(message)
        self.fix = fix if any(fix.values()) else {}


@dataclass
class Log:
    """What one reading has to say: notes for the report, and problems that prevent it."""

    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def refuse(self, message: str, **fix: Any) -> None:
        self.problems.append(Problem(message, **fix))


def flag(name: str, value: object = None) -> str:
    """An option as it is typed in this system's shell."""
    option = f"--{RENAMED.get(name, name).replace('_', '-')}"
    if value is None or isinstance(value, bool):
        return option.replace("--", "--no-") if value is False else option
    words = [str(word) for word in (value if isinstance(value, list) else [value])]
    if any(word.startswith("-") for word in words):  # argparse would take it for an option
        return " ".join(f"{option}={_quoted(word)}" for word in words)
    return " ".join([option, *map(_quoted, words)])


def _quoted(word: str) -> str:
    return subprocess.list2cmdline([word]) if sys.platform == "win32" else shlex.quote(word)


def worded(error: BaseException) -> str:
    """An error's message, with the library's arguments as the command's options."""

    def word(option: Option) -> str:
        typed = flag(option.name, option.value)
        return f"{option.phrase} with {typed}" if option.phrase else typed

    return error.worded(word) if isinstance(error, OptionError) else str(error)


def with_all_problems(attempt: Callable[[Namespace, Log], Outcome], options: Namespace) -> Outcome:
    """What `attempt` returns, or an error that lists every problem and one corrected command.

    One problem can hide the next, so the attempt is repeated with the fixes until none is new.
    """
    found: dict[str, dict[str, Any]] = {}
    options = Namespace(**vars(options))
    while True:
        log, cause = Log(), None
        try:
            outcome = attempt(options, log)
        except ValueError as error:
            log.refuse(worded(error), **_fix(error, options))
            cause = error
        if not (found or log.problems):
            return outcome
        new = {str(each): each.fix for each in log.problems if str(each) not in found}
        for message, fix in new.items():
            if not fix or fix not in found.values():  # one example of each cause is enough
                found[message] = fix
                _apply(fix, options)
        if not any(fix and message in found for message, fix in new.items()):
            break
    lines = [f"{number}. {message}" for number, message in enumerate(found, 1)]
    lines = [f"{len(found)} problems.", *lines] if len(found) > 1 else list(found)
    if any(found.values()):
        lead = "Once the rest is corrected, try" if log.problems else "If that is what you mean"
        lines += [f"{lead}:", f"  {_command(options)}"]
    raise Problem("\n".join(lines)) from cause


def _fix(error: ValueError, options: Namespace) -> dict[str, Any]:
    """The error's own fix, or the first new value that it names for an option."""
    for option in error.options if isinstance(error, OptionError) else []:
        if option.value not in (None, getattr(options, option.name, option.value)):
            return {option.name: option.value}
    return getattr(error, "fix", {})


def _apply(fix: dict[str, Any], options: Namespace) -> None:
    for name, value in fix.items():
        if name == "exclude" and options.features:
            options.features = [other for other in options.features if other not in value]
        elif isinstance(value, list):
            setattr(options, name, list(dict.fromkeys([*(getattr(options, name) or []), *value])))
        else:
            setattr(options, name, value)


def _command(options: Namespace) -> str:
    defaults = vars(build_parser().parse_args(["report", "--target=", "--", str(options.file)]))
    given = [flag(name, value) for name, value in vars(options).items() if value != defaults[name]]
    return " ".join(["errorfloor report", _quoted(str(options.file)), *given])
