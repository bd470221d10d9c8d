"""A line of games.jsonl. docs/evaluation.md explains each field."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from fcgym.env.text.game import CONTEXT_FULL, LEGAL
from fcgym.evaluation.agent import AgentRecord
from fcgym.evaluation.games.mistakes import STILL_WINNABLE, UNSOLVABLE_DEAL, Mistake
from fcgym.evaluation.games.positions import PlayedGame
from fcgym.evaluation.games.settings import Settings
from fcgym.game.move import parse_packed
from fcgym.game.rules import Rules

GAMES = "games.jsonl"
TOKENS = ("prompt_tokens", "completion_tokens")


class GameRecord(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    deal: int
    agent: str
    won: bool
    moves: str
    length: int
    nodes: int | None
    solver_verdict: str
    solver_length: int | None
    loss: str | None
    cards_home: int
    # The rest are left out of the line where they are None.
    illegal_move: str | None = None
    mistake: Mistake | None = None
    decisions_until_fatal: int | None = None
    optimal_moves: int | msgspec.UnsetType | None = msgspec.UNSET
    single_card_moves: int | None = None
    fewest_cells: str | None = None
    won_with_cells: dict[str, bool] | None = None
    values: list[float] | None = None
    chances: list[list[int]] | None = None
    replies: int | None = None
    legal_replies: int | None = None
    outcomes: dict[str, int] | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    models: list[str] | None = None
    transcript: Any = None
    """Its turns, which may lie in a spool."""

    @property
    def item(self) -> int:
        return self.deal

    @property
    def play(self) -> str:
        return self.moves

    @property
    def has_fatal_move(self) -> bool:
        return self.mistake is not None and self.mistake.index is not None

    def rules(self, settings: Settings, record: AgentRecord) -> Rules:
        """Only a planner is declared to search and has its expansions counted."""
        return settings.rules_of(record, plans=record.searches and self.nodes is not None)

    def is_winnable_by(self, rules: Rules, settings: Settings) -> bool:
        """Whether the solver's win of the deal shows that it can be won by these rules too."""
        return self.solver_verdict == "solvable" and rules.take_back == settings.take_back

    def replayed(self, settings: Settings) -> PlayedGame:
        return PlayedGame(settings.start(self.deal), parse_packed(self.moves))

    @property
    def n_winnable(self) -> int | None:
        """How many of its decisions were made while it could be won; None if that is unknown.

        They are its first ones, and all the others were made in lost positions.
        """
        if self.won:
            return self.length
        if self.solver_verdict == "unsolvable":
            return 0
        if self.mistake is None:
            return None
        if self.mistake.index is not None and self.decisions_until_fatal is not None:
            return self.decisions_until_fatal + 1
        return {STILL_WINNABLE: self.length, UNSOLVABLE_DEAL: 0}.get(self.mistake.kind)


def decisions_until_fatal(game: PlayedGame, mistake: Mistake | None) -> int | None:
    if mistake is None or mistake.index is None:
        return None
    return int((game.indices < mistake.index).sum())


def reply_totals(turns: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The fields that follow from a transcript."""
    outcomes = [turn["outcome"] for turn in turns if turn["outcome"] != CONTEXT_FULL]
    return {
        "replies": len(outcomes),
        "legal_replies": outcomes.count(LEGAL),
        "outcomes": {outcome: outcomes.count(outcome) for outcome in dict.fromkeys(outcomes)},
        **{kind: sum(turn.get(kind, 0) for turn in turns) for kind in TOKENS},
        "models": sorted({turn["model"] for turn in turns if "model" in turn}) or None,
    }
