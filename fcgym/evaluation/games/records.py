"""A line of games.jsonl, and the check that stored lines are real and complete."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from fcgym.env.options import MAX_STEPS
from fcgym.env.tasks import is_scored
from fcgym.env.text.game import CONTEXT_FULL, LEGAL
from fcgym.evaluation.agent import AgentRecord, Records
from fcgym.evaluation.games.mistakes import STILL_WINNABLE, UNSOLVABLE_DEAL, Mistake
from fcgym.evaluation.games.replay import LOSSES, PlayedGame, judge
from fcgym.evaluation.games.settings import Settings
from fcgym.game.deals import Deals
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
    """A text agent's turns, as a list or in a spool."""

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
        """The game's rules. Only a planner both declares a search and has a count of nodes."""
        return settings.rules_of(record, plans=record.searches and self.nodes is not None)

    def is_winnable_by(self, rules: Rules, settings: Settings) -> bool:
        """Whether the solver's win shows that the deal can also be won under `rules`."""
        return self.solver_verdict == "solvable" and rules.take_back == settings.take_back

    def replayed(self, settings: Settings) -> PlayedGame:
        return PlayedGame(settings.start(self.deal), parse_packed(self.moves))

    @property
    def n_winnable(self) -> int | None:
        """The number of decisions made while the game could be won, or None if that is unknown.

        These decisions come first, and all later ones were made in lost positions.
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
    """The fields of a `GameRecord` that are computed from its transcript."""
    outcomes = [turn["outcome"] for turn in turns if turn["outcome"] != CONTEXT_FULL]
    return {
        "replies": len(outcomes),
        "legal_replies": outcomes.count(LEGAL),
        "outcomes": {outcome: outcomes.count(outcome) for outcome in dict.fromkeys(outcomes)},
        **{kind: sum(turn.get(kind, 0) for turn in turns) for kind in TOKENS},
        "models": sorted({turn["model"] for turn in turns if "model" in turn}) or None,
    }


def checked_games(
    games: Iterable[GameRecord], settings: Settings, records: Records
) -> Iterator[GameRecord]:
    expected = ((deal, name) for deal in _scored_deals(settings) for name in records)
    for game, key in itertools.zip_longest(games, expected):
        if key is None:
            raise ValueError("it has games of deals that its summary does not list")
        if game is None or (game.deal, game.agent) != key:
            raise ValueError(f"it lacks a game of deal {key[0]}")
        try:
            _check_claims(game, settings, records[game.agent])
        except ValueError as error:
            whose = f"the game of {game.agent!r} on deal {game.deal}"
            raise ValueError(f"{whose} does not replay: {error}") from None
        yield game


def _scored_deals(settings: Settings) -> Iterator[int]:
    for shard in Deals.parse(settings.deals).shards(500):
        yield from shard[is_scored(settings.task, shard)].tolist()


def _check_claims(game: GameRecord, settings: Settings, record: AgentRecord) -> None:
    moves, rules = parse_packed(game.moves), game.rules(settings, record)
    replayed, loss, illegal_move = judge(settings.start(game.deal), moves, rules)
    if loss:
        raise ValueError(illegal_move or f"it is illegal, or over {MAX_STEPS} decisions")
    facts: dict[str, Any] = {
        "won": replayed.end.is_won,
        "length": len(replayed.actions),
        "cards_home": replayed.end.cards_home,
    }
    if game.has_fatal_move:
        until_fatal = decisions_until_fatal(game.replayed(settings), game.mistake)
        facts["decisions_until_fatal"] = until_fatal
    if game.transcript is not None:
        facts |= reply_totals(list(game.transcript))
    for name, value in facts.items():
        if getattr(game, name) != value:
            raise ValueError(f"{name} is {getattr(game, name)}, but its moves give {value}")
    if game.loss not in ((None,) if game.won else LOSSES):
        raise ValueError(f"its loss is {game.loss!r}")
    # An agent that does not search counts its steps, which may be more than its decisions.
    if (game.nodes or 0) > max(record.max_nodes or settings.max_nodes, len(moves) + 1):
        raise ValueError(f"its {game.nodes} expansions are over the budget")
