# The shipped `policy`, stage 6: from the mean of stage 5's last weights, at a lower rate.
start_from: runs/policy-5.safetensors
steps: 10000000
seed: 5
network: {card_width: 128, mixing_layers: 10, move_width: 128}
optimiser: {learning_rate: 3.0e-4, final_learning_rate: 3.0e-4, batch_size: 1024}
ppo:
  envs: 512
  gamma: 0.996
  entropy_weight: 0.02
  final_entropy_weight: 0.02
curriculum: {free_cells: [4, 3, 3, 3, 2, 2, 2, 1]}
validation: {every: 2000000, deals: 32001-33000}
