"""A reply's score on a puzzle, from the puzzle's line alone."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from fcgym.errors import IllegalMoveError, InvalidMoveError, one_of
from fcgym.game.board import Board
from fcgym.game.constants import N_CARDS
from fcgym.game.move import Move
from fcgym.llm.answers import marked_answers, without_markup, without_reasoning
from fcgym.llm.reading import move_in

KINDS = ("plan", "move", "verdict")
_NEEDED = ("kind", "board", "free_cells", "winning_moves", "winnable")
_LONGEST_PLAN = 2000
_NUMBERING = re.compile(r"(?<!\S)[0-9]{1,4}[.):](?=\s+\w)")
_VERDICTS = {"yes": True, "true": True, "no": False, "false": False}


def score(puzzle: Mapping[str, Any], reply: str | None) -> float:
    """From 0 to 1. A reply with no answer scores 0, and so does one that marks several.

    Raises:
        ValueError: if `puzzle` lacks a field of a puzzle's line.
    """
    for key in _NEEDED:
        if key not in puzzle:
            raise ValueError(f"a puzzle has a field {key!r}, but this has none")
    one_of("a puzzle's kind", puzzle["kind"], KINDS)
    if not isinstance(reply, str | None):
        raise TypeError(f"a reply is text or None, not {type(reply).__name__}")
    text = without_reasoning(reply or "")
    marked = list(dict.fromkeys(answer.lower() for answer in marked_answers(text)))
    if len(marked) > 1:  # or it would pay to mark every answer
        return 0.0
    # A plan or a verdict that is not marked must be all that the reply says.
    answer = marked[0] if marked else without_markup(text).lower()
    if puzzle["kind"] == "verdict":
        said = answer.strip(" .!\n")
        return float(_VERDICTS.get(said) == bool(puzzle["winnable"]))
    board = Board.parse(puzzle["board"], puzzle["free_cells"])
    if puzzle["kind"] == "move":
        return _score_move(board, puzzle["winning_moves"].split(), reply)
    return _score_plan(board, _NUMBERING.sub("", answer))


def reward(completions: Sequence[Any], **columns: Any) -> list[float]:
    """`score` for each completion, as a reward function of TRL's trainers.

    A completion is a string, or a list of chat messages whose last is the reply. The keywords are
    the dataset's columns, each with an entry for each completion. Others are ignored.
    """
    scores = []
    for row, completion in enumerate(completions):
        puzzle = {key: columns[key][row] for key in _NEEDED if key in columns}
        if not isinstance(completion, str | None):
            completion = completion[-1].get("content") if completion else None
        scores.append(score(puzzle, completion))
    return scores


def _score_move(board: Board, winning_moves: list[str], reply: str | None) -> float:
    """By action, so that any empty cell or column is as good as the first."""
    try:
        move = move_in(reply)
        board.play(move, take_back=False)
        return float(board.action(move) in map(board.action, winning_moves))
    except (InvalidMoveError, IllegalMoveError):
        return 0.0


def _score_plan(start: Board, answer: str) -> float:
    board = start
    for word in re.findall(r"[^\s,;.]+", answer)[:_LONGEST_PLAN]:
        try:
            board = board.play(Move.parse(word), take_back=False)
        except (InvalidMoveError, IllegalMoveError):
            break
        if board.is_won:
            return 1.0
    return 0.5 * (board.cards_home - start.cards_home) / (N_CARDS - start.cards_home)
