"""fcgym demonstrations"""

from pathlib import Path
from typing import Annotated

import typer

from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.datasets.sweep import SolverSettings
from fcgym.env.observations import OBSERVATIONS
from fcgym.errors import one_of
from fcgym.extras import require
from fcgym.game.deals import Deals
from fcgym.jobs.loop import Running, run_job


def demonstrations(
    deals: Annotated[str, typer.Option(help=options.DEALS_HELP)],
    out: Annotated[Path, typer.Option(help="A folder for the dataset.")],
    observation: Annotated[str, typer.Option(help="cards, grid, compact or raw.")] = "cards",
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
    from fcgym.datasets.demonstrations import DATASET, Demonstrations

    listed = Deals.parse(deals)
    job = Demonstrations(
        listed, SolverSettings(free_cells, take_back, short=short), observation, out
    )
    with showing_progress("deals", len(listed)) as progress:
        summary = run_job(job, listed, Running(out, resume, workers, ray, progress))
    print(f"{summary['solvable']:,} episodes from {len(listed):,} deals are in {out / DATASET}")
