"""The `errorfloor` command: read a table, call the library, print."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from errorfloor.cli.arguments import build_parser
from errorfloor.cli.problems import Problem, worded

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments, by default those of the process.

    Returns
    -------
    int
        The exit status: 0, or 1 after an error, or 130 after Ctrl-C. Wrong usage exits with 2.
    """
    options = build_parser().parse_args(argv)
    try:
        # Imported only now, so that --help does not wait for pandas and SciPy.
        import_module(f"errorfloor.cli.{options.command}").run(options)
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Exception, KeyboardInterrupt) as error:
        if options.traceback:
            raise
        if _is_interrupt(error):
            print("errorfloor: interrupted", file=sys.stderr)
            return 130
        print(f"errorfloor: error: {_message(error)}", file=sys.stderr)
        return 1
    return 0


def _is_interrupt(error: BaseException) -> bool:
    """Compiled modules that are being imported turn Ctrl-C into their own errors."""
    return any(isinstance(each, KeyboardInterrupt) for each in (error, error.__context__))


def _message(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer features, or a random sample of the rows."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    message = worded(error) if isinstance(error, Problem) else " ".join(worded(error).splitlines())
    if isinstance(error, ValueError | TypeError | OSError):
        return message
    return f"Unexpected {type(error).__name__}: {message}. Add --traceback to see where."
