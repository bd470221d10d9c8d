"""FreeCell as pure JAX functions, with an API like Pgx's. It needs the `jax` extra."""

from fcgym.extras import require as _require

_require("jax", "the JAX env")

from fcgym.jax.env import FreeCell, State, make  # noqa: E402
from fcgym.jax.resetting import auto_reset  # noqa: E402

__all__ = ["FreeCell", "State", "auto_reset", "make"]
