"""fcgym benchmark"""

import contextlib
import functools
import sys
from pathlib import Path
from typing import Annotated

import typer

from fcgym.cli import options, reporting
from fcgym.cli.progress import Reporter, showing_progress
from fcgym.evaluation.benchmark.tasks import ENV_IDS
from fcgym.evaluation.benchmark.tracks import TRACKS


def benchmark(
    track: Annotated[
        str, typer.Option(help=f"The track, which sets what an agent may use: {', '.join(TRACKS)}.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the runs, their games and the score.")],
    entry: Annotated[
        str | None,
        typer.Argument(
            help="The method: MODULE:FUNCTION, which takes a Run and returns an agent, "
            "or a YAML config for fcgym's trainer."
        ),
    ] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(
            help="Score this trained agent in place of training one. Repeat it for each seed. "
            "{task} in its name stands for the task's name."
        ),
    ] = None,
    tasks: Annotated[
        str,
        typer.Option(
            help=f"The tasks to run, from {','.join(ENV_IDS)}. By default all of the track's."
        ),
    ] = "",
    seeds: Annotated[
        int | None, typer.Option(help="The number of seeds to train.  [default: 5]")
    ] = None,
    changes: options.Changes = None,
    validation: Annotated[
        bool, typer.Option("--validation", help="Score on validation deals in place of test deals.")
    ] = False,
    details: reporting.Details = False,
    report: reporting.Report = False,
    export: reporting.Export = None,
    resume: options.Resume = False,
    allow_edits: Annotated[
        bool,
        typer.Option(
            "--allow-edits",
            help="Let --resume continue after your code or its keywords have changed.",
        ),
    ] = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    traceback: options.Traceback = False,
) -> None:
    """Train and score a method on the benchmark.

    Each seed is trained and evaluated on each task. The score is printed beside the baselines.
    """
    import fcgym_agents

    options.check_resumable(out, resume)
    output = reporting.Reporting(out, report, export, details)
    with contextlib.ExitStack() as stack:
        # Hide fcgym's flags from an entry's function that parses sys.argv itself.
        stack.callback(setattr, sys, "argv", sys.argv)
        sys.argv = sys.argv[:1]

        @functools.cache  # one display, opened once the number of runs is known
        def reporter(n_runs: int) -> Reporter:
            return stack.enter_context(showing_progress("runs", n_runs))

        result = fcgym_agents.benchmark(
            entry,
            track=track,
            out=out,
            agents=agent or (),
            tasks=tasks.replace(",", " ").split(),
            seeds=seeds,
            overrides=options.overrides_in(changes),
            validation=validation,
            resume=resume,
            allow_edits=allow_edits,
            workers=workers,
            ray=ray,
            on_estimate=_announce,
            progress=lambda done, n_runs: reporter(n_runs)(done),
        )
    output.show(result)


def _announce(seconds: float) -> None:
    time = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{max(seconds / 60, 1):.0f} min"
    print(f"This is expected to take about {time}.", file=sys.stderr, flush=True)
