"""Fit the solver's move ordering on training deals, and write fcgym/solver/{short,fast}.npy.

Each iteration finds solutions with the current weights and walks along them. At each step, the
solution's move should rank ahead of every other move queued so far, including the moves of the
positions that a search would wrongly have tried first.

    python scripts/tune_solver.py

After a change to the weights, raise SOLVER_VERSION in fcgym/solver/weights.py.
"""

import argparse
import heapq
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numba
import numpy as np
import torch

from fcgym.game.board import deal_positions
from fcgym.game.deals import SPLITS
from fcgym.game.rules import Rules
from fcgym.kernels import scoring
from fcgym.kernels.jit import Array, copy_record, lowest
from fcgym.kernels.position import POSITION
from fcgym.kernels.rules import LEGAL, N_KINDS, act, autoplay, find_legal, is_won
from fcgym.solver.batch import Beam, best_first
from fcgym.solver.weights import WEIGHTS_FOLDER

RULES = Rules(take_back=False)
SWITCHES = RULES.switches
MAX_NODES = 320
MAX_ENTRIES = 4096
MAX_LENGTH = 80


class Trace(NamedTuple):
    """A walk along one solution. Entries are the queued moves, in the order of queueing."""

    node_features: Array
    node_depth: Array
    entry_features: Array
    entry_node: Array
    step_entry: Array
    step_queued: Array


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def walk(root: Array, solution: Array, weights: Array, depth_cost: int, detours: int) -> Trace:
    positions = np.zeros(MAX_NODES, POSITION)
    scorer, legal = np.zeros(1, scoring.SCORER), np.zeros(1, LEGAL)
    node_features = np.zeros((MAX_NODES, scoring.MAX_POSITION_FEATURES), np.int16)
    node_depth = np.zeros(MAX_NODES, np.int64)
    entry_features = np.zeros((MAX_ENTRIES, scoring.N_MOVE_FEATURES), np.int16)
    entry_node, entry_action = np.zeros(MAX_ENTRIES, np.int64), np.zeros(MAX_ENTRIES, np.int64)
    step_entry, step_queued = np.zeros(len(solution), np.int64), np.zeros(len(solution), np.int64)

    copy_record(positions[0], root[0])
    autoplay(positions[0])
    scoring.prepare_scorer(positions[0], scorer[0])
    copy_record(positions[1], positions[0])
    seen = {positions[0].hash}
    for action in solution:  # a detour that joins the solution is no mistake
        act(positions[1], action, SWITCHES)
        seen.add(positions[1].hash)

    queue = [(1 << 40, 0)]
    node = n_entries = step = right_score = detours_left = 0
    card, source, on_path = -1, -1, True
    while True:
        position = positions[node]
        n_features = scoring.list_features(position, scorer[0])
        node_features[node, :n_features] = scorer[0].features[:n_features]
        base = weights[node_features[node]].sum() + depth_cost * node_depth[node]
        find_legal(position, SWITCHES, legal[0])
        for kind in range(N_KINDS):
            cards = legal[0].cards[kind]
            scoring.describe_movers(position, scorer[0], cards)
            while cards:
                mover = lowest(cards)
                cards &= cards - 1
                features = scoring.move_features(position, scorer[0], mover, kind, card, source)
                score = base + scoring.score_move(features, weights)
                is_right = on_path and N_KINDS * mover + kind == solution[step]
                copy_record(positions[node + 1], position)
                act(positions[node + 1], N_KINDS * mover + kind, SWITCHES)
                if positions[node + 1].hash in seen and not is_right:
                    continue
                entry_features[n_entries] = features
                entry_node[n_entries], entry_action[n_entries] = node, N_KINDS * mover + kind
                if is_right:
                    step_entry[step], right_score, detours_left = n_entries, score, detours
                else:
                    heapq.heappush(queue, (score, n_entries))
                n_entries += 1

        full = node + 3 > MAX_NODES or n_entries + 128 > MAX_ENTRIES
        on_path = full or detours_left == 0 or queue[0][0] > right_score
        if on_path:
            entry, step_queued[step] = step_entry[step], n_entries
            step += 1
        else:
            entry = heapq.heappop(queue)[1]
            detours_left -= 1
        if full or step == len(solution):
            break
        node += 1
        copy_record(positions[node], positions[entry_node[entry]])
        node_depth[node] = node_depth[entry_node[entry]] + 1
        card = entry_action[entry] // N_KINDS
        source = positions[node].pile[card]
        act(positions[node], entry_action[entry], SWITCHES)
        seen.add(positions[node].hash)
        if is_won(positions[node]):
            break
    return Trace(
        node_features[: node + 1].copy(),
        node_depth[: node + 1].copy(),
        entry_features[:n_entries].copy(),
        entry_node[:n_entries].copy(),
        step_entry[:step],
        step_queued[:step],
    )


@numba.njit(nogil=True, fastmath=True)  # type: ignore[untyped-decorator]
def add_gradient(trace: Trace, weights: Array, depth_cost: float, gradient: Array) -> None:
    """Add the gradient of the ranking loss along one trace.

    The loss is the sum over steps of log(1 + sum over wrong entries of exp(right - wrong score)).
    """
    node_scores = depth_cost * trace.node_depth.astype(np.float64)
    for node, features in enumerate(trace.node_features):
        for feature in features:
            node_scores[node] += weights[feature]
    scores = node_scores[trace.entry_node]
    for entry, features in enumerate(trace.entry_features):
        for feature in features:
            scores[entry] += weights[feature]
    odds = np.exp(np.minimum(scores[0] - scores, 600.0))
    right = odds[trace.step_entry]
    odds[trace.step_entry] = 0.0
    totals = np.cumsum(odds)[trace.step_queued - 1] + right + 1e-300
    shares = np.zeros(len(odds))
    for step, queued in enumerate(trace.step_queued):
        shares[queued - 1] += 1 / totals[step]
    slopes = -odds * np.cumsum(shares[::-1])[::-1]
    slopes[trace.step_entry] = 1 - right / totals
    node_slopes = np.zeros(len(node_scores))
    for entry, features in enumerate(trace.entry_features):
        node_slopes[trace.entry_node[entry]] += slopes[entry]
        for feature in features:
            gradient[feature] += slopes[entry]
    for node, features in enumerate(trace.node_features):
        for feature in features:
            gradient[feature] += node_slopes[node]
    gradient[0] = 0.0


def quantised(weights: Array) -> Array:
    return np.asarray(np.round(weights * scoring.WEIGHT_UNIT), np.int16)


def improve(
    weights: Array, games: list[tuple[Array, Array]], depth_cost: float, detours: int, rate: float
) -> None:
    """Train for one epoch. Detours always come from the newest weights, or the fit oscillates."""
    parameter = torch.from_numpy(weights)
    optimiser = torch.optim.Adam([parameter], rate, eps=1e-3)
    cost = int(depth_cost * scoring.WEIGHT_UNIT)
    for start in range(0, len(games), 16):
        table, gradient = quantised(weights), 2e-3 * weights
        for root, actions in games[start : start + 16]:
            add_gradient(walk(root, actions, table, cost, detours), weights, depth_cost, gradient)
        parameter.grad = torch.from_numpy(gradient)
        optimiser.param_groups[0]["lr"] = rate * (1 - start / len(games))
        optimiser.step()


def training_roots(rng: np.random.Generator, n: int) -> Array:
    """Return n training deals. Some have fewer cells, which gives practice in tight positions."""
    deals = rng.integers(SPLITS["train"].start, SPLITS["train"].stop, n)
    parts = zip(np.split(deals, [n // 10, n // 3]), (2, 3, 4), strict=True)
    roots = np.concatenate([deal_positions(part, cells) for part, cells in parts])
    return roots.take(rng.permutation(n))


def solutions(roots: Array, weights: Array, width: int) -> list[tuple[Array, Array]]:
    def solve_part(part: Array) -> list[tuple[Array, Array]]:
        beam = Beam(width, quantised(weights))
        found = [(root, beam.actions(root, RULES, MAX_LENGTH)) for root in part[:, None]]
        return [(root, actions) for root, actions in found if actions is not None]

    with ThreadPoolExecutor() as pool:
        return [game for part in pool.map(solve_part, np.array_split(roots, 2)) for game in part]


def first_guess() -> Array:
    """Return weights that win some games: dig out needed cards, mend breaks and spare the cells."""
    weights = np.zeros(scoring.N_WEIGHTS)
    weights[scoring.BREAK[0] : scoring.BREAK_DEPTH[0]] = 1.0
    weights[scoring.IN_CELL[0] : scoring.CELL_HOST[0]] = 0.8
    needed_next = np.tile([*range(1, 9), 1, 0], 4) * 0.4
    weights[scoring.NEEDED[0] :][: len(needed_next)] = needed_next
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--deals", type=int, default=20_000, help="deals in the last round")
    n_deals = parser.parse_args().deals
    rng = np.random.default_rng(0)
    torch.set_num_threads(1)

    short = first_guess()
    for share, width in ((20, 128), (8, 64), (4, 64), (2, 64), (1, 128)):
        games = solutions(training_roots(rng, n_deals // share), short, width)
        for rate in (0.05, 0.02):
            improve(short, games, depth_cost=1.0, detours=3, rate=rate)
        print(f"short: {len(games)} wins of {np.mean([len(a) for _, a in games]):.2f} decisions")
    np.save(WEIGHTS_FOLDER / "short.npy", quantised(short))

    fast, check = short.copy(), training_roots(rng, n_deals // 4)
    for rate in (0.05, 0.02, 0.01):
        improve(fast, games, depth_cost=0.3, detours=6, rate=rate)
        nodes = best_first(check, RULES, 20_000, quantised(fast)).nodes
        print(f"fast: median {np.median(nodes):.0f} nodes, mean {nodes.mean():.0f}")
    np.save(WEIGHTS_FOLDER / "fast.npy", quantised(fast))


if __name__ == "__main__":
    main()
