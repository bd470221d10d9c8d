"""The GameBatch of an env: it adds resets with options, and time steps."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch, new_state
from fcgym.env.forgotten_mask import IllegalActions
from fcgym.env.legality import action_masks, load_actions
from fcgym.env.observations import Encoding, encoding_named
from fcgym.env.options import Options
from fcgym.env.state import State
from fcgym.env.threads import Threads
from fcgym.errors import whole_number
from fcgym.game.board import Board, positions_of
from fcgym.game.deals import checked_deal, deals_between
from fcgym.game.rules import checked_cells, checked_ranks
from fcgym.kernels import episodes
from fcgym.kernels.rules import N_ACTIONS
from fcgym.usage import OWN_REWARD, EnvInUse, note_env

_RESET_OPTIONS = ("deal", "board", "free_cells", "ranks")
_WHOLE = slice(None)


class TimeStep(NamedTuple):
    """The output of a step or reset. `kernels.episodes` names the rows of the last two arrays."""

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


def _encoding_of(options: Options) -> Encoding | None:
    return None if callable(options.observation) else encoding_named(options.observation)


class EnvBatch(GameBatch):
    """The batch behind an env. It has no games until the first `reset`."""

    def __init__(
        self,
        size: int,
        options: dict[str, Any],
        max_steps: int | None = None,
        resets_itself: bool = False,
        n_threads: int = 1,
        copy: bool = True,
    ) -> None:
        self._state = new_state(size, max_steps, {"illegal_action": "ignore"} | options)
        self._state.episodes["resets_itself"] = resets_itself
        self.env_options: Options = self._state.options
        self.started = False
        self.threads = Threads(size, whole_number("num_threads", n_threads, 1, 1024))
        self._space = self.observation_space

        kind = self.env_options.observation
        has_own_reward = callable(self.env_options.reward)
        self._encoding = _encoding_of(self.env_options)
        self._illegal_actions = IllegalActions()
        self._redraws = resets_itself and bool(self.env_options.solvable_only)
        self._own_reward_restarts = resets_itself and has_own_reward
        # Unless Python code must run in between, a thread steps and observes its games in one pass.
        self._in_one_pass = not (callable(kind) or has_own_reward or self._redraws)
        self._kept = None if copy else self._new_time_step(size)

    @property
    def lock(self) -> Any:
        return self._state.lock

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_encoding": None}  # numba would pickle its kernel's code

    def __setstate__(self, values: dict[str, Any]) -> None:
        self._illegal_actions = IllegalActions()
        vars(self).update(values)
        self._encoding = _encoding_of(self.env_options)

    def shared(self) -> GameBatch:
        """A plain GameBatch that shares this batch's state."""
        self.check_started()
        return GameBatch._of(self._state)

    def new_action_space(self) -> gym.Space[Any]:
        """The space carries the env's options, so that a saved Stable-Baselines3 model has them."""
        options = self.env_options
        space: Any = gym.spaces.Discrete(N_ACTIONS)
        space.fcgym_options = {
            **options.rules.as_options(),
            "observation": options.observation if isinstance(options.observation, str) else None,
            "reward": self._reward_name(),
            "deals": self._deals_name(),
            "solvable_only": bool(options.solvable_only),
        }
        return space  # type: ignore[no-any-return]

    def _reward_name(self) -> str | None:
        return self.env_options.reward if isinstance(self.env_options.reward, str) else None

    def _deals_name(self) -> str:
        """Listed deals are read from the pool, since the option may be an exhausted iterator."""
        if isinstance(self.env_options.deals, str):
            return self.env_options.deals
        starts, sizes = self._state.pool[:-1, 0], np.diff(self._state.pool[:, 1])
        return str(deals_between(starts.copy(), starts + sizes))

    def check_started(self) -> None:
        if not self.started:
            raise gym.error.ResetNeeded("there is no game yet: call reset() first")

    def start_for(self, options: Mapping[str, Any]) -> Start:
        for name in options:
            if name not in _RESET_OPTIONS:
                known = ", ".join(_RESET_OPTIONS)
                raise ValueError(f"unknown reset option {name!r}; the options are {known}")
        deal, board, n_cells, ranks = map(options.get, _RESET_OPTIONS)
        rules = self.env_options.rules
        if board is not None and (deal is not None or ranks is not None):
            raise ValueError("reset takes a deal or a board, not both, and no ranks with a board")
        n_cells = rules.free_cells if n_cells is None else checked_cells(n_cells)
        if board is not None and not isinstance(board, Board):
            board = Board.parse(board, n_cells)
        if board is not None and board.free_cells != n_cells:
            raise ValueError(f"the board has {board.free_cells} cells, but the env has {n_cells}")
        return Start(
            episodes.DRAW if deal is None else checked_deal(deal),
            board,
            n_cells,
            rules.ranks if ranks is None else checked_ranks(ranks),
        )

    def reset(
        self, rows: Array, seeds: Sequence[int | None] = (), starts: Sequence[Start] = ()
    ) -> None:
        """`seeds` and `starts` have an entry for each of the rows, or none."""
        state = self._state
        with state.lock:
            if len(rows) < len(state):
                self.check_started()
            for row, seed in zip(rows.tolist(), seeds, strict=False):
                if seed is not None:
                    state.seed(row, seed)
            self._illegal_actions.forget(rows)
            if starts:
                self._reset_to(rows, starts)
            else:
                state.reset(rows, np.full(len(rows), episodes.DRAW))
            if not self.started:
                note_env(EnvInUse(self._reward_name() or OWN_REWARD, self._deals_name(), True))
            self.started = True

    def _reset_to(self, rows: Array, starts: Sequence[Start]) -> None:
        state = self._state
        requests = np.array([start.deal for start in starts])
        for i, start in enumerate(starts):
            if start.board is not None:
                requests[i] = episodes.KEEP_POSITION
                state.positions.put(rows[i], positions_of([start.board]))
        try:
            state.episodes["next_cells"][rows] = [start.free_cells for start in starts]
            state.episodes["next_ranks"][rows] = [start.ranks for start in starts]
            state.reset(rows, requests)
        finally:  # reset options hold for one episode only
            state.episodes["next_cells"][rows] = state.rules.free_cells
            state.episodes["next_ranks"][rows] = state.rules.ranks

    def advance(self, actions: Any) -> TimeStep:
        """Step the games, and return the resulting time step."""
        state = self._state
        with state.lock:
            self.check_started()
            load_actions(state, actions)
            time_step = self._blank()
            if self._in_one_pass:
                self._step(functools.partial(self._step_and_describe, time_step))
            else:
                self._step_then_describe(time_step)
            self._illegal_actions.count(time_step.flags, state.episodes)
            return time_step

    def _step_then_describe(self, time_step: TimeStep) -> None:
        state = self._state
        restarted = np.flatnonzero(state.episodes["terminated"] | state.episodes["truncated"])
        self._step()
        if self._own_reward_restarts:
            state.episodes["reward"][restarted] = 0
        if self._redraws:
            state.redraw_unsolved(restarted)
        self._describe(state, time_step, _WHOLE)

    def _step_and_describe(self, time_step: TimeStep, step: Callable[[slice], None]) -> None:
        def work(part: slice) -> None:
            step(part)
            self._describe(self._state, time_step, part)

        self.threads.run(work)

    def describe(self) -> TimeStep:
        """The current time step, without stepping."""
        with self.lock:
            self.check_started()
            return self._describe(self._state, self._blank(), _WHOLE)

    def describe_restarted(self, time_step: TimeStep, rows: Array) -> TimeStep:
        """Write restarted games into a time step, keeping its rewards, terminated and truncated."""
        first = self._describe(self._state.take(rows), self._new_time_step(len(rows)), _WHOLE)
        time_step.observations[rows] = first.observations
        time_step.masks[rows] = first.masks
        time_step.flags[episodes.IS_SUCCESS, rows] = first.flags[episodes.IS_SUCCESS]
        time_step.flags[episodes.ILLEGAL, rows] = first.flags[episodes.ILLEGAL]
        time_step.numbers[:, rows] = first.numbers
        return first

    def action_masks(self) -> Array:
        with self.lock:
            self.check_started()
            return action_masks(self._state)

    def copy_for_planning(self) -> GameBatch:
        copied = self.shared().take(slice(None))
        copied._state.episodes["resets_itself"] = False
        return copied

    def restore(self, saved: GameBatch) -> None:
        """Restore the saved games, including their RNG state."""
        with self.lock:
            self._state.put(np.arange(len(saved)), saved._state)
            self._state.episodes["state"] = saved._state.episodes["state"]
            self.started = True

    def _describe(self, state: State, time_step: TimeStep, part: slice) -> TimeStep:
        observations, rewards, masks, flags, numbers = time_step
        positions = state.positions[part]
        first = part.start or 0
        episodes.report_many(
            positions, state.episodes[part], first, rewards[part], masks[part], flags, numbers
        )
        if self._encoding is None:
            observations[:] = GameBatch._of(state).observe()
        else:
            self._encoding.write(positions, observations[part])
        return time_step

    def _blank(self) -> TimeStep:
        if self._kept is None:
            return self._new_time_step(len(self._state))
        # Views, so that nothing that a caller does to their shapes reaches a kernel.
        return TimeStep(*(array[...] for array in self._kept))

    def _new_time_step(self, size: int) -> TimeStep:
        space = self._space
        return TimeStep(
            np.empty((size, *(space.shape or ())), space.dtype),
            np.empty(size),
            np.empty((size, N_ACTIONS), np.int8),
            np.empty((episodes.N_FLAGS, size), np.bool_),
            np.empty((episodes.N_NUMBERS, size), np.int64),
        )
