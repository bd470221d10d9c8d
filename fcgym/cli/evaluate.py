"""fcgym evaluate"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

from fcgym import evaluation
from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.evaluation.runner import DEFAULT_AGENT_NODES
from fcgym.extras import require
from fcgym.game.deals import Deals
from fcgym.storage import refuse_overwriting

AGENT_HELP = (
    "random, heuristic, policy, search, solver, a run folder, a MaskablePPO .zip, "
    "search:RUN, or module:attribute."
)
REPORT = "report.html"


def evaluate(
    agent: Annotated[list[str], typer.Option(help=f"{AGENT_HELP} Repeat it for several.")],
    deals: Annotated[str, typer.Option(help=options.DEALS_HELP)] = "32001-34000",
    out: Annotated[
        Path | None, typer.Option(help="A folder for summary.json and games.jsonl.")
    ] = None,
    free_cells: options.FreeCells = 4,
    take_back: options.TakeBack = True,
    max_nodes: options.AgentNodes = DEFAULT_AGENT_NODES,
    short: Annotated[
        bool, typer.Option("--short", help="Compare with the solver's best found lengths.")
    ] = False,
    explain: Annotated[bool, typer.Option(help="Find each lost game's fatal move.")] = True,
    difficulty: Annotated[
        bool, typer.Option("--difficulty", help="Add win rates by cells needed and cells given.")
    ] = False,
    report: Annotated[
        bool, typer.Option("--report", help=f"Write {REPORT}, in the --out folder or here.")
    ] = False,
    resume: options.Resume = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
) -> None:
    """Compare agents with the exact solver, on the same deals."""
    from fcgym_agents import load_agent
    from fcgym_agents.history import Trained

    listed, page = Deals.parse(deals), (out or Path()) / REPORT
    if report:
        require("viz", "--report")
        if out is None:
            refuse_overwriting(page)
    for name in agent:
        if agent.count(name) > 1:
            raise ValueError(f"the agent {name!r} is given twice")
    agents = {name: load_agent(name) for name in agent}
    trained = {name: each for name, each in agents.items() if isinstance(each, Trained)}
    histories = {name: each.history for name, each in trained.items() if each.history}
    with showing_progress("deals", len(listed)) as progress:
        result = evaluation.evaluate(
            agents,
            listed,
            out=out,
            resume=resume,
            free_cells=free_cells,
            take_back=take_back,
            max_nodes=max_nodes,
            short=short,
            explain=explain,
            difficulty=difficulty,
            seeds=_seeds_of_one_method(agents, histories),
            workers=workers,
            ray=ray,
            progress=progress,
        )
    print(result)
    if report:
        result.write_report(page, {name: history.curve for name, history in histories.items()})
        print(f"Wrote {page}", file=sys.stderr)


def _seeds_of_one_method(agents: dict[str, Any], histories: dict[str, Any]) -> dict[str, list[str]]:
    """Group the runs whose configs differ only in their seed."""
    groups: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for name, history in histories.items():
        method = json.dumps([type(agents[name]).__name__, history.config | {"seed": None}])
        groups[method].setdefault(history.config["seed"], name)
    return {", ".join(runs.values()): [*runs.values()] for runs in groups.values() if len(runs) > 1}
