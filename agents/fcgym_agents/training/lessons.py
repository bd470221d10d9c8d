"""Labelled positions: the solver's own games, and its opinion of the agent's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcgym.env.batch import Batch
from fcgym.game.board import child_positions, legal_masks
from fcgym.kernels import episodes, rules, search
from fcgym.kernels.jit import Array
from fcgym.kernels.position import POSITION
from fcgym.solver.batch import Beam, solve_positions
from fcgym_agents.network import CardNetwork
from fcgym_agents.policy import infer

NO_ACTION = -1
LOST_DISTANCE = 60
"""The distance taught for a position that cannot be won: farther than nearly any that can."""
_VERDICT_NODES = 1000
_LONGEST_GAME = 80
_LAST_MOVES = 10
_STEPS_FOLLOWED = 6


class Lessons(NamedTuple):
    positions: Array
    actions: Array
    """The teacher's move, or NO_ACTION."""
    distances: Array
    fatal: Array
    """A mask of the moves that are proved to lose."""


def joined(parts: Sequence[Lessons]) -> Lessons:
    positions = np.frombuffer(bytearray().join(p.positions.tobytes() for p in parts), POSITION)
    labels = (np.concatenate(column) for column in list(zip(*parts, strict=True))[1:])
    return Lessons(positions, *labels)


def _unmarked(positions: Array, actions: Array, distances: Array) -> Lessons:
    return Lessons(positions, actions, distances, np.zeros((len(actions), rules.N_ACTIONS), bool))


def demonstrations(roots: Array, beam: Beam, take_back: bool, first: int | None = None) -> Lessons:
    """The positions along the beam search's win from each root, or only the `first` few."""
    found = [beam.actions(roots[i : i + 1], take_back, _LONGEST_GAME) for i in range(len(roots))]
    lengths = np.array([0 if actions is None else len(actions) for actions in found], np.int64)
    table = np.zeros((len(roots), _LONGEST_GAME), np.int64)
    for row, actions in zip(table, found, strict=True):
        if actions is not None:
            row[: len(actions)] = actions
    parts, positions = [], roots
    for step in range(first or _LONGEST_GAME):
        going_on = np.flatnonzero(lengths > step)
        table, lengths, positions = table[going_on], lengths[going_on], positions.take(going_on)
        parts.append(_unmarked(positions.copy(), table[:, step], lengths - step))
        rules.act_many(positions, table[:, step].copy(), True)
    return joined(parts)


def corrections(
    games: Batch, network: CardNetwork, beam: Beam, rng: np.random.Generator
) -> Lessons:
    """Let the network play, then teach from a position of each game and the end of each loss."""
    take_back = games.options.take_back
    visited, owners, lost = _play(games, network)
    order = np.lexsort((np.arange(len(owners)), owners))
    lengths = np.bincount(owners, minlength=games.size)
    ends = np.cumsum(lengths)
    anywhere = ends - 1 - rng.integers(lengths)
    near_the_end = (ends - 1 - rng.integers(np.minimum(lengths, _LAST_MOVES)))[lost]
    chosen = visited.take(order[np.concatenate([anywhere, near_the_end])])

    verdicts = solve_positions(chosen, take_back, _VERDICT_NODES).verdicts
    hopeless = chosen.take(np.flatnonzero(verdicts == search.UNSOLVABLE))
    winnable = chosen.take(np.flatnonzero(verdicts == search.SOLVABLE))
    no_actions = np.full(len(hopeless), NO_ACTION)
    openings = demonstrations(winnable, beam, take_back, first=_STEPS_FOLLOWED)
    return joined(
        [
            _unmarked(hopeless, no_actions, np.full(len(hopeless), LOST_DISTANCE)),
            openings._replace(fatal=_fatal_moves(openings.positions, take_back)),
        ]
    )


def _play(games: Batch, network: CardNetwork) -> tuple[Array, Array, Array]:
    """All positions that the games pass through, the game of each, and which games were lost."""
    lost, playing = np.ones(games.size, bool), np.arange(games.size)
    visited, owners = [], []
    for _ in range(_LONGEST_GAME):
        visited.append(games.positions.tobytes())
        owners.append(playing)
        moves = infer(network, games.encoding.of(games.positions), games.masks()).moves
        games.step(moves.sample().cpu().numpy(), np.empty(games.size))
        reasons = games.episodes["end_reason"]
        lost[playing[reasons == episodes.WON]] = False
        going_on = np.flatnonzero(reasons == episodes.PLAYING)
        games, playing = games.select(going_on), playing[going_on]
        if not games.size:
            break
    return np.frombuffer(bytearray().join(visited), POSITION), np.concatenate(owners), lost


def _fatal_moves(positions: Array, take_back: bool) -> Array:
    """Only positions with little room are examined: in the others, a fatal one is rare."""
    fatal = np.zeros((len(positions), rules.N_ACTIONS), bool)
    room = np.bitwise_count(positions["vacant"])
    tight = np.flatnonzero(room <= 2)
    parents, actions, after = child_positions(positions.take(tight), take_back, autoplay=True)
    verdicts = solve_positions(after, take_back, _VERDICT_NODES // 10).verdicts
    fatal[tight[parents], actions] = verdicts == search.UNSOLVABLE
    return fatal


def masks_for(lessons: Lessons, rows: Array) -> Array:
    """Take-backs are on show even where the teacher never makes one, so that they rank low."""
    return legal_masks(lessons.positions.take(rows), take_back=True, autoplay=True)
