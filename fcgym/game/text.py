"""What boards and move lists share: text as editors and spreadsheets save it."""

import codecs
import re
import unicodedata

_INVISIBLE = re.compile("[\ufeff\ufe0e\ufe0f\u200b-\u200f\u2060\u00ad\x1a]")
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_WORD = re.compile(r"""[^\s,;|"'`\u2018\u2019\u201c\u201d]+""")


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a BOM, or else Windows-1252."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32", errors="replace")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    if data.count(0) > len(data) // 5:
        little_endian = data[1::2].count(0) > data[0::2].count(0)
        return data.decode("utf-16-le" if little_endian else "utf-16-be", errors="replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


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
    decoded = decode(text) if isinstance(text, bytes) else text
    plain = _DASHES.sub("-", _INVISIBLE.sub("", unicodedata.normalize("NFKC", decoded)))
    return re.sub("\r+\n", "\n", plain).splitlines()


def words_of(line: str) -> list[str]:
    """Split at spaces, commas and the like. Quotes are dropped."""
    return _WORD.findall(line)


def quoted(word: str) -> str:
    """A user's word, fit to show in a message."""
    return repr(word if len(word) <= 20 else word[:20] + "...")
