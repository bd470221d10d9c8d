"""fcgym train"""

import datetime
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
    steps: Annotated[int | None, typer.Option(help="Replaces the config's steps.")] = None,
    seed: Annotated[int | None, typer.Option(help="Replaces the config's seed.")] = None,
    start_from: Annotated[
        str | None, typer.Option(metavar="RUN", help="Begin with this run's best weights.")
    ] = None,
    resume: options.Resume = False,
) -> None:
    """Train an agent. With no config, that is MaskablePPO with the card network."""
    if resume and out is None:
        raise ValueError("--resume needs --out, the folder of the run")
    require("train", "fcgym train")
    from fcgym_agents import training
    from fcgym_agents.history import Curve
    from fcgym_agents.training import folder

    flags = {"steps": steps, "seed": seed, "start_from": start_from}
    overrides: dict[str, Any] = {key: value for key, value in flags.items() if value is not None}
    out = out or Path("runs", f"{datetime.datetime.now():%Y%m%d-%H%M%S}")
    if resume and config is None and (out / folder.RUN).exists():
        overrides = folder.stored_config(out).model_dump() | overrides
    settings = training.load_config(config, **overrides)

    with showing_progress("steps", settings.steps) as progress:

        def show(done: int, curve: Curve) -> None:
            progress(done, f"validation {curve[-1]['win_rate']:.1%}" if curve else "")

        curve = training.train(settings, out, resume=resume, progress=show)
    best = max(reversed(curve), key=lambda point: point["win_rate"])
    print(
        f"{out}: {curve[-1]['steps']:,} steps in {curve[-1]['seconds']:.0f} s; the best weights, "
        f"from step {best['steps']:,}, win {best['win_rate']:.2%} "
        f"of the validation deals {settings.validation.deals}"
    )
