"""fcgym train"""

import datetime
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.extras import require
from fcgym.jobs.workers import keep_freed_memory


def train(
    config: Annotated[
        Path | None, typer.Argument(help="A YAML config file. configs/ has examples.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run folder. By default a new one in runs/.")
    ] = None,
    steps: Annotated[
        int | None, options.counted("The number of steps to train for. Overrides the config.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The random seed. Overrides the config.")] = None,
    start_from: Annotated[
        str | None,
        typer.Option(
            metavar="RUN",
            help="Start from a run folder's best weights, a weights file, "
            "or a shipped agent such as policy or search.",
        ),
    ] = None,
    env: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The id of the task to train on. Overrides the config."),
    ] = None,
    changes: options.Changes = None,
    callback: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:FUNCTION",
            help="A function to call with each dict of metrics and its step.",
        ),
    ] = None,
    resume: options.Resume = False,
    traceback: options.Traceback = False,
) -> None:
    """Train an agent, and save it in a run folder.

    Settings that the config leaves out take the task's tuned defaults.
    """
    require("train", "fcgym train")
    from fcgym_agents import training
    from fcgym_agents.storage import checkpoints
    from fcgym_agents.storage.description import Curve
    from fcgym_agents.storage.history import best_point
    from fcgym_agents.training import config_files, folder
    from fcgym_agents.training.distributed import ProcessGroup

    flags = {"steps": steps, "seed": seed, "start_from": start_from, "env.id": env}
    overrides: dict[str, Any] = {key: value for key, value in flags.items() if value is not None}
    overrides |= options.overrides_in(changes)
    group = ProcessGroup.join()
    group.elect(folder.steps_in(out) if out else 0)
    group.by_leader(lambda: options.check_resumable(out, resume))
    run = out or group.by_leader(_new_folder)

    def read_config() -> training.Config:
        if resume and config is None and (run / checkpoints.RUN).exists():
            stored = config_files.with_changes(folder.stored_settings(run), overrides)
            return config_files.checked(stored, "config")
        return training.load_config(config, **overrides)

    settings = group.by_leader(read_config)
    keep_freed_memory()
    with showing_progress("steps", settings.steps) as progress:

        def show(done: int, curve: Curve) -> None:
            progress(done, f"validation {curve[-1]['win_rate']:.1%}" if curve else "")

        log = _callback_named(callback) if callback else None
        curve = training.train(settings, run, resume=resume, progress=show, callback=log)
    if not group.leads:
        return
    best = best_point(checkpoints.describe(run)) or curve[-1]
    print(
        f"{run}: {curve[-1]['steps']:,} steps in {curve[-1]['seconds']:.0f} s; the best weights, "
        f"from step {best['steps']:,}, win {best['win_rate']:.2%} "
        f"of the validation deals {settings.validation.deals}"
    )


def _new_folder() -> Path:
    return Path("runs", f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}")


def _callback_named(name: str) -> Callable[[dict[str, float], int], None]:
    from fcgym_agents.storage import user_code

    with user_code.naming_faults(f"--callback: cannot load {name}"):
        callback = user_code.import_named(name)

    def log(metrics: dict[str, float], step: int) -> None:
        with user_code.naming_faults(f"--callback {name}"):
            callback(metrics, step)

    return log
