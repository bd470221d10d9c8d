"""GameBatch: many games at once, with no Gymnasium around them. Every env is written on it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from fcgym.arrays import Array
from fcgym.env.actions import piles_of
from fcgym.env.observations import Observation, check_observation, encoding_named, observation_space
from fcgym.env.options import MAX_STEPS, Options
from fcgym.env.state import State
from fcgym.errors import IllegalMoveError, whole_number, whole_numbers
from fcgym.game.board import Board, board_at, legal_masks, positions_of
from fcgym.game.deals import Deals
from fcgym.game.game import STRAIGHT_HOME_AGAIN
from fcgym.game.refusals import why_not_an_action
from fcgym.kernels import episodes
from fcgym.kernels.cards import N_CARDS, N_RANKS
from fcgym.kernels.dealing import MAX_DEAL
from fcgym.kernels.position import MAX_CELLS, N_COLUMNS
from fcgym.kernels.rules import N_ACTIONS, N_KINDS
from fcgym.solver.batch import DEFAULT_MAX_NODES, Limits, beam_positions, solve_positions
from fcgym.solver.solve import Solutions

Rows: TypeAlias = ArrayLike | range | slice
"""Indices, a slice, or a bool for each game."""

_KEY = np.dtype((np.void, N_CARDS + 1))
_WIDEST_BEAM = 65_536


class GameBatch:
    """n games under the same rules. Arrays that it returns are the caller's own.

    `GameBatch(n)` draws n deals, game i as an env with the seed `seed + i` would. The options are
    the env's, but an illegal action raises by default. Threads may share a batch: calls take turns.
    """

    def __init__(
        self,
        size: int,
        *,
        seed: int | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self._state = new_state(whole_number("size", size, 0), max_episode_steps, options)
        if seed is not None:
            for row in range(size):
                self._state.seed(row, whole_number("seed", seed, 0) + row)
        self.restart(slice(None))

    @classmethod
    def from_deals(
        cls,
        deals: Iterable[int] | str | int,
        *,
        free_cells: ArrayLike = MAX_CELLS,
        ranks: ArrayLike = N_RANKS,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> Self:
        """A game for each deal. `free_cells` and `ranks` are one for all, or one for each."""
        if not isinstance(deals, np.ndarray):
            deals = list(Deals.parse(deals) if isinstance(deals, str | int) else deals)
        numbers = np.atleast_1d(deals)
        games = cls._of(new_state(len(numbers), max_episode_steps, options))
        games.restart(slice(None), deals=numbers, free_cells=free_cells, ranks=ranks)
        return games

    @classmethod
    def from_boards(
        cls, boards: Sequence[Board], *, max_episode_steps: int | None = None, **options: Any
    ) -> Self:
        """A game from each board, with that board's cells. Autoplay makes its moves at once."""
        games = cls._of(new_state(len(positions_of(boards)), max_episode_steps, options))
        games.restart(slice(None), boards=boards, free_cells=options.get("free_cells"))
        return games

    @classmethod
    def concatenate(cls, batches: Sequence["GameBatch"]) -> Self:
        """A copy of the games of one or more batches, which must have the same rules."""
        if not len(batches):
            raise ValueError("concatenate needs at least one batch")
        parts = [batches[0]._copy_of(batch) for batch in batches]
        return cls._of(parts[0].joined(parts))

    @classmethod
    def _of(cls, state: State) -> Self:
        games = object.__new__(cls)
        games._state = state
        return games

    def __len__(self) -> int:
        return len(self._state.positions)

    def __copy__(self) -> "GameBatch":
        return self.take(slice(None))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_state": self._copy_of(self)}

    def __repr__(self) -> str:
        return (
            f"<GameBatch of {len(self):,} games: {self.over.sum():,} over, {self.won.sum():,} won>"
        )

    def _field(self, name: str, dtype: type = np.int64) -> Array:
        with self._state.lock:
            return self._state.episodes[name].astype(dtype)

    @property
    def end_reasons(self) -> Array:
        """int64 (n,): each game's `fcgym.env.EndReason`."""
        return self._field("end_reason")

    @property
    def over(self) -> Array:
        """bool (n,): won, or lost in any way. A truncated game is not over."""
        return self._field("end_reason", bool)

    @property
    def won(self) -> Array:
        """bool (n,)"""
        return np.asarray(self.end_reasons == episodes.WON)

    @property
    def truncated(self) -> Array:
        """bool (n,): it has had `max_episode_steps` steps, if there is such a limit."""
        return self._field("truncated", bool)

    @property
    def steps(self) -> Array:
        """int64 (n,): the steps since each game began."""
        return self._field("steps")

    @property
    def deals(self) -> Array:
        """int64 (n,): 0 for a shuffle or a given board."""
        return self._field("deal")

    @property
    def ranks(self) -> Array:
        """int64 (n,): the ranks that each game is dealt with."""
        return self._field("ranks")

    @property
    def free_cells(self) -> Array:
        """int64 (n,): how many cells each game has, full or not."""
        with self._state.lock:
            return self._state.positions["n_cells"].astype(np.int64)

    @property
    def cards_home(self) -> Array:
        """int64 (n,)"""
        with self._state.lock:
            return np.asarray(np.bitwise_count(self._state.positions["home"]), np.int64)

    @property
    def boards(self) -> list[Board]:
        with self._state.lock:
            return [board_at(self._state.positions, row) for row in range(len(self))]

    def board(self, index: int) -> Board:
        with self._state.lock:
            return board_at(self._state.positions, range(len(self))[index])

    def keys(self) -> list[bytes]:
        """Each `Board.key()`, for a transposition table. The order of columns and cells is out."""
        with self._state.lock:
            positions = self._state.positions
            rows = np.column_stack([positions["under"], positions["n_cells"]])
        keys: Any = rows.view(_KEY).ravel().tolist()
        return list(keys)

    def masks(self) -> Array:
        """bool (n, 260): the legal actions. A game that is over has none."""
        masks = np.empty((len(self), N_ACTIONS), np.bool_)
        with self._state.lock:
            episodes.write_masks(self._state.episodes, masks)
            masks[:, 0] &= ~self.over
        return masks

    @property
    def observation_space(self) -> spaces.Space[Array]:
        """Of one game, in the batch's own `observation`."""
        return observation_space(self._state.options.observation)

    def observe(self, observation: Observation | None = None) -> Array:
        """(n, *space.shape) of the space's dtype, in any kind; by default the batch's own."""
        kind = self._state.options.observation if observation is None else observation
        if not callable(kind):
            with self._state.lock:
                return encoding_named(kind).of(self._state.positions)
        check_observation(kind)
        shape = (len(self), *(kind.space.shape or ()))
        return _checked_result("observation", kind, kind(self), shape, kind.space.dtype)

    def step(self, actions: ArrayLike) -> Array:
        """Make an action (n,) in each game, in place, and return float64 rewards (n,).

        Nothing restarts by itself, and a game that is over ignores its action. If any action is
        refused, no game moves.
        """
        state, rewards = self._state, np.empty(len(self))
        with state.lock:
            moves = self._checked_actions(actions), piles_of(actions)
            before = self.take(slice(None)) if callable(state.options.reward) else None
            state.make_room(episodes.step_many(*state.games, state.pool, *moves, rewards))
            return rewards if before is None else self._custom_rewards(before)

    def play_out(
        self, choose: Callable[["GameBatch", Array], ArrayLike], max_steps: int = MAX_STEPS
    ) -> Array:
        """Play on, in place, until all games are over or have had `max_steps` more steps.

        `choose(playing, rows)` gets a batch of the games that go on and their int64 indices here,
        and returns an action for each. The result is int16 (n, longest): the actions, then -1.
        """
        rows = np.flatnonzero(~self.over)
        taken: list[Array] = []
        playing = self.take(rows)
        while len(rows) and len(taken) < max_steps:
            playing.step(actions := choose(playing, rows.copy()))
            taken.append(np.full(len(self), -1, np.int16))
            taken[-1][rows] = actions
            if (over := playing.over).any():
                self.put(rows[over], playing.take(over))
                rows, playing = rows[~over], playing.take(~over)
        self.put(rows, playing)
        return np.array(taken, np.int16).reshape(len(taken), len(self)).T

    def children(self) -> "Branches":
        """Every legal action of every game, in the order of games and then of actions."""
        with self._state.lock:
            parents, actions = np.divmod(np.flatnonzero(self.masks()), N_ACTIONS)
            games = self.take(parents)
        return Branches(parents, actions, games, games.step(actions))

    def take(self, rows: Rows) -> "GameBatch":
        """An independent copy of these games, with their histories. Repeats are allowed."""
        with self._state.lock:
            return GameBatch._of(self._state.take(self._rows(rows)))

    def put(self, rows: Rows, games: "GameBatch") -> None:
        """Overwrite these games with copies of as many others, which have the same rules."""
        chosen, other = self._rows(rows), self._copy_of(games)
        if len(chosen) != len(games):
            raise ValueError(f"cannot put {len(games)} games in {len(chosen)} rows")
        with self._state.lock:
            self._state.put(chosen, other)

    def with_options(self, **changes: Any) -> "GameBatch":
        """New games that start from these positions under other options, with no history."""
        if changes.keys() & {"free_cells", "ranks"}:
            raise ValueError("a game under way keeps its cells and ranks: give them to restart")
        old = self._copy_of(self)
        options = Options.from_keywords(vars(old.options) | changes)
        state = State(len(self), options, old.max_steps, None if "deals" in changes else old.pool)
        state.positions = old.positions
        state.reset(np.arange(len(self)), np.full(len(self), episodes.KEEP_POSITION))
        for name in ("deal", "n_cells", "ranks"):
            state.episodes[name] = old.episodes[name]
        return GameBatch._of(state)

    def restart(
        self,
        rows: Rows,
        *,
        deals: ArrayLike | None = None,
        boards: Sequence[Board] | None = None,
        free_cells: ArrayLike | None = None,
        ranks: ArrayLike | None = None,
    ) -> None:
        """Start these games anew: from `deals`, from `boards`, or else from deals that they draw.

        Numbers are one for all, or one for each. A game keeps its cells and ranks until it is
        given others.
        """
        state, chosen = self._state, self._rows(rows)
        requests, settings = np.full(len(chosen), episodes.DRAW), {}
        if deals is not None:
            requests = whole_numbers("a deal number", deals, 1, MAX_DEAL, len(chosen))
        if free_cells is not None:
            settings["n_cells"] = whole_numbers("free_cells", free_cells, 0, MAX_CELLS, len(chosen))
        if ranks is not None:
            settings["ranks"] = whole_numbers("ranks", ranks, 1, N_RANKS, len(chosen))
        if boards is not None:
            positions, requests[:] = positions_of(boards), episodes.KEEP_POSITION
            if deals is not None or len(positions) != len(chosen):
                raise ValueError(f"restart takes {len(chosen)} boards here, and then no deals")
            if (settings.setdefault("n_cells", positions["n_cells"]) != positions["n_cells"]).any():
                raise ValueError(f"a board has other cells than free_cells={free_cells!r}")
        with state.lock:
            for name, values in settings.items():
                state.episodes[name][chosen] = values
            if boards is not None:
                state.positions.put(chosen, positions)
            state.reset(chosen, requests)

    def solve(
        self,
        max_nodes: int = DEFAULT_MAX_NODES,
        *,
        short: bool = False,
        beam_width: int | None = None,
    ) -> Solutions:
        """`fcgym.solve` for each game, bound by `take_back`, `supermoves` and `mask_repeats`.

        With a `beam_width` there is only a beam search, which finds short wins and proves nothing.
        """
        state = self._copy_of(self)
        options, roots = state.options, state.positions
        if options.mask_repeats and not options.autoplay:
            raise ValueError("the solver plays with autoplay, and so needs it for mask_repeats")
        n_seen = state.episodes["n_seen"][:, None]
        repeats = (state.seen * (np.arange(state.seen.shape[1]) < n_seen))[
            :, : n_seen.max(initial=0)
        ]
        limits, take_back = Limits(not options.supermoves, repeats.copy()), bool(options.take_back)
        if beam_width is None:
            return Solutions(
                roots, solve_positions(roots, take_back, max_nodes, short, None, limits)
            )
        width = whole_number("beam_width", beam_width, 1, _WIDEST_BEAM)
        return Solutions(roots, beam_positions(roots, take_back, width, limits))

    def why_illegal(self, index: int, action: int) -> str | None:
        """Why a game's mask leaves an action out, or None if it does not."""
        game, options = self.take([index]), self._state.options
        action = whole_number("an action", action, 0, N_ACTIONS - 1)
        position, board = game._state.positions, game.board(0)
        if game.masks()[0, action]:
            return None
        if not legal_masks(position, options.take_back, autoplay=False)[0, action]:
            return why_not_an_action(position, action, bool(options.take_back))
        if not legal_masks(position, options.take_back, options.autoplay)[0, action]:
            return STRAIGHT_HOME_AGAIN
        pile = board.pile_of(card := action // N_KINDS)
        if not options.supermoves and pile < N_COLUMNS and board.columns[pile][-1] != card:
            return "that moves several cards, and supermoves are off"
        if game.end_reasons[0] in (episodes.WON, episodes.ILLEGAL_ACTION):
            return "the game is over"
        return "that position has come up before, and mask_repeats is on"

    def _rows(self, rows: Rows) -> Array:
        size = len(self)
        if isinstance(rows, slice):
            return np.arange(*rows.indices(size))
        given = np.asarray(rows)
        if given.dtype == np.bool_ and given.shape == (size,):
            return np.flatnonzero(given)
        if given.ndim != 1 or (given.dtype.kind not in "iu" and len(given)):
            raise ValueError(
                f"expected indices or {size} booleans, not {given.dtype} of shape {given.shape}"
            )
        own = given.copy()
        if len(own) and not -size <= int(own.min()) <= int(own.max()) < size:
            wrong = own.max() if own.max() >= size else own.min()
            raise IndexError(f"there is no game {wrong} in a batch of {size}")
        return own.astype(np.int64, copy=False) % max(size, 1)

    def _checked_actions(self, actions: Any) -> Array:
        given, state = np.asarray(actions), self._state
        if given.shape != (len(self),) or (given.dtype.kind not in "iu" and len(given)):
            raise ValueError(
                f"expected {len(self)} integer actions, not {given.dtype} of shape {given.shape}"
            )
        checked = np.require(given, np.int64, ["C", "W"])
        refuse_illegal = state.options.illegal_action == "raise"
        index = episodes.first_refused(state.episodes, checked, refuse_illegal)
        if index >= 0:
            action, where = given[index].item(), f" in env {index}" * (len(self) > 1)
            raise IllegalMoveError(f"action {action}{where}: {self.why_illegal(index, action)}")
        return checked

    def _custom_rewards(self, before: "GameBatch") -> Array:
        reward: Any = self._state.options.reward
        return _checked_result("reward", reward, reward(before, self), (len(self),), np.float64)

    def _copy_of(self, games: object) -> State:
        """The state of a batch with these rules. A copy, so that no call needs two locks."""
        if not isinstance(games, GameBatch):
            raise TypeError(f"expected a GameBatch, not {type(games).__name__}")
        if _rules(games._state) != _rules(self._state):
            raise ValueError("these games were made with other options")
        with games._state.lock:
            return games._state.take(np.arange(len(games)))


class Branches(NamedTuple):
    """What `GameBatch.children` returns, with a row for each of m children."""

    parents: Array
    """int64 (m,): the game that each came from."""
    actions: Array
    """int64 (m,)"""
    games: GameBatch
    rewards: Array
    """float64 (m,)"""


def new_state(size: int, max_steps: int | None, options: dict[str, Any]) -> State:
    limit = None if max_steps in (None, -1) else whole_number("max_episode_steps", max_steps, 1)
    return State(size, Options.from_keywords({"illegal_action": "raise"} | options), limit)


def _rules(state: State) -> tuple[object, ...]:
    names = ("autoplay", "take_back", "supermoves", "mask_repeats", "illegal_action")
    progress = state.options.reward == "progress"
    return state.max_steps, progress, *(getattr(state.options, name) for name in names)


def _checked_result(
    what: str, function: object, result: Any, shape: tuple[int, ...], dtype: Any
) -> Array:
    """What a user's reward or observation returned, as an array of our own."""
    array, name = np.asarray(result), getattr(function, "__name__", type(function).__name__)
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise ValueError(
            f"the {what} {name} must return numbers of shape {shape}, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if not np.isfinite(array).all():
        raise ValueError(f"the {what} {name} returned a number that is not finite")
    return array.astype(dtype)
