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
from fcgym.env.tasks import ENV_ID
from fcgym.evaluation.results import EXPORTS, checked_exports
from fcgym.evaluation.rules import DEFAULT_AGENT_NODES, DEFAULT_RETRIES
from fcgym.extras import require
from fcgym.jobs.storage import refuse_overwriting

REPORT = "report.html"
_NAMING = "Repeat it for several. NAME=AGENT names one, and those with one name are seeds."


def evaluate(
    agent: Annotated[list[str], typer.Option(help=f"{options.AGENT_HELP} {_NAMING}")],
    deals: Annotated[str, typer.Option(help=options.DEALS_HELP)] = "32001-34000",
    env: options.Env = ENV_ID,
    out: Annotated[
        Path | None, typer.Option(help="A folder for summary.json and games.jsonl.")
    ] = None,
    free_cells: options.TaskCells = None,
    take_back: options.TaskTakeBack = None,
    ranks: options.Ranks = None,
    supermoves: Annotated[bool, typer.Option(help="Whether a run may move at once.")] = True,
    max_nodes: options.AgentNodes = DEFAULT_AGENT_NODES,
    retries: Annotated[
        int, typer.Option(help="How often a text agent is asked again for a legal move.")
    ] = DEFAULT_RETRIES,
    short: Annotated[
        bool, typer.Option("--short", help="Compare with the solver's best found lengths.")
    ] = False,
    optimal: Annotated[
        bool, typer.Option("--optimal", help="Compare single-card moves with the fewest possible.")
    ] = False,
    explain: Annotated[bool, typer.Option(help="Find each lost game's fatal move.")] = True,
    difficulty: Annotated[
        bool, typer.Option("--difficulty", help="Add win rates by cells needed and cells given.")
    ] = False,
    report: Annotated[
        bool, typer.Option("--report", help=f"Write {REPORT}, in the --out folder or here.")
    ] = False,
    export: Annotated[
        str | None,
        typer.Option(help=f"Write tables and charts to --out, as any of {','.join(EXPORTS)}."),
    ] = None,
    resume: options.Resume = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    traceback: options.Traceback = False,
) -> None:
    """Compare agents with the exact solver, on the same deals."""
    from fcgym_agents import load_agent
    from fcgym_agents.history import Trained

    listed, page = options.read_deals(deals), (out or Path()) / REPORT
    formats = checked_exports(export) if export else []
    if formats and out is None:
        raise ValueError("--export needs --out, a folder")
    if report:
        require("viz", "--report")
        if out is None:
            refuse_overwriting(page)
    sources, seeds = _named(agent)
    agents = {name: load_agent(source) for name, source in sources.items()}
    trained = {name: each for name, each in agents.items() if isinstance(each, Trained)}
    histories = {name: each.history for name, each in trained.items() if each.history}
    unnamed = {name: each for name, each in histories.items() if name == sources[name]}
    with showing_progress("deals", len(listed)) as progress:
        result = evaluation.evaluate(
            agents,
            listed,
            env=env,
            out=out,
            resume=resume,
            free_cells=free_cells,
            take_back=take_back,
            ranks=ranks,
            supermoves=supermoves,
            max_nodes=max_nodes,
            retries=retries,
            short=short,
            optimal=optimal,
            explain=explain,
            difficulty=difficulty,
            seeds=seeds | _seeds_of_one_method(agents, unnamed),
            workers=workers,
            ray=ray,
            progress=progress,
        )
    print(result)
    curves = {
        name if history.is_whole else f"{name} (last stage only)": history.curve
        for name, history in histories.items()
    }
    if report:
        result.write_report(page, curves)
        print(f"Wrote {page}", file=sys.stderr)
    if out and formats:
        written = result.export(out / "export", formats, curves)
        print(f"Wrote {len(written)} files to {out / 'export'}", file=sys.stderr)


def _named(flags: list[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """What to load for each name, and the names that are seeds of one method."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for flag in flags:
        if flags.count(flag) > 1:
            raise ValueError(f"the agent {flag!r} is given twice")
        name, _, source = flag.partition("=")
        is_named = name and source and not Path(flag.removeprefix("search:")).exists()
        groups[name if is_named else flag].append(source if is_named else flag)
    sources: dict[str, str] = {}
    seeds = {}
    for name, members in groups.items():
        if len(members) > 1:
            seeds[name] = [f"{name}/{number}" for number in range(1, len(members) + 1)]
        sources.update(zip(seeds.get(name, [name]), members, strict=True))
    if len(sources) < len(flags):
        raise ValueError("two agents have the same name: seeds are called NAME/1, NAME/2 and so on")
    return sources, seeds


def _seeds_of_one_method(agents: dict[str, Any], histories: dict[str, Any]) -> dict[str, list[str]]:
    """Group the runs whose configs differ only in their seed."""
    groups: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for name, history in histories.items():
        method = json.dumps([type(agents[name]).__name__, history.config | {"seed": None}])
        groups[method].setdefault(history.config["seed"], name)
    return {", ".join(runs.values()): [*runs.values()] for runs in groups.values() if len(runs) > 1}
