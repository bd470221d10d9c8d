"""A GameBatch as the envs use it: Gymnasium's resets and time steps, at the least cost."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from fcgym.arrays import Array
from fcgym.env.actions import NO_PILES
from fcgym.env.batch import GameBatch, new_state
from fcgym.env.observations import encoding_named
from fcgym.env.threads import Threads
from fcgym.errors import whole_number
from fcgym.game.board import Board
from fcgym.game.deals import checked_deal
from fcgym.game.piles import checked_cells, checked_ranks
from fcgym.kernels import episodes
from fcgym.kernels.jit import for_arguments_like
from fcgym.kernels.rules import N_ACTIONS

_RESET_OPTIONS = ("deal", "board", "free_cells", "ranks")
_WHOLE = slice(None)


class TimeStep(NamedTuple):
    """What the games show after a step or a reset. The kernels name the rows of the last two."""

    observations: Array
    rewards: Array
    masks: Array
    flags: Array
    numbers: Array

    @property
    def terminated(self) -> Array:
        return self.flags[episodes.TERMINATED, ...]

    @property
    def truncated(self) -> Array:
        return self.flags[episodes.TRUNCATED, ...]

    def info(self) -> dict[str, Array]:
        return {
            "action_mask": self.masks,
            "is_success": self.flags[episodes.IS_SUCCESS],
            "deal": self.numbers[episodes.DEAL],
            "cards_home": self.numbers[episodes.CARDS_HOME],
            "end_reason": self.numbers[episodes.END_REASON],
            "illegal_action": self.flags[episodes.ILLEGAL],
        }

    def info_of(self, row: int) -> dict[str, Any]:
        return {
            name: values[row].copy() if values.ndim > 1 else values.item(row)
            for name, values in self.info().items()
        }

    def take(self, rows: Array) -> Self:
        parts = (self.observations[rows], self.rewards[rows], self.masks[rows])
        return type(self)(*parts, self.flags[:, rows], self.numbers[:, rows])


class Start(NamedTuple):
    """One game's reset options, checked."""

    deal: int
    board: Board | None
    free_cells: int
    ranks: int


class Episodes(GameBatch):
    """It has no games until the first `reset`."""

    def __init__(
        self,
        size: int,
        options: dict[str, Any],
        max_steps: int | None = None,
        resets_itself: bool = False,
        n_threads: int = 1,
        copy: bool = True,
    ) -> None:
        self._state = state = new_state(size, max_steps, {"illegal_action": "ignore"} | options)
        state.episodes["resets_itself"] = self._resets_itself = resets_itself
        self.options, self.lock, self.started = state.options, state.lock, False
        self.threads = Threads(size, whole_number("num_threads", n_threads, 1, 1024))
        kind = self.options.observation
        self._encoding = None if callable(kind) else encoding_named(kind)
        self._in_one_pass = self._encoding is not None and not callable(self.options.reward)
        space = self.observation_space
        self._layout = space.shape or (), space.dtype
        self._kept = None if copy else self._new_time_step(size)

    def __getstate__(self) -> dict[str, Any]:
        values = super().__getstate__() | {"lock": None}
        values.pop("_for_one_game", None)
        return values

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values, lock=values["_state"].lock)

    def running(self) -> Self:
        if not self.started:
            raise gym.error.ResetNeeded("there is no game yet: call reset() first")
        return self

    def start_for(self, options: Mapping[str, Any]) -> Start:
        for name in options:
            if name not in _RESET_OPTIONS:
                known = ", ".join(_RESET_OPTIONS)
                raise ValueError(f"unknown reset option {name!r}; the options are {known}")
        deal, board, n_cells, ranks = map(options.get, _RESET_OPTIONS)
        if board is not None and (deal is not None or ranks is not None):
            raise ValueError("reset takes a deal or a board, not both, and no ranks with a board")
        n_cells = self.options.free_cells if n_cells is None else checked_cells(n_cells)
        if board is not None and not isinstance(board, Board):
            board = Board.parse(board, n_cells)
        if board is not None and board.free_cells != n_cells:
            raise ValueError(f"the board has {board.free_cells} cells, but the env has {n_cells}")
        return Start(
            episodes.DRAW if deal is None else checked_deal(deal),
            board,
            n_cells,
            self.options.ranks if ranks is None else checked_ranks(ranks),
        )

    def reset(
        self, rows: Array, seeds: Sequence[int | None] = (), starts: Sequence[Start] = ()
    ) -> None:
        """`seeds` and `starts` have an entry for each of the rows, or none."""
        state, requests = self._state, np.full(len(rows), episodes.DRAW)
        with self.lock:
            if len(rows) < len(self):
                self.running()
            for row, seed in zip(rows.tolist(), seeds, strict=False):
                if seed is not None:
                    state.seed(row, seed)
            cells, ranks = state.episodes["n_cells"], state.episodes["ranks"]
            try:
                for i, (deal, board, cells[rows[i]], ranks[rows[i]]) in enumerate(starts):
                    requests[i] = deal if board is None else episodes.KEEP_POSITION
                    if board is not None:
                        state.positions.put(rows[i], board._position)
                state.reset(rows, requests)
            finally:
                if starts:  # they hold for one episode
                    cells[rows], ranks[rows] = self.options.free_cells, self.options.ranks
            self.started = True

    def advance(self, actions: Any) -> TimeStep:
        """Step, and describe the games."""
        with self.lock:
            state, time_step = self.running()._state, self._blank()
            redraws = self._resets_itself and self.options.solvable_only
            if redraws or not self._in_one_pass:
                time_step.rewards[:] = self.step(actions)
                restarted = np.flatnonzero(self.steps == 0)
                time_step.rewards[restarted] = 0
                if redraws:
                    state.redraw_unsolved(restarted)
                return self.describe(time_step)
            checked, most_seen = self._checked_actions(actions), [0]

            def advance(part: slice) -> None:
                games = state.positions[part], state.episodes[part], state.seen[part]
                moves = checked[part], NO_PILES, time_step.rewards[part]
                most_seen.append(episodes.step_many(*games, state.pool, *moves))
                self._describe(self, time_step, part)

            self.threads.run(advance)
            state.make_room(max(most_seen))
            return time_step

    def advance_one(self, action: int, pile: int) -> tuple[Array, Array, tuple[Any, ...]]:
        """`advance` for one game, in two calls: observation, mask, and what `step_one` returns."""
        state, mask = self._state, np.empty(N_ACTIONS, np.int8)
        step, encode, shape, dtype = self._for_one_game
        with self.lock:
            before = None if self._in_one_pass else self.take(_WHOLE)
            outcome = step(state.positions, state.episodes, state.seen, action, pile, mask)
            if outcome[-1]:
                state.make_room(outcome[-1])
            if before is not None and callable(self.options.reward):
                outcome = (self._custom_rewards(before).item(), *outcome[1:])
            if encode is None:
                observations = self.observe()
            else:
                observations = np.empty(shape, dtype)
                encode(state.positions, observations)
        return observations[0], mask, outcome

    @functools.cached_property
    def _for_one_game(self) -> tuple[Any, ...]:
        state, blank, encoding = self._state, self._new_time_step(1), self._encoding
        step = for_arguments_like(episodes.step_one, *state.games, 0, 0, blank.masks[0])
        encode = encoding and for_arguments_like(
            encoding.write, state.positions, blank.observations
        )
        return step, encode, blank.observations.shape, blank.observations.dtype

    def check_one(self, action: int) -> None:
        with self.lock:
            self.running()._checked_actions(np.array([action]))

    def describe(self, time_step: TimeStep | None = None) -> TimeStep:
        """The games as they stand. The rewards are left as they are."""
        with self.lock:
            return self._describe(self.running(), time_step or self._blank(), _WHOLE)

    def describe_restarted(self, time_step: TimeStep, rows: Array) -> TimeStep:
        """Put these games' new starts in a time step. Its rewards and two end flags stay."""
        first = self._describe(self.take(rows), self._new_time_step(len(rows)), _WHOLE)
        time_step.observations[rows], time_step.masks[rows] = first.observations, first.masks
        time_step.flags[episodes.IS_SUCCESS :, rows] = first.flags[episodes.IS_SUCCESS :]
        time_step.numbers[:, rows] = first.numbers
        return first

    def action_masks(self) -> Array:
        """As `masks`, but a finished game allows action 0: libraries need one to sample."""
        masks = np.empty((len(self), N_ACTIONS), np.bool_)
        with self.lock:
            episodes.write_masks(self.running()._state.episodes, masks)
        return masks

    def copy_for_planning(self) -> GameBatch:
        games = self.running().take(_WHOLE)
        games._state.episodes["resets_itself"] = False
        return games

    def restore(self, saved: GameBatch) -> None:
        """Unlike `put`, this also brings back the random streams."""
        with self.lock:
            self.put(_WHOLE, saved)
            self._state.episodes["state"] = saved._field("state", np.uint64)
            self.started = True

    def _describe(self, games: GameBatch, time_step: TimeStep, part: slice) -> TimeStep:
        observations, _, masks, flags, numbers = time_step
        positions, each = games._state.positions[part], games._state.episodes[part]
        episodes.report_many(positions, each, part.start or 0, masks[part], flags, numbers)
        if self._encoding is None:
            observations[:] = games.observe()
        else:
            self._encoding.write(positions, observations[part])
        return time_step

    def _blank(self) -> TimeStep:
        if self._kept is None:
            return self._new_time_step(len(self))
        # Views, so that nothing that a caller does to their shapes reaches a kernel.
        return TimeStep(*(array[...] for array in self._kept))

    def _new_time_step(self, size: int) -> TimeStep:
        shape, dtype = self._layout
        return TimeStep(
            np.empty((size, *shape), dtype),
            np.empty(size),
            np.empty((size, N_ACTIONS), np.int8),
            np.empty((episodes.N_FLAGS, size), np.bool_),
            np.empty((episodes.N_NUMBERS, size), np.int64),
        )
