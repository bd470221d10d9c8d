"""Gives an agent the env that its owner trained it in."""

import copy
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

from fcgym import GameBatch, Rules
from fcgym.arrays import Array
from fcgym.env import EndReason, FreeCellVectorEnv
from fcgym.evaluation import Planner
from fcgym.evaluation.own_env.env import OwnEnv, Turn, play_in
from fcgym.evaluation.own_env.referee import Dealer
from fcgym.usage import uncounted
from fcgym_agents.agents.learned import Learned

TRIAL_DEALS = range(1_000_001, 1_000_004)
_TRIAL_STEPS = 20


class FunctionAgent:
    """A function of observations and masks, as an agent."""

    def __init__(self, act: Callable[..., Any]) -> None:
        self.act = act


class _InEnv:
    """A proxy that gives a user's agent an env, without changing the agent."""

    def __init__(self, agent: Any, own_env: OwnEnv) -> None:
        self._agent = agent
        self.own_env = own_env
        self.act = agent.act

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._agent, name)


def in_env(agent: Any, own_env: OwnEnv) -> Any:
    """Return a copy of the agent, or a proxy for it, that plays in this env."""
    if isinstance(agent, Planner) and (own_env.wrappers or not isinstance(agent, Learned)):
        raise ValueError("a search plans from boards, and cannot play in an env with wrappers")
    if getattr(agent, "observation", None) == "text":
        raise ValueError("a text agent gets its prompts from the harness, and takes no env")
    own_env.check_copying()
    if not isinstance(agent, Learned):
        return _InEnv(agent, own_env)
    placed = copy.copy(agent)
    placed.own_env = own_env
    placed.observation = own_env.options["observation"]
    return placed


def refuse_blank_statistics(own_env: OwnEnv) -> OwnEnv:
    """Refuse an env whose normalisation statistics are empty, since its copies freeze them."""
    if own_env.has_blank_statistics:
        raise ValueError(
            "this env normalises observations, but has seen none yet. Pass the env that the "
            "agent was trained in, or one with its statistics loaded"
        )
    return own_env


def first_observations(own_env: OwnEnv) -> tuple[Any, Array]:
    """A batch of observations and of masks, to try a network on."""
    if not own_env.wrappers:
        games = GameBatch.from_deals(TRIAL_DEALS, observation=own_env.options["observation"])
        return games.observe(), games.masks()
    with uncounted(), own_env.opened(Dealer(TRIAL_DEALS, own_env.rules)) as copies:
        copies.reset()
        playing = [i for i, referee in enumerate(copies.referees) if referee.row is not None]
        observations, masks = copies.observe(playing)
        return own_env.batched(observations), masks


def masks_fit_actions(own_env: OwnEnv) -> bool:
    """Whether an env's masks allow only legal moves. A wrapper may have renumbered the actions."""
    _, masks = first_observations(own_env)
    if own_env.action_space != Discrete(masks.shape[1]):
        return False
    dealer, rng = Dealer(TRIAL_DEALS, own_env.rules, _TRIAL_STEPS), np.random.default_rng(0)

    def choose(turn: Turn) -> list[Any]:
        return list((rng.random(turn.masks.shape) * turn.masks).argmax(axis=1))

    with uncounted(), own_env.opened(dealer) as copies:
        play_in(copies, choose)
    return all(game.end_reason != EndReason.ILLEGAL_ACTION for game in dealer.games)


def single_env_of(envs: gym.vector.VectorEnv[Any, Any, Any]) -> gym.Env[Any, Any]:
    """One of the envs of a Gymnasium vector env that has no wrappers of its own."""
    if type(envs) is gym.vector.SyncVectorEnv:
        return envs.envs[0]
    if type(envs) is FreeCellVectorEnv:
        return env_with_options_of(envs)
    raise ValueError(
        f"a {type(envs).__name__} cannot be copied: pass one env with the same wrappers, "
        "or a function that makes one"
    )


def env_with_options_of(envs: Any) -> gym.Env[Any, Any]:
    """A single env like the games of one of our vector envs. The harness chooses its deals."""
    options = {name: getattr(envs, name) for name in ("observation", *Rules().as_options())}
    return gym.make("FreeCell-v0", disable_env_checker=True, **options)
