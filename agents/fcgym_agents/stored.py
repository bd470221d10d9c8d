"""Agents from a network, in memory or on disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import nn

from fcgym import GameBatch
from fcgym_agents import checkpoints, parts
from fcgym_agents.agents.policy import Learned, PolicyAgent
from fcgym_agents.agents.search import SearchAgent
from fcgym_agents.history import for_results, history_of
from fcgym_agents.networks.building import build_network
from fcgym_agents.networks.protocol import device_named
from fcgym_agents.networks.scorer import MoveScorer


def live_agent(
    network: nn.Module,
    observation: Any = "cards",
    mask_repeats: bool = True,
    take_back: bool = False,
    plays_by: str = "policy",
    taught: bool = False,
) -> Learned:
    """It shares the network, and so follows its training."""
    if plays_by not in ("policy", "sample", "search"):
        raise ValueError(f"plays_by must be 'policy', 'sample' or 'search', not {plays_by!r}")
    agent: Learned
    if plays_by == "search":
        agent = SearchAgent(network, observation, taught)
    else:
        agent = PolicyAgent(network, observation, taught)
        agent.mask_repeats = mask_repeats
        agent.samples = plays_by == "sample"
    agent.take_back = take_back
    return agent


def agent_of(
    config: Mapping[str, Any], network: nn.Module, observation: Any, taught: bool, plays_by: str
) -> Learned:
    """It forgoes moves that it never practised. A taught search has learned to rank them last."""
    env = config["env"]
    take_back = env["take_back"] or (plays_by == "search" and taught)
    if config["network"]["kind"] != "mlp":
        return live_agent(network, observation, env["mask_repeats"], take_back, plays_by, taught)
    if plays_by == "search":
        raise ValueError("search cannot use an MlpPolicy")
    from fcgym_agents.agents.sb3 import SB3Agent

    agent = SB3Agent(network, observation)
    agent.mask_repeats = env["mask_repeats"]
    agent.samples = plays_by == "sample"
    agent.take_back = take_back
    return agent


def stored_network(path: Path) -> tuple[nn.Module, Any, dict[str, Any]]:
    """The network, its observation and the file's description."""
    tensors, about = checkpoints.load(path)
    config = about["config"]
    run = checkpoints.run_folder(path)
    observation = parts.observation(config["env"]["observation"], run)
    space = GameBatch(0, observation=observation).observation_space
    network = build_network(config["network"], space, run)
    if isinstance(network, MoveScorer):
        network.value_reads_moves = about["value_reads_moves"]
    checkpoints.fill(network, tensors, path)
    return network, observation, about


def stored_agent(path: Path, plays_by: str | None = None) -> Learned:
    """By default it samples if it was validated so, and else plays its likeliest move."""
    network, observation, about = stored_network(path)
    config = about["config"]
    if plays_by is None:
        plays_by = "sample" if config["validation"]["agent"] == "sample" else "policy"
    network.to(device_named()).eval()
    agent = agent_of(config, network, observation, about["learns_distances"], plays_by)
    agent.history = history_of(about)
    agent.about = for_results(about, plays_by)
    agent.version = about["sha256"][:12]
    if plays_by == "sample":
        agent.version += " sampled"
    return agent
