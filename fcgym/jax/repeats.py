"""`mask_repeats`: the positions that a game has been in, and the actions that lead back to one.

A card is in one of six states: where each kind of action leaves it, or on a break, which is where
it was dealt. A position's hash is the sum of each card's state times its key, in two words. An
action changes one state, so the difference of two hashes gives away the action between them.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from fcgym.jax.fusion import in_memory, row_sums
from fcgym.jax.rules import CARDS, SUPPORTS, Position, spread
from fcgym.kernels.cards import N_CARDS
from fcgym.kernels.rules import N_KINDS

# The first word of a key is, from its lowest bit: 1 in four bits, the card in ten, then noise.
_CHANGE_BITS, _CARD_BITS = 4, 10
_CARDS_PER_WORD = 6
_WORDS = np.arange(-(-N_CARDS // _CARDS_PER_WORD), dtype=np.int32)
_ROOM_MULTIPLE = 16
_ALL_KINDS = (1 << N_KINDS) - 1


class History(NamedTuple):
    hashes: Array
    """int32 (2, capacity), with a capacity above the step limit. The first `length` are valid."""
    length: Array


def _keys(cards: Array) -> tuple[Array, Array]:
    """The cards' hash keys. They are computed, since a gather handles one element at a time."""

    def mixed(word: Array, factor: int) -> Array:
        word = (word ^ (word >> 15)) * factor
        return word ^ (word >> 13)

    noise = mixed(mixed((cards + 1) * 0x2C1B3C6D, 0x297A2D39), 0x7FEB352D)
    first = noise << (_CHANGE_BITS + _CARD_BITS) | cards << _CHANGE_BITS | 1
    return first, mixed(noise + cards, 0x6C8E9CF5) | 1


def _states(position: Position) -> Array:
    """int32 (52,): the kind of action that leaves a card where it is, or N_KINDS on a break."""
    states = jnp.full(N_CARDS, N_KINDS, jnp.int32)
    for kind in reversed(range(N_KINDS)):
        states = jnp.where(position.under == SUPPORTS[:, kind], np.int32(kind), states)
    return states


def _hash_of(position: Position) -> Array:
    first, second = _keys(jnp.asarray(CARDS))
    states = in_memory(_states(position))
    return jnp.stack([row_sums(jnp.multiply, keys, states) for keys in (first, second)])


def new_history(position: Position, max_steps: int) -> History:
    room = (max_steps // _ROOM_MULTIPLE + 1) * _ROOM_MULTIPLE
    hashes = jnp.tile(_hash_of(position)[:, None], room)
    return History(hashes, jnp.ones_like(position.home[0]))


def extended(history: History, position: Position, has_moved: Array) -> History:
    is_next = jnp.arange(history.hashes.shape[1], dtype=jnp.int32) == history.length
    return History(
        jnp.where(is_next, _hash_of(position)[:, None], history.hashes),
        history.length + has_moved,
    )


def _signed(word: Array, first_bit: int, n_bits: int) -> Array:
    return word << (32 - first_bit - n_bits) >> (32 - n_bits)


def repeats(position: Position, history: History) -> Array:
    """The actions that lead to a position in the history, as bits like those of `legal_actions`.

    An action that triggers autoplay is never a repeat: a safe card stays safe, and so stays home.
    """
    first, second = history.hashes - _hash_of(position)[:, None]
    change = _signed(first, 0, _CHANGE_BITS)
    product = _signed(first - change, _CHANGE_BITS, _CARD_BITS).astype(jnp.float32)
    card = (product / jnp.where(change == 0, 1, change).astype(jnp.float32) + 0.5).astype(jnp.int32)
    first_key, second_key = _keys(card)
    is_move = (first == change * first_key) & (second == change * second_key) & (change != 0)
    is_move &= jnp.arange(len(first), dtype=jnp.int32) < history.length

    # Words of five bits a card hold first the cards' states, and then the actions that were found.
    word = (card * 43) >> 8  # card // 6, without a division
    shift = N_KINDS * (card - _CARDS_PER_WORD * word)
    card_shifts = N_KINDS * (CARDS % _CARDS_PER_WORD)
    shifted = in_memory(_states(position) << card_shifts)
    words = jnp.pad(shifted, (0, -N_CARDS % _CARDS_PER_WORD)).reshape(-1, _CARDS_PER_WORD)
    states = in_memory(words.sum(axis=1, dtype=jnp.int32))
    kind = (spread(states, word) >> shift & _ALL_KINDS) + change
    bits = in_memory(jnp.where(is_move & (kind < N_KINDS), 32 * word + shift + kind, -1))
    # A shift by less than 0 or more than 31 gives 0.
    found = in_memory(row_sums(lambda some: np.int32(1) << some - 32 * _WORDS[:, None], bits))
    return spread(found, CARDS // _CARDS_PER_WORD) >> card_shifts & _ALL_KINDS
