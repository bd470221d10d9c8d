"""`mask_repeats`: positions go by a hash of 64 bits, kept as two words."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fcgym.env.options import Options
from fcgym.game.constants import FOUNDATION, N_ACTIONS, N_CARDS, N_KINDS, N_RANKS, N_SUITS, TO_HOME
from fcgym.jax.rules import CARDS, KIND_BITS, SUITS, SUPPORTS, Position, played

_KEYS = np.random.default_rng(52).integers(
    2**32, size=(2, N_CARDS, FOUNDATION + 1), dtype=np.uint32
)
_KEYS_AFTER = _KEYS[:, CARDS[:, None], SUPPORTS]


def _keys(position: Position) -> Array:
    return jnp.asarray(_KEYS)[:, CARDS, position.under]


def hash_of(position: Position) -> Array:
    """uint32 (2,)"""
    return _keys(position).sum(axis=1, dtype=jnp.uint32)


def repeats(position: Position, seen: Array, options: Options) -> Array:
    """As `legal_actions`: which of those lead to one of the hashes `seen` (2, n)."""

    def are_seen(hashes: Array) -> Array:
        return ((hashes[0, :, None] == seen[0]) & (hashes[1, :, None] == seen[1])).any(axis=1)

    # An action changes what one card lies on.
    hashes = (hash_of(position)[:, None] - _keys(position))[:, :, None] + _KEYS_AFTER
    found = are_seen(hashes.reshape(2, N_ACTIONS))
    if options.take_back and options.autoplay:
        # Unless it sets off autoplay, by sending an awaited card home or by uncovering one.
        awaited = N_SUITS * jnp.minimum(position.home, N_RANKS - 1) + SUITS
        covers = (awaited[:, None] == position.under).argmax(axis=1).astype(jnp.int32)
        uncovering = N_KINDS * covers[:, None] + np.arange(1, N_KINDS, dtype=np.int32)
        actions = jnp.concatenate([N_KINDS * awaited + TO_HOME, uncovering.ravel()])
        after = jax.vmap(lambda action: hash_of(played(position, action, options)))(actions)
        found |= ((np.arange(N_ACTIONS)[:, None] == actions) & are_seen(after.T)).any(axis=1)
    return (found.reshape(N_CARDS, N_KINDS) * KIND_BITS).sum(axis=1, dtype=jnp.int32)
