"""Best-first search that only the network guides, over many deals at once."""

import heapq
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fcgym.env.observations import encoding_named
from fcgym.evaluation import Plan
from fcgym.game.board import Board, legal_masks, positions_of
from fcgym.game.move import unpack
from fcgym.game.replay import spell_out
from fcgym.kernels import rules
from fcgym.kernels.cards import DECK
from fcgym.kernels.jit import Array
from fcgym.kernels.position import POSITION
from fcgym_agents.history import Trained
from fcgym_agents.network import CardNetwork
from fcgym_agents.policy import infer

# A move's priority, lower being sooner, is the network's estimate of the decisions left at its
# position, plus a weight times the decisions so far, minus another times its log-probability.
# Bold weights win most deals at once. Careful ones, chosen on the hardest validation deals, do not
# dig as long in a lost position.
_BOLD, _CAREFUL = (0.4, 1.0), (0.8, 3.0)
_BOLD_EXPANSIONS = 100
_WIDEN_EVERY = 100
"""A search takes one more position into each forward pass after this many expansions."""
_CARDS = encoding_named("cards")


class _Tree:
    def __init__(self, root: Array) -> None:
        self.positions = [root.tobytes()]
        self.steps = [(0, 0, 0)]
        """Each node's parent, action and depth."""
        self.seen = {root["under"].tobytes()}
        self.queue: list[tuple[float, int, int, float]] = []
        """Each waiting move's priority, node, action and careful priority."""
        self.expanded = 0
        self.win = 0 if root["home"][0] == DECK else None

    def turn_careful(self) -> None:
        self.queue = sorted((late, node, action, late) for _, node, action, late in self.queue)

    def actions(self) -> list[int]:
        actions, node = [], self.win
        while node:
            node, action, _ = self.steps[node]
            actions.append(action)
        return actions[::-1]


class SearchAgent(Trained):
    """An expansion is one position through the network. A move is made only when its turn comes."""

    def __init__(self, network: CardNetwork) -> None:
        self.network = network

    def plan(self, boards: Sequence[Board], take_back: bool, max_nodes: int) -> list[Plan]:
        starts = positions_of(boards)
        trees = [_Tree(board.autoplay()._position) for board in boards]
        fresh = [(tree, 0) for tree in trees if tree.win is None]
        searching = [tree for tree, _ in fresh]
        while searching:
            self._expand(fresh, take_back)
            searching = [tree for tree in searching if tree.queue]
            fresh = _advance(searching)
            # A round is made whole or not at all, so a smaller budget only cuts a search short.
            wanted = Counter(tree for tree, _ in fresh)
            searching = [
                t for t in searching if t.win is None and t.expanded + wanted[t] <= max_nodes
            ]
            fresh = [
                (tree, node) for tree, node in fresh if tree.expanded + wanted[tree] <= max_nodes
            ]
        plans = []
        for i, tree in enumerate(trees):
            moves = spell_out(starts[i : i + 1], tree.actions(), take_back)
            plans.append(Plan([*map(unpack, moves.tolist())], tree.expanded))
        return plans

    def _expand(self, fresh: list[tuple[_Tree, int]], take_back: bool) -> None:
        if not fresh:
            return
        positions = _joined(fresh)
        masks = legal_masks(positions, take_back, autoplay=True)
        moves, _, distances = infer(self.network, _CARDS.of(positions), masks)
        depths = distances.new_tensor([tree.steps[node][2] for tree, node in fresh])
        priorities = (
            ((distances + depth * depths)[moves.games] - surprise * moves.log_probs).tolist()
            for depth, surprise in (_BOLD, _CAREFUL)
        )
        queued = zip(moves.games.tolist(), moves.actions.tolist(), *priorities, strict=True)
        for row, action, bold, careful in queued:
            tree, node = fresh[row]
            priority = bold if tree.expanded < _BOLD_EXPANSIONS else careful
            heapq.heappush(tree.queue, (priority, node, action, careful))
        for tree, _ in fresh:
            tree.expanded += 1
            if tree.expanded == _BOLD_EXPANSIONS:
                tree.turn_careful()


def _joined(nodes: list[tuple[_Tree, int]]) -> Array:
    return np.frombuffer(bytearray().join(tree.positions[node] for tree, node in nodes), POSITION)


def _advance(trees: list[_Tree]) -> list[tuple[_Tree, int]]:
    """Make each tree's best queued moves, and return the new positions that need expanding."""
    parents, actions = [], []
    for tree in trees:
        width = min(1 + tree.expanded // _WIDEN_EVERY, len(tree.queue))
        for _ in range(width):
            _, node, action, _ = heapq.heappop(tree.queue)
            parents.append((tree, node))
            actions.append(action)
    children = _joined(parents)
    rules.act_many(children, np.array(actions, np.int64), True)
    won, keys, fresh = children["home"] == DECK, children["under"], []
    for i, (tree, parent) in enumerate(parents):
        key = keys[i].tobytes()
        if key not in tree.seen:
            tree.seen.add(key)
            tree.positions.append(children[i : i + 1].tobytes())
            tree.steps.append((parent, actions[i], tree.steps[parent][2] + 1))
            fresh.append((tree, len(tree.steps) - 1))
            if won[i]:
                tree.win = len(tree.steps) - 1
    return [(tree, node) for tree, node in fresh if tree.win is None]
