"""fcgym dataset"""

import functools
from pathlib import Path
from typing import Annotated

import typer

from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.datasets.arrays import DEFAULT_LABEL_NODES, Label, LabelShard
from fcgym.env.observations import OBSERVATIONS
from fcgym.env.tasks import ENV_ID
from fcgym.errors import one_of
from fcgym.evaluation.runner import actions_of
from fcgym.evaluation.terms import Terms
from fcgym.jobs.loop import Running, run_job
from fcgym.solver.batch import checked_max_nodes


def dataset(
    deals: Annotated[str, typer.Option(help=options.DEALS_HELP)],
    out: Annotated[Path, typer.Option(help="A folder for the .npz files.")],
    agent: Annotated[
        str | None, typer.Option(help=f"Label this agent's games: {options.AGENT_HELP}")
    ] = None,
    env: options.Env = ENV_ID,
    observation: Annotated[
        str | None, typer.Option(help="cards, grid, compact or raw. By default the task's.")
    ] = None,
    short: Annotated[bool, typer.Option(help="Whether to look for short solutions.")] = True,
    max_nodes: Annotated[
        int, options.counted("Label a position unknown after so many.")
    ] = DEFAULT_LABEL_NODES,
    free_cells: options.TaskCells = None,
    take_back: options.TaskTakeBack = None,
    ranks: options.Ranks = None,
    resume: options.Resume = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    traceback: options.Traceback = False,
) -> None:
    """Write positions as NumPy arrays, with the solver's move and its verdict on every action."""
    listed = options.read_deals(deals)
    terms = Terms.of(env, free_cells=free_cells, take_back=take_back, ranks=ranks)
    kind = observation or terms.task.options.get("observation", "cards")
    one_of("--observation", kind, OBSERVATIONS)
    rules, play, about = terms.rules, None, None
    if agent is not None:
        from fcgym_agents import load_agent

        player = load_agent(agent)
        rules = terms.rules_of(player, agent)
        play = functools.partial(actions_of, player, agent, terms)
        about = {"name": agent, "version": terms.traits(player, agent).version}
    work = LabelShard(terms.env_id, rules, kind, checked_max_nodes(max_nodes), short, play)
    with showing_progress("deals", len(listed)) as progress:
        how = Running(out, resume, workers, ray, progress)
        summary = run_job(Label(work, listed, about, out), listed, how)
    print(f"{summary['positions']:,} positions from {summary['games']:,} games are in {out}")
