# The shipped `policy`, stage 2: larger batches, harder games, and a discount that shortens them.
start_from: runs/policy-1
steps: 6000000
seed: 1
precision: bfloat16
network: {card_width: 64, mixing_layers: 4, move_width: 128}
optimiser: {learning_rate: 1.5e-3, batch_size: 1024}
ppo:
  envs: 512
  gamma: 0.994
  entropy_weight: 0.03
  final_entropy_weight: 0.01
  rewind_lost: 0.6
  rewind_steps: 10
curriculum: {free_cells: [4, 3, 3, 3, 2, 2, 2, 1]}
validation: {every: 3000000, deals: 32001-38000}
