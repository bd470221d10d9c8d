"""Best-first search that only the network guides, over many deals at once."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcgym import Board, GameBatch, spell_out
from fcgym.evaluation import Plan
from fcgym_agents.agents.policy import Learned

# A move's priority, lower being sooner, is the network's estimate of the decisions left at its
# position, plus a weight times the decisions so far, minus another times its log-probability.
# Bold weights win most deals at once. Careful ones, chosen on the hardest validation deals, do not
# dig as long in a lost position.
_BOLD, _CAREFUL = (0.4, 1.0), (0.8, 3.0)
_BOLD_EXPANSIONS = 100
_WIDEN_EVERY = 100
"""A search takes one more position into each forward pass after this many expansions."""


class _Node(NamedTuple):
    parent: "_Node | None"
    action: int
    depth: int
    regret: float
    """The log-probability that its path has lost against the network's first choices."""

    def actions(self) -> list[int]:
        actions, node = [], self
        while node.parent:
            actions.append(node.action)
            node = node.parent
        return actions[::-1]


class _Tree:
    def __init__(self, root: bytes) -> None:
        self.seen = {root}
        self.queue: list[tuple[float, int, int, float, float]] = []
        """Each waiting move's priority, node, action, careful priority and regret."""
        self.expanded = 0
        self.win: _Node | None = None

    def turn_careful(self) -> None:
        self.queue = sorted((move[3], *move[1:]) for move in self.queue)


class _Forest:
    """The nodes of all trees, numbered in one batch that grows by doubling."""

    def __init__(self, roots: GameBatch) -> None:
        self.games, self.nodes = roots, [_Node(None, 0, 0, 0.0)] * len(roots)

    def add(self, games: GameBatch, nodes: list[_Node]) -> range:
        numbers = range(len(self.nodes), len(self.nodes) + len(nodes))
        while numbers.stop > len(self.games):
            self.games = GameBatch.concatenate([self.games, self.games])
        self.games.put(numbers, games)
        self.nodes += nodes
        return numbers


_Fresh = list[tuple[_Tree, int]]


class SearchAgent(Learned):
    """An expansion is one position through the network. A move is made only when its turn comes.

    A network that learned no distances plays its own game first, and then the games that depart
    least from its choices.
    """

    def plan(self, boards: Sequence[Board], take_back: bool, max_nodes: int) -> list[Plan]:
        forest = _Forest(GameBatch.from_boards(boards, take_back=take_back and self.take_back))
        trees = [*map(_Tree, forest.games.keys())]
        fresh = [(trees[i], i) for i in np.flatnonzero(~forest.games.won).tolist()]
        searching = [tree for tree, _ in fresh]
        while searching:
            self._expand(forest, fresh)
            searching = [tree for tree in searching if tree.queue]
            fresh = _advance(forest, searching)
            # A round is made whole or not at all, so a smaller budget only cuts a search short.
            wanted = Counter(tree for tree, _ in fresh)
            searching = [t for t in searching if not t.win and t.expanded + wanted[t] <= max_nodes]
            fresh = [(t, node) for t, node in fresh if t.expanded + wanted[t] <= max_nodes]
        return [
            Plan(spell_out(board, tree.win.actions() if tree.win else []), tree.expanded)
            for board, tree in zip(boards, trees, strict=True)
        ]

    def _expand(self, forest: _Forest, fresh: _Fresh) -> None:
        if not fresh:
            return
        games = forest.games.take([node for _, node in fresh])
        masks = games.masks()
        output = self.outputs(games.observe(self.observation), masks)
        log_probs, distances = output.log_probs.cpu().numpy(), output.distances.cpu().numpy()
        rows, actions = np.nonzero(masks)
        depths, regrets = np.array([forest.nodes[node][2:] for _, node in fresh])[rows].T
        surprises = -log_probs[rows, actions]
        regrets += surprises + log_probs.max(axis=1)[rows]
        bold, careful = (
            distances[rows] + depth * depths + surprise * surprises if self.taught else regrets
            for depth, surprise in (_BOLD, _CAREFUL)
        )
        columns = (column.tolist() for column in (rows, actions, bold, careful, regrets))
        for row, action, early, late, regret in zip(*columns, strict=True):
            tree, node = fresh[row]
            priority = early if tree.expanded < _BOLD_EXPANSIONS else late
            heapq.heappush(tree.queue, (priority, node, action, late, regret))
        for tree, _ in fresh:
            tree.expanded += 1
            if tree.expanded == _BOLD_EXPANSIONS:
                tree.turn_careful()


def _advance(forest: _Forest, trees: list[_Tree]) -> _Fresh:
    """Make each tree's best queued moves, and return the new positions that need expanding."""
    moves = [
        (tree, *heapq.heappop(tree.queue))
        for tree in trees
        for _ in range(min(1 + tree.expanded // _WIDEN_EVERY, len(tree.queue)))
    ]
    children = forest.games.take([move[2] for move in moves])
    children.step(np.array([move[3] for move in moves], np.int64))
    rows, owners, nodes = [], [], []
    outcomes = zip(moves, children.keys(), children.won.tolist(), strict=True)
    for row, ((tree, _, number, action, _, regret), key, won) in enumerate(outcomes):
        if key not in tree.seen:
            tree.seen.add(key)
            parent = forest.nodes[number]
            rows.append(row)
            owners.append(tree)
            nodes.append(_Node(parent, action, parent.depth + 1, regret))
            tree.win = nodes[-1] if won else tree.win
    numbers = forest.add(children.take(rows), nodes)
    return [(tree, number) for tree, number in zip(owners, numbers, strict=True) if not tree.win]
