"""A run folder: its description, its checkpoint and its best weights."""

import importlib.metadata
import platform
from pathlib import Path
from typing import Any

import torch

from fcgym.jobs import StorageError, check_same, dump_stamped, parse_stamped, write_atomically
from fcgym_agents import checkpoints
from fcgym_agents.checkpoints import BEST, RUN
from fcgym_agents.history import Curve, as_earlier, best_point
from fcgym_agents.networks.settings import upgraded
from fcgym_agents.training.config import Config
from fcgym_agents.training.config_files import as_yaml, checked, read_settings
from fcgym_agents.training.trainer import Trainer

CONFIG = "config.yaml"
CHECKPOINT = "checkpoint.safetensors"
_OPTIMISER = "optimiser."
_LIBRARIES = ("gymnasium", "numba", "numpy", "torch", "stable-baselines3", "sb3-contrib")
_MAY_CHANGE = {"threads", "device"}


def stored_settings(folder: Path) -> dict[str, Any]:
    stored = parse_stamped((folder / RUN).read_bytes(), "run", folder / RUN, "config")["config"]
    return checked(stored | {"network": upgraded(stored["network"])}, folder / RUN).model_dump()


def check_resumable(folder: Path, config: Config) -> None:
    def fixed(settings: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if key not in _MAY_CHANGE}

    stored = stored_settings(folder)
    anew = f"to go on from its best weights in a new run, use --start-from {folder}"
    if (folder / CONFIG).exists():
        edited = checked(read_settings(folder / CONFIG), folder / CONFIG).model_dump()
        masked = edited["network"]["masked_features"]
        if "card_beneath" not in stored["network"]["masked_features"]:  # see `upgraded`
            masked[:] = [name for name in masked if name != "card_beneath"]
        try:
            check_same(folder, stored, edited)
        except StorageError as error:
            raise StorageError(f"{CONFIG} has been edited: {error}. Undo that, or {anew}") from None
    check_same(folder, fixed(stored), fixed(config.model_dump()))
    has_best = (folder / BEST).exists()
    if not (folder / CHECKPOINT).exists() and has_best and checkpoints.load(folder)[1]["curve"]:
        raise StorageError(f"{folder} cannot be resumed, as it has no {CHECKPOINT}; {anew}")


class RunFolder:
    """A folder that this process holds."""

    def __init__(self, path: Path, config: Config, trainer: Trainer) -> None:
        self._path, self._config, self._trainer = path, config, trainer
        self.curve: Curve = []
        self._earlier: dict[str, Any] | None = None
        self._best: tuple[dict[str, torch.Tensor], dict[str, Any] | None] = {}, None
        """The weights, and their point of the curve."""

    def describe(self) -> None:
        """Write what is missing of the two descriptions. Neither is ever overwritten."""
        config = self._config
        if not (self._path / RUN).exists():
            versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
            versions["python"] = platform.python_version()
            content = {"env_id": config.env.id, "config": config.model_dump(), "versions": versions}
            write_atomically(self._path / RUN, dump_stamped("run", content, sealed=True).encode())
        if not (self._path / CONFIG).exists():
            write_atomically(self._path / CONFIG, as_yaml(config))

    def start_from(self, weights: Path) -> None:
        tensors, about = checkpoints.load(weights)
        checkpoints.fill(self._trainer.network, tensors, weights)
        self._earlier = as_earlier(about)

    def save(self) -> None:
        """The checkpoint goes last: a run killed in between repeats its last interval and both."""
        trainer, point = self._trainer, self.curve[-1] if self.curve else None
        tensors = checkpoints.network_tensors(trainer.network)
        best = self._best[1]
        if point is None or best is None or point["win_rate"] >= best["win_rate"]:
            self._best = {name: tensor.clone() for name, tensor in tensors.items()}, point
        about: dict[str, Any] = {
            "env_id": self._config.env.id,
            "config": self._config.model_dump(),
            "curve": self.curve,
            "earlier": self._earlier,
        }
        best_tensors, best = self._best
        checkpoints.save(self._path / BEST, best_tensors, about | {"steps": best and best["steps"]})
        for index, state in trainer.optimiser.state_dict()["state"].items():
            tensors |= {f"{_OPTIMISER}{index}.{name}": value for name, value in state.items()}
        about |= {"steps": point and point["steps"], "stage": trainer.curriculum.stage}
        checkpoints.save(self._path / CHECKPOINT, tensors, about)

    def restore(self) -> None:
        trainer, path = self._trainer, self._path / CHECKPOINT
        tensors, about = checkpoints.load(path)
        checkpoints.fill(trainer.network, tensors, path)
        states: dict[int, dict[str, torch.Tensor]] = {}
        for key in [key for key in tensors if key.startswith(_OPTIMISER)]:
            _, index, name = key.split(".")
            states.setdefault(int(index), {})[name] = tensors.pop(key)
        trainer.optimiser.load_state_dict(trainer.optimiser.state_dict() | {"state": states})
        trainer.curriculum.stage = about.get("stage", 0)
        self.curve, self._earlier = about["curve"], about.get("earlier")
        if (self._path / BEST).exists():
            best_tensors, about = checkpoints.load(self._path)
            self._best = best_tensors, best_point(about)
        else:
            self._best = tensors, self.curve[-1] if self.curve else None
            self.save()
