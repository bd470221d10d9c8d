"""Packs a nested state into named tensors for a checkpoint. What cannot round-trip is refused.

The structure is JSON, in which anything but a plain value is {kind: content}. The JSON is one
tensor and all small arrays share another, so a long list costs no more than its data. Nothing is
pickled.
"""

import json
from collections import Counter, OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fcgym import Deals, GameBatch

_SEQUENCES = {"list": list, "tuple": tuple}
_MAPPINGS = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}
_PLAIN = {type(None), bool, int, float, str}
_RUNS_OWN = {"run's own": True}
_SMALL_BYTES = 1 << 16


class _UnfitError(Exception):
    """A value cannot be packed. `args` is the problem, then the value's keys from the innermost."""


class Packer:
    """Packs a state. A GameBatch in it may have no callable options but the run's `own_options`.

    Large arrays are shared with the state, unless `copies` is true.
    """

    def __init__(self, prefix: str, own_options: Mapping[str, Any], copies: bool) -> None:
        self._prefix = prefix
        self._own_options = own_options
        self._copies = copies
        self._small = bytearray()
        self._shared: list[np.ndarray] = []
        self.tensors: dict[str, Tensor] = {}

    def pack(self, state: Any) -> dict[str, str]:
        """Return what `Unpacker.unpack` takes. The data is in `tensors`."""
        try:
            structure = json.dumps(self._packed(state), separators=(",", ":"))
        except _UnfitError as error:
            problem, *keys = error.args
            path = "".join(f"[{key!r}]" for key in reversed(keys))
            raise ValueError(f"state{path} {problem}") from None
        self.tensors[f"{self._prefix}small"] = torch.from_numpy(np.array(self._small, np.uint8))
        return {"json": self._keep(np.frombuffer(bytearray(structure, "ascii"), np.uint8))}

    def _packed(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is np.ndarray and value.dtype.kind in "biufc":
            return {"array": self._array(value)}
        if isinstance(value, np.generic) and value.dtype.kind in "biufc":
            return {"scalar": self._array(np.asarray(value))}
        if kind in (Tensor, nn.Parameter) and value.layout == torch.strided:
            return {kind.__name__: self._tensor(value)}
        if kind is GameBatch:
            parts = {"options": self._plain_options(value), "games": value.state_dict()}
            return {"games": self._packed(parts)}
        if kind in _MAPPINGS.values():
            return {kind.__name__: [(self._at(k, k), self._at(k, v)) for k, v in value.items()]}
        if kind in _SEQUENCES.values():
            return {kind.__name__: [self._at(i, each) for i, each in enumerate(value)]}
        raise _UnfitError(
            f"is a {kind.__name__}, which would not come back as one. A state holds only numbers, "
            "text, arrays, tensors and GameBatches, in plain dicts, lists and tuples"
        )

    def _at(self, key: object, value: Any) -> Any:
        try:
            return self._packed(value)
        except _UnfitError as error:
            raise _UnfitError(*error.args, key) from None

    def _array(self, array: np.ndarray) -> list[Any]:
        """Store an array as bytes, since torch lacks some of NumPy's types."""
        return [self._place(array.ravel().view(np.uint8)), array.dtype.str, array.shape]

    def _tensor(self, tensor: Tensor) -> list[Any]:
        flat = tensor.detach().cpu().contiguous().flatten()
        data = flat.view(torch.uint8).numpy() if len(flat) else np.zeros(0, np.uint8)
        dtype = str(tensor.dtype).removeprefix("torch.")
        return [self._place(data), dtype, tuple(tensor.shape), tensor.requires_grad, tensor.is_cpu]

    def _place(self, data: np.ndarray) -> str | list[Any]:
        """Store bytes. Return their tensor's name, or [name, start, stop] in the shared tensor."""
        if len(data) < _SMALL_BYTES:
            self._small += data.data
            return [f"{self._prefix}small", len(self._small) - len(data), len(self._small)]
        is_shared = any(np.may_share_memory(data, other) for other in self._shared)
        if self._copies or is_shared or not data.flags.writeable:
            return self._keep(data.copy())
        self._shared.append(data)
        return self._keep(data)

    def _keep(self, data: np.ndarray) -> str:
        name = f"{self._prefix}{len(self.tensors)}"
        self.tensors[name] = torch.from_numpy(data)
        return name

    def _plain_options(self, games: GameBatch) -> dict[str, Any]:
        options = games.options
        for name, value in options.items():
            if callable(value) and value is not self._own_options.get(name):
                raise _UnfitError(f"has a {name} that is not the run's, and cannot be stored")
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
        if kind == "json":
            return self.unpack(json.loads(self._bytes(content).tobytes()))
        if kind in ("array", "scalar"):
            place, dtype, shape = content
            array = self._bytes(place).view(dtype).reshape(shape)
            return array if kind == "array" else array[()]
        if kind in ("Tensor", "Parameter"):
            tensor = self._tensor(*content)
            return tensor if kind == "Tensor" else nn.Parameter(tensor, tensor.requires_grad)
        if kind == "games":
            return self._games(**self.unpack(content))
        if kind in _MAPPINGS:
            return _MAPPINGS[kind]({self.unpack(key): self.unpack(value) for key, value in content})
        return _SEQUENCES[kind](map(self.unpack, content))

    def _bytes(self, place: str | list[Any]) -> np.ndarray:
        if isinstance(place, str):
            return self._tensors[place].numpy()
        name, start, stop = place
        return self._tensors[name].numpy()[start:stop].copy()

    def _tensor(
        self, place: Any, dtype: str, shape: list[int], requires_grad: bool, is_cpu: bool
    ) -> Tensor:
        data = torch.from_numpy(self._bytes(place))
        kind = getattr(torch, dtype)
        tensor = data.view(kind).reshape(shape) if len(data) else torch.empty(shape, dtype=kind)
        return (tensor if is_cpu else tensor.to(self._device)).requires_grad_(requires_grad)

    def _games(self, options: dict[str, Any], games: dict[str, Any]) -> GameBatch:
        own = {name: self._own_options[name] for name in options if options[name] == _RUNS_OWN}
        batch = GameBatch(0, **options | own)
        batch.load_state_dict(games)
        return batch
