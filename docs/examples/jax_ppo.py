"""A whole masked PPO in one file, in JAX, with our graph network. Copy it and change it.

    fcgym benchmark jax_ppo:train --track 1M --out jax_ppo

It plays all four of the benchmark's tasks. From one validation to the next, the dealing, playing
and learning are one compiled program. It needs optax, and no torch.

PPO: https://arxiv.org/abs/1707.06347. GAE: https://arxiv.org/abs/1506.02438.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.nn import relu

from fcgym import Card
from fcgym.env import (
    CARD_FEATURE_SCALES,
    CARD_FEATURES,
    FOUNDATION,
    N_ACTIONS,
    N_CARDS,
    N_KINDS,
    N_RANKS,
    N_SUITS,
    TO_MINOR_HOST,
)
from fcgym.evaluation import Run
from fcgym.jax import FreeCell, State, auto_reset

ENVS = 128
ROLLOUT = 16
MINIBATCH = 128
KEPT = 1024  # advantage filtering: how many of a rollout's steps are learned from
LAYERS = 3
LAMBDA = 0.6
CLIP = 0.2
VALUE_WEIGHT = 4.0
ENTROPY_WEIGHT = 0.02
VALIDATIONS = 5
RAW_RANKS = 5, 7, 9, 11, 13  # a stage for each

# The network. It is `GraphNetwork`, for one position, and its weights have the same names:
# "mixing" is the message-passing layers, "prospect" the pooled move features, and "judge" the
# value head.

Weights = dict[str, Array]
CARD_WIDTH, MESSAGE_WIDTH, MOVE_WIDTH, CONTEXT_WIDTH, POOLED_MOVE_WIDTH = 32, 8, 64, 32, 16
N_RELATIONS = 8
MOST_MOVES = 4 + 12 + 52 + 16  # legal at once: home, to a cell, to an empty column, to a host
MASKED = -1e8

# Tables of cards have a last row, NO_CARD, which stands for a relative that does not exist.
NO_CARD = N_CARDS
CARDS = range(N_CARDS)
NO_PAIR = NO_CARD, NO_CARD
HOSTS = np.array([Card(card).hosts or NO_PAIR for card in CARDS] + [NO_PAIR])
GUESTS = np.array([[c for c in CARDS if host in HOSTS[c]] or NO_PAIR for host in CARDS] + [NO_PAIR])
PREVIOUS = np.array([NO_CARD] * N_SUITS + [*CARDS[:-N_SUITS], NO_CARD])
FOLLOWING = np.array([*CARDS[N_SUITS:], NO_CARD] + [NO_CARD] * N_SUITS)
HOST_OF_ACTION = np.array([[NO_CARD] * TO_MINOR_HOST + [*HOSTS[card]] for card in CARDS]).ravel()


def new_weights(key: Array, n_features: int) -> Weights:
    """Initialise the weights as torch does. A matrix is (outputs, inputs)."""
    heard = N_RELATIONS * MESSAGE_WIDTH
    layers = {  # the outputs, the inputs, and whether it has a bias
        "embed": (CARD_WIDTH, n_features, True),
        "context": (CONTEXT_WIDTH, CARD_WIDTH, True),
        "move_cards": (MOVE_WIDTH, 6 * CARD_WIDTH, False),
        "move_context": (MOVE_WIDTH, CONTEXT_WIDTH, False),
        "move_deeper": (CONTEXT_WIDTH, MOVE_WIDTH, True),
        "score": (1, CONTEXT_WIDTH, False),
        "prospect": (POOLED_MOVE_WIDTH, CONTEXT_WIDTH, True),
        "judge.0": (CONTEXT_WIDTH, CONTEXT_WIDTH + POOLED_MOVE_WIDTH, True),
        "judge.2": (2, CONTEXT_WIDTH, True),
    }
    for i in range(LAYERS):
        layers[f"mixing.{i}.message"] = (heard, CARD_WIDTH, False)
        layers[f"mixing.{i}.own"] = (CARD_WIDTH, CARD_WIDTH, True)
        layers[f"mixing.{i}.heard"] = (CARD_WIDTH, heard, False)

    keys = iter(jax.random.split(key, 2 * len(layers) + 1))
    weights = {"move_kind": 0.3 * jax.random.normal(next(keys), (TO_MINOR_HOST + 1, MOVE_WIDTH))}
    for name, (outputs, inputs, has_bias) in layers.items():
        draw = partial(jax.random.uniform, minval=-(inputs**-0.5), maxval=inputs**-0.5)
        weights[f"{name}.weight"] = draw(next(keys), (outputs, inputs))
        if has_bias:
            weights[f"{name}.bias"] = draw(next(keys), (outputs,))
    return weights


def linear(weights: Weights, name: str, inputs: Array) -> Array:
    return inputs @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0.0)


def read(observation: Array) -> tuple[Array, Array]:
    """The cards' features, and what each lies on: a card, or from 52 on a place."""
    if observation.shape[1] == len(CARD_FEATURES):
        column = CARD_FEATURES.index("card_beneath")
        beneath = observation[:, column] * CARD_FEATURE_SCALES[column]
        return observation.at[:, column].set(0), beneath.astype(int)
    # In `raw`, the one-hot rank and suit of the card beneath add up to its number.
    numbers = np.array([*range(0, N_CARDS, N_SUITS), *range(N_SUITS), *range(N_CARDS, N_CARDS + 3)])
    return observation, (observation[:, N_RANKS + N_SUITS :] * numbers).sum(axis=1).astype(int)


def encode(weights: Weights, features: Array, under: Array, in_play: Array) -> Array:
    """Return a vector for each card (53, CARD_WIDTH), after the message-passing layers."""
    over = jnp.full_like(under, NO_CARD).at[under].set(jnp.arange(N_CARDS + 1))
    over = over.at[NO_CARD].set(NO_CARD)
    down, up = [under], [over]
    for _ in range(3):
        down.append(under[down[-1]])
        up.append(over[up[-1]])
    relations: list[Any] = [under, over, down[1:], up[1:], HOSTS.T, GUESTS.T, PREVIOUS, FOLLOWING]
    relatives = [jnp.atleast_2d(jnp.array(relation)) for relation in relations]  # each (n, 53)

    cards = relu(linear(weights, "embed", jnp.pad(features, ((0, 1), (0, 0)))))
    for i in range(LAYERS):
        messages = linear(weights, f"mixing.{i}.message", cards) * in_play[:, None]
        messages = messages.reshape(N_CARDS + 1, N_RELATIONS, MESSAGE_WIDTH)
        # Relations come in pairs of opposites: a card hears what its hosts tell their guests.
        heard = [messages[rows, kind ^ 1].sum(axis=0) for kind, rows in enumerate(relatives)]
        change = linear(weights, f"mixing.{i}.heard", jnp.concatenate(heard, axis=1))
        cards += relu(change + linear(weights, f"mixing.{i}.own", cards))
    return cards


def move_vectors(
    weights: Weights, cards: Array, context: Array, under: Array, actions: Array
) -> Array:
    """Embed each move from its card, the three beneath, its host and the card beneath that."""
    card, kind = jnp.divmod(actions, N_KINDS)
    host = jnp.asarray(HOST_OF_ACTION)[actions]
    first = under[card]
    second = under[first]
    involved = jnp.stack([card, host, first, second, under[second], under[host]], axis=1)
    hidden = linear(weights, "move_cards", cards[involved].reshape(len(actions), -1))
    hidden += linear(weights, "move_context", context)
    hidden += weights["move_kind"][kind.clip(max=TO_MINOR_HOST)]
    return relu(linear(weights, "move_deeper", relu(hidden)))


def network(weights: Weights, observation: Array, mask: Array) -> tuple[Array, Array]:
    """The logits (260,) and the value of one position."""
    features, beneath = read(observation)
    under = jnp.append(beneath.clip(max=NO_CARD), NO_CARD)
    can_move = mask.reshape(N_CARDS, N_KINDS).any(axis=1)
    in_play = jnp.append((beneath != FOUNDATION) | can_move, False)
    cards = encode(weights, features, under, in_play)
    context = relu(linear(weights, "context", (cards * in_play[:, None]).sum(axis=0) / 8))

    # Only the legal moves are scored. Shapes are fixed, so the list is padded with action 0.
    actions = jnp.flatnonzero(mask, size=MOST_MOVES)
    is_legal = jnp.arange(MOST_MOVES) < mask.sum()
    moves = move_vectors(weights, cards, context, under, actions)
    scores = jnp.where(is_legal, linear(weights, "score", moves)[:, 0], MASKED)
    logits = jnp.full(N_ACTIONS, MASKED).at[actions].max(scores)

    # Pool by the policy: a position is as good as the moves that would be played.
    probabilities = jax.nn.softmax(jax.lax.stop_gradient(scores))
    summary = jnp.concatenate([context, probabilities @ linear(weights, "prospect", moves)])
    value, _ = linear(weights, "judge.2", relu(linear(weights, "judge.0", summary)))
    return logits, value


def predict(weights: Weights, observations: Array, masks: Array) -> tuple[Array, Array]:
    """The log-probabilities (n, 260) and the values (n,) of many positions."""
    logits, values = jax.vmap(partial(network, weights))(observations, masks)
    return jax.nn.log_softmax(logits), values


# PPO.


class Steps(NamedTuple):
    observations: Array
    masks: Array
    actions: Array
    log_probs: Array
    values: Array
    rewards: Array
    ends: Array


class Learner(NamedTuple):
    weights: Weights
    optimiser_state: Any


def of_actions(log_probs: Array, actions: Array) -> Array:
    return log_probs[jnp.arange(len(actions)), actions]


def play(
    env: FreeCell, gamma: float, weights: Weights, games: State, key: Array
) -> tuple[State, Steps]:
    """One step in each game."""
    for_actions, for_deals = jax.random.split(key)
    observations, masks = games.observation, games.legal_action_mask
    log_probs, values = predict(weights, observations, masks)
    actions = jax.random.categorical(for_actions, log_probs)
    step = jax.vmap(auto_reset(env.step, env.init))
    games = step(games, actions, jax.random.split(for_deals, ENVS))
    # The time limit is no part of the game, so a truncated game bootstraps from its last value.
    cut_off = games.truncated & ~games.terminated
    rewards = games.rewards[:, 0] + gamma * values * cut_off
    ends = games.terminated | games.truncated
    chosen = of_actions(log_probs, actions)
    return games, Steps(observations, masks, actions, chosen, values, rewards, ends)


def advantages_of(steps: Steps, last_values: Array, gamma: float) -> Array:
    """Return the advantages, by generalised advantage estimation (GAE)."""

    def look_back(future: Array, step: Steps) -> tuple[Array, Array]:
        advantages = step.rewards + gamma * ~step.ends * future - step.values
        return step.values + LAMBDA * advantages, advantages

    _, advantages = jax.lax.scan(look_back, last_values, steps, reverse=True)
    return advantages


def loss_of(weights: Weights, steps: Steps, advantages: Array) -> Array:
    log_probs, values = predict(weights, steps.observations, steps.masks)
    ratio = jnp.exp(of_actions(log_probs, steps.actions) - steps.log_probs)
    gains = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    policy_loss = -jnp.minimum(gains * ratio, gains * ratio.clip(1 - CLIP, 1 + CLIP)).mean()
    value_loss = jnp.square(steps.values + advantages - values).mean()
    entropy = -(jnp.exp(log_probs) * log_probs).sum(axis=1).mean()
    return policy_loss + VALUE_WEIGHT * value_loss - ENTROPY_WEIGHT * entropy


def new_optimiser(learning_rate: float, n_updates: int) -> Any:
    """Muon for the hidden matrices, and Adam for the rest."""

    def muon_axes(array: Array) -> Any:
        is_matrix = array.ndim == 2 and min(array.shape) >= 16
        return optax.contrib.MuonDimensionNumbers() if is_matrix else None

    muon = optax.contrib.muon(
        optax.linear_schedule(learning_rate, 0, n_updates),
        weight_decay=0.03,
        consistent_rms=0.2,  # the size of Adam's updates, so that one learning rate serves both
        muon_weight_dimension_numbers=partial(jax.tree.map, muon_axes),
    )
    return optax.chain(optax.clip_by_global_norm(0.5), muon)


def learn(optimiser: Any, learner: Learner, steps: Steps, advantages: Array, key: Array) -> Learner:
    steps = Steps(*(jax.lax.collapse(part, 0, 2) for part in steps))
    advantages = advantages.ravel()

    def update(learner: Learner, rows: Array) -> tuple[Learner, None]:
        minibatch = Steps(*(part[rows] for part in steps))
        gradient = jax.grad(loss_of)(learner.weights, minibatch, advantages[rows])
        changes, state = optimiser.update(gradient, learner.optimiser_state, learner.weights)
        return Learner(optax.apply_updates(learner.weights, changes), state), None

    # Most moves change nothing, so learn only from the largest absolute advantages.
    _, kept = jax.lax.top_k(jnp.abs(advantages), KEPT)
    minibatches = jax.random.permutation(key, kept).reshape(-1, MINIBATCH)
    learner, _ = jax.lax.scan(update, learner, minibatches)
    return learner


@partial(jax.jit, static_argnames=["env", "gamma", "optimiser", "n_iterations"])
def train_stage(
    env: FreeCell, gamma: float, optimiser: Any, n_iterations: int, learner: Learner, key: Array
) -> Learner:
    """Deal new games, and run `n_iterations` iterations of playing and learning."""

    def iterate(carry: tuple[Learner, State], key: Array) -> tuple[tuple[Learner, State], None]:
        learner, games = carry
        for_play, for_order = jax.random.split(key)
        one_step = partial(play, env, gamma, learner.weights)
        games, steps = jax.lax.scan(one_step, games, jax.random.split(for_play, ROLLOUT))
        _, last_values = predict(learner.weights, games.observation, games.legal_action_mask)
        advantages = advantages_of(steps, last_values, gamma)
        return (learn(optimiser, learner, steps, advantages, for_order), games), None

    for_deals, for_iterations = jax.random.split(key)
    games = jax.vmap(env.init)(jax.random.split(for_deals, ENVS))
    keys = jax.random.split(for_iterations, n_iterations)
    (learner, _), _ = jax.lax.scan(iterate, (learner, games), keys)
    return learner


# The benchmark.


class Agent:
    """Plays greedily, except on Raw, where greedy play could loop for ever and so it samples."""

    take_back = False
    CHUNK = 32

    def __init__(self, weights: Weights, is_raw: bool) -> None:
        self.weights = weights
        self.samples = is_raw
        self.observation = "raw" if is_raw else "cards"
        self.mask_repeats = not is_raw

    def start(self, deals: Sequence[int]) -> None:
        self.rng = np.random.default_rng(list(deals))

    def act(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        # In chunks of one size, since each new size would be compiled anew.
        n_games = len(masks)
        n_chunks = math.ceil(n_games / self.CHUNK)
        chunks = np.resize(np.arange(n_games), (n_chunks, self.CHUNK))
        outputs = [jax.jit(predict)(self.weights, observations[c], masks[c]) for c in chunks]
        scores = np.concatenate([log_probs for log_probs, _ in outputs])[:n_games]
        if self.samples:
            scores += self.rng.gumbel(size=scores.shape)
        return np.asarray(scores.argmax(axis=1))


def train(run: Run, learning_rate: float = 4e-3) -> Agent:
    is_raw = run.task == "Raw"
    if is_raw:
        # Only a win is rewarded, and random play wins only small games. Moves may repeat, so a
        # short time limit and a steep discount keep the agent from going round in circles.
        options = run.env_options | {"max_episode_steps": 120}
        stages = [FreeCell(run.env_id, ranks=ranks, **options) for ranks in RAW_RANKS]
        gamma = 0.97
    else:
        stages = [FreeCell(run.env_id, **run.env_options)] * VALIDATIONS
        gamma = 0.997

    budget = run.steps or 1_000_000  # the open tracks set none
    n_iterations = budget // (len(stages) * ENVS * ROLLOUT)  # in each stage
    optimiser = new_optimiser(learning_rate, len(stages) * n_iterations * KEPT // MINIBATCH)
    for_weights, *keys = jax.random.split(jax.random.key(run.seed), 1 + len(stages))
    assert stages[0].observation_shape is not None
    weights = new_weights(for_weights, n_features=stages[0].observation_shape[1])
    learner = Learner(weights, optimiser.init(weights))
    for number, (env, key) in enumerate(zip(stages, keys, strict=True), start=1):
        learner = train_stage(env, gamma, optimiser, n_iterations, learner, key)
        agent = Agent(learner.weights, is_raw)
        # fcgym cannot count moves under jit, so this also declares them.
        run.validate(agent, number * n_iterations * ENVS * ROLLOUT)
    return agent
