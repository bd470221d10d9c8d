"""Reads a file of deals as a table, whose deal column is found by its header or its numbers."""

import csv
import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from fcgym.errors import quoted
from fcgym.game.deals import Deals, deals_among
from fcgym.game.formats.text import clean_lines, text_of, words_of
from fcgym.game.spans import in_batches, numbers_in
from fcgym.kernels.dealing import MAX_DEAL

MAX_DEAL_LIST_KIB = 64 * 1024
_BLOCK = re.compile(r".{1,1000000}[^\r\n]*[\r\n]*", re.DOTALL)
_NUMBERING = re.compile(r"(?m)^ *+(?:[0-9]++[.)][ \t]+(?=[0-9])|[-*][ \t]+)")
_COMMENT = re.compile("#(?![A-Z/0]{3,5}[!?]|N/A)|//")  # but not a spreadsheet's #REF!
_DEALS = re.compile(r"([0-9]{1,10})(?:\.(?!000$)0+|[:.]|-([0-9]{1,10}))?")
_BARE_NUMBERS = r"(?:(?:[1-7][0-9]{9}|[1-9][0-9]{0,8})(?:[\r\n]++|\Z))++\Z"
_TWO_NUMBERS = re.compile(r"[^0-9]*+[0-9]++[^0-9]++[0-9]")
_JOINED = re.compile(r"(?:-|to|and) ([0-9]+)")  # after a first number, as in "1 to 100"
_POWER = re.compile(r"[1-9](?:\.|(?=[Ee]))([0-9]*)[Ee]\+?(0?[0-9])")
_GROUPED = re.compile(r"[0-9]{1,3}(?:[ ,.'][0-9]{3})+")
_DEAL_COLUMN = re.compile(r"(deal|game|seed)([ _-]?(id|no\.?|number))?", re.IGNORECASE)
_USUAL_COLUMN = re.compile(rf"{_DEAL_COLUMN.pattern}|moves|length|cells|won|seconds", re.IGNORECASE)
_TOTAL = re.compile(r"\W*(?:(?:grand|sub)\W?)?(?:total[es]?|sum|summe|gesamt)\W*", re.IGNORECASE)
_STATISTIC = re.compile(r"\W*(?:average|avg|mean|median|count|min|max)\W*", re.IGNORECASE)
_SUMMARY_ROW = "could be a deal or a spreadsheet's summary: delete that row, or put the deals first"
_ADVICE = "write one deal a line, or put a header such as deal,notes above the columns"
_SAMPLE, _WIDEST, _END = 1000, 10_000, "#\x1a"  # `clean_lines` strips \x1a from real lines


class _Table(NamedTuple):
    first: int
    """The line number of the first row of deals."""
    mark: str
    """The delimiter between columns."""
    column: int
    """The index of the column of deals."""
    has_header: bool = True
    numbering: int | None = None
    """In a table with no header, the index of the column that numbers the rows, if any."""


def parse_deal_list(text: str | bytes) -> Deals:
    text = text_of(text, "list of deals", MAX_DEAL_LIST_KIB, ValueError)
    lines = (line for line in enumerate(_lines(text), 1) if line[1] and not _is_blank(line[1]))
    sample = {n: _bare(line[:_WIDEST]) for n, line in itertools.islice(lines, _SAMPLE)}
    table = _under_a_hash(text) or _find_table(sample)
    # Most long lists are bare numbers beneath their titles, which NumPy reads far faster.
    if titles := re.match(rf"(?:[^\r\n]*+\r?\n){{{table.first - 1}}}+(?={_BARE_NUMBERS})", text):
        return deals_among(numbers_in(block[0]) for block in _BLOCK.finditer(text, titles.end()))
    return deals_among(in_batches(_spans(text, table)))


def _lines(text: str, mark: str = "") -> Iterator[str]:
    for block in _BLOCK.finditer(text):
        clean = _NUMBERING.sub("", "\n".join(clean_lines(block[0])))
        if mark == " ":  # space-separated text is not CSV, so a quote ends with its line
            clean = re.sub(r'("[^"\n]*")|"', r"\1", clean.replace("\t", " "))
        yield from clean.split("\n")


def _bare(line: str) -> str:
    return _COMMENT.split(line)[0].strip(" ")


def _is_blank(line: str) -> bool:
    return not _bare(line).strip(",;| \t-=:")


def _mark_in(line: str) -> str:
    return next((mark for mark in "\t;|," if mark in line), " ")


def _fields(line: str, mark: str) -> list[str]:
    (row,) = csv.reader([line], delimiter=mark, skipinitialspace=True)
    return [field.strip() for field in row]


def _under_a_hash(text: str) -> _Table | None:
    """Find a table whose header looks like a comment, such as `# deal,moves` or `Game #,Moves`."""
    title = ""
    for number, line in enumerate(itertools.islice(_lines(text), _SAMPLE), 1):
        if not _begins_with_a_number(row := _bare(line[:_WIDEST])):
            title = line[:_WIDEST] if re.search("[A-Za-z]", line[:_WIDEST]) else title
            continue
        mark = _mark_in(row)
        names, fields = _fields(title.replace(" #", "").lstrip("# "), mark), _fields(row, mark)
        named = [i for i, name in enumerate(names) if _DEAL_COLUMN.fullmatch(name)]
        is_comment = title.startswith("#") and (mark == " " or _is_prose(title, row))
        is_header = not is_comment or all(map(_USUAL_COLUMN.fullmatch, names))
        fits = "#" in title and is_header and named and len(names) == len(fields) > 1
        is_table = fits and _begins_with_a_number(fields[named[0]])
        return _Table(number, mark, named[0]) if is_table else None
    return None


def _begins_with_a_number(line: str) -> bool:
    return "".join(words_of(line))[:1].isdigit()


def _find_table(sample: dict[int, str]) -> _Table:
    numbers, lines = list(sample), list(sample.values())
    begins = [*map(_begins_with_a_number, lines)]
    first = [*begins, True].index(True)
    for i, (title, below) in enumerate(itertools.pairwise(lines[: first + 1])):
        mark = _mark_in(title)
        is_deal = [bool(_DEAL_COLUMN.fullmatch(name)) for name in _fields(title, mark)]
        is_header = any(is_deal) and (mark != " " or len(is_deal) == 1 or begins[i + 1])
        if is_header and len(is_deal) == 1:
            first = i + 1
            break
        if is_header and len(is_deal) <= len(_fields(below, mark)):
            return _Table(numbers[i + 1], mark, is_deal.index(True))
    if first < len(lines):
        table = _Table(numbers[first], _mark_in(lines[first]), int(lines[first].startswith("|")))
        if _has_header(lines, first):
            return table
        _refuse_doubt(numbers[first], lines[first:])
        return _without_header(table, lines[first:])

    mark = _mark_in("".join(lines[-1:]))
    rows = [{i for i, word in enumerate(_fields(s, mark)) if word.isdecimal()} for s in lines]
    if not rows or not rows[-1]:
        raise ValueError("no deal found: write a number a line; a # starts a comment")
    first = next(i for i, row in enumerate(rows) if row & rows[-1])  # those above are titles
    if len(columns := set.intersection(*filter(None, rows[first:]))) != 1:
        raise ValueError(f"line {numbers[first]} has several columns of numbers: {_ADVICE}")
    return _Table(numbers[first], mark, columns.pop(), _has_header(lines, first))


def _has_header(lines: list[str], first: int) -> bool:
    """Whether the line above `first` names several columns. A title fills one, even if padded."""
    if not first or (mark := _mark_in(lines[first - 1])) == " ":
        return False
    title, row = lines[first - 1 : first + 1]
    names = [*filter(None, _fields(title, mark))]
    is_wider = len(_fields(row.rstrip(mark), mark)) > len(_fields(title, mark))
    is_title = is_wider or _is_prose(title, row) or any(map(_DEALS.fullmatch, names))
    return len(names) > 1 and not is_title


def _is_prose(title: str, row: str) -> bool:
    """Whether a title is a sentence: it has a space after a comma, and the row below does not."""
    return ", " in title and ", " not in row and any(" " in name for name in _fields(title, ","))


def _without_header(table: _Table, lines: list[str]) -> _Table:
    """Pick the deal column: if one of two numeric columns numbers the rows, it is the other."""
    columns = zip(*(_fields(line, table.mark) for line in lines), strict=False)
    numeric = {i: each for i, each in enumerate(columns) if all(map(_DEALS.fullmatch, each))}
    counting = [i for i, words in numeric.items() if _counts_rows(words)]
    if len(numeric) != 2 or not counting:
        return table._replace(has_header=False)
    numbering = counting[0]
    (other,) = set(numeric) - {numbering}
    n_distinct = len(set(numeric[other]))
    if n_distinct == len(lines):
        return table._replace(column=other, has_header=False, numbering=numbering)
    if numbering == table.column and all(len(word) == 1 for word in numeric[other]):
        return table  # deals 1, 2, 3, ..., each with a count such as its fewest cells
    return table._replace(has_header=False)


def _counts_rows(words: tuple[str, ...]) -> bool:
    numbers = [word.rstrip(".:") for word in words]
    from_zero = [str(n) for n in range(len(words) + 1)]
    return len(words) > 1 and numbers in (from_zero[:-1], from_zero[1:])


def _refuse_doubt(number: int, lines: list[str]) -> None:
    grouped = [line for line in lines if _GROUPED.fullmatch(line)]
    if grouped and all(_GROUPED.fullmatch(s) or (s.isdigit() and len(s) <= 3) for s in lines):
        raise ValueError(f"{quoted(grouped[0])} could be one number or two columns: {_ADVICE}")
    if len(lines) > 2 and re.search("[A-Za-z]", lines[0]) and all(map(str.isdigit, lines[1:])):
        raise ValueError(f"line {number} could be a title or a deal: start a title with #")


def _spans(text: str, table: _Table) -> Iterator[tuple[int, int]]:
    first, mark, column, *_ = table
    lines = itertools.chain(itertools.islice(_lines(text, mark), first - 1, None), [_END])
    rows = csv.reader(lines, delimiter=mark, skipinitialspace=True)
    # A list can only have very many lines if they are short, and so repeat.
    span_of = functools.lru_cache(20_000)(functools.partial(_span, table))
    spans = filter(None, itertools.starmap(span_of, filter(None, rows)))
    count = total = deal = 0
    try:
        for deal, stop in spans:
            count, total = count + 1, total + deal
            yield deal, stop
    except (ValueError, csv.Error) as error:
        raise ValueError(f"line {first + rows.line_num - 1}: {error}") from None
    is_sum = count > 2 and total == 2 * deal and deal > count  # the 3 of 1, 2, 3 is no total
    if column and is_sum:
        raise ValueError(f"the last number, {deal}, is the sum of the others, and {_SUMMARY_ROW}")


def _span(table: _Table, *row: str) -> tuple[int, int] | None:
    """A row's first deal, and one more than its last."""
    column = table.column
    word = row[column] if len(row) > column else ""
    if row[-1].endswith(_END) and row != (_END,):
        raise ValueError(f"the quote before {quoted(row[-1].removesuffix(_END))} is never closed")
    if any(map(_TOTAL.fullmatch, row[:column])):
        return None
    if column and _STATISTIC.fullmatch(row[0]):
        raise ValueError(f"{quoted(word)} after {quoted(row[0])} {_SUMMARY_ROW}")
    if not (found := _DEALS.fullmatch(word)):
        if _is_blank(" ".join(row)):
            return None
        word = _bare(word)
        is_grouped = _GROUPED.fullmatch(word) and "." not in word
        word = re.sub("[^0-9]", "", word) if is_grouped else "".join(words_of(word)[:1])
        if (power := _POWER.fullmatch(word)) and len(power[1]) >= int(power[2]):  # not rounded
            word = f"{float(word):.11g}"
        found = _DEALS.fullmatch(word)
    if not found or not 1 <= (deal := int(found[1])) <= (last := int(found[2] or deal)) <= MAX_DEAL:
        raise ValueError(f"{quoted(word)} is not a deal from 1 to {MAX_DEAL}")
    is_in_doubt = not table.has_header and _TWO_NUMBERS.match(" ".join(row))
    if is_in_doubt and (other := _other_deal(table, row)):
        raise ValueError(
            f"{quoted(word)} and {quoted(other)} could be several deals, or columns: {_ADVICE}"
        )
    return deal, last + 1


def _other_deal(table: _Table, row: tuple[str, ...]) -> str | None:
    """Another field of the row that could be a deal. A number inside a note does not count."""
    fields = dict(enumerate(_bare("\n".join(row)).split("\n")))
    own = fields.pop(table.column, "").strip()
    words = [] if _GROUPED.fullmatch(own) else words_of(own)[1:2]
    others = {i: field.strip() for i, field in fields.items() if i != table.numbering}
    if table.mark == " ":  # a note is then many fields, so only its first word counts
        note = " ".join(field for i, field in others.items() if i > table.column)
        joined = _JOINED.fullmatch(note)
        words += [joined[1]] if joined else words_of(note)[:1]
    else:
        words += others.values()
    words = [word.replace(",", "") if _GROUPED.fullmatch(word) else word for word in words]
    deals = filter(None, map(_DEALS.fullmatch, words))
    return next((found[0] for found in deals if 1 <= int(found[1]) <= MAX_DEAL), None)
