"""The loop that all algorithms share: learn, validate, checkpoint."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from fcgym.evaluation.agent import AnyAgent
from fcgym.evaluation.runner import Rules, play
from fcgym.game.deals import Deals
from fcgym.storage import claimed
from fcgym_agents import checkpoints
from fcgym_agents.history import Curve
from fcgym_agents.network import CardNetwork
from fcgym_agents.search import SearchAgent
from fcgym_agents.training import folder
from fcgym_agents.training.config import Config
from fcgym_agents.training.ppo import PPOTrainer
from fcgym_agents.training.supervised import ExpertIterationTrainer, ImitationTrainer
from fcgym_agents.training.trainer import Trainer

_TRAINERS: dict[str, Callable[[Config], Trainer]] = {
    "ppo": PPOTrainer,
    "imitation": ImitationTrainer,
    "expert_iteration": ExpertIterationTrainer,
}


def train(
    config: Config,
    out: Path | str,
    *,
    resume: bool = False,
    progress: Callable[[int, Curve], None] | None = None,
) -> Curve:
    """Train into a run folder, and return the validation curve.

    `progress` is called after each round, with the steps so far and the curve so far.
    """
    out = Path(out)
    if config.threads:
        torch.set_num_threads(config.threads)
    _seed_torch(config.seed, 0)
    trainer = _TRAINERS[config.algorithm](config)
    has_checkpoint = (out / folder.CHECKPOINT).exists()
    if config.start_from and not has_checkpoint:
        start = Path(config.start_from)
        checkpoints.fill(trainer.network, checkpoints.load(start)[0], start)

    with claimed(out, folder.RUN, resume) as resuming:
        folder.begin(out, config, resuming)
        curve = folder.restore(out, trainer) if has_checkpoint else []
        if not has_checkpoint:
            folder.save(out, config, trainer, curve)
        steps, seconds = (curve[-1]["steps"], curve[-1]["seconds"]) if curve else (0, 0.0)
        with SummaryWriter(str(out / "tensorboard"), purge_step=steps + 1) as log:
            while steps < config.steps:
                # Each stretch is seeded afresh, so a resumed run is the same as an unbroken one.
                trainer.reseed(_seed_torch(config.seed, 1 + steps))
                started, every = time.perf_counter(), config.validation.every
                stretch_end = min((steps // every + 1) * every, config.steps)
                while steps < stretch_end:
                    taken, metrics = trainer.iterate(steps / config.steps)
                    steps += taken
                    for name, value in metrics.items():
                        log.add_scalar(name, value, steps)
                    if progress:
                        progress(steps, curve)
                scores = _validate(config, trainer)
                seconds += time.perf_counter() - started
                curve.append({"steps": steps, "seconds": round(seconds, 1), **scores})
                for name, value in scores.items():
                    log.add_scalar(f"validation/{name}", value, steps)
                folder.save(out, config, trainer, curve)
                if progress:
                    progress(steps, curve)
    return curve


def _seed_torch(seed: int, stretch: int) -> int:
    """Derived seeds are far apart, so runs with adjacent seeds share no env's stream."""
    derived = int(np.random.SeedSequence([seed, stretch]).generate_state(1)[0])
    torch.manual_seed(derived)
    return derived


def _validate(config: Config, trainer: Trainer) -> dict[str, float]:
    agent: AnyAgent = trainer.agent()
    if config.validation.agent == "search" and isinstance(trainer.network, CardNetwork):
        agent = SearchAgent(trainer.network)
    rules = Rules(config.env.free_cells, config.env.take_back, config.validation.max_nodes)
    deals = Deals.parse(config.validation.deals)
    games = (g for shard in deals.shards(500) for g in play(agent, "training", shard, rules)[0])
    lengths = [game.length for game in games if game.loss is None]
    return {"win_rate": len(lengths) / len(deals), "mean_length": float(np.mean(lengths or [0]))}
