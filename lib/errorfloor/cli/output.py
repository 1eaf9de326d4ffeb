"""Where a report goes, and in which format."""

import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from errorfloor.cli.arguments import FORMATS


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
    if data is not None and path.exists() and path.samefile(data):
        raise ValueError(f"The report would overwrite its data, {data}. Choose another --output.")


def write(text: str, path: Path | None) -> None:
    """Print the text, or replace the file in one step, so that it is never half written."""
    if path is None:
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
        return
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_text(text + "\n", encoding="utf-8")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
