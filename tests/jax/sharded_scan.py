"""A scan gives the same on four devices as on one. XLA_FLAGS must provide the devices."""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from fcgym.jax import FreeCell, auto_reset

env = FreeCell("FreeCell-Mini-v0", max_episode_steps=8)
step = auto_reset(env.step, env.init)


def play(key):
    def one(state, key):
        state = step(state, state.legal_action_mask.argmax(), key)
        return state, state.observation.sum() + state.deal % 1000

    return jax.lax.scan(one, env.init(key), jax.random.split(key, 12))[1]


keys, spread = jax.random.split(jax.random.key(0), 8), PartitionSpec("games")
mesh = Mesh(np.array(jax.devices()), ("games",))
sharded = jax.jit(jax.shard_map(jax.vmap(play), mesh=mesh, in_specs=spread, out_specs=spread))(keys)
assert len(sharded.devices()) == 4
np.testing.assert_allclose(sharded, jax.jit(jax.vmap(play))(keys), rtol=1e-6)

explicit = jax.device_put(keys, NamedSharding(jax.make_mesh((4,), ("games",)), spread))
np.testing.assert_allclose(jax.jit(jax.vmap(play))(explicit), sharded, rtol=1e-6)
