"""Trains a config for two iterations, writing nothing, to predict the costs of its whole run."""

import contextlib
import copy
import tempfile
import time
from pathlib import Path

from fcgym.evaluation import AgentRecord, Training
from fcgym.evaluation.benchmark.tracks import Track, check_fit
from fcgym.usage import Watch
from fcgym_agents.storage.history import training_deals
from fcgym_agents.training.config import Config
from fcgym_agents.training.distributed import ProcessGroup
from fcgym_agents.training.folder import RunFolder
from fcgym_agents.training.run import Run

_VALIDATION_SHARE = 0.3
"""The typical time of validation and evaluation, as a fraction of the training time."""


def try_config(config: Config, track: Track, task: str) -> float:
    """Refuse a config that cannot fit the track. Return the seconds that a run should take."""
    with contextlib.ExitStack() as held:
        unused = Path(held.enter_context(tempfile.TemporaryDirectory()), "run")
        run = Run(config, RunFolder(unused, config, False, held), ProcessGroup(), held)
        run.iterate()  # which also loads the kernels
        first, started = copy.copy(run.spent), time.perf_counter()
        run.iterate()
        seconds = time.perf_counter() - started
        games = run.trainer.curriculum.new_games(3)
        with Watch().counting() as observing:
            games.observe()

    spent = run.spent
    first_moves, all_moves = first.moves or 0, spent.moves or 0
    iteration_steps = spent.steps - first.steps
    iterations_left = max(config.steps - first.steps, 0) / iteration_steps
    training = Training(
        steps=config.steps,
        moves=round(first_moves + iterations_left * (all_moves - first_moves)),
        deals=training_deals(config.model_dump()),
        from_weights=bool(config.start_from),
        teacher=spent.teacher,
        reward=config.env.reward,
        solver=spent.solver,
    )
    record = AgentRecord(training=training, observation=str(config.env.observation))
    check_fit(track, task, "this config", record, observing.looked_ahead())
    return float((1 + _VALIDATION_SHARE) * (1 + iterations_left) * seconds)
