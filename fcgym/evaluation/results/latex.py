"""Escapes any text as plain ASCII that pdflatex can typeset with no extra package."""

import re
import unicodedata

from pylatexenc import latexencode

_IN_THE_DEFAULT_FONTS = re.compile(
    "(?![ÐÞðþĄąĐđĘęĮįŉŊŋŲų])[ -~À-ž\u0391-\u03a9\u03b1-\u03c9\u2013\u2014≤≥≠≈±·→←∞†]"
)
"""pylatexenc knows more characters, but its commands for many of them need a package."""
_COMMANDS = {
    code: command
    for code, command in latexencode.get_builtin_uni2latex_dict().items()
    if _IN_THE_DEFAULT_FONTS.match(chr(code))
}
_COMMANDS[ord("|")] = r"\textbar"
# These would act after a line break, or form ligatures.
_COMMANDS |= {ord(char): f"{{{char}}}" for char in "[]*-!?"}
_ENCODER = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, _COMMANDS)],
    unknown_char_policy="unihex",
    unknown_char_warning=False,
)


def as_latex_text(text: str) -> str:
    """Escape text for LaTeX. A character that TeX lacks is written as its code point."""
    return str(_ENCODER.unicode_to_latex(unicodedata.normalize("NFKC", text)))
