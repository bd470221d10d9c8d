# The shipped `policy`, stage 3: the network grows to twice the depth, and half as wide again.
start_from: runs/policy-2
steps: 11000000
seed: 2
precision: bfloat16
network: {card_width: 96, mixing_layers: 8, move_width: 128}
optimiser: {learning_rate: 1.5e-3, batch_size: 1024}
ppo:
  envs: 512
  gamma: 0.996
  entropy_weight: 0.03
  final_entropy_weight: 0.008
curriculum: {free_cells: [4, 3, 3, 3, 2, 2, 2, 1]}
validation: {every: 2200000, deals: 32001-34000}
