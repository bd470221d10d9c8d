"""Finds critical positions: those in which some moves keep the win, and others lose it.

The games are played with autoplay, which never changes a verdict, so no card is ready to go home.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.observations import CARD_FEATURES
from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.rules import N_ACTIONS, N_KINDS, TO_HOME
from fcgym.llm.levels import Level

_LONGEST_WALK = 6
_FEWEST_MOVES = 4
_QUICK_NODES = 150
_CAN_GO_BACK = [CARD_FEATURES.index(name) for name in ("fitted", "in_cell", "at_base")]
"""A card with one of these features could return to its place, unless it goes home."""


class CriticalPosition(NamedTuple):
    """A winnable position, with a row for each of some legal moves. Every verdict is proved."""

    game: GameBatch
    actions: Array
    children: GameBatch
    wins: Array


def could_go_back(games: GameBatch) -> Array:
    """bool (n, 260): the legal moves whose card stays in play, and could return to where it lies.

    Every other move digs a card out or sends one home, which cannot be undone without take-back.
    """
    lies_well = np.asarray(games.observe("cards")[:, :, _CAN_GO_BACK].any(axis=2))
    moves = games.masks().reshape(-1, N_CARDS, N_KINDS) & lies_well[:, :, None]
    moves[:, :, TO_HOME] = False
    return np.asarray(moves.reshape(-1, N_ACTIONS))


def traps(deals: Array, level: Level, rng: np.random.Generator) -> Iterator[CriticalPosition]:
    """Positions where at least half the moves lose and none can be undone, with all their moves.

    A move that can be undone always keeps the win, so finding one would take no thought.
    """
    games = _walked(deals, level, rng)
    games = _winnable(games.take(~could_go_back(games).any(axis=1)))

    # Wins are found far sooner than losses are proved, so a short search rules most games out.
    for max_nodes in (_QUICK_NODES, _most_nodes(level)):
        parents, actions, children, _ = games.children()
        found = children.solve(max_nodes)
        n_wins = np.bincount(parents, found.solvable, len(games))
        is_tight = 2 * n_wins <= np.bincount(parents, minlength=len(games))
        games = games.take(is_tight)
    for row, parent in enumerate(np.flatnonzero(is_tight)):
        own = np.flatnonzero(parents == parent)
        wins, is_lost = found.solvable[own], found.unsolvable[own]
        is_settled = wins.any() and (wins | is_lost).all()
        if is_settled and int(np.median(found.nodes[own[is_lost]])) in level.proof:
            yield CriticalPosition(games.take([row]), actions[own], children.take(own), wins)


def look_alikes(deals: Array, level: Level, rng: np.random.Generator) -> Iterator[CriticalPosition]:
    """Positions with a winning and a losing move whose children are equal under `_room`."""
    games = _winnable(_walked(deals, level, rng))
    parents, actions, children, _ = games.children()
    found = children.solve(max(_QUICK_NODES, level.proof.stop))
    is_trap = (
        found.unsolvable & (found.nodes >= level.proof.start) & (found.nodes < level.proof.stop)
    )
    goes_on = found.solvable & ~children.over
    for parent in np.unique(parents[is_trap]).tolist():
        own = np.flatnonzero((parents == parent) & (is_trap | goes_on)).tolist()
        room = {row: _room(children, row) for row in own}
        pairs = [
            [i, j] for i in own if goes_on[i] for j in own if is_trap[j] and room[i] == room[j]
        ]
        if pairs:
            rows = pairs[rng.integers(len(pairs))]
            wins = np.array([True, False])
            yield CriticalPosition(games.take([parent]), actions[rows], children.take(rows), wins)


def _room(games: GameBatch, row: int) -> tuple[int, int, int]:
    board = games.board(row)
    return board.cells.count(None), board.columns.count(()), board.cards_home


def _most_nodes(level: Level) -> int:
    return max(2 * _QUICK_NODES, min(10 * level.proof.stop, 1500))


def _walked(deals: Array, level: Level, rng: np.random.Generator) -> GameBatch:
    """The positions with enough legal moves along a short random walk from each deal."""
    games = GameBatch.from_deals(deals, **level.rules.replace(autoplay=True).as_options())
    visited = []
    for _ in range(_LONGEST_WALK):
        games = games.take(~games.over)
        masks = games.masks()
        counts = masks.cumsum(axis=1, dtype=np.int16)
        visited.append(games.take(counts[:, -1] >= _FEWEST_MOVES))
        games.step((counts > rng.integers(counts[:, -1:])).argmax(axis=1))
    return GameBatch.concatenate(visited)


def _winnable(games: GameBatch) -> GameBatch:
    return games.take(games.solve(2 * _QUICK_NODES).solvable)
