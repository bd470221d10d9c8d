"""One shard of an evaluation: the solver and each agent on its deals, as games.jsonl has them."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import Any

from fcgym.arrays import Array
from fcgym.env.tasks import is_scored
from fcgym.evaluation.agent import AgentError, Planner, Player
from fcgym.evaluation.asking.conversation import AskingOptions
from fcgym.evaluation.games import reference
from fcgym.evaluation.games.game import GameRecord, decisions_until_fatal
from fcgym.evaluation.games.mistakes import STILL_WINNABLE, UNKNOWN, Mistake, MistakeFinder
from fcgym.evaluation.games.playing import Played, play
from fcgym.evaluation.games.positions import PlayedGame
from fcgym.evaluation.games.settings import Settings
from fcgym.game.move import format_packed
from fcgym.game.replay import single_card_moves
from fcgym.jobs.formats import JsonLines
from fcgym.jobs.loop import ShardResult

HANDICAPS = (3, 2)
"""The numbers of cells that agents also play with, for the table of difficulty."""


@dataclasses.dataclass(frozen=True)
class EvaluateShard:
    """Its games come deal by deal, and within a deal in the order of the agents."""

    players: Sequence[Player]
    settings: Settings
    asking: AskingOptions

    def __call__(self, deals: Array, _cancel: threading.Event | None = None) -> ShardResult:
        """If an agent fails, the result has the deals before that one."""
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
        firsts = reference.first_wins(deals, rules, settings.task.only_winnable)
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
            add("solver_length", won, reference.short_lengths(won, rules))
        if settings.optimal:
            add("optimal_moves", won, reference.optimal_lengths(won, rules))
        if settings.difficulty:
            add("fewest_cells", deals, reference.fewest_cells(deals, rules))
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
        for cells in HANDICAPS:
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
