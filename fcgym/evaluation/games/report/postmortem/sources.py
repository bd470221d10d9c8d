"""Finds the game to show: a new one, a stored one or a written one."""

import json
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fcgym.evaluation.agent import AgentRecord, Planner, Player
from fcgym.evaluation.games.migrations import read_games
from fcgym.evaluation.games.playing import play
from fcgym.evaluation.games.records import GAMES
from fcgym.evaluation.games.replay import PlayedGame
from fcgym.evaluation.games.report.postmortem.subject import (
    Subject,
    cause_of,
    subject_of,
    with_wins,
)
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.games.summary import GamesSummary
from fcgym.evaluation.results.by_agent import Upgrade
from fcgym.evaluation.results.checking import read_summary
from fcgym.game.formats.move_list import parse_moves
from fcgym.game.formats.solutions import WrittenGame
from fcgym.game.move import pack_all
from fcgym.game.replay import replay
from fcgym.jobs.formats import typed
from fcgym.jobs.journal import JOB, SUMMARY, read_job, read_records
from fcgym.jobs.storage import StorageError


def written_game(game: WrittenGame, name: str, settings: Settings) -> Subject:
    title = f"Deal {game.deal}, {name}" if game.deal else name
    rules = settings.rules.replace(free_cells=game.start.free_cells, mask_repeats=False)
    return Subject(title, PlayedGame(game.start, pack_all(game.moves)), rules, game.problem)


def new_game(player: Player, deal: int, settings: Settings) -> Subject:
    (game,), _ = play(player, np.array([deal]), settings, with_outputs=True)
    return Subject(
        f"Deal {deal}, {player.name}",
        PlayedGame(settings.start(deal), game.packed_moves),
        settings.rules_of(player.record, isinstance(player.agent, Planner)),
        cause_of(game.loss, game.details.get("illegal_move"), player.record),
        transcript=game.details.get("transcript"),
        estimate=player.record.estimate if "values" in game.details else None,
        values=game.details.get("values"),
        chances=game.details.get("chances"),
    )


def stored_game(
    path: Path, deal: int, agent: str | None, settings: Settings
) -> tuple[Subject, AgentRecord]:
    """Load one game from a file. `settings` apply only if the file is not part of a job."""
    folder = path.parent
    if path.name != GAMES or not (folder / JOB).exists():
        line, _ = _find_line(path, deal, agent)
        moves = parse_moves(line["moves"])
        replay(settings.start(deal), moves)  # raises an error that names any illegal move
        played, title = (
            PlayedGame(settings.start(deal), pack_all(moves)),
            f"Deal {deal}, {line['agent']}",
        )
        subject = Subject(title, played, settings.rules, line.get("loss"))
        return subject._replace(transcript=line.get("transcript")), AgentRecord()

    read_records(path)  # checks the file against its checksum
    job = read_job(folder)
    line, wins = _find_line(path, deal, agent)
    if (folder / SUMMARY).exists():
        summary = typed(
            read_summary(folder / SUMMARY, "evaluation"), GamesSummary, folder / SUMMARY
        )
        settings, records = summary.settings, summary.records
    else:
        settings = typed(job.settings, Settings, folder / JOB)
        records = msgspec.convert(job.settings["agents"], dict[str, AgentRecord])
    replay(settings.start(deal), line["moves"])
    (game,) = read_games([line], settings, records, Upgrade(job.earlier_releases))
    record = records[game.agent]
    return with_wins(subject_of(game, settings, record), wins), record


def _find_line(path: Path, deal: int, agent: str | None) -> tuple[dict[str, Any], list[str]]:
    """The agent's game of a deal (by default the first game), and the moves of the deal's wins."""
    games: dict[str, dict[str, Any]] = {}
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                record: dict[str, Any] = json.loads(line) if line.strip() else {"deal": None}
                if record["deal"] == deal and isinstance(record["moves"], str):
                    games.setdefault(record["agent"], record)
                elif games and agent in (None, *games):
                    break  # an evaluation stores a deal's games together
            except (ValueError, KeyError, TypeError):
                raise StorageError(f"line {number} of {path} is not a game") from None
    name = next(iter(games), None) if agent is None else agent
    if name not in games:
        whose = f" by {agent!r}, only by {', '.join(map(repr, games))}" if games else ""
        raise ValueError(f"{path} has no game of deal {deal}{whose}")
    return games[name], [game["moves"] for game in games.values() if game.get("won")]
