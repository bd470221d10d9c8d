# What `fcgym train --env FreeCell-Raw-v0` does when it is given no config.
steps: 1490000
threads: 1
env: {id: FreeCell-Raw-v0, max_episode_steps: 120}
network: {kind: graph, mixing_layers: 3}
optimiser: {batch_size: 256, weight_decay: 0.03}
ppo:
  rollout_steps: 16
  gamma: 0.97
  gae_lambda: 0.6
  value_weight: 4
  entropy_weight: 0.04
  final_entropy_weight: 0.01
  keep: 0.25
  rewind_lost: 0.5
curriculum: {ranks: [4, 5, 6, 7, 8, 9, 10, 11, 12, 13], follow_win_rates: true}
validation: {every: 500000, deals: 32001-32500, agent: sample}
