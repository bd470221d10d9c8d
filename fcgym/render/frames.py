"""A finished game as a list of frames, one for each decision."""

from collections.abc import Sequence
from typing import NamedTuple

from fcgym.game.board import Board
from fcgym.game.move import Move
from fcgym.game.replay import decisions, replay


class Frame(NamedTuple):
    board: Board
    last: tuple[Board, Move] | None
    """The decision that led here, with the board that it was made on."""
    caption: str


def frames_of(start: Board, moves: Sequence[Move], title: str, ending: str) -> list[Frame]:
    """The deal, and then the board after each decision and the automatic moves that follow it."""
    made, end = list(decisions(start, moves)), replay(start, moves)
    afters = [*(board for _, board, _ in made), end]
    frames = [Frame(board, None, title) for board in dict.fromkeys([start, afters[0]])]
    for number, (_, before, move) in enumerate(made, 1):
        frames.append(Frame(afters[number], (before, move), f"{title}: move {number} is {move}"))
    frames[-1] = frames[-1]._replace(caption=f"{title}: {ending} in {len(made)} moves")
    return frames
