# The shipped `policy`, stage 4: the network grows again, and the learning rate stays level.
start_from: runs/policy-3
steps: 16000000
seed: 3
threads: 1
precision: bfloat16
network: {kind: graph, card_width: 128, mixing_layers: 10, move_width: 128}
optimiser: {learning_rate: 8.0e-4, final_learning_rate: 8.0e-4, weight_decay: 0.03, batch_size: 1024}
ppo:
  envs: 512
  rollout_steps: 16
  gamma: 0.996
  gae_lambda: 0.6
  value_weight: 4
  entropy_weight: 0.02
  final_entropy_weight: 0.02
  keep: 0.25
  rewind_lost: 0.5
  rewind_steps: 12
curriculum: {free_cells: [4, 3, 3, 3, 2, 2, 2, 1]}
validation: {every: 250000, deals: 32001-32040}
