"""The win rate that chooses a run's best weights."""

import numpy as np

from fcgym import Deals, GameBatch
from fcgym.evaluation import AgentError, play_games
from fcgym.usage import uncounted
from fcgym_agents.agents.from_weights import agent_of, fixed_outputs
from fcgym_agents.agents.learned import CompiledModel, Learned, Model
from fcgym_agents.networks.building import build_network, compiled
from fcgym_agents.networks.compiled import NotFiniteError
from fcgym_agents.networks.fixed_outputs import are_alike
from fcgym_agents.networks.protocol import device_of
from fcgym_agents.networks.rng import IsolatedRngs
from fcgym_agents.storage import checkpoints
from fcgym_agents.storage.description import FixedOutputs
from fcgym_agents.training.distributed import ProcessGroup
from fcgym_agents.training.trainer import Trainer


def validate(trainer: Trainer, group: ProcessGroup) -> dict[str, float]:
    """Play the validation deals. The RNG state is kept, so validating does not affect training."""
    if not checkpoints.have_no_nan(trainer.network.state_dict()):
        raise NotFiniteError("the weights are NaN")
    config = trainer.config
    own_deals = list(Deals.parse(config.validation.deals))[group.rank :: group.size]
    with IsolatedRngs(device_of(trainer.network)), uncounted():
        own_games = _play(trainer, own_deals) if own_deals else []

    games = [game for part in group.gather(own_games) for game in part]
    if not games:
        raise ValueError(
            f"validation.deals: none of {config.validation.deals} counts in {config.env.id}"
        )
    lengths = [length for won, length in games if won]
    return {
        "win_rate": len(lengths) / len(games),
        "mean_length": float(np.mean(lengths)) if lengths else 0.0,
    }


def agent_in_training(trainer: Trainer, rebuilt: bool = False) -> Learned:
    """Return the trainer's agent. `rebuilt` remakes a user's network, as `load_agent` would."""
    config, observation = trainer.config, trainer.curriculum.options["observation"]
    network = trainer.network
    if rebuilt and ":" in config.network.kind:
        space = GameBatch(0, observation=observation).observation_space
        network = build_network(dict(config.network), space).to(device_of(network))
        network.load_state_dict(trainer.network.state_dict(), strict=False)
    kernel = compiled(network)
    model = CompiledModel(kernel, "", lambda: network) if kernel else Model(network)
    plays_by = config.validation.agent
    agent = agent_of(config.model_dump(), model, observation, trainer.learns_distances, plays_by)
    agent.take_back = config.env.take_back
    return agent


def outputs_to_store(trainer: Trainer) -> FixedOutputs | None:
    """The rebuilt network's outputs on the fixed positions, unless they are noisy.

    The live network may hold more than its weights, such as a temperature that is annealed.
    """
    config = trainer.config.model_dump()
    with IsolatedRngs(device_of(trainer.network)):
        try:
            live = fixed_outputs(agent_in_training(trainer), config)
            first = fixed_outputs(agent_in_training(trainer, rebuilt=True), config)
            second = fixed_outputs(agent_in_training(trainer, rebuilt=True), config)
        except (ValueError, RuntimeError):  # it has diverged, or has layers of other shapes
            return None
    if not are_alike(first, second, 1e-4):
        return None
    return FixedOutputs(first, differ_from_live_network=not are_alike(live, first))


def _play(trainer: Trainer, deals: list[int]) -> list[tuple[bool, int]]:
    env, validation = trainer.config.env, trainer.config.validation
    games = play_games(
        agent_in_training(trainer),  # type: ignore[arg-type]
        deals,
        env=env.id,
        free_cells=env.free_cells,
        ranks=validation.ranks,
        supermoves=env.supermoves,
        max_nodes=validation.max_nodes,
    )
    try:
        return [(game.won, game.length) for game in games]
    except AgentError as error:
        raise error.__cause__ or error from None
