"""PPO on FreeCell-Mini-v0, compiled from the first deal to the last update. It needs optax.

python docs/examples/jax_ppo.py [STEPS]
"""

import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from fcgym.evaluation import evaluate
from fcgym.jax import FreeCell, State, auto_reset

TASK = "FreeCell-Mini-v0"
ENVS, ROLLOUT, MINIBATCH, WIDTH = 128, 16, 256, 32
LEARNING_RATE, GAMMA, LAMBDA, CLIP, VALUE_WEIGHT, ENTROPY_WEIGHT = 5e-3, 0.99, 0.8, 0.2, 0.5, 0.01
Weights = list[tuple[Array, Array]]


def new_weights(key: Array) -> Weights:
    shapes = [(32, WIDTH), (WIDTH, WIDTH), (WIDTH, 5), (WIDTH, WIDTH), (WIDTH, 1)]
    keys = jax.random.split(key, len(shapes))
    matrices = map(jax.nn.initializers.lecun_normal(), keys, shapes)
    return [(matrix, jnp.zeros(matrix.shape[1])) for matrix in matrices]


def network(weights: Weights, observations: Array, masks: Array) -> tuple[Array, Array]:
    """One small network serves all 52 cards, and scores each card's five actions."""

    def layer(number: int, inputs: Array) -> Array:
        return inputs @ weights[number][0] + weights[number][1]

    cards = jax.nn.relu(layer(0, observations))
    logits = layer(2, jax.nn.relu(layer(1, cards))).reshape(masks.shape)
    values = layer(4, jax.nn.relu(layer(3, cards.mean(axis=1))))[:, 0]
    return jax.nn.log_softmax(jnp.where(masks, logits, -1e8)), values


def loss_of(weights: Weights, batch: tuple[Array, ...]) -> Array:
    observations, masks, actions, old_log_probs, advantages, returns = batch
    log_probs, values = network(weights, observations, masks)
    ratio = jnp.exp(log_probs[jnp.arange(MINIBATCH), actions] - old_log_probs)
    gains = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    policy_loss = -jnp.minimum(gains * ratio, gains * ratio.clip(1 - CLIP, 1 + CLIP)).mean()
    entropy = -(jnp.exp(log_probs) * log_probs).sum(axis=1).mean()
    return policy_loss + VALUE_WEIGHT * ((values - returns) ** 2).mean() - ENTROPY_WEIGHT * entropy


def train(weights: Weights, key: Array, steps: int) -> Weights:
    env, n_rounds = FreeCell(TASK), max(steps // (ENVS * ROLLOUT), 1)
    step = jax.vmap(auto_reset(env.step, env.init))
    schedule = optax.linear_schedule(LEARNING_RATE, 0, n_rounds * ENVS * ROLLOUT // MINIBATCH)
    optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(schedule))

    def one_round(carry: tuple[Any, State], key: Array) -> tuple[tuple[Any, State], None]:
        learner, state = carry

        def play(state: State, key: Array) -> tuple[State, tuple[Array, ...]]:
            seen, (for_actions, for_deals) = (
                (state.observation, state.legal_action_mask),
                jax.random.split(key),
            )
            log_probs, values = network(learner[0], *seen)
            actions = jax.random.categorical(for_actions, log_probs)
            state = step(state, actions, jax.random.split(for_deals, ENVS))
            # The time limit is no part of the game. The last value stands in for what it cut off.
            cut_off = state.truncated & ~state.terminated
            rewards = state.rewards[:, 0] + GAMMA * values * cut_off
            chosen = log_probs[jnp.arange(ENVS), actions]
            return state, (*seen, actions, chosen, values, rewards, state.terminated | cut_off)

        def look_back(later: tuple[Array, Array], now: tuple[Array, ...]) -> Any:
            (next_values, next_advantages), (values, rewards, ends) = later, now
            future = next_values + LAMBDA * next_advantages
            advantages = rewards + GAMMA * ~ends * future - values
            return (values, advantages), advantages

        def learn(learner: Any, rows: Array) -> tuple[Any, None]:
            gradient = jax.grad(loss_of)(learner[0], tuple(part[rows] for part in batch))
            updates, moments = optimiser.update(gradient, learner[1])
            return (optax.apply_updates(learner[0], updates), moments), None

        for_play, for_order = jax.random.split(key)
        state, rollout = jax.lax.scan(play, state, jax.random.split(for_play, ROLLOUT))
        last = network(learner[0], state.observation, state.legal_action_mask)[1], jnp.zeros(ENVS)
        advantages = jax.lax.scan(look_back, last, rollout[4:], reverse=True)[1]
        parts = *rollout[:4], advantages, advantages + rollout[4]
        batch = [part.reshape(-1, *part.shape[2:]) for part in parts]
        order = jax.random.permutation(for_order, ENVS * ROLLOUT).reshape(-1, MINIBATCH)
        return (jax.lax.scan(learn, learner, order)[0], state), None

    for_deals, for_rounds = jax.random.split(key)
    start = (
        (weights, optimiser.init(weights)),
        jax.vmap(env.init)(jax.random.split(for_deals, ENVS)),
    )
    ((weights, _), _), _ = jax.lax.scan(one_round, start, jax.random.split(for_rounds, n_rounds))
    return weights


class Agent:
    def __init__(self, weights: Weights) -> None:
        self._best = jax.jit(lambda *seen: network(weights, *seen)[0].argmax(axis=1))

    def act(self, observations: Any, masks: Any) -> Any:
        """Padded, since each new size of batch would be compiled anew."""
        rows = np.resize(np.arange(len(masks)), 500 if len(masks) > 50 else 50)
        return np.asarray(self._best(observations[rows], masks[rows]))[: len(masks)]


def win_rate(weights: Weights) -> float:
    result = evaluate({"ppo": Agent(weights)}, "32001-32500", env=TASK, explain=False)
    return float(result.summary["agents"]["ppo"]["win_rate"])


if __name__ == "__main__":
    first, n_steps = new_weights(jax.random.key(0)), int(sys.argv[1]) if sys.argv[1:] else 300_000
    print(f"before: {win_rate(first):.1%}")
    trained = jax.jit(train, static_argnums=2)(first, jax.random.key(1), n_steps)
    print(f"after: {win_rate(trained):.1%}")
