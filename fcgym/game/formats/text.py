"""Decodes and cleans text as editors and spreadsheets save it, for all the formats."""

import json
import logging
import re
import unicodedata

_INVISIBLE = re.compile("[\ufeff\ufe0e\ufe0f\u200b-\u200f\u2060\u00ad\x1a]|\x1b\\[[0-9;]{0,9}m")
_DASHES = re.compile(r"[\u2010-\u2015\u2212]")
_LINE_END = re.compile(r"(?<!\r)\r+\n")
_MARKDOWN_FENCE = re.compile(r"(?m)^```[a-z]*(?=\r?$)")
MARK = r"""[\s,;|"'`\u2018\u2019\u201c\u201d]"""
WORD = re.compile(f"[^{MARK[1:]}+")

# UnicodeDammit would print that an empty file could not be decoded.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def text_of(given: str | bytes, what: str, max_kib: int, error: type[ValueError]) -> str:
    if not isinstance(given, str | bytes):
        raise error(f"a {what} is text or bytes, not {type(given).__name__}")
    limit = max_kib * 1024
    size = len(given if isinstance(given, bytes) else given[: limit + 1].encode(errors="replace"))
    if size > limit:
        raise error(f"the input is over {max_kib} KiB, which is too long for a {what}")
    if isinstance(given, str):
        return given
    from bs4 import UnicodeDammit  # slow to import, and only files need it

    encodings = [json.detect_encoding(given), "windows-1252"]
    return UnicodeDammit(given, user_encodings=encodings).unicode_markup or ""


def clean_lines(text: str) -> list[str]:
    """The lines of a text, without its invisible characters and typographic spellings."""
    plain = _DASHES.sub("-", _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)))
    return _LINE_END.sub("\n", _MARKDOWN_FENCE.sub("#", plain)).splitlines()


def words_of(line: str) -> list[str]:
    """Split at spaces, commas and the like. Quotes are dropped."""
    return WORD.findall(line)
