"""Weights on disk: safetensors, with a JSON description and a checksum. Nothing is unpickled."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from fcgym.env import TASKS
from fcgym.jobs import StorageError, dump_stamped, parse_stamped, write_atomically

BEST = "best.safetensors"
RUN = "run.json"
_NETWORK = "network."
_STAMP = ("format", "format_version", "fcgym")


def checksum(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + _as_bytes(tensors[name]))
    return digest.hexdigest()


def _layout(tensors: Mapping[str, Tensor]) -> str:
    """A checksum of the types and shapes, which `checksum` leaves out."""
    layout = [
        f"{name} {tensors[name].dtype} {list(tensors[name].shape)}" for name in sorted(tensors)
    ]
    return hashlib.sha256("\n".join(layout).encode()).hexdigest()


def _as_bytes(tensor: Tensor) -> bytes:
    if not tensor.numel():
        return b""
    return tensor.detach().cpu().flatten().view(torch.uint8).numpy().tobytes()


def are_numbers(tensors: Mapping[str, Tensor]) -> bool:
    """A buffer may hold infinities on purpose, as a mask does."""
    return not any(tensor.isnan().any() for tensor in tensors.values())


def network_tensors(network: nn.Module) -> dict[str, Tensor]:
    return {_NETWORK + name: tensor for name, tensor in network.state_dict().items()}


def only_network(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in tensors.items() if name.startswith(_NETWORK)}


def save(path: Path, tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> None:
    plain = {name: tensor.detach().cpu().clone().contiguous() for name, tensor in tensors.items()}
    own = {key: value for key, value in about.items() if key not in _STAMP}
    description = dump_stamped(
        "weights", own | {"sha256": checksum(plain), "layout": _layout(plain)}
    )
    write_atomically(path, safetensors.torch.save(plain, {"fcgym": description}))


def load(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the description in a file, or in a run folder's best weights."""
    file = path / BEST if path.is_dir() else path
    if not file.is_file():
        raise StorageError(f"there are no weights at {file}")
    try:
        with safetensors.safe_open(file, "pt") as opened:
            description = (opened.metadata() or {}).get("fcgym", "{}")
            tensors = {name: opened.get_tensor(name).clone() for name in opened.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, UnicodeError) as error:
        raise StorageError(f"{file} is damaged: {error}") from None
    about = parse_stamped(description, "weights", file, "sha256", "env_id", "config", "curve")
    if about["sha256"] != checksum(tensors) or about["layout"] not in (None, _layout(tensors)):
        raise StorageError(f"{file} is damaged: its checksum does not match")
    if about["env_id"] not in TASKS:
        raise StorageError(f"{file} was made for {about['env_id']}, which is not known")
    if not are_numbers(only_network(tensors)):
        raise StorageError(f"the weights in {file} are NaN: their training diverged")
    return tensors, about


def run_folder(path: Path) -> Path | None:
    """The folder that weights came in, unless they are a file on its own."""
    if path.is_dir():
        return path
    return path.parent if (path.parent / RUN).exists() else None


def fill(network: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> None:
    own = {name.removeprefix(_NETWORK): tensor for name, tensor in only_network(tensors).items()}
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    if shapes != {name: tensor.shape for name, tensor in own.items()}:
        raise StorageError(f"the weights in {path} are for a network of another shape")
    with torch.no_grad():
        network.load_state_dict(own)
