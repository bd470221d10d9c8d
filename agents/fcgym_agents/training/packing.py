"""A nested state as JSON and named tensors, for a checkpoint. Nothing is pickled."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fcgym import Deals, GameBatch

_SEQUENCES = {"list": list, "tuple": tuple}
_RUNS_OWN = {"run's own": True}


class Packer:
    """`own_options` are the run's. A GameBatch may have no other callable among its own."""

    def __init__(self, prefix: str, own_options: Mapping[str, Any]) -> None:
        self._prefix = prefix
        self._own_options = own_options
        self.tensors: dict[str, Tensor] = {}

    def pack(self, value: Any, path: str = "state") -> Any:
        """Tensors are copied. Anything but a plain value becomes {its kind: its content}."""
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return {"scalar": self._array(np.asarray(value))}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, Tensor):
            return {"tensor": self._keep(value.detach().cpu().clone())}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return {"array": self._array(value)}
        if isinstance(value, GameBatch):
            parts = {"options": self._plain_options(value, path), "games": value.state_dict()}
            return {"games": self.pack(parts, path)}
        if isinstance(value, dict):
            pairs = [(self.pack(k, path), self.pack(v, f"{path}[{k!r}]")) for k, v in value.items()]
            return {"dict": pairs}
        if isinstance(value, list | tuple):
            kind = "list" if isinstance(value, list) else "tuple"
            return {kind: [self.pack(each, f"{path}[{i}]") for i, each in enumerate(value)]}
        raise ValueError(
            f"{path} is a {type(value).__name__}, but a state holds only numbers, text, arrays, "
            "tensors and GameBatches, in dicts and lists"
        )

    def _keep(self, tensor: Tensor) -> str:
        name = f"{self._prefix}{len(self.tensors)}"
        self.tensors[name] = tensor
        return name

    def _array(self, array: np.ndarray) -> list[Any]:
        """As bytes, since torch lacks some of NumPy's types."""
        data = torch.from_numpy(np.frombuffer(array.tobytes(), np.uint8).copy())
        return [self._keep(data), array.dtype.str, list(array.shape)]

    def _plain_options(self, games: GameBatch, path: str) -> dict[str, Any]:
        options = games.options
        for name, value in options.items():
            if callable(value) and value is not self._own_options.get(name):
                raise ValueError(f"{path} has a {name} that is not the run's, and cannot be stored")
            options[name] = _RUNS_OWN if callable(value) else value
        if not isinstance(options["deals"], str):
            options["deals"] = str(Deals.parse(options["deals"]))
        return options


class Unpacker:
    def __init__(
        self, tensors: Mapping[str, Tensor], own_options: Mapping[str, Any], device: torch.device
    ) -> None:
        self._tensors = tensors
        self._own_options = own_options
        self._device = device

    def unpack(self, packed: Any) -> Any:
        if not isinstance(packed, dict):
            return packed
        ((kind, content),) = packed.items()
        if kind == "tensor":
            return self._tensors[content].to(self._device)
        if kind in ("array", "scalar"):
            name, dtype, shape = content
            array = (
                np.frombuffer(self._tensors[name].numpy().tobytes(), dtype).reshape(shape).copy()
            )
            return array if kind == "array" else array[()]
        if kind == "dict":
            return {self.unpack(key): self.unpack(value) for key, value in content}
        if kind == "games":
            return self._games(**self.unpack(content))
        return _SEQUENCES[kind](map(self.unpack, content))

    def _games(self, options: dict[str, Any], games: dict[str, Any]) -> GameBatch:
        own = {name: self._own_options[name] for name in options if options[name] == _RUNS_OWN}
        batch = GameBatch(0, **options | own)
        batch.load_state_dict(games)
        return batch
