"""What a model is shown: the rules in force, the board and the legal moves."""

import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fcgym.errors import whole_number
from fcgym.game.board import Board
from fcgym.game.card import CARD_NAMES, RANKS, SUITS, Card
from fcgym.game.move import PILE_NAMES
from fcgym.game.rules import Rules
from fcgym.kernels.cards import N_RANKS
from fcgym.kernels.position import FIRST_CELL

DEFAULT_RETRIES = 2
LONGEST_TEMPLATE = 65_536
LAST_COUNTS = "If you give several answers, the last counts."
LISTED = "The list names only the first empty cell or column; any other is as good."
ONE_CALL = "Your reply was not read: call the tool play exactly once, with one move."
_FIELD = re.compile(r"\{(rules|board|moves)\}")


@dataclass(frozen=True)
class Prompting:
    """The settings for prompting a model. Results store each field."""

    prompt: str | None = None
    """A user's own text, in which {rules}, {board} and {moves} are filled in."""
    legal_moves: bool = True
    history: bool = False
    """Whether a model also gets the game's earlier prompts and replies."""
    retries: int = DEFAULT_RETRIES
    """How many times the model is asked again after a reply that is not a legal move."""
    tools: bool = False
    """Whether the model is offered a tool to make its move with."""

    def as_keywords(self) -> dict[str, Any]:
        """The fields that `evaluate` and `TextWrapper` take as keywords."""
        return {name: value for name, value in vars(self).items() if name != "tools"}

    def __post_init__(self) -> None:
        whole_number("retries", self.retries, 0, 100)
        if self.prompt is None:
            return
        if not isinstance(self.prompt, str) or len(self.prompt) > LONGEST_TEMPLATE:
            raise ValueError(f"a prompt is text of at most {LONGEST_TEMPLATE:,} characters")
        if "{board}" not in self.prompt:
            raise ValueError("a prompt needs {board}, and may have {rules} and {moves}")

    def text(self, board: Board, rules: Rules, moves: Sequence[str], is_first: bool) -> str:
        """One turn's prompt. With `history`, the default prompt states the rules only once."""
        fields = {
            "rules": rules_text(rules),
            "board": board_text(board),
            "moves": moves_line(moves) if self.legal_moves else "",
        }
        if self.prompt is not None:
            return _FIELD.sub(lambda found: fields[found[1]], self.prompt)
        opening = (
            f"{fields['rules']}\n{self._request()}\n\n" if is_first or not self.history else ""
        )
        return f"{opening}{fields['board']}\n{fields['moves']}".rstrip()

    def _request(self) -> str:
        said = [
            f"Choose one of the legal moves. {LISTED}" if self.legal_moves else "Choose a move."
        ]
        if self.tools:
            said.append("Make it by calling the tool play once.")
        else:
            said.append(rf"End your reply with your move in a box: \boxed{{MOVE}}. {LAST_COUNTS}")
        tries = f"{self.retries + 1} tries" if self.retries else "one try"
        return " ".join([*said, f"You have {tries} to give a legal move."])


def moves_line(moves: Sequence[str]) -> str:
    return f"Legal moves: {' '.join(moves) or 'none'}"


def refusal_line(refusal: str, is_illegal: bool = True) -> str:
    """Escaped to ASCII, since a refusal may quote the reply."""
    kind = "Illegal move" if is_illegal else "Your reply was not read"
    return f"{kind}: {refusal.encode('ascii', 'backslashreplace').decode()}"


@functools.cache
def rules_text(rules: Rules) -> str:
    lines = [
        "You are playing FreeCell. You win when all cards are on the foundations.",
        *(f"- {rule}" for rule in _rules(rules)),
        *_notation(rules),
    ]
    return "\n".join(lines)


def _rules(rules: Rules) -> list[str]:
    said = [
        "A card is its rank (A 2-9 T J Q K) and its suit. C and S are black; D and H are red.",
        "Each foundation is built up in its suit, from ace to king. "
        "C-3 means that clubs are up to the 3, and C-0 that none is there.",
    ]
    if rules.ranks < N_RANKS:
        said.append(
            f"Only the {rules.ranks} highest ranks were dealt. "
            f"All cards up to {RANKS[N_RANKS - rules.ranks - 1]} began on the foundations."
        )
    said += [
        "A column is listed from its base to its top card. A card can go on a top card that is "
        "one rank higher and of the other colour, or into an empty column.",
        _cells_rule(rules.free_cells),
        _runs_rule(rules),
    ]
    idle = "cell to cell, or " if rules.free_cells > 1 else ""
    said.append(f"A move must change something: not {idle}a whole column to an empty one.")
    if rules.take_back:
        said.append("A foundation's top card may come back to a column.")
    else:
        said.append("A card on a foundation stays there.")
    if rules.autoplay:
        said.append(
            "These go to the foundations by themselves once they can: aces, twos, and rank N when "
            "both foundations of the other colour hold N-2 and the other of its colour N-3."
            + (" Such cards cannot come back." if rules.take_back else "")
        )
    else:
        said.append("No card moves by itself: each needs a move to its foundation.")
    if rules.mask_repeats:
        said.append("A move into a position that the game has already been in is illegal.")
    return said


def _cells_rule(n_cells: int) -> str:
    if n_cells == 0:
        return "This game has no cells."
    if n_cells == 1:
        return "There is one cell. It holds any one card, which can move on from there."
    return f"There are {n_cells} cells. Each holds any one card, which can move on from there."


def _runs_rule(rules: Rules) -> str:
    if not rules.supermoves:
        return "Only a column's top card can leave it: cards move one at a time."
    return (
        "Only a column's top card can leave it, or a run of cards on top that each fit on the one "
        "beneath. A run may have 1 + (empty cells) cards, doubled for each empty column other "
        "than its target."
    )


def _notation(rules: Rules) -> list[str]:
    cells = ", ".join(PILE_NAMES[FIRST_CELL : FIRST_CELL + rules.free_cells])
    piles = f"1-8 are the columns, {cells} the cells," if cells else "1-8 are the columns"
    examples = ["52 is column 5 onto column 2.", "4h is column 4 to its foundation."]
    if rules.free_cells:
        examples.append("3a is column 3 to cell a.")
    if rules.supermoves:
        examples.append("A run that goes onto a card needs no count.")
        examples.append("26 is one card to the empty column 6, and 26v4 is four cards there.")
    if rules.take_back:
        examples.append("h3s is the top spade back from its foundation to column 3.")
    return [
        f"A move is its source and then its target, in lower case: {piles} and h is the "
        "foundations.",
        " ".join(examples),
    ]


def board_text(board: Board) -> str:
    """The board as a prompt shows it. Lines are cached, since most outlast a move."""
    lines = [_foundations_line(board.foundations)]
    lines += map(_cell_line, PILE_NAMES[FIRST_CELL:], board.cells)
    lines += map(_column_line, itertools.count(1), board.columns)
    return "\n".join(lines)


@functools.lru_cache(1024)
def _foundations_line(foundations: tuple[int, ...]) -> str:
    tops = zip(SUITS, foundations, strict=True)
    return "Foundations: " + " ".join(f"{suit}-{('0' + RANKS)[rank]}" for suit, rank in tops)


@functools.cache
def _cell_line(name: str, card: Card | None) -> str:
    return f"Cell {name}: {'empty' if card is None else card}"


@functools.lru_cache(1024)
def _column_line(number: int, column: tuple[Card, ...]) -> str:
    return f"Column {number}: {' '.join([CARD_NAMES[card] for card in column]) or 'empty'}"
