# The benchmark's `pqn-large` in `10M`. Its network is smaller than in `1M`, to end in 50 minutes.
algorithm: pqn
algorithm_args: {advantage_learning: 0.6}
env: {max_episode_steps: 100}
network: {mixing_layers: 8}
optimiser: {learning_rate: 2.0e-3, weight_decay: 0.1, batch_size: 256}
pqn: {envs: 256, rollout_steps: 8, q_lambda: 0.5}
validation: {every: 1000000}
tasks:
  FreeCell-v0: {curriculum: {free_cells: 2}}
