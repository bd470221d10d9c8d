"""Best-first search over many games at once. A move is applied only when it leaves the queue."""

import heapq
import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcgym import GameBatch
from fcgym.env import MAX_STEPS
from fcgym_agents.agents.priorities import BOLD_EXPANSIONS, Moves, Order
from fcgym_agents.networks.compiled import Prediction


class Node(NamedTuple):
    parent: "Node | None" = None
    action: int = 0
    depth: int = 0
    regret: float = 0.0
    rewards: float = 0.0
    """The sum of the rewards from the root to this node."""

    def actions(self) -> list[int]:
        actions, node = [], self
        while node.parent:
            actions.append(node.action)
            node = node.parent
        return actions[::-1]


class _QueuedMove(NamedTuple):
    """A move in a tree's queue. The lowest priority is tried first."""

    priority: float
    parent: int
    action: int
    careful_priority: float
    regret: float


class Tree:
    def __init__(self, root: bytes) -> None:
        self.seen = {root}
        self.queue: list[_QueuedMove] = []
        self.expanded = 0
        self.win: Node | None = None
        self.is_playing = True
        """Whether the search is still following the network's greedy game."""
        self.own_game = Node()
        """The last node of the greedy game."""

    def next_moves(self, widen_every: int) -> list[_QueuedMove]:
        self.is_playing &= self.queue[0].priority == -math.inf
        width = 1 if self.is_playing else 1 + self.expanded // widen_every
        return [heapq.heappop(self.queue) for _ in range(min(width, len(self.queue)))]

    def count_expansion(self) -> None:
        self.expanded += 1
        if self.expanded == BOLD_EXPANSIONS:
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
    roots: GameBatch,
    evaluate: Callable[[GameBatch], Prediction],
    max_nodes: int,
    order: Order,
    widen_every: int = 100,
) -> list[Tree]:
    """Search each game for at most `max_nodes` expansions, and return the trees.

    After each `widen_every` expansions, a tree puts one more position into each forward pass. Wider
    passes are faster, but waste some expansions.
    """
    forest = _Forest(roots)
    trees = [Tree(key) for key in roots.keys()]  # noqa: SIM118
    fresh = [(trees[i], i) for i in np.flatnonzero(~roots.won).tolist()]
    searching = [tree for tree, _ in fresh]
    while searching:
        if fresh:
            _expand(forest, fresh, evaluate, order)
        searching = [tree for tree in searching if tree.queue]
        fresh = _advance(forest, searching, widen_every)
        # A tree expands all its new nodes or none, so a smaller budget only cuts a search short.
        wanted = Counter(tree for tree, _ in fresh)
        searching = [t for t in searching if not t.win and t.expanded + wanted[t] <= max_nodes]
        fresh = [(t, node) for t, node in fresh if t.expanded + wanted[t] <= max_nodes]
    return trees


def _expand(
    forest: _Forest, fresh: _Fresh, evaluate: Callable[[GameBatch], Prediction], order: Order
) -> None:
    """Queue every legal move of these nodes."""
    games = forest.games.take([number for _, number in fresh])
    # Repeats are unmasked here, so if the network prefers a repeat, every other move has regret.
    output = evaluate(games.with_options(mask_repeats=False) if games.rules.mask_repeats else games)
    log_probs, masks = output.log_probs, games.masks()
    rows, actions = np.nonzero(masks)
    nodes = [forest.nodes[number] for _, number in fresh]
    depths, regrets, rewards = np.array([(n.depth, n.regret, n.rewards) for n in nodes])[rows].T
    is_playing = np.array([tree.is_playing for tree, _ in fresh])
    own_actions = np.where(masks, log_probs, -math.inf).argmax(axis=1)
    moves = Moves(
        surprise=-log_probs[rows, actions],
        least_surprise=-log_probs.max(axis=1)[rows],
        is_own=is_playing[rows] & (actions == own_actions[rows]),
        distance=output.distances[rows],
        value=output.values[rows],
        depth=depths,
        rewards=rewards,
        regret=regrets,
    )

    columns = (column.tolist() for column in (rows, actions, *order(moves)))
    for row, action, early, late, regret in zip(*columns, strict=True):
        tree, number = fresh[row]
        if nodes[row].depth < MAX_STEPS:
            priority = early if tree.expanded < BOLD_EXPANSIONS else late
            heapq.heappush(tree.queue, _QueuedMove(priority, number, action, late, regret))
    for tree, _ in fresh:
        tree.count_expansion()


def _advance(forest: _Forest, trees: list[Tree], widen_every: int) -> _Fresh:
    """Make each tree's best queued moves, and return the new positions that need expanding."""
    moves = [(tree, move) for tree in trees for move in tree.next_moves(widen_every)]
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
