"""GameBatch: many games at once, with no Gymnasium around them. Every env is written on it."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import cloudpickle
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from fcgym.arrays import Array
from fcgym.env import legality, snapshots
from fcgym.env.observations import Observation, check_observation, encoding_named, observation_space
from fcgym.env.options import MAX_STEPS, Options
from fcgym.env.state import InParts, State
from fcgym.errors import whole_number, whole_numbers
from fcgym.game.board import Board, board_at, positions_of
from fcgym.game.deals import Deals
from fcgym.game.rules import Rules
from fcgym.kernels import episodes
from fcgym.kernels.cards import N_CARDS, N_RANKS
from fcgym.kernels.dealing import MAX_DEAL
from fcgym.kernels.position import HOME, MAX_CELLS
from fcgym.kernels.rules import N_ACTIONS
from fcgym.solver.batch import DEFAULT_MAX_NODES, beam_positions, solve_positions
from fcgym.solver.solve import Solutions
from fcgym.usage import count_moves_in, open_blocks

Rows: TypeAlias = ArrayLike | range | slice
"""Indices, a slice, or a bool for each game."""

_KEY = np.dtype((np.void, N_CARDS + 1))
_WIDEST_BEAM = 65_536


class GameBatch:
    """n games under the same rules. Arrays that it returns are the caller's own.

    `GameBatch(n)` draws n deals, game i as an env with the seed `seed + i` would. The options are
    the env's, but an illegal action raises by default. Threads may share a batch: calls take turns.

    Raises:
        TypeError: for an unknown option.
        ValueError: for a wrong value or shape, in any call. No game changes then.
        IndexError: for a row that is not there.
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
            self.reseed(seed)
        self.restart(slice(None))

    @classmethod
    def from_deals(
        cls,
        deals: Iterable[int] | str | int,
        *,
        free_cells: ArrayLike = MAX_CELLS,
        ranks: ArrayLike = N_RANKS,
        seed: int | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> Self:
        """A game for each deal. `free_cells` and `ranks` are one for all, or one for each.

        `seed` is for the deals that later restarts draw.
        """
        if isinstance(deals, str | int | np.integer):
            deals = Deals.parse(deals)
        if not isinstance(deals, np.ndarray):
            deals = list(deals)
        numbers = np.atleast_1d(deals)
        if np.ndim(free_cells) == np.ndim(ranks) == 0:
            options |= {"free_cells": free_cells, "ranks": ranks}
        games = cls._unstarted(len(numbers), seed, max_episode_steps, options)
        games.restart(slice(None), deals=numbers, free_cells=free_cells, ranks=ranks)
        return games

    @classmethod
    def from_boards(
        cls,
        boards: Sequence[Board],
        *,
        seed: int | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> Self:
        """A game from each board, with that board's cells. Autoplay makes its moves at once."""
        games = cls._unstarted(len(positions_of(boards)), seed, max_episode_steps, options)
        games.restart(slice(None), boards=boards, free_cells=options.get("free_cells"))
        return games

    @classmethod
    def concatenate(cls, batches: Sequence["GameBatch"]) -> Self:
        """A copy of the games of one or more batches, which must have the same rules and reward.

        It has the `observation` and `deals` of the first, and warns if another has others.
        """
        if not len(batches):
            raise ValueError("concatenate needs at least one batch")
        parts = [batches[0]._copy_of(batch) for batch in batches]
        for part in parts[1:]:
            _check_joinable(parts[0], part)
        return cls._of(parts[0].joined(parts))

    @classmethod
    def _unstarted(
        cls, size: int, seed: int | None, max_steps: int | None, options: dict[str, Any]
    ) -> Self:
        games = cls._of(new_state(size, max_steps, options))
        if seed is not None:
            games.reseed(seed)
        return games

    @classmethod
    def _of(cls, state: State) -> Self:
        games = object.__new__(cls)
        games._state = state
        return games

    def __len__(self) -> int:
        return len(self._state)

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
    def rules(self) -> Rules:
        """The rules that all its games share. Each game has its own `free_cells` and `ranks`."""
        return self._state.rules

    @property
    def options(self) -> dict[str, Any]:
        """All its options as keywords, `max_episode_steps` among them."""
        return self._state.options.as_keywords() | {"max_episode_steps": self._state.max_steps}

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
        """bool (n,): all its cards are at home."""
        return np.asarray(self.end_reasons == episodes.WON)

    @property
    def truncated(self) -> Array:
        """bool (n,): it is not over, and has had `max_episode_steps` steps."""
        with self._state.lock:
            return np.asarray(self._field("truncated", bool) & ~self.over)

    @property
    def steps(self) -> Array:
        """int64 (n,): the steps that each game has had while it went on."""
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
        """int64 (n,): 0 to 52."""
        with self._state.lock:
            return np.asarray(np.bitwise_count(self._state.positions["home"]), np.int64)

    @property
    def boards(self) -> list[Board]:
        """Each game's position."""
        with self._state.lock:
            return [board_at(self._state.positions, row) for row in range(len(self))]

    def board(self, index: int) -> Board:
        """One game's position."""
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
        with self._state.lock:
            masks = legality.action_masks(self._state)
            if np.count_nonzero(self._state.episodes["end_reason"]):
                masks[:, 0] &= ~self.over
        return masks

    @property
    def observation_space(self) -> spaces.Space[Array]:
        """Of one game, in the batch's own `observation`."""
        return observation_space(self._state.options.observation)

    def observe(self, observation: Observation | None = None) -> Array:
        """(n, *space.shape) of the space's dtype, in any kind; by default the batch's own."""
        kind = self._state.options.observation if observation is None else observation
        check_observation(kind)
        with self._state.lock:
            if not callable(kind):
                return encoding_named(kind).of(self._state.positions)
            shape = (len(self), *(kind.space.shape or ()))
            observed = kind(GameBatch._of(self._state))
            return _checked("observation", kind, observed, shape, kind.space.dtype)

    def step(self, actions: ArrayLike, piles: ArrayLike | None = None) -> Array:
        """Make an action (n,) in each game, in place, and return float64 rewards (n,).

        Nothing restarts by itself. A game that is over ignores its action, and a truncated one
        ignores -1. A card takes the first empty cell or column, unless `piles` (n,) names another.

        Raises:
            IllegalMoveError: for an illegal action, if `illegal_action` is "raise". No game moves.
        """
        state = self._state
        with state.lock:
            legality.load_actions(state, actions)
            if piles is not None:
                state.episodes["pile"] = whole_numbers("a pile", piles, 0, HOME, len(state))
            self._step()
            return state.episodes["reward"].copy()

    def _step(self, in_parts: InParts | None = None) -> None:
        """Make the actions that are loaded, count them, and ask a user's reward."""
        state = self._state
        if open_blocks:
            count_moves_in(state.episodes["deal"][state.episodes["end_reason"] == episodes.PLAYING])
        reward = state.options.reward
        if isinstance(reward, str):
            state.step(in_parts)
            return
        before = state.take_all()
        state.step(in_parts)
        try:
            given = reward(GameBatch._of(before.take_all()), GameBatch._of(state))
            state.episodes["reward"] = _checked("reward", reward, given, (len(self),), np.float64)
        except BaseException:
            state.roll_back(before)
            raise

    def play_out(
        self, choose: Callable[["GameBatch", Array], ArrayLike], max_steps: int = MAX_STEPS
    ) -> Array:
        """Play on, in place, until all games are over, truncated or `max_steps` steps further.

        `choose(playing, rows)` gets a batch of the games that go on and their int64 indices here,
        and returns an action for each. The result is int16 (n, longest): the actions, then -1.
        """
        rows = np.flatnonzero(~self.over & ~self.truncated)
        playing = self.take(rows)
        taken: list[Array] = []
        while len(rows) and len(taken) < max_steps:
            actions = choose(playing, rows.copy())
            playing.step(actions)
            taken.append(np.full(len(self), episodes.NO_ACTION, np.int16))
            taken[-1][rows] = actions
            ended = playing.over | playing.truncated
            if ended.any():
                self.put(rows[ended], playing.take(ended))
                rows, playing = rows[~ended], playing.take(~ended)
        self.put(rows, playing)
        return np.array(taken, np.int16).reshape(len(taken), len(self)).T

    def children(self) -> "Branches":
        """Every legal action of every game, in the order of games and then of actions."""
        with self._state.lock:
            parents, actions = np.divmod(np.flatnonzero(self.masks()), N_ACTIONS)
            games = self.take(parents)
        return Branches(parents, actions, games, games.step(actions))

    def take(self, rows: Rows) -> "GameBatch":
        """An independent copy of these games, with their histories. Repeats are allowed.

        A copy goes on to draw the same deals as its original, until `reseed` parts them.
        """
        with self._state.lock:
            return GameBatch._of(self._state.take(self._rows(rows)))

    def put(self, rows: Rows, games: "GameBatch") -> None:
        """Overwrite these games with copies of as many others, which have the same rules.

        The rows keep this batch's reward, and their own streams of deals.
        """
        chosen = self._rows(rows)
        other = self._copy_of(games)
        if len(chosen) != len(games):
            raise ValueError(f"cannot put {len(games)} games in {len(chosen)} rows")
        with self._state.lock:
            self._state.put(chosen, other)

    def reseed(self, seed: int) -> None:
        """From now on, game i draws the deals that an env with the seed `seed + i` would."""
        first = whole_number("seed", seed, 0)
        with self._state.lock:
            for row in range(len(self)):
                self._state.seed(row, first + row)

    def with_options(self, **changes: Any) -> "GameBatch":
        """New games that start from these positions under other options, with no history.

        They keep their streams of deals. `max_episode_steps` may be among the changes.
        """
        if changes.keys() & {"free_cells", "ranks"}:
            raise ValueError("a game under way keeps its cells and ranks: give them to restart")
        old = self._copy_of(self)
        max_steps = _checked_limit(changes.pop("max_episode_steps", old.max_steps))
        options = Options.from_keywords(old.options.as_keywords() | changes)
        pool = None if "deals" in changes else old.pool
        state = State(len(self), options, max_steps, pool)
        state.positions = old.positions
        state.reset(np.arange(len(self)), np.full(len(self), episodes.KEEP_POSITION))
        for name in ("deal", "state", "ranks", "next_cells", "next_ranks"):
            state.episodes[name] = old.episodes[name]
        return GameBatch._of(state)

    def state_dict(self) -> dict[str, Array]:
        """The games with their histories and streams, as plain arrays. Options are not in it."""
        with self._state.lock:
            return snapshots.snapshot(self._state)

    def load_state_dict(self, arrays: Mapping[str, Array]) -> None:
        """Become the games of a `state_dict`, however many, under this batch's options."""
        state = self._state
        loaded = snapshots.restored(state, arrays)
        with state.lock:
            state.positions, state.episodes, state.seen = loaded.arrays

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
        state = self._state
        with state.lock:
            chosen = self._rows(rows)
            size = len(chosen)
            requests = np.full(size, episodes.DRAW)
            settings = {}
            if deals is not None:
                requests = whole_numbers("a deal number", deals, 1, MAX_DEAL, size)
            if free_cells is not None:
                settings["next_cells"] = whole_numbers("free_cells", free_cells, 0, MAX_CELLS, size)
            if ranks is not None:
                settings["next_ranks"] = whole_numbers("ranks", ranks, 1, N_RANKS, size)
            if boards is not None:
                positions = positions_of(boards)
                requests[:] = episodes.KEEP_POSITION
                if deals is not None or len(positions) != size:
                    raise ValueError(f"restart takes {size} boards here, and then no deals")
                settings.setdefault("next_cells", positions["n_cells"])
                if (settings["next_cells"] != positions["n_cells"]).any():
                    raise ValueError(f"a board has other cells than free_cells={free_cells!r}")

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
        """`fcgym.solve` for each game, under the batch's rules but with no time limit.

        With a `beam_width` there is only a beam search, which finds short wins and proves nothing.
        """
        state = self._copy_of(self)
        rules, roots = state.rules, state.positions
        if rules.mask_repeats and not rules.autoplay:
            raise ValueError("the solver plays with autoplay, and so needs it for mask_repeats")
        repeats = state.barred_hashes()
        if beam_width is None:
            return Solutions(roots, solve_positions(roots, rules, max_nodes, short, None, repeats))
        width = whole_number("beam_width", beam_width, 1, _WIDEST_BEAM)
        return Solutions(roots, beam_positions(roots, rules, width, repeats))

    def why_illegal(self, index: int, action: int) -> str | None:
        """Why a game's mask leaves an action out, or None if it does not."""
        return legality.why_illegal(self.take([index])._state, action)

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

    def _copy_of(self, games: object) -> State:
        """The state of a batch with these rules. A copy, so that no call needs two locks."""
        if not isinstance(games, GameBatch):
            raise TypeError(f"expected a GameBatch, not {type(games).__name__}")
        if _stepping(games._state) != _stepping(self._state):
            raise ValueError("these games were made with other options")
        with games._state.lock:
            return games._state.take_all()


class Branches(NamedTuple):
    """What `GameBatch.children` returns, with a row for each of m children."""

    parents: Array
    """int64 (m,): the game that each came from."""
    actions: Array
    """int64 (m,): the action that led to each."""
    games: GameBatch
    """The children, with their histories."""
    rewards: Array
    """float64 (m,): what each action earned."""


def new_state(size: int, max_steps: int | None, keywords: dict[str, Any]) -> State:
    options = Options.from_keywords({"illegal_action": "raise"} | keywords)
    return State(size, options, _checked_limit(max_steps))


def _checked_limit(max_steps: int | None) -> int | None:
    return None if max_steps in (None, -1) else whole_number("max_episode_steps", max_steps, 1)


def _stepping(state: State) -> tuple[object, ...]:
    """The options that each game carries with it."""
    options = state.options
    is_progress = options.reward == "progress"
    return state.max_steps, state.rules.switches, options.illegal_action, is_progress


def _check_joinable(first: State, other: State) -> None:
    if other.options is first.options:
        return
    if not _are_alike(first.options.reward, other.options.reward):
        raise ValueError("these games were made with other options: their rewards differ")
    if not _are_alike(first.options.observation, other.options.observation):
        warnings.warn("these batches differ in `observation`; the first's holds", stacklevel=3)
    if not np.array_equal(first.pool, other.pool):
        warnings.warn("these batches differ in `deals`; the first's hold", stacklevel=3)


def _are_alike(one: object, other: object) -> bool:
    """A copy of a batch has copies of its callable objects, which count as the same."""
    return one == other or bool(cloudpickle.dumps(one) == cloudpickle.dumps(other))


def _checked(what: str, function: object, result: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """What a user's reward or observation returned, as an array of our own."""
    array = np.asarray(result)
    name = getattr(function, "__name__", type(function).__name__)
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise ValueError(
            f"the {what} {name} must return numbers of shape {shape}, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if not np.isfinite(array).all():
        raise ValueError(f"the {what} {name} returned a number that is not finite")
    return array.astype(dtype)
