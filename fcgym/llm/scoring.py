"""Scores a reply to a puzzle, using only the puzzle's own fields."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fcgym.env.batch import GameBatch
from fcgym.env.text.game import CUT_OFF, UNREAD, Reply
from fcgym.env.text.marks import CutOffError
from fcgym.env.text.reading import move_in, plan_in, verdict_in
from fcgym.errors import IllegalMoveError, InvalidMoveError, one_of
from fcgym.game.board import Board
from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.rules import N_ACTIONS

KINDS = ("plan", "move", "verdict")
LABELS = ("kind", "board", "free_cells", "winning_moves", "winnable")
"""The fields that a score depends on."""
RIGHT, WRONG = "right", "wrong"
OUTCOMES = (RIGHT, WRONG, UNREAD, CUT_OFF)
_LONGEST_PLAN = 2000
_RANDOM_GAMES = 8


class Grade(NamedTuple):
    score: float
    outcome: str


def score(puzzle: Mapping[str, Any], reply: str | None) -> float:
    r"""Return the score, from 0 to 1, of a model's reply to one of the dicts from `puzzles`.

    The reply's last marked answer counts, such as one in `\boxed{}` or in an `<answer>` tag. A
    reply with no answer scores 0. A "move" or "verdict" scores 1 or 0. A "plan" scores 1 for a win,
    and otherwise half the share of the remaining cards that it sends home before any illegal move.

    Raises:
        ValueError: if `puzzle` lacks a field that the score depends on.
        TypeError: if `reply` is neither text nor None.
    """
    return grade(puzzle, reply).score


def grade(puzzle: Mapping[str, Any], reply: str | None) -> Grade:
    board = board_of(puzzle)
    if not isinstance(reply, str | None):
        raise TypeError(f"a reply is text or None, not {type(reply).__name__}")
    try:
        if puzzle["kind"] == "move":
            points = _score_move(board, puzzle["winning_moves"].split(), str(move_in(reply)))
        elif puzzle["kind"] == "plan" and (moves := plan_in(reply)):
            points = _score_plan(board, moves)
        elif puzzle["kind"] == "verdict" and (verdict := verdict_in(reply)) is not None:
            points = float(verdict == bool(puzzle["winnable"]))
        else:
            return Grade(0.0, UNREAD)
    except CutOffError:
        return Grade(0.0, CUT_OFF)
    except InvalidMoveError:
        return Grade(0.0, UNREAD)
    return Grade(points, RIGHT if points == 1 else WRONG)


def grade_reply(puzzle: Mapping[str, Any], reply: Reply) -> Grade:
    return Grade(0.0, CUT_OFF) if reply.cut_off or reply.context_full else grade(puzzle, reply.text)


def board_of(puzzle: Mapping[str, Any]) -> Board:
    for key in LABELS:
        if key not in puzzle:
            raise ValueError(f"a puzzle has a field {key!r}, but this has none")
    one_of("a puzzle's kind", puzzle["kind"], KINDS)
    return Board.parse(puzzle["board"], puzzle["free_cells"])


def reward(completions: Sequence[Any], **columns: Any) -> list[float]:
    """Return the `score` of each completion. This is a reward function for TRL's trainers.

    Args:
        completions: each is a string, or a list of chat messages whose last is the reply. A
            message's content may be a list of parts.
        **columns: the columns of a dataset of `puzzles`, each with an entry for each completion.
            Other keywords are ignored.
    """
    scores = []
    for row, completion in enumerate(completions):
        puzzle = {key: columns[key][row] for key in LABELS if key in columns}
        scores.append(score(puzzle, _text_of(completion)))
    return scores


def _text_of(completion: Any) -> str | None:
    if isinstance(completion, str | None):
        return completion
    content = completion[-1].get("content") if completion else None
    if isinstance(content, str | None):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")


def chance(puzzle: Mapping[str, Any]) -> float:
    """The expected score of a guess; for a plan, the mean of a few games of random legal moves."""
    board = board_of(puzzle)
    if puzzle["kind"] == "verdict":
        return 0.5
    if puzzle["kind"] == "move":
        return len(puzzle["winning_moves"].split()) / len(board.legal_moves(take_back=False))
    rng = np.random.default_rng(zlib.crc32(board.key()))
    games = GameBatch.from_boards([board] * _RANDOM_GAMES, take_back=False, mask_repeats=True)
    games.play_out(lambda some, _: (rng.random((len(some), N_ACTIONS)) * some.masks()).argmax(1))
    return float(np.mean([_progress(board, cards_home) for cards_home in games.cards_home]))


def _score_move(board: Board, winning_moves: list[str], move: str) -> float:
    """Compare actions, not notation, so that any empty cell or column is as good as the first."""
    try:
        board.play(move, take_back=False)
        return float(board.action(move) in map(board.action, winning_moves))
    except IllegalMoveError:
        return 0.0


def _score_plan(start: Board, moves: list[str]) -> float:
    board = start
    for move in moves[:_LONGEST_PLAN]:
        try:
            board = board.play(move, take_back=False)
        except (InvalidMoveError, IllegalMoveError):
            break
    return _progress(start, board.cards_home)


def _progress(start: Board, cards_home: int) -> float:
    if cards_home == N_CARDS:
        return 1.0
    return 0.5 * (cards_home - start.cards_home) / (N_CARDS - start.cards_home)
