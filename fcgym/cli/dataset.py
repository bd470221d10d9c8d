"""fcgym dataset"""

import functools
from pathlib import Path
from typing import Annotated

import typer

from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.datasets.arrays import DEFAULT_LABEL_NODES, Label, LabelShard, unknown_share
from fcgym.datasets.chats import Chats, ChatShard
from fcgym.env.observations import OBSERVATIONS
from fcgym.env.tasks import ENV_ID
from fcgym.errors import one_of
from fcgym.evaluation.agent import Planner
from fcgym.evaluation.games.playing import actions_of
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.results.seeds import split_name
from fcgym.jobs.loop import JobOptions, run_job
from fcgym.solver.batch import checked_max_nodes


def dataset(
    deals: Annotated[str, typer.Option(help=options.DEALS_HELP)],
    out: Annotated[Path, typer.Option(help="The folder for the dataset's files.")],
    agent: Annotated[
        str | None,
        typer.Option(
            help=f"Label this agent's games: {options.AGENT_HELP} "
            "NAME=AGENT sets the name that the dataset stores, and that --resume checks."
        ),
    ] = None,
    env: options.Env = ENV_ID,
    chat: Annotated[
        bool, typer.Option("--chat", help="Write the games as conversations, in chats.jsonl.")
    ] = False,
    observation: Annotated[
        str | None,
        typer.Option(help="The observation: cards, grid, compact or raw. By default the task's."),
    ] = None,
    short: Annotated[bool, typer.Option(help="Whether the solver looks for short wins.")] = True,
    max_nodes: Annotated[
        int, options.counted("Label a verdict unknown after searching this many positions.")
    ] = DEFAULT_LABEL_NODES,
    free_cells: options.TaskCells = None,
    take_back: options.TaskTakeBack = None,
    ranks: options.Ranks = None,
    resume: options.Resume = False,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    traceback: options.Traceback = False,
) -> None:
    """Write a dataset of positions labelled by the solver.

    The positions come from the solver's games, or from those of --agent, and are written as NumPy
    arrays. With --chat, the games are written as conversations instead.
    """
    options.check_resumable(out, resume)
    if chat and observation:
        raise ValueError("--observation goes without --chat")
    listed = options.read_deals(deals)
    settings = Settings.of(env, free_cells=free_cells, take_back=take_back, ranks=ranks)
    kind = observation or settings.task.options.get("observation", "cards")
    one_of("--observation", kind, OBSERVATIONS)
    rules, play, about = settings.rules, None, None
    if agent is not None:
        from fcgym_agents.loading import is_path, load_agent

        name, source = split_name(agent, is_path)
        name = name or source
        player = settings.player(name, load_agent(source))
        if not chat:  # a chat's prompts state the task's rules, not the agent's own
            rules = settings.rules_of(player.record, isinstance(player.agent, Planner))
        play = functools.partial(actions_of, player, settings)
        about = {"name": name, "version": player.record.version}
    work = LabelShard(settings.env_id, rules, kind, checked_max_nodes(max_nodes), short, play)
    job = Chats(ChatShard(work), listed, about) if chat else Label(work, listed, about, out)
    with showing_progress("deals", len(listed)) as progress:
        summary = run_job(job, JobOptions(out, resume, workers, ray, progress))
    print(f"{summary['positions']:,} positions from {summary['games']:,} games are in {out}")
    if agent is not None and not chat:
        print(f"{unknown_share(out):.1%} of the legal moves have an unknown verdict")
