"""fcgym watch"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from fcgym.cli import options
from fcgym.env.batch import GameBatch
from fcgym.env.tasks import ENV_ID
from fcgym.errors import NoDisplayError
from fcgym.evaluation import runner
from fcgym.evaluation.checking import GAMES, rules_of_game
from fcgym.evaluation.mistakes import DEFAULT_EXPLAIN_NODES
from fcgym.evaluation.postmortem.analysis import Opinion, Subject, analyse
from fcgym.evaluation.postmortem.page import game_page
from fcgym.evaluation.results import read_summary
from fcgym.evaluation.terms import DEFAULT_AGENT_NODES, Terms
from fcgym.extras import require
from fcgym.game.board import Board
from fcgym.game.deals import checked_deal
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.move import pack_all, unpack
from fcgym.game.replay import replay
from fcgym.jobs.journal import JOB, SUMMARY, read_job, read_records
from fcgym.jobs.storage import StorageError, refuse_overwriting, write_atomically
from fcgym.play.terminal import watch_in_terminal
from fcgym.render.frames import Frame, frames_of
from fcgym.solver.batch import checked_max_nodes


def watch(
    deal: Annotated[int | None, typer.Option(help="The deal number.")] = None,
    agent: Annotated[
        str | None, typer.Option(help=f"{options.AGENT_HELP} By default policy.")
    ] = None,
    games: Annotated[
        Path | None, typer.Option(help="Replay the game from this games.jsonl, or its folder.")
    ] = None,
    moves: Annotated[
        str | None, typer.Option(metavar="FILE", help="Replay a written game, or a file's first.")
    ] = None,
    dialect: options.Dialect = None,
    out: Annotated[
        Path | None, typer.Option(help="Write a .gif, or a post-mortem as .html; open no window.")
    ] = None,
    network: Annotated[
        str | None, typer.Option(metavar="RUN", help="Show this network's view in the post-mortem.")
    ] = None,
    explain_nodes: Annotated[
        int, options.counted("Positions in each search for the fatal move.")
    ] = DEFAULT_EXPLAIN_NODES,
    text: Annotated[bool, typer.Option("--text", help="Show it in the terminal.")] = False,
    speed: Annotated[float, typer.Option(min=0.1, max=25, help="Decisions a second.")] = 2,
    env: options.Env = ENV_ID,
    free_cells: options.TaskCells = None,
    take_back: options.TaskTakeBack = None,
    ranks: options.Ranks = None,
    max_nodes: options.AgentNodes = DEFAULT_AGENT_NODES,
    traceback: options.Traceback = False,
) -> None:
    """Watch an agent play. In the window, space pauses and the arrow keys step."""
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
    terms = Terms.of(
        env, free_cells=free_cells, take_back=take_back, ranks=ranks, max_nodes=max_nodes
    )

    player = None
    if moves is not None:
        subject = _written_game(moves, deal, dialect, terms)
    elif games is not None:
        path = games / GAMES if games.is_dir() else games
        subject = _stored_game(path, checked_deal(deal), agent, terms)
        player = _network_at_hand(path.parent, subject.record["agent"]) if is_page else None
    else:
        player = _load_agent(agent or "policy")
        subject = _new_game(player, agent or "policy", checked_deal(deal), terms)

    if out and is_page:
        opinion = _opinion_of(_load_agent(network) if network else player, required=bool(network))
        page = game_page(analyse(subject, checked_max_nodes(explain_nodes), opinion))
        write_atomically(out, page)
        print(f"Wrote {out}", file=sys.stderr)
    elif text:
        watch_in_terminal(_frames(subject), speed)
    else:
        _show(_frames(subject), speed, out)


def _load_agent(name: str) -> Any:
    from fcgym_agents import load_agent

    return load_agent(name)


def _written_game(name: str, deal: int | None, dialect: str | None, terms: Terms) -> Subject:
    game = options.read_written_games(name, deal, dialect, terms.rules)[0]
    title = options.input_name(name)
    if game.deal:
        title = f"Deal {game.deal}, {title}"
    rules = terms.rules.replace(free_cells=game.start.free_cells, mask_repeats=False)
    return Subject(title, game.start, pack_all(game.moves), rules, {"loss": game.problem})


def _new_game(agent: Any, name: str, deal: int, terms: Terms) -> Subject:
    deals = np.array([deal])
    (game,), _ = runner.play(agent, name, deals, terms)
    record = {"loss": game.loss, **game.details}
    rules = terms.rules_of(agent, name)
    return Subject(f"Deal {deal}, {name}", terms.starts(deals)[0], game.packed_moves, rules, record)


def _stored_game(path: Path, deal: int, agent: str | None, terms: Terms) -> Subject:
    """A file of games with no job beside it is taken to be under the flags' rules."""
    record = _find_record(path, deal, agent)
    rules = terms.rules
    if (path.parent / JOB).exists() and path.name == GAMES:
        settings = read_job(path.parent)["settings"]
        rules = rules_of_game(record, settings, Terms.stored_in(settings))
    start = Board.from_deal(deal, rules.free_cells, ranks=rules.ranks)
    moves = parse_moves(record["moves"])
    replay(start, moves)  # which names an illegal move
    return Subject(f"Deal {deal}, {record['agent']}", start, pack_all(moves), rules, record)


def _network_at_hand(folder: Path, name: str) -> Any:
    if not (folder / SUMMARY).exists():
        return None
    from fcgym_agents.loading import network_at_hand

    return network_at_hand(read_summary(folder)["agents"].get(name, {}))


def _opinion_of(agent: Any, required: bool) -> Callable[[GameBatch], Opinion] | None:
    from fcgym_agents.history import Trained

    if isinstance(agent, Trained):
        return lambda game: Opinion(*agent.opinion(game))
    if required:
        raise ValueError("--network takes a learned agent")
    return None


def _frames(subject: Subject) -> list[Frame]:
    moves = [*map(unpack, subject.moves.tolist())]
    loss = subject.record.get("loss") or "no reason given"
    ending = "won" if replay(subject.start, moves).is_won else f"lost ({loss})"
    return frames_of(subject.start, moves, subject.title, ending)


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


def _find_record(path: Path, deal: int, agent: str | None) -> dict[str, Any]:
    """With no agent named, the first game of that deal."""
    others = []
    if (path.parent / JOB).exists() and path.name == GAMES:
        read_records(path)  # which checks the file against its checksum
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                record: dict[str, Any] = json.loads(line) if line.strip() else {"deal": None}
                if record["deal"] == deal:
                    if agent in (None, record["agent"]) and isinstance(record["moves"], str):
                        return record
                    others.append(repr(record["agent"]))
            except (ValueError, KeyError, TypeError):
                raise StorageError(f"line {number} of {path} is not a game") from None
    whose = f" by {agent!r}, only by {', '.join(others)}" if others else ""
    raise ValueError(f"{path} has no game of deal {deal}{whose}")
