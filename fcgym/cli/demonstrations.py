"""fcgym demonstrations"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.env.observations import OBSERVATIONS
from fcgym.errors import one_of
from fcgym.extras import require
from fcgym.game.rules import Rules
from fcgym.jobs.journal import stored_setting
from fcgym.jobs.loop import JobOptions, run_job
from fcgym.solver.batch import DEFAULT_MAX_NODES
from fcgym.solver.solve import Effort


def demonstrations(
    out: Annotated[Path, typer.Option(help="The folder for the dataset.")],
    deals: Annotated[str | None, typer.Option(help=options.DEALS_HELP)] = None,
    moves: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Export the wins in this file of written games, in place of --deals.",
        ),
    ] = None,
    dialect: options.Dialect = None,
    observation: Annotated[
        str, typer.Option(help="The observation: cards, grid, compact or raw.")
    ] = "cards",
    short: Annotated[bool, typer.Option(help="Whether the solver looks for short wins.")] = True,
    free_cells: options.FreeCells = 4,
    take_back: options.TakeBack = True,
    resume: options.Resume = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
) -> None:
    """Export won games as a Minari dataset with action masks.

    The games are the solver's wins of --deals, or the written games in --moves.
    """
    options.exactly_one({"--deals": deals, "--moves": moves})
    options.check_resumable(out, resume)
    one_of("--observation", observation, OBSERVATIONS)
    require("minari", "fcgym demonstrations")
    from fcgym.datasets.demonstrations import (
        DATASET,
        Demonstrations,
        WrittenDemonstrations,
        has_minari_name,
    )

    if not has_minari_name(out):
        print(f"Minari lists only folders with a version, such as {out}-v0.", file=sys.stderr)
    rules = Rules(free_cells, take_back=take_back)
    if moves is not None:
        games = options.read_written_games(moves, None, dialect, rules)
        written = WrittenDemonstrations(games, rules, observation, out)
        n_won = run_job(written, JobOptions(out, resume))["solvable"]
        print(f"{n_won:,} episodes from {len(games):,} games are in {out / DATASET}")
        return
    listed = options.read_deals(deals or "")
    effort = Effort(stored_setting(out, resume, "max_nodes", DEFAULT_MAX_NODES), short)
    job = Demonstrations(listed, rules, effort, observation, out)
    with showing_progress("deals", len(listed)) as progress:
        summary = run_job(job, JobOptions(out, resume, workers, ray, progress))
    print(f"{summary['solvable']:,} episodes from {len(listed):,} deals are in {out / DATASET}")
