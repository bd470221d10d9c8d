"""Weights on disk: safetensors, with a JSON description and a checksum. Nothing is unpickled.

A tensor here is a torch tensor or a NumPy array. NumPy arrays are handled without importing torch.
"""

import contextlib
import hashlib
import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from msgspec.structs import replace

from fcgym.env import TASKS
from fcgym.jobs import StorageError, dump_stamped, parse_stamped, write_atomically
from fcgym.jobs.formats import as_json, typed
from fcgym_agents.storage import migrations
from fcgym_agents.storage.description import Description

if TYPE_CHECKING:
    from torch import nn

BEST = "best.safetensors"
CHECKPOINT = "checkpoint.safetensors"
RUN = "run.json"
_NETWORK = "network."
_LENGTH_BYTES = 8
"""A safetensors file begins with the length of its JSON header."""
_OLD_TORCH_SAVE = b"\x80\x02\x8a\x0a"
"""How a file of `torch.save` begins, unless it is a zip."""
Tensors = Mapping[str, Any]


def checksum(tensors: Tensors) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(_as_bytes(tensors[name]))
    return digest.hexdigest()


def _layout(tensors: Tensors) -> str:
    """A checksum of the types and shapes, which `checksum` leaves out."""
    layout = [
        f"{name} torch.{str(tensors[name].dtype).removeprefix('torch.')} "
        f"{list(tensors[name].shape)}"
        for name in sorted(tensors)
    ]
    return hashlib.sha256("\n".join(layout).encode()).hexdigest()


def _as_bytes(tensor: Any) -> Any:
    """Return a tensor's bytes, without a copy where possible."""
    if isinstance(tensor, np.ndarray):
        return tensor.ravel().view(np.uint8)
    import torch

    if not tensor.numel():
        return b""
    return tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()


def have_no_nan(tensors: Tensors) -> bool:
    """Whether no tensor holds NaN. Infinities are allowed, since a mask buffer may hold them."""
    return not any((tensor != tensor).any() for tensor in tensors.values())


def network_tensors(network: "nn.Module") -> dict[str, Any]:
    return {_NETWORK + name: tensor for name, tensor in network.state_dict().items()}


def only_network(tensors: Tensors) -> dict[str, Any]:
    return {name: tensor for name, tensor in tensors.items() if name.startswith(_NETWORK)}


def as_state_dict(tensors: Tensors) -> dict[str, Any]:
    return {name.removeprefix(_NETWORK): tensor for name, tensor in only_network(tensors).items()}


def save(path: Path, tensors: Tensors, description: Description) -> None:
    """The tensors must be torch's, and share no memory with each other."""
    import safetensors.torch

    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    description = replace(description, sha256=checksum(plain), layout=_layout(plain))
    metadata = {"fcgym": dump_stamped("weights", as_json(description))}

    def write(file: Path) -> None:
        try:
            safetensors.torch.save_file(plain, file, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(f"{path}: {error}") from None

    write_atomically(path, write)


def refuse_torch_save(path: Path) -> None:
    """Refuse a file of `torch.save`. It is a pickle, so it is recognised without being loaded."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            is_torchs = any(name.endswith("/data.pkl") for name in archive.namelist())
    else:
        with path.open("rb") as file:
            is_torchs = file.read(len(_OLD_TORCH_SAVE)) == _OLD_TORCH_SAVE
    if is_torchs:
        raise StorageError(
            f"{path} was written by torch.save, and only your code knows its network. Load it in "
            f"Python: network.load_state_dict(torch.load({str(path)!r})); load_agent(network)"
        )


def _file(path: Path) -> Path:
    file = path / BEST if path.is_dir() else path
    if not file.is_file():
        raise StorageError(f"there are no weights at {file}")
    return file


@contextlib.contextmanager
def _naming_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except (safetensors.SafetensorError, UnicodeError) as error:
        refuse_torch_save(file)
        raise StorageError(f"{file} is damaged: {error}") from None


def _described(metadata: Mapping[str, str] | None, file: Path) -> Description:
    text = (metadata or {}).get("fcgym", "{}")
    content = parse_stamped(text, "weights", file, "sha256", "env_id", "config", "curve")
    description = typed(content, Description, file)
    if description.env_id not in TASKS:
        raise StorageError(f"{file} was made for {description.env_id}, which is not known")
    return description


def describe(path: Path) -> Description:
    """The description of a file, or of a run folder's best weights. The tensors are not read."""
    file = _file(path)
    with _naming_damage(file), safetensors.safe_open(file, "np") as opened:
        return _described(opened.metadata(), file)


def _torch_tensors(data: bytes) -> dict[str, Any]:
    import safetensors.torch

    return safetensors.torch.load(data)


def load(path: Path, *, as_numpy: bool = False) -> tuple[dict[str, Any], Description]:
    """The tensors and the description of a file, or of a run folder's best weights."""
    file = _file(path)
    # A run may replace the file at any moment, so it is read once. `safe_open` opens it twice.
    data = file.read_bytes()
    with _naming_damage(file):
        try:
            tensors = safetensors.numpy.load(data) if as_numpy else _torch_tensors(data)
        except (KeyError, TypeError):  # NumPy has no bfloat16
            tensors = _torch_tensors(data)
    header_end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")
    header = json.loads(data[_LENGTH_BYTES:header_end])
    description = _described(header.get("__metadata__"), file)
    has_its_layout = description.layout in (None, _layout(tensors))
    if description.sha256 != checksum(tensors) or not has_its_layout:
        raise StorageError(f"{file} is damaged: its checksum does not match")
    if not have_no_nan(only_network(tensors)):
        raise StorageError(f"the weights in {file} are NaN: their training diverged")
    description.state = migrations.packed_state(description.state, tensors)
    return tensors, description


def fill(network: "nn.Module", tensors: Tensors, path: Path) -> None:
    import torch

    own = {name: torch.as_tensor(tensor) for name, tensor in as_state_dict(tensors).items()}
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    for name in shapes | own:
        stored = tuple(own[name].shape) if name in own else "none"
        wanted = tuple(shapes[name]) if name in shapes else "none"
        if stored != wanted:
            raise StorageError(
                f"the weights in {path} are for a network of another shape: "
                f"{name} is {stored} there, and {wanted} here"
            )
    with torch.no_grad():
        network.load_state_dict(own)
