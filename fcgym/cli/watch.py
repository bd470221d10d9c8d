"""fcgym watch"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from fcgym.cli import options
from fcgym.cli.evaluate import AGENT_HELP
from fcgym.evaluation import runner
from fcgym.evaluation.harness import GAMES
from fcgym.evaluation.journal import JOB, read_job
from fcgym.extras import require
from fcgym.game.board import Board
from fcgym.game.deals import checked_deal
from fcgym.game.move import parse_moves, unpack
from fcgym.game.replay import replay
from fcgym.render.viewer import NoDisplayError
from fcgym.storage import StorageError, refuse_overwriting, write_atomically


def watch(
    deal: Annotated[int, typer.Option(help="The deal number.")],
    agent: Annotated[str | None, typer.Option(help=f"{AGENT_HELP} By default policy.")] = None,
    games: Annotated[
        Path | None, typer.Option(help="Replay the game from this games.jsonl, or its folder.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write a GIF, and open no window.")] = None,
    speed: Annotated[float, typer.Option(min=0.1, max=25, help="Decisions a second.")] = 2,
    free_cells: options.FreeCells = 4,
    take_back: options.TakeBack = True,
    max_nodes: options.AgentNodes = runner.DEFAULT_AGENT_NODES,
) -> None:
    """Watch an agent play. Space pauses, and the arrow keys step."""
    require("viz", "fcgym watch")
    from fcgym.render import film

    checked_deal(deal)
    if out is not None:
        if out.suffix.lower() != ".gif":
            raise ValueError(f"--out writes a GIF, so its name must end in .gif, unlike {out}")
        refuse_overwriting(out)
    if games is None:
        from fcgym_agents import load_agent

        name, rules = agent or "policy", runner.Rules(free_cells, take_back, max_nodes)
        (game,), _ = runner.play(load_agent(name), name, np.array([deal]), rules)
        moves, loss = [*map(unpack, game.moves.tolist())], game.loss
    else:
        path = games / GAMES if games.is_dir() else games
        record = _stored_game(path, deal, agent)
        name, moves, loss = record["agent"], parse_moves(record["moves"]), record.get("loss")
        if (path.parent / JOB).exists():
            free_cells = read_job(path.parent)["settings"]["free_cells"]

    start = Board.from_deal(deal, free_cells)
    ending = "won" if replay(start, moves).is_won else f"lost ({loss or 'no reason given'})"
    frames = film.frames_of(start, moves, f"Deal {deal}, {name}", ending)
    if out is not None:
        write_atomically(out, film.as_gif(frames, speed))
        print(f"Wrote {out}", file=sys.stderr)
    else:
        try:
            film.show(frames, speed)
        except NoDisplayError as error:
            error.add_note("use --out game.gif to write a GIF")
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
