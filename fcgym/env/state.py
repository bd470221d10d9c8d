"""The arrays of a `GameBatch`, and the calls into their kernels.

Kernels check no index, so the caller checks all input, and holds `lock`.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeGuard

import numpy as np

from fcgym.arrays import Array
from fcgym.env.binding import bound
from fcgym.env.options import MAX_STEPS, Options
from fcgym.game.deals import Deals, spans_of
from fcgym.game.rules import Rules
from fcgym.kernels import episodes
from fcgym.kernels.dealing import SHUFFLE
from fcgym.kernels.position import POSITION
from fcgym.solver.solvable import MAX_MISSES, are_solved, daily_deal

InParts = Callable[[Callable[[slice], None]], None]
"""Calls a function on slices that cover a batch, perhaps on several threads."""

_NO_STEP_LIMIT = 2**62
_FIRST_SEEN_WIDTH = 16


class State:
    def __init__(
        self, size: int, options: Options, max_steps: int | None, pool: Array | None = None
    ) -> None:
        self.lock = threading.RLock()
        self.options = options
        self.max_steps = max_steps
        self.pool = _pool(options) if pool is None else pool
        self._step_kernel: Callable[..., int] | None = None

        rules = options.rules
        self.positions = np.zeros(size, POSITION)
        self.episodes = np.zeros(size, episodes.EPISODE)
        self.seen = np.zeros((size, _FIRST_SEEN_WIDTH if rules.mask_repeats else 0), np.int64)
        settings = {
            "max_steps": min(max_steps or _NO_STEP_LIMIT, _NO_STEP_LIMIT),
            "switches": rules.switches,
            "next_cells": rules.free_cells,
            "next_ranks": rules.ranks,
            "pile": episodes.ANY_PILE,
            "progress_reward": options.reward == "progress",
            "illegal_terminates": options.illegal_action == "terminate",
            "state": np.random.PCG64().random_raw(size),
        }
        for name, value in settings.items():
            self.episodes[name] = value

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def rules(self) -> Rules:
        return self.options.rules

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.positions, self.episodes, self.seen

    def seed(self, row: int, seed: int) -> None:
        """A seed's deals are part of the env's version: see the golden trajectories."""
        self.episodes["state"][row] = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]

    def reset(self, rows: Array, requests: Array) -> None:
        """Start these games anew. A request is a deal number, DRAW or KEEP_POSITION."""
        episodes.reset_many(*self.arrays, self.pool, rows, requests)
        if self.options.solvable_only:
            self.redraw_unsolved(rows[requests == episodes.DRAW])

    def redraw_unsolved(self, rows: Array) -> None:
        max_nodes = self.options.draw_nodes
        for _ in range(MAX_MISSES):
            if len(rows):
                rows = rows[~are_solved(self.positions.take(rows), self.rules, max_nodes)]
            if not len(rows):
                return
            episodes.reset_many(*self.arrays, self.pool, rows, np.full(len(rows), episodes.DRAW))
        raise ValueError(f"solvable_only: none of {MAX_MISSES} deals in a row could be solved")

    def step(self, in_parts: InParts | None = None) -> None:
        """Apply each episode's `action` field, and set its `reward` field."""
        if in_parts is None:
            step_many = self._step_kernel or self._bind_step_kernel()
            most_seen = step_many(self.positions, self.episodes, self.seen, self.pool)
        else:
            counts: list[int] = []
            in_parts(functools.partial(self._step_part, counts))
            most_seen = max(counts)
        if most_seen:
            self._make_room(most_seen)

    def _bind_step_kernel(self) -> Callable[..., int]:
        self._step_kernel = bound(episodes.step_many, *self.arrays, self.pool)
        return self._step_kernel

    def _step_part(self, counts: list[int], part: slice) -> None:
        arrays = self.positions[part], self.episodes[part], self.seen[part]
        counts.append(episodes.step_many(*arrays, self.pool))

    def roll_back(self, before: Self) -> None:
        """Undo a step, from a copy that was taken before it."""
        self.positions[:] = before.positions
        self.episodes[:] = before.episodes
        self.episodes["pile"] = episodes.ANY_PILE
        self.seen = before.seen

    def barred_hashes(self) -> Array:
        """The hashes of the positions that each game may not repeat, padded with zeros."""
        n_seen = self.episodes["n_seen"]
        width = n_seen.max(initial=0)
        return np.where(np.arange(width) < n_seen[:, None], self.seen[:, :width], 0)

    def _make_room(self, most_seen: int) -> None:
        """Keep room in `seen` for one more position of each game."""
        width = self.seen.shape[1]
        if most_seen >= width:
            enough = MAX_STEPS + 2  # for any game that stops at the usual limit
            self._widen(enough if width < enough < 2 * width else 2 * width)

    def _widen(self, width: int) -> None:
        if width > self.seen.shape[1]:
            wider = np.zeros((len(self.seen), width), np.int64)
            wider[:, : self.seen.shape[1]] = self.seen
            self.seen = wider

    def take(self, rows: Array) -> Self:
        taken = object.__new__(type(self))
        vars(taken).update(vars(self), lock=threading.RLock())
        taken.positions = self.positions.take(rows)
        taken.episodes = self.episodes.take(rows)
        taken.seen = self.seen_by(rows)
        return taken

    def seen_by(self, rows: Array) -> Array:
        return self.seen.take(rows, axis=0)

    def take_all(self) -> Self:
        return self.take(np.arange(len(self)))

    def put(self, rows: Array, other: Self) -> None:
        """Each row keeps its own RNG state, or else copies would draw the same future deals."""
        self._widen(other.seen.shape[1])
        rng_states = self.episodes["state"][rows]
        self.positions.put(rows, other.positions)
        self.episodes.put(rows, other.episodes)
        self.episodes["state"][rows] = rng_states
        self.seen[rows, : other.seen.shape[1]] = other.seen

    def joined(self, parts: Sequence[Self]) -> Self:
        width = max(part.seen.shape[1] for part in parts)
        for part in parts:
            part._widen(width)
        whole = self.take(np.arange(0))
        whole.positions = _joined_records([part.positions for part in parts])
        whole.episodes = _joined_records([part.episodes for part in parts])
        whole.seen = np.concatenate([part.seen for part in parts])
        return whole

    def __getstate__(self) -> dict[str, Any]:
        # A named pool can take megabytes, and can be rebuilt from its name.
        pool = None if _is_fixed_name(self.options.deals) else self.pool
        return vars(self) | {"lock": None, "_step_kernel": None, "pool": pool}

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values, lock=threading.RLock())
        if values["pool"] is None:
            self.pool = _pool(self.options)


def _joined_records(parts: list[Array]) -> Array:
    """Concatenate as bytes, since NumPy joins records one field at a time."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def _pool(options: Options) -> Array:
    """The table that `kernels.dealing.draw_deal` draws from."""
    deals, rules = options.deals, options.rules
    if _is_fixed_name(deals):
        return _named_pool(deals)
    if isinstance(deals, str):
        deals = daily_deal(free_cells=rules.free_cells, ranks=rules.ranks)
    return _pool_of(Deals.parse(deals))


def _is_fixed_name(deals: object) -> TypeGuard[str]:
    return isinstance(deals, str) and deals != "daily"


@functools.lru_cache(8)
def _named_pool(name: str) -> Array:
    """Envs share the cached pool, since nothing writes to one."""
    return np.array([[SHUFFLE, 0]], np.int64) if name == "random" else _pool_of(Deals.parse(name))


def _pool_of(deals: Deals) -> Array:
    starts, stops = spans_of(deals)
    pool = np.zeros((len(starts) + 1, 2), np.int64)
    pool[:-1, 0] = starts
    pool[1:, 1] = np.cumsum(stops - starts)
    return pool
