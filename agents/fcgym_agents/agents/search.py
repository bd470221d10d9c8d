"""The agent that searches, with only networks to guide it."""

import dataclasses
from collections.abc import Sequence

from fcgym import Board, GameBatch, spell_out
from fcgym.evaluation import Plan
from fcgym_agents.agents.best_first import best_first
from fcgym_agents.agents.learned import Learned
from fcgym_agents.agents.priorities import by_both, by_distance, by_value
from fcgym_agents.networks.compiled import Prediction

_WORST_ADVICE = -12.0
"""A floor on the adviser's log-probabilities. Take-backs, which it never learned, get this."""
_WIDEN_EVERY = 1000


class SearchAgent(Learned):
    """Best-first search. An expansion evaluates one position, and no plan repeats a position."""

    plays_by = "search"
    adviser: Learned | None = None
    """A second network, whose values are combined with this network's distances."""

    def take_advice(self, adviser: Learned) -> None:
        self.adviser = adviser
        self.origin = dataclasses.replace(self.origin, adviser=adviser.record.checksum)

    def _fingerprint(self, checksum: str) -> str:
        # Reword this whenever the search plays other games, so that no stopped job mixes the two.
        return checksum[:12] + (f" advised by {self.adviser.version}" if self.adviser else "")

    def plan(self, boards: Sequence[Board], take_back: bool, max_nodes: int) -> list[Plan]:
        # A network that learned from rewards first plays its own game, with repeats masked.
        roots = GameBatch.from_boards(
            boards, take_back=take_back and self.take_back, mask_repeats=not self.taught
        )
        if self.adviser:
            trees = best_first(roots, self._with_advice, max_nodes, by_both, _WIDEN_EVERY)
        else:
            order = by_distance if self.taught else by_value
            trees = best_first(roots, self.outputs_for, max_nodes, order)
        return [
            Plan(spell_out(board, tree.win.actions() if tree.win else []), tree.expanded)
            for board, tree in zip(boards, trees, strict=True)
        ]

    def _with_advice(self, games: GameBatch) -> Prediction:
        assert self.adviser
        own = self.outputs_for(games)
        advice = self.adviser.outputs_for(games.with_options(take_back=False))
        log_probs = (own.log_probs + advice.log_probs.clip(min=_WORST_ADVICE)) / 2
        return Prediction(log_probs, advice.values, own.distances)
