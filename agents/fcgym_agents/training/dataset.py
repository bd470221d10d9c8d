"""Positions that the solver has labelled, for imitation and DAgger."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcgym import GameBatch
from fcgym.env import N_ACTIONS
from fcgym_agents.layout import Array

NO_ACTION = -1


class Dataset(NamedTuple):
    games: GameBatch
    actions: Array
    """int64 (n,): the teacher's move, or NO_ACTION."""
    distances: Array
    """int64 (n,)"""
    fatal: Array
    """bool (n, 260): the moves that are proved to lose."""


def labelled(games: GameBatch, actions: Array, distances: Array) -> Dataset:
    return Dataset(games, actions, distances, np.zeros((len(games), N_ACTIONS), np.bool_))


def joined(parts: Sequence[Dataset]) -> Dataset:
    games, *labels = zip(*parts, strict=True)
    return Dataset(GameBatch.concatenate(games), *map(np.concatenate, labels))


def for_the_solver(games: GameBatch) -> GameBatch:
    """The positions alone. The teacher knows nothing of an agent's history or reward."""
    return games.with_options(mask_repeats=False, reward="sparse")


def demonstrations(roots: GameBatch, beam_width: int, first: int | None = None) -> Dataset:
    """The positions along the beam search's win from each root, or only the `first` few."""
    wins = roots.solve(beam_width=beam_width)
    games, table, lengths = roots, wins.actions, wins.lengths
    parts = [labelled(roots.take([]), lengths[:0], lengths[:0])]
    for step in range(table[:, :first].shape[1]):
        going_on = lengths > step
        games, table, lengths = games.take(going_on), table[going_on], lengths[going_on]
        parts.append(labelled(games.take(slice(None)), table[:, step], lengths - step))
        games.step(table[:, step])
    return joined(parts)
