"""fcgym train"""

import datetime
import functools
from pathlib import Path
from typing import Annotated, Any

import typer

from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.extras import require


def train(
    config: Annotated[Path | None, typer.Argument(help="A YAML file; see configs/.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run folder. By default a new one in runs/.")
    ] = None,
    steps: Annotated[int | None, options.counted("Replaces the config's steps.")] = None,
    seed: Annotated[int | None, typer.Option(help="Replaces the config's seed.")] = None,
    start_from: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="Begin with this run's best weights, or with policy's or search's."
        ),
    ] = None,
    env: Annotated[str | None, typer.Option(metavar="ID", help="Train on this task.")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Replaces one key, as in ppo.epochs=2."),
    ] = None,
    callback: Annotated[
        str | None,
        typer.Option(metavar="MODULE:FUNCTION", help="Gets each dict of metrics, and the step."),
    ] = None,
    resume: options.Resume = False,
    traceback: options.Traceback = False,
) -> None:
    """Train an agent. With no config, that is PPO with the graph network."""
    if resume and out is None:
        raise ValueError("--resume needs --out, the folder of the run")
    require("train", "fcgym train")
    from fcgym_agents import checkpoints, parts, training
    from fcgym_agents.history import Curve, best_point
    from fcgym_agents.training import config_files, folder
    from fcgym_agents.training.team import Team

    flags = {"steps": steps, "seed": seed, "start_from": start_from, "env.id": env}
    overrides: dict[str, Any] = {key: value for key, value in flags.items() if value is not None}
    for change in changes or ():
        key, equals, value = change.partition("=")
        if not equals or not key.strip():
            raise ValueError(f"--set takes KEY=VALUE, as in ppo.epochs=2, not {change!r}")
        overrides[key.strip()] = config_files.parse_yaml(value, f"--set {key}")
    out = out or Path("runs", f"{datetime.datetime.now():%Y%m%d-%H%M%S}")

    def read_config(out: Path) -> training.Config:
        if resume and config is None and (out / checkpoints.RUN).exists():
            stored = config_files.with_changes(folder.stored_settings(out), overrides)
            return config_files.checked(stored, "config")
        return training.load_config(config, **overrides)

    team = Team.join()
    settings = team.by_leader(functools.partial(read_config, out))
    if callback is not None:
        with parts.naming_faults(f"--callback: cannot load {callback}"):
            log = parts.import_named(callback)

    with showing_progress("steps", settings.steps) as progress:

        def show(done: int, curve: Curve) -> None:
            progress(done, f"validation {curve[-1]['win_rate']:.1%}" if curve else "")

        curve = training.train(
            settings, out, resume=resume, progress=show, callback=log if callback else None
        )
    if not team.leads:
        return
    best = best_point(checkpoints.load(out)[1]) or curve[-1]
    print(
        f"{out}: {curve[-1]['steps']:,} steps in {curve[-1]['seconds']:.0f} s; the best weights, "
        f"from step {best['steps']:,}, win {best['win_rate']:.2%} "
        f"of the validation deals {settings.validation.deals}"
    )
