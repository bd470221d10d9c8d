"""Finds what a reply gives as its answer: never in its reasoning, and best where it is marked.

Every pattern here is bounded or is matched in one pass, so time is linear in a reply's length.
"""

import re
from collections.abc import Iterator

_REASONING = "think|thinking|thought|reasoning|reflection|scratchpad|analysis"
_REASONING_TAG = re.compile(
    rf"[<\[\u25c1](?P<closes>/?)(?:{_REASONING})[>\]\u25b7]|<\|channel\|>(?:analysis|(?P<final>final))",
    re.IGNORECASE,
)
_BRACE = re.compile(r"\\(?:boxed|fbox)\s?\{|[{}]")
_ANSWER_TAG = re.compile(r"<(/?)(?:final_?)?(?:answer|moves?|action)>", re.IGNORECASE)
_JSON_FIELD = re.compile(
    r"""["'](?:(?:final|best|chosen|next)[_ ]?)?(?:answer|moves?|action|verdict|plan)["']\s{0,9}:"""
    r"""\s{0,9}("[^"]*"|'[^']*'|\[[^\[\]]*\]|\w+)""",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"\\[a-zA-Z]+|\\.|[{}$*`_\"'\[\]()<>~]")
_ARROW = re.compile(r"\s?(?:\\(?:long)?rightarrow|\\to\b|-{1,2}>|=>|[\u2192\u21d2\u27f6\u2794])\s?")
_LABEL = re.compile(r"^\s*(?:(?:final|best|my) )?(?:answer|moves?|action|verdict|plan)\s?:", re.I)
_PLACEHOLDER = re.compile(r"\W*(?:(?:your )?(?:answer|moves?)(?: here)?)?\W*", re.IGNORECASE)


def without_reasoning(reply: str) -> str:
    """Reasoning that was cut off runs to the end. Some servers leave its opening tag out."""
    kept: list[str] = []
    start: int | None = 0
    for tag in _REASONING_TAG.finditer(reply):
        if tag["closes"] or tag["final"]:
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(reply[start : tag.start()])
            start = None
    if start is not None:
        kept.append(reply[start:])
    return "\n".join(kept)


def marked_answers(text: str) -> Iterator[str]:
    """What each box, answer tag and JSON field holds, from the last. Empty ones are skipped."""
    marks = [*_boxes(text), *_tagged(text), *(f.span(1) for f in _JSON_FIELD.finditer(text))]
    inner_start = len(text)
    for start, end in sorted(marks, reverse=True):
        if end <= inner_start:  # a mark around another adds nothing
            inner_start = start
            answer = _LABEL.sub("", without_markup(text[start:end])).strip()
            if not _PLACEHOLDER.fullmatch(answer[:100]):
                yield answer


def without_markup(text: str) -> str:
    """LaTeX and Markdown become spaces, and an arrow joins the two piles of a move."""
    joined = _ARROW.sub("\u2192", text)
    return re.sub(r"(?<! ) {0,9}\u2192 {0,9}", "", re.sub(" +", " ", _MARKUP.sub(" ", joined)))


def _boxes(text: str) -> Iterator[tuple[int, int]]:
    """The innermost ones that are closed."""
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


def _tagged(text: str) -> Iterator[tuple[int, int]]:
    start = None
    for tag in _ANSWER_TAG.finditer(text):
        if not tag[1]:
            start = tag.end()
        elif start is not None:
            yield start, tag.start()
            start = None
