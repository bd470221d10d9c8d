"""What the formats share: text as editors and spreadsheets save it."""

import json
import re
import unicodedata

# A byte that is not UTF-8 is read as its escape. Those here are Windows' spaces, dashes and quotes.
_INVISIBLE = re.compile(
    "[\ufeff\ufe0e\ufe0f\u200b-\u200f\u2060\u00ad\x1a]|\x1b\\[[0-9;]{0,9}m|\\\\xad"
)
_DASHES = re.compile(r"[\u2010-\u2015\u2212]|\\x9[67]")
_SPACES = re.compile(r"\\x(?:a0|9[1-4])")
_LINE_END = re.compile(r"(?<!\r)\r+\n")
_FENCE = re.compile(r"(?m)^```[a-z]*(?=\r?$)")
"""Markdown's, which becomes a comment."""
WORD = re.compile(r"""[^\s,;|"'`\u2018\u2019\u201c\u201d]+""")


def clean_lines(text: str | bytes, what: str, max_kib: int, error: type[ValueError]) -> list[str]:
    """The lines of a text, without its invisible characters and typographic spellings."""
    if not isinstance(text, str | bytes):
        raise error(f"a {what} is text or bytes, not {type(text).__name__}")
    limit = max_kib * 1024
    too_long = len(text) > limit or (
        isinstance(text, str) and len(text.encode(errors="replace")) > limit
    )
    if too_long:
        raise error(f"the input is over {max_kib} KiB, which is too long for a {what}")
    if isinstance(text, bytes):
        text = text.decode(json.detect_encoding(text), "backslashreplace")
    plain = _DASHES.sub("-", _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)))
    plain = _FENCE.sub("#", plain)
    return _LINE_END.sub("\n", _SPACES.sub(" ", plain)).splitlines()


def words_of(line: str) -> list[str]:
    """Split at spaces, commas and the like. Quotes are dropped."""
    return WORD.findall(line)


def quoted(word: str, most: int = 20) -> str:
    """A user's word, fit to show in a message."""
    return repr(word if len(word) <= most else word[:most] + "...")
