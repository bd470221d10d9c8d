"""A file of deals as published lists come: one a line, with comments, a header or more columns."""

import csv
import itertools
import re
from typing import NamedTuple

from fcgym.game.deals import Deals
from fcgym.game.formats.text import clean_lines, quoted
from fcgym.kernels.dealing import MAX_DEAL

MAX_DEAL_LIST_KIB = 64 * 1024
_COMMENT = re.compile("#(?![A-Z/0]{3,5}[!?]|N/A)|//")  # but not a spreadsheet's #REF!
_FIELD = re.compile(r'"([^"]*)"|([^\s,;|"]+)')
_NUMBERING = re.compile(r"^[0-9]+[.)]\s+(?=[0-9])|^[-*]\s+")
_DEALS = re.compile(r"([0-9]{1,10})(?:\.0+|[:.]|-([0-9]{1,10}))?")
_PLAIN = re.compile("[1-9][0-9]{0,9}")
_GROUPED = re.compile(r"[0-9]{1,3}(?:[ ,.'][0-9]{3})+")
_DEAL_COLUMN = re.compile(r"(deal|game|seed)([ _-]?(id|no\.?|number))?", re.IGNORECASE)


def parse_deal_list(text: str | bytes) -> Deals:
    lines = clean_lines(text, "list of deals", MAX_DEAL_LIST_KIB, ValueError)
    bare = (line if line.isdigit() else _COMMENT.split(line)[0].strip(" ") for line in lines)
    rows = [
        (n, _NUMBERING.sub("", line)) for n, line in enumerate(bare, 1) if line.strip(",;| \t-=:")
    ]
    n_titles = next((i for i, (_, line) in enumerate(rows) if _has_number(line)), len(rows))
    pairs = itertools.pairwise(line for _, line in rows[: n_titles + 1])
    headers = ((i, _header_in(*pair)) for i, pair in enumerate(pairs, 1))
    n_titles, header = next(((i, h) for i, h in headers if h), (n_titles, None))
    if header is None or header.width == 1:
        title_mark = _mark_in(rows[n_titles - 1][1]) if n_titles else None
        if rows[n_titles:] and not title_mark:
            _refuse_doubt(rows[n_titles:])
        mark = _mark_in("".join(line for _, line in rows[n_titles:][:1]))
        header = _Header(0, None if mark == "|" else mark, 1)
    if not rows[n_titles:]:
        raise ValueError("no deal found: write a number a line; a # starts a comment")
    return Deals.of([_deals_in(number, line, header) for number, line in rows[n_titles:]])


class _Header(NamedTuple):
    column: int
    """Of the deals."""
    mark: str | None
    """Between the columns, or None for spaces."""
    width: int


def _header_in(line: str, following: str) -> _Header | None:
    """A line that names as many columns as the next one has, one of them the deal."""
    names = _split(line, mark := _mark_in(line))
    is_deal = [bool(_DEAL_COLUMN.fullmatch(name)) for name in names]
    is_table = mark or len(names) == 1 or _has_number(following)
    if is_table and any(is_deal) and len(names) <= len(_split(following, mark)):
        return _Header(is_deal.index(True), mark, len(names))
    return None


def _mark_in(line: str) -> str | None:
    return next((mark for mark in "\t;|," if mark in line), None)


def _split(line: str, mark: str | None) -> list[str]:
    if mark is None:
        return _fields(line)
    return [field.strip() for field in next(csv.reader([line[:10_000]], delimiter=mark), [])]


def _deals_in(number: int, line: str, header: _Header) -> range:
    word = line.partition(header.mark or " ")[0]
    if not header.column and _PLAIN.fullmatch(word) and (deal := int(word)) <= MAX_DEAL:
        return range(deal, deal + 1)  # most lines, at a fraction of the cost
    word = "".join(_split(line, header.mark)[header.column : header.column + 1])
    if _GROUPED.fullmatch(word) and "." not in word:
        word = re.sub("[^0-9]", "", word)
    word = "".join(word.split(maxsplit=1)[:1])
    found = None if word.endswith(".000") else _DEALS.fullmatch(word)
    if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= MAX_DEAL:
        raise ValueError(f"line {number}: {quoted(word)} is not a deal from 1 to {MAX_DEAL}")
    return range(int(found[1]), int(found[2] or found[1]) + 1)


def _fields(line: str) -> list[str]:
    return [in_quotes or plain for in_quotes, plain in _FIELD.findall(line)]


def _has_number(line: str) -> bool:
    return any(field[:1].isdigit() for field in _fields(line)[:1])


def _refuse_doubt(rows: list[tuple[int, str]]) -> None:
    """Further columns are ignored, so make sure that they are not part of the list."""
    (number, first), lines = rows[0], [line for _, line in rows[:1000]]
    advice = "write one deal a line, or put a header such as deal,notes above the columns"
    if all(map(str.isdigit, lines)):
        return
    grouped = [line for line in lines if _GROUPED.fullmatch(line)]
    if grouped and all(_GROUPED.fullmatch(s) or (s.isdigit() and len(s) <= 3) for s in lines):
        raise ValueError(f"{quoted(grouped[0])} could be one number or two columns: {advice}")
    if len(lines) > 2 and re.search("[A-Za-z]", first) and all(map(str.isdigit, lines[1:])):
        raise ValueError(f"line {number} could be a title or a deal: start a title with #")
    words = [word.partition("-")[0] for line in lines for word in _fields(line)]
    if len(words) > len(lines) and all(word.isdecimal() and len(word) < 11 for word in words):
        rises = all(a < b for a, b in itertools.pairwise(map(int, words)))
        if rises or (len(lines) == 1 and len(words) > 2):
            raise ValueError(f"line {number} could be several deals, or columns: {advice}")
