"""Plain text as LaTeX that pdflatex sets without packages."""

import re
import unicodedata


def _pairs(text: str) -> list[tuple[str, str]]:
    return [(word[0], word[1:]) for word in text.split()]


GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho "
    "varsigma sigma tau upsilon varphi chi psi omega"
)
SIGNS = (
    "≥geq ≤leq ≠neq ≈approx ≡equiv \u223csim ∝propto ∞infty ∂partial ∇nabla ∑Sigma ∆Delta √surd "
    "∈in ⋅cdot ·cdot \u00d7times ÷div ±pm →rightarrow "
    "←leftarrow ↑uparrow ↓downarrow \u2113ell \u2212mathord{-}"
)
MATH = dict(_pairs(SIGNS)) | {chr(0x3B1 + j): name for j, name in enumerate(GREEK.split())}
# TeX has no names for the Greek capitals that look like Latin ones.
MATH |= {
    chr(0x391 + j): name.removeprefix("var").title() if latin == "." else f"mathrm{{{latin}}}"
    for j, (name, latin) in enumerate(zip(GREEK.split(), "AB..EZH.IK.MN.O.P..T..X..", strict=True))
}
WORDS = (
    r"\textbackslash ^textasciicircum ~textasciitilde <textless >textgreater |textbar "
    "`textasciigrave łl ŁL øo ØO ßss æae ÆAE œoe ŒOE \u0131i"
)
OUTSIDE_OT1 = 'đdj ĐDJ ðdh ÐDH þth ÞTH ŋng ŊNG «guillemotleft »guillemotright "textquotedbl'
T1 = r"{\fontencoding{T1}\selectfont%s}"
ESCAPES = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # syntax after a line break
    | {character: rf"\{name}{{}}" for character, name in _pairs(WORDS)}
    | {character: T1 % f"\\{name}" for character, name in _pairs(OUTSIDE_OT1)}
    | {character: rf"\ensuremath{{\{name}}}" for character, name in MATH.items()}
    | {character: character for character in "°€£¥¢§¶©®™‰†‡•…—“”¿¡¼½¾\u2013\u2018\u2019"}
    | {"\u2032": r"\ensuremath{'}", "\u200b": r"\allowbreak{}"}
)
MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327\u0328"
ACCENTS = dict(zip(MARKS, [*"`'^~=u.\"rHvd", "textcommabelow", "c", "k"], strict=True))
SHIFTS = {"<sub>": "textsubscript", "<super>": "textsuperscript"}


def escape(text: str) -> str:
    """LaTeX that prints the text. Characters of other scripts stay as they are."""
    # Without places to break, a long name would run into the margin.
    text = re.sub(r"\S{20}(?=\S{4})", "\\g<0>\u200b", unicodedata.normalize("NFC", text))
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(map(_character, text)))  # no ligatures


def _character(character: str) -> str:
    if character in ESCAPES or character.isascii():
        return ESCAPES.get(character, character)
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        accented = rf"\{ACCENTS[marks[0]]}{{{base}}}"
        return T1 % accented if accented.startswith(r"\k") else accented
    if base in MATH and marks in (["\u0301"], ["\u0308"]):
        accent = "acute" if marks == ["\u0301"] else "ddot"
        return rf"\ensuremath{{\{accent}{{\{MATH[base]}}}}}"
    simpler = unicodedata.normalize("NFKC", character)
    if simpler == character:
        return character
    shift = SHIFTS.get(unicodedata.decomposition(character).partition(" ")[0])
    return rf"\{shift}{{{escape(simpler)}}}" if shift else escape(simpler)


def foreign_scripts(latex: str) -> list[str]:
    """The scripts of the characters that `escape` left and pdflatex cannot set."""
    left = {c for c in latex if not c.isascii() and c not in ESCAPES}
    return sorted({unicodedata.name(c, "unnamed").split()[0] for c in left})


def width(text: str) -> float:
    """The width of a text in Computer Modern, in ems, erring on the wide side."""
    classes = {" .,:;il[]-": 0.34, "fjtr()": 0.4, "0123456789acegosz": 0.5, "bdhknpquvxy_": 0.56}
    return sum(
        next((em for letters, em in classes.items() if c in letters), 0)
        or (0.84 if c < "\u2000" and c not in "MWÆŒ" else 1.1)
        for c in unicodedata.normalize("NFKC", text)
    )
