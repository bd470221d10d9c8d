# The shipped `policy`, stage 1. bfloat16 halves the time where the CPU has it, and is slow elsewhere.
steps: 6000000
threads: 1
precision: bfloat16
network: {kind: graph, card_width: 64, mixing_layers: 4, move_width: 128}
optimiser: {learning_rate: 5.0e-3, final_learning_rate: 2.5e-3, weight_decay: 0.03}
ppo:
  envs: 512
  rollout_steps: 16
  gamma: 0.998
  gae_lambda: 0.85
  final_entropy_weight: 0.005
  keep: 0.25
  rewind_lost: 0.6
  rewind_steps: 10
curriculum: {free_cells: [4, 3, 3, 2]}
validation: {every: 2000000, deals: 32001-36000}
