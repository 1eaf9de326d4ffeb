"""Tables of plain text as `tabular`s that each fit a page of `article`, without packages."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from errorfloor.reporting.latex_text import escape, width

LINES = {"small": 35.5, "footnotesize": 38.8}  # the fewest ems in a line of `article`, 10 to 12pt
GAP = 0.9  # ems between columns
LONGEST_WORD = 9.0  # ems; a longer one may be broken
PAGE = 32  # lines
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def typeset(numbers: str) -> str:
    """Numbers with true minus signs and powers of ten."""
    powers = re.sub(
        r"e([-+]\d+)", lambda e: "\u00d710" + str(int(e[1])).translate(SUPERSCRIPTS), numbers
    )
    return re.sub(r"-(?=\w)", "\u2212", powers).replace("inf", "∞")


def tabulars(rows: list[list[str]], headed: bool, booktabs: bool) -> list[str]:
    """The parts of a table. Each repeats the header and the column of labels."""
    top, middle, bottom = (
        [r"\toprule", r"\midrule", r"\bottomrule"] if booktabs else [r"\hline"] * 3
    )
    columns = list(zip(*rows, strict=True))
    least = [
        min(max(map(width, " ".join(column).split()), default=0), LONGEST_WORD)
        for column in columns
    ]
    least[0] = min(max(map(width, columns[0])), LONGEST_WORD)
    size = "small" if sum(least) + GAP * len(least[1:]) <= LINES["small"] else "footnotesize"
    parts = []
    for panel in _runs([em + GAP for em in least[1:]], LINES[size] - least[0]):
        shown = [0, *(j + 1 for j in panel)]
        room = LINES[size] - GAP * len(panel)
        widths = _widths([columns[j] for j in shown], [least[j] for j in shown], room, headed)
        body = [_lines([row[j] for j in shown], widths) for row in rows]
        head = [*body.pop(0), middle] if headed else []
        body = [row[j : j + PAGE] for row in body for j in range(0, len(row), PAGE)]
        layout = "l" + ("r" if headed else "l") * len(panel)
        start = rf"{{\{size}\setlength{{\tabcolsep}}{{{GAP / 2}em}}"
        start += rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}"
        for page in _runs([len(row) for row in body], PAGE - len(head)):
            lines = [line for j in page for line in body[j]]
            parts.append("\n".join([start, top, *head, *lines, bottom, r"\end{tabular}}"]))
    return parts


def in_text(part: str) -> str:
    """A part of a table as a paragraph."""
    # Under a float at the top of a page, a tall part overflows unless TeX can break before it.
    way_out = r"\hrule height 0pt\pagebreak[0]" * (part.count("\n") > PAGE // 3)
    return rf"{way_out}\noindent{part}\par\medskip"


def floats(parts: list[str], caption: str, label: str | None) -> list[str]:
    """The parts of a table as floats that share one number."""
    first = rf"\caption{{{caption}}}" + (rf"\label{{{label}}}" if label else "")
    heads = [first, *[r"\tablename~\thetable{} (continued)\par"] * (len(parts) - 1)]
    return [
        "\n".join([r"\begin{table}[htbp]\centering", rf"{head}\smallskip", part, r"\end{table}"])
        for head, part in zip(heads, parts, strict=True)
    ]


def _runs(sizes: Sequence[float], room: float) -> list[list[int]]:
    """The positions, cut into consecutive runs whose sizes fit the room."""
    runs: list[list[int]] = []
    for j, size in enumerate(sizes):
        if not runs or sum(sizes[k] for k in runs[-1]) + size > room:
            runs.append([])
        runs[-1].append(j)
    return runs


def _widths(
    columns: list[tuple[str, ...]], least: list[float], room: float, headed: bool
) -> list[float]:
    """Column widths that fit the room. Headings wrap first, then the widest cells."""
    widths = [max(map(width, column)) for column in columns]
    if sum(widths) > room:
        widths = [max(em, *map(width, c[headed:])) for em, c in zip(least, columns, strict=True)]
    cap = room
    while sum(widths) > room and cap > 0:
        cap -= 0.25
        widths = [max(low, min(em, cap)) for low, em in zip(least, widths, strict=True)]
    return widths


def _lines(cells: list[str], widths: list[float]) -> list[str]:
    """One row, as lines of a tabular."""
    wrapped = []
    for cell, room in zip(cells, widths, strict=True):
        room += 1e-9
        words = re.findall(r" *[^ ]+", cell)
        pieces = [p for word in words for p in (word if width(word.strip()) > room else [word])]
        lines = [""]
        for piece in pieces:
            if lines[-1] and width(lines[-1] + piece) > room:
                lines.append("")
            lines[-1] += piece if lines[-1] or len(lines) == 1 else piece.lstrip()
        wrapped.append([re.sub("^  ", r"\\enspace ", escape(line)) for line in lines])
    return [" & ".join(line) + r" \\" for line in zip_longest(*wrapped, fillvalue="")]
