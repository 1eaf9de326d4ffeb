"""A summary as paragraphs and tables of plain text, and its four renderings."""

import html
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from errorfloor.reporting import latex_tables, latex_text
from errorfloor.reporting.wording import PValue, interval, number, pvalue

WIDTH = 88
CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$#]|^[-+](?= )|(?<=^\d)[.)](?= )")

Cell = str | float | list[float | None] | None  # a list holds the limits of an interval


def _plain(text: str) -> str:
    return CONTROL_CHARACTERS.sub(" ", text)


def _html(text: str) -> str:
    return html.escape(_plain(text))


def _latex(text: str) -> str:
    return latex_text.escape(_plain(text))


def _markdown(text: str) -> str:
    return MARKDOWN_SYNTAX.sub(r"\\\g<0>", _plain(text))


def _written(cell: Cell, digits: int = 4) -> str:
    if isinstance(cell, str):
        return _plain(cell)
    if isinstance(cell, list):
        return interval(cell, digits)
    return pvalue(cell) if isinstance(cell, PValue) else number(cell, digits)


def _wrap(text: str, width: int = WIDTH) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]


@dataclass(frozen=True)
class Table:
    """Rows of text and numbers, each led by its label.

    With a header the other cells are figures, set flush right. Without one the table is a list
    of facts, each a label and a value.
    """

    rows: Sequence[Sequence[Cell]]
    header: Sequence[str] | None = None

    def _cells(self, escape: Callable[[str], str]) -> list[list[str]]:
        rows = self.rows if self.header is None else [self.header, *self.rows]
        return [[escape(_written(cell)) for cell in row] for row in rows]

    def as_text(self) -> str:
        rows = self._cells(_plain)
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        if self.header is None:
            indent = "\n" + " " * (first + 2)
            return "\n".join(
                f"{label:<{first}}  " + indent.join(_wrap(value, max(WIDTH - first - 2, 40)))
                for label, value in rows
            )
        lines = [
            "  ".join([label.ljust(first), *map(str.rjust, cells, widths)])
            for label, *cells in rows
        ]
        rule = "-" * len(lines[0])
        return "\n".join(line.rstrip() for line in [lines[0], rule, *lines[1:]])

    def as_html(self) -> str:
        rows, lines = self._cells(_html), ["<table>"]
        left, right = 'style="text-align:left"', 'style="text-align:right"'
        if self.header is not None:
            label, *cells = rows.pop(0)
            heads = "".join(f'<th scope="col" {right}>{cell}</th>' for cell in cells)
            lines.append(f'<thead><tr><th scope="col" {left}>{label}</th>{heads}</tr></thead>')
        lines.append("<tbody>")
        style = left if self.header is None else right
        for label, *cells in rows:
            data = "".join(f"<td {style}>{cell}</td>" for cell in cells)
            lines.append(f'<tr><th scope="row" {left}>{label}</th>{data}</tr>')
        return "\n".join([*lines, "</tbody>", "</table>"])

    def as_latex(self, digits: int, booktabs: bool) -> list[str]:
        def write(cell: Cell) -> str:
            text = _written(cell, digits)
            return text if isinstance(cell, str) else latex_tables.typeset(text)

        rows = self.rows if self.header is None else [self.header, *self.rows]
        cells = [[write(cell) for cell in row] for row in rows]
        return latex_tables.tabulars(cells, self.header is not None, booktabs)

    def as_markdown(self) -> str:
        rows = self._cells(_markdown)
        if self.header is None:
            return "\n".join(f"- **{label}:** {value}" for label, value in rows)
        rows.insert(1, [":--", *["--:"] * (len(self.header) - 1)])
        return "\n".join("| " + " | ".join(row) + " |" for row in rows)


@dataclass(frozen=True, repr=False)
class Summary:
    """A printable result. Names from the data stay plain text in every format.

    Attributes
    ----------
    title : str
    blocks : sequence of str or Table
        Paragraphs and tables, in order and not escaped.
    """

    title: str
    blocks: Sequence[str | Table]

    def as_text(self) -> str:
        """Plain text, as `print` shows it."""
        title = _plain(self.title)
        parts = [
            "\n".join(_wrap(_plain(block))) if isinstance(block, str) else block.as_text()
            for block in self.blocks
        ]
        return "\n\n".join([f"{title}\n{'=' * min(len(title), WIDTH)}", *parts])

    def as_html(self) -> str:
        """An HTML fragment."""
        parts = [f"<p>{_html(b)}</p>" if isinstance(b, str) else b.as_html() for b in self.blocks]
        start = '<section class="errorfloor-summary">'
        return "\n".join([start, f"<h2>{_html(self.title)}</h2>", *parts, "</section>"])

    def as_latex(
        self,
        *,
        digits: int = 4,
        caption: str | None = None,
        label: str | None = None,
        booktabs: bool = False,
        bare: bool = False,
    ) -> str:
        """A LaTeX fragment that fits the page of `article`. Large tables come in several parts.

        Parameters
        ----------
        digits : int
            Significant digits of the numbers in tables, other than p-values.
        caption, label : str, optional
            Make the main table a numbered float. The caption is plain text.
        booktabs : bool
            Use the rules of the booktabs package. Nothing else needs a package.
        bare : bool
            Give the main table alone, without the heading, the text and other tables.

        Returns
        -------
        str
            It opens with a comment if it needs a package, or an engine other than pdflatex.
        """
        if isinstance(digits, bool) or digits not in range(1, 16):
            raise ValueError(f"digits must be a whole number from 1 to 15, not {digits!r}.")
        if label is not None and (caption is None or not re.fullmatch(r"(?a)[\w:./-]+", label)):
            raise ValueError(
                "A label needs a caption, and may hold letters, digits and _:./- only."
            )
        tables = [block for block in self.blocks if isinstance(block, Table)]
        main = max(tables, key=lambda table: table.header is not None, default=None)
        parts = [] if bare else [rf"\subsection*{{\raggedright {_latex(self.title)}}}"]
        for block in self.blocks:
            if bare and block is not main:
                continue
            if isinstance(block, str):
                parts.append(rf"{{\raggedright {_latex(block)}\par}}\medskip")
                continue
            pieces = block.as_latex(int(digits), booktabs)
            if block is main and caption is not None:
                parts += latex_tables.floats(pieces, _latex(caption), label)
            elif bare and len(pieces) == 1:
                parts += pieces
            else:
                parts += map(latex_tables.in_text, pieces)
        latex = "\n\n".join(parts)
        needs = "% Needs \\usepackage{booktabs}.\n" * booktabs
        if scripts := ", ".join(latex_text.foreign_scripts(latex)):
            needs += f"% Needs XeLaTeX or LuaLaTeX, and a font with these characters: {scripts}.\n"
        return needs + latex

    def as_markdown(self) -> str:
        """GitHub-flavoured Markdown."""
        parts = [_markdown(b) if isinstance(b, str) else b.as_markdown() for b in self.blocks]
        return "\n\n".join([f"## {_markdown(self.title)}", *parts])

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()


class Printable(ABC):
    """Shows its summary at the prompt and in a notebook."""

    @abstractmethod
    def summary(self) -> Summary: ...

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()
