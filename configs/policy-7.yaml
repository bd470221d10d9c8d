# The shipped `policy`, stage 7: from the mean of stage 6's last weights, as the rate falls to zero.
start_from: runs/policy-6.safetensors
steps: 9500000
seed: 6
precision: bfloat16
network: {card_width: 128, mixing_layers: 10, move_width: 128}
optimiser: {learning_rate: 2.0e-4, final_learning_rate: 0.0, batch_size: 1024}
ppo:
  envs: 512
  gamma: 0.996
  entropy_weight: 0.02
  final_entropy_weight: 0.01
curriculum: {free_cells: [4, 3, 3, 3, 2, 2, 2, 1]}
validation: {every: 2000000, deals: 32001-33000}
