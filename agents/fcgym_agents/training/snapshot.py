"""Everything that a run needs in order to resume, as tensors and a description."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from fcgym_agents.agents.from_weights import check_outputs
from fcgym_agents.networks.protocol import device_of
from fcgym_agents.networks.rng import IsolatedRngs, rng_states, seed_rngs, set_rng_states
from fcgym_agents.storage import checkpoints, user_code
from fcgym_agents.storage.description import Curve, Description, EarlierRuns, SpentByRun
from fcgym_agents.training.distributed import ProcessGroup
from fcgym_agents.training.packing import Packer, Unpacker
from fcgym_agents.training.trainer import Trainer
from fcgym_agents.training.validation import agent_in_training, outputs_to_store

_OPTIMISER = "optimiser."


class Snapshot(NamedTuple):
    tensors: dict[str, Tensor]
    description: Description


def take_snapshot(
    trainer: Trainer,
    group: ProcessGroup,
    curve: Curve,
    spent: SpentByRun,
    earlier: EarlierRuns | None,
    copies: bool = False,
) -> Snapshot:
    """Take a snapshot. Without `copies`, it is valid only until the next iteration."""
    options = trainer.curriculum.options
    packers = {
        name: Packer(f"state.{group.rank}.{name}.", options, copies)
        for name in ("trainer", "curriculum", "streams")
    }
    with user_code.naming_faults(f"algorithm {trainer.config.algorithm}: state_dict"):
        own_state = {"trainer": packers["trainer"].pack(trainer.state_dict())}
    own_state["curriculum"] = packers["curriculum"].pack(trainer.curriculum.state_dict())
    states = rng_states(device_of(trainer.network))
    own_state["streams"] = packers["streams"].pack(
        states | {"trainer": trainer.rng.bit_generator.state}
    )
    own_tensors = {name: t for packer in packers.values() for name, t in packer.tensors.items()}
    everyone = group.gather((own_state, own_tensors))

    tensors = checkpoints.network_tensors(trainer.network)
    for index, state in trainer.optimiser.state_dict()["state"].items():
        tensors |= {f"{_OPTIMISER}{index}.{name}": value for name, value in state.items()}
    tensors = {name: tensor.detach().cpu().clone() for name, tensor in tensors.items()}
    for _, state_tensors in everyone:
        tensors |= state_tensors
    description = Description(
        env_id=trainer.config.env.id,
        config=trainer.config.model_dump(),
        steps=spent.steps,
        curve=list(curve),
        spent=spent,
        earlier=earlier,
        teachers=(spent.teacher or "").split(","),
        learns_distances=trainer.learns_distances,
        value_reads_moves=getattr(trainer.network, "value_reads_moves", True),
        outputs=outputs_to_store(trainer),
        stage=trainer.curriculum.stage,
        state=[state for state, _ in everyone],
    )
    return Snapshot(tensors, description)


def restore(trainer: Trainer, snapshot: Snapshot, rank: int, path: Path) -> None:
    """Restore a trainer after `setup`. A rank that the snapshot lacks keeps its new games."""
    tensors, description = snapshot
    checkpoints.fill(trainer.network, tensors, path)
    states: dict[int, dict[str, Tensor]] = {}
    for key in tensors:
        if key.startswith(_OPTIMISER):
            _, index, name = key.split(".")
            states.setdefault(int(index), {})[name] = tensors[key]
    trainer.optimiser.load_state_dict(trainer.optimiser.state_dict() | {"state": states})
    if description.state and rank < len(description.state):
        _restore_state(trainer, tensors, description.state[rank])
    with IsolatedRngs(device_of(trainer.network)):  # rebuilding a network draws random numbers
        outputs = description.outputs
        agent = agent_in_training(trainer, rebuilt=bool(outputs and outputs.are_of_rebuilt_network))
        check_outputs(agent, description, path)


def _restore_state(trainer: Trainer, tensors: dict[str, Tensor], stored: dict[str, Any]) -> None:
    unpacker = Unpacker(tensors, trainer.curriculum.options, device_of(trainer.network))
    state = {name: unpacker.unpack(packed) for name, packed in stored.items()}
    with user_code.naming_faults(f"algorithm {trainer.config.algorithm}: load_state_dict"):
        trainer.load_state_dict(state["trainer"])
    trainer.curriculum.load_state_dict(state["curriculum"])
    trainer.rng.bit_generator.state = state["streams"]["trainer"]
    set_rng_states(state["streams"], device_of(trainer.network))


def derived_seed(*entropy: int) -> int:
    """Hash numbers into a seed, so that runs with adjacent seeds share no env's RNG."""
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def seed_all(trainer: Trainer, rank: int, steps: int) -> None:
    seed = derived_seed(trainer.config.seed, 1 + steps, rank)
    trainer.rng = np.random.default_rng([seed, 1])
    trainer.curriculum.reseed(seed)
    seed_rngs(seed, device_of(trainer.network))
