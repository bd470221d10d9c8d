"""The loop that all algorithms share: learn, validate, checkpoint."""

import contextlib
import numbers
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from fcgym_agents import checkpoints, parts
from fcgym_agents.history import Curve, as_earlier, describe_validation
from fcgym_agents.loading import weights_at
from fcgym_agents.networks.growing import start_like
from fcgym_agents.networks.protocol import NotFiniteError
from fcgym_agents.training.config import Config
from fcgym_agents.training.folder import CHECKPOINT, RunFolder
from fcgym_agents.training.making import make_trainer, set_up
from fcgym_agents.training.snapshot import Snapshot, restore, take_snapshot
from fcgym_agents.training.team import SharedGradients, Team
from fcgym_agents.training.trainer import scheduled
from fcgym_agents.training.validation import validate

Callback = Callable[[dict[str, float], int], object]
Progress = Callable[[int, Curve], None]


def train(
    config: Config,
    out: Path | str,
    *,
    resume: bool = False,
    progress: Progress | None = None,
    callback: Callback | None = None,
) -> Curve:
    """Train into a run folder, and return the validation curve, which begins at step 0.

    After each round, `progress` gets the steps so far and the curve so far. `callback` gets all
    that TensorBoard gets: a dict of metrics, and the step. Under torchrun, every process calls
    this, and only the first calls those two.

    Raises:
        ValueError: for a wrong part or folder, before anything is written; or if it diverges.
    """
    parts.refuse_while_importing()
    out = Path(out)
    with contextlib.ExitStack() as held:
        run = _Run(config, RunFolder(out, config, resume, held), Team.join(), held)
        if run.team.leads:
            run.listeners = progress, callback
        try:
            run.train()
        except NotFiniteError as error:
            if not run.curve:
                raise
            raise NotFiniteError(
                f"training diverged after step {run.curve[-1]['steps']:,}: {error}. {out} keeps "
                "the weights up to that step. Try a lower optimiser.learning_rate"
            ) from None
        except OSError as error:
            if (out / checkpoints.RUN).exists():
                error.filename = error.filename or str(out)
                error.add_note(f"the run so far is in {out}, and --resume goes on from there")
            raise
    validation = describe_validation(config.model_dump())
    return [point | {"validation": validation} for point in run.curve]


class _Run:
    def __init__(
        self, config: Config, folder: RunFolder, team: Team, held: contextlib.ExitStack
    ) -> None:
        self.team = team
        self.curve: Curve = []
        self.listeners: tuple[Progress | None, Callback | None] = None, None
        self._config = config
        self._folder = folder
        self._held = held
        self._steps = 0
        self._earlier: dict[str, Any] | None = None
        self._writer: SummaryWriter | None = None

        checkpoint = team.by_leader(folder.open)
        self._trainer = make_trainer(config, folder.path if folder.resumes else None, team)
        if checkpoint is None:
            self._start()
        else:
            self._resume(checkpoint)
        self._gradients = SharedGradients(self._trainer.optimiser) if team.size > 1 else None
        self._started = time.perf_counter() - (self.curve[-1]["seconds"] if self.curve else 0)

    def _start(self) -> None:
        self._earlier = self.team.by_leader(self._load_start)
        self.team.share_weights(self._trainer.network)
        set_up(self._trainer, self.team.rank)

    def _load_start(self) -> dict[str, Any] | None:
        if not self._config.start_from:
            return None
        path = weights_at(self._config.start_from)
        tensors, about = checkpoints.load(path)
        start_like(self._trainer.network, tensors, about["config"]["network"], path)
        return as_earlier(about)

    def _resume(self, checkpoint: Snapshot) -> None:
        trainer, about = self._trainer, checkpoint.about
        self.curve = about["curve"]
        self._earlier = about["earlier"]
        self._steps = self.curve[-1]["steps"] if self.curve else 0
        trainer.curriculum.stage = about["stage"]
        trainer.curriculum.steps = self._steps
        set_up(trainer, self.team.rank, self._steps)
        restore(trainer, checkpoint, self.team.rank, self._folder.path / CHECKPOINT)

    def train(self) -> None:
        config = self._config
        if not self.curve:
            self._first_round()
        while self.curve[-1]["steps"] < config.steps:
            every = config.validation.every
            end = min((self.curve[-1]["steps"] // every + 1) * every, config.steps)
            while self._steps < end:
                self._log(self._round(), self._steps)
            self._save(self._validated())

    def _first_round(self) -> None:
        """Step 0 is written only once a round has shown that the algorithm works."""
        start = self._validated()
        try:
            metrics = self._round()
        except NotFiniteError:
            self._save(start)
            raise
        take_snapshot(self._trainer, self.team)  # a state may have grown in that round
        self._save(start)
        self._log(metrics, self._steps)

    def _round(self) -> dict[str, float]:
        trainer, rates = self._trainer, self._config.optimiser
        started = time.perf_counter()
        done = self._steps / self._config.steps
        rate = scheduled(rates.learning_rate, rates.final_learning_rate, done)
        for group in trainer.optimiser.param_groups:
            group["lr"] = rate
        taken, metrics = _checked_result(self._config.algorithm, trainer.iterate(done))
        if self._gradients:
            self._gradients.end_round()
            self.team.share_weights(trainer.network, only_buffers=True)

        counts, everyones, stages = zip(
            *self.team.gather(
                (taken, metrics | trainer.curriculum.metrics(), trainer.curriculum.stage)
            ),
            strict=True,
        )
        self._steps += sum(counts)
        trainer.curriculum.advance(self._steps, at_least=max(stages))
        names = dict.fromkeys(name for each in everyones for name in each)
        means = {name: float(np.mean([m[name] for m in everyones if name in m])) for name in names}
        speed = sum(counts) / (time.perf_counter() - started)
        return {"train/learning_rate": rate, **means, "train/steps_per_second": speed}

    def _validated(self) -> Snapshot:
        """Add a point to the curve, and take the snapshot that goes with it."""
        scores = validate(self._trainer, self.team)
        seconds = round(time.perf_counter() - self._started, 1)
        self.curve.append({"steps": self._steps, "seconds": seconds, **scores})
        tensors, about = take_snapshot(self._trainer, self.team)
        return Snapshot(tensors, about | {"curve": list(self.curve), "earlier": self._earlier})

    def _save(self, snapshot: Snapshot) -> None:
        self.team.by_leader(lambda: self._folder.save(snapshot))
        point = snapshot.about["curve"][-1]
        scores = {f"validation/{name}": point[name] for name in ("win_rate", "mean_length")}
        self._log(scores, point["steps"])

    def _log(self, metrics: dict[str, float], step: int) -> None:
        if not self.team.leads:
            return
        if self._writer is None:
            purge_step = self.curve[-1]["steps"] + 1 if step else 0
            writer = SummaryWriter(str(self._folder.path / "tensorboard"), purge_step=purge_step)
            self._writer = self._held.enter_context(writer)
        for name, value in metrics.items():
            self._writer.add_scalar(name, value, step)
        progress, callback = self.listeners
        if callback:
            callback(dict(metrics), step)
        if progress:
            progress(step, self.curve)


def _checked_result(algorithm: str, result: Any) -> tuple[int, dict[str, float]]:
    wanted = f"algorithm {algorithm}: iterate must return its steps and a dict of metrics"
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise ValueError(f"{wanted}, not {result!r:.80}")
    steps, metrics = result
    if not isinstance(steps, numbers.Integral) or int(steps) < 1:
        raise ValueError(f"{wanted}, and the steps are a whole number from 1, not {steps!r:.80}")
    if not isinstance(metrics, Mapping):
        raise ValueError(f"{wanted}, not a {type(metrics).__name__}")
    numeric = {}
    for name, value in metrics.items():
        with parts.naming_faults(f"{wanted}, and {name!r} is no number"):
            numeric[str(name)] = float(value.item() if hasattr(value, "item") else value)
    return int(steps), numeric
