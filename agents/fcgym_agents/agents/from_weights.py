"""Agents from a network, in memory or on disk. Our graph network plays without torch."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from fcgym import GameBatch
from fcgym.jobs import StorageError
from fcgym.usage import uncounted
from fcgym_agents.agents.learned import CompiledModel, Learned, Model
from fcgym_agents.agents.policy import PolicyAgent
from fcgym_agents.agents.search import SearchAgent
from fcgym_agents.networks.compiled import CompiledNetwork
from fcgym_agents.networks.fixed_outputs import Outputs, are_alike, fixed_positions, outputs_of
from fcgym_agents.networks.settings import COMPILED_KINDS, shape_of
from fcgym_agents.storage import checkpoints, user_code
from fcgym_agents.storage.description import Description
from fcgym_agents.storage.history import history_of, record_of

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
    """Return the agent of a run's config, which avoids kinds of move that it never trained on.

    A search that the solver taught may still take back: it has learned to rank take-backs last.
    """
    env = config["env"]
    if config["network"]["kind"] == "mlp":
        if plays_by == "search":
            raise ValueError("search cannot use an MlpPolicy")
        from fcgym_agents.agents.sb3_model import SB3Model

        model = SB3Model(model.module())
    take_back = env["take_back"] or (plays_by == "search" and taught)
    agent = learned_agent(model, observation, env["mask_repeats"], take_back, plays_by, taught)
    agent.supermoves = env["supermoves"]
    return agent


def _folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _built(
    tensors: checkpoints.Tensors, description: Description, observation: Any, path: Path
) -> "nn.Module":
    from fcgym_agents.networks.building import build_network
    from fcgym_agents.networks.rng import IsolatedRngs
    from fcgym_agents.networks.scorer import MoveScorer

    space = GameBatch(0, observation=observation).observation_space
    with IsolatedRngs():  # initialising the weights draws random numbers
        network = build_network(description.config["network"], space, _folder_of(path))
    if isinstance(network, MoveScorer):
        network.value_reads_moves = description.value_reads_moves
    checkpoints.fill(network, tensors, path)
    return network.eval()


def stored_agent(
    path: Path,
    plays_by: str | None = None,
    source: str | None = None,
    is_shipped: bool = False,
    device: str = "cpu",
) -> Learned:
    """Load an agent from weights. By default it samples if validation did, and else is greedy."""
    description = checkpoints.describe(path)
    is_plain = description.config["network"]["kind"] in COMPILED_KINDS and not description.state
    tensors, description = checkpoints.load(path, as_numpy=is_plain and device == "cpu")
    config = description.config
    observation = user_code.observation(config["env"]["observation"], _folder_of(path))
    model: Model
    if all(isinstance(tensor, np.ndarray) for tensor in tensors.values()):
        model = _compiled_model(tensors, description, observation, path)
    else:
        from fcgym_agents.networks.protocol import device_named

        model = Model(_built(tensors, description, observation, path).to(device_named(device)))
    if plays_by is None:
        plays_by = "sample" if config["validation"]["agent"] == "sample" else "policy"

    agent = agent_of(config, model, observation, description.learns_distances, plays_by)
    check_outputs(agent, description, path)
    if description.outputs and description.outputs.differ_from_live_network:
        warnings.warn(
            f"the network of {path} gave other outputs in training than its weights alone give. "
            "To store an attribute such as a temperature, make it a buffer",
            stacklevel=1,
        )
    description = _with_latest_progress(description, path)
    origin = dataclasses.replace(
        record_of(description, plays_by), source=source, is_shipped=is_shipped
    )
    agent.describe(origin)
    agent.history = history_of(description)
    return agent


def fixed_outputs(agent: Learned, config: Mapping[str, Any]) -> Outputs:
    games = fixed_positions(config["env"])
    with uncounted():
        return outputs_of(agent.outputs_for(games), games.masks()) if len(games) else {}


def check_outputs(agent: Learned, description: Description, path: Path) -> None:
    """Raise a StorageError if the agent's outputs on the fixed positions are not as stored."""
    stored, config = description.outputs, description.config
    if stored and not are_alike(stored.numbers, fixed_outputs(agent, config)):
        raise StorageError(
            f"the network of {path} no longer computes what it did when it was saved: "
            f"{config['network']['kind']} or its observation {config['env']['observation']} has "
            "been edited or redefined, or had a hook then. Put that code back as it was"
        )


def _compiled_model(
    arrays: checkpoints.Tensors, description: Description, observation: str, path: Path
) -> CompiledModel:
    shape = shape_of(description.config["network"])
    try:
        compiled = CompiledNetwork(
            checkpoints.as_state_dict(arrays), shape, description.value_reads_moves
        )
    except (ValueError, KeyError) as error:
        raise StorageError(f"{path} is for a network of another shape: {error}") from None
    build = functools.partial(_built, arrays, description, observation, path)
    return CompiledModel(compiled, checkpoints.checksum(checkpoints.only_network(arrays)), build)


def _with_latest_progress(description: Description, path: Path) -> Description:
    """Take the curve and the costs from the run's checkpoint, which may be later than its best."""
    with contextlib.suppress(StorageError):
        latest = checkpoints.describe(_folder_of(path) / checkpoints.CHECKPOINT)
        if latest.config == description.config and latest.spent.steps > description.spent.steps:
            return msgspec.structs.replace(description, curve=latest.curve, spent=latest.spent)
    return description
