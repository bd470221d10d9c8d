"""Reads written solutions in any dialect, from a text that holds one game or many."""

import contextlib
import re
from dataclasses import dataclass

from fcgym.errors import InvalidMoveError, naming_place, one_of
from fcgym.game.board import Board
from fcgym.game.formats.dialects import CATALOGUE, DIALECTS, FC_SOLVE, STANDARD, attempt
from fcgym.game.formats.move_list import IN_WORDS, REMARK, first_board, lines_of, moves_in
from fcgym.game.move import Move
from fcgym.game.rules import Rules

_HEADER = re.compile(r"\s*(?:(?:game|deal) ?)?#([0-9]{1,20})(?![0-9]|[.,][0-9])", re.IGNORECASE)
_CELLS = re.compile(r"\bNumFcs ?= ?([0-9]{1,2})\b", re.IGNORECASE)  # FreeCell Pro's


@dataclass(frozen=True)
class WrittenGame:
    """A game that `read_games` has read from text and replayed under the rules."""

    deal: int | None
    """The deal number, or None if the game starts from a board and not from a numbered deal."""
    start: Board
    """The starting position."""
    moves: tuple[Move, ...]
    """The moves up to the first illegal one, in the standard notation, automatic moves included."""
    dialect: str
    """The dialect that the moves were read in: "standard", "fc-solve" or "catalogue"."""
    problem: str | None
    """The reason why the game is not a win, or None for a win."""

    @property
    def won(self) -> bool:
        """Whether the moves are legal and win the game."""
        return self.problem is None


def read_games(
    text: str | bytes,
    start: Board | int | None = None,
    *,
    dialect: str | None = None,
    free_cells: int = 4,
    take_back: bool = True,
) -> list[WrittenGame]:
    """Read the games in a text, replay each under the rules, and return a `WrittenGame` for each.

    Args:
        text: one list of moves, or a catalogue in which each game follows a header such as `#617`.
        start: the starting board or deal number, for a text that names none. For a catalogue, a
            deal number selects that deal's games.
        dialect: the convention that the moves are written in: "standard", "fc-solve" or "catalogue"
            (see docs/formats.md). By default each dialect that the text allows is tried, and the
            first that wins is used; if none wins, the one that gets furthest.
        free_cells: the number of free cells, unless `start` is a `Board` or a game's header gives a
            number.
        take_back: whether a card may move from a foundation back to a column.

    Raises:
        InvalidMoveError: if no starting position is known, or the text is a single game that cannot
            be read as a list of moves.
    """
    rules = Rules(free_cells, take_back=bool(take_back))
    one_of("dialect", dialect, (None, *DIALECTS))
    lines = lines_of(text)
    entries, deal = _entries(lines), None
    if start is None and not entries:
        if not (printed := first_board(lines)):
            raise InvalidMoveError("the text names no deal, as in #617: give the deal or the board")
        start = Board.parse(printed, free_cells)
    elif start is not None and not isinstance(start, Board):
        deal, start = start, Board.from_deal(start, free_cells)
    if isinstance(start, Board):
        entries = [entry for entry in entries if entry[0] == deal]
        if not entries:  # any other line with a # is a comment
            return [_judged(deal, start, lines, 1, dialect, rules)]
        with contextlib.suppress(InvalidMoveError):
            if (whole := _judged(deal, start, lines, 1, STANDARD, rules)).won and not dialect:
                return [whole]

    games = []
    for deal, first, own_lines in entries:
        cells = _CELLS.search(lines[first - 2])
        with naming_place(f"line {first - 1}", InvalidMoveError):
            board = Board.from_deal(deal, int(cells[1]) if cells else free_cells)
        try:
            games.append(_judged(deal, board, own_lines, first, dialect, rules))
        except InvalidMoveError as error:
            games.append(WrittenGame(deal, board, (), dialect or CATALOGUE, str(error)))
    return games


def _entries(lines: list[str]) -> list[tuple[int, int, list[str]]]:
    """Split a catalogue into games, each as its deal, its first line's number and its lines."""
    entries: list[tuple[int, int, list[str]]] = []
    for number, line in enumerate(lines, 1):
        if header := _HEADER.match(line):
            entries.append((int(header[1]), number + 1, []))
        elif entries:  # what stands before the first header is a preface
            entries[-1][2].append(line)
    return entries


def _judged(
    deal: int | None, start: Board, lines: list[str], first: int, dialect: str | None, rules: Rules
) -> WrittenGame:
    written, attempts = moves_in(lines, first), {}
    for each in [dialect] if dialect else _possible_dialects(lines, written, headed=first > 1):
        tried = attempts[each] = attempt(each, start, written, rules)
        if tried.end.is_won and tried.refusal is None:
            return WrittenGame(deal, start, tried.moves(), each, None)
    dialect, best = max(attempts.items(), key=lambda item: item[1].n_read)
    if best.refusal:
        problem = f"move {best.n_read + 1} ({written[best.n_read]}) is illegal: {best.refusal}"
    elif any("could not solve" in line for line in lines):
        problem = "fc-solve says that it could not solve the game"
    else:
        problem = f"the {best.n_read} moves are legal, but they do not win"
    return WrittenGame(deal, start, best.moves(), dialect, problem)


def _possible_dialects(lines: list[str], written: list[Move], headed: bool) -> list[str]:
    """The dialects that the text allows, the likeliest first."""
    if any(move.count > 1 or move.suit is not None for move in written):
        return [STANDARD]
    if any(map(REMARK.match, lines)) and not headed:
        return [STANDARD] if any(map(IN_WORDS.match, lines)) else [STANDARD, FC_SOLVE]
    return [CATALOGUE, STANDARD, FC_SOLVE] if headed else [STANDARD, CATALOGUE, FC_SOLVE]
