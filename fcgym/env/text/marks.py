"""Finds a reply's answer: outside the reasoning, and in the last mark if there is one.

A mark is a box, an answer tag or a JSON field. Every pattern here is bounded or is matched in one
pass, so time is linear in a reply's length.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from fcgym.errors import InvalidMoveError

_REASONING = r"(?:seed:)?(?:think|thinking|thought|reasoning|reflection|scratchpad|analysis)"
_REASONING_TAG = re.compile(
    rf"(?P<opens>[<\[\u25c1]{_REASONING}[>\]\u25b7]"
    r"|<\|channel\|>analysis|<\|channel>thought|\A(?-i:analysis)(?=\w))"
    rf"|[<\[\u25c1]/{_REASONING}[>\]\u25b7]"
    r"|<\|channel\|>final(?:<\|message\|>)?|<channel\|>|assistantfinal",
    re.IGNORECASE,
)
_BRACE = re.compile(r"\\(?:boxed|fbox)\s?\{|[{}]")
_TEXT_COMMAND = re.compile(r"\A\\text\w{0,2}\{")
_ANSWER_TAG = re.compile(r"<(/?)(?:final_?)?(?:answer|moves?|action)>", re.IGNORECASE)
_NAME = "(?:answer|moves?|action|verdict|plan)"
_JSON_FIELD = re.compile(
    rf"""["'](?:(?:final|best|chosen|next)[_ ]?)?{_NAME}["']\s{{0,9}}:"""
    r"""\s{0,9}("[^"]*"|'[^']*'|\[[^\[\]]*\]|\w+)""",
    re.IGNORECASE,
)
# A label begins a line or a sentence, which rules out "Legal moves:" and "I doubt the answer is".
_LABEL = re.compile(
    r"(?:(?:^|(?<=[.!?\u2026] ))[ \t*_#>-]{0,9}(?:(?:so|thus|therefore),? )?[*_]{0,3}"
    rf"(?:(?:the|my) )?(?:(?:final|best|chosen) )?(?:{_NAME}[*_ ]{{0,4}}[:\uff1a]|answer is\b:?)"
    r"|\bfinal answer[*_ ]{0,4}[:\uff1a]|^#{1,6} ?(?:final )?answer[ *]{0,4}$)",
    re.IGNORECASE | re.MULTILINE,
)
_PLACEHOLDER = re.compile(r"\W*(?:text\W*)?(?:(?:your )?(?:answer|moves?)(?: here)?)?\W*", re.I)
_LONGEST_PLACEHOLDER = 40


class CutOffError(InvalidMoveError):
    def __str__(self) -> str:
        return "it was cut off, and so has no move: think less, and answer sooner"


class Answer(NamedTuple):
    text: str
    is_marked: bool
    """Whether the answer is explicitly marked, in which case a remark may follow it."""
    is_open: bool = False
    """Whether the answer follows a label, and so may run on into other sentences."""


def answers_in(reply: str) -> list[Answer]:
    """The candidate answers: the text after each label beyond the last mark, then that mark's text.

    Later labels come first. With no label and no mark, the whole reply is the only candidate.

    Raises:
        CutOffError: if the reply ends inside its reasoning or inside a box.
    """
    text = _without_reasoning(reply)
    spans = [*_boxes(text), *_tagged(text), *(f.span(1) for f in _JSON_FIELD.finditer(text))]
    start, end = max((span for span in spans if not _is_placeholder(text, *span)), default=(0, 0))
    starts = [label.end() for label in _LABEL.finditer(text, end)]
    labelled = itertools.pairwise([*starts, len(text)])
    # To overrule a mark, a label needs an answer with no remark: "Plan: 5a, then..." is prose.
    answers = [Answer(text[a:b], is_marked=not end, is_open=True) for a, b in labelled][::-1]
    if not end:
        return answers or [Answer(text, is_marked=False)]
    content = _TEXT_COMMAND.sub("", text[start:end].strip())
    label = _LABEL.match(content)
    return [*answers, Answer(content[label.end() if label else 0 :], is_marked=True)]


def _is_placeholder(text: str, start: int, end: int) -> bool:
    """An empty mark, or one that only repeats the prompt's example."""
    return end - start <= _LONGEST_PLACEHOLDER and bool(_PLACEHOLDER.fullmatch(text, start, end))


def _without_reasoning(reply: str) -> str:
    """Some servers leave the opening tag out, so all before a lone closing tag is reasoning."""
    kept: list[str] = []
    start: int | None = 0
    is_heading = False
    for tag in _REASONING_TAG.finditer(reply):
        if not tag["opens"]:
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(reply[start : tag.start()])
            start = None
            # After an answer, [Analysis] begins a remark, which nothing need close.
            is_heading = tag[0][0] == "[" and tag[0] != "[THINK]" and bool(kept[-1].strip())
    if start is None and not is_heading:
        raise CutOffError
    return "\n".join(kept if start is None else [*kept, reply[start:]])


def _boxes(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the innermost boxes' contents."""
    start, depth = None, 0
    for brace in _BRACE.finditer(text):
        if len(brace[0]) > 1:
            start, depth = brace.end(), 0
        elif brace[0] == "{":
            depth += 1
        elif depth:
            depth -= 1
        elif start is not None:
            yield start, brace.start()
            start = None
    if start is not None:
        raise CutOffError


def _tagged(text: str) -> Iterator[tuple[int, int]]:
    start = None
    for tag in _ANSWER_TAG.finditer(text):
        if not tag[1]:
            start = tag.end()
        elif start is not None:
            yield start, tag.start()
            start = None
