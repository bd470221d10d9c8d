"""A tree search that plays move by move, as AlphaZero does: PUCT, guided by a network.

    fcgym benchmark tree_search:train --track 1M-search --out tree_search

The network learns by ppo.py, which must be in the same folder.
"""

import math
from collections.abc import Sequence

import numpy as np
import ppo
import torch
from torch import nn

from fcgym import Board, GameBatch, spell_out
from fcgym.evaluation import Plan, Planner, Run

EXPLORATION = 0.5
MOVES_AHEAD = 50  # each move gets 1/50 of the expansions that are left


class Node:
    """A position in the tree. `set_outputs` gives a new node the network's priors and value."""

    def __init__(self, game: GameBatch, parent: "Node | None" = None, reward: float = 0) -> None:
        self.game = game
        self.parent = parent
        self.reward = reward  # of the move that led here
        self.actions = np.flatnonzero(game.masks())
        self.children: dict[int, Node] = {}
        self.visits = 0
        self.total = 0.0  # the sum of the values backed up through this node

    def set_outputs(self, probabilities: np.ndarray, value: float) -> None:
        self.priors = {int(action): float(probabilities[action]) for action in self.actions}
        self.back_up(value if self.priors else 0.0)

    def back_up(self, value: float) -> None:
        self.visits += 1
        self.total += value
        if self.parent:
            self.parent.back_up(self.reward + value)

    def mean(self) -> float:
        return self.total / self.visits

    def record_of(self, action: int) -> tuple[int, float]:
        """Return a move's visit count and mean return. An untried move gets this node's mean."""
        child = self.children.get(action)
        return (child.visits, child.reward + child.mean()) if child else (0, self.mean())

    def promise(self, action: int) -> float:
        """Return a move's PUCT score."""
        visits, mean = self.record_of(action)
        return mean + EXPLORATION * self.priors[action] * math.sqrt(self.visits) / (1 + visits)


class Game:
    """One deal: the moves that were played, and the tree under the position that they led to."""

    def __init__(self, start: GameBatch, max_nodes: int) -> None:
        self.root = Node(start)
        self.played: list[int] = []
        self.nodes_left = max_nodes - 1  # the start is one
        self.simulations = 0  # since the last move

    def is_over(self) -> bool:
        return self.nodes_left == 0 or len(self.root.actions) == 0

    def simulate(self) -> Node | None:
        """Go down the tree, and expand a new position, unless the game ends on the way."""
        self.simulations += 1
        node = self.root
        while node.priors:
            action = max(node.priors, key=node.promise)
            if action not in node.children:
                game = node.game.take([0])
                node.children[action] = Node(game, node, game.step([action]).item())
                self.nodes_left -= 1
                return node.children[action]
            node = node.children[action]
        node.back_up(0.0)
        return None

    def move_if_ready(self) -> None:
        """Play the most visited move for good, and keep the tree under it."""
        if self.simulations > self.nodes_left // MOVES_AHEAD:
            action = max(self.root.children, key=self.root.record_of)
            self.played.append(action)
            self.root = self.root.children[action]
            self.root.parent = None
            self.simulations = 0


class TreeSearch:
    """A `Planner` that searches all games in step, so that the network evaluates in batches."""

    take_back = False  # as its network learned

    def __init__(self, network: nn.Module) -> None:
        self.network = network

    def plan(self, boards: Sequence[Board], take_back: bool, max_nodes: int) -> list[Plan]:
        starts = GameBatch.from_boards(boards, take_back=False, mask_repeats=True)
        games = [Game(starts.take([row]), max_nodes) for row in range(len(boards))]
        self.evaluate([game.root for game in games])
        while playing := [game for game in games if not game.is_over()]:
            leaves = [game.simulate() for game in playing]
            self.evaluate([leaf for leaf in leaves if leaf])
            for game in playing:
                game.move_if_ready()
        return [
            Plan(spell_out(board, game.played), max_nodes - game.nodes_left)
            for board, game in zip(boards, games, strict=True)
        ]

    @torch.no_grad()
    def evaluate(self, nodes: list[Node]) -> None:
        if not nodes:
            return
        games = GameBatch.concatenate([node.game for node in nodes])
        logits, values, _ = self.network(torch.tensor(games.observe()), torch.tensor(games.masks()))
        for node, probabilities, value in zip(
            nodes, logits.softmax(1).numpy(), values, strict=True
        ):
            node.set_outputs(probabilities, value.item())


def train(run: Run) -> Planner:
    planner: Planner = ppo.train(run, as_agent=TreeSearch)
    return planner
