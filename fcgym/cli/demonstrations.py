"""fcgym demonstrations"""

from pathlib import Path
from typing import Annotated, Any

import typer

from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.env.options import OBSERVATIONS, one_of
from fcgym.evaluation.journal import read_records
from fcgym.evaluation.sweep import SOLUTIONS, SolverSettings, sweep
from fcgym.extras import require
from fcgym.game.deals import Deals


def demonstrations(
    deals: Annotated[str, typer.Option(help=options.DEALS_HELP)],
    out: Annotated[Path, typer.Option(help="A folder for the dataset.")],
    observation: Annotated[str, typer.Option(help="cards, grid or compact.")] = "cards",
    short: Annotated[bool, typer.Option(help="Whether to look for short solutions.")] = True,
    free_cells: options.FreeCells = 4,
    take_back: options.TakeBack = True,
    resume: options.Resume = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
) -> None:
    """Solve deals, and export the games as a Minari dataset with masks."""
    one_of("--observation", observation, OBSERVATIONS)
    require("minari", "fcgym demonstrations")
    from fcgym.evaluation.demonstrations import DATASET, write_dataset

    def export() -> None:
        if not (out / DATASET).exists():
            env = {"observation": observation, "free_cells": free_cells, "take_back": take_back}
            write_dataset(out, read_records(out / SOLUTIONS), env)

    listed = Deals.parse(deals)
    purpose: dict[str, Any] = {"command": "demonstrations", "observation": observation}
    with showing_progress("deals", len(listed)) as progress:
        summary = sweep(
            listed,
            SolverSettings(free_cells, take_back, short=short),
            out=out,
            resume=resume,
            workers=workers,
            ray=ray,
            progress=progress,
            purpose=purpose,
            afterwards=export,
        )
    print(f"{summary['solvable']:,} episodes from {len(listed):,} deals are in {out / DATASET}")
