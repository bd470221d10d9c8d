"""Keeps the test and validation deals out of training, as numbers and as boards."""

import functools
import itertools
import warnings
from collections.abc import Iterable

import numpy as np

from fcgym import Board, Deals, GameBatch
from fcgym.arrays import Array
from fcgym.env import N_RANKS

_SPLITS = ("test", "validation")
_HARD_SPLITS = ("hard", "hard-validation")
FEWEST_BREAKS = 12
"""A board with fewer breaks could match a held-out deal by chance."""


def refuse_deals(deals: Deals) -> None:
    for split in _SPLITS:
        if deals.overlaps(split):
            raise ValueError(f"training may not draw from the {split} split")
    for split in filter(deals.overlaps, _HARD_SPLITS):
        if deals == Deals.parse(split):
            raise ValueError(f"training may not draw from the {split} split")
        warnings.warn(f"these deals include some of `{split}`: report no rate on it", stacklevel=1)


def refuse_boards(boards: Iterable[Board]) -> None:
    """Refuse boards from held-out deals. No move makes a break, so breaks identify the deal."""
    for board in boards:
        pairs = (pair for column in board.columns for pair in itertools.pairwise(column))
        breaks = [(card, under) for under, card in pairs if under not in card.hosts]
        if len(breaks) < FEWEST_BREAKS:
            continue
        for ranks in range(N_RANKS - min(board.foundations), N_RANKS + 1):
            deals, beneath = _held_out(ranks)
            (card, under), *others = breaks
            matches = np.flatnonzero(beneath[card] == under)
            for card, under in others:
                matches = matches[beneath[card, matches] == under]
            if len(matches):
                raise ValueError(f"a board is from deal {deals[matches[0]]}, which is held out")


@functools.cache
def _held_out(ranks: int) -> tuple[Array, Array]:
    """The deals (n,), and what each card lies on in each (52, n)."""
    games = GameBatch.from_deals(",".join(_SPLITS + _HARD_SPLITS), ranks=ranks, autoplay=False)
    keys = np.frombuffer(b"".join(games.keys()), np.uint8).reshape(len(games), -1)
    return games.deals, np.ascontiguousarray(keys[:, :-1].T)
