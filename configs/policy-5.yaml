# The shipped `policy`, stage 5: from the mean of stage 4's last weights, at half the learning rate.
start_from: runs/policy-4.safetensors
steps: 8000000
seed: 4
network: {card_width: 128, mixing_layers: 10, move_width: 128}
optimiser: {learning_rate: 4.0e-4, final_learning_rate: 4.0e-4, batch_size: 1024}
ppo:
  envs: 512
  gamma: 0.996
  entropy_weight: 0.02
  final_entropy_weight: 0.02
curriculum: {free_cells: [4, 3, 3, 3, 2, 2, 2, 1]}
validation: {every: 2000000, deals: 32001-33000}
