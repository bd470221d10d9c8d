"""Saves and restores games as plain arrays, which do not depend on the packed layout."""

from collections.abc import Mapping

import numpy as np

from fcgym.arrays import Array
from fcgym.env.observations import board_from_spots, encoding_named
from fcgym.env.state import State
from fcgym.game.board import positions_of
from fcgym.kernels import episodes
from fcgym.kernels.cards import N_RANKS
from fcgym.kernels.position import MAX_CELLS

_FIELDS = {
    "deals": "deal",
    "streams": "state",
    "steps": "steps",
    "ranks": "ranks",
    "next_cells": "next_cells",
    "next_ranks": "next_ranks",
    "end_reasons": "end_reason",
    "terminated": "terminated",
    "truncated": "truncated",
}


def snapshot(state: State) -> dict[str, Array]:
    arrays = {name: state.episodes[field].copy() for name, field in _FIELDS.items()}
    arrays["spots"] = encoding_named("compact").of(state.positions)
    arrays["free_cells"] = state.positions["n_cells"].copy()
    arrays["repeats"] = state.barred_hashes()
    return arrays


def restored(like: State, arrays: Mapping[str, Array]) -> State:
    """The games of a snapshot, under the options of another state."""
    spots, repeats = arrays["spots"], np.asarray(arrays["repeats"], np.int64)
    state = State(len(spots), like.options, like.max_steps, like.pool)
    boards = map(board_from_spots, spots, arrays["free_cells"].tolist())
    state.positions[:] = positions_of(list(boards))
    for name, field in _FIELDS.items():
        state.episodes[field] = arrays[name]
    for name, low, high in (("next_cells", 0, MAX_CELLS), ("next_ranks", 1, N_RANKS)):
        if not ((low <= state.episodes[name]) & (state.episodes[name] <= high)).all():
            raise ValueError(f"these games' {name} are out of range")
    if state.rules.mask_repeats:
        state.seen = np.pad(repeats, ((0, 0), (0, state.seen.shape[1])))
        state.episodes["n_seen"] = np.count_nonzero(repeats, axis=1)
    episodes.resume_many(*state.arrays)
    return state
