# The benchmark's `pqn-large` in `1M`: a deep network, and many small updates.
algorithm: pqn
algorithm_args: {advantage_learning: 0.6}
env: {max_episode_steps: 100}
network: {card_width: 48, mixing_layers: 12, move_width: 128}
optimiser: {learning_rate: 3.0e-3, weight_decay: 0.1, batch_size: 128}
pqn: {envs: 128, rollout_steps: 8, q_lambda: 0.5}
validation: {every: 250000}
tasks:
  # With four cells it soon wins nearly every game, and has little left to learn from.
  FreeCell-v0: {curriculum: {free_cells: 2}}
