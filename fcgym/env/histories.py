"""Batches of games that are under way, each with the positions that it has been in."""

from collections.abc import Iterable

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch, new_state
from fcgym.env.state import State
from fcgym.game.rules import Rules
from fcgym.kernels import episodes
from fcgym.kernels.position import POSITION


def games_at(
    positions: Array, rules: Rules, history: Array, deals: Array, steps: Array
) -> GameBatch:
    """Rebuild games in progress. A row of `history` has earlier positions' hashes, zero-padded."""
    state = new_state(len(positions), None, rules.as_options())
    state.positions[:] = positions
    state.reset(np.arange(len(state)), np.full(len(state), episodes.KEEP_POSITION))
    state.episodes["deal"] = deals
    state.episodes["steps"] = steps
    if rules.mask_repeats:
        state.seen = np.pad(history, ((0, 0), (0, 2)))
        state.episodes["n_seen"] = np.count_nonzero(history, axis=1) + 1  # and the position itself
        episodes.resume_many(*state.arrays)
    return GameBatch._of(state)


class _SharedHistories(State):
    """A state whose rows from one game share a history, until a move needs a copy for each row."""

    hashes: Array
    """The hash of each row's position as played. A row's history is in the rows just before it."""

    own_histories: Array | None
    """A row for each position, or None while the histories are shared."""

    @property
    def seen(self) -> Array:
        if self.own_histories is None:
            self.own_histories = self._spelled_out(np.arange(len(self)))
        return self.own_histories

    @seen.setter
    def seen(self, histories: Array) -> None:
        self.own_histories = histories

    def seen_by(self, rows: Array) -> Array:
        return self._spelled_out(rows) if self.own_histories is None else super().seen_by(rows)

    def _spelled_out(self, rows: Array) -> Array:
        n_seen = self.episodes["n_seen"][rows].astype(np.int64)
        seen = np.zeros((len(rows), n_seen.max(initial=0) + 2), np.int64)
        for column in range(seen.shape[1] - 2):
            seen[:, column] = self.hashes.take(rows - n_seen + 1 + column, mode="clip")
        seen[np.arange(len(rows)), n_seen - 1] = self.positions["hash"][rows]
        return seen


def joined_games(games: Iterable[tuple[GameBatch, Array]], size: int, rules: Rules) -> GameBatch:
    """Join each game's positions and their hashes into one batch of `size` rows."""
    whole = _SharedHistories(0, new_state(0, None, rules.as_options()).options, None)
    whole.positions, whole.episodes = np.zeros(size, POSITION), np.zeros(size, episodes.EPISODE)
    whole.hashes = np.zeros(size, np.int64)
    whole.own_histories = None if rules.mask_repeats else np.zeros((size, 0), np.int64)
    first = 0
    for batch, hashes in games:
        rows = slice(first, first + len(batch))
        whole.positions[rows], whole.episodes[rows] = batch._state.positions, batch._state.episodes
        whole.hashes[rows] = hashes[: len(batch)]
        first = rows.stop
    return GameBatch._of(whole)
