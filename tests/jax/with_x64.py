"""A deal and an action above 2**32, with JAX's 64-bit types switched on."""

# ruff: noqa: E402

import jax
import numpy as np

jax.config.update("jax_enable_x64", True)
from fcgym import GameBatch
from fcgym.jax import FreeCell

env, deal = FreeCell(mask_repeats=True), 2**32 + 617
state, step = jax.jit(env.from_deal)(deal), jax.jit(env.step)
game = GameBatch.from_deals([deal], mask_repeats=True)
assert env.board(state) == game.board(0)
action = int(state.legal_action_mask.argmax())
assert env.board(step(state, 2**32 + action)) == game.board(0)
game.step([action])
np.testing.assert_equal(np.asarray(step(state, action).observation), game.observe()[0])
