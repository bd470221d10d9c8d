"""Two workarounds for XLA's CPU compiler, each of which makes the env several times as fast."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

_Tree = TypeVar("_Tree")
_LONGEST_FUSED_SUM = 32


def in_memory(values: _Tree) -> _Tree:
    """Force `values` to be computed once, where fusion would recompute them in each consumer.

    The compiler drops `optimization_barrier` before it fuses, but never fuses into a conditional.
    On an accelerator, a conditional costs more than it saves.
    """

    def through_a_conditional(given: _Tree) -> Any:
        always = jax.lax.optimization_barrier(jnp.bool_(True))
        return jax.lax.cond(always, lambda same: same, _never_taken, given)

    stored: _Tree = jax.lax.platform_dependent(
        values, cpu=through_a_conditional, default=lambda same: same
    )
    return stored


def _never_taken(values: Any) -> Any:
    return jax.tree.map(jnp.invert, values)


def row_sums(make_table: Callable[..., Array], *rows: Array) -> Array:
    """`make_table(*rows).sum(axis=-1)` in int32, made in strips that are added up first.

    A table with longer rows would be written out in full before it is summed.
    """
    length = len(rows[0])
    fewest = -(-length // _LONGEST_FUSED_SUM)
    n_strips = next(n for n in range(fewest, length + 1) if length % n == 0)
    strips = zip(*(jnp.split(row, n_strips) for row in rows), strict=True)
    return jnp.asarray(sum(make_table(*strip) for strip in strips)).sum(axis=-1, dtype=jnp.int32)
