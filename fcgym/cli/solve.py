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
from fcgym.datasets.sweep import Sweep, solution_record
from fcgym.game.board import positions_of
from fcgym.game.rules import Rules
from fcgym.jobs.journal import stored_setting
from fcgym.jobs.loop import JobOptions, run_job
from fcgym.solver.batch import DEFAULT_MAX_NODES
from fcgym.solver.solve import Effort, Solutions, outcomes_of


def solve(
    file: Annotated[
        str | None, typer.Argument(help="A file with the board to solve (- for standard input).")
    ] = None,
    deals: Annotated[str | None, typer.Option(help=options.DEALS_HELP)] = None,
    layout: options.Layout = None,
    free_cells: options.FreeCells = 4,
    take_back: options.TakeBack = True,
    max_nodes: Annotated[
        int | None,
        options.counted(
            f"The most positions to search for each game.  [default: {DEFAULT_MAX_NODES}]"
        ),
    ] = None,
    short: Annotated[
        bool, typer.Option("--short", help="Spend more time to find a short win.")
    ] = False,
    single_cards: Annotated[
        bool,
        typer.Option(
            "--single-cards",
            help="Write the win as moves of one card. With --short, look for few such moves.",
        ),
    ] = False,
    optimal: Annotated[
        bool,
        typer.Option(
            "--optimal", help="Find a win with the fewest single-card moves, and prove it optimal."
        ),
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON for each deal.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="The folder for solutions.jsonl.")] = None,
    resume: options.Resume = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
) -> None:
    """Solve a board or deals: find a win or prove there is none."""
    options.exactly_one({"a board file": file, "--deals": deals})
    options.check_resumable(out, resume)
    rules = Rules(free_cells, take_back=take_back)
    if max_nodes is None:
        max_nodes = stored_setting(out, resume, "max_nodes", DEFAULT_MAX_NODES)
    short = short and not optimal
    effort = Effort(max_nodes, short, single_cards and short, optimal)
    spells_out = single_cards and not (short or optimal)
    is_job = bool(out or resume or ray)
    if file is not None:
        if is_job:
            raise ValueError("--out, --resume and --ray go with --deals, not with a board file")
        _solve_one(
            0, options.read_board(file, free_cells, layout), rules, effort, spells_out, as_json
        )
        return
    listed = options.read_deals(deals or "")
    if len(listed) == 1 and not is_job:
        (number,) = listed
        board = fcgym.Board.from_deal(number, free_cells)
        _solve_one(number, board, rules, effort, spells_out, as_json)
        return
    if spells_out:
        raise ValueError("without --short, --single-cards is for one board or deal, and no --out")
    with showing_progress("deals", len(listed)) as progress:
        job = Sweep(listed, rules, effort, bool(out or as_json), _print_lines if as_json else None)
        summary = run_job(job, JobOptions(out, resume, workers, ray, progress))
    print(describe(summary), file=sys.stderr if as_json else sys.stdout)


def _print_lines(lines: bytes) -> None:
    print(lines.decode(), end="", flush=True)


def _solve_one(
    deal: int, board: fcgym.Board, rules: Rules, effort: Effort, spells_out: bool, as_json: bool
) -> None:
    roots = positions_of([board])
    outcomes = outcomes_of(roots, rules, effort)
    (found,) = Solutions(roots, outcomes)
    moves = fcgym.format_moves(
        fcgym.single_card_moves(board, found.moves) if spells_out else found.moves
    )
    if as_json:
        print(json.dumps(solution_record(deal, outcomes, 0) | {"moves": moves}))
        return
    length = f"{found.length} decisions"
    if effort.short:
        length += " (best found)"
    if found.lower_bound is not None:
        claim = "optimal" if found.optimal else f"best found; none has under {found.lower_bound}"
        length = f"{len(found.moves)} single-card moves ({claim})"
    # As a comment, so that `fcgym verify` reads the output as it is.
    remarks = {
        "solvable": f"{length}, after {found.nodes:,} positions",
        "unsolvable": f"none of its {found.nodes:,} positions is a win",
        "unknown": f"no win in {found.nodes:,} positions; try a larger --max-nodes",
    }
    print("\n".join([f"# {found.verdict}: {remarks[found.verdict]}", *textwrap.wrap(moves, 80)]))


def describe(summary: dict[str, Any]) -> str:
    lines = [f"deals       {summary['deals']:,}", f"solvable    {summary['solvable']:,}"]
    for verdict in ("unsolvable", "unknown"):
        named = summary[f"first_{verdict}"]
        listed = ", ".join(map(str, named))
        if len(named) < summary[verdict]:
            listed += ", ..."
        line = f"{verdict:12}{summary[verdict]:,}"
        lines.append(f"{line}  ({listed})" if named else line)
    if "optimal" in summary:
        moves, bound = summary["mean_single_card_moves"], summary["mean_lower_bound"]
        claim = "optimal" if moves == bound else f"best found; the lower bound is {bound:.2f}"
        lines.append(f"moves       {moves:.2f} single-card moves a win, {claim}")
        lines.append(f"optimal     {summary['optimal']:,} proved")
    elif summary["solvable"]:
        kind = ", best found" if summary["settings"]["short"] else ""
        lines.append(f"decisions   {summary['mean_length']:.2f} a win{kind}")
    return "\n".join([*lines, f"positions   {summary['mean_nodes']:,.0f} a deal"])
