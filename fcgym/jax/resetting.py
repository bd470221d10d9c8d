"""Automatic resets. On a CPU, a batch computes new deals only for the games that have ended."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap

from fcgym.jax.env import State, either, explicit_mesh

_ENDS = ("rewards", "terminated", "truncated", "end_reason")
_GAMES_PER_DEAL = 64
"""The batch size divided by this is the number of games dealt in each turn of the loop."""
_FEWEST_DEALS = 4
Init = Callable[[Array], State]
Redeal = Callable[[State, Array], State]


def auto_reset(
    step: Callable[..., State], init: Init, final_observation: bool = False
) -> Callable[[State, Array, Array], Any]:
    """Wrap a step function so that a game restarts in the same step that ends it.

    The result is a function `step(state, action, key)`, whose `key` draws the new deal. When a game
    ends, the returned state is the new game's, but with the ended game's `rewards`, `terminated`,
    `truncated`, `end_reason` and `won`.

    Args:
        step: a function of a state and an action, such as `env.step`.
        init: a function from a PRNG key to an initial state, such as `env.init`.
        final_observation: make the function return a pair: the state, and the observation before
            any restart, which is the one to bootstrap from.
    """

    def redeal(state: State, key: Array) -> State:
        ends = {name: getattr(state, name) for name in _ENDS}
        after: State = either(state.terminated | state.truncated, init(key).replace(**ends), state)
        return after

    sparing_redeal = _sparing(redeal)

    def step_or_deal(state: State, action: Array, key: Array) -> Any:
        goes_on = jnp.zeros_like(state.terminated)
        state = step(state.replace(terminated=goes_on, truncated=goes_on), action)
        after = sparing_redeal(state, key) if _can_spare(init, key) else redeal(state, key)
        return (after, state.observation) if final_observation else after

    return step_or_deal


def _can_spare(init: Init, key: Array) -> bool:
    """Whether a loop over only the ended games is both possible and worthwhile.

    An accelerator or a mesh's devices would wait at each turn of the loop. A custom vmap rule sees
    neither the tracers that `init` closes over nor axis names, whose use shows as an effect.
    """
    if jax.default_backend() != "cpu" or explicit_mesh(key) is not None:
        return False
    traced = jax.make_jaxpr(init)(key)
    return not traced.effects and not any(isinstance(c, jax.core.Tracer) for c in traced.consts)


def _sparing(redeal: Redeal) -> Redeal:
    """Wrap `redeal` so that, under any number of vmaps, it runs only on the ended games."""
    for_one = custom_vmap(redeal)
    for_many = custom_vmap(jax.jit(lambda states, keys: _redeal_ended(redeal, states, keys)))

    @for_one.def_vmap
    def as_a_batch(size: int, is_batched: Any, *arguments: Any) -> tuple[State, Any]:
        states = for_many(*_broadcast(size, is_batched, arguments))
        return states, jax.tree.map(lambda _: True, states)

    @for_many.def_vmap
    def as_one_batch(size: int, is_batched: Any, *arguments: Any) -> tuple[State, Any]:
        states, keys = _broadcast(size, is_batched, arguments)
        n_games = states.terminated.size
        joined = jax.tree.map(lambda a: a.reshape(n_games, *a.shape[2:]), (states, keys))
        states = jax.tree.map(lambda new, old: new.reshape(old.shape), for_many(*joined), states)
        return states, jax.tree.map(lambda _: True, states)

    # A custom vmap rule has no reverse-mode derivative, so differentiate the plain function.
    sparing = jax.custom_jvp(lambda state, key: for_one(state, key))
    sparing.defjvp(lambda primals, tangents: jax.jvp(redeal, primals, tangents))
    return sparing


def _broadcast(size: int, is_batched: Any, arguments: Any) -> Any:
    def with_axis(has_it: bool, array: Array) -> Array:
        return array if has_it else jnp.broadcast_to(array, (size, *array.shape))

    return jax.tree.map(with_axis, tuple(is_batched), tuple(arguments))


def _redeal_ended(redeal: Redeal, states: State, keys: Array) -> State:
    has_ended = states.terminated | states.truncated
    size, n_ended = len(has_ended), has_ended.sum()
    at_once = max(size // _GAMES_PER_DEAL, _FEWEST_DEALS)
    if size <= at_once:
        return jax.vmap(redeal)(states, keys)
    # Rows past the end pad the list, and writing to them does nothing.
    ended = jnp.flatnonzero(has_ended, size=size + at_once, fill_value=size)

    def deal_some(carry: tuple[State, Array]) -> tuple[State, Array]:
        states, n_dealt = carry
        rows = jax.lax.dynamic_slice(ended, (n_dealt,), (at_once,))
        some = jax.tree.map(lambda a: a[jnp.minimum(rows, size - 1)], (states, keys))
        dealt = jax.vmap(redeal)(*some)
        states = jax.tree.map(lambda old, new: old.at[rows].set(new, mode="drop"), states, dealt)
        return states, n_dealt + at_once

    # Under shard_map, a loop may not start from a constant.
    dealt: State
    dealt, _ = jax.lax.while_loop(
        lambda carry: carry[1] < n_ended, deal_some, (states, 0 * n_ended)
    )
    return dealt
