# What `fcgym train` does when it is given no config.
steps: 750000
threads: 1
network: {kind: graph, mixing_layers: 2}
optimiser: {batch_size: 256, weight_decay: 0.03}
ppo:
  rollout_steps: 16
  gae_lambda: 0.6
  value_weight: 4
  entropy_weight: 0.04
  final_entropy_weight: 0.01
  keep: 0.25
  rewind_lost: 0.5
validation: {every: 750000}
