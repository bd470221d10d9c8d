"""Rebuild the shipped critical positions. The same solver gives the same sets.

    python scripts/build_critical_positions.py [CELLS ...]

Four players take the deals in turn: the solver, its beam search, `heuristic`, and `heuristic` with
some random moves. A few positions of each game get a quick search, and the one with the fewest
easy wins gets a long one. Only the solver says what is hard: no network has a part in the choice.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fcgym import GameBatch
from fcgym.arrays import Array
from fcgym.env import N_ACTIONS
from fcgym.evaluation.critical.positions import CELLS, file_of, played_to
from fcgym.llm.critical import could_go_back
from fcgym_agents import load_agent

SIZE = 4000
DEALS = range(527_389, 1_000_001)
"""Deals that are in no split."""
_DEALS_AT_ONCE = 200
_LONGEST_PATH = 30
_CANDIDATES = 6
_RANDOM_SHARE = 0.2
_FEWEST_MOVES = 3
_QUICK_NODES, _MOST_NODES = 200, 20_000
_LEAST_FATAL_SHARE = 1 / 3
_LEAST_PROOF = 100
"""The positions that refuting some fatal move must take, so that the trap is not obvious."""


class Position(NamedTuple):
    deal: int
    path: Array
    mask: Array
    fatal: Array


def _paths(games: GameBatch, rng: np.random.Generator) -> Array:
    """int (n, _LONGEST_PATH): how each game begins, padded with -1."""
    heuristic = load_agent("heuristic")

    def by_heuristic(some: GameBatch, random_share: float) -> Array:
        def choose(playing: GameBatch, _: Array) -> Array:
            masks = playing.masks()
            drawn = (rng.random(masks.shape) * masks).argmax(axis=1)
            is_random = rng.random(len(masks)) < random_share
            chosen: Array = heuristic.act(playing.observe(), masks)
            return np.asarray(np.where(is_random, drawn, chosen))

        return some.play_out(choose, _LONGEST_PATH)

    players: tuple[Callable[[GameBatch], Array], ...] = (
        lambda some: some.solve(_MOST_NODES).actions,
        lambda some: some.solve(beam_width=32).actions,
        lambda some: by_heuristic(some, 0),
        lambda some: by_heuristic(some, _RANDOM_SHARE),
    )
    paths = np.full((len(games), _LONGEST_PATH), -1)
    for turn, play in enumerate(players):
        rows = slice(turn, None, len(players))
        actions = play(games.take(rows))[:, :_LONGEST_PATH]
        paths[rows, : actions.shape[1]] = actions
    return paths


def _offered(games: GameBatch) -> Array:
    """bool (n, 260): the legal moves that cannot be undone."""
    parents, actions, children, _ = games.children()
    masks = games.masks() & ~could_go_back(games)
    masks[parents, actions] |= children.cards_home > games.cards_home[parents]  # by autoplay
    return np.asarray(masks)


def _after(games: GameBatch, masks: Array) -> tuple[Array, Array, GameBatch]:
    parents, actions = np.nonzero(masks)
    children = games.take(parents)
    children.step(actions)
    return parents, actions, children


def _labelled(game: GameBatch, mask: Array) -> Array | None:
    """bool (260,): the fatal moves, if all are settled and the position is hard enough."""
    _, actions, children = _after(game, mask[None])
    fatal, longest_proof = np.zeros(N_ACTIONS, np.bool_), 0
    for row, action in enumerate(actions):
        found = children.take([row]).solve(_MOST_NODES)
        if found.unsolvable[0]:
            fatal[action], longest_proof = True, max(longest_proof, found.nodes[0])
        elif not found.solvable[0]:
            return None
    is_tight = _LEAST_FATAL_SHARE <= fatal.sum() / len(actions) < 1
    return fatal if is_tight and longest_proof >= _LEAST_PROOF else None


def _can_undo_the_rest(game: GameBatch, mask: Array) -> bool:
    """Whether every move outside the mask can be undone. A long run may be unable to move back."""
    _, _, children = _after(game, game.masks() & ~mask)
    parents, _, grandchildren, _ = children.children()
    (origin,), reached = game.keys(), grandchildren.keys()
    returns = np.array([key == origin for key in reached], np.bool_)
    return len(set(parents[returns])) == len(children)


def _positions_of(deals: range, free_cells: int) -> Iterator[Position]:
    rng = np.random.default_rng([deals.start, free_cells])
    starts = GameBatch.from_deals(deals, free_cells=free_cells, take_back=False, mask_repeats=True)
    starts = starts.take(starts.solve(_MOST_NODES // 4).solvable)
    paths = _paths(starts, rng).repeat(_CANDIDATES, axis=0)
    lengths = rng.integers((paths >= 0).sum(axis=1) + 1)
    paths[np.arange(_LONGEST_PATH) >= lengths[:, None]] = -1
    games = played_to(starts.deals.repeat(_CANDIDATES), paths, free_cells)

    masks = _offered(games)
    masks[masks.sum(axis=1) < _FEWEST_MOVES] = False
    masks[~games.solve(10 * _QUICK_NODES).solvable] = False
    parents, _, children = _after(games, masks)
    found, n_moves = children.solve(_QUICK_NODES), masks.sum(axis=1).clip(min=1)
    n_lost = np.bincount(parents, found.unsolvable, len(games))
    n_hard = np.bincount(parents, ~found.solvable, len(games))
    # A move that is refuted at once fools nobody, so it counts half.
    hardness = np.where(n_lost < n_moves, (n_hard - n_lost / 2) / n_moves, 0)

    firsts = _CANDIDATES * np.arange(len(starts))
    for row in firsts + hardness.reshape(-1, _CANDIDATES).argmax(axis=1):
        if n_hard[row] < _LEAST_FATAL_SHARE * n_moves[row]:
            continue
        game = games.take([row])
        fatal = _labelled(game, masks[row])
        if fatal is not None and _can_undo_the_rest(game, masks[row]):
            yield Position(game.deals[0], paths[row], masks[row], fatal)


def build(free_cells: int, size: int = SIZE) -> dict[str, Array]:
    firsts = range(0, len(DEALS), _DEALS_AT_ONCE)
    batches = (_positions_of(DEALS[i : i + _DEALS_AT_ONCE], free_cells) for i in firsts)
    positions = itertools.islice(itertools.chain.from_iterable(batches), size)
    deals, paths, masks, fatal = map(np.array, zip(*positions, strict=True))
    return {
        "deals": deals.astype(np.int32),
        "paths": paths.astype(np.int16),
        "masks": np.packbits(masks, axis=1),
        "fatal": np.packbits(fatal, axis=1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cells", nargs="*", type=int, default=CELLS)
    for free_cells in parser.parse_args().cells:
        arrays = build(free_cells)
        np.savez_compressed(file_of(free_cells), **arrays)  # type: ignore[arg-type]
        print(f"{free_cells} cells: {SIZE:,} positions, up to deal {arrays['deals'][-1]}")


if __name__ == "__main__":
    main()
