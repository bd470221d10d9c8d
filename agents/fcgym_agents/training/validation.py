"""The win rate that chooses a run's best weights."""

import numpy as np

from fcgym import Deals
from fcgym.evaluation import AgentError, play_games
from fcgym_agents import checkpoints
from fcgym_agents.agents.learned import CompiledModel, Model
from fcgym_agents.networks.building import compiled
from fcgym_agents.networks.compiled import NotFiniteError
from fcgym_agents.stored import agent_of
from fcgym_agents.training.distributed import ProcessGroup
from fcgym_agents.training.snapshot import random_states, set_random_states
from fcgym_agents.training.trainer import Trainer


def validate(trainer: Trainer, group: ProcessGroup) -> dict[str, float]:
    """It leaves the random streams as they were, so how often it runs changes nothing."""
    if not checkpoints.are_numbers(trainer.network.state_dict()):
        raise NotFiniteError("the weights are NaN")
    config = trainer.config
    before = random_states(trainer)
    own_deals = list(Deals.parse(config.validation.deals))[group.rank :: group.size]
    own_games = _play(trainer, own_deals) if own_deals else []
    set_random_states(trainer, before)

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


def _play(trainer: Trainer, deals: list[int]) -> list[tuple[bool, int]]:
    config = trainer.config
    env, validation = config.env, config.validation
    observation = trainer.curriculum.options["observation"]
    kernel = compiled(trainer.network)
    model = CompiledModel(kernel, "", lambda: trainer.network) if kernel else Model(trainer.network)
    agent = agent_of(
        config.model_dump(),
        model,
        observation,
        trainer.learns_distances,
        validation.agent,
    )
    agent.take_back = env.take_back
    games = play_games(
        agent,  # type: ignore[arg-type]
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
