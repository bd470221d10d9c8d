"""FreeCell in JAX, with Pgx's names. It needs the `jax` extra."""

from fcgym.extras import require as _require

_require("jax", "fcgym.jax")

from fcgym.jax.env import FreeCell, State, auto_reset, make  # noqa: E402

__all__ = ["FreeCell", "State", "auto_reset", "make"]
