"""The global RNGs of a process: Python's, NumPy's and torch's."""

import contextlib
import random
import threading
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import torch

_CPU = torch.device("cpu")
_lock = threading.RLock()


def seed_rngs(seed: int, device: torch.device) -> None:
    """Seed the global RNGs and this device's RNG, but no other device's."""
    torch.default_generator.manual_seed(seed)
    if device != _CPU:
        state = torch.Generator(device).manual_seed(seed).get_state()
        torch.get_device_module(device).set_rng_state(state, device)
    np.random.seed(seed)  # noqa: NPY002 (Stable-Baselines3 draws from it)
    random.seed(seed)


def rng_states(device: torch.device) -> dict[str, Any]:
    states = {
        "torch": torch.get_rng_state().numpy(),
        "numpy": np.random.get_state(legacy=False),  # noqa: NPY002
        "python": random.getstate(),
    }
    if device != _CPU:
        states[device.type] = torch.get_device_module(device).get_rng_state(device).numpy()
    return states


def set_rng_states(states: dict[str, Any], device: torch.device) -> None:
    torch.set_rng_state(torch.from_numpy(states["torch"]))
    np.random.set_state(states["numpy"])  # noqa: NPY002
    random.setstate(states["python"])
    if device.type in states:
        torch.get_device_module(device).set_rng_state(torch.from_numpy(states[device.type]), device)


class IsolatedRngs:
    """A context with its own global RNG state and torch thread count. Threads take turns in it."""

    def __init__(self, device: torch.device = _CPU, n_threads: int | None = None) -> None:
        self._device = device
        self._n_threads = n_threads
        self._own: dict[str, Any] | None = None

    def __enter__(self) -> Self:
        _lock.acquire()
        self._callers = rng_states(self._device), torch.get_num_threads()
        if self._own:
            set_rng_states(self._own, self._device)
        torch.set_num_threads(self._n_threads or torch.get_num_threads())
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._own = rng_states(self._device)
            set_rng_states(self._callers[0], self._device)
            torch.set_num_threads(self._callers[1])
        finally:
            _lock.release()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the context for a while, so that the caller's code and other threads can run."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()
