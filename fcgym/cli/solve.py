"""fcgym solve"""

import json
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

import fcgym
from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.datasets.sweep import SolverSettings, Sweep
from fcgym.jobs.loop import Running, run_job
from fcgym.solver.batch import DEFAULT_MAX_NODES


def solve(
    file: Annotated[str | None, typer.Argument(help="A board; - is standard input.")] = None,
    deals: Annotated[str | None, typer.Option(help=options.DEALS_HELP)] = None,
    layout: options.Layout = None,
    free_cells: options.FreeCells = 4,
    take_back: options.TakeBack = True,
    max_nodes: Annotated[
        int, options.counted("Say unknown after so many positions.")
    ] = DEFAULT_MAX_NODES,
    short: Annotated[bool, typer.Option("--short", help="Look for a short solution.")] = False,
    single_cards: Annotated[
        bool, typer.Option("--single-cards", help="Write one board's solution card by card.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line a deal.")] = False,
    out: Annotated[Path | None, typer.Option(help="A folder for solutions.jsonl.")] = None,
    resume: options.Resume = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
) -> None:
    """Find a win or prove that there is none, for a board or for many deals."""
    options.exactly_one({"a board file": file, "--deals": deals})
    settings = SolverSettings(free_cells, take_back, max_nodes, short)
    is_job = bool(out or resume or ray)
    if file is not None:
        if is_job:
            raise ValueError("--out, --resume and --ray go with --deals, not with a board file")
        _solve_one(0, options.read_board(file, free_cells, layout), settings, single_cards, as_json)
        return
    listed = options.read_deals(deals or "")
    if len(listed) == 1 and not is_job:
        (number,) = listed
        board = fcgym.Board.from_deal(number, free_cells)
        _solve_one(number, board, settings, single_cards, as_json)
        return
    if single_cards:
        raise ValueError("--single-cards is for one board or deal, without --out")
    with showing_progress("deals", len(listed)) as progress:
        job = Sweep(listed, settings, bool(out or as_json), _print_lines if as_json else None)
        summary = run_job(job, listed, Running(out, resume, workers, ray, progress))
    print(describe(summary), file=sys.stderr if as_json else sys.stdout)


def _print_lines(lines: bytes) -> None:
    print(lines.decode(), end="", flush=True)


def _solve_one(
    deal: int, board: fcgym.Board, settings: SolverSettings, single_cards: bool, as_json: bool
) -> None:
    found = fcgym.solve(board, settings.take_back, settings.max_nodes, settings.short)
    moves = fcgym.format_moves(
        fcgym.single_card_moves(board, found.moves) if single_cards else found.moves
    )
    if as_json:
        line = {"deal": deal, "verdict": found.verdict, "moves": moves}
        print(json.dumps(line | {"length": found.length, "nodes": found.nodes}))
        return
    # As a comment, so that `fcgym verify` reads the output as it is.
    remarks = {
        "solvable": f"{found.length} decisions{' (best found)' * settings.short}, "
        f"after {found.nodes:,} positions",
        "unsolvable": f"none of its {found.nodes:,} positions is a win",
        "unknown": f"no win in {found.nodes:,} positions; try a larger --max-nodes",
    }
    print("\n".join([f"# {found.verdict}: {remarks[found.verdict]}", *textwrap.wrap(moves, 80)]))


def describe(summary: dict[str, Any]) -> str:
    lines = [f"deals       {summary['deals']:,}", f"solvable    {summary['solvable']:,}"]
    for verdict in ("unsolvable", "unknown"):
        named = summary[f"first_{verdict}"]
        listed = ", ".join(map(str, named)) + ", ..." * (len(named) < summary[verdict])
        lines.append(f"{verdict:12}{summary[verdict]:,}" + f"  ({listed})" * bool(named))
    if summary["solvable"]:
        kind = ", best found" * summary["settings"]["short"]
        lines.append(f"decisions   {summary['mean_length']:.2f} a win{kind}")
    return "\n".join([*lines, f"positions   {summary['mean_nodes']:,.0f} a deal"])
