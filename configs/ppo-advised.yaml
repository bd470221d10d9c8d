# The benchmark's `ppo-advised` in `1M-solver`. Run it from the repository's root.
algorithm: configs.solver_advice:WithAdvice
env: {max_episode_steps: 100}
network: {card_width: 48, mixing_layers: 12, move_width: 128}
optimiser: {learning_rate: 3.0e-3, weight_decay: 0.1, batch_size: 128}
ppo: {envs: 128, rollout_steps: 8, keep: 0.5}
validation: {every: 250000}
tasks:
  FreeCell-v0: {curriculum: {free_cells: 2}}
