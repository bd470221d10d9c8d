"""Agents from a network, in memory or on disk. Our graph network plays without torch."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fcgym import GameBatch
from fcgym.jobs import StorageError
from fcgym_agents import checkpoints, plugins
from fcgym_agents.agents.learned import CompiledModel, Learned, Model
from fcgym_agents.agents.policy import PolicyAgent
from fcgym_agents.agents.search import SearchAgent
from fcgym_agents.history import history_of, record_of
from fcgym_agents.networks.compiled import CompiledNetwork
from fcgym_agents.networks.settings import shape_of

if TYPE_CHECKING:
    from torch import nn


def learned_agent(
    model: Model,
    observation: Any = "cards",
    mask_repeats: bool = True,
    take_back: bool = False,
    plays_by: str = "policy",
    taught: bool = False,
) -> Learned:
    if plays_by not in ("policy", "sample", "search"):
        raise ValueError(f"plays_by must be 'policy', 'sample' or 'search', not {plays_by!r}")
    agent: Learned
    if plays_by == "search":
        agent = SearchAgent(model, observation, taught)
    else:
        agent = PolicyAgent(model, observation, taught)
        agent.mask_repeats = mask_repeats
        agent.plays_by = plays_by
    agent.take_back = take_back
    return agent


def agent_of(
    config: Mapping[str, Any], model: Model, observation: Any, taught: bool, plays_by: str
) -> Learned:
    """It forgoes moves that it never practised. A taught search has learned to rank them last."""
    env = config["env"]
    if config["network"]["kind"] == "mlp":
        if plays_by == "search":
            raise ValueError("search cannot use an MlpPolicy")
        from fcgym_agents.agents.sb3 import SB3Model

        model = SB3Model(model.module())
    take_back = env["take_back"] or (plays_by == "search" and taught)
    agent = learned_agent(model, observation, env["mask_repeats"], take_back, plays_by, taught)
    agent.supermoves = env["supermoves"]
    return agent


def stored_network(path: Path) -> tuple["nn.Module", Any]:
    """The network and its observation."""
    tensors, about = checkpoints.load(path)
    observation = plugins.observation(about["config"]["env"]["observation"], _folder_of(path))
    return _built(tensors, about, observation, path), observation


def _folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _built(
    tensors: checkpoints.Tensors, about: Mapping[str, Any], observation: Any, path: Path
) -> "nn.Module":
    import torch

    from fcgym_agents.networks.building import build_network
    from fcgym_agents.networks.scorer import MoveScorer

    space = GameBatch(0, observation=observation).observation_space
    with torch.random.fork_rng([]):  # loading an agent leaves the caller's stream as it was
        network = build_network(about["config"]["network"], space, _folder_of(path))
    if isinstance(network, MoveScorer):
        network.value_reads_moves = about["value_reads_moves"]
    checkpoints.fill(network, tensors, path)
    return network.eval()


def stored_agent(path: Path, plays_by: str | None, source: str, is_shipped: bool) -> Learned:
    """By default it samples if it was validated so, and else plays its likeliest move."""
    about = checkpoints.description(path)
    is_graph = about["config"]["network"]["kind"] == "graph"
    is_compiled = is_graph and not about["state"]
    tensors, about = checkpoints.load(path, as_numpy=is_compiled)
    config = about["config"]
    observation = plugins.observation(config["env"]["observation"], _folder_of(path))
    model: Model
    if is_compiled:
        model = _compiled_model(tensors, about, observation, path)
    else:
        model = Model(_built(tensors, about, observation, path))
    if plays_by is None:
        plays_by = "sample" if config["validation"]["agent"] == "sample" else "policy"

    agent = agent_of(config, model, observation, about["learns_distances"], plays_by)
    about = _with_latest_progress(about, path)
    origin = dataclasses.replace(record_of(about, plays_by), source=source, is_shipped=is_shipped)
    agent.describe(origin)
    agent.history = history_of(about)
    return agent


def _compiled_model(
    arrays: checkpoints.Tensors, about: Mapping[str, Any], observation: str, path: Path
) -> CompiledModel:
    shape = shape_of(about["config"]["network"])
    try:
        compiled = CompiledNetwork(
            checkpoints.as_state_dict(arrays), shape, about["value_reads_moves"]
        )
    except (ValueError, KeyError):
        raise StorageError(f"the weights in {path} are for a network of another shape") from None
    build = functools.partial(_built, arrays, about, observation, path)
    return CompiledModel(compiled, checkpoints.checksum(checkpoints.only_network(arrays)), build)


def _with_latest_progress(about: dict[str, Any], path: Path) -> dict[str, Any]:
    """A run's checkpoint knows how far it went after its best weights."""
    with contextlib.suppress(StorageError):
        latest = checkpoints.description(_folder_of(path) / checkpoints.CHECKPOINT)
        if (
            latest["config"] == about["config"]
            and latest["spent"]["steps"] > about["spent"]["steps"]
        ):
            return about | {key: latest[key] for key in ("curve", "spent")}
    return about
