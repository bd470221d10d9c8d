"""Narrows a mask to the kinds of move that a network was trained with."""

import numpy as np

from fcgym.arrays import Array
from fcgym.env import CARD_FEATURES, FOUNDATION, N_CARDS, N_KINDS, N_RANKS, N_SUITS
from fcgym_agents.networks.card_tables import feature_weights

_HOME_PILE = 12
"""In "compact", and the first of the foundations in "grid"."""
_AT_HOME, _CARDS_ABOVE = map(CARD_FEATURES.index, ("at_home", "cards_above"))


def trained_moves(
    observations: Array, masks: Array, kind: str, take_back: bool, supermoves: bool
) -> Array:
    """Mask take-backs and supermoves where the flag is False, unless no move would be left.

    `kind` names one of our observations.
    """
    masks = np.asarray(masks, np.bool_)
    at_home, is_covered = _READERS[kind](np.asarray(observations), len(masks))
    stays = (at_home & (not take_back)) | (is_covered & ~at_home & (not supermoves))
    fewer = masks & ~stays.repeat(N_KINDS, axis=1)
    return np.where(fewer.any(axis=1, keepdims=True), fewer, masks)


# Each returns bool (n, 52) twice: whether a card is at home, and whether another lies on it.


def _read_cards(observations: Array, n: int) -> tuple[Array, Array]:
    cards = observations.reshape(n, N_CARDS, len(CARD_FEATURES))
    return cards[..., _AT_HOME] > 0, cards[..., _CARDS_ABOVE] > 0


def _read_raw(observations: Array, n: int) -> tuple[Array, Array]:
    cards = observations.reshape(n, N_CARDS, 2 * (N_RANKS + N_SUITS) + 3)
    beneath = np.einsum("ncf,f->nc", cards, feature_weights(cards.shape[2], ())[1]).astype(int)
    is_covered = np.zeros((n, FOUNDATION + 1), np.bool_)
    np.put_along_axis(is_covered, beneath.clip(0, FOUNDATION), True, axis=1)
    return beneath == FOUNDATION, is_covered[:, :N_CARDS]


def _read_compact(observations: Array, n: int) -> tuple[Array, Array]:
    piles, places = observations.reshape(n, N_CARDS, 2).astype(int).transpose(2, 0, 1)
    heights = np.zeros((n, _HOME_PILE + 1), int)
    np.add.at(heights, (np.arange(n)[:, None], piles), 1)
    return piles == _HOME_PILE, places + 1 < np.take_along_axis(heights, piles, axis=1)


def _read_grid(observations: Array, n: int) -> tuple[Array, Array]:
    planes = observations.reshape(n, N_RANKS + N_SUITS, -1, _HOME_PILE + N_SUITS)
    ranks, suits = planes[:, :N_RANKS], planes[:, N_RANKS:]
    games, places, piles = np.nonzero(suits.any(axis=1))
    cards = N_SUITS * ranks[games, :, places, piles].argmax(axis=1)
    cards += suits[games, :, places, piles].argmax(axis=1)
    spots = np.zeros((n, N_CARDS, 2), int)
    spots[games, cards] = np.stack([piles.clip(max=_HOME_PILE), places], axis=1)
    return _read_compact(spots, n)


_READERS = {"cards": _read_cards, "raw": _read_raw, "compact": _read_compact, "grid": _read_grid}
