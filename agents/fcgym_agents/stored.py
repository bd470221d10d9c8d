"""Agents from a run's config and its network, in memory or on disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import nn

from fcgym import GameBatch
from fcgym_agents import checkpoints, parts
from fcgym_agents.agents.policy import Learned, PolicyAgent
from fcgym_agents.agents.search import SearchAgent
from fcgym_agents.history import history_of
from fcgym_agents.networks.building import build_network
from fcgym_agents.networks.protocol import device_named
from fcgym_agents.networks.scorer import MoveScorer

TAUGHT = ("imitation", "dagger", "expert_iteration")
"""The algorithms that learn from the solver."""


def agent_of(
    config: Mapping[str, Any], network: nn.Module, observation: Any, searches: bool = False
) -> Learned:
    taught, is_mlp = config["algorithm"] in TAUGHT, config["network"]["kind"] == "mlp"
    agent: Learned
    if searches and is_mlp:
        raise ValueError("search cannot use an MlpPolicy")
    if searches:
        agent = SearchAgent(network, observation, taught)
    elif is_mlp:
        from fcgym_agents.agents.sb3 import SB3Agent

        agent = SB3Agent(network, observation)
    else:
        agent = PolicyAgent(network, observation, taught)
    if isinstance(agent, PolicyAgent):
        agent.mask_repeats = config["env"]["mask_repeats"]
    # It forgoes moves that it never practised. A taught search has learned to rank them last.
    agent.take_back = config["env"]["take_back"] or (searches and taught)
    return agent


def stored_agent(path: Path, searches: bool = False) -> Learned:
    tensors, about = checkpoints.load(path)
    config, run = about["config"], checkpoints.run_folder(path)
    observation = parts.observation(config["env"]["observation"], run)
    space = GameBatch(0, observation=observation).observation_space
    network = build_network(config["network"], space, run)
    if isinstance(network, MoveScorer):
        network.value_reads_moves = config["algorithm"] != "maskable_ppo"
    checkpoints.fill(network, tensors, path)
    agent = agent_of(config, network.to(device_named()).eval(), observation, searches)
    agent.history, agent.version = history_of(about), about["sha256"][:12]
    return agent
