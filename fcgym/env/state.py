"""The arrays behind a GameBatch, and the calls into their kernels.

Kernels check no index, so the caller checks all input, and holds `lock`.
"""

import copy
import threading
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fcgym.arrays import Array
from fcgym.env.options import MAX_STEPS, Options
from fcgym.game.deals import Deals
from fcgym.kernels import episodes
from fcgym.kernels.dealing import SHUFFLE
from fcgym.kernels.position import POSITION
from fcgym.solver.solvable import MAX_MISSES, are_solved, daily_deal

_NO_STEP_LIMIT = 2**62
_FIRST_SEEN_WIDTH = 16


class State:
    def __init__(
        self, size: int, options: Options, max_steps: int | None, pool: Array | None = None
    ) -> None:
        self.lock = threading.RLock()
        self.options, self.max_steps = options, max_steps
        self.pool = _pool(options) if pool is None else pool
        self.positions = np.zeros(size, POSITION)
        self.episodes = np.zeros(size, episodes.EPISODE)
        self.seen = np.zeros((size, _FIRST_SEEN_WIDTH * bool(options.mask_repeats)), np.int64)
        settings = {
            "max_steps": min(max_steps or _NO_STEP_LIMIT, _NO_STEP_LIMIT),
            "n_cells": options.free_cells,
            "ranks": options.ranks,
            "autoplay": options.autoplay,
            "take_back": options.take_back,
            "supermoves": options.supermoves,
            "mask_repeats": options.mask_repeats,
            "progress_reward": options.reward == "progress",
            "illegal_terminates": options.illegal_action == "terminate",
            "state": np.random.PCG64().random_raw(size),
        }
        for name, value in settings.items():
            self.episodes[name] = value

    @property
    def games(self) -> tuple[Array, Array, Array]:
        return self.positions, self.episodes, self.seen

    def seed(self, row: int, seed: int) -> None:
        """A seed's stream is part of the env's version: see the golden trajectories."""
        self.episodes["state"][row] = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]

    def reset(self, rows: Array, requests: Array) -> None:
        """Start these games anew. A request is a deal number, DRAW or KEEP_POSITION."""
        episodes.reset_many(*self.games, self.pool, rows, requests)
        if self.options.solvable_only:
            self.redraw_unsolved(rows[requests == episodes.DRAW])

    def redraw_unsolved(self, rows: Array) -> None:
        take_back, nodes = self.options.take_back, int(self.options.solvable_only)
        limit = () if nodes == 1 else (nodes,)
        for _ in range(MAX_MISSES):
            if len(rows):
                rows = rows[~are_solved(self.positions.take(rows), take_back, *limit)]
            if not len(rows):
                return
            episodes.reset_many(*self.games, self.pool, rows, np.full(len(rows), episodes.DRAW))
        raise ValueError(f"solvable_only: none of {MAX_MISSES} deals in a row could be solved")

    def make_room(self, most_seen: int) -> None:
        """Keep room in `seen` for one more position of each game."""
        width = self.seen.shape[1]
        if most_seen >= width > 0:
            enough = MAX_STEPS + 2  # for any game that stops at the usual limit
            self._widen(enough if width < enough < 2 * width else 2 * width)

    def _widen(self, width: int) -> None:
        if width > self.seen.shape[1]:
            wider = np.zeros((len(self.seen), width), np.int64)
            wider[:, : self.seen.shape[1]] = self.seen
            self.seen = wider

    def take(self, rows: Array) -> Self:
        taken = copy.copy(self)
        taken.positions, taken.episodes, taken.seen = (a.take(rows, axis=0) for a in self.games)
        return taken

    def put(self, rows: Array, other: Self) -> None:
        """Each row keeps its own random stream, or copies would go on to draw the same deals."""
        self._widen(other.seen.shape[1])
        streams = self.episodes["state"][rows]
        self.positions.put(rows, other.positions)
        self.episodes.put(rows, other.episodes)
        self.episodes["state"][rows] = streams
        self.seen[rows, : other.seen.shape[1]] = other.seen

    def joined(self, parts: Sequence[Self]) -> Self:
        whole = copy.copy(self)
        width = max(part.seen.shape[1] for part in parts)
        for part in parts:
            part._widen(width)
        # As bytes, since NumPy joins records a field at a time.
        whole.positions, whole.episodes = (
            np.concatenate([part.games[i].view(np.uint8) for part in parts]).view(layout)
            for i, layout in enumerate((POSITION, episodes.EPISODE))
        )
        whole.seen = np.concatenate([part.seen for part in parts])
        return whole

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"lock": None}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values, lock=threading.RLock())


def _pool(options: Options) -> Array:
    """The table that `kernels.dealing.draw_deal` draws from."""
    deals = options.deals
    if isinstance(deals, str) and deals == "random":
        return np.array([[SHUFFLE, 0]], np.int64)
    if isinstance(deals, str) and deals == "daily":
        deals = daily_deal(free_cells=options.free_cells, ranks=options.ranks)
    ranges = Deals.parse(deals).ranges
    firsts = [*(each.start for each in ranges), 0]
    return np.stack([firsts, np.cumsum([0, *map(len, ranges)])], axis=1).astype(np.int64)
