"""Every random stream that a trainer may draw from: its own, torch's, NumPy's and Python's."""

import random
from typing import Any

import numpy as np
import torch

from fcgym_agents.networks.protocol import device_of
from fcgym_agents.training.trainer import Trainer


def derived_seed(*entropy: int) -> int:
    """Derived seeds are far apart, so runs with adjacent seeds share no env's stream."""
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def seed_all(trainer: Trainer, rank: int, steps: int) -> None:
    seed = derived_seed(trainer.config.seed, 1 + steps, rank)
    trainer.rng = np.random.default_rng([seed, 1])
    trainer.curriculum.reseed(seed)
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (Stable-Baselines3 draws from it)
    random.seed(seed)


def states_of(trainer: Trainer) -> dict[str, Any]:
    states = {
        "trainer": trainer.rng.bit_generator.state,
        "torch": torch.get_rng_state().numpy(),
        "numpy": np.random.get_state(legacy=False),  # noqa: NPY002
        "python": random.getstate(),
    }
    device = device_of(trainer.network)
    if device.type == "cuda":
        states["cuda"] = torch.cuda.get_rng_state(device).numpy()
    return states


def restore(trainer: Trainer, states: dict[str, Any]) -> None:
    trainer.rng.bit_generator.state = states["trainer"]
    torch.set_rng_state(torch.from_numpy(states["torch"]))
    np.random.set_state(states["numpy"])  # noqa: NPY002
    random.setstate(states["python"])
    device = device_of(trainer.network)
    if device.type == "cuda" and "cuda" in states:
        torch.cuda.set_rng_state(torch.from_numpy(states["cuda"]), device)
