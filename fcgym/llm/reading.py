"""Reads the one move that a reply chooses. In doubt there is none: asking again costs less."""

import re
from typing import NamedTuple

from fcgym.errors import InvalidMoveError
from fcgym.game.move import Move
from fcgym.llm.answers import marked_answers, without_markup, without_reasoning

_NOTATION = r"[1-8a-d][1-8a-dh](?:v[1-9a-d])?|h[1-8][cdhs]"
_MOVE = re.compile(rf"(?<![a-z0-9#])(?<![0-9][.,])(?:{_NOTATION})(?![a-z0-9%]|[.,][0-9])", re.I)
_CARD = re.compile("[2-8A][CDH]")
"""In a sentence, 3H is the three of hearts and 3h the move."""
_CLAUSE = re.compile(r"[^.!?;,\n\u3002\uff0c]+\??")
_CHOOSES = re.compile(
    r"\b(?:(?:i|we)(?: will| ll| shall)? (?:play|choose|pick|select|make|move|go with)"
    r"|let s (?:play|go with)|(?:answer|move|choice|action)(?: is| will be| ?:)|playing|^ ?play)"
    r"(?: the)?(?: move)?[ :]*$",
    re.IGNORECASE,
)
_DOUBTS = re.compile(
    r"\?|\b(?:not?|n ?t|t|never|neither|nor|cannot|avoid\w*|instead of|rather than|than|if|unless"
    r"|could|might|may|maybe|perhaps|would|consider\w*|try\w*|options?|possib\w*|either|or|about"
    r"|suppose|bad|worse|wrong|illegal|fails?|loses?|mistake|legal moves|example|e g)\b",
    re.IGNORECASE,
)
_RETRACTS = re.compile(
    r"\b(?:wait|actually|however|but|scratch that|on second thought|reconsider|oops)\b|^ ?no ?$",
    re.IGNORECASE,
)
_COUNTS = re.compile(r" (?!and\b|because\b|since\b|to\b|as\b|so\b|now\b|next\b|here\b)[a-z]")
"""What follows a number that counts something."""
_LOOK_BACK = 40


class _Mention(NamedTuple):
    move: Move
    is_chosen: bool
    is_doubted: bool


def move_in(reply: object) -> Move:
    """The marked answer; else the last move that it says it plays; else the only one it names.

    Raises:
        InvalidMoveError: which says why there is no move.
    """
    if not isinstance(reply, str | None):
        raise InvalidMoveError(f"a reply is text, not {type(reply).__name__}")
    text = without_reasoning(reply or "")
    answer = next(marked_answers(text), None)
    if answer is not None:
        return _marked_move(answer)
    text = without_markup(text).strip(" .!\n\t")
    if _MOVE.fullmatch(text):
        return Move.parse(text)
    return _move_in_prose(text)


def _marked_move(answer: str) -> Move:
    words = _MOVE.findall(answer)
    if len(words) > 1:
        words = [word for word in words if not _CARD.fullmatch(word)] or words
    if len({word.lower() for word in words}) > 1:
        raise InvalidMoveError("the answer names several moves: give one")
    return Move.parse(words[0] if words else re.sub(r"[\s,.-]|\bto\b", "", answer))


def _move_in_prose(text: str) -> Move:
    mentions: list[_Mention] = []
    for clause in _CLAUSE.findall(text):
        if _RETRACTS.search(clause):
            mentions = [_Mention(move, False, True) for move, *_ in mentions[-1:]]
        mentions += _mentions_in(clause)
    chosen = [mention.move for mention in mentions if mention.is_chosen]
    if chosen:
        return chosen[-1]
    if not mentions:
        raise InvalidMoveError("the reply names no move")
    if len({m.move for m in mentions}) > 1 or any(m.is_doubted for m in mentions):
        raise InvalidMoveError("the reply chooses no move")
    return mentions[0].move


def _mentions_in(clause: str) -> list[_Mention]:
    doubt = _DOUBTS.search(clause)
    mentions = []
    for word in _MOVE.finditer(clause):
        before = clause[max(word.start() - _LOOK_BACK, 0) : word.start()]
        is_doubted = doubt is not None and (doubt.start() < word.start() or "?" in clause[-1])
        is_alternative = clause[word.end() : word.end() + 4].lower() == " or "
        is_chosen = bool(_CHOOSES.search(before)) and not is_doubted and not is_alternative
        is_chosen &= not (doubt and "playing" in before.lower())
        # 48 and "ah" are also a number and a word, so the reply must say that it plays them.
        is_plain = word[0].isdigit() or word[0].isalpha()
        counts = word[0].isdigit() and _COUNTS.match(clause, word.end())
        if _CARD.fullmatch(word[0]) or (is_plain and (counts or not is_chosen)):
            continue
        try:
            mentions.append(_Mention(Move.parse(word[0]), is_chosen, doubt is not None))
        except InvalidMoveError:
            continue
    return mentions
