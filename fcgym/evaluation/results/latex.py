"""Any text as plain ASCII that pdflatex sets with no package."""

import unicodedata

_SPECIAL = (
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*-!?"}  # these would act after \\, or form ligatures
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}"}
    | {"Ł": r"\L{}", "\u2013": "{--}", "\u2014": "{---}"}
)
_SYMBOLS = {
    "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "±": "pm", "\u00d7": "times", "·": "cdot",
    "→": "rightarrow", "←": "leftarrow", "∞": "infty", "†": "dagger", "ς": "varsigma",
}  # fmt: skip
_ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u",
    "\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c",
}  # fmt: skip
# TeX has no command for the Greek letters that look like Latin ones.
_LIKE_LATIN = {
    "Alpha": "A", "Beta": "B", "Epsilon": "E", "Zeta": "Z", "Eta": "H", "Iota": "I", "Kappa": "K",
    "Mu": "M", "Nu": "N", "Omicron": "O", "Rho": "P", "Tau": "T", "Chi": "X", "omicron": "o",
}  # fmt: skip


def as_latex_text(text: str) -> str:
    """A character that TeX lacks is written as its code point."""
    return "".join(map(_character, unicodedata.normalize("NFKC", text)))


def _character(char: str) -> str:
    if char in _SPECIAL or char.isascii():
        return _SPECIAL.get(char, char)
    if char in _SYMBOLS:
        return rf"$\{_SYMBOLS[char]}$"
    if "\u0391" <= char <= "\u03a9" or "\u03b1" <= char <= "\u03c9":
        name = unicodedata.name(char).split()[-1].lower().replace("lamda", "lambda")
        name = name.capitalize() if char.isupper() else name
        return _LIKE_LATIN.get(name, rf"$\{name}$")
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(char):04X}{{]}}"
