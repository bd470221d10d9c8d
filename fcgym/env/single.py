"""The Gymnasium env."""

import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.binding import bound
from fcgym.env.episodes import EnvBatch
from fcgym.env.forgotten_mask import is_mostly_illegal, warn_of_forgotten_mask
from fcgym.env.legality import load_actions
from fcgym.env.options import MAX_STEPS, RENDER_MODES, Options, fixed_options
from fcgym.env.recording import Recorder
from fcgym.errors import IllegalMoveError, one_of, whole_number
from fcgym.game.board import Board, board_of_bytes
from fcgym.game.move import Move
from fcgym.game.rules import Rules
from fcgym.kernels.episodes import PLAYING, WON, report_one
from fcgym.kernels.rules import N_ACTIONS, SWITCHES
from fcgym.render.viewer import Viewer
from fcgym.usage import count_moves_in, open_blocks

if TYPE_CHECKING:
    from numpy.random import Generator

_MASK_TYPE = np.dtype(np.int8)  # to make it at each step would cost 1% of the step
_THE_GAME = np.zeros(1, np.int64)


class SavedGame(NamedTuple):
    """A snapshot of an env's game, returned by `FreeCellEnv.save` for `FreeCellEnv.restore`.

    A snapshot is for use within one program, and is not a storage format.
    """

    options: Options
    """The options of the env that saved the game. `restore` refuses other options."""
    state: GameBatch
    """The saved game itself, as a batch of one. Use `game` for a copy that is safe to change."""

    @property
    def game(self) -> GameBatch:
        """A copy of the saved game, as a `GameBatch` of one."""
        return self.state.take(slice(None))


class WrittenAction(int):
    """An action that was given as text. Wrappers between TextWrapper and the env see a plain int.

    The card goes to the exact pile that `move` names. Without a `move`, the action is illegal but
    never raises.
    """

    move: Move | None = None


class _OneGame(EnvBatch):
    """A batch of one game, with a fast path: at this size, call overhead outweighs the work."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(1, options)
        self.action: Any = None
        self.is_plain = False
        """Whether a step needs only the kernel: no custom reward, and no error to raise."""

    def __getstate__(self) -> dict[str, Any]:
        unbound = {"is_plain": False, "action": None, "_report": None, "_encode": None}
        return super().__getstate__() | unbound

    def _bind(self) -> None:
        """Choose the kernels once, for the types that they will always get."""
        self.check_started()
        state, encoding = self._state, self._encoding
        self.action = state.episodes["action"].data  # far quicker to set than an array
        mask = np.empty(N_ACTIONS, _MASK_TYPE)
        self._report = bound(report_one, state.positions, state.episodes, mask)
        self._encode = None
        if encoding is not None:
            blank = np.empty((1, *encoding.shape), encoding.dtype)
            self._shape, self._dtype = blank.shape, blank.dtype
            self._encode = bound(encoding.write, state.positions, blank)
        options = self.env_options
        self.is_plain = options.illegal_action != "raise" and isinstance(options.reward, str)

    def step_with_care(self, action: int) -> None:
        if self.action is None:
            self._bind()
        if type(action) is not WrittenAction:
            whole_number("an action", action, 0, N_ACTIONS - 1)
            load_actions(self._state, [action])
        elif action.move:
            self._state.episodes["pile"] = action.move.target
        self.action[0] = action
        self._step()

    def describe_one(self) -> tuple[Array, dict[str, Any]]:
        with self.lock:
            if self.action is None:
                self._bind()
            observation, _, info = self.report()
        return observation, info

    def report(self) -> tuple[Array, float, dict[str, Any]]:
        """The observation, the last step's reward, and the info."""
        state = self._state
        mask = np.empty(N_ACTIONS, _MASK_TYPE)
        reward, illegal, deal, cards_home, end = self._report(state.positions, state.episodes, mask)
        if self._encode is None:
            observations = self.observe()
        else:
            observations = np.empty(self._shape, self._dtype)
            self._encode(state.positions, observations)
        info = {
            "action_mask": mask,
            "is_success": end == WON,
            "deal": deal,
            "cards_home": cards_home,
            "end_reason": end,
            "illegal_action": illegal,
        }
        return observations[0], reward, info


@fixed_options()
class FreeCellEnv(gym.Env[Array, Any]):
    """A Gymnasium env for one game of FreeCell, with 260 discrete actions and an action mask.

    An action is `5 * card + kind`: it moves a card, and any run on top of that card, to one of five
    kinds of place. The mask is in `info["action_mask"]` and `action_masks()`. An episode terminates
    on a win or when no legal action is left. `gym.make` adds a time limit of 300 steps.

    Args:
        render_mode: None, "ansi", "rgb_array" or "human".
        **options: `observation`, `deals`, `solvable_only`, `reward`, `illegal_action`, and the
            fields of `fcgym.Rules`. Each becomes a read-only attribute of the env.
            docs/environment.md gives their values and defaults.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 4}  # noqa: RUF012
    _n_illegal = 0
    """The number of illegal actions in this episode."""
    _has_warned = False
    _last_step: tuple[bytes, int] | None = None
    """A packed position and the action made in it. Only `render` turns them into `_last_move`."""
    _recorder: Recorder | None = None
    """Set by the evaluation harness on its copies of a user's env."""

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        one_of("render_mode", render_mode, (None, *RENDER_MODES))
        self.render_mode = render_mode
        self._game = _OneGame(options)
        self._settings = self._game.env_options.as_keywords()
        self.observation_space = self._game._space
        self.action_space = self._game.new_action_space()
        self._seeded_from: Generator | None = None
        self._viewer = Viewer(render_mode, self.metadata["render_fps"])
        self._last_move: tuple[Board, Move] | None = None

    @property
    def board(self) -> Board:
        """The current position."""
        return self._game.shared().board(0)

    @property
    def games(self) -> GameBatch:
        """A copy of the game as a `GameBatch` of one, with its rules and history, for planning."""
        return self._game.copy_for_planning()

    def action_masks(self) -> Array:
        """Return the action mask, as bool (260,). MaskablePPO calls this method.

        The mask is never empty: a finished game allows action 0.
        """
        return np.asarray(self._game.action_masks()[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start a new game, and return its observation and info.

        Args:
            seed: seeds the drawing of deals from the env's `deals`. It is not a deal number.
            options: settings for this episode only: `deal` (a deal number) or `board` (a `Board` or
                its text), `free_cells` and `ranks`.
        """
        if self._recorder is not None:
            seed, options = self._recorder.restart()
        starts = [self._game.start_for(options)] if options else []
        seed = None if seed is None else whole_number("seed", seed, 0)
        if self._n_illegal:
            self._check_for_forgotten_mask()
            self._n_illegal = 0
        super().reset(seed=seed)
        if seed is None and self.np_random is not self._seeded_from:
            seed = int(self.np_random.integers(2**63))  # never seeded, or given a generator
        self._seeded_from = self.np_random
        self._last_move = self._last_step = None
        self._game.reset(_THE_GAME, [seed], starts)
        if self.render_mode == "human":
            self.render()
        return self._game.describe_one()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Apply an action, and return the observation, reward, terminated, truncated and info.

        `truncated` is always False here, since the time limit is a wrapper's.

        Raises:
            ValueError: if `action` is not an integer from 0 to 259.
            IllegalMoveError: for a masked action, if `illegal_action` is "raise".
        """
        try:
            number = operator.index(action)
        except TypeError:
            raise ValueError(f"an action must be a whole number, not {action!r}") from None
        is_written = type(action) is WrittenAction
        game = self._game
        state = game._state
        with state.lock:
            before = None if self.render_mode is None else state.positions.tobytes()
            if game.is_plain and 0 <= number < N_ACTIONS and not is_written:
                if open_blocks and state.episodes["end_reason"][0] == PLAYING:
                    count_moves_in(state.episodes["deal"])
                game.action[0] = number
                state.step()
            else:
                self._step_with_care(action if is_written else number)
            observation, reward, info = game.report()
        if self._recorder is not None:
            self._recorder.game.add(number, info["end_reason"], info["illegal_action"])
        if info["illegal_action"] and not is_written:
            self._n_illegal += 1
            if 2 * self._n_illegal > MAX_STEPS and state.episodes["steps"][0] == MAX_STEPS:
                self._check_for_forgotten_mask()  # now, since no reset may follow
        if before is not None:
            if state.positions.tobytes() != before:
                self._last_step = before, action if is_written else number
            if self.render_mode == "human":
                self.render()
        return observation, reward, info["end_reason"] != PLAYING, False, info

    def _play_by(self, rules: Rules) -> None:
        """Switch a harness's copy to these rules. Cells and ranks come with each reset instead."""
        switches = {name: getattr(rules, name) for name in SWITCHES}
        if not switches.items() <= self._settings.items():
            self._settings = self._settings | switches | {"deals": "train"}
            self._game = _OneGame(self._settings)

    def _step_with_care(self, action: int) -> None:
        try:
            self._game.step_with_care(action)
        except IllegalMoveError:
            if self._recorder is not None:
                self._recorder.game.add(action, PLAYING, is_illegal=True)
            raise

    def _check_for_forgotten_mask(self) -> None:
        game = self._game
        if self._has_warned or game.over[0]:
            return
        if is_mostly_illegal(self._n_illegal, game.steps[0]):
            self._has_warned = True
            warn_of_forgotten_mask()

    def save(self) -> SavedGame:
        """Return a snapshot of the game for `restore`, which is cheaper than copying the env.

        The snapshot leaves out the state of wrappers, such as TimeLimit's step count.
        """
        return SavedGame(self._game.env_options, self.games)

    def restore(self, saved: SavedGame) -> tuple[Array, dict[str, Any]]:
        """Restore a snapshot made by `save`, and return its observation and info.

        Raises:
            ValueError: if the snapshot is from an env with other options.
        """
        options = self._game.env_options
        if saved.options is not options and repr(saved.options) != repr(options):
            raise ValueError("this game was saved by an env with other options")
        if self._recorder is not None:
            game = saved.state
            self._recorder.go_back(game.deals[0], game.steps[0], game.end_reasons[0])
        self._game.restore(saved.state)
        self._n_illegal = 0
        self._seeded_from = self.np_random
        self._last_move = self._last_step = None
        return self._game.describe_one()

    def render(self) -> Any:
        """Render the board: return text for "ansi" or an image for "rgb_array".

        The mode "human" draws in a window. Without a `render_mode`, this warns and returns None.
        """
        if self.render_mode is None:
            gym.logger.warn("render() needs a render_mode: pass one to gym.make")
            return None
        if self._last_step:
            packed, action = self._last_step
            before = board_of_bytes(packed)
            move = action.move if isinstance(action, WrittenAction) else before.move(action)
            self._last_move = None if move is None else (before, move)
            self._last_step = None
        return self._viewer.show(self.board, self._last_move)

    def close(self) -> None:
        """Close the render window, if one is open."""
        self._viewer.close()
