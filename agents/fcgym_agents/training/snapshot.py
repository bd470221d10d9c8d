"""All that a run needs to go on from a moment, as tensors and a description."""

from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from fcgym_agents import checkpoints, parts
from fcgym_agents.networks.protocol import device_of
from fcgym_agents.training import streams
from fcgym_agents.training.packing import Packer, Unpacker
from fcgym_agents.training.team import Team
from fcgym_agents.training.trainer import Trainer

_OPTIMISER = "optimiser."


class Snapshot(NamedTuple):
    tensors: dict[str, Tensor]
    about: dict[str, Any]


def take_snapshot(trainer: Trainer, team: Team) -> Snapshot:
    """`state` has an entry for each process."""
    packer = Packer(f"state.{team.rank}.", trainer.curriculum.options)
    with parts.naming_faults(f"algorithm {trainer.config.algorithm}: state_dict"):
        own_state = {"trainer": packer.pack(trainer.state_dict())}
    own_state["curriculum"] = packer.pack(trainer.curriculum.state_dict())
    own_state["streams"] = packer.pack(streams.states_of(trainer))
    everyone = team.gather((own_state, packer.tensors))

    tensors = checkpoints.network_tensors(trainer.network)
    for index, state in trainer.optimiser.state_dict()["state"].items():
        tensors |= {f"{_OPTIMISER}{index}.{name}": value for name, value in state.items()}
    tensors = {name: tensor.detach().cpu().clone() for name, tensor in tensors.items()}
    for _, state_tensors in everyone:
        tensors |= state_tensors
    about = {
        "learns_distances": trainer.learns_distances,
        "value_reads_moves": getattr(trainer.network, "value_reads_moves", True),
        "stage": trainer.curriculum.stage,
        "state": [state for state, _ in everyone],
    }
    return Snapshot(tensors, about)


def restore(trainer: Trainer, snapshot: Snapshot, rank: int, path: Path) -> None:
    """After `setup`. A process that the snapshot does not know keeps its new games."""
    tensors, about = snapshot
    checkpoints.fill(trainer.network, tensors, path)
    states: dict[int, dict[str, Tensor]] = {}
    for key in tensors:
        if key.startswith(_OPTIMISER):
            _, index, name = key.split(".")
            states.setdefault(int(index), {})[name] = tensors[key]
    trainer.optimiser.load_state_dict(trainer.optimiser.state_dict() | {"state": states})
    if rank >= len(about["state"] or ()):
        return
    unpacker = Unpacker(tensors, trainer.curriculum.options, device_of(trainer.network))
    state = {name: unpacker.unpack(packed) for name, packed in about["state"][rank].items()}
    with parts.naming_faults(f"algorithm {trainer.config.algorithm}: load_state_dict"):
        trainer.load_state_dict(state["trainer"])
    trainer.curriculum.load_state_dict(state["curriculum"])
    streams.restore(trainer, state["streams"])
