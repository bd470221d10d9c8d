"""A file of deals as published lists come: one a line, with comments, a header or more columns."""

import itertools
import re

from fcgym.game.deals import Deals
from fcgym.game.formats.text import clean_lines, quoted
from fcgym.kernels.dealing import MAX_DEAL

MAX_DEAL_LIST_KIB = 64 * 1024
_COMMENT = re.compile("#|//")
_FIELD = re.compile(r'"([^"]*)"|([^\s,;|"]+)')
_NUMBERING = re.compile(r"^[0-9]+[.)]\s+(?=[0-9])|^[-*]\s+")
_DEALS = re.compile(r"([0-9]{1,10})(?:\.0+|[:.]|-([0-9]{1,10}))?")
_GROUPED = re.compile(r"[0-9]{1,3}(?:[ ,.'][0-9]{3})+")
_DEAL_COLUMN = re.compile(r"(deal|game|seed)s?([ _-]?(id|no\.?|number))?", re.IGNORECASE)


def parse_deal_list(text: str | bytes) -> Deals:
    lines = clean_lines(text, "list of deals", MAX_DEAL_LIST_KIB, ValueError)
    bare = (line if line.isdigit() else _COMMENT.split(line)[0].strip(" \t") for line in lines)
    rows = [
        (n, _NUMBERING.sub("", line)) for n, line in enumerate(bare, 1) if line.strip(",;| \t-=:")
    ]
    n_titles = next((i for i, (_, line) in enumerate(rows) if _has_number(line)), len(rows))
    header, rows = rows[n_titles - 1][1] if n_titles else "", rows[n_titles:]
    if not rows:
        raise ValueError(
            "no deal found: write a number a line; a line that starts with # is a comment"
        )
    column, mark = _deal_column(header)
    if not column:
        _refuse_doubt(rows, has_header=len(_fields(header)) > 1 and mark is not None)

    ranges = []
    for number, line in rows:
        word = line
        if not line.isdigit():
            fields = (
                [f.strip(' "') for f in lines[number - 1].split(mark)]
                if column and mark
                else _fields(line)
            )
            word = "".join(fields[column : column + 1])
            word = (
                re.sub("[^0-9]", "", word) if _GROUPED.fullmatch(word) and "." not in word else word
            )
        found = None if word.endswith(".000") else _DEALS.fullmatch(word)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= MAX_DEAL:
            raise ValueError(f"line {number}: {quoted(word)} is not a deal from 1 to {MAX_DEAL}")
        ranges.append(range(int(found[1]), int(found[2] or found[1]) + 1))
    return Deals.of(ranges)


def _fields(line: str) -> list[str]:
    return [in_quotes or plain for in_quotes, plain in _FIELD.findall(line)]


def _has_number(line: str) -> bool:
    return any(field[:1].isdigit() for field in _fields(line)[:1])


def _deal_column(header: str) -> tuple[int, str | None]:
    """Which column the header calls the deal, by default the first; and the mark between them."""
    mark = next((mark for mark in ",;\t|" if mark in header), None)
    names = [name.strip(' "') for name in header.split(mark)]
    is_deal = [bool(_DEAL_COLUMN.fullmatch(name)) for name in names]
    return is_deal.index(True) if mark and any(is_deal) else 0, mark


def _refuse_doubt(rows: list[tuple[int, str]], has_header: bool) -> None:
    """Further columns are ignored, so make sure that they are not part of the list."""
    (number, first), lines = rows[0], [line for _, line in rows[:1000]]
    advice = "write one deal a line, or put a header such as deal,notes above the columns"
    if has_header or all(map(str.isdigit, lines)):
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
