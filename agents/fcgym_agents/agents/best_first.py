"""Best-first search over many games at once. A move is made only when its turn comes."""

import heapq
import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcgym import GameBatch
from fcgym.env import MAX_STEPS
from fcgym_agents.layout import Array
from fcgym_agents.networks.protocol import Output


class _Weights(NamedTuple):
    depth: float
    surprise: float


# Bold weights win most deals at once. Careful ones, chosen on the hardest validation deals, do not
# dig as long in a lost position.
_BOLD, _CAREFUL = _Weights(0.4, 1.0), _Weights(0.8, 3.0)
_BOLD_EXPANSIONS = 100
_VALUE_WEIGHT = 10.0
"""What a unit of expected return counts against a nat of regret. Chosen on validation deals."""
_WIDEN_EVERY = 100
"""A search takes one more position into each forward pass after this many expansions."""


class Node(NamedTuple):
    parent: "Node | None" = None
    action: int = 0
    depth: int = 0
    regret: float = 0.0
    """The log-probability that its path has lost against the network's first choices."""
    rewards: float = 0.0
    """The sum along its path."""

    def actions(self) -> list[int]:
        actions, node = [], self
        while node.parent:
            actions.append(node.action)
            node = node.parent
        return actions[::-1]


class _Waiting(NamedTuple):
    """A move in a tree's queue. A lower priority is sooner."""

    priority: float
    parent: int
    action: int
    careful_priority: float
    regret: float


class Tree:
    def __init__(self, root: bytes, plays_first: bool) -> None:
        self.seen = {root}
        self.queue: list[_Waiting] = []
        self.expanded = 0
        self.win: Node | None = None
        self.is_playing = plays_first
        """Whether it is still following the network's own game."""
        self.own_game = Node()
        """The end of that game."""

    def next_moves(self) -> list[_Waiting]:
        self.is_playing &= self.queue[0].priority == -math.inf
        width = 1 if self.is_playing else 1 + self.expanded // _WIDEN_EVERY
        return [heapq.heappop(self.queue) for _ in range(min(width, len(self.queue)))]

    def count_expansion(self) -> None:
        self.expanded += 1
        if self.expanded == _BOLD_EXPANSIONS:
            self.queue = sorted(m._replace(priority=m.careful_priority) for m in self.queue)


class _Forest:
    """The nodes of all trees, numbered in one batch that grows by doubling."""

    def __init__(self, roots: GameBatch) -> None:
        self.games = roots.take(slice(None))
        self.nodes = [Node()] * len(roots)

    def add(self, games: GameBatch, nodes: list[Node]) -> range:
        numbers = range(len(self.nodes), len(self.nodes) + len(nodes))
        while numbers.stop > len(self.games):
            self.games = GameBatch.concatenate([self.games, self.games])
        self.games.put(numbers, games)
        self.nodes += nodes
        return numbers


_Fresh = list[tuple[Tree, int]]


def best_first(
    roots: GameBatch, evaluate: Callable[[GameBatch], Output], max_nodes: int, by_distance: bool
) -> list[Tree]:
    """A tree for each game, of at most `max_nodes` expansions.

    With `by_distance`, a move's priority is its position's distance, plus weights on its depth and
    on how unlikely it is. Otherwise the network's own game comes first, and then the moves that
    depart least from its choices and whose positions promise the highest return.
    """
    forest = _Forest(roots)
    trees = [Tree(key, plays_first=not by_distance) for key in roots.keys()]  # noqa: SIM118
    fresh = [(trees[i], i) for i in np.flatnonzero(~roots.won).tolist()]
    searching = [tree for tree, _ in fresh]
    while searching:
        if fresh:
            _expand(forest, fresh, evaluate, by_distance)
        searching = [tree for tree in searching if tree.queue]
        fresh = _advance(forest, searching)
        # A round is made whole or not at all, so a smaller budget only cuts a search short.
        wanted = Counter(tree for tree, _ in fresh)
        searching = [t for t in searching if not t.win and t.expanded + wanted[t] <= max_nodes]
        fresh = [(t, node) for t, node in fresh if t.expanded + wanted[t] <= max_nodes]
    return trees


def _expand(
    forest: _Forest, fresh: _Fresh, evaluate: Callable[[GameBatch], Output], by_distance: bool
) -> None:
    """Queue every legal move of these nodes."""
    games = forest.games.take([number for _, number in fresh])
    # The network also sees the repeats. Where it would rather repeat, all else counts as regret.
    output = evaluate(games.with_options(mask_repeats=False) if games.rules.mask_repeats else games)
    log_probs, masks = output.log_probs.cpu().numpy(), games.masks()
    rows, actions = np.nonzero(masks)
    nodes = [forest.nodes[number] for _, number in fresh]
    depths, regrets, rewards = np.array([(n.depth, n.regret, n.rewards) for n in nodes])[rows].T
    surprises = -log_probs[rows, actions]
    regrets += surprises + log_probs.max(axis=1)[rows]

    if by_distance:
        distances = output.distances.cpu().numpy()[rows]
        bold = distances + _BOLD.depth * depths + _BOLD.surprise * surprises
        careful = distances + _CAREFUL.depth * depths + _CAREFUL.surprise * surprises
    else:
        returns = rewards + output.values.cpu().numpy()[rows]
        is_playing: Array = np.array([tree.is_playing for tree, _ in fresh])[rows]
        own_moves = np.where(masks, log_probs, -math.inf).argmax(axis=1)
        is_own_move = is_playing & (actions == own_moves[rows])
        bold = careful = np.where(is_own_move, -math.inf, regrets - _VALUE_WEIGHT * returns)

    columns = (column.tolist() for column in (rows, actions, bold, careful, regrets))
    for row, action, early, late, regret in zip(*columns, strict=True):
        tree, number = fresh[row]
        if nodes[row].depth < MAX_STEPS:
            priority = early if tree.expanded < _BOLD_EXPANSIONS else late
            heapq.heappush(tree.queue, _Waiting(priority, number, action, late, regret))
    for tree, _ in fresh:
        tree.count_expansion()


def _advance(forest: _Forest, trees: list[Tree]) -> _Fresh:
    """Make each tree's best queued moves, and return the new positions that need expanding."""
    moves = [(tree, move) for tree in trees for move in tree.next_moves()]
    children = forest.games.take([move.parent for _, move in moves])
    rewards = children.step(np.array([move.action for _, move in moves], np.int64)).tolist()
    keys, won = children.keys(), children.won.tolist()
    rows, owners, nodes = [], [], []
    for row, (tree, move) in enumerate(moves):
        if keys[row] in tree.seen:
            continue
        tree.seen.add(keys[row])
        parent = forest.nodes[move.parent]
        node = Node(
            parent, move.action, parent.depth + 1, move.regret, parent.rewards + rewards[row]
        )
        if tree.is_playing:
            tree.own_game = node
        if won[row]:
            tree.win = node
        rows.append(row)
        owners.append(tree)
        nodes.append(node)
    numbers = forest.add(children.take(rows), nodes)
    return [(tree, number) for tree, number in zip(owners, numbers, strict=True) if not tree.win]
