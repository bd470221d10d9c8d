"""A run folder: its description, its checkpoint and its best weights."""

import importlib.metadata
import platform
from pathlib import Path

import torch
import yaml

from fcgym.env.options import ENV_ID
from fcgym.storage import check_same, read_stamped, write_atomically, write_stamped
from fcgym_agents import checkpoints
from fcgym_agents.history import Curve
from fcgym_agents.training.config import Config, load_config
from fcgym_agents.training.trainer import Trainer

RUN = "run.json"
CONFIG = "config.yaml"
CHECKPOINT = "checkpoint.safetensors"
_OPTIMISER = "optimiser."
_LIBRARIES = ("gymnasium", "numba", "numpy", "torch", "stable-baselines3", "sb3-contrib")


def begin(folder: Path, config: Config, resuming: bool) -> None:
    if resuming:
        check_same(folder, stored_config(folder).model_dump(), config.model_dump())
    else:
        versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        versions["python"] = platform.python_version()
        content = {"env_id": ENV_ID, "config": config.model_dump(), "versions": versions}
        write_stamped(folder / RUN, "run", content, sealed=True)
    write_atomically(folder / CONFIG, yaml.safe_dump(config.model_dump(), sort_keys=False).encode())


def stored_config(folder: Path) -> Config:
    return load_config(**read_stamped(folder / RUN, "run", "config")["config"])


def save(folder: Path, config: Config, trainer: Trainer, curve: Curve) -> None:
    """The checkpoint goes last: a run killed in between repeats its last stretch and both."""
    about = {"env_id": ENV_ID, "config": config.model_dump(), "curve": curve}
    tensors = checkpoints.network_tensors(trainer.network)
    rates = [point["win_rate"] for point in curve]
    is_best = not rates or rates[-1] == max(rates)
    best = tensors if is_best else checkpoints.load(folder)[0]
    checkpoints.save(folder / checkpoints.BEST, best, about)  # with the whole curve either way
    for index, state in trainer.optimiser.state_dict()["state"].items():
        tensors |= {f"{_OPTIMISER}{index}.{name}": value for name, value in state.items()}
    checkpoints.save(folder / CHECKPOINT, tensors, about)


def restore(folder: Path, trainer: Trainer) -> Curve:
    tensors, about = checkpoints.load(folder / CHECKPOINT)
    checkpoints.fill(trainer.network, tensors, folder / CHECKPOINT)
    states: dict[int, dict[str, torch.Tensor]] = {}
    for key, value in tensors.items():
        if key.startswith(_OPTIMISER):
            _, index, name = key.split(".")
            states.setdefault(int(index), {})[name] = value
    trainer.optimiser.load_state_dict(trainer.optimiser.state_dict() | {"state": states})
    curve: Curve = about["curve"]
    return curve
