"""The examples in the README and the manual run, each page from top to bottom."""

import doctest
import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

from errorfloor.cli import main
from errorfloor.cli.arguments import build_parser

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# The command, also where it follows `&&` or a folder, up to a pipe or a redirection.
COMMAND = re.compile(r"(?:^(?:\$ )?|&& |/bin/|python3? -m )errorfloor ([^|>&\n]*)", re.MULTILINE)


def examples(page):
    """Each example as ("python", source) or ("command", arguments)."""
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield "python", text
        elif language == "pycon":
            yield from (("python", e.source) for e in doctest.DocTestParser().get_examples(text))
        elif language in ("sh", "bash", "shell", "console"):
            for line in COMMAND.findall(text.replace("\\\n", " ")):
                yield "command", shlex.split(line, comments=True)


def run_command(arguments):
    """A command on a file of the reader's own is only checked for its options."""
    try:
        options = build_parser().parse_args(arguments)
    except SystemExit as stop:  # as --help does
        assert stop.code == 0, arguments
        return
    if options.command != "report" or options.file.exists():
        assert main([*arguments, "--traceback"]) == 0


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if any(examples(page))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    namespace = {"__name__": "__main__"}
    for kind, example in examples(page):
        if kind == "python":
            exec(compile(example, page.name, "exec"), namespace)
        else:
            run_command(example)
    pyplot.close("all")


def test_the_page_on_the_command_names_every_option(capsys):
    page = (ROOT / "docs" / "command.md").read_text(encoding="utf-8")
    for command in ["report", "example", "bounds"]:
        with pytest.raises(SystemExit):
            main([command, "--help"])
    options = set(re.findall(r"^  (?:-\w[^-]*)?(--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    assert "--output" in options
    assert options <= set(re.findall(r"--[\w-]+", page))
