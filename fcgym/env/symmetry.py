"""The 8 suit swaps that leave the game the same, for data augmentation.

A swap is a tuple that gives each suit's new suit. The functions take one item or a batch.
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fcgym.arrays import Array
from fcgym.env.observations import BENEATH_SCALE, kind_of
from fcgym.kernels.cards import HOSTS, N_CARDS, N_RANKS, N_SUITS
from fcgym.kernels.encodings import CARD_BENEATH, N_IDENTITIES
from fcgym.kernels.position import HOME
from fcgym.kernels.rules import N_ACTIONS, N_KINDS, TO_MINOR_HOST

SUIT_SWAPS = tuple(
    swap for swap in itertools.permutations(range(N_SUITS)) if swap[0] + swap[3] == 3
)
"""The eight permutations of the suits that leave the game the same, for data augmentation.

Each is a tuple in which `swap[suit]` is the new suit, with clubs, diamonds, hearts and spades
numbered 0 to 3. Suits of one colour still share a colour after a swap. The first is the identity.
"""


def swap_actions(actions: ArrayLike, swap: Sequence[int]) -> Array:
    """Return the actions that make the same moves after a suit swap, as int64 of the same shape.

    Args:
        actions: integer actions, in any shape.
        swap: one of `SUIT_SWAPS`.
    """
    return np.asarray(_action_map(_checked(swap))[np.asarray(actions)])


def swap_masks(masks: ArrayLike, swap: Sequence[int]) -> Array:
    """Return action masks reordered for a suit swap, with the same shape and dtype.

    Args:
        masks: any array (..., 260) that is indexed by action, such as masks or logits.
        swap: one of `SUIT_SWAPS`.
    """
    if np.shape(masks)[-1:] != (N_ACTIONS,):
        raise ValueError(f"a mask has {N_ACTIONS} entries, not the shape {np.shape(masks)}")
    return np.take(masks, np.argsort(_action_map(_checked(swap))), axis=-1)


def swap_observations(observations: ArrayLike, swap: Sequence[int]) -> Array:
    """Return the observations of the same positions after a suit swap, keeping shape and dtype.

    Args:
        observations: observations of any built-in kind, with any leading axes.
        swap: one of `SUIT_SWAPS`.
    """
    given, swap = np.asarray(observations), _checked(swap)
    kind, cards = kind_of(given), _card_map(swap)
    if kind == "grid":
        old_suits = np.argsort(swap)
        planes = np.concatenate([np.arange(N_RANKS), N_RANKS + old_suits])
        piles = np.concatenate([np.arange(HOME), HOME + old_suits])
        return given.take(planes, axis=-3).take(piles, axis=-1)
    swapped = given.take(np.argsort(cards), axis=-2)
    if kind == "raw":
        for first in (N_RANKS, N_IDENTITIES + N_RANKS):
            swapped[..., first : first + N_SUITS] = swapped[..., first + np.argsort(swap)]
    if kind == "cards":
        supports = np.concatenate([cards, np.arange(N_CARDS, BENEATH_SCALE)])
        beneath = np.rint(swapped[..., CARD_BENEATH] * BENEATH_SCALE).astype(np.intp)
        swapped[..., CARD_BENEATH] = supports[beneath] / BENEATH_SCALE
    return swapped


def _checked(swap: Sequence[int]) -> tuple[int, ...]:
    if np.ndim(swap) != 1 or tuple(swap) not in SUIT_SWAPS:
        raise ValueError(f"{swap!r} is not one of SUIT_SWAPS")
    return tuple(swap)


@functools.cache
def _card_map(swap: tuple[int, ...]) -> Array:
    return (N_SUITS * np.arange(N_RANKS)[:, None] + swap).ravel()


@functools.cache
def _action_map(swap: tuple[int, ...]) -> Array:
    cards = _card_map(swap)
    actions: Array = N_KINDS * cards[:, None] + np.arange(N_KINDS)
    for card in range(N_CARDS):
        minor, major = cards[list(HOSTS[card % N_SUITS])]  # an ace stands in for a king
        if minor > major:
            actions[card, TO_MINOR_HOST:] = actions[card, TO_MINOR_HOST:][::-1].copy()
    return actions.ravel()
