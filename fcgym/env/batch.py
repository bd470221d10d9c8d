"""GameBatch: many games at once, without the Gymnasium API. Every env is built on it."""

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
"""A selection of games: indices, a slice, or a bool for each game."""

_KEY = np.dtype((np.void, N_CARDS + 1))
_WIDEST_BEAM = 65_536


class GameBatch:
    """A batch of n FreeCell games under the same rules, stepped together without the Gymnasium API.

    Methods that take `rows` accept indices, a slice, or a bool for each game. Returned arrays are
    copies, which the caller may change. Threads may share a batch: their calls run one at a time. A
    game's *history* is the set of earlier positions that `mask_repeats` forbids.

    Args:
        size: the number of games, n. Each starts from a deal drawn from the option `deals`.
        seed: game i draws the deals that an env with the seed `seed + i` would.
        max_episode_steps: the step at which a game is truncated. By default there is no limit.
        **options: the options of `FreeCellEnv`, but `illegal_action` is "raise" by default.

    Raises:
        TypeError: for an unknown option.
        ValueError: for a wrong value or shape, in any method. No game changes then.
        IndexError: for a row that is out of range, in any method.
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
        """Return a batch with one game for each deal number.

        Args:
            deals: deal numbers, a split's name, or text such as "5,9,100-200".
            free_cells: the number of cells, 0 to 4: one number for all games, or one for each.
            ranks: the number of ranks dealt, 1 to 13: one number for all games, or one for each.
            seed: seeds the deals that later calls of `restart` draw.
            max_episode_steps: the step at which a game is truncated. By default there is no limit.
            **options: as for `GameBatch`.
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
        """Return a batch with one game starting from each board.

        Each game has its board's number of cells. With autoplay on, safe cards go home at once. The
        keywords are those of `GameBatch`.
        """
        games = cls._unstarted(len(positions_of(boards)), seed, max_episode_steps, options)
        games.restart(slice(None), boards=boards, free_cells=options.get("free_cells"))
        return games

    @classmethod
    def concatenate(cls, batches: Sequence["GameBatch"]) -> Self:
        """Return a new batch with copies of the games of one or more batches, in order.

        The batches must have the same rules, reward, time limit and `illegal_action`. The result
        has the first batch's `observation` and `deals` options, with a warning if another's differ.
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
        """The rules that the games share. Each game has its own `free_cells` and `ranks`."""
        return self._state.rules

    @property
    def options(self) -> dict[str, Any]:
        """The batch's options as a dict of keywords, including `max_episode_steps`."""
        return self._state.options.as_keywords() | {"max_episode_steps": self._state.max_steps}

    @property
    def end_reasons(self) -> Array:
        """Each game's `fcgym.env.EndReason`, as int64 (n,). It is 0 until the game is over."""
        return self._field("end_reason")

    @property
    def over(self) -> Array:
        """Whether each game is won or lost, as bool (n,). A truncated game is not over."""
        return self._field("end_reason", bool)

    @property
    def won(self) -> Array:
        """Whether each game has all its cards on the foundations, as bool (n,)."""
        return np.asarray(self.end_reasons == episodes.WON)

    @property
    def truncated(self) -> Array:
        """Whether each game has reached `max_episode_steps` without being over, as bool (n,)."""
        with self._state.lock:
            return np.asarray(self._field("truncated", bool) & ~self.over)

    @property
    def steps(self) -> Array:
        """Each game's step count, as int64 (n,). The count stops when the game is over."""
        return self._field("steps")

    @property
    def deals(self) -> Array:
        """Each game's deal number, as int64 (n,); 0 for a random shuffle or a given board."""
        return self._field("deal")

    @property
    def ranks(self) -> Array:
        """The number of ranks that each game was dealt with, as int64 (n,)."""
        return self._field("ranks")

    @property
    def free_cells(self) -> Array:
        """The number of cells in each game, whether full or empty, as int64 (n,)."""
        with self._state.lock:
            return self._state.positions["n_cells"].astype(np.int64)

    @property
    def cards_home(self) -> Array:
        """The number of cards on each game's foundations, from 0 to 52, as int64 (n,)."""
        with self._state.lock:
            return np.asarray(np.bitwise_count(self._state.positions["home"]), np.int64)

    @property
    def boards(self) -> list[Board]:
        """Each game's current position, as a list of n boards."""
        with self._state.lock:
            return [board_at(self._state.positions, row) for row in range(len(self))]

    def board(self, index: int) -> Board:
        """Return the current position of the game at `index`."""
        with self._state.lock:
            return board_at(self._state.positions, range(len(self))[index])

    def keys(self) -> list[bytes]:
        """Return each game's `Board.key()`, for use in a transposition table.

        Positions that differ only in the order of their columns or cells have the same key.
        """
        with self._state.lock:
            positions = self._state.positions
            rows = np.column_stack([positions["under"], positions["n_cells"]])
        keys: Any = rows.view(_KEY).ravel().tolist()
        return list(keys)

    def masks(self) -> Array:
        """Return the action masks, as bool (n, 260). A game that is over has no legal action."""
        with self._state.lock:
            masks = legality.action_masks(self._state)
            if np.count_nonzero(self._state.episodes["end_reason"]):
                masks[:, 0] &= ~self.over
        return masks

    @property
    def observation_space(self) -> spaces.Space[Array]:
        """The space of one game's observation, under the batch's `observation` option."""
        return observation_space(self._state.options.observation)

    def observe(self, observation: Observation | None = None) -> Array:
        """Return the games' observations, with shape (n, *space.shape) and the space's dtype.

        Args:
            observation: "cards", "grid", "compact", "raw", or a callable with an attribute `space`
                that maps a batch to an array. By default the batch's `observation` option.
        """
        kind = self._state.options.observation if observation is None else observation
        check_observation(kind)
        with self._state.lock:
            if not callable(kind):
                return encoding_named(kind).of(self._state.positions)
            shape = (len(self), *(kind.space.shape or ()))
            observed = kind(GameBatch._of(self._state))
            return _checked("observation", kind, observed, shape, kind.space.dtype)

    def step(self, actions: ArrayLike, piles: ArrayLike | None = None) -> Array:
        """Apply one action to each game, in place, and return the rewards as float64 (n,).

        No game restarts automatically. A game that is over ignores its action. A truncated game
        plays on, unless its action is -1.

        Args:
            actions: integers (n,), from 0 to 259.
            piles: integers (n,) that choose the empty column (0-7) or empty cell (8-11) that a card
                moves to. By default, or if the pile is unsuitable, the card takes the first.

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
        """Apply the loaded actions, report them to `Usage`, and call a custom reward function."""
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
        """Play the games to their ends with a policy, in place, and return the actions taken.

        The result is int16 (n, longest), with each game's actions padded with -1.

        Args:
            choose: the policy. `choose(playing, rows)` gets a batch of the games that are neither
                over nor truncated, and their int64 indices in this batch. It returns an action for
                each of those games.
            max_steps: the most steps that this call makes in a game.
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
        """Return the result of every legal action in every game, leaving this batch unchanged.

        The children are ordered by game, and then by action.
        """
        with self._state.lock:
            parents, actions = np.divmod(np.flatnonzero(self.masks()), N_ACTIONS)
            games = self.take(parents)
        return Branches(parents, actions, games, games.step(actions))

    def take(self, rows: Rows) -> "GameBatch":
        """Return a new batch with independent copies of the games in `rows`, which may repeat.

        A copy includes the game's history and RNG state, so it draws the same future deals as its
        original until `reseed` is called.
        """
        with self._state.lock:
            return GameBatch._of(self._state.take(self._rows(rows)))

    def put(self, rows: Rows, games: "GameBatch") -> None:
        """Overwrite the games in `rows` with copies of `games`, one game for each row.

        The two batches must have the same rules. The rows keep this batch's reward, and their own
        RNG state for drawing deals.
        """
        chosen = self._rows(rows)
        other = self._copy_of(games)
        if len(chosen) != len(games):
            raise ValueError(f"cannot put {len(games)} games in {len(chosen)} rows")
        with self._state.lock:
            self._state.put(chosen, other)

    def reseed(self, seed: int) -> None:
        """Seed the drawing of future deals: game i draws as an env with the seed `seed + i`."""
        first = whole_number("seed", seed, 0)
        with self._state.lock:
            for row in range(len(self)):
                self._state.seed(row, first + row)

    def with_options(self, **changes: Any) -> "GameBatch":
        """Return a new batch that starts from the current positions under changed options.

        The new games have no history and a step count of 0, but keep their RNG state. `changes` may
        include `max_episode_steps`, but not `free_cells` or `ranks`.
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
        """Return the games as a dict of NumPy arrays, for `load_state_dict`.

        The dict includes each game's history and RNG state, but not the batch's options.
        """
        with self._state.lock:
            return snapshots.snapshot(self._state)

    def load_state_dict(self, arrays: Mapping[str, Array]) -> None:
        """Replace all games with those of a `state_dict`. The batch keeps its own options.

        The batch takes on the number of games that were saved.
        """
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
        """Start new games in `rows`, in place: from `deals`, from `boards`, or from drawn deals.

        `deals`, `free_cells` and `ranks` are each one number for all the rows, or one for each row.
        `boards` has a board for each row. A row keeps its number of cells and ranks through later
        restarts, until it is given others.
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
        """Run the solver on each game's position, and return a `Solution` for each game.

        The search is that of `fcgym.solve`, under the batch's rules. It ignores
        `max_episode_steps`.

        Args:
            max_nodes: the most positions to search for each game.
            short: spend more time to find wins of few decisions.
            beam_width: run only a beam search of this width, from 1 to 65,536. A beam search finds
                short wins, but never proves a game unsolvable.

        Raises:
            ValueError: if the batch has `mask_repeats` without `autoplay`.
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
        """Return the reason why `action` is illegal in the game at `index`, or None if legal."""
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
        """Copy the state of a batch with the same rules, so that no call holds two locks."""
        if not isinstance(games, GameBatch):
            raise TypeError(f"expected a GameBatch, not {type(games).__name__}")
        if _stepping(games._state) != _stepping(self._state):
            raise ValueError("these games were made with other options")
        with games._state.lock:
            return games._state.take_all()


class Branches(NamedTuple):
    """The result of `GameBatch.children`: a row for each of the m legal actions in a batch."""

    parents: Array
    """The index of the game that each child came from, as int64 (m,)."""
    actions: Array
    """The action that led to each child, as int64 (m,)."""
    games: GameBatch
    """The m games after those actions, with their histories."""
    rewards: Array
    """The reward of each action, as float64 (m,)."""


def new_state(size: int, max_steps: int | None, keywords: dict[str, Any]) -> State:
    options = Options.from_keywords({"illegal_action": "raise"} | keywords)
    return State(size, options, _checked_limit(max_steps))


def _checked_limit(max_steps: int | None) -> int | None:
    return None if max_steps in (None, -1) else whole_number("max_episode_steps", max_steps, 1)


def _stepping(state: State) -> tuple[object, ...]:
    """The options stored in each game's record, which must match for games to share a batch."""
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
    """Compare by pickle too, since a copied batch holds copies of its callable objects."""
    return one == other or bool(cloudpickle.dumps(one) == cloudpickle.dumps(other))


def _checked(what: str, function: object, result: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """Validate the result of a custom reward or observation, and return a copy."""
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
