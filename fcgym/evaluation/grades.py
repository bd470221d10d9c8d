"""Scores between a win and a loss, which tell apart agents that never win."""

from collections.abc import Mapping
from typing import Any

from fcgym.evaluation.mistakes import STILL_WINNABLE
from fcgym.evaluation.terms import Terms
from fcgym.game.board import Board
from fcgym.game.constants import N_CARDS
from fcgym.game.move import parse_packed
from fcgym.game.replay import replay_packed

TOKENS = ("prompt_tokens", "completion_tokens")


def graded_scores(game: Mapping[str, Any], terms: Terms) -> dict[str, Any]:
    """The fields of a line of games.jsonl that follow from its others."""
    scores: dict[str, Any] = {"cards_home": N_CARDS}
    if not game["won"]:
        start = Board.from_deal(game["deal"], terms.rules.free_cells, ranks=terms.rules.ranks)
        replayed = replay_packed(start, parse_packed(game["moves"]))
        scores["cards_home"] = replayed.end.cards_home
        mistake = game.get("mistake", {})
        if "index" in mistake:
            scores["decisions_until_fatal"] = int((replayed.indices < mistake["index"]).sum())
        elif mistake.get("kind") == STILL_WINNABLE:  # it was lost by making no further move
            scores["decisions_until_fatal"] = game["length"]
    if "transcript" in game:
        turns = game["transcript"]
        scores["replies"] = len(turns)
        scores["legal_replies"] = sum(turn["refusal"] is None for turn in turns)
        scores |= {kind: sum(turn.get(kind, 0) for turn in turns) for kind in TOKENS}
    return scores
