"""The env: pure functions of one game, for `jit`, `vmap` and `scan`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import PartitionSpec
from jax.typing import ArrayLike

from fcgym.env.observations import decode, observation_space, observe
from fcgym.env.options import MAX_STEPS, EndReason, Options
from fcgym.env.tasks import ENV_ID, task_named
from fcgym.errors import one_of, whole_number
from fcgym.game.board import Board
from fcgym.game.deals import LISTED_SPLITS, Deals, checked_deal
from fcgym.jax import dealing, repeats, rules
from fcgym.jax.observations import OBSERVATIONS, compact
from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.rules import N_ACTIONS
from fcgym.solver.solvable import daily_deal
from fcgym.usage import EnvInUse, note_env

_Method = TypeVar("_Method", bound=Callable[..., Any])
_NO_STEP_LIMIT = 2**31 - 1
_LONGEST_HISTORY = 10_000
_PLAYING, _WON, _DEAD_END, _ONLY_REPEATS, _ILLEGAL_ACTION = map(np.int32, EndReason)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """One game's state, as an immutable pytree. Under `vmap`, each array gains a batch axis."""

    observation: Array
    """The observation, with the same shape, dtype and values as in the Gymnasium env."""
    legal_action_mask: Array
    """The action mask, as bool (260,). A game that is over allows action 0."""
    rewards: Array
    """The reward of the last step, as float32 (1,)."""
    terminated: Array
    """Whether the game has been won or lost, as a bool scalar."""
    truncated: Array
    """Whether the game has reached the time limit, as a bool scalar."""
    end_reason: Array
    """The game's `fcgym.env.EndReason`, as an int32 scalar."""
    deal: Array
    """The deal number modulo `2**31`, as an int32 scalar; 0 for a shuffle or a given board."""
    high: Array
    """The high part of the deal number, as an int32 scalar. The number is `high * 2**31 + deal`."""
    _step_count: Array
    _own_end_reason: Array
    """The end reason of `_position`. After `auto_reset`, `end_reason` is the previous game's."""
    _position: rules.Position
    _history: repeats.History | None
    env_id: str = dataclasses.field(default=ENV_ID, metadata={"static": True})
    """The id of the task. The field is static, and so is not a leaf of the pytree."""

    @property
    def won(self) -> Array:
        """Whether the game is won, as a bool scalar."""
        return self.end_reason == _WON

    @property
    def current_player(self) -> Array:
        """The player to move, for compatibility with Pgx: an int32 scalar that is always 0."""
        return jnp.zeros_like(self.deal)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed. A change to `current_player` is ignored."""
        changes.pop("current_player", None)
        return dataclasses.replace(self, **changes)


def explicit_mesh(array: Any) -> Any:
    """The array's mesh if it has explicit axes, as one from `jax.make_mesh` does; else None."""
    mesh = jax.typeof(array).sharding.mesh
    return mesh if mesh.explicit_axes else None


def _on_any_mesh(method: _Method) -> _Method:
    """Let the compiler choose shardings, which explicit axes would demand for each gather."""

    @functools.wraps(method)
    def chosen(env: "FreeCell", *arguments: Any, **keywords: Any) -> Any:
        arrays = [
            each for each in jax.tree.leaves((arguments, keywords)) if isinstance(each, Array)
        ]
        mesh = next((mesh for mesh in map(explicit_mesh, arrays) if mesh is not None), None)
        if mesh is None:
            return method(env, *arguments, **keywords)
        with jax.sharding.use_abstract_mesh(mesh):
            call = jax.sharding.auto_axes(
                lambda a, k: method(env, *a, **k), out_sharding=PartitionSpec()
            )
            return call(arguments, keywords)

    return cast(_Method, chosen)


class FreeCell:
    """The FreeCell env as pure functions of one game's `State`, for `jit`, `vmap` and `scan`.

    The same deal and actions give the same results as in the Gymnasium env. The time limit sets
    only `truncated`; for Pgx's conventions, use `make`.

    Args:
        id: the id of the task whose options are the defaults.
        max_episode_steps: the step at which a game is truncated; None or -1 for no limit.
        **options: the options of `fcgym.env.FreeCellEnv`, which override the task's.

    Raises:
        ValueError: for an option that is not supported under `jit`: `solvable_only`, the "grid"
            observation, a function as the reward or observation, `illegal_action="raise"`, or
            `mask_repeats` without a time limit of at most 10,000 steps.
    """

    num_actions = N_ACTIONS
    """The number of actions, 260."""
    num_players = 1
    """The number of players, for compatibility with Pgx."""

    def __init__(
        self,
        id: str = ENV_ID,
        *,
        max_episode_steps: int | None = MAX_STEPS,
        **options: Any,
    ) -> None:
        if options.get("solvable_only"):
            raise ValueError("solvable_only cannot be had under jit: list the winnable `deals`")
        task = task_named(id)
        self.id = task.id
        """The id of the task, such as "FreeCell-v0"."""
        self.version = task.id.rpartition("-")[2]
        """The version suffix of the id, such as "v0"."""
        self._options = Options.from_keywords(dict(task.options) | options)
        self._rules = self._options.rules
        for name, possible in (
            ("observation", tuple(OBSERVATIONS)),
            ("reward", ("progress", "sparse")),
            ("illegal_action", ("ignore", "terminate")),
        ):
            one_of(f"under jit, {name}", getattr(self._options, name), possible)
        limit = _NO_STEP_LIMIT if max_episode_steps in (None, -1) else max_episode_steps
        if self._rules.mask_repeats:
            name = "max_episode_steps under jit with mask_repeats"
            self._max_steps = whole_number(name, limit, 1, _LONGEST_HISTORY)
        else:
            self._max_steps = whole_number("max_episode_steps", limit, 1, _NO_STEP_LIMIT)
        self._observe = OBSERVATIONS[str(self._options.observation)]
        self.observation_shape = observation_space(self._options.observation).shape
        """The shape of one game's observation."""
        deals = self._options.deals
        deals = deals if isinstance(deals, str) else str(Deals.parse(deals))
        self._pool = self._new_pool(deals)
        self._in_use = EnvInUse(str(self._options.reward), deals, is_counted=False)

    def _new_pool(self, deals: str) -> dealing.Pool | dealing.ListedPool | None:
        if deals == "random":
            return None
        if deals == "daily":
            deals = str(daily_deal(free_cells=self._rules.free_cells, ranks=self._rules.ranks))
        if deals in LISTED_SPLITS:
            return dealing.ListedPool(Deals.parse(deals))
        return dealing.Pool(Deals.parse(deals))

    @_on_any_mesh
    def init(self, key: Array) -> State:
        """Return the initial state of a deal that the PRNG `key` draws from the option `deals`."""
        if self._pool is not None:
            return self.from_deal(*self._pool.draw(key))
        order = jax.random.permutation(key, jnp.asarray(rules.CARDS))
        return self._started(dealing.dealt(order, self._rules))

    @_on_any_mesh
    def from_deal(self, deal: ArrayLike, high: ArrayLike = 0) -> State:
        """Return the initial state of the deal with the number `high * 2**31 + deal`.

        A Python int may give the whole number as `deal`.
        """
        if isinstance(deal, int | np.integer) and isinstance(high, int | np.integer):
            high, deal = divmod(checked_deal(int(high) * dealing.BLOCK + int(deal)), dealing.BLOCK)
        number = _whole_numbers("a deal", deal)
        if number.dtype.itemsize < 8:
            number = number.astype(jnp.uint32)
        low = (number & np.array(dealing.BLOCK - 1, number.dtype)).astype(jnp.int32)
        high = _whole_numbers("high", high).astype(jnp.int32) + (number >> 31).astype(jnp.int32)
        position = dealing.dealt(dealing.microsoft_order(low, high), self._rules)
        return self._started(position, low, high)

    def from_board(self, board: Board) -> State:
        """Return the initial state of a game that starts from `board`.

        Raises:
            ValueError: if the board and the env differ in their number of cells.
        """
        if board.free_cells != (n_cells := self._rules.free_cells):
            raise ValueError(f"the board has {board.free_cells} cells, but the env has {n_cells}")
        pile, place = jnp.asarray(observe(board, "compact").T, jnp.int32)
        return self._started(rules.arranged(pile, place, n_cells))

    def board(self, state: State, index: int | None = None) -> Board:
        """Return a state's position as a `Board`, on the host.

        For a batch of states, `index` selects the game.
        """
        position = jax.tree.map(lambda a: a if index is None else a[index], state._position)
        if position.pile.ndim != 1:
            raise ValueError("this is a batch of states: give the index of a game")
        return decode(np.asarray(compact(position)), self._rules.free_cells)

    def observe(self, state: State, player_id: ArrayLike | None = None) -> Array:
        """Return `state.observation`. `player_id` is ignored, and is for compatibility with Pgx."""
        return state.observation

    @_on_any_mesh
    def step(self, state: State, action: ArrayLike, key: Array | None = None) -> State:
        """Apply an action, and return the next state.

        A terminated or truncated game stays as it is, with no reward. An integer outside 0 to 259
        counts as an illegal action. `key` is ignored, and is for compatibility with Pgx.

        Raises:
            ValueError: if `action` does not have an integer dtype.
        """
        note_env(self._in_use)
        given = _whole_numbers("an action", action)
        # Widened before it is compared, and narrowed after, so that no number wraps around.
        given = given if given.dtype.itemsize >= 4 else given.astype(jnp.int32)
        known = jnp.clip(given, 0, N_ACTIONS - 1).astype(jnp.int32)
        is_live = ~(state.terminated | state.truncated)
        plays = is_live & (state._own_end_reason == _PLAYING)
        moves = plays & (given >= 0) & (given < N_ACTIONS) & state.legal_action_mask[known]
        after = rules.played(state._position, known, self._rules)
        position = either(moves, after, state._position)
        history = state._history and repeats.extended(state._history, position, moves)
        steps = state._step_count + is_live

        legal, reason = self._legal_actions(position, history)
        if self._options.illegal_action == "terminate":
            is_out = (plays & ~moves) | (state._own_end_reason == _ILLEGAL_ACTION)
            reason = jnp.where(is_out, _ILLEGAL_ACTION, reason)
        reward = (is_live & (reason == _WON)).astype(jnp.float32)
        if self._options.reward == "progress":
            reward += (position.home - state._position.home).sum().astype(jnp.float32) / N_CARDS
        return state.replace(
            observation=self._observe(position),
            legal_action_mask=_never_empty(legal, reason),
            rewards=reward[None],
            terminated=reason != _PLAYING,
            truncated=steps >= self._max_steps,
            end_reason=reason,
            _step_count=steps,
            _own_end_reason=jnp.copy(reason),
            _position=position,
            _history=history,
        )

    def _started(self, position: rules.Position, low: ArrayLike = 0, high: ArrayLike = 0) -> State:
        if self._options.observation == "cards":
            position = rules.with_beneath(position)
        if self._rules.autoplay:
            position = rules.autoplayed(position)
        history = None
        if self._rules.mask_repeats:
            history = repeats.new_history(position, self._max_steps)
        legal, reason = self._legal_actions(position, history)
        zero = 0 * reason  # under shard_map, a scan may not start from a constant
        state = State(
            observation=self._observe(position),
            legal_action_mask=_never_empty(legal, reason),
            rewards=zero.astype(jnp.float32)[None],
            terminated=zero > 0,
            truncated=zero > 0,
            end_reason=reason,
            deal=zero + low,
            high=zero + high,
            _step_count=zero,
            _own_end_reason=reason,
            _position=position,
            _history=history and history._replace(length=zero + 1),
            env_id=self.id,
        )
        # A buffer that two leaves share cannot be donated.
        separate: State = jax.tree.map(jnp.copy, state)
        return separate

    def _legal_actions(
        self, position: rules.Position, history: repeats.History | None
    ) -> tuple[Array, Array]:
        """The legal actions, as bits for each card, and the position's end reason."""
        allowed = legal = rules.legal_actions(position, self._rules)
        if history is not None:
            allowed &= ~repeats.repeats(position, history)
        reason = jnp.where(legal.max() > 0, _ONLY_REPEATS, _DEAD_END)
        reason = jnp.where(allowed.max() > 0, _PLAYING, reason)
        reason = jnp.where(position.home.sum() == N_CARDS, _WON, reason)
        return allowed, reason.astype(jnp.int32)


class _LikePgx(FreeCell):
    def step(self, state: State, action: ArrayLike, key: Array | None = None) -> State:
        after = super().step(state, action)
        is_over = after.terminated | after.truncated
        was_illegal = (after.end_reason == _ILLEGAL_ACTION) & ~state.terminated
        return after.replace(
            terminated=is_over,
            legal_action_mask=after.legal_action_mask | is_over,
            rewards=after.rewards - was_illegal,
        )


def make(id: str = ENV_ID, **options: Any) -> FreeCell:
    """Return a `FreeCell` env that follows Pgx's conventions, for code written for `pgx.make`.

    The arguments are those of `FreeCell`. The time limit also sets `terminated`, a finished game
    allows every action, and by default an illegal action ends the game with a reward of -1.
    """
    options.setdefault("illegal_action", "terminate")
    return _LikePgx(id, **options)


def _whole_numbers(what: str, values: ArrayLike) -> Array:
    array = jnp.asarray(values)
    if not jnp.issubdtype(array.dtype, jnp.integer):
        raise ValueError(f"{what} must be an integer, not {array.dtype}")
    return array


def _never_empty(mask: Array, reason: Array) -> Array:
    return rules.as_mask(jnp.where(reason == _PLAYING, mask, rules.CARDS == 0))


def either(condition: Array, one: Any, other: Any) -> Any:
    return jax.tree.map(functools.partial(jnp.where, condition), one, other)
