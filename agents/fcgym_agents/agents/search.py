"""The agent that searches, with only networks to guide it."""

import dataclasses
from collections.abc import Sequence

from fcgym import Board, GameBatch, spell_out
from fcgym.evaluation import Plan
from fcgym_agents.agents.best_first import Tree, best_first
from fcgym_agents.agents.learned import Learned
from fcgym_agents.agents.priorities import BOLD_EXPANSIONS, by_both, by_distance, by_value
from fcgym_agents.networks.compiled import Prediction

_WORST_ADVICE = -12.0
"""A floor on the adviser's log-probabilities. It never learned take-backs, so they get this."""
_WIDEN_EVERY = 1000


class SearchAgent(Learned):
    """An expansion is one position evaluated. No plan repeats a position."""

    plays_by = "search"
    adviser: Learned | None = None
    """A network with values, for the deals that this one's distances do not win at once."""

    def take_advice(self, adviser: Learned) -> None:
        self.adviser = adviser
        self.origin = dataclasses.replace(self.origin, adviser=adviser.record.checksum)

    def _fingerprint(self, checksum: str) -> str:
        return f"{checksum[:12]} with {self.adviser.version}" if self.adviser else checksum[:12]

    def plan(self, boards: Sequence[Board], take_back: bool, max_nodes: int) -> list[Plan]:
        # A network that learned from rewards first plays its own game, with repeats masked.
        roots = GameBatch.from_boards(
            boards, take_back=take_back and self.take_back, mask_repeats=not self.taught
        )
        if self.adviser:
            trees = self._search_twice(roots, max_nodes, self.adviser)
        else:
            order = by_distance if self.taught else by_value
            trees = best_first(roots, self.outputs_for, max_nodes, order)
        return [
            Plan(spell_out(board, tree.win.actions() if tree.win else []), tree.expanded)
            for board, tree in zip(boards, trees, strict=True)
        ]

    def _search_twice(self, roots: GameBatch, max_nodes: int, adviser: Learned) -> list[Tree]:
        """Alone, and then again with the adviser. The first search's expansions count too."""

        def evaluate_with_both(games: GameBatch) -> Prediction:
            own = self.outputs_for(games)
            advice = adviser.outputs_for(games.with_options(take_back=False))
            log_probs = (own.log_probs + advice.log_probs.clip(min=_WORST_ADVICE)) / 2
            return Prediction(log_probs, advice.values, own.distances)

        trees = best_first(roots, self.outputs_for, min(max_nodes, BOLD_EXPANSIONS), by_distance)
        hard = [i for i, t in enumerate(trees) if not t.win and t.expanded == BOLD_EXPANSIONS]
        if hard and max_nodes > BOLD_EXPANSIONS:
            budget = max_nodes - BOLD_EXPANSIONS
            again = best_first(roots.take(hard), evaluate_with_both, budget, by_both, _WIDEN_EVERY)
            for i, tree in zip(hard, again, strict=True):
                tree.expanded += BOLD_EXPANSIONS
                trees[i] = tree
        return trees
