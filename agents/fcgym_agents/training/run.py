"""The loop that all algorithms share: learn, validate, checkpoint."""

import contextlib
import numbers
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from torch.utils.tensorboard import SummaryWriter

from fcgym.jobs import StorageError
from fcgym.usage import Usage, apart, cpu_seconds
from fcgym_agents.loading import weights_at
from fcgym_agents.networks.compiled import NotFiniteError
from fcgym_agents.networks.growing import start_like
from fcgym_agents.networks.protocol import device_named
from fcgym_agents.networks.rng import IsolatedRngs
from fcgym_agents.storage import checkpoints, user_code
from fcgym_agents.storage.description import Curve, EarlierRuns, SpentByRun
from fcgym_agents.storage.history import as_earlier, validation_of
from fcgym_agents.training.building import make_trainer, set_up
from fcgym_agents.training.config import Config
from fcgym_agents.training.config_files import as_it_began
from fcgym_agents.training.distributed import ProcessGroup, SharedGradients
from fcgym_agents.training.folder import RunFolder, steps_in, stored_settings
from fcgym_agents.training.snapshot import Snapshot, restore, take_snapshot
from fcgym_agents.training.stopping import StopRequest
from fcgym_agents.training.trainer import scheduled
from fcgym_agents.training.validation import validate

Callback = Callable[[dict[str, float], int], object]
Progress = Callable[[int, Curve], None]

_SECONDS_BETWEEN_SAVES = 60
_MOST_TIME_FOR_SAVING = 0.05


def train(
    config: Config,
    out: Path | str,
    *,
    resume: bool = False,
    progress: Progress | None = None,
    callback: Callback | None = None,
) -> Curve:
    """Train an agent into a run folder, and return the validation curve.

    On Ctrl-C or SIGTERM, the run finishes its iteration, saves a checkpoint, and stops. The
    process's global RNG state is left as it was, and runs in several threads take turns. Under
    torchrun every process calls this function, but only one calls `progress` and `callback`.

    Args:
        config: the run's settings, as from `load_config`.
        out: the run folder, for the config, the checkpoint, the best weights and TensorBoard's log.
        resume: whether to continue the run in `out` from its checkpoint.
        progress: called after each iteration and validation, with the steps and the curve so far.
        callback: called with everything that TensorBoard gets: a dict of metrics, and the step.

    Returns:
        A dict for each validation, from step 0 on. The keys are `steps`, `seconds`, `win_rate`
            (0 to 1), `mean_length` (decisions per win), and the labels `validation` and `task`.

    Raises:
        ValueError: if the folder or a part that the config names is wrong, in which case nothing
            is written; or if training diverges.
    """
    user_code.refuse_while_importing()
    out = Path(out)
    group = ProcessGroup.join()
    group.elect(steps_in(out))
    if resume and group.leads and not out.exists():
        warnings.warn(f"{out} has no run to resume, so a new one begins", stacklevel=2)
    if resume and config.start_from:
        stored = group.by_leader(
            lambda: stored_settings(out) if (out / checkpoints.RUN).exists() else None
        )
        config = as_it_began(config, stored) if stored else config
    with contextlib.ExitStack() as held:
        run = Run(config, RunFolder(out, config, resume or group.was_restarted, held), group, held)
        if group.leads:
            run.listeners = progress, callback
        try:
            run.train(held.enter_context(StopRequest()))
        except NotFiniteError as error:
            if not run.curve:
                raise
            raise NotFiniteError(
                f"training diverged after step {run.curve[-1]['steps']:,}: {error}. {out} keeps "
                "the weights up to that step. Try a lower optimiser.learning_rate"
            ) from None
        except (OSError, KeyboardInterrupt, SystemExit) as error:
            if (out / checkpoints.RUN).exists():
                error.add_note(f"the run so far is in {out}, and --resume goes on from there")
            raise
    labels = validation_of(config.model_dump()).labels()
    return [point | labels for point in run.curve]


class _IterationReport(NamedTuple):
    """What each process tells the others."""

    steps: int
    metrics: dict[str, float]
    stage: int
    usage: Usage
    n_backward_passes: int
    weights: str
    wants_to_save: bool
    signal: int | None


class Run:
    def __init__(
        self, config: Config, folder: RunFolder, group: ProcessGroup, held: contextlib.ExitStack
    ) -> None:
        self.curve: Curve = []
        self.listeners: tuple[Progress | None, Callback | None] = None, None
        self.spent = SpentByRun(
            steps=0, moves=0, solver=False, teacher=None, seconds=0, cpu_seconds=0
        )
        self._config = config
        self._folder = folder
        self._group = group
        self._held = held
        self._earlier: EarlierRuns | None = None
        self._writer: SummaryWriter | None = None
        self._stop = StopRequest()
        held.enter_context(apart())
        self._rngs = held.enter_context(IsolatedRngs(device_named(config.device), config.threads))

        checkpoint = group.by_leader(folder.open)
        self.trainer = make_trainer(config, folder.path if folder.resumes else None, group)
        if checkpoint is None:
            self._start()
        else:
            self._resume(checkpoint)
        self._gradients = SharedGradients(self.trainer.network, group) if group.size > 1 else None
        self._started: float = time.perf_counter() - self.spent.seconds
        self._cpu_at_start = cpu_seconds()
        self._next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES

    def _start(self) -> None:
        self._earlier = self._group.by_leader(self._load_start)
        self._group.share_weights(self.trainer.network, self._group.leader)
        with Usage().counting() as usage:
            set_up(self.trainer, self._group.rank)
        self.spent.teacher = self.trainer.teacher_checksum
        self._spend(0, self._group.gather(usage))

    def _load_start(self) -> EarlierRuns | None:
        if not self._config.start_from:
            return None
        path = weights_at(self._config.start_from)
        tensors, description = checkpoints.load(path)
        start_like(self.trainer.network, tensors, description.config["network"], path)
        return as_earlier(description)

    def _resume(self, checkpoint: Snapshot) -> None:
        trainer, description = self.trainer, checkpoint.description
        self.curve = description.curve
        self.spent = description.spent
        self._earlier = description.earlier
        trainer.curriculum.stage = description.stage
        trainer.curriculum.steps = self.spent.steps
        set_up(trainer, self._group.rank, self.spent.steps)
        if trainer.teacher_checksum:
            self._check_teacher(trainer.teacher_checksum, description.teachers)
        restore(trainer, checkpoint, self._group.rank, self._folder.path / checkpoints.CHECKPOINT)

    def _check_teacher(self, teacher: str, allowed: list[str] | None) -> None:
        """Refuse a teacher that is not allowed. If any is allowed, add this one to the record."""
        if allowed is None:
            earlier = self.spent.teacher.split(",") if self.spent.teacher else []
            self.spent.teacher = ",".join(dict.fromkeys(earlier + teacher.split(",")))
        elif not set(teacher.split(",")) <= set(allowed):
            raise StorageError(
                f"{self._folder.path} began with another teacher: the weights that its algorithm "
                "loads have changed since. Put those back, or begin a new run"
            )

    def train(self, stop: StopRequest) -> None:
        self._stop = stop
        config = self._config
        if not self.curve:
            self._first_iteration()
        while self.curve[-1]["steps"] < config.steps:
            every = config.validation.every
            end = min((self.curve[-1]["steps"] // every + 1) * every, config.steps)
            while self.spent.steps < end:
                self._after_iteration(*self.iterate())
            self._validate()
            self._save(self._snapshot())
            self._log_validation(self.curve[-1])

    def _first_iteration(self) -> None:
        """Run the first iteration, and save step 0 only once the algorithm has worked."""
        self._validate()
        start = self._snapshot(copies=True)
        try:
            outcome = self.iterate()
        except NotFiniteError:
            self._save(start)
            raise
        self._snapshot()  # checks that the state can still be packed after an iteration
        self._save(start)
        self._log_validation(self.curve[0])
        self._after_iteration(*outcome)

    def iterate(self) -> tuple[dict[str, float], list[_IterationReport]]:
        trainer, rates = self.trainer, self._config.optimiser
        started = time.perf_counter()
        progress = self.spent.steps / self._config.steps
        rate = scheduled(rates.learning_rate, rates.final_learning_rate, progress)
        for parameters in trainer.optimiser.param_groups:
            parameters["lr"] = rate
        with Usage().counting() as usage:
            result = trainer.iterate(progress)
        steps, metrics = _checked_result(self._config.algorithm, result)

        weights = dict(trainer.network.named_parameters())
        own = _IterationReport(
            steps,
            metrics | trainer.curriculum.metrics(),
            trainer.curriculum.stage,
            usage,
            self._gradients.end_iteration() if self._gradients else 0,
            checkpoints.checksum(weights) if self._gradients else "",
            time.monotonic() >= self._next_save,
            self._stop.signal,
        )
        reports = self._group.gather(own)
        self._keep_in_step(reports)
        steps = sum(report.steps for report in reports)
        self._spend(steps, [report.usage for report in reports])
        trainer.curriculum.advance(self.spent.steps, at_least=max(r.stage for r in reports))

        everyones = [report.metrics for report in reports]
        names = dict.fromkeys(name for each in everyones for name in each)
        means = {name: float(np.mean([m[name] for m in everyones if name in m])) for name in names}
        speed = steps / (time.perf_counter() - started)
        return {"train/learning_rate": rate, **means, "train/steps_per_second": speed}, reports

    def _keep_in_step(self, reports: list[_IterationReport]) -> None:
        """Check that the weights agree. A process that made fewer updates copies the busiest."""
        group, trainer = self._group, self.trainer
        passes = [report.n_backward_passes for report in reports]
        busiest = passes.index(max(passes))
        weights = {each.weights for each in reports if each.n_backward_passes == passes[busiest]}
        if len(weights) > 1:
            raise ValueError(
                f"the processes' weights differ after step {self.spent.steps:,}. "
                f"Under torchrun, {self._config.algorithm} may change them only by the gradients "
                "of backward(), with the same settings in each process"
            )
        is_even = min(passes) == max(passes)
        group.share_weights(trainer.network, busiest, only_buffers=is_even)
        if not is_even:
            trainer.optimiser.load_state_dict(group.by_rank(busiest, trainer.optimiser.state_dict))

    def _spend(self, steps: int, usages: list[Usage]) -> None:
        spent = self.spent
        spent.steps += steps
        if spent.moves is not None:
            spent.moves += sum(usage.moves for usage in usages)
        if any(usage.solver for usage in usages):
            spent.solver = True

    def _after_iteration(self, metrics: dict[str, float], reports: list[_IterationReport]) -> None:
        signal = next((report.signal for report in reports if report.signal), None)
        if signal or any(report.wants_to_save for report in reports):
            self._save(self._snapshot())
        self._log(metrics, self.spent.steps)
        if signal:
            self._stop.stop_for(signal)

    def _validate(self) -> None:
        scores = validate(self.trainer, self._group)
        self.curve.append({"steps": self.spent.steps, "seconds": self._seconds(), **scores})

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._started, 1)

    def _cpu_seconds(self) -> float | None:
        """Return the CPU time, or None under torchrun or if the run began without counting it."""
        earlier = self.spent.cpu_seconds
        if earlier is None or self._group.size > 1:
            return None
        return round(earlier + cpu_seconds() - self._cpu_at_start, 1)

    def _snapshot(self, copies: bool = False) -> Snapshot:
        self._saving_since = time.monotonic()
        spent = replace(self.spent, seconds=self._seconds(), cpu_seconds=self._cpu_seconds())
        return take_snapshot(self.trainer, self._group, self.curve, spent, self._earlier, copies)

    def _save(self, snapshot: Snapshot) -> None:
        if not checkpoints.have_no_nan(checkpoints.only_network(snapshot.tensors)):
            raise NotFiniteError("the weights are NaN")
        self._group.by_leader(lambda: self._folder.save(snapshot))
        now = time.monotonic()
        pause = (now - self._saving_since) / _MOST_TIME_FOR_SAVING
        self._next_save = now + max(_SECONDS_BETWEEN_SAVES, pause)

    def _log_validation(self, point: dict[str, Any]) -> None:
        scores = {f"validation/{name}": point[name] for name in ("win_rate", "mean_length")}
        self._log(scores, point["steps"])

    def _log(self, metrics: dict[str, float], step: int) -> None:
        if not self._group.leads:
            return
        if self._writer is None:  # what a killed run logged after its checkpoint is dropped
            writer = SummaryWriter(str(self._folder.path / "tensorboard"), purge_step=step)
            self._writer = self._held.enter_context(writer)
        for name, value in metrics.items():
            self._writer.add_scalar(name, value, step)
        progress, callback = self.listeners
        with self._rngs.paused():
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
        with user_code.naming_faults(f"{wanted}, and {name!r} is no number"):
            numeric[str(name)] = float(value.item() if hasattr(value, "item") else value)
    return int(steps), numeric
