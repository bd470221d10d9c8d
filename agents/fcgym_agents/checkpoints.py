"""Weights on disk: safetensors, with a JSON description and a checksum. Nothing is unpickled."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from fcgym.storage import StorageError, parse_stamped, stamp, write_atomically

SHIPPED = Path(__file__).parent / "weights"
BEST = "best.safetensors"
_NETWORK = "network."


def checksum(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].detach().cpu().numpy().tobytes())
    return digest.hexdigest()


def network_tensors(network: nn.Module) -> dict[str, Tensor]:
    return {_NETWORK + name: tensor for name, tensor in network.state_dict().items()}


def save(path: Path, tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> None:
    plain = {name: tensor.detach().cpu().clone().contiguous() for name, tensor in tensors.items()}
    description = json.dumps(stamp("weights") | dict(about) | {"sha256": checksum(plain)})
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
    except safetensors.SafetensorError as error:
        raise StorageError(f"{file} is damaged: {error}") from None
    about = parse_stamped(description, "weights", file, "sha256", "env_id", "config", "curve")
    if about["sha256"] != checksum(tensors):
        raise StorageError(f"{file} is damaged: its checksum does not match")
    if about["env_id"] != "FreeCell-v0":
        raise StorageError(f"{file} was made for {about['env_id']}, not FreeCell-v0")
    return tensors, about


def fill(network: nn.Module, tensors: Mapping[str, Tensor], path: Path) -> None:
    own = {k.removeprefix(_NETWORK): v for k, v in tensors.items() if k.startswith(_NETWORK)}
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    if shapes != {name: tensor.shape for name, tensor in own.items()}:
        raise StorageError(f"the weights in {path} are for a network of another shape")
    with torch.no_grad():
        network.load_state_dict(own)
