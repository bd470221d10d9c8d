# The shipped `policy`, stage 8: a lighter discount, so that it risks less to save a move.
start_from: runs/policy-7
steps: 5000000
seed: 7
precision: bfloat16
network: {card_width: 128, mixing_layers: 10, move_width: 128}
optimiser: {learning_rate: 2.5e-4, final_learning_rate: 0.0, batch_size: 1024}
ppo:
  envs: 512
  gamma: 0.999
  entropy_weight: 0.015
  final_entropy_weight: 0.01
curriculum: {free_cells: [4, 3, 3, 3, 2, 2, 2, 1]}
validation: {every: 5000000, deals: 32001-33000}
