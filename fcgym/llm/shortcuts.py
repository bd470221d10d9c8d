"""Drops the puzzles whose answer can be guessed from surface features of the position.

A logistic regression tells winning moves from losing ones by many simple features. A puzzle is kept
with the probability that the regression gets it wrong. In the kept puzzles, winning and losing
moves then have the same mean features, so neither the regression nor its opposite helps.
"""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fcgym.arrays import Array
from fcgym.env.batch import GameBatch
from fcgym.env.observations import BENEATH_SCALE, CARD_FEATURES
from fcgym.kernels.cards import HOSTS, N_CARDS
from fcgym.kernels.position import N_COLUMNS
from fcgym.kernels.rules import N_KINDS, TO_MINOR_HOST
from fcgym.llm.critical import CriticalPosition

WEIGHTS = Path(__file__).with_name("shortcuts.npz")
"""The regression's weights, from scripts/fit_puzzle_filter.py. They decide a seed's puzzles."""
_UNCOVERED = CARD_FEATURES.index("uncovered")
_HOST_OF_ACTION = np.array(
    [(*[N_CARDS] * TO_MINOR_HOST, *(h or [N_CARDS] * 2)) for h in HOSTS]
).ravel()


def are_kept(
    kind: str, level: int, found: Sequence[CriticalPosition], rng: np.random.Generator
) -> Array:
    if not found:
        return np.zeros(0, np.bool_)
    confidence = contrasts(kind, found) @ _weights()[kind][level - 1]
    return np.asarray(rng.logistic(size=len(found)) > confidence)


@functools.cache
def _weights() -> dict[str, Array]:
    return dict(np.load(WEIGHTS))


def contrasts(kind: str, found: Sequence[CriticalPosition]) -> Array:
    """For each position, the mean features of its winning moves, less those of its losing ones."""
    features = _of_positions(GameBatch.concatenate([each.children for each in found]))
    if kind == "move":
        before = GameBatch.concatenate([e.game.take([0] * len(e.actions)) for e in found])
        actions = np.concatenate([each.actions for each in found])
        features = np.hstack([features, _of_moves(before, actions)])
    rows = []
    ends = np.cumsum([len(each.actions) for each in found])
    for each, own in zip(found, np.split(features, ends[:-1]), strict=True):
        if kind == "move":  # a rule often picks the most or the least of something
            own = np.hstack([own, own == own.max(axis=0), own == own.min(axis=0)])
        rows.append(own[each.wins].mean(axis=0) - own[~each.wins].mean(axis=0))
    return np.array(rows)


def _of_positions(games: GameBatch) -> Array:
    cards = games.observe("cards")[:, :, :-1].astype(float)
    by_kind = games.masks().reshape(-1, N_CARDS, N_KINDS).sum(axis=1)
    n_moves = by_kind.sum(axis=1, keepdims=True)
    heights = (games.observe("compact")[:, :, :1] == np.arange(N_COLUMNS)).sum(axis=1)
    return np.hstack(
        [
            cards.sum(axis=1),
            (cards * cards[:, :, _UNCOVERED, None]).sum(axis=1),
            by_kind[:, :TO_MINOR_HOST],
            n_moves,
            n_moves <= np.arange(1, 5),
            heights.max(axis=1, keepdims=True),
            heights.min(axis=1, keepdims=True),
            (heights**2).sum(axis=1, keepdims=True),
        ]
    )


def _of_moves(games: GameBatch, actions: Array) -> Array:
    """Features of the moved card, the card that it uncovers and its host; and the move's kind."""
    cards = np.pad(games.observe("cards").astype(float), ((0, 0), (0, 1), (0, 0)))
    rows, moved = np.arange(len(actions)), actions // N_KINDS
    uncovered = np.minimum(cards[rows, moved, -1] * BENEATH_SCALE, N_CARDS).astype(int)
    involved = [cards[rows, card, :-1] for card in (moved, uncovered, _HOST_OF_ACTION[actions])]
    return np.hstack([*involved, actions[:, None] % N_KINDS == np.arange(TO_MINOR_HOST)])
