"""A user's `nn.Module` as an agent."""

from typing import Any

from torch import nn

from fcgym import GameBatch
from fcgym.evaluation.own_env.env import OwnEnv
from fcgym_agents.agents.from_weights import learned_agent
from fcgym_agents.agents.in_env import TRIAL_DEALS, first_observations, in_env
from fcgym_agents.agents.learned import Learned, Model
from fcgym_agents.networks.compiled import NotFiniteError
from fcgym_agents.networks.protocol import device_of
from fcgym_agents.networks.rng import IsolatedRngs


class NoNetworkError(ValueError):
    """A module's `forward` is not the one that fcgym calls."""


def network_agent(network: nn.Module, env: OwnEnv | None, **options: Any) -> Learned:
    """Make an agent of a network, and run it once so that one which cannot play is refused here."""
    if env is not None:
        options["take_back"] = True  # its env's masks decide
    agent = learned_agent(Model(network), **options)
    with IsolatedRngs(device_of(network)):  # it may draw random numbers
        if env is None:
            games = GameBatch.from_deals(TRIAL_DEALS)
            _try(agent, games.observe(agent.observation), games.masks())
            return agent
        _try(agent, *first_observations(env))
    return in_env(agent, env)  # type: ignore[no-any-return]


def _try(agent: Learned, observations: Any, masks: Any) -> None:
    try:
        agent.outputs(observations, masks)
    except NotFiniteError:
        raise
    except Exception as error:
        raise NoNetworkError(
            f"{type(agent.network).__name__} does not play as a network, whose "
            f"forward(observations, masks) returns logits and values ({type(error).__name__}: "
            f"{error}). Pass a function act(observations, masks) that returns its actions: "
            "load_agent(act, env=make_env)"
        ) from error
