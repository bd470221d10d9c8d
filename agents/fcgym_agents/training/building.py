"""Builds a run's parts and tries each once, so that a fault is reported before any file exists."""

import inspect
from pathlib import Path
from typing import Any

from torch import nn

from fcgym_agents.networks.building import build_network
from fcgym_agents.networks.protocol import device_named, infer
from fcgym_agents.networks.rng import seed_rngs
from fcgym_agents.storage import user_code
from fcgym_agents.training.algorithms import our_trainer
from fcgym_agents.training.config import ALGORITHMS, Config, unquoted
from fcgym_agents.training.curriculum import Curriculum
from fcgym_agents.training.distributed import ProcessGroup
from fcgym_agents.training.snapshot import derived_seed, seed_all
from fcgym_agents.training.trainer import Trainer


def make_trainer(
    config: Config, run: Path | None = None, group: ProcessGroup | None = None
) -> Trainer:
    """Build a trainer, without calling `setup`. `run` is the folder of the config, if any."""
    made_as = _trainer_class(config, run)
    curriculum = Curriculum(config, run)
    network = _tried_network(config, curriculum, run, group or ProcessGroup())
    with user_code.naming_faults(f"algorithm: cannot make {config.algorithm}"):
        trainer: Trainer = made_as(config, network, curriculum)
    return trainer


def set_up(trainer: Trainer, rank: int = 0, steps: int = 0) -> None:
    seed_all(trainer, rank, steps)
    arguments = _arguments_for(trainer)
    try:
        with user_code.naming_faults(f"algorithm {trainer.config.algorithm}: setup"):
            trainer.setup(**arguments)
    except ValueError as error:
        for name, value in arguments.items():
            if isinstance(value, str):
                error.add_note(f"algorithm_args.{name} is the text {value!r:.40}")
        raise


def _arguments_for(trainer: Trainer) -> dict[str, Any]:
    """Return `algorithm_args`, with quoted numbers converted unless `setup` takes text there."""
    parameters = inspect.signature(trainer.setup).parameters

    def takes_text(name: str) -> bool:
        own = parameters.get(name)
        return own is not None and (isinstance(own.default, str) or "str" in str(own.annotation))

    given = trainer.config.algorithm_args
    return {name: value if takes_text(name) else unquoted(value) for name, value in given.items()}


def _trainer_class(config: Config, run: Path | None) -> Any:
    name = config.algorithm
    if name in ALGORITHMS:
        made_as = our_trainer(name)
    else:
        made_as = user_code.subclass(
            "algorithm", name, Trainer, "fcgym_agents.training.Trainer", run
        )
    made_as.check(config)
    try:
        inspect.signature(made_as.setup).bind(None, **config.algorithm_args)
    except TypeError as error:
        raise ValueError(f"algorithm_args do not fit the setup of {name}: {error}") from None
    return made_as


def _tried_network(
    config: Config, curriculum: Curriculum, run: Path | None, group: ProcessGroup
) -> nn.Module:
    device = group.own_device(device_named(config.device), is_chosen=":" in config.device)
    games = curriculum.new_games(3)
    seed_rngs(derived_seed(config.seed, 0), device)
    section = dict(config.network)  # unlike model_dump, this keeps a class that was given
    network = build_network(section, games.observation_space, run).to(device)
    with user_code.naming_faults(f"env.observation {config.env.observation}"):
        observations = games.observe()
    with user_code.naming_faults(f"env.reward {config.env.reward}"):
        masks = games.masks()
        games.step(masks.argmax(axis=1))
    if config.network.kind != "mlp":
        with user_code.naming_faults(f"network.kind {config.network.kind}"):
            infer(network.eval(), observations, masks)
    return network
