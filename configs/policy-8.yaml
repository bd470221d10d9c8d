# The shipped `policy`, stage 8. Its fatal moves come early, so a lost game starts over.
start_from: runs/policy-7
steps: 8000000
seed: 8
precision: bfloat16
network: {card_width: 128, mixing_layers: 10, move_width: 128}
optimiser: {learning_rate: 4.0e-4, final_learning_rate: 0.0, batch_size: 1024}
ppo:
  envs: 512
  gamma: 0.996
  entropy_weight: 0.02
  final_entropy_weight: 0.01
  retry_lost: 0.75
  rewind_lost: 0.0
curriculum: {free_cells: [4, 3, 3, 3, 3, 3, 3, 2, 2, 2, 1]}
validation: {every: 8000000, deals: 32001-33000}
