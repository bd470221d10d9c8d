# The shipped `policy`, stage 1. bfloat16 saves a third of the time where the CPU has it.
steps: 8000000
precision: bfloat16
network: {card_width: 64, mixing_layers: 4, move_width: 128}
optimiser: {learning_rate: 4.0e-3, final_learning_rate: 1.5e-3, batch_size: 512}
ppo:
  envs: 512
  entropy_weight: 0.04
  final_entropy_weight: 0.03
  rewind_lost: 0.6
  rewind_steps: 10
curriculum: {free_cells: [4, 3, 3, 2]}
validation: {every: 2000000, deals: 32001-36000}
