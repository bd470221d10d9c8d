"""What a run needs from an algorithm, and what it gives one."""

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
    """An algorithm. A subclass needs `iterate`, and usually `setup` and the two state methods.

    The run makes it, validates its network, logs its metrics, and saves and restores the network,
    the optimiser, the curriculum and the random streams.
    """

    learns_distances: ClassVar[bool] = False
    """True if search should go by the network's distances, and not by its values."""
    teacher_checksum: str | None = None
    """Set it in `setup` to declare a teacher: its `record.checksum`, or any name."""

    def __init__(self, config: Config, network: nn.Module, curriculum: Curriculum) -> None:
        self.config = config
        """The run's `Config`."""
        self.network = network
        """The `nn.Module` that is validated and saved."""
        self.curriculum = curriculum
        """Deals the training games."""
        rates = config.optimiser
        settings: dict[str, Any] = {"lr": rates.learning_rate, "weight_decay": rates.weight_decay}
        self.optimiser = OPTIMISERS[rates.kind](network.parameters(), **settings)
        """Before each round, the run sets its learning rate by the config's schedule."""
        self.rng = np.random.default_rng(0)
        """A NumPy generator that the run seeds. So it does torch's own."""

    @classmethod
    def check(cls, config: Config) -> None:
        """Raise a ValueError for settings that this algorithm cannot work with."""
        if config.network.kind == "mlp":
            raise ValueError("network.kind 'mlp' needs algorithm 'maskable_ppo'")

    def setup(self) -> None:
        """Called once, with the config's `algorithm_args` as keywords; on resuming too."""

    def iterate(self, progress: float) -> tuple[int, dict[str, float]]:
        """Do one round. Return how many steps that was, at least 1, and metrics by name.

        `done` is the share of the run that is over, for schedules.
        """
        raise NotImplementedError("a trainer needs a method iterate")

    def state_dict(self) -> dict[str, Any]:
        """What an exact resume needs: numbers, text, arrays, tensors and GameBatches.

        They may be nested in plain dicts, lists and tuples.
        """
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take up a `state_dict`, after `setup`. A GPU's tensors come on the network's device."""

    def tensor(self, array: Array) -> Tensor:
        """An array as a tensor on the network's device."""
        return torch.as_tensor(array, device=device_of(self.network))

    def predict(self, observations: Array, masks: Array) -> Output:
        """`forward` with no gradients, for acting."""
        with in_precision(self.network, self.config.precision):
            return infer(self.network.eval(), observations, masks)

    def forward(self, observations: Array, masks: Array) -> Output:
        """The network's output for observations (n, ...) and bool masks (n, 260)."""
        with in_precision(self.network, self.config.precision):
            return run(self.network.train(), observations, masks)

    def minibatches(self, rows: Array) -> Iterator[Array]:
        """These rows in a random order, in parts of about `optimiser.batch_size`."""
        n_batches = max(len(rows) // self.config.optimiser.batch_size, 1)
        return iter(np.array_split(self.rng.permutation(rows), n_batches))

    def descend(self, loss: Tensor, max_gradient_norm: float = float("inf")) -> None:
        """One step of the optimiser. A gradient that is not finite stops the run."""
        self.optimiser.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), max_gradient_norm)
        # Asking a GPU would wait for it. There the NaN weights stop the run before they are saved.
        if norm.is_cpu and not norm.isfinite():
            raise NotFiniteError("the loss or its gradient is not finite")
        self.optimiser.step()


def refuse_win_rates(config: Config) -> None:
    """For an algorithm that does not hand its finished games to `curriculum.restart`."""
    if any(stage.until_win_rate is not None for stage in config.curriculum.stages):
        raise ValueError("until_win_rate needs an algorithm that plays for rewards")
    if config.curriculum.follow_win_rates:
        raise ValueError("follow_win_rates needs an algorithm that plays for rewards")


def scheduled(first: float, last: float, progress: float) -> float:
    return first + (last - first) * progress


def means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {f"train/{name}": float(np.mean([row[name] for row in rows])) for name in rows[0]}
