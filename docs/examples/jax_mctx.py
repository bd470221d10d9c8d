"""mctx's tree search over the true rules, against its own prior. It needs mctx.

    python docs/examples/jax_mctx.py [GAMES]

The prior and the value are rules of thumb. A network's would go in their place.
"""

import sys
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from fcgym.env import CARD_FEATURES
from fcgym.jax import FreeCell, State

SIMULATIONS, MOST_STEPS = 32, 60
env = FreeCell("FreeCell-Mini-v0", take_back=False, max_episode_steps=MOST_STEPS)


def evaluate(state: State) -> tuple[Array, Array]:
    """Return heuristic prior logits, which prefer building to parking, and a heuristic value."""
    card = dict(zip(CARD_FEATURES, jnp.moveaxis(state.observation, -1, 0), strict=True))
    by_kind = jnp.array([2.0, -1.0, -1.0, 1.0, 1.0])
    logits = (by_kind + (card["covers_lower"] - card["fitted"])[..., None]).reshape(-1, 260)
    disorder = (card["covers_lower"] * (1 - card["fitted"]) + 0.7 * card["in_cell"]).sum(axis=1)
    value = 1 + 0.1 * card["empty_columns"][:, 0] - 0.04 * disorder
    return jnp.where(state.legal_action_mask, logits, -1e8), value * ~state.terminated


def look_ahead(_: Any, _key: Array, actions: Array, state: State) -> tuple[Any, State]:
    state = jax.vmap(env.step)(state, actions)
    logits, value = evaluate(state)
    discount = 0.99 * ~state.terminated
    return mctx.RecurrentFnOutput(
        reward=state.rewards[:, 0], discount=discount, prior_logits=logits, value=value
    ), state


def by_prior(state: State, _key: Array) -> Array:
    return evaluate(state)[0].argmax(axis=1)


def by_search(state: State, key: Array) -> Array:
    logits, value = evaluate(state)
    root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
    found = mctx.gumbel_muzero_policy(
        None, key, root, look_ahead, SIMULATIONS, ~state.legal_action_mask, gumbel_scale=0.0
    )
    return jnp.asarray(found.action)


def win_rate(choose: Any, deals: Array) -> Array:
    def play(state: State, key: Array) -> tuple[State, None]:
        return jax.vmap(env.step)(state, choose(state, key)), None

    keys = jax.random.split(jax.random.key(0), MOST_STEPS)
    return jax.lax.scan(play, jax.vmap(env.from_deal)(deals), keys)[0].won.mean()


if __name__ == "__main__":
    validation = 32_001 + jnp.arange(int(sys.argv[1]) if sys.argv[1:] else 200)
    for name, player in (("prior", by_prior), ("search", by_search)):
        print(f"{name}: {jax.jit(win_rate, static_argnums=0)(player, validation):.1%}")
