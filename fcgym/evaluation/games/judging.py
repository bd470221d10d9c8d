"""Replays a game under the rules, to see what really happened in it."""

from typing import NamedTuple

from fcgym.arrays import Array
from fcgym.env.legality import REPEAT, SEVERAL_CARDS
from fcgym.env.options import MAX_STEPS
from fcgym.errors import IllegalMoveError
from fcgym.game.board import Board, played
from fcgym.game.move import unpack
from fcgym.game.replay import Replayed, replay_packed, single_card_moves
from fcgym.game.rules import Rules

LOSSES = (
    "dead end", "only repeats left", "time-out", "illegal action", "gave up", "cut off",
    "context full", "unread",
)  # fmt: skip
DEAD_END, ONLY_REPEATS, TIME_OUT, ILLEGAL_ACTION, GAVE_UP, CUT_OFF, CONTEXT_FULL, UNREAD = LOSSES


class Judged(NamedTuple):
    game: Replayed
    """As far as it keeps to the rules."""
    loss: str | None = None
    """If it does not keep to them to its end."""
    illegal_move: str | None = None


def judge(start: Board, moves: Array, rules: Rules) -> Judged:
    """The first of an illegal move, a barred repeat and the time limit ends a game."""
    judged = Judged(replay_packed(start, moves, rules))

    def cut(index: int, loss: str, reason: str | None = None) -> Judged:
        problem = reason and f"move {index + 1} ({unpack(int(moves[index]))}): {reason}"
        return Judged(replay_packed(start, moves[:index], rules), loss, problem)

    if (n_legal := len(judged.game.moves)) < len(moves):
        judged = cut(n_legal, ILLEGAL_ACTION, _refusal(judged.game.end, moves[n_legal], rules))
    if not rules.supermoves and (index := _first_supermove(start, judged.game.moves)) is not None:
        judged = cut(index, ILLEGAL_ACTION, SEVERAL_CARDS)
    if len(judged.game.actions) > MAX_STEPS:
        judged = cut(judged.game.indices[MAX_STEPS], TIME_OUT)
    if rules.mask_repeats and (index := _first_repeat(judged.game)) is not None:
        judged = cut(index, ILLEGAL_ACTION, REPEAT)
    return judged


def _refusal(board: Board, move: int, rules: Rules) -> str | None:
    try:
        played(board, unpack(int(move)), rules)
    except IllegalMoveError as error:
        return str(error)
    return None


def _first_supermove(board: Board, moves: Array) -> int | None:
    written = [*map(unpack, moves.tolist())]
    singles = single_card_moves(board, written)
    return next((i for i, move in enumerate(written) if singles[i] != move), None)


def _first_repeat(game: Replayed) -> int | None:
    seen = set()
    for n_decisions, position in enumerate(game.hashes.tolist()):
        if position in seen:
            return int(game.indices[n_decisions - 1])
        seen.add(position)
    return None
