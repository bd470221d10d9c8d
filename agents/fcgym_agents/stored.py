"""Agents from weights on disk."""

import zipfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from fcgym.env.observations import kind_of, observation_space
from fcgym.kernels.rules import N_ACTIONS
from fcgym.storage import StorageError
from fcgym_agents import checkpoints
from fcgym_agents.history import History
from fcgym_agents.network import CardNetwork, NetworkConfig, best_device
from fcgym_agents.policy import MaskablePPOAgent, PolicyAgent
from fcgym_agents.search import SearchAgent


def stored_policy(path: Path) -> PolicyAgent | MaskablePPOAgent:
    tensors, about = checkpoints.load(path)
    env, shape = about["config"]["env"], dict(about["config"]["network"])
    observation, mask_repeats = env["observation"], env["mask_repeats"]
    agent: PolicyAgent | MaskablePPOAgent
    network: torch.nn.Module
    if shape.pop("kind") == "mlp":
        from sb3_contrib.ppo_mask import MlpPolicy

        actions: gym.Space[Any] = gym.spaces.Discrete(N_ACTIONS)
        network = MlpPolicy(observation_space(observation), actions, lambda _: 0.0)
        agent = MaskablePPOAgent(network, observation, mask_repeats)
    else:
        shape["hidden_features"] = tuple(shape["hidden_features"])
        network = CardNetwork(NetworkConfig(**shape))
        agent = PolicyAgent(network, mask_repeats)
    checkpoints.fill(network, tensors, path)
    network.to(best_device()).eval()
    agent.take_back = env["take_back"]  # it forgoes moves that it never practised
    agent.history, agent.version = History(about["config"], about["curve"]), about["sha256"][:12]
    return agent


def stored_search(path: Path) -> SearchAgent:
    agent = stored_policy(path)
    if not isinstance(agent, PolicyAgent):
        raise StorageError(f"search needs the card network, but {path} holds an MlpPolicy")
    searcher = SearchAgent(agent.network)
    searcher.history, searcher.version = agent.history, agent.version
    return searcher


def zipped_policy(path: Path) -> MaskablePPOAgent:
    """Load an SB3 file. That runs any code that is pickled in it."""
    from sb3_contrib import MaskablePPO

    if not zipfile.is_zipfile(path):
        raise StorageError(f"{path} is damaged: it is not a zip file")
    try:
        model = MaskablePPO.load(path)
        observation = kind_of(np.empty(model.observation_space.shape or ()))
    except Exception as error:
        raise StorageError(f"{path} is not a MaskablePPO model for FreeCell-v0: {error}") from error
    agent = MaskablePPOAgent(model.policy, observation, getattr(model, "mask_repeats", False))
    agent.version = checkpoints.checksum(model.policy.state_dict())[:12]
    return agent
