"""Makes puzzles. Deals are searched in blocks, which any number of workers can share."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.text.prompts import LAST_COUNTS, LISTED, board_text, moves_line, rules_text
from fcgym.errors import one_of, whole_number
from fcgym.game.board import Board
from fcgym.game.deals import SPLITS
from fcgym.game.move import format_moves
from fcgym.kernels.dealing import MAX_DEAL
from fcgym.llm import critical, shortcuts
from fcgym.llm.levels import LEVELS, N_LEVELS, default_level
from fcgym.llm.scoring import KINDS

MOST_PUZZLES = {"train": 1_000_000, "test": 10_000}
DEALS = {"train": SPLITS["train"], "test": range(500_001, SPLITS["train"].start)}
"""The test deals lie just below the training deals."""
_MORE_TEST_DEALS = range(SPLITS["train"].stop, MAX_DEAL + 1)
"""Used once the test deals run out: at some levels, only one deal in a thousand gives a puzzle."""
_DEALS_PER_BLOCK = {"plan": 128, "move": 1024, "verdict": 128}
_BEAM_WIDTH = 128
_REQUESTS = {
    "plan": "Win this game. A win scores 1. Any other plan scores half the share of the remaining "
    "cards that reach the foundations before its first illegal move. End your reply with all the "
    r"moves in one box, in order and with spaces between them: \boxed{MOVES}.",
    "move": "This game can be won, but at least half of the legal moves lose it. Find one that "
    rf"does not. {LISTED} End your reply with your move in a box: \boxed{{MOVE}}.",
    "verdict": "Can this game still be won? End your reply with yes or no in a box: "
    r"\boxed{ANSWER}.",
}


class Candidate(NamedTuple):
    deal: int
    board: str
    answer: str
    winning_moves: str = ""
    lost_board: str = ""
    """For a verdict puzzle: the look-alike of `board` that cannot be won."""


def puzzles(
    kind: str, level: int | None = None, count: int = 100, seed: int = 0, split: str = "train"
) -> list[dict[str, Any]]:
    """Generate FreeCell puzzles for a language model, and return them as a list of dicts.

    A puzzle has `prompt` (chat messages), `answer` (a reply that scores 1), `id`, `kind`, `level`,
    `deal`, `board`, `free_cells`, `winning_moves` and `winnable`. Each puzzle comes from a
    different deal. The same arguments give the same puzzles, and a larger `count` extends the list.

    Args:
        kind: "plan" asks for a whole win, "move" for a move that keeps the game winnable, and
            "verdict" for whether the position can be won.
        level: the difficulty, from 1 to 10. The default is 1, but 6 for "plan", whose first levels
            random play can win.
        count: the number of puzzles: at most 1,000,000 of "train", or 10,000 of "test".
        seed: any whole number from 0.
        split: "train" or "test". The two share no deal.

    Raises:
        ValueError: for any other value.
    """
    series = Series(kind, default_level(kind) if level is None else level, count, seed, split)
    made: list[dict[str, Any]] = []
    while not series.is_complete:
        made += series.take(search_block(series.next_block()))
    return made


class Series:
    """The puzzles of one kind, level, seed and split. `take` needs the blocks in order."""

    def __init__(self, kind: str, level: int, count: int, seed: int, split: str) -> None:
        one_of("kind", kind, KINDS)
        one_of("split", split, DEALS)
        self.level = whole_number("level", level, 1, N_LEVELS)
        self._count = whole_number("count", count, 0, MOST_PUZZLES[split])
        entropy = [
            whole_number("seed", seed, 0),
            KINDS.index(kind),
            level,
            list(DEALS).index(split),
        ]
        self._kind = kind
        self._name = f"{kind}-{level}-{split}-{seed}"
        self._deals = DEALS[split]
        self._n_drawn = 0
        self._dealer = np.random.default_rng(entropy)
        self._coin = np.random.default_rng([*entropy, 1])
        self._next_verdicts: list[bool] = []
        self._used_deals: set[int] = set()
        self._used_positions: set[bytes] = set()

    @property
    def is_complete(self) -> bool:
        return len(self._used_deals) == self._count

    def next_block(self) -> Array:
        """The next block to search: one array of the kind's index, the level, and then deals."""
        deals = self._deals if self._n_drawn < len(self._deals) else _MORE_TEST_DEALS
        drawn = self._dealer.integers(deals.start, deals.stop, _DEALS_PER_BLOCK[self._kind])
        self._n_drawn += len(drawn)
        return np.concatenate([[KINDS.index(self._kind), self.level], drawn])

    def take(self, candidates: Iterable[Candidate]) -> Iterator[dict[str, Any]]:
        rules = LEVELS[self._kind][self.level - 1].rules
        for candidate in itertools.takewhile(lambda _: not self.is_complete, candidates):
            if not self._next_verdicts:  # verdicts come in pairs of a yes and a no, in either order
                self._next_verdicts = self._coin.permutation([True, False]).tolist()
            is_lost = self._kind == "verdict" and not self._next_verdicts[-1]
            if is_lost:
                candidate = candidate._replace(board=candidate.lost_board, answer="no")
            board = Board.parse(candidate.board, rules.free_cells)
            if candidate.deal not in self._used_deals and board.key() not in self._used_positions:
                line = self._line(candidate, board, not is_lost)
                self._used_deals.add(candidate.deal)
                self._used_positions.add(board.key())
                self._next_verdicts.pop()
                yield line

    def _line(self, candidate: Candidate, board: Board, winnable: bool) -> dict[str, Any]:
        """All kinds have the same fields, so that their files load as one dataset."""
        rules = LEVELS[self._kind][self.level - 1].rules
        lines = [rules_text(rules), f"{_REQUESTS[self._kind]} {LAST_COUNTS}", "", board_text(board)]
        if self._kind == "move":
            lines.append(moves_line([*map(str, board.legal_moves(take_back=False))]))
        return {
            "id": f"{self._name}-{len(self._used_deals)}",
            "kind": self._kind,
            "level": self.level,
            "prompt": [{"role": "user", "content": "\n".join(lines)}],
            "answer": rf"\boxed{{{candidate.answer}}}",
            "board": candidate.board,
            "free_cells": rules.free_cells,
            "winning_moves": candidate.winning_moves,
            "winnable": winnable,
            "deal": candidate.deal,
        }


def search_block(block: Array) -> list[Candidate]:
    """Find a block's candidate puzzles. The result depends only on the block."""
    kind, level, deals = KINDS[block[0]], int(block[1]), block[2:]
    if kind == "plan":
        games = GameBatch.from_deals(deals, **LEVELS[kind][level - 1].rules.as_options())
        wins = zip(deals.tolist(), games.boards, games.solve(beam_width=_BEAM_WIDTH), strict=True)
        return [
            Candidate(d, str(board), format_moves(win.moves))
            for d, board, win in wins
            if win.length
        ]
    rng = np.random.default_rng(block)
    found = critical_positions(kind, level, deals, rng)
    kept = itertools.compress(found, shortcuts.are_kept(kind, level, found, rng))
    return [_move(each, rng) if kind == "move" else _verdict(each) for each in kept]


def critical_positions(
    kind: str, level: int, deals: Array, rng: np.random.Generator
) -> list[critical.CriticalPosition]:
    """The critical positions for a kind and level, at most one from each deal."""
    find = critical.traps if kind == "move" else critical.look_alikes
    found = find(deals, LEVELS[kind][level - 1], rng)
    return list({int(each.game.deals[0]): each for each in found}.values())


def _move(position: critical.CriticalPosition, rng: np.random.Generator) -> Candidate:
    board = position.game.board(0)
    winning = [board.move(action) for action in position.actions[position.wins].tolist()]
    answer = winning[rng.integers(len(winning))]
    return Candidate(int(position.game.deals[0]), str(board), str(answer), format_moves(winning))


def _verdict(position: critical.CriticalPosition) -> Candidate:
    winnable, lost = position.children.boards
    return Candidate(int(position.game.deals[0]), str(winnable), "yes", lost_board=str(lost))
