"""The win rate that chooses a run's best weights."""

import numpy as np

from fcgym import Deals
from fcgym.evaluation import AgentError, play_games
from fcgym.usage import uncounted
from fcgym_agents import checkpoints
from fcgym_agents.agents.learned import CompiledModel, Learned, Model
from fcgym_agents.behaviour import Outputs, are_alike
from fcgym_agents.networks.building import compiled
from fcgym_agents.networks.compiled import NotFiniteError
from fcgym_agents.networks.protocol import device_of
from fcgym_agents.stored import agent_of, fixed_outputs
from fcgym_agents.streams import Turns
from fcgym_agents.training.distributed import ProcessGroup
from fcgym_agents.training.trainer import Trainer


def validate(trainer: Trainer, group: ProcessGroup) -> dict[str, float]:
    """It leaves the random streams as they were, so how often it runs changes nothing."""
    if not checkpoints.are_numbers(trainer.network.state_dict()):
        raise NotFiniteError("the weights are NaN")
    config = trainer.config
    own_deals = list(Deals.parse(config.validation.deals))[group.rank :: group.size]
    with Turns(device_of(trainer.network)), uncounted():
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


def agent_in_training(trainer: Trainer) -> Learned:
    config, observation = trainer.config, trainer.curriculum.options["observation"]
    kernel = compiled(trainer.network)
    model = CompiledModel(kernel, "", lambda: trainer.network) if kernel else Model(trainer.network)
    plays_by = config.validation.agent
    agent = agent_of(config.model_dump(), model, observation, trainer.learns_distances, plays_by)
    agent.take_back = config.env.take_back
    return agent


def steady_outputs(trainer: Trainer) -> Outputs | None:
    """On the fixed positions, unless they are noisy."""
    config = trainer.config.model_dump()
    with Turns(device_of(trainer.network)):
        try:
            agent = agent_in_training(trainer)
            first, second = fixed_outputs(agent, config), fixed_outputs(agent, config)
        except ValueError:  # it has diverged, which its next round or validation will say
            return None
    return first if are_alike(first, second, 1e-4) else None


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
