"""fcgym puzzles"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.jobs.storage import refuse_overwriting, write_atomically
from fcgym.llm.making import each_puzzle


def puzzles(
    kind: Annotated[str, typer.Option(help="plan, move or verdict.")],
    level: Annotated[int, typer.Option(help="1 to 10.")] = 1,
    count: Annotated[int, options.counted("How many.")] = 100,
    seed: Annotated[int, typer.Option(help="The same seed gives the same puzzles.")] = 0,
    split: Annotated[str, typer.Option(help="train or test; they share no deal.")] = "train",
    out: Annotated[Path | None, typer.Option(help="A .jsonl file. By default stdout.")] = None,
) -> None:
    """Make puzzles for language models, a line of JSON each."""
    made = each_puzzle(kind, level, count, seed, split)
    if out is None:
        sys.stdout.writelines(json.dumps(puzzle) + "\n" for puzzle in made)
        return
    refuse_overwriting(out)
    with showing_progress("puzzles", count) as progress:

        def lines() -> Iterator[bytes]:
            for number, puzzle in enumerate(made, 1):
                yield json.dumps(puzzle).encode() + b"\n"
                progress(number)

        write_atomically(out, lines())
    print(f"Wrote {count:,} puzzles to {out}", file=sys.stderr)
