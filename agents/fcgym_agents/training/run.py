"""The loop that all algorithms share: learn, validate, checkpoint."""

import ctypes
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from fcgym.evaluation import AgentError, play_games
from fcgym.jobs import claimed
from fcgym_agents import checkpoints, parts
from fcgym_agents.history import Curve
from fcgym_agents.loading import weights_at
from fcgym_agents.networks.building import build_network
from fcgym_agents.networks.protocol import NotFiniteError, device_named, infer
from fcgym_agents.stored import agent_of
from fcgym_agents.training.config import Config
from fcgym_agents.training.curriculum import Curriculum
from fcgym_agents.training.dagger import DAggerTrainer
from fcgym_agents.training.folder import CHECKPOINT, RunFolder, check_resumable
from fcgym_agents.training.imitation import ImitationTrainer
from fcgym_agents.training.ppo import PPOTrainer
from fcgym_agents.training.trainer import Trainer

Callback = Callable[[dict[str, float], int], object]
_TRAINERS = {
    "ppo": PPOTrainer,
    "imitation": ImitationTrainer,
    "dagger": DAggerTrainer,
    "expert_iteration": DAggerTrainer,
}


def train(
    config: Config,
    out: Path | str,
    *,
    resume: bool = False,
    progress: Callable[[int, Curve], None] | None = None,
    callback: Callback | None = None,
) -> Curve:
    """Train into a run folder, and return the validation curve.

    After each round, `progress` gets the steps so far and the curve so far. `callback` gets all
    that TensorBoard gets: a dict of metrics, and the step.
    """
    parts.refuse_while_importing()
    out = Path(out)
    if resume and (out / checkpoints.RUN).exists():
        check_resumable(out, config)
    trainer = make_trainer(config, out if resume else None)
    folder = RunFolder(out, config, trainer)
    if config.start_from and not (out / CHECKPOINT).exists():
        folder.start_from(weights_at(config.start_from))

    with claimed(out, checkpoints.RUN, resume):
        folder.describe()
        if (out / CHECKPOINT).exists():
            folder.restore()
        else:
            folder.save()
        steps = folder.curve[-1]["steps"] if folder.curve else 0
        with SummaryWriter(str(out / "tensorboard"), purge_step=steps + 1) as writer:

            def log(metrics: dict[str, float], step: int) -> None:
                for name, value in metrics.items():
                    writer.add_scalar(name, value, step)
                if callback:
                    callback(dict(metrics), step)
                if progress:
                    progress(step, folder.curve)

            try:
                while steps < config.steps:
                    steps = _interval(trainer, folder, steps, log)
            except NotFiniteError as error:
                raise NotFiniteError(
                    f"training diverged after step {steps:,}: {error}. {out} keeps the weights "
                    "up to that step. Try a lower optimiser.learning_rate"
                ) from None
    return folder.curve


def make_trainer(config: Config, run: Path | None = None) -> Trainer:
    """Make the parts and try each once, so that a wrong one is named before anything is written."""
    if config.threads:
        torch.set_num_threads(config.threads)
    _keep_freed_memory()
    curriculum = Curriculum(config, run)
    games = curriculum.new_games(3, config.seed)
    _seed_torch(config.seed, 0)
    section = dict(config.network)  # unlike model_dump, this keeps a class that was given
    network = build_network(section, games.observation_space, run).to(device_named(config.device))
    with parts.blamed(f"env.observation {config.env.observation}"):
        observations = games.observe()
    with parts.blamed(f"env.reward {config.env.reward}"):
        masks = games.masks()
        games.step(masks.argmax(axis=1))
    if config.network.kind != "mlp":
        with parts.blamed(f"network.kind {config.network.kind}"):
            infer(network.eval(), observations, masks)
    if config.uses_sb3:
        from fcgym_agents.training.maskable_ppo import MaskablePPOTrainer

        return MaskablePPOTrainer(config, network, curriculum)
    return _TRAINERS[config.algorithm](config, network, curriculum)


def _interval(trainer: Trainer, folder: RunFolder, steps: int, log: Callback) -> int:
    """Train up to the next validation, and checkpoint. Return the steps so far."""
    config, curve, started = trainer.config, folder.curve, time.perf_counter()
    # Each interval is seeded afresh, so a resumed run is the same as an unbroken one.
    trainer.curriculum.steps = steps
    trainer.reseed(_seed_torch(config.seed, 1 + steps))
    end = min((steps // config.validation.every + 1) * config.validation.every, config.steps)
    while steps < end:
        round_started = time.perf_counter()
        taken, metrics = trainer.iterate(steps / config.steps)
        steps += taken
        metrics["train/steps_per_second"] = taken / (time.perf_counter() - round_started)
        log(metrics | trainer.curriculum.end_round(steps), steps)
    scores = _validate(config, trainer.network, trainer.curriculum.options["observation"])
    seconds = time.perf_counter() - started + (curve[-1]["seconds"] if curve else 0)
    curve.append({"steps": steps, "seconds": round(seconds, 1), **scores})
    folder.save()
    log({f"validation/{name}": value for name, value in scores.items()}, steps)
    return steps


def _seed_torch(seed: int, interval: int) -> int:
    """Derived seeds are far apart, so runs with adjacent seeds share no env's stream."""
    derived = int(np.random.SeedSequence([seed, interval]).generate_state(1)[0])
    torch.manual_seed(derived)
    return derived


def _validate(config: Config, network: nn.Module, observation: object) -> dict[str, float]:
    if not checkpoints.are_numbers(network.state_dict()):
        raise NotFiniteError("the weights are NaN")
    env, validation = config.env, config.validation
    agent = agent_of(config.model_dump(), network.eval(), observation, validation.agent == "search")
    agent.take_back = env.take_back
    games = play_games(
        agent,  # type: ignore[arg-type]
        validation.deals,
        env=env.id,
        free_cells=env.free_cells,
        ranks=validation.ranks,
        supermoves=env.supermoves,
        max_nodes=validation.max_nodes,
    )
    try:
        won, lengths = np.array([(game.won, game.length) for game in games]).reshape(-1, 2).T
    except AgentError as error:
        raise error.__cause__ or error from None
    if not len(won):
        raise ValueError(f"validation.deals: none of {validation.deals} counts in {env.id}")
    return {
        "win_rate": won.mean().item(),
        "mean_length": (won @ lengths / max(won.sum(), 1)).item(),
    }


def _keep_freed_memory() -> None:
    """glibc would hand each large tensor back to the system, to be paged in again at each step."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 1 << 25)
