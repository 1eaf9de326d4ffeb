"""Where a report goes, and in which format."""

import os
import shutil
import sys
from argparse import Namespace
from io import TextIOWrapper
from pathlib import Path
from uuid import uuid4

from errorfloor.cli.arguments import FORMATS, PARQUET


def choose_format(options: Namespace) -> str:
    if options.format or options.output is None:
        return options.format or "text"
    if options.output.suffix.lower() not in FORMATS:
        raise ValueError(
            f"The name {options.output.name!r} does not tell the format. "
            f"End it in one of {', '.join(FORMATS)}, or give --format."
        )
    return FORMATS[options.output.suffix.lower()]


def check_destination(path: Path | None, data: Path | None = None) -> None:
    """Refuse before the analysis, not after it."""
    if path is None:
        return
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device. Name a file to write.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: its folder is missing or read-only.")
    if data is not None and _is_input(path, data):
        raise ValueError(f"The report would overwrite its data, {data}. Choose another --output.")


def _is_input(path: Path, data: Path) -> bool:
    if str(data) == "-":
        return path.exists() and os.path.samestat(path.stat(), os.fstat(0))
    if data.is_dir():
        parts = [part for part in data.rglob("*") if part.suffix.lower() in PARQUET]
        return any(_is_input(path, part) for part in parts)
    return (
        path.samefile(data) if path.exists() and data.exists() else path.resolve() == data.resolve()
    )


def write(text: str, path: Path | None, form: str) -> None:
    """Print the text, or replace the file in one step, so that it is never half written."""
    if path is None:
        # A page declares UTF-8; other text is for the terminal.
        encoding = "utf-8" if form == "html" else sys.stdout.encoding
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
        print(text, flush=True)
        return
    path = path.resolve()
    # A plain file beside the report gets its folder's permissions; one from tempfile is private.
    draft = path.with_name(f".{uuid4().hex}.draft")
    try:
        draft.write_text(text + "\n", encoding="utf-8")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
