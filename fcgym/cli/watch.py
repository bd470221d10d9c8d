"""fcgym watch"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from fcgym.cli import options
from fcgym.env.tasks import ENV_ID
from fcgym.errors import NoDisplayError
from fcgym.evaluation import runner
from fcgym.evaluation.results import GAMES
from fcgym.evaluation.rules import DEFAULT_AGENT_NODES, Rules
from fcgym.extras import require
from fcgym.game.board import Board
from fcgym.game.deals import checked_deal
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.replay import replay
from fcgym.jobs.journal import JOB, read_job
from fcgym.jobs.storage import StorageError, refuse_overwriting, write_atomically
from fcgym.play.terminal import watch_in_terminal
from fcgym.render.frames import Frame, frames_of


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
    out: Annotated[Path | None, typer.Option(help="Write a GIF, and open no window.")] = None,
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
    if not text:
        require("viz", "fcgym watch without --text")
    if moves is not None and (agent or games):
        raise ValueError("--moves goes without --agent and --games")
    if moves is None and deal is None:
        raise ValueError("give --deal, the number of the deal to watch")
    if out is not None:
        if text or out.suffix.lower() != ".gif":
            raise ValueError(f"--out writes a GIF, so {out} must end in .gif, with no --text")
        refuse_overwriting(out)
    rules = Rules.of(
        env, free_cells=free_cells, take_back=take_back, ranks=ranks, max_nodes=max_nodes
    )
    if moves is not None:
        how = {"dialect": dialect, "free_cells": rules.free_cells, "take_back": rules.take_back}
        game = options.read_written_games(moves, deal, **how)[0]
        title = ", ".join([f"Deal {game.deal}"] * bool(game.deal) + [options.input_name(moves)])
        ending = "won" if game.won else f"lost ({game.problem})"
        frames = frames_of(game.start, game.moves, title, ending)
    else:
        frames = _agents_game(checked_deal(deal), agent, games, rules)
    if text:
        watch_in_terminal(frames, speed)
    else:
        _show(frames, speed, out)


def _agents_game(deal: int, agent: str | None, games: Path | None, rules: Rules) -> list[Frame]:
    if games is None:
        from fcgym_agents import load_agent

        name = agent or "policy"
        (game,), _ = runner.play(load_agent(name), name, np.array([deal]), rules)
        moves, loss = game.moves, game.loss
    else:
        path = games / GAMES if games.is_dir() else games
        record = _stored_game(path, deal, agent)
        name, moves, loss = record["agent"], parse_moves(record["moves"]), record.get("loss")
        if (path.parent / JOB).exists():
            rules = Rules.stored_in(read_job(path.parent)["settings"])
    start = Board.from_deal(deal, rules.free_cells, ranks=rules.ranks)
    ending = "won" if replay(start, moves).is_won else f"lost ({loss or 'no reason given'})"
    return frames_of(start, moves, f"Deal {deal}, {name}", ending)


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


def _stored_game(path: Path, deal: int, agent: str | None) -> dict[str, Any]:
    """With no agent named, the first game of that deal."""
    others = []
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
