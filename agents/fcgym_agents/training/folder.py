"""A run folder: its description, its checkpoint and its best weights."""

import contextlib
import importlib.metadata
import platform
import warnings
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fcgym.jobs import StorageError, check_same, dump_stamped, lock_folder, write_atomically
from fcgym_agents.storage import checkpoints, user_code
from fcgym_agents.storage.checkpoints import BEST, CHECKPOINT, RUN
from fcgym_agents.storage.description import Description
from fcgym_agents.storage.history import best_point
from fcgym_agents.training.config import Config
from fcgym_agents.training.config_files import CONFIG, as_yaml, checked, read_config, read_run
from fcgym_agents.training.snapshot import Snapshot

_LIBRARIES = ("gymnasium", "numba", "numpy", "torch", "stable-baselines3", "sb3-contrib")
_MAY_CHANGE = {"threads", "device"}


def steps_in(folder: Path) -> int:
    """How far the run in a folder has come, or -1 if there is none."""
    with contextlib.suppress(StorageError, OSError):
        return checkpoints.describe(folder / CHECKPOINT).spent.steps
    return 0 if (folder / RUN).exists() else -1


def stored_settings(folder: Path) -> dict[str, Any]:
    return checked(read_run(folder)["config"], folder / RUN).model_dump()


def _check_resumable(folder: Path, config: Config) -> None:
    def fixed(settings: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if key not in _MAY_CHANGE}

    stored = stored_settings(folder)
    anew = f"to go on from its best weights in a new run, use --start-from {folder}"
    if (folder / CONFIG).exists():
        edited = checked(read_config(folder / CONFIG), folder / CONFIG).model_dump()
        try:
            check_same(folder, stored, edited)
        except StorageError as error:
            raise StorageError(f"{CONFIG} has been edited: {error}. Undo that, or {anew}") from None
    given = config.model_dump()
    if stored["algorithm_args"] == config.algorithm_args:  # the benchmark's dump hides secrets
        given["algorithm_args"] = config.algorithm_args
    check_same(folder, fixed(stored), fixed(given))
    if not (folder / CHECKPOINT).exists() and (folder / BEST).exists():
        curve = checkpoints.describe(folder).curve
        if curve and curve[-1]["steps"]:
            raise StorageError(f"{folder} cannot be resumed, as it has no {CHECKPOINT}; {anew}")


def _unknown_parts(config: Config, run: Path) -> dict[str, None]:
    """Return the parts that no file identifies, so that runs cannot be verified as one method."""
    env, sampler = config.env, config.curriculum.sampler
    functions = {"reward": env.reward, "observation": env.observation, "sampler": sampler}
    unknown = [key for key, part in functions.items() if isinstance(part, user_code.Given)]
    for key, name in (("algorithm", config.algorithm), ("network", config.network.kind)):
        if "<" in name or (":" in name and not user_code.source_checksums([name], run)):
            unknown.append(key)  # a class from a notebook, or one that a function made
    return dict.fromkeys(unknown)


class RunFolder:
    """A run's folder, made by the first `save`. `open` or `save` locks it until `held` closes."""

    def __init__(
        self, path: Path, config: Config, resume: bool, held: contextlib.ExitStack
    ) -> None:
        self.path = path
        self.resumes = resume
        self._config = config
        self._held = held
        self._is_locked = False
        self._best: Snapshot | None = None
        self._parts: dict[str, Any] = {}
        """The parts that became unknown after the run began, in the form of `_unknown_parts`."""

    def open(self) -> Snapshot | None:
        """Refuse a folder that this run may not write. Return its checkpoint, if it has one."""
        if not self.path.exists():
            return None
        self._lock()
        if not (self.path / RUN).exists():
            return None
        _check_resumable(self.path, self._config)
        self._note_edits()
        if not (self.path / CHECKPOINT).exists():
            return None
        checkpoint = Snapshot(*checkpoints.load(self.path / CHECKPOINT))
        self._parts = checkpoint.description.parts | self._parts
        if (self.path / BEST).exists():
            self._best = Snapshot(*checkpoints.load(self.path))
        elif checkpoint.description.curve:
            self._save_best(checkpoint)
        return checkpoint

    def _lock(self) -> None:
        if not self._is_locked:
            self._held.enter_context(lock_folder(self.path, RUN, self.resumes))
            self._is_locked = True

    def _note_edits(self) -> None:
        self._parts |= _unknown_parts(self._config, self.path)
        stored = read_run(self.path)["sources"]
        now = user_code.source_checksums(self._config.own_parts(), self.path)
        for module in stored:
            if now.get(module, stored[module]) != stored[module]:
                self._parts["edited code"] = None
                warnings.warn(
                    f"the module {module} has been edited since {self.path} began, "
                    "so the run goes on with other code, and is no seed of the unedited method",
                    stacklevel=1,
                )

    def save(self, snapshot: Snapshot) -> None:
        """Save the best weights and then the checkpoint, so a run killed in between redoes both."""
        self._lock()
        self._describe()
        self._save_best(snapshot)
        self._write(CHECKPOINT, *snapshot)

    def _save_best(self, snapshot: Snapshot) -> None:
        """The best weights are stored with the whole curve so far, also if they are older."""
        latest = snapshot.description
        point = latest.curve[-1]
        best = best_point(self._best.description) if self._best else None
        was_just_validated = latest.spent.steps == point["steps"]
        is_better = best and was_just_validated and point["win_rate"] >= best["win_rate"]
        if self._best is None or best is None or is_better:
            weights = checkpoints.only_network(snapshot.tensors)
            self._best = Snapshot(weights, replace(latest, steps=point["steps"]))
            best = point
        outputs = self._best.description.outputs
        description = replace(latest, steps=best["steps"], outputs=outputs, state=None)
        self._write(BEST, self._best.tensors, description)

    def _write(self, name: str, tensors: dict[str, Any], description: Description) -> None:
        run = read_run(self.path)
        description = replace(
            description,
            config=self._config.model_dump(),
            sources=run["sources"],
            parts=run["parts"] | self._parts,
        )
        checkpoints.save(self.path / name, tensors, description)

    def _describe(self) -> None:
        """Write run.json and config.yaml if they are missing. Neither is ever overwritten."""
        config = self._config
        if not (self.path / RUN).exists():
            versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
            content = {
                "env_id": config.env.id,
                "config": config.model_dump(),
                "versions": versions | {"python": platform.python_version()},
                "sources": user_code.source_checksums(config.own_parts()),
                "parts": _unknown_parts(config, self.path),
            }
            write_atomically(self.path / RUN, dump_stamped("run", content).encode())
        if not (self.path / CONFIG).exists():
            write_atomically(self.path / CONFIG, as_yaml(config))
