"""fcgym puzzles"""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.datasets.puzzles import MakePuzzles, unfinished_folder, write_puzzles
from fcgym.jobs.loop import JobOptions, run_job
from fcgym.llm.levels import default_level


def puzzles(
    kind: Annotated[
        str,
        typer.Option(
            help="What a puzzle asks for: plan (a whole win), move (one that keeps the win) "
            "or verdict (whether the game can be won)."
        ),
    ],
    level: Annotated[
        str | None,
        typer.Option(
            help="The difficulty: 1 to 10, or several, as in 1-3,5. By default 1, or 6 for plan."
        ),
    ] = None,
    count: Annotated[int, options.counted("The number of puzzles of each level.")] = 100,
    seed: Annotated[int, typer.Option(help="The same seed gives the same puzzles.")] = 0,
    split: Annotated[
        str, typer.Option(help="The split: train or test. The two share no deal.")
    ] = "train",
    out: Annotated[
        Path | None, typer.Option(help="The .jsonl file to write. By default standard output.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Resume an unfinished --out file.")
    ] = False,
    workers: options.Workers = 1,
) -> None:
    """Generate puzzles for language models, as JSON lines."""
    levels = [default_level(kind)] if level is None else _levels_in(level)
    job = MakePuzzles(kind, levels, count, seed, split)
    if out is None or not out.exists():
        options.check_resumable(out and unfinished_folder(out), resume)
    if out is None:
        job.on_puzzle = lambda puzzle: print(json.dumps(puzzle))
        run_job(job, JobOptions(workers=workers))
        return
    total = count * len(levels)
    with showing_progress("puzzles", total) as progress:
        write_puzzles(job, out, resume, workers, progress)
    print(f"Wrote {total:,} puzzles to {out}", file=sys.stderr)


def _levels_in(text: str) -> list[int]:
    levels: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,3})(?:-([0-9]{1,3}))?\s*", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else ()
        if not span:
            raise ValueError(f"--level takes a number or a range, as in 3 or 1-10, not {text!r}")
        levels += span
    return list(dict.fromkeys(levels))
