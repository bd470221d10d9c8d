"""An evaluation as a job that streams its games and can be resumed."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from fcgym.arrays import Array
from fcgym.env.tasks import is_scored
from fcgym.evaluation.agent import Player, way_of_playing
from fcgym.evaluation.asking.conversation import AskingOptions
from fcgym.evaluation.asking.job import SHARD, AgentsJob, as_it_began, slow_shard_size
from fcgym.evaluation.critical.choices import ask
from fcgym.evaluation.critical.positions import set_for
from fcgym.evaluation.games.counting import summarise
from fcgym.evaluation.games.game import GAMES, GameRecord
from fcgym.evaluation.games.migrations import read_games
from fcgym.evaluation.games.playing import play
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.games.shard import EvaluateShard
from fcgym.evaluation.games.summary import GamesSummary
from fcgym.evaluation.results.by_agent import Upgrade
from fcgym.evaluation.results.seeds import Methods, Seeds
from fcgym.game.deals import Deals
from fcgym.game.move import format_packed
from fcgym.jobs.formats import as_json
from fcgym.jobs.journal import Journal, stored_setting
from fcgym.jobs.loop import JobOptions, run_job
from fcgym.usage import unwatched


@unwatched()
def run_evaluation(
    players: Sequence[Player],
    settings: Settings,
    options: JobOptions,
    asking: AskingOptions,
    seeds: Seeds,
) -> Evaluation:
    players = [as_it_began(player, options) for player in players]
    if stored_setting(options.out, options.resume, "critical", False):
        settings = settings.replace(critical=True)  # or its choices would be lost
    job = _EvaluationJob(players, settings, options, asking, seeds)
    summary = msgspec.convert(run_job(job, options), GamesSummary)
    return Evaluation(summary, options.out, None if options.out else job.spool.whole())


class _EvaluationJob(AgentsJob):
    kind = "evaluation"
    lines_file = GAMES
    may_change = ("critical",)  # those positions are asked about when the games are done

    def __init__(
        self,
        players: Sequence[Player],
        settings: Settings,
        options: JobOptions,
        asking: AskingOptions,
        seeds: Seeds,
    ) -> None:
        super().__init__(players, seeds, options)
        has_text = any(record.prompting for record in self.records.values())
        if not has_text:
            asking = dataclasses.replace(asking, concurrency=1)
        is_slow = has_text or settings.optimal
        self._shard_size = slow_shard_size(asking.concurrency) if is_slow else SHARD
        self._settings = settings
        self._players = players
        self.work = EvaluateShard(players, settings, asking)
        agents = {
            name: way_of_playing(record)
            | {"version": record.version, "wrappers": record.wrappers or ()}
            for name, record in self.records.items()
        }
        self.settings = as_json(settings) | {"order": list(agents), "agents": as_json(agents)}

    def shards(self, n_done: int) -> Iterator[Array]:
        return Deals.parse(self._settings.deals).shards(self._shard_size, n_done)

    def read(self, stored: Iterable[Any], upgrade: Upgrade) -> Iterator[GameRecord]:
        return read_games(stored, self._settings, self.records, upgrade)

    def plays_as_before(self, player: Player, journal: Journal) -> bool | None:
        """It plays the first shard again, or all of them if its module has been edited."""
        if player.record.prompting:  # replies cost money, and seldom come twice
            return None
        is_edited = player.name in journal.edited
        games = self.read(journal.records(), Upgrade(journal.earlier_releases))
        stored = (game for game in games if game.agent == player.name)
        n_shards = math.ceil(journal.n_done / self._shard_size)
        for shard in itertools.islice(self.shards(0), n_shards if is_edited else min(n_shards, 1)):
            some = list(itertools.islice(stored, is_scored(self._settings.task, shard).sum()))
            deals = np.array([game.deal for game in some])
            moves = self._moves(player, deals) if some else []
            if moves != [game.moves for game in some]:
                return False if moves == self._moves(player, deals) else None
        return True

    def _moves(self, player: Player, deals: Array) -> list[str]:
        games, _ = play(player, deals, self._settings)
        return [format_packed(game.packed_moves) for game in games]

    def count(
        self, lines: Iterable[GameRecord], methods: Methods, totals: Mapping[str, float]
    ) -> GamesSummary:
        settings, choices = self._settings, {}
        if settings.critical:
            positions = set_for(settings.rules)
            choices = {each.name: ask(each, positions, settings.task) for each in self._players}
        return summarise(settings, self.records, lines, methods, totals, choices)
