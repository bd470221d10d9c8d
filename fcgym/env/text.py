"""The game as text for language models: what they are shown, and how their replies are read."""

import re

import numpy as np

from fcgym.env.actions import WrittenAction
from fcgym.env.batch import GameBatch
from fcgym.errors import IllegalMoveError, InvalidMoveError
from fcgym.game.board import Board
from fcgym.game.card import RANKS, SUITS
from fcgym.game.constants import FIRST_CELL
from fcgym.game.move import PILE_NAMES, Move

RULES = r"""You are playing FreeCell. You win when all cards are on the foundations.
- A card is its rank (A 2-9 T J Q K) and its suit. C and S are black; D and H are red.
- Each foundation is built up in its suit, from ace to king.
- A column is listed from its base to its top card. A card can go on a top card that is one rank
  higher and of the other colour, or into an empty column. A cell holds any one card.
- Only top cards and cards in cells can move, and runs of cards that fit if there is room.
A move is its source and then its target: 1-8 are the columns, a-d the cells and h the foundations.
3a is column 3 to cell a. 52 is column 5 onto column 2. 4h is column 4 to its foundation.
26v4 is four cards to the empty column 6. h3s is the top spade back from its foundation to column 3.
Choose one of the legal moves, and end your reply with it in a box, as in \boxed{3a}."""

_LONGEST_REPLY = 1 << 20
_BOXED = re.compile(r"\\boxed\s?\{((?:[^{}]|\{[^{}]{0,80}\}){0,80})\}")
_LATEX = re.compile(r"\\(?:rightarrow|to)\b|\\[a-zA-Z]+|->|[\s{}$*`'\".,\\\u2192-]")
_WORD = re.compile(r"(?<![\w#])(?:[1-8a-dA-D][1-8a-dhA-DH](?:v[1-9a-d])?|h[1-8][cdhs])(?!\w)")


def legal_moves(games: GameBatch, row: int) -> list[str]:
    game = games.take([row])
    board = game.board(0)
    return [str(board.move(action)) for action in np.flatnonzero(game.masks()).tolist()]


def describe(board: Board, moves: list[str], refusal: str = "", chat: bool = False) -> str:
    lines = [RULES, "", *_labelled(board)] if chat else [str(board)]
    lines.append(f"Legal moves: {' '.join(moves) or 'none'}")
    if refusal:
        lines.append("Illegal move: " + refusal.encode("unicode_escape").decode())
    return "\n".join(lines)


def _labelled(board: Board) -> list[str]:
    tops = zip(SUITS, board.foundations, strict=True)
    cells = zip(PILE_NAMES[FIRST_CELL:], board.cells, strict=False)
    return [
        "Foundations: " + " ".join(f"{suit}-{('0' + RANKS)[rank]}" for suit, rank in tops),
        *(f"Cell {name}: {'empty' if card is None else card}" for name, card in cells),
        *(
            f"Column {number}: {' '.join(map(str, column)) or 'empty'}"
            for number, column in enumerate(board.columns, 1)
        ),
    ]


def move_in(reply: object) -> Move:
    """The last boxed move of a reply; or else its last word that is a move and not a card."""
    if not isinstance(reply, str):
        raise InvalidMoveError(f"a reply is text, not {type(reply).__name__}")
    reply = reply[-_LONGEST_REPLY:]
    if boxes := _BOXED.findall(reply):
        return Move.parse(_LATEX.sub("", boxes[-1]))
    words = _WORD.findall(reply)
    is_bare = words == [reply.strip()]
    # "3H" in a sentence is the three of hearts, and "3h" the move.
    for word in reversed(words):
        if is_bare or not re.fullmatch("[2-8A][CDH]", word):
            try:
                return Move.parse(word)
            except InvalidMoveError:
                continue
    raise InvalidMoveError("the reply names no move")


def action_for(games: GameBatch, row: int, move: Move) -> WrittenAction:
    """The action that plays a move as it is written, or an IllegalMoveError that says why not."""
    action = games.board(row).action(move)
    if refusal := games.why_illegal(row, action):
        raise IllegalMoveError(refusal)
    return WrittenAction(action, move)
