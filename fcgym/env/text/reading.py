"""Reads a reply's answer as one move, a plan, or yes or no. Prose is never read.

docs/language-models.md gives the four rules.
"""

import contextlib
import functools
import re
import unicodedata
from typing import NamedTuple

from fcgym.env.text.marks import Answer, answers_in
from fcgym.errors import InvalidMoveError
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.move import Move

_LONGEST_ANSWER = 100_000
_SHORT_ANSWER = 40
_LINE_BREAK = re.compile(r"\r?\n|\\\\|\\n(?=[1-8\s\"]|[a-dh][1-8a-dh]\b)")
_NUMBER = re.compile(r"(?<![\w.])(?:(?:step|move) )?([0-9]{1,4})[.):](?![0-9])", re.IGNORECASE)
_LATEX = re.compile(
    r"\\begin\{array\}\s?\{[a-z| ]{0,40}\}|\\(?:begin|end|color|hspace)\{[\w*.]{0,20}\}"
    r"|\\[a-zA-Z]+|\\."
)
_DECORATION = re.compile(r"[{}$*`_\"'~&#]")
_BRACKETS = re.compile(r"(?<=\S) ?\([^()]{0,200}\)")
_REMARK = re.compile(r"(?:[:,.;!] | [-\u2013]+ | ?\u2014 ?)(?=[A-Za-z])")
_SEPARATORS = re.compile(r"(?:\bto\b|\bthen\b|[\W_])+")
_CARD = "(?-i:[2-8A][CDH])"
"""3H is the three of hearts, and 3h the move."""


class _Grammar(NamedTuple):
    word: re.Pattern[str]
    """Matches one move or verdict, in text whose layout is reduced to single spaces."""
    mention: re.Pattern[str]
    """Finds a move or verdict among other words."""


_MOVES = _Grammar(
    re.compile(
        rf"(?!{_CARD})([1-8a-d] ?[1-8a-dh](?: ?v ?[1-9a-d])?|h ?[1-8] ?[cdhs])(?: |$)", re.I
    ),
    re.compile(r"\b(?:[1-8a-d][1-8a-dh](?:v[1-9a-d])?|h[1-8][cdhs])\b"),
)
_VERDICTS = _Grammar(
    re.compile(r"(yes|no|true|false)(?: |$)", re.IGNORECASE),
    re.compile(r"\b(?:yes|no)\b(?! \w)", re.IGNORECASE),
)


def move_in(reply: object) -> Move:
    """The one move of a model's reply, or an InvalidMoveError that says why it has none."""
    answers = _answers(reply, _MOVES)
    words = next((words for words in answers if len(words) == 1), None)
    if not words and any(answers):
        raise InvalidMoveError("the answer has several moves: give one")
    if not words:
        raise InvalidMoveError(
            r"no move was found: end your reply with \boxed{MOVE}, with only the move in the box, "
            "in lower case and not as a card"
        )
    return Move.parse(words[0])


def plan_in(reply: object) -> list[str]:
    """The moves of a model's reply, in notation. The list is empty if none can be read."""
    return next(filter(None, _answers(reply, _MOVES)), [])


def verdict_in(reply: object) -> bool | None:
    single = (words[0] for words in _answers(reply, _VERDICTS) if len(words) == 1)
    return next((word in ("yes", "true") for word in single), None)


def only_move(action: str) -> Move:
    """Parse text that holds exactly one move and no prose."""
    with contextlib.suppress(InvalidMoveError):
        if isinstance(action, str):
            return Move.parse(action)  # a bare move needs no reader of lists
    moves = parse_moves(action)
    if len(moves) != 1:
        raise InvalidMoveError(f"expected one move, not {len(moves)}")
    return moves[0]


def _answers(reply: object, grammar: _Grammar) -> list[list[str]]:
    """The words of each place that may hold the answer, the latest first."""
    if not isinstance(reply, str | None):
        raise InvalidMoveError(f"a reply is text, not {type(reply).__name__}")
    found = []
    for answer in answers_in(reply or ""):
        read = _words_in_short if len(answer.text) <= _SHORT_ANSWER else _words_in
        found.append(read(answer, grammar).copy())
    return found


def _words_in(answer: Answer, grammar: _Grammar) -> list[str]:
    """The moves or verdicts in an answer. Other text voids the answer, or ends an open one."""
    text = answer.text.strip()
    if len(text) > _LONGEST_ANSWER and not answer.is_open:
        return []
    text = _without_numbering(unicodedata.normalize("NFKC", text[:_LONGEST_ANSWER]))
    words: list[str] = []
    for line in _LINE_BREAK.split(re.sub(r"(?m)^```\w*", "", text)):
        plain = " ".join(_DECORATION.sub(" ", _LATEX.sub(" ", line)).split())
        found = _parsed(_without_remarks(plain, grammar, answer.is_marked), grammar)
        if found is None:
            return words if answer.is_open else []
        words += found
    return words


_words_in_short = functools.lru_cache(4096)(_words_in)
"""Replies differ, but the few characters in their boxes repeat."""


def _without_numbering(text: str) -> str:
    """Remove list numbers, but only those that count up from 1: "52." may be a move."""
    expected = 1

    def dropped(number: re.Match[str]) -> str:
        nonlocal expected
        if int(number[1]) != expected:
            return number[0]
        expected += 1
        return " "

    return _NUMBER.sub(dropped, text)


def _without_remarks(line: str, grammar: _Grammar, is_marked: bool) -> str:
    """Remove remarks in brackets or after a marked answer, unless they name another answer."""
    line = _BRACKETS.sub(lambda found: found[0] if grammar.mention.search(found[0]) else " ", line)
    remark = _REMARK.search(line) if is_marked else None
    if remark is None or _parsed(line, grammar) or not _parsed(line[: remark.start()], grammar):
        return line
    return line if grammar.mention.search(line, remark.end()) else line[: remark.start()]


def _parsed(line: str, grammar: _Grammar) -> list[str] | None:
    if "?" in line:
        return None
    text = _SEPARATORS.sub(" ", line).strip()
    words, end = [], 0
    while end < len(text):
        word = grammar.word.match(text, end)
        if word is None:
            return None
        words.append(word[1].replace(" ", "").lower())
        end = word.end()
    return words
