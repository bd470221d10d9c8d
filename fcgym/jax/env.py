"""The env: pure functions of one game, for `jit`, `vmap` and `scan`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from fcgym.env.batch import GameBatch
from fcgym.env.observations import decode, observation_space, observe
from fcgym.env.options import MAX_STEPS, EndReason, Options
from fcgym.env.tasks import ENV_ID, task_named
from fcgym.errors import one_of, whole_number
from fcgym.game.board import Board
from fcgym.game.constants import N_ACTIONS, N_CARDS
from fcgym.game.deals import Deals, checked_deal
from fcgym.jax import dealing, rules
from fcgym.jax.observations import OBSERVATIONS, compact
from fcgym.jax.repeats import hash_of, repeats
from fcgym.solver.solvable import daily_deal

_NO_STEP_LIMIT = 2**31 - 1
_PLAYING, _WON, _DEAD_END, _ONLY_REPEATS, _ILLEGAL_ACTION = map(np.int32, EndReason)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    observation: Array
    legal_action_mask: Array
    """bool (260,). A game that is over allows action 0."""
    rewards: Array
    """float32 (1,)"""
    terminated: Array
    truncated: Array
    end_reason: Array
    """int32: an `fcgym.env.EndReason`."""
    deal: Array
    """int32: the deal's number, less `high * 2**31`; 0 for a shuffle or a given board."""
    high: Array
    _step_count: Array
    _position: rules.Position
    _seen: Array

    @property
    def won(self) -> Array:
        return self.end_reason == _WON

    @property
    def current_player(self) -> Array:
        return jnp.zeros_like(self.deal)

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)


class FreeCell:
    """It takes a task's id and the options of the Gymnasium env.

    A task whose deals must be winnable draws from `pool_size` that the solver wins beforehand.
    """

    num_actions, num_players = N_ACTIONS, 1

    def __init__(
        self,
        id: str = ENV_ID,
        *,
        max_episode_steps: int | None = MAX_STEPS,
        pool_size: int = 2000,
        **options: Any,
    ) -> None:
        if options.get("solvable_only"):
            raise ValueError("solvable_only cannot be had under jit: list the winnable `deals`")
        task = task_named(id)
        self.id, self._options = task.id, Options.from_keywords(dict(task.options) | options)
        for name, possible in (
            ("observation", tuple(OBSERVATIONS)),
            ("reward", ("progress", "sparse")),
            ("illegal_action", ("ignore", "terminate")),
        ):
            one_of(f"under jit, {name}", getattr(self._options, name), possible)
        limit = _NO_STEP_LIMIT if max_episode_steps in (None, -1) else max_episode_steps
        most = 10_000 if self._options.mask_repeats else _NO_STEP_LIMIT
        name = "max_episode_steps" + " under jit with mask_repeats" * self._options.mask_repeats
        self._max_steps = whole_number(name, limit, 1, most)
        self._pool_size = whole_number("pool_size", pool_size, 1, 10**7)
        self.observation_shape = observation_space(self._options.observation).shape
        if not self._options.solvable_only:
            _ = self._pool  # a bad list of deals is refused now

    @functools.cached_property
    def _pool(self) -> dealing.Pool | None:
        options, deals = self._options, self._options.deals
        if isinstance(deals, str) and deals == "random" and not options.solvable_only:
            return None
        if isinstance(deals, str) and deals == "daily":
            deals = daily_deal(free_cells=options.free_cells, ranks=options.ranks)
        if options.solvable_only:
            winnable: dict[str, Any] = vars(options) | {"deals": Deals.parse(deals)}
            deals = GameBatch(self._pool_size, seed=0, **winnable).deals.tolist()
        return dealing.Pool(Deals.parse(deals))

    def init(self, key: Array) -> State:
        """A game of a deal drawn from `deals`."""
        if self._pool is not None:
            return self.from_deal(*self._pool.draw(key))
        order = jax.random.permutation(key, jnp.asarray(rules.CARDS))
        return self._started(dealing.dealt(order, self._options))

    def from_deal(self, deal: ArrayLike, high: ArrayLike = 0) -> State:
        """Deal number `high * 2**31 + deal`. A Python int may be the whole number."""
        if isinstance(deal, int | np.integer) and isinstance(high, int | np.integer):
            high, deal = divmod(checked_deal(int(high) * dealing.BLOCK + int(deal)), dealing.BLOCK)
        word = jnp.asarray(deal).astype(jnp.uint32)
        low, high = (
            (word & 0x7FFFFFFF).astype(jnp.int32),
            (jnp.asarray(high) + (word >> 31)).astype(jnp.int32),
        )
        position = dealing.dealt(dealing.microsoft_order(low, high), self._options)
        return self._started(position).replace(deal=low, high=high)

    def from_board(self, board: Board) -> State:
        if board.free_cells != (n_cells := self._options.free_cells):
            raise ValueError(f"the board has {board.free_cells} cells, but the env has {n_cells}")
        pile, place = jnp.asarray(observe(board, "compact").T, jnp.int32)
        return self._started(rules.arranged(pile, place, n_cells))

    def board(self, state: State, index: int | None = None) -> Board:
        """A state's position, on the host; or that of one game in a batch of states."""
        position = jax.tree.map(lambda a: a if index is None else a[index], state._position)
        if position.pile.ndim != 1:
            raise ValueError("this is a batch of states: give the index of a game")
        return decode(np.asarray(compact(position)), self._options.free_cells)

    def step(self, state: State, action: ArrayLike, key: Array | None = None) -> State:
        """A finished game stays as it is, with no reward. `key` is Pgx's, and is not needed."""
        options, action = self._options, jnp.asarray(action, jnp.int32)
        is_live = ~(state.terminated | state.truncated)
        plays = is_live & (state.end_reason == _PLAYING)
        known = jnp.clip(action, 0, N_ACTIONS - 1)
        moves = plays & (known == action) & state.legal_action_mask[known]
        position = _either(moves, rules.played(state._position, known, options), state._position)
        steps, seen = state._step_count + is_live, state._seen
        if options.mask_repeats:
            seen = jnp.where(jnp.arange(seen.shape[1]) == steps, hash_of(position)[:, None], seen)

        mask, reason = self._prospects(position, seen)
        if options.illegal_action == "terminate":
            is_out = (plays & ~moves) | (state.end_reason == _ILLEGAL_ACTION)
            reason = jnp.where(is_out, _ILLEGAL_ACTION, reason)
        reward = (is_live & (reason == _WON)).astype(jnp.float32)
        if options.reward == "progress":
            reward += (position.home - state._position.home).sum().astype(jnp.float32) / N_CARDS
        return state.replace(
            observation=OBSERVATIONS[str(options.observation)](position),
            legal_action_mask=_never_empty(mask, reason),
            rewards=reward[None],
            terminated=reason != _PLAYING,
            truncated=steps >= self._max_steps,
            end_reason=reason,
            _step_count=steps,
            _position=position,
            _seen=seen,
        )

    def _started(self, position: rules.Position) -> State:
        options, zero, no = self._options, jnp.int32(0), jnp.bool_(False)
        position = rules.autoplayed(position) if options.autoplay else position
        seen = jnp.tile(hash_of(position)[:, None], (self._max_steps + 1) * options.mask_repeats)
        mask, reason = self._prospects(position, seen)
        observation = OBSERVATIONS[str(options.observation)](position)
        mask, rewards = _never_empty(mask, reason), jnp.zeros(1, jnp.float32)
        return State(observation, mask, rewards, no, no, reason, zero, zero, zero, position, seen)

    def _prospects(self, position: rules.Position, seen: Array) -> tuple[Array, Array]:
        """The legal actions, and why the game is over if it is."""
        mask = legal = rules.legal_actions(position, self._options)
        if self._options.mask_repeats:
            mask &= ~repeats(position, seen, self._options)
        reason = jnp.where(legal.max() > 0, _ONLY_REPEATS, _DEAD_END)
        reason = jnp.where(mask.max() > 0, _PLAYING, reason)
        reason = jnp.where(position.home.sum() == N_CARDS, _WON, reason)
        return mask, reason.astype(jnp.int32)


def _never_empty(mask: Array, reason: Array) -> Array:
    return rules.as_mask(jnp.where(reason == _PLAYING, mask, rules.CARDS == 0))


def _either(condition: Array, one: Any, other: Any) -> Any:
    return jax.tree.map(functools.partial(jnp.where, condition), one, other)


def auto_reset(
    step: Callable[..., State], init: Callable[[Array], State]
) -> Callable[[State, Array, Array], State]:
    """A `step(state, action, key)` that deals anew when a game ends.

    The new game's state keeps the old one's `rewards`, `terminated` and `truncated` for that step.
    """

    def step_or_deal(state: State, action: Array, key: Array) -> State:
        state = step(state.replace(terminated=jnp.bool_(False), truncated=jnp.bool_(False)), action)
        ends = {name: getattr(state, name) for name in ("rewards", "terminated", "truncated")}
        after: State = _either(state.terminated | state.truncated, init(key).replace(**ends), state)
        return after

    return step_or_deal
