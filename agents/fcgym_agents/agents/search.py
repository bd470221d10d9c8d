"""The agent that searches, with only its network to guide it."""

from collections.abc import Sequence

from fcgym import Board, GameBatch, spell_out
from fcgym.evaluation import Plan
from fcgym_agents.agents.best_first import best_first
from fcgym_agents.agents.policy import Learned
from fcgym_agents.networks.protocol import Output


class SearchAgent(Learned):
    """An expansion is one position through the network. No plan repeats a position."""

    def plan(self, boards: Sequence[Board], take_back: bool, max_nodes: int) -> list[Plan]:
        # A network that learned from rewards first plays its own game, with repeats masked.
        roots = GameBatch.from_boards(
            boards, take_back=take_back and self.take_back, mask_repeats=not self.taught
        )

        def evaluate(games: GameBatch) -> Output:
            return self.outputs(games.observe(self.observation), games.masks())

        trees = best_first(roots, evaluate, max_nodes, by_distance=self.taught)
        return [
            Plan(spell_out(board, tree.win.actions() if tree.win else []), tree.expanded)
            for board, tree in zip(boards, trees, strict=True)
        ]
