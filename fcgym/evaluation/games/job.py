"""An evaluation as a job that streams its games, a shard of deals at a time, and can resume."""

import dataclasses
import itertools
import math
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from fcgym.arrays import Array
from fcgym.env.tasks import is_scored
from fcgym.evaluation.agent import AgentError, Planner, Player, way_of_playing
from fcgym.evaluation.asking.conversation import AskingOptions
from fcgym.evaluation.asking.job import SHARD, AgentsJob, as_it_began, slow_shard_size
from fcgym.evaluation.critical.choices import ask
from fcgym.evaluation.critical.positions import set_for
from fcgym.evaluation.games import solver_facts
from fcgym.evaluation.games.migrations import read_games
from fcgym.evaluation.games.mistakes import STILL_WINNABLE, UNKNOWN, Mistake, MistakeFinder
from fcgym.evaluation.games.playing import Played, play
from fcgym.evaluation.games.records import GAMES, GameRecord, decisions_until_fatal
from fcgym.evaluation.games.replay import PlayedGame
from fcgym.evaluation.games.results import Evaluation
from fcgym.evaluation.games.settings import Settings
from fcgym.evaluation.games.summarise import summarise
from fcgym.evaluation.games.summary import GamesSummary
from fcgym.evaluation.results.by_agent import Upgrade
from fcgym.evaluation.results.seeds import Methods, Seeds
from fcgym.game.deals import Deals
from fcgym.game.move import format_packed
from fcgym.game.replay import single_card_moves
from fcgym.jobs.formats import JsonLines, as_json
from fcgym.jobs.journal import Journal, stored_setting
from fcgym.jobs.loop import JobOptions, ShardResult, run_job
from fcgym.usage import unwatched

_HANDICAPS = (3, 2)
"""The numbers of cells that agents also play with, for the table of difficulty."""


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
        settings = settings.replace(critical=True)  # or the stored choices would be lost
    job = _EvaluationJob(players, settings, options, asking, seeds)
    summary = msgspec.convert(run_job(job, options), GamesSummary)
    return Evaluation(summary, options.out, None if options.out else job.spool.whole())


class _EvaluationJob(AgentsJob):
    kind = "evaluation"
    lines_file = GAMES
    may_change = ("critical",)  # the critical positions are asked about after all games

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
        self.work = _EvaluateShard(players, settings, asking)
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
        """Have the agent repeat the first shard, or all done shards if its module was edited."""
        if player.record.prompting:  # replies cost money, and are seldom reproducible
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


@dataclasses.dataclass(frozen=True)
class _EvaluateShard:
    """Plays and analyses one shard. Games are ordered by deal, and then by agent."""

    players: Sequence[Player]
    settings: Settings
    asking: AskingOptions

    def __call__(self, deals: Array, _cancel: threading.Event | None = None) -> ShardResult:
        """If an agent fails on a deal, the result covers the deals before it."""
        failure = None
        with self.asking.with_a_folder() as asking:
            while len(scored := deals[is_scored(self.settings.task, deals)]):
                try:
                    games, totals = self._play(scored, asking)
                except AgentError as error:
                    failure = error
                    # Concurrent games are all under way, and their replies are kept.
                    n_before = 0 if asking.concurrency > 1 else deals.tolist().index(error.deal)
                    deals = deals[:n_before]
                else:
                    return ShardResult(deals, JsonLines(games), totals, games, failure)
        return ShardResult(deals, failure=failure)

    def _play(
        self, deals: Array, asking: AskingOptions
    ) -> tuple[list[GameRecord], dict[str, float]]:
        settings = self.settings
        totals = {}
        played = []
        for player in self.players:
            games, seconds = play(player, deals, settings, asking, with_outputs=True)
            played.append(games)
            totals[f"seconds of {player.name}"] = seconds
        facts = self._solver_facts(deals, totals)
        columns = []
        for player, games in zip(self.players, played, strict=True):
            records = [_record(player.name, *each) for each in zip(games, facts, strict=True)]
            if settings.optimal:
                self._count_moves(records, games)
            if settings.explain:
                self._explain(records, player, games)
            if settings.difficulty:
                self._handicap(records, player, deals, asking)
            columns.append(records)
        return [record for row in zip(*columns, strict=True) for record in row], totals

    def _solver_facts(self, deals: Array, totals: dict[str, float]) -> list[dict[str, Any]]:
        settings = self.settings
        rules = settings.rules.replace(mask_repeats=False)  # no win from a deal needs a repeat
        firsts = solver_facts.first_wins(deals, rules, settings.task.only_winnable)
        totals["solver seconds"] = sum(first.seconds for first in firsts)
        totals["solver nodes"] = sum(first.nodes for first in firsts)
        facts: dict[int, dict[str, Any]] = {
            deal: {"solver_verdict": first.verdict, "solver_length": first.length}
            for deal, first in zip(deals.tolist(), firsts, strict=True)
        }

        def add(field: str, of_deals: Array, values: list[Any]) -> None:
            for deal, value in zip(of_deals.tolist(), values, strict=True):
                facts[deal][field] = value

        won = deals[[first.length is not None for first in firsts]]
        if settings.short:
            add("solver_length", won, solver_facts.short_lengths(won, rules))
        if settings.optimal:
            add("optimal_moves", won, solver_facts.optimal_lengths(won, rules))
        if settings.difficulty:
            add("fewest_cells", deals, solver_facts.fewest_cells(deals, rules))
        return list(facts.values())

    def _count_moves(self, records: list[GameRecord], games: list[Played]) -> None:
        for record, game in zip(records, games, strict=True):
            start = self.settings.start(game.deal)
            record.single_card_moves = len(single_card_moves(start, game.moves))
            record.optimal_moves = record.optimal_moves or None

    def _explain(self, records: list[GameRecord], player: Player, games: list[Played]) -> None:
        rules = self.settings.rules_of(player.record, isinstance(player.agent, Planner))
        finder = MistakeFinder(rules, self.settings.explain_nodes)
        for record, played in zip(records, games, strict=True):
            if not played.won:
                game = PlayedGame(self.settings.start(played.deal), played.packed_moves)
                record.mistake = finder.mistake(game, finder.last_win(game))
                is_at_the_deal = not game.length and record.is_winnable_by(rules, self.settings)
                if is_at_the_deal and record.mistake.kind == UNKNOWN:
                    record.mistake = Mistake(STILL_WINNABLE)
                record.decisions_until_fatal = decisions_until_fatal(game, record.mistake)

    def _handicap(
        self, records: list[GameRecord], player: Player, deals: Array, asking: AskingOptions
    ) -> None:
        for cells in _HANDICAPS:
            games, _ = play(player, deals, self.settings.replace(free_cells=cells), asking)
            for record, game in zip(records, games, strict=True):
                record.won_with_cells = (record.won_with_cells or {}) | {str(cells): game.won}


def _record(name: str, game: Played, facts: dict[str, Any]) -> GameRecord:
    return GameRecord(
        deal=game.deal,
        agent=name,
        won=game.won,
        moves=format_packed(game.packed_moves),
        length=game.length,
        nodes=game.nodes,
        loss=game.loss,
        **facts,
        **game.details,
    )
