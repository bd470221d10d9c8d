"""Makes puzzles. A seed's puzzles are fixed: a change to them needs a new name."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fcgym.env.batch import GameBatch
from fcgym.errors import one_of, whole_number
from fcgym.game.board import Board
from fcgym.game.deals import SPLITS
from fcgym.game.move import format_moves
from fcgym.game.rules import Rules
from fcgym.llm.brink import PROOF_NODES, Brink, brinks
from fcgym.llm.prompts import board_text, moves_line, rules_text
from fcgym.llm.scoring import KINDS

N_LEVELS = 10
MOST_PUZZLES = {"train": 1_000_000, "test": 10_000}
DEALS = {"train": SPLITS["train"], "test": range(500_001, SPLITS["train"].start)}
"""The test deals lie between the split `hard` and the training deals."""

_DEALS_AT_ONCE = 128
_BEAM_WIDTH = 128
_REQUESTS = {
    "plan": "Win this game. End your reply with all the moves in one box, in order and with "
    r"spaces between them, as in \boxed{52 4h 34}.",
    "move": "This game can be won, but at least half of the legal moves lose it. Find one that "
    r"does not, and end your reply with it in a box, as in \boxed{34}.",
    "verdict": r"Can this game still be won? End your reply with \boxed{yes} or \boxed{no}.",
}


class Level(NamedTuple):
    ranks: int
    free_cells: int
    least_proof: int = 1
    """The positions that it takes to show that a trap loses."""
    most_proof: int = PROOF_NODES


PLAN_LEVELS = (
    Level(4, 0), Level(5, 0), Level(6, 0), Level(7, 0), Level(8, 0),
    Level(9, 0), Level(10, 0), Level(11, 0), Level(12, 1), Level(13, 1),
)  # fmt: skip
MOVE_LEVELS = (
    Level(9, 1, 1, 2), Level(9, 1, 2, 6), Level(9, 1, 3), Level(9, 0, 3, 10), Level(9, 0, 5, 20),
    Level(9, 0, 8, 50), Level(9, 0, 15), Level(9, 0, 25), Level(10, 0, 30), Level(10, 0, 40),
)  # fmt: skip
VERDICT_LEVELS = (
    Level(7, 0, 1), Level(8, 0, 2), Level(9, 1, 3), Level(9, 0, 5), Level(10, 1, 8),
    Level(11, 2, 12), Level(11, 1, 20), Level(12, 2, 30), Level(13, 3, 50), Level(13, 2, 100),
)  # fmt: skip
LEVELS = {"plan": PLAN_LEVELS, "move": MOVE_LEVELS, "verdict": VERDICT_LEVELS}


class _Found(NamedTuple):
    deal: int
    board: Board
    answer: str
    winning_moves: str = ""
    winnable: bool = True


def puzzles(
    kind: str, level: int = 1, count: int = 100, seed: int = 0, split: str = "train"
) -> list[dict[str, Any]]:
    """Puzzles as dicts, each from a deal of its own. A larger count begins with the same ones.

    Args:
        kind: "plan", "move" or "verdict".
        level: 1 to 10.
        count: at most 1,000,000 of "train", or 10,000 of "test".
        seed: any whole number from 0.
        split: "train" or "test". The two share no deal.

    Raises:
        ValueError: for any other value.
    """
    return list(each_puzzle(kind, level, count, seed, split))


def each_puzzle(
    kind: str, level: int, count: int, seed: int, split: str
) -> Iterator[dict[str, Any]]:
    one_of("kind", kind, KINDS)
    one_of("split", split, DEALS)
    level = whole_number("level", level, 1, N_LEVELS)
    count = whole_number("count", count, 0, MOST_PUZZLES[split])
    entropy = [whole_number("seed", seed, 0), KINDS.index(kind), level, list(DEALS).index(split)]
    size = LEVELS[kind][level - 1]
    rules = Rules(size.free_cells, size.ranks, autoplay=False, take_back=False)
    maker = _Maker(rules, size, DEALS[split], np.random.default_rng(entropy))
    found = {"plan": maker.plans, "move": maker.moves, "verdict": maker.verdicts}[kind]()
    return (
        _line(f"{kind}-{level}-{split}-{seed}-{number}", kind, level, rules, each)
        for number, each in enumerate(itertools.islice(found, count))
    )


def _line(name: str, kind: str, level: int, rules: Rules, found: _Found) -> dict[str, Any]:
    """All kinds have the same fields, so that their files load as one dataset."""
    lines = [rules_text(rules), _REQUESTS[kind], "", board_text(found.board)]
    if kind == "move":
        lines.append(moves_line([*map(str, found.board.legal_moves(take_back=False))]))
    return {
        "id": name,
        "kind": kind,
        "level": level,
        "prompt": [{"role": "user", "content": "\n".join(lines)}],
        "answer": rf"\boxed{{{found.answer}}}",
        "board": str(found.board),
        "free_cells": rules.free_cells,
        "winning_moves": found.winning_moves,
        "winnable": found.winnable,
        "deal": found.deal,
    }


class _Maker:
    """It plays with autoplay, which never changes a verdict, so no card is ready to go home."""

    def __init__(self, rules: Rules, level: Level, deals: range, rng: np.random.Generator) -> None:
        self._rules = rules
        self._level = level
        self._deals = deals
        self._rng = rng
        self._used_deals: set[int] = set()
        self._used_positions: set[bytes] = set()

    def plans(self) -> Iterator[_Found]:
        for games in self._batches(self._rules):
            for game, win in enumerate(games.solve(beam_width=_BEAM_WIDTH)):
                deal, board = int(games.deals[game]), games.board(game)
                if win.length and self._claim(deal, board):
                    yield _Found(deal, board, format_moves(win.moves))

    def moves(self) -> Iterator[_Found]:
        for deal, brink in self._brinks(most_winning=0.5):
            proof = np.median(brink.proofs[~brink.wins])
            fits = self._level.least_proof <= proof <= self._level.most_proof
            board = brink.game.board(0)
            if fits and self._claim(deal, board):
                winning = [board.move(action) for action in brink.actions[brink.wins].tolist()]
                answer = winning[self._rng.integers(len(winning))]
                yield _Found(deal, board, str(answer), format_moves(winning))

    def verdicts(self) -> Iterator[_Found]:
        """Each two puzzles are a yes and a no, in either order."""
        wanted: list[bool] = []
        for deal, brink in self._brinks(most_winning=1):
            wanted = wanted or self._rng.permutation([True, False]).tolist()
            if pairs := self._look_alikes(brink):
                winnable, lost = pairs[self._rng.integers(len(pairs))]
                board = winnable if wanted[-1] else lost
                if self._claim(deal, board):
                    is_won = wanted.pop()
                    yield _Found(deal, board, "yes" if is_won else "no", winnable=is_won)

    def _look_alikes(self, brink: Brink) -> list[tuple[Board, Board]]:
        """A won child and a lost one with as much room, so that counting it tells nothing."""
        boards, goes_on = brink.children.boards, ~brink.children.over
        room = [(b.cells.count(None), b.columns.count(()), b.cards_home) for b in boards]
        won = np.flatnonzero(brink.wins & goes_on)
        lost = np.flatnonzero(~brink.wins & goes_on & (brink.proofs >= self._level.least_proof))
        return [(boards[i], boards[j]) for i in won for j in lost if room[i] == room[j]]

    def _brinks(self, most_winning: float) -> Iterator[tuple[int, Brink]]:
        for games in self._batches(self._rules.replace(autoplay=True)):
            for brink in brinks(games, self._rng, most_winning):
                deal = int(brink.game.deals[0])
                if deal not in self._used_deals:
                    yield deal, brink

    def _batches(self, rules: Rules) -> Iterator[GameBatch]:
        while True:
            deals = self._rng.integers(self._deals.start, self._deals.stop, _DEALS_AT_ONCE)
            yield GameBatch.from_deals(deals, **rules.as_options())

    def _claim(self, deal: int, board: Board) -> bool:
        if deal in self._used_deals or board.key() in self._used_positions:
            return False
        self._used_deals.add(deal)
        self._used_positions.add(board.key())
        return True
