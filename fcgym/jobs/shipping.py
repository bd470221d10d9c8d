"""Work as bytes for another process, which may be on a machine with no GPU."""

import io
import pickle
import sys
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if torch := sys.modules.get("torch"):
            if isinstance(value, torch.device):
                return _device, (str(value),)
            is_plain = isinstance(value, torch.Tensor) and not isinstance(value, torch.nn.Parameter)
            if is_plain and value.device.type != "cpu":
                return torch.Tensor.to, (value.detach().cpu(), value.device)
        return super().reducer_override(value)


def _device(name: str) -> Any:
    """That device if it is here, and otherwise the CPU."""
    import torch

    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        return torch.device("cpu")


def packed(work: object) -> bytes:
    file = io.BytesIO()
    try:
        _Pickler(file).dump(work)
    except Exception as error:
        raise ValueError(f"several workers need agents that can be pickled: {error}") from error
    return file.getvalue()


def unpacked(work: bytes) -> Any:
    """Its arrays are writable, and torch keeps to the one core that a worker stands for."""
    loaded = pickle.loads(work)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    return loaded
