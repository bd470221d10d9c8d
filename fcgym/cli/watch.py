"""fcgym watch"""

import os
import sys
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from fcgym.cli import options
from fcgym.cli.progress import showing_progress
from fcgym.cli.reporting import REPORT
from fcgym.env.tasks import ENV_ID
from fcgym.errors import NoDisplayError
from fcgym.evaluation.agent import AgentRecord
from fcgym.evaluation.games.records import GAMES
from fcgym.evaluation.games.report.postmortem import sources
from fcgym.evaluation.games.report.postmortem.analysis import analyse
from fcgym.evaluation.games.report.postmortem.page import games_page
from fcgym.evaluation.games.report.postmortem.subject import Subject, explained, with_outputs
from fcgym.evaluation.games.settings import (
    DEFAULT_AGENT_NODES,
    DEFAULT_EXPLAIN_NODES,
    Settings,
)
from fcgym.extras import require
from fcgym.game.deals import checked_deal
from fcgym.game.move import unpack
from fcgym.jobs.storage import refuse_overwriting, write_atomically
from fcgym.play.terminal import watch_in_terminal
from fcgym.render.frames import Frame, frames_of
from fcgym.solver.batch import checked_max_nodes


def watch(
    deal: Annotated[int | None, typer.Option(help="The number of the deal to watch.")] = None,
    agent: Annotated[
        str | None,
        typer.Option(help=f"The agent to watch: {options.AGENT_HELP} By default policy."),
    ] = None,
    games: Annotated[
        Path | None,
        typer.Option(help="Replay the deal's stored game from this games.jsonl, or its folder."),
    ] = None,
    moves: Annotated[
        str | None, typer.Option(metavar="FILE", help="Replay the first written game in this file.")
    ] = None,
    dialect: options.Dialect = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Write a .gif, or an .html analysis of the game, in place of a window."),
    ] = None,
    network: Annotated[
        str | None,
        typer.Option(
            metavar="RUN",
            help="Show this network's probabilities and estimates in the .html analysis.",
        ),
    ] = None,
    explain_nodes: Annotated[
        int, options.counted("The most positions in each search for the move that lost the game.")
    ] = DEFAULT_EXPLAIN_NODES,
    text: Annotated[bool, typer.Option("--text", help="Show the game in the terminal.")] = False,
    speed: Annotated[
        float, typer.Option(min=0.1, max=25, help="The playback speed, in decisions a second.")
    ] = 2,
    env: options.Env = ENV_ID,
    free_cells: options.TaskCells = None,
    take_back: options.TaskTakeBack = None,
    ranks: options.Ranks = None,
    max_nodes: options.AgentNodes = DEFAULT_AGENT_NODES,
    traceback: options.Traceback = False,
) -> None:
    """Watch an agent play a deal, or replay a stored game.

    In the window, space pauses and the arrow keys step.
    """
    is_page = out is not None and out.suffix.lower() in (".html", ".htm")
    if not text and not is_page:
        require("viz", "fcgym watch without --text")
    if moves is not None and (agent or games):
        raise ValueError("--moves goes without --agent and --games")
    if moves is None and deal is None:
        raise ValueError("give --deal, the number of the deal to watch")
    if network is not None and not is_page:
        raise ValueError("--network goes with --out game.html")
    if out is not None:
        if text or not (is_page or out.suffix.lower() == ".gif"):
            raise ValueError(f"--out {out} must end in .gif or .html, and goes without --text")
        refuse_overwriting(out)
    settings = Settings.of(
        env, free_cells=free_cells, take_back=take_back, ranks=ranks, max_nodes=max_nodes
    )

    player = None
    if moves is not None:
        written = options.read_written_games(moves, deal, dialect, settings.rules)[0]
        subject = sources.written_game(written, options.input_name(moves), settings)
    elif games is not None:
        path = games / GAMES if games.is_dir() else games
        subject, record = sources.stored_game(path, checked_deal(deal), agent, settings)
        player = _network_at_hand(record) if is_page else None
    else:
        name = agent or "policy"
        player = _load_agent(name)
        subject = sources.new_game(settings.player(name, player), checked_deal(deal), settings)

    if out and is_page:
        subject = _with_view_of(_load_agent(network) if network else player, subject, bool(network))
        with showing_progress("percent", 100) as progress:
            subject = explained(subject, checked_max_nodes(explain_nodes))
            analysis = analyse(subject, explain_nodes, progress)
        write_atomically(out, games_page({deal or 0: analysis}, _report_of(games, out)))
        print(f"Wrote {out}", file=sys.stderr)
    elif text:
        watch_in_terminal(_frames(subject), speed)
    else:
        _show(_frames(subject), speed, out)


def _load_agent(name: str) -> Any:
    from fcgym_agents import load_agent

    return load_agent(name)


def _report_of(games: Path | None, page: Path) -> str | None:
    """The relative URL from the page to the report of its game's results, if there is one."""
    if games is None:
        return None
    report = (games if games.is_dir() else games.parent) / REPORT
    if not report.exists() or report.resolve().anchor != page.resolve().anchor:
        return None
    return quote(Path(os.path.relpath(report, page.parent)).as_posix())


def _network_at_hand(record: AgentRecord) -> Any:
    from fcgym_agents.loading import network_at_hand

    return network_at_hand(record) if record.checksum else None


def _with_view_of(agent: Any, subject: Subject, required: bool) -> Subject:
    from fcgym_agents.agents.learned import Learned

    if isinstance(agent, Learned) and not agent.is_behind_wrappers:
        estimate = agent.record.estimate or ""
        return with_outputs(
            subject, estimate, lambda g: agent.probabilities_and_estimates(agent.outputs_for(g))
        )
    if required:
        raise ValueError("--network takes a learned agent that plays in the bare env")
    return subject


def _frames(subject: Subject) -> list[Frame]:
    game = subject.game
    ending = "won" if game.end.is_won else f"lost ({subject.cause or 'no reason given'})"
    return frames_of(game.start, [*map(unpack, game.moves.tolist())], subject.title, ending)


def _show(frames: list[Frame], speed: float, out: Path | None) -> None:
    from fcgym.play.player import show
    from fcgym.render.animation import as_gif, scenes_of

    if out is not None:
        write_atomically(out, as_gif(scenes_of(frames), speed))
        print(f"Wrote {out}", file=sys.stderr)
    else:
        try:
            show(scenes_of(frames), speed)
        except NoDisplayError as error:
            error.add_note("use --text, or --out game.gif to write a GIF")
            raise
    print(frames[-1].caption)
