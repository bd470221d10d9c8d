"""The base class of training algorithms."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from fcgym.arrays import Array
from fcgym_agents.networks.compiled import NotFiniteError
from fcgym_agents.networks.protocol import (
    Output,
    device_of,
    in_precision,
    infer,
    run,
)
from fcgym_agents.training.config import Config
from fcgym_agents.training.curriculum import Curriculum
from fcgym_agents.training.optimiser import OPTIMISERS


class Trainer:
    """The base class of training algorithms, which `train` runs one iteration at a time.

    A subclass implements `iterate`, and usually `setup`, `state_dict` and `load_state_dict`. The
    training loop constructs the trainer, validates its network and logs its metrics. The loop also
    saves and restores the network, the optimiser, the curriculum and the RNG state.
    """

    learns_distances: ClassVar[bool] = False
    """Whether the algorithm trains the network's distances. If so, search ranks by distance."""
    teacher_checksum: str | None = None
    """The identity of an agent that the algorithm learns from, or None if there is no teacher.

    Set it in `setup`, to the teacher's `record.checksum` or to any name.
    """

    def __init__(self, config: Config, network: nn.Module, curriculum: Curriculum) -> None:
        self.config = config
        """The run's settings, as a `Config`."""
        self.network = network
        """The `nn.Module` that is trained, validated and saved."""
        self.curriculum = curriculum
        """The `Curriculum` that deals the training games."""
        rates = config.optimiser
        settings: dict[str, Any] = {"lr": rates.learning_rate, "weight_decay": rates.weight_decay}
        self.optimiser = OPTIMISERS[rates.kind](network.parameters(), **settings)
        """The optimiser. The training loop sets its learning rate before each iteration."""
        self.rng = np.random.default_rng(0)
        """A NumPy generator for the algorithm. The training loop seeds it, and torch's RNG too."""

    @classmethod
    def check(cls, config: Config) -> None:
        """Raise a ValueError if the config has settings that this algorithm cannot work with."""
        if config.network.kind == "mlp":
            raise ValueError("network.kind 'mlp' needs algorithm 'maskable_ppo'")

    def setup(self) -> None:
        """Prepare the algorithm's state, such as its games, before the first iteration.

        The training loop calls this once, with the config's `algorithm_args` as keyword arguments.
        A resumed run calls it too, before `load_state_dict`.
        """

    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        """Run one iteration of training, and return its number of steps and its metrics.

        Args:
            progress: the fraction of the run's steps that are done, from 0 to 1, for schedules.

        Returns:
            The steps that this iteration took, at least 1, and a dict of numbers to log by name.
        """
        raise NotImplementedError("a trainer needs a method iterate")

    def state_dict(self) -> dict[str, Any]:
        """Return the algorithm's own state, which a checkpoint needs for an exact resume.

        The state may hold numbers, text, arrays, tensors and `GameBatch` objects, nested in plain
        dicts, lists and tuples.
        """
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the algorithm's own state from a result of `state_dict`, after `setup`.

        Tensors that were saved from a GPU arrive on the network's device.
        """

    def tensor(self, array: Array) -> Tensor:
        """Return an array as a tensor on the network's device."""
        return torch.as_tensor(array, device=device_of(self.network))

    def predict(self, observations: Array, masks: Array) -> Output:
        """Return the network's `Output` in evaluation mode and without gradients, for acting.

        The arguments are observations (n, ...) and bool action masks (n, 260).
        """
        with in_precision(self.network, self.config.precision):
            return infer(self.network.eval(), observations, masks)

    def forward(self, observations: Array, masks: Array) -> Output:
        """Return the network's `Output` in training mode and with gradients, for a loss.

        The arguments are observations (n, ...) and bool action masks (n, 260).
        """
        with in_precision(self.network, self.config.precision):
            return run(self.network.train(), observations, masks)

    def minibatches(self, rows: Array) -> Iterator[Array]:
        """Shuffle an array of indices, and yield it in parts of about `optimiser.batch_size`."""
        n_batches = max(len(rows) // self.config.optimiser.batch_size, 1)
        return iter(np.array_split(self.rng.permutation(rows), n_batches))

    def descend(self, loss: Tensor, max_gradient_norm: float = float("inf")) -> None:
        """Backpropagate a loss, clip the gradient's norm, and take one step of the optimiser.

        By default nothing is clipped. A gradient that is not finite stops the run.
        """
        self.optimiser.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), max_gradient_norm)
        # On a GPU this check would force a sync, so there the check before saving catches NaN.
        if norm.is_cpu and not norm.isfinite():
            raise NotFiniteError("the loss or its gradient is not finite")
        self.optimiser.step()


def refuse_win_rates(config: Config) -> None:
    """Refuse win-rate curricula, for an algorithm that never calls `curriculum.restart`."""
    if any(stage.until_win_rate is not None for stage in config.curriculum.stages):
        raise ValueError("until_win_rate needs an algorithm that plays for rewards")
    if config.curriculum.follow_win_rates:
        raise ValueError("follow_win_rates needs an algorithm that plays for rewards")


def scheduled(first: float, last: float, progress: float) -> float:
    return first + (last - first) * progress


def means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {f"train/{name}": float(np.mean([row[name] for row in rows])) for name in rows[0]}
