# The shipped `policy`, stage 3: the network grows to twice the depth, and half as wide again.
start_from: runs/policy-2
steps: 11000000
seed: 2
threads: 1
precision: bfloat16
network: {kind: graph, card_width: 96, mixing_layers: 8, move_width: 128}
optimiser: {learning_rate: 1.5e-3, weight_decay: 0.03, batch_size: 1024}
ppo:
  envs: 512
  rollout_steps: 16
  gamma: 0.996
  gae_lambda: 0.6
  value_weight: 4
  entropy_weight: 0.03
  final_entropy_weight: 0.008
  keep: 0.25
  rewind_lost: 0.5
  rewind_steps: 12
curriculum: {free_cells: [4, 3, 3, 3, 2, 2, 2, 1]}
validation: {every: 2200000, deals: 32001-34000}
