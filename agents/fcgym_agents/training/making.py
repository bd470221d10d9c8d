"""Makes a run's parts and tries each once, so that a wrong one is named before it is written."""

import ctypes
import inspect
import sys
from pathlib import Path
from typing import Any

import torch
from torch import nn

from fcgym_agents import parts
from fcgym_agents.networks.building import build_network
from fcgym_agents.networks.protocol import device_named, infer
from fcgym_agents.training import streams
from fcgym_agents.training.config import Config
from fcgym_agents.training.curriculum import Curriculum
from fcgym_agents.training.registry import ALGORITHMS, our_trainer
from fcgym_agents.training.team import Team
from fcgym_agents.training.trainer import Trainer

_FIRST_TORCH_FOR_MPS = (2, 10)


def make_trainer(config: Config, run: Path | None = None, team: Team | None = None) -> Trainer:
    """It is not yet set up. `run` is the folder that the config was read from, if any."""
    team = team or Team()
    if config.threads:
        torch.set_num_threads(config.threads)
    _keep_freed_memory()
    made_as = _trainer_class(config, run)
    curriculum = Curriculum(config, run)
    network = _tried_network(config, curriculum, run, team)
    with parts.naming_faults(f"algorithm: cannot make {config.algorithm}"):
        trainer: Trainer = made_as(config, network, curriculum)
    return trainer


def set_up(trainer: Trainer, rank: int = 0, steps: int = 0) -> None:
    streams.seed_all(trainer, rank, steps)
    config = trainer.config
    with parts.naming_faults(f"algorithm {config.algorithm}: setup"):
        trainer.setup(**config.algorithm_args)


def _trainer_class(config: Config, run: Path | None) -> Any:
    name = config.algorithm
    if name in ALGORITHMS:
        made_as = our_trainer(name, config.network.kind)
    else:
        made_as = parts.subclass("algorithm", name, Trainer, "fcgym_agents.training.Trainer", run)
        made_as.check(config)
    try:
        inspect.signature(made_as.setup).bind(None, **config.algorithm_args)
    except TypeError as error:
        raise ValueError(f"algorithm_args do not fit the setup of {name}: {error}") from None
    return made_as


def _tried_network(
    config: Config, curriculum: Curriculum, run: Path | None, team: Team
) -> nn.Module:
    _check_mps(config)
    device = team.own_device(device_named(config.device))
    games = curriculum.new_games(3)
    torch.manual_seed(streams.derived_seed(config.seed, 0))
    section = dict(config.network)  # unlike model_dump, this keeps a class that was given
    network = build_network(section, games.observation_space, run).to(device)
    with parts.naming_faults(f"env.observation {config.env.observation}"):
        observations = games.observe()
    with parts.naming_faults(f"env.reward {config.env.reward}"):
        masks = games.masks()
        games.step(masks.argmax(axis=1))
    if config.network.kind != "mlp":
        with parts.naming_faults(f"network.kind {config.network.kind}"):
            infer(network.eval(), observations, masks)
    return network


def _check_mps(config: Config) -> None:
    needs_newer = config.device.startswith("mps") and config.network.kind == "graph"
    if needs_newer and tuple(map(int, torch.__version__.split(".")[:2])) < _FIRST_TORCH_FOR_MPS:
        raise ValueError(
            f"device 'mps' needs torch 2.10 or later for the graph network, not {torch.__version__}"
        )


def _keep_freed_memory() -> None:
    """glibc would hand each large tensor back to the system, to be paged in again at each step."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 1 << 25)
